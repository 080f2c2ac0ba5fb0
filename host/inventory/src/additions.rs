//! The hosts and groups that `add_host` and `group_by` add during a run.

use std::sync::Arc;

use wexec_vars::{Loader, Map};

use crate::model::{ALL, GroupId, UNGROUPED};
use crate::{HostId, Inventory, LoadError, error::malformed};

impl Inventory {
    /// Whether [`Self::add_host`] would change anything, or why it would fail.
    pub fn would_add_host(
        &mut self,
        name: &str,
        groups: &[&str],
        vars: &Map,
        loader: &Loader,
    ) -> Result<bool, LoadError> {
        refuse_empty(name, "host")?;
        self.load_host_vars(name, loader)?;
        self.load_group_vars(groups, loader)?;
        let Some(host) = self.find(name).filter(|host| !self.is_implicit(*host)) else {
            return Ok(true);
        };
        let own = &self.hosts[host.0].vars;
        Ok(groups.iter().any(|group| self.would_enter(host, group))
            || (vars.iter()).any(|(name, value)| own.get(name) != Some(value)))
    }

    /// Adds a host, or adds to one. The name is taken as it is. Returns whether anything changed.
    pub fn add_host(
        &mut self,
        name: &str,
        groups: &[&str],
        vars: Map,
        loader: &Loader,
    ) -> Result<bool, LoadError> {
        let changed = self.would_add_host(name, groups, &vars, loader)?;
        let groups = self.ensure_groups(groups);
        let host = self.ensure_host(name);
        if self.hosts[host.0].groups.is_empty() {
            self.enter(host, ALL);
        }
        for group in groups {
            self.adopt_if_orphan(group);
            self.enter(host, group);
        }
        self.hosts[host.0].layers.take();
        self.set_host_vars(host, &Arc::new(vars));
        Ok(changed)
    }

    /// Whether [`Self::add_to_group`] would change anything, or why it would fail.
    pub fn would_add_to_group(
        &mut self,
        host: HostId,
        group: &str,
        parents: &[&str],
        loader: &Loader,
    ) -> Result<bool, LoadError> {
        let group = &*self.valid_group_name(group);
        let known = self.group_named(group);
        if let Some(known) = known {
            let is_new = |parent: &GroupId| !self.groups[parent.0].children.contains(&known);
            let parents = parents.iter().filter_map(|name| self.group_named(name));
            let above = self.walk(parents.filter(is_new).collect(), |group| &group.parents);
            if above.contains(&known) && known != ALL {
                return Err(LoadError::Addition(self.loop_problem(known)));
            }
        }
        if group != "all" && parents.contains(&group) {
            let problem = malformed!("the group '{group}' cannot be its own parent");
            return Err(LoadError::Addition(problem));
        }
        self.load_group_vars(&[parents, &[group]].concat(), loader)?;
        let holds_group = |parent: &&str| {
            let both = self.group_named(parent).zip(known);
            both.is_some_and(|(parent, known)| {
                parent == known || self.groups[parent.0].children.contains(&known)
            })
        };
        Ok(self.would_enter(host, group) || !parents.iter().all(holds_group))
    }

    /// Puts a host in a group, and that group in its parents. Returns whether anything changed.
    pub fn add_to_group(
        &mut self,
        host: HostId,
        group: &str,
        parents: &[&str],
        loader: &Loader,
    ) -> Result<bool, LoadError> {
        let changed = self.would_add_to_group(host, group, parents, loader)?;
        let mut parents = self.ensure_groups(&[parents, &[group]].concat());
        let group = parents.pop().expect("it was put last");
        let mut is_moved = false;
        for parent in parents {
            self.adopt_if_orphan(parent);
            if parent != group {
                is_moved |= self.add_child(parent, group).map_err(LoadError::Addition)?;
            }
        }
        self.adopt_if_orphan(group);
        if is_moved {
            if self.groups[group.0].children.is_empty() {
                self.rank_group(group)
            } else {
                self.rank_groups()
            }
            for member in self.members(vec![group]) {
                self.hosts[member.0].layers.take();
            }
            self.groups_variable.take();
        }
        self.enter(host, group);
        Ok(changed)
    }

    fn load_group_vars(&mut self, names: &[&str], loader: &Loader) -> Result<(), LoadError> {
        for name in names {
            refuse_empty(name, "group")?;
            let name = &*self.valid_group_name(name);
            for folders in self.folders.iter_mut().chain(&mut self.playbook_folders) {
                folders.groups.load(name, loader)?;
            }
        }
        Ok(())
    }

    fn ensure_groups(&mut self, names: &[&str]) -> Vec<GroupId> {
        names.iter().map(|name| self.ensure_group(name)).collect()
    }

    fn would_enter(&self, host: HostId, group: &str) -> bool {
        (self.group_named(group)).is_none_or(|group| self.can_enter(host, group))
    }

    fn can_enter(&self, host: HostId, group: GroupId) -> bool {
        let groups = &self.hosts[host.0].groups;
        !groups.contains(&group) && (group != UNGROUPED || groups.is_empty())
    }

    fn enter(&mut self, host: HostId, group: GroupId) {
        if !self.can_enter(host, group) {
            return;
        }
        self.join(host, group);
        self.reconcile_ungrouped(host);
        self.hosts[host.0].layers.take();
        self.groups_variable.take();
    }
}

fn refuse_empty(name: &str, kind: &str) -> Result<(), LoadError> {
    if name.trim().is_empty() {
        return Err(LoadError::Addition(malformed!("a {kind} needs a name")));
    }
    Ok(())
}
