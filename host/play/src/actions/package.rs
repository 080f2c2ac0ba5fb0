//! `package`: hands its arguments to the module for the host's package manager.

use wexec_client::Call;
use wexec_vars::{Map, Object, Value};

use super::job::TaskContext;
use super::{ActionResult, Builtin, Perform, Take, short_name};
use crate::model::{Action, Arguments, Task, TaskError, TaskKeywords, TaskResult};

pub static PACKAGE: Builtin = Builtin {
    parameters: None,
    look_ahead: Some(look_ahead),
    ..Builtin::new(
        "package",
        &[],
        Perform::Later(|cx, args| Box::pin(package(cx, args))),
    )
};

/// A fact is the target's word, so it chooses among these alone.
pub const PACKAGE_MANAGERS: [&str; 4] = ["apt", "dnf", "dnf5", "yum"];

async fn package(cx: &TaskContext<'_>, mut args: Map) -> ActionResult {
    let manager = match known_manager(cx, &mut args)? {
        Some(manager) => manager,
        None => {
            let result = gather(cx).await?;
            let facts = result.data.get("ansible_facts");
            match facts.and_then(|facts| entry(facts, "ansible_pkg_mgr")) {
                Some(manager) => manager,
                None => return Ok(result),
            }
        }
    };
    let (name, action) = action_of(cx, &manager)?;
    cx.hand_over(name, action, args).await
}

fn look_ahead(cx: &TaskContext, mut args: Map) -> Option<Call> {
    let manager = known_manager(cx, &mut args).ok()??;
    let (name, action) = action_of(cx, &manager).ok()?;
    let task = &cx.successor(name, action, args).ok()?;
    Some(TaskContext { task, ..*cx }.look_ahead()?.0)
}

fn known_manager(cx: &TaskContext, args: &mut Map) -> Result<Option<Value>, TaskError> {
    let variables = cx.delegate.unwrap_or(cx.variables);
    let is_choice = |manager: &Value| *manager != Value::Null && manager.as_str() != Some("auto");
    let mut manager = args.take("use").filter(is_choice);
    if manager.is_none() {
        manager = variables.setting("ansible_package_use")?.filter(is_choice);
    }
    Ok(manager.or_else(|| entry(&Object::get(variables, "ansible_facts")?, "pkg_mgr")))
}

/// Returns the name of the manager's module.
pub fn check_manager(manager: &Value) -> Result<&str, TaskError> {
    let name = short_name(manager.as_str().unwrap_or_default());
    if !PACKAGE_MANAGERS.contains(&name) {
        return Err(TaskError::unsupported(format!(
            "package: there is no module for the package manager {}; `use` may be {}",
            manager.repr(),
            PACKAGE_MANAGERS.join(", ")
        )));
    }
    Ok(name)
}

fn action_of<'a>(cx: &TaskContext, manager: &'a Value) -> Result<(&'a str, Action), TaskError> {
    let name = check_manager(manager)?;
    // As in Ansible, a library's Python stands in. It has no say without approval.
    let own = cx.engine.library.borrow().python.in_libraries(name);
    let built_in = || Action::find(&cx.engine.client, &format!("ansible.builtin.{name}"));
    let action = own
        .map_err(TaskError::unsupported)?
        .unwrap_or_else(built_in);
    Ok((name, action))
}

fn entry(map: &Value, key: &str) -> Option<Value> {
    Map::get(&*map.as_map()?, key).cloned()
}

/// Asks for the one fact. That is no task of the play's, and is never a job.
async fn gather(cx: &TaskContext<'_>) -> Result<TaskResult, TaskError> {
    let setup = cx.engine.client.module("ansible.builtin.setup");
    let setup = setup.map_err(TaskError::unsupported)?;
    let own = TaskKeywords {
        run_async: None,
        ..cx.task.keywords.clone()
    };
    let (action, scope) = (Action::Module(setup.clone()), cx.task.scope.clone());
    let task = &Task::of("setup", action, Arguments::default(), own, scope);
    let mut args = Map::new();
    args.insert("gather_subset".into(), "!all,!min,pkg_mgr".into());
    TaskContext { task, ..*cx }.call_module(&setup, args).await
}
