//! Hosts and groups, linked by index.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use indexmap::{IndexMap, IndexSet};
use wexec_vars::{InventoryConfig, Key, Map, Value};

use crate::variables::{Layers, Setter};
use crate::vars_files::VarsFolders;
use crate::why::Trace;
use crate::{Problem, VarsSource, address, error::malformed};

pub(crate) const LOCAL_NAMES: [&str; 3] = ["localhost", "127.0.0.1", "::1"];
pub(crate) const PRIORITY: &str = "ansible_group_priority";

/// A host of one [`Inventory`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct HostId(pub(crate) usize);

impl HostId {
    /// Returns the host's number. Hosts are numbered from zero, without gaps.
    pub fn index(self) -> usize {
        self.0
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct GroupId(pub(crate) usize);

pub(crate) const ALL: GroupId = GroupId(0);
pub(crate) const UNGROUPED: GroupId = GroupId(1);

/// The hosts that a run can reach, with their groups and variables.
#[derive(Debug, Clone)]
pub struct Inventory {
    pub(crate) config: InventoryConfig,
    pub(crate) hosts: IndexMap<Arc<str>, Host>,
    pub(crate) groups: IndexMap<Arc<str>, Group>,
    /// The folders of variables beside the sources, weakest first.
    pub(crate) folders: Vec<VarsFolders>,
    pub(crate) playbook_folders: Option<VarsFolders>,
    pub(crate) vars_source: Option<Arc<dyn VarsSource>>,
    /// The variables `inventory_file` and `inventory_dir` of the hosts that are added next.
    pub(crate) source: Arc<Map>,
    pub(crate) names_from_ranges: usize,
    pub(crate) groups_variable: OnceLock<Value>,
    pub(crate) warnings: Vec<String>,
    pub(crate) trace: Trace,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Host {
    pub vars: Arc<Map>,
    pub source: Arc<Map>,
    /// The groups that list the host, without their parents. The implicit localhost has none.
    pub groups: IndexSet<GroupId>,
    pub layers: OnceLock<Layers>,
    /// Whether the sources have dropped it. It keeps its place, so that no other host gets its id.
    pub is_removed: bool,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Group {
    pub vars: Arc<Map>,
    /// The hosts that were listed here. Those that left `ungrouped` stay, so read this through
    /// `own_hosts`.
    hosts: IndexSet<HostId>,
    pub children: IndexSet<GroupId>,
    pub parents: Vec<GroupId>,
    /// The length of the longest way down from `all`.
    pub depth: usize,
    pub priority: i128,
}

impl Inventory {
    /// Returns a host's name.
    pub fn name(&self, host: HostId) -> &Arc<str> {
        let entry = self.hosts.get_index(host.0);
        entry.expect("the host is of this inventory").0
    }

    /// Returns the host of exactly this name. The implicit localhost is found once it has been
    /// named.
    pub fn find(&self, name: &str) -> Option<HostId> {
        let (index, _, host) = self.hosts.get_full(name)?;
        (!host.is_removed).then_some(HostId(index))
    }

    /// Whether [`Self::replace_with`] has dropped the host.
    pub fn is_removed(&self, host: HostId) -> bool {
        self.hosts[host.0].is_removed
    }

    /// Takes the content of an inventory that has been read anew. Each host keeps its id.
    pub fn replace_with(&mut self, mut fresh: Inventory) {
        let listed = std::mem::take(&mut fresh.hosts);
        for (name, old) in &self.hosts {
            let is_implicit = old.groups.is_empty() && !old.is_removed;
            let vars = if is_implicit {
                old.vars.clone()
            } else {
                Arc::default()
            };
            fresh.hosts.insert(
                name.clone(),
                Host {
                    vars,
                    is_removed: !is_implicit,
                    ..Host::default()
                },
            );
        }
        let ids = Vec::from_iter(
            listed
                .into_iter()
                .map(|(name, host)| fresh.hosts.insert_full(name, host).0),
        );
        for group in fresh.groups.values_mut() {
            group.hosts = group.hosts.iter().map(|host| HostId(ids[host.0])).collect();
        }
        fresh.vars_source = self.vars_source.take().inspect(|source| source.forget());
        *self = fresh;
    }

    /// Returns the host of this name. `localhost`, `127.0.0.1` and `::1` all stand for the first of
    /// them that is known, or else add the implicit localhost.
    pub fn find_or_implicit(&mut self, name: &str) -> Option<HostId> {
        let found = self.find(name);
        if found.is_some() || !LOCAL_NAMES.contains(&name) {
            return found;
        }
        let known = LOCAL_NAMES.iter().filter_map(|name| self.find(name)).min();
        Some(known.unwrap_or_else(|| {
            let local = [("ansible_connection".into(), Value::user_text("local"))];
            let host = Host {
                vars: Arc::new(local.into()),
                ..Host::default()
            };
            HostId(self.hosts.insert_full(name.into(), host).0)
        }))
    }

    /// Returns every host but the implicit localhost, in the order in which they were first named.
    pub fn hosts(&self) -> impl Iterator<Item = HostId> {
        let hosts = (0..self.hosts.len()).map(HostId);
        hosts.filter(|host| !self.is_implicit(*host))
    }

    /// Whether it is the localhost that no source listed.
    pub fn is_implicit(&self, host: HostId) -> bool {
        self.hosts[host.0].groups.is_empty()
    }

    /// Whether no source listed a host.
    pub fn is_empty(&self) -> bool {
        self.hosts().next().is_none()
    }

    /// Returns the warnings that have come up since the last call.
    pub fn take_warnings(&mut self) -> Vec<String> {
        std::mem::take(&mut self.warnings)
    }

    pub(crate) fn new(config: InventoryConfig) -> Self {
        let mut inventory = Self {
            config,
            hosts: IndexMap::new(),
            groups: IndexMap::new(),
            folders: Vec::new(),
            playbook_folders: None,
            vars_source: None,
            source: Arc::default(),
            names_from_ranges: 0,
            groups_variable: OnceLock::new(),
            warnings: Vec::new(),
            trace: Trace::default(),
        };
        inventory.set_source(Value::Null, Value::Null);
        inventory.ensure_group("all");
        inventory.ensure_group("ungrouped");
        inventory.groups[ALL.0].children.insert(UNGROUPED);
        inventory.groups[UNGROUPED.0].parents.push(ALL);
        inventory
    }

    pub(crate) fn set_source(&mut self, file: Value, folder: Value) {
        self.trace.line = None;
        let source = [
            ("inventory_file".into(), file),
            ("inventory_dir".into(), folder),
        ];
        self.source = Arc::new(source.into());
    }

    /// Returns the name that a group gets when it is added as `name`.
    pub(crate) fn valid_group_name<'a>(&self, name: &'a str) -> Cow<'a, str> {
        if !self.config.forces_valid_group_names {
            return name.into();
        }
        let is_valid = |at, c: char| c.is_alphanumeric() && !(at == 0 && c.is_numeric());
        let valid = |(at, c)| if is_valid(at, c) { c } else { '_' };
        name.char_indices().map(valid).collect()
    }

    pub(crate) fn ensure_group(&mut self, name: &str) -> GroupId {
        let name = &*self.valid_group_name(name);
        self.group_named(name).unwrap_or_else(|| {
            let group = Group {
                priority: 1,
                ..Group::default()
            };
            GroupId(self.groups.insert_full(name.into(), group).0)
        })
    }

    pub(crate) fn ensure_host(&mut self, name: &str) -> HostId {
        self.find(name).unwrap_or_else(|| {
            let host = Host {
                source: self.source.clone(),
                ..Host::default()
            };
            HostId(self.hosts.insert_full(name.into(), host).0)
        })
    }

    /// Adds the hosts that an address stands for. A port counts only where a host is first named.
    pub(crate) fn add_address(
        &mut self,
        address: &str,
        group: GroupId,
        vars: Arc<Map>,
    ) -> Result<(), Problem> {
        let (names, port) = address::parse(address, &mut self.names_from_ranges)?;
        let with_port = port.map(|port| {
            let mut with_port = Map::from([("ansible_port".into(), Value::Int(port.into()))]);
            with_port.extend((*vars).clone());
            Arc::new(with_port)
        });
        for name in names {
            let vars = match &with_port {
                Some(with_port) if self.find(&name).is_none() => with_port,
                _ => &vars,
            };
            let host = self.ensure_host(&name);
            self.join(host, group);
            self.set_host_vars(host, vars);
        }
        Ok(())
    }

    pub(crate) fn join(&mut self, host: HostId, group: GroupId) {
        self.hosts[host.0].groups.insert(group);
        self.groups[group.0].hosts.insert(host);
    }

    /// Links two groups, and returns whether the link is new. It does not look for loops, which is
    /// the work of [`Self::find_loop`].
    pub(crate) fn add_child(&mut self, parent: GroupId, child: GroupId) -> Result<bool, Problem> {
        if child == ALL {
            return Err("'all' holds every group, so it cannot be a child".into());
        }
        let is_new = self.groups[parent.0].children.insert(child);
        if is_new {
            self.groups[child.0].parents.push(parent);
        }
        Ok(is_new)
    }

    pub(crate) fn set_host_vars(&mut self, host: HostId, vars: &Arc<Map>) {
        if self.config.traced.is_some() {
            (vars.iter()).for_each(|(name, value)| {
                self.trace(|all| Setter::Host(all.name(host).clone()), name, value)
            });
        }
        let own = &mut self.hosts[host.0].vars;
        if own.is_empty() {
            *own = vars.clone();
        } else if !vars.is_empty() {
            (self.config.hash_behaviour).combine(Arc::make_mut(own), (**vars).clone());
        }
    }

    pub(crate) fn set_group_var(
        &mut self,
        group: GroupId,
        name: Key,
        value: Value,
    ) -> Result<(), Problem> {
        self.trace(
            |all| Setter::Group(all.group_name(group).clone()),
            &name,
            &value,
        );
        let group = &mut self.groups[group.0];
        if matches!(&name, Key::Text(name) if &**name == PRIORITY) {
            let priority = value.to_string().parse();
            group.priority = priority.map_err(|_| malformed!("{name} must be a whole number"))?;
        } else {
            (self.config.hash_behaviour).combine(Arc::make_mut(&mut group.vars), [(name, value)]);
        }
        Ok(())
    }

    /// Returns the links, as parent and child, by which some group contains itself.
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

    pub(crate) fn loop_problem(&self, group: GroupId) -> Problem {
        Problem::Loop(self.group_name(group).clone())
    }

    /// Fills `all` and `ungrouped` and ranks the groups, once every source is read.
    pub(crate) fn reconcile(&mut self) {
        self.group_ids()
            .for_each(|group| self.adopt_if_orphan(group));
        self.rank_groups();
        (0..self.hosts.len()).for_each(|host| self.reconcile_ungrouped(HostId(host)));
        let names = self.groups.keys();
        for name in names.filter(|name| self.hosts.contains_key(*name)) {
            (self.warnings).push(format!("'{name}' names both a host and a group"));
        }
    }

    pub(crate) fn adopt_if_orphan(&mut self, group: GroupId) {
        if group != ALL && self.groups[group.0].parents.is_empty() {
            self.groups[ALL.0].children.insert(group);
            self.groups[group.0].parents.push(ALL);
            self.groups[group.0].depth = 1;
        }
    }

    pub(crate) fn rank_groups(&mut self) {
        for group in self.parents_first() {
            self.rank_group(group);
        }
    }

    pub(crate) fn rank_group(&mut self, group: GroupId) {
        let parents = self.groups[group.0].parents.iter();
        let depth = parents.map(|parent| self.groups[parent.0].depth + 1).max();
        self.groups[group.0].depth = depth.unwrap_or(0);
    }

    /// Puts a host in `ungrouped` if it is in no other group, and takes it out if it is.
    pub(crate) fn reconcile_ungrouped(&mut self, host: HostId) {
        let groups = &mut self.hosts[host.0].groups;
        groups.swap_remove(&UNGROUPED);
        if groups.iter().all(|group| *group == ALL) {
            self.join(host, UNGROUPED);
        }
    }

    pub(crate) fn group_named(&self, name: &str) -> Option<GroupId> {
        self.groups.get_index_of(name).map(GroupId)
    }

    pub(crate) fn group_name(&self, group: GroupId) -> &Arc<str> {
        let entry = self.groups.get_index(group.0);
        entry.expect("the group is of this inventory").0
    }

    pub(crate) fn own_hosts(&self, group: GroupId) -> impl Iterator<Item = HostId> {
        let hosts = self.groups[group.0].hosts.iter().copied();
        hosts.filter(move |host| group != UNGROUPED || self.hosts[host.0].groups.contains(&group))
    }

    /// Returns the hosts of some groups and of all below them, in Ansible's order.
    pub(crate) fn members(&self, groups: Vec<GroupId>) -> IndexSet<HostId> {
        self.members_with_repeats(groups).collect()
    }

    /// Returns the same as [`Self::members`], but each host as often as it is listed.
    pub(crate) fn members_with_repeats(
        &self,
        groups: Vec<GroupId>,
    ) -> impl Iterator<Item = HostId> {
        (self.walk(groups, |group| &group.children).into_iter())
            .flat_map(|group| self.own_hosts(group))
    }

    pub(crate) fn group_ids(&self) -> impl Iterator<Item = GroupId> + use<> {
        (0..self.groups.len()).map(GroupId)
    }

    /// Returns the groups, each after all of its parents. Groups in or below a loop are left out.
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

    /// Returns the groups that can be reached from each of `start` along `links`, the nearest
    /// first.
    pub(crate) fn walk<'a, Links>(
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
