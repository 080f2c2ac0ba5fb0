//! YAML and JSON inventories.

use std::collections::HashMap;
use std::sync::Arc;

use wexec_vars::yaml::{Node, Span};
use wexec_vars::{Map, Value};

use crate::model::GroupId;
use crate::{Inventory, LoadError, Problem, error::malformed};

pub(crate) fn read(inventory: &mut Inventory, document: &Node) -> Result<(), LoadError> {
    let mut reader = Reader {
        inventory,
        links: HashMap::new(),
    };
    for (name, body) in entries(document, "an inventory")? {
        reader.group(name, Some(body))?;
    }
    let Some(links) = reader.inventory.find_loop() else {
        return Ok(());
    };
    let here = (links.iter()).filter_map(|link| Some((reader.links.get(link)?, link.1)));
    let last = here.max_by_key(|(place, _)| place.line());
    let (place, group) = last.unwrap_or((&document.place, links[0].1));
    let problem = reader.inventory.loop_problem(group);
    Err(LoadError::at_node(place, problem))
}

struct Reader<'a> {
    inventory: &'a mut Inventory,
    links: HashMap<(GroupId, GroupId), Span>,
}

impl Reader<'_> {
    fn group(&mut self, name: &Node, body: Option<&Node>) -> Result<GroupId, LoadError> {
        let group = self.inventory.ensure_group(text(name)?);
        let Some(body) = body else {
            return Ok(group);
        };
        for (key, section) in entries(body, "a group")? {
            match text(key)? {
                "vars" => {
                    for (name, value) in entries(section, "vars")? {
                        let key = name.as_key();
                        let key = key.ok_or_else(|| wrong(name, "this is no name"))?;
                        self.inventory.trace.line = Some(name.place.line());
                        (self.inventory.set_group_var(group, key, value.to_value()))
                            .map_err(|problem| wrong(name, problem))?;
                    }
                }
                "hosts" => {
                    for (name, vars) in members(section, "hosts")? {
                        let traced = self.inventory.config.traced.as_deref().zip(vars);
                        self.inventory.trace.line =
                            traced.and_then(|(name, vars)| Some(vars.get(name)?.place.line()));
                        let (address, vars) = (text(name)?, host_vars(vars)?);
                        (self.inventory.add_address(address, group, vars))
                            .map_err(|problem| wrong(name, problem))?;
                    }
                }
                "children" => {
                    for (name, body) in members(section, "children")? {
                        let child = self.group(name, body)?;
                        (self.inventory.add_child(group, child))
                            .map_err(|problem| wrong(name, problem))?;
                        self.links.insert((group, child), name.place.clone());
                    }
                }
                other => self.inventory.warnings.push(format!(
                    "{}: '{other}' is skipped; a group has only hosts, children and vars",
                    key.place
                )),
            }
        }
        Ok(group)
    }
}

fn host_vars(vars: Option<&Node>) -> Result<Arc<Map>, LoadError> {
    match vars.map(|vars| (vars, vars.to_value())) {
        None | Some((_, Value::Null)) => Ok(Arc::default()),
        Some((_, Value::Text(text))) if text.is_empty() => Ok(Arc::default()),
        Some((_, Value::Map(map))) => Ok(map),
        Some((vars, _)) => Err(wrong(
            vars,
            "a host's variables must be `name: value` entries",
        )),
    }
}

/// Returns the entries of `hosts` or `children`. One name alone stands for a map with that key.
fn members<'a>(
    section: &'a Node,
    what: &str,
) -> Result<Vec<(&'a Node, Option<&'a Node>)>, LoadError> {
    if (section.as_str()).is_some_and(|name| !name.contains('\u{a0}')) {
        return Ok(vec![(section, None)]);
    }
    let entries = entries(section, what)?.iter();
    Ok(entries.map(|(name, body)| (name, Some(body))).collect())
}

fn entries<'a>(node: &'a Node, what: &str) -> Result<&'a [(Node, Node)], LoadError> {
    if node.as_str().is_some_and(|text| text.contains(":\u{a0}")) {
        let problem = "a no-break space follows the colon; type a plain space";
        return Err(wrong(node, problem));
    }
    let entries = node.as_map().or(node.is_null().then_some(&[]));
    let problem = || malformed!("{what} must be a map; write each entry as `name:`, with no dash");
    entries.ok_or_else(|| wrong(node, problem()))
}

fn text(name: &Node) -> Result<&str, LoadError> {
    let text = name.as_str().filter(|text| !text.is_empty());
    text.ok_or_else(|| wrong(name, "a name must be text; put it in quotes"))
}

fn wrong(node: &Node, problem: impl Into<Problem>) -> LoadError {
    LoadError::at_node(&node.place, problem)
}
