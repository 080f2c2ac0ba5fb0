//! `package`: hands its arguments to the module for the host's package manager.

use wexec_client::Call;
use wexec_vars::{Map, Object, Value};

use super::{Answer, Builtin, Job, Perform, Take, short_name};
use crate::Task;
use crate::arguments::Arguments;
use crate::reply::{Fault, Reply};
use crate::task::{Action, Own};

pub static PACKAGE: Builtin = Builtin {
    parameters: None,
    foresee: Some(foresee),
    ..Builtin::new(
        "package",
        &[],
        Perform::Later(|job, args| Box::pin(package(job, args))),
    )
};

/// A fact is the target's word, so it chooses among these alone.
pub const MANAGERS: [&str; 4] = ["apt", "dnf", "dnf5", "yum"];

async fn package(job: &Job<'_>, mut args: Map) -> Answer {
    let manager = match known_manager(job, &mut args)? {
        Some(manager) => manager,
        None => {
            let reply = gather(job).await?;
            let facts = reply.result.get("ansible_facts");
            match facts.and_then(|facts| entry(facts, "ansible_pkg_mgr")) {
                Some(manager) => manager,
                None => return Ok(reply),
            }
        }
    };
    let (name, action) = action_of(job, &manager)?;
    job.hand_over(name, action, args).await
}

fn foresee(job: &Job, mut args: Map) -> Option<Call> {
    let manager = known_manager(job, &mut args).ok()??;
    let (name, action) = action_of(job, &manager).ok()?;
    let task = &job.successor(name, action, args).ok()?;
    Some(Job { task, ..*job }.foresee()?.0)
}

fn known_manager(job: &Job, args: &mut Map) -> Result<Option<Value>, Fault> {
    let variables = job.delegate.unwrap_or(job.variables);
    let is_choice = |manager: &Value| *manager != Value::Null && manager.as_str() != Some("auto");
    let mut manager = args.take("use").filter(is_choice);
    if manager.is_none() {
        manager = variables.setting("ansible_package_use")?.filter(is_choice);
    }
    Ok(manager.or_else(|| entry(&Object::get(variables, "ansible_facts")?, "pkg_mgr")))
}

/// Returns the name of the manager's module.
pub fn check_manager(manager: &Value) -> Result<&str, Fault> {
    let name = short_name(manager.as_str().unwrap_or_default());
    if !MANAGERS.contains(&name) {
        return Err(Fault::lacking(format!(
            "package: there is no module for the package manager {}; `use` may be {}",
            manager.repr(),
            MANAGERS.join(", ")
        )));
    }
    Ok(name)
}

fn action_of<'a>(job: &Job, manager: &'a Value) -> Result<(&'a str, Action), Fault> {
    let name = check_manager(manager)?;
    // As in Ansible, a library's Python stands in. It has no say without approval.
    let own = job.engine.library.borrow().python.in_libraries(name);
    let built_in = || Action::find(&job.engine.client, &format!("ansible.builtin.{name}"));
    let action = own.map_err(Fault::lacking)?.unwrap_or_else(built_in);
    Ok((name, action))
}

fn entry(map: &Value, key: &str) -> Option<Value> {
    Map::get(&*map.as_map()?, key).cloned()
}

/// Asks for the one fact. That is no task of the play's, and is never a job.
async fn gather(job: &Job<'_>) -> Result<Reply, Fault> {
    let setup = job.engine.client.module("ansible.builtin.setup");
    let setup = setup.map_err(Fault::lacking)?;
    let own = Own {
        run_async: None,
        ..job.task.own.clone()
    };
    let (action, scope) = (Action::Module(setup.clone()), job.task.scope.clone());
    let task = &Task::of("setup", action, Arguments::default(), own, scope);
    let mut args = Map::new();
    args.insert("gather_subset".into(), "!all,!min,pkg_mgr".into());
    Job { task, ..*job }.call_module(&setup, args).await
}
