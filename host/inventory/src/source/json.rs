//! The JSON in which scripts and plugins list their groups.

use indexmap::IndexSet;
use serde_json::Value as Json;
use wexec_vars::{Map, Value};

use crate::{HostId, Inventory, Problem, ScriptError, error::malformed};

/// A function that makes a variable's value, and so decides whether its text can be a template.
type Convert<'a> = &'a dyn Fn(&Json) -> Result<Value, Problem>;

/// Adds the groups of an answer. If it lacks `_meta.hostvars`, `of_host` is asked for each host's
/// variables.
pub(crate) fn read(
    inventory: &mut Inventory,
    groups: &Json,
    convert: Convert,
    mut of_host: impl FnMut(&str) -> Result<Json, ScriptError>,
) -> Result<(), ScriptError> {
    let Json::Object(groups) = groups else {
        return Err(ScriptError::Shape("a JSON object of groups"));
    };
    let mut reader = Reader {
        inventory,
        convert,
        hosts: IndexSet::new(),
    };
    for (name, group) in groups.iter().filter(|(name, _)| *name != "_meta") {
        (reader.group(name, group))
            .map_err(|problem| ScriptError::Entry("group", name.clone(), problem))?;
    }
    let hosts = reader.hosts;
    if let Some(links) = inventory.find_loop() {
        return Err(ScriptError::Loop(inventory.loop_problem(links[0].1)));
    }
    let listed = groups.get("_meta").and_then(|meta| meta.get("hostvars"));
    if listed.is_some_and(|listed| !listed.is_object()) {
        return Err(ScriptError::Shape("_meta.hostvars as an object"));
    }
    for host in hosts {
        let name = inventory.name(host).clone();
        let vars = match listed {
            Some(listed) => vars(&listed[&*name], convert),
            None => vars(&of_host(&name)?, convert),
        };
        let vars = vars.map_err(|it| ScriptError::Entry("host", name.to_string(), it))?;
        inventory.set_host_vars(host, &vars.into());
    }
    Ok(())
}

struct Reader<'a> {
    inventory: &'a mut Inventory,
    convert: Convert<'a>,
    hosts: IndexSet<HostId>,
}

impl Reader<'_> {
    fn group(&mut self, name: &str, json: &Json) -> Result<(), Problem> {
        let group = self.inventory.ensure_group(name);
        let has = |key| json.get(key).is_some();
        let (hosts, vars, children) = match json {
            _ if has("hosts") || has("vars") || has("children") => (
                names(&json["hosts"], "hosts")?,
                &json["vars"],
                names(&json["children"], "children")?,
            ),
            // In an old form, a group without those keys is one host, with its variables.
            Json::Object(_) => (vec![name], json, Vec::new()),
            _ => (names(json, "hosts")?, &Json::Null, Vec::new()),
        };
        for host in hosts {
            let host = self.inventory.ensure_host(host);
            self.inventory.join(host, group);
            self.hosts.insert(host);
        }
        for (name, value) in self::vars(vars, self.convert)? {
            self.inventory.set_group_var(group, name, value)?;
        }
        for child in children {
            let child = self.inventory.ensure_group(child);
            self.inventory.add_child(group, child)?;
        }
        Ok(())
    }
}

pub(crate) fn vars(json: &Json, convert: Convert) -> Result<Map, Problem> {
    match json {
        Json::Null => Ok(Map::new()),
        Json::Object(vars) => (vars.iter())
            .map(|(name, item)| Ok((name.as_str().into(), convert(item)?)))
            .collect(),
        _ => Err("its variables must be an object".into()),
    }
}

fn names<'a>(json: &'a Json, key: &str) -> Result<Vec<&'a str>, Problem> {
    let name = |item: &'a Json| item.as_str().filter(|name| !name.is_empty());
    let names = match json {
        Json::Null => Some(Vec::new()),
        _ => (json.as_array()).and_then(|items| items.iter().map(name).collect()),
    };
    names.ok_or_else(|| malformed!("its {key} must be a list of names"))
}
