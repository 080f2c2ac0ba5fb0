//! `package`: hands its arguments to the module for the host's package manager.

use wexec_client::manifest::PluginName;
use wexec_vars::Object;

use super::*;

/// The modules among which it chooses. A fact comes from the target, so it can name no other.
const MANAGERS: &[&str] = &["apt", "dnf", "dnf5", "yum"];
/// Those that only Ansible has.
const IN_PYTHON: &[&str] = &[
    "apk", "apt_rpm", "opkg", "pacman", "portage", "swupd", "urpmi", "xbps", "zypper",
];

pub struct Plugin;

impl ActionPlugin for Plugin {
    fn spec(&self) -> ActionSpec {
        ActionSpec {
            hands_over_to: MANAGERS,
            may_send_ahead: true,
            supports_async: true,
            needs_route: true,
            ..ActionSpec::open_action("package").restricting("use", check_manager)
        }
    }

    fn prepare<'a>(&self, cx: &'a TaskContext, mut args: Map) -> PrepareResult<'a> {
        if let Some(manager) = known_manager(cx, &mut args)? {
            return hand_over(cx, &manager, args);
        }
        Prepared::steps(async {
            let subset = map_of([("gather_subset", "!all,!min,pkg_mgr".into())]);
            let gathered = cx.run_built_in("setup", &subset).await?;
            let facts = gathered.data.get("ansible_facts");
            let Some(manager) = facts.and_then(|facts| entry(facts, "ansible_pkg_mgr")) else {
                return Ok(gathered);
            };
            match hand_over(cx, &manager, args)? {
                Prepared::Done(result) => Ok(result),
                Prepared::Call(call) => cx.send(&call).await,
                Prepared::Steps(steps) => steps.await,
            }
        })
    }
}

fn check_manager(value: &Value) -> Result<()> {
    match plain_text(value) {
        None | Some("auto") => Ok(()),
        Some(_) => module_of(value).map(drop),
    }
}

fn known_manager(cx: &TaskContext, args: &mut Map) -> Result<Option<Value>> {
    let variables = cx.target_variables();
    let is_choice = |manager: &Value| *manager != Value::Null && manager.as_str() != Some("auto");
    let mut manager = args.take("use").filter(is_choice);
    if manager.is_none() {
        manager = variables.setting("ansible_package_use")?.filter(is_choice);
    }
    Ok(manager.or_else(|| entry(&Object::get(variables, "ansible_facts")?, "pkg_mgr")))
}

/// Returns the name of the manager's module.
fn module_of(manager: &Value) -> Result<&str> {
    let name = PluginName::new(manager.as_str().unwrap_or_default()).short();
    let name = name.strip_prefix("community.general.").unwrap_or(name);
    if MANAGERS.contains(&name) || IN_PYTHON.contains(&name) {
        return Ok(name);
    }
    let (manager, known) = (manager.repr(), [MANAGERS, IN_PYTHON].concat().join(", "));
    Err(TaskError::unsupported(format!(
        "package: there is no module for the package manager {manager}; `use` may be {known}"
    )))
}

fn hand_over<'a>(cx: &'a TaskContext, manager: &Value, args: Map) -> PrepareResult<'a> {
    let name = module_of(manager)?;
    // As in Ansible, a library's Python module comes first. It still needs approval to run.
    let action = match cx.resolver().in_libraries(name)? {
        Some(own) => own,
        None if MANAGERS.contains(&name) => cx.resolver().built_in(name),
        None => cx.resolver().module(name, &[]),
    };
    cx.hand_over(name, action, args)
}

fn entry(map: &Value, key: &str) -> Option<Value> {
    Map::get(&*map.as_map()?, key).cloned()
}
