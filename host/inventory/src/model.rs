//! Hosts and groups, linked by index, and the precedence of their variables.

use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use wexec_vars::{Map, Value};

const LOCAL_NAMES: [&str; 3] = ["localhost", "127.0.0.1", "::1"];

/// A host of one [`Inventory`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct HostId(usize);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct GroupId(usize);

pub(crate) const ALL: GroupId = GroupId(0);
pub(crate) const UNGROUPED: GroupId = GroupId(1);

/// The hosts that a run can reach, with their groups and variables.
#[derive(Debug)]
pub struct Inventory {
    hosts: IndexMap<Arc<str>, Host>,
    groups: IndexMap<Arc<str>, Group>,
}

#[derive(Debug, Default)]
struct Host {
    vars: Map,
    /// Only the groups that list the host. The implicit localhost has none.
    groups: IndexSet<GroupId>,
}

#[derive(Debug, Default)]
struct Group {
    vars: Map,
    hosts: IndexSet<HostId>,
    children: IndexSet<GroupId>,
    parents: Vec<GroupId>,
    /// The longest way down from `all`.
    depth: usize,
    priority: i128,
}

/// A host's variables: its own over those of its groups. Nothing is copied.
#[derive(Debug)]
pub struct HostVars<'a> {
    weakest_first: Vec<&'a Map>,
}

impl<'a> HostVars<'a> {
    pub fn get(&self, name: &str) -> Option<&'a Value> {
        let mut layers = self.weakest_first.iter().rev();
        layers.find_map(|layer| layer.get(name))
    }
}

impl Inventory {
    pub fn name(&self, host: HostId) -> &Arc<str> {
        let entry = self.hosts.get_index(host.0);
        entry.expect("the host is of this inventory").0
    }

