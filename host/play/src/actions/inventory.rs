//! Actions that add hosts and groups for the rest of the run.

use wexec_vars::{Map, Value};

use super::job::TaskContext;
use super::{ActionResult, Builtin, Perform, Take};
use crate::model::{TaskError, TaskResult};
use crate::variables::InventoryUpdate;

pub static GROUP_BY: Builtin =
    Builtin::new("group_by", &["key", "parents"], Perform::Now(group_by));
pub static ADD_HOST: Builtin = Builtin {
    parameters: None,
    runs_once: true,
    ..Builtin::new("add_host", &[], Perform::Now(add_host))
};

fn add_host(cx: &TaskContext, mut args: Map) -> ActionResult {
    let names = ["name", "hostname", "host"].map(|key| args.take_text(key));
    let written = names
        .into_iter()
        .flatten()
        .next()
        .ok_or_else(|| TaskError::new("add_host: missing required argument `name`"))?;
    let groups = ["groups", "groupname", "group"]
        .map(|key| args.take_texts(key))
        .concat();
    let name = match written
        .rsplit_once(':')
        .map(|(name, port)| (name, port.parse::<u16>()))
    {
        Some((name, Ok(port))) if !name.contains(':') || name.ends_with(']') => {
            args.insert("ansible_ssh_port".into(), usize::from(port).into());
            name.trim_matches(['[', ']'])
        }
        _ => &written,
    };
    let names: Vec<_> = groups.iter().map(String::as_str).collect();
    let state = cx.variables.state();
    state
        .check_addition(cx.host, name)
        .map_err(TaskError::new)?;
    let changed = state
        .inventory
        .write()
        .would_add_host(name, &names, &args, &state.loader)
        .map_err(TaskError::new)?;
    let addition = InventoryUpdate::Host {
        name: name.to_owned(),
        groups: groups.clone(),
        vars: args.clone(),
    };
    let added = [
        ("host_name", name.into()),
        ("groups", names.into_iter().collect()),
        ("host_vars", args.into()),
    ];
    let added: Map = added
        .into_iter()
        .map(|(key, value): (&str, Value)| (key.into(), value))
        .collect();
    Ok(adding(addition, changed).with("add_host", added))
}

fn adding(addition: InventoryUpdate, changed: bool) -> TaskResult {
    let mut result = TaskResult::default().with("changed", changed);
    result.additions.push(addition);
    result
}

fn group_by(cx: &TaskContext, mut args: Map) -> ActionResult {
    let group = args
        .take_text("key")
        .ok_or_else(|| TaskError::new("group_by: missing required argument `key`"))?
        .replace(' ', "-");
    let mut parents: Vec<_> = args
        .take_texts("parents")
        .iter()
        .map(|parent| parent.replace(' ', "-"))
        .collect();
    if parents.is_empty() {
        parents.push("all".to_owned());
    }
    let addition = InventoryUpdate::Group {
        host: cx.host,
        name: group.clone(),
        parents: parents.clone(),
    };
    let parents: Vec<_> = parents.iter().map(String::as_str).collect();
    let state = cx.variables.state();
    let changed = state
        .inventory
        .write()
        .would_add_to_group(cx.host, &group, &parents, &state.loader)
        .map_err(TaskError::new)?;
    Ok(adding(addition, changed)
        .with("add_group", group)
        .with("parent_groups", parents.into_iter().collect::<Value>()))
}
