//! An inventory as `ansible-inventory` shows it.

use std::collections::HashSet;
use std::fmt::Write;

use wexec_vars::{Key, Map, Value};

use crate::model::{ALL, GroupId, PRIORITY};
use crate::{HostId, Inventory, LoadError};

/// A group is drawn under each of its parents, so a small inventory can have a vast graph.
const MAX_GRAPH: usize = 128 << 20;
const MAX_TREE_DEPTH: usize = 100;

/// What to show of an inventory.
pub struct View<'a> {
    pub inventory: &'a Inventory,
    /// Other hosts are left out.
    pub hosts: HashSet<HostId>,
    /// Show variables where they are set, and not on each host that gets them.
    pub export: bool,
}

/// Why groups cannot be shown within each other.
#[derive(Debug, thiserror::Error)]
pub enum GraphError {
    #[error("there is no group '{0}'")]
    Unknown(String),
    #[error("the graph is larger than {} MiB; name a group, or use --list", MAX_GRAPH >> 20)]
    TooLarge,
    #[error("groups are nested more than {MAX_TREE_DEPTH} deep; list them as JSON")]
    TooDeep,
    #[error(transparent)]
    Vars(#[from] LoadError),
}

enum Line {
    Group(GroupId),
    Host(HostId),
    Var(Key, Value),
}

impl View<'_> {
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

    /// The form that inventory scripts print.
    pub fn list(&self) -> Result<Map, LoadError> {
        let inventory = self.inventory;
        let mut list = Map::new();
        for group in inventory.group_ids() {
            let hosts = self
                .hosts_of(group)
                .map(|host| Value::user_text(inventory.name(host)));
            let children = self
                .children(group)
                .map(|child| Value::user_text(inventory.group_name(child)));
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

    /// The form of a YAML inventory.
    pub fn tree(&self) -> Result<Map, GraphError> {
        if (self.inventory.groups.values()).any(|group| group.depth > MAX_TREE_DEPTH) {
            return Err(GraphError::TooDeep);
        }
        let all = self.branch(ALL, &mut HashSet::new(), &mut HashSet::new())?;
        Ok(Map::from([("all".into(), all.into())]))
    }

    /// A drawing of a group and all below it.
    pub fn graph(&self, group: &str, with_vars: bool) -> Result<String, GraphError> {
        let top = self.inventory.group_named(group);
        let mut waiting = vec![(
            0,
            Line::Group(top.ok_or_else(|| GraphError::Unknown(group.into()))?),
        )];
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

    /// A host or a group is spelled out only where it first appears.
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
                children.insert(
                    Key::Text(self.inventory.group_name(child).clone()),
                    branch.into(),
                );
            }
        }
        for host in self.hosts_of(group) {
            let vars = seen_hosts
                .insert(host)
                .then(|| self.host(host))
                .transpose()?;
            hosts.insert(
                Key::Text(self.inventory.name(host).clone()),
                vars.unwrap_or_default().into(),
            );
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

    /// The hosts of `all` are each shown in some other group.
    fn hosts_of(&self, group: GroupId) -> impl Iterator<Item = HostId> {
        (self.inventory.own_hosts(group))
            .filter(move |host| group != ALL && self.hosts.contains(host))
    }
}
