//! TOML inventories.

use toml_edit::{DocumentMut, Item};
use wexec_vars::{Map, Time, Value};

use crate::{Inventory, Problem, error::malformed};

pub(crate) fn read(inventory: &mut Inventory, bytes: &[u8]) -> Result<(), Problem> {
    let text = str::from_utf8(bytes).map_err(|_| "this is not UTF-8; convert it to UTF-8")?;
    let document: DocumentMut = text.parse().map_err(|why: toml_edit::TomlError| {
        let line = text[..why.span().map_or(0, |span| span.start)]
            .split('\n')
            .count();
        // The library's own display quotes the line, which may come from a vault.
        malformed!("line {line} is not TOML: {}", why.message())
    })?;
    for (name, body) in table(&value_of(document.as_item()), "an inventory")? {
        let group = inventory.ensure_group(&name.to_string());
        for (key, section) in table(&body, &format!("the group '{name}'"))? {
            let what = format!("{name}.{key}");
            match (&*key.to_string(), section.as_list()) {
                ("vars", _) => {
                    for (name, value) in table(&section, &what)? {
                        inventory.set_group_var(group, name, value)?;
                    }
                }
                ("hosts", _) => {
                    for (address, vars) in table(&section, &what)? {
                        let vars = table(&vars, &format!("the host '{address}'"))?;
                        inventory.add_address(&address.to_string(), group, vars.into())?;
                    }
                }
                ("children", Some(children)) => {
                    for child in children {
                        let child = inventory.ensure_group(&child.to_string());
                        inventory.add_child(group, child)?;
                    }
                }
                ("children", None) => return Err(malformed!("{what} must be a list of names")),
                _ => (inventory.warnings).push(format!(
                    "{what} is skipped; a group has only hosts, children and vars"
                )),
            }
        }
    }
    match inventory.find_loop() {
        Some(links) => Err(inventory.loop_problem(links[0].1)),
        None => Ok(()),
    }
}

fn table(value: &Value, what: &str) -> Result<Map, Problem> {
    let map = value
        .as_map()
        .ok_or_else(|| malformed!("{what} must be a table"))?;
    Ok(Map::clone(&map))
}

fn value_of(item: &Item) -> Value {
    match item.clone().into_value() {
        Ok(value) => converted(&value),
        Err(_) => Value::Null,
    }
}

fn converted(value: &toml_edit::Value) -> Value {
    use toml_edit::Value as Toml;
    match value {
        Toml::String(text) => Value::user_text(text.value()),
        Toml::Integer(int) => Value::Int((*int.value()).into()),
        Toml::Float(float) => Value::Float(*float.value()),
        Toml::Boolean(flag) => (*flag.value()).into(),
        Toml::Datetime(time) => {
            let text = time.value().to_string();
            Time::from_iso(&text).map_or_else(|| text.into(), Value::from)
        }
        Toml::Array(items) => items.iter().map(converted).collect(),
        Toml::InlineTable(entries) => {
            Map::from_iter(entries.iter().map(|(key, it)| (key.into(), converted(it)))).into()
        }
    }
}
