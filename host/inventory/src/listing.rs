//! An inventory as `ansible-inventory` shows it.

use std::collections::HashSet;
use std::fmt::Write;

use wexec_vars::{Key, Map, Value};

use crate::model::{ALL, GroupId, PRIORITY};
use crate::{HostId, Inventory, LoadError};

/// A group is drawn under each of its parents, so a small inventory can have a vast graph.
const MAX_GRAPH: usize = 128 << 20;
const MAX_TREE_DEPTH: usize = 100;

/// The part of an inventory that is to be shown.
pub struct View<'a> {
    /// The inventory.
    pub inventory: &'a Inventory,
    /// The hosts to show. The others are left out.
    pub hosts: HashSet<HostId>,
    /// Whether variables are shown where they are set, and not on each host that gets them.
    pub export: bool,
}

/// The reason why groups cannot be shown within each other.
#[derive(Debug, thiserror::Error)]
pub enum GraphError {
    /// The group to start from does not exist.
    #[error("there is no group '{0}'")]
    Unknown(String),
    /// The drawing would be too large.
    #[error("the graph is larger than {} MiB; name a group, or use --list", MAX_GRAPH >> 20)]
    TooLarge,
    /// The groups are nested too deeply.
    #[error("groups are nested more than {MAX_TREE_DEPTH} deep; list them as JSON")]
    TooDeep,
    /// A file of variables cannot be opened.
    #[error(transparent)]
    Vars(#[from] LoadError),
}

enum Line {
    Group(GroupId),
    Host(HostId),
    Var(Key, Value),
}

impl View<'_> {
    /// Returns one host's variables.
    pub fn host(&self, host: HostId) -> Result<Map, LoadError> {
        let mut vars = if self.export {
            self.inventory.own_layers(host).merged()?
        } else {
            self.inventory.layers(host).merged()?
        };
        vars.shift_remove("inventory_file");
        vars.shift_remove("inventory_dir");
        Ok(vars)
    }

    /// Returns the form that inventory scripts print.
    pub fn list(&self) -> Result<Map, LoadError> {
        let inventory = self.inventory;
        let text = |name: &std::sync::Arc<str>| Value::user_text(name);
        let mut list = Map::new();
        for group in inventory.group_ids() {
            let hosts = self.hosts_of(group).map(|host| inventory.name(host));
            let children = self.children(group).map(|it| inventory.group_name(it));
            let (hosts, children) = (hosts.map(text), children.map(text));
            let entry = self.entry(group, hosts.collect(), children.collect())?;
            if !entry.is_empty() {
                list.insert(Key::Text(inventory.group_name(group).clone()), entry.into());
            }
        }
        let mut hostvars = Map::new();
        for host in inventory.hosts().filter(|host| self.hosts.contains(host)) {
            let vars = self.host(host)?;
            if !vars.is_empty() {
                hostvars.insert(Key::Text(inventory.name(host).clone()), vars.into());
            }
        }
        let meta = [
            ("hostvars".into(), hostvars.into()),
            ("profile".into(), Value::user_text("inventory_legacy")),
        ];
        list.insert("_meta".into(), Map::from(meta).into());
        Ok(list)
    }

    /// Returns the form of a YAML inventory.
    pub fn tree(&self) -> Result<Map, GraphError> {
        if (self.inventory.groups.values()).any(|group| group.depth > MAX_TREE_DEPTH) {
            return Err(GraphError::TooDeep);
        }
        let all = self.branch(ALL, &mut HashSet::new(), &mut HashSet::new())?;
        Ok(Map::from([("all".into(), all.into())]))
    }

    /// Returns a drawing of a group and all below it.
    pub fn graph(&self, group: &str, with_vars: bool) -> Result<String, GraphError> {
        let top = self.inventory.group_named(group);
        let top = top.ok_or_else(|| GraphError::Unknown(group.into()))?;
        let mut waiting = vec![(0, Line::Group(top))];
        let mut graph = String::new();
        while let Some((depth, line)) = waiting.pop() {
            let (mut below, mut vars) = (Vec::new(), Map::new());
            graph += &"  |".repeat(depth);
            graph += if depth > 0 { "--" } else { "" };
            let _ = match line {
                Line::Group(group) => {
                    below.extend(self.children(group).map(Line::Group));
                    below.extend(self.hosts_of(group).map(Line::Host));
                    if with_vars {
                        vars = self.group_vars(group)?;
                    }
                    writeln!(graph, "@{}:", self.inventory.group_name(group))
                }
                Line::Host(host) => {
                    if with_vars {
                        vars = self.host(host)?;
                    }
                    writeln!(graph, "{}", self.inventory.name(host))
                }
                Line::Var(name, value) => writeln!(graph, "{{{name} = {value}}}"),
            };
            if graph.len() > MAX_GRAPH {
                return Err(GraphError::TooLarge);
            }
            vars.sort_by_cached_key(|name, _| name.to_string());
            below.extend(vars.into_iter().map(|(name, value)| Line::Var(name, value)));
            waiting.extend(below.into_iter().rev().map(|line| (depth + 1, line)));
        }
        Ok(graph)
    }

    /// Returns a group's part of the tree. A host or a group is spelled out only where it first
    /// appears.
    fn branch(
        &self,
        group: GroupId,
        seen_groups: &mut HashSet<GroupId>,
        seen_hosts: &mut HashSet<HostId>,
    ) -> Result<Map, LoadError> {
        let (mut children, mut hosts) = (Map::new(), Map::new());
        for child in self.children(group) {
            let is_first = seen_groups.insert(child);
            let branch = if is_first {
                self.branch(child, seen_groups, seen_hosts)?
            } else {
                Map::new()
            };
            if !is_first || !branch.is_empty() {
                let name = self.inventory.group_name(child).clone();
                children.insert(Key::Text(name), branch.into());
            }
        }
        for host in self.hosts_of(group) {
            let mut vars = Map::new();
            if seen_hosts.insert(host) {
                vars = self.host(host)?;
            }
            hosts.insert(Key::Text(self.inventory.name(host).clone()), vars.into());
        }
        self.entry(group, hosts.into(), children.into())
    }

    fn entry(&self, group: GroupId, hosts: Value, children: Value) -> Result<Map, LoadError> {
        let vars = self.export.then(|| self.group_vars(group)).transpose()?;
        let parts = [
            ("children", children),
            ("hosts", hosts),
            ("vars", vars.unwrap_or_default().into()),
        ];
        let filled = parts.into_iter().filter(|(_, part)| {
            part.as_list().is_some_and(|items| !items.is_empty())
                || part.as_map().is_some_and(|map| !map.is_empty())
        });
        Ok(filled.map(|(key, part)| (key.into(), part)).collect())
    }

    fn group_vars(&self, group: GroupId) -> Result<Map, LoadError> {
        let mut vars = self.inventory.group_layers(group).merged()?;
        let priority = self.inventory.groups[group.0].priority;
        if priority != 1 {
            vars.insert(PRIORITY.into(), Value::Int(priority));
        }
        Ok(vars)
    }

    fn children(&self, group: GroupId) -> impl Iterator<Item = GroupId> {
        self.inventory.groups[group.0].children.iter().copied()
    }

    /// Returns the hosts to show under a group. `all` has none, since each is shown in some other
    /// group.
    fn hosts_of(&self, group: GroupId) -> impl Iterator<Item = HostId> {
        (self.inventory.own_hosts(group))
            .filter(move |host| group != ALL && self.hosts.contains(host))
    }
}