    pub fn vars(&self, host: HostId) -> HostVars<'_> {
        let host = &self.hosts[host.0];
        let start = host.groups.iter().copied().chain([ALL]).collect();
        let mut groups: Vec<_> = (self.walk(start, |group| &group.parents).into_iter())
            .filter_map(|group| self.groups.get_index(group.0))
            .collect();
        groups.sort_by_key(|&(name, group)| (group.depth, group.priority, name));
        let layers = groups.into_iter().map(|(_, group)| &group.vars);
        HostVars {
            weakest_first: layers.chain([&host.vars]).collect(),
        }
    }

    /// Whether no source listed a host.
    pub fn is_empty(&self) -> bool {
        self.listed_hosts().next().is_none()
    }

    pub(crate) fn new() -> Self {
        let mut inventory = Self {
            hosts: IndexMap::new(),
            groups: IndexMap::new(),
        };
        inventory.add_group("all");
        inventory.add_group("ungrouped");
        inventory
    }

    pub(crate) fn add_group(&mut self, name: &str) -> GroupId {
        let entry = self.groups.entry(name.into());
        let id = GroupId(entry.index());
        entry.or_insert_with(|| Group {
            priority: 1,
            ..Group::default()
        });
        id
    }

    /// As in Ansible, the port counts only where a host is first named.
    pub(crate) fn add_host(&mut self, name: &str, port: Option<u16>, group: GroupId) -> HostId {
        let entry = self.hosts.entry(name.into());
        let id = HostId(entry.index());
        let port = port.map(|port| ("ansible_port".into(), Value::Int(port.into())));
        let host = entry.or_insert_with(|| Host {
            vars: port.into_iter().collect(),
            ..Host::default()
        });
        host.groups.insert(group);
        self.groups[group.0].hosts.insert(id);
        id
    }

    pub(crate) fn add_child(&mut self, parent: GroupId, child: GroupId) {
        if self.groups[parent.0].children.insert(child) {
            self.groups[child.0].parents.push(parent);
        }
    }

    pub(crate) fn set_host_var(&mut self, host: HostId, name: &str, value: Value) {
        self.hosts[host.0].vars.insert(name.into(), value);
    }

    pub(crate) fn set_group_var(&mut self, group: GroupId, name: &str, value: Value) {
        self.groups[group.0].vars.insert(name.into(), value);
    }

    pub(crate) fn set_priority(&mut self, group: GroupId, priority: i128) {
        self.groups[group.0].priority = priority;
    }

    /// The links, as parent and child, by which some group contains itself.
    pub(crate) fn find_loop(&self) -> Option<Vec<(GroupId, GroupId)>> {
        let ordered: IndexSet<_> = self.parents_first().into_iter().collect();
        let is_left = |group: &GroupId| !ordered.contains(group);
        let mut child = self.group_ids().find(is_left)?;
        let mut climbed = IndexMap::new();
        loop {
            let parent = self.groups[child.0].parents.iter().copied().find(is_left)?;
            climbed.insert(child, parent);
            if let Some(start) = climbed.get_index_of(&parent) {
                let links = climbed.into_iter().skip(start);
                return Some(links.map(|(child, parent)| (parent, child)).collect());
            }
            child = parent;
        }
    }

    /// Fills `all` and `ungrouped` and ranks the groups, once every source is read.
    pub(crate) fn settle(&mut self) {
        for group in self.group_ids().skip(1) {
            if self.groups[group.0].parents.is_empty() {
                self.add_child(ALL, group);
            }
        }
        for group in self.parents_first() {
            let parents = self.groups[group.0].parents.iter();
            let depth = parents.map(|parent| self.groups[parent.0].depth + 1).max();
            self.groups[group.0].depth = depth.unwrap_or(0);
        }
        let ungrouped = &mut self.groups[UNGROUPED.0].hosts;
        ungrouped.clear();
        for (index, host) in self.hosts.values_mut().enumerate() {
            host.groups.swap_remove(&UNGROUPED);
            if host.groups.iter().all(|group| *group == ALL) {
                host.groups.insert(UNGROUPED);
                ungrouped.insert(HostId(index));
            }
        }
    }

    /// The host that `localhost` and its kin stand for: a listed one, or else the controller.
    pub(crate) fn localhost(&mut self, name: &str) -> Option<HostId> {
        if !LOCAL_NAMES.contains(&name) {
            return None;
        }
        let known = LOCAL_NAMES
            .iter()
            .filter_map(|name| self.hosts.get_index_of(*name));
        let index = known.min().unwrap_or_else(|| {
            let mut host = Host::default();
            (host.vars).insert("ansible_connection".into(), Value::user_text("local"));
            self.hosts.insert_full(name.into(), host).0
        });
        Some(HostId(index))
    }

    pub(crate) fn host_named(&self, name: &str) -> Option<HostId> {
        self.hosts.get_index_of(name).map(HostId)
    }

    pub(crate) fn group_named(&self, name: &str) -> Option<GroupId> {
        self.groups.get_index_of(name).map(GroupId)
    }

    pub(crate) fn listed_hosts(&self) -> impl Iterator<Item = (&str, HostId)> {
        (self.hosts.iter().enumerate())
            .filter(|(_, (_, host))| !host.groups.is_empty())
            .map(|(index, (name, _))| (&**name, HostId(index)))
    }

    pub(crate) fn groups(&self) -> impl Iterator<Item = (&str, GroupId)> {
        self.groups.keys().map(|name| &**name).zip(self.group_ids())
    }

    /// The hosts of some groups and of all below them, in Ansible's order.
    pub(crate) fn members(&self, groups: Vec<GroupId>) -> IndexSet<HostId> {
        (self.walk(groups, |group| &group.children).into_iter())
            .flat_map(|group| self.groups[group.0].hosts.iter().copied())
            .collect()
    }

    fn group_ids(&self) -> impl Iterator<Item = GroupId> + use<> {
        (0..self.groups.len()).map(GroupId)
    }

    /// Every group after all of its parents. Groups in or below a loop are left out.
    fn parents_first(&self) -> Vec<GroupId> {
        let mut waiting: Vec<_> = self.groups.values().map(|g| g.parents.len()).collect();
        let mut order: Vec<_> = self.group_ids().filter(|id| waiting[id.0] == 0).collect();
        let mut next = 0;
        while let Some(&group) = order.get(next) {
            for &child in &self.groups[group.0].children {
                waiting[child.0] -= 1;
                if waiting[child.0] == 0 {
                    order.push(child);
                }
            }
            next += 1;
        }
        order
    }

    /// The groups that can be reached from `start` along `links`: for each, the nearest first.
    fn walk<'a, Links>(
        &'a self,
        start: Vec<GroupId>,
        links: impl Fn(&'a Group) -> Links,
    ) -> IndexSet<GroupId>
    where
        Links: IntoIterator<Item = &'a GroupId>,
    {
        let mut seen = IndexSet::new();
        for group in start {
            let mut next = seen.len();
            seen.insert(group);
            while let Some(&group) = seen.get_index(next) {
                seen.extend(links(&self.groups[group.0]).into_iter().copied());
                next += 1;
            }
        }
        seen
    }
}
