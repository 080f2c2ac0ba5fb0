//! Hosts and groups that are added during a run.

use std::sync::Arc;

use wexec_vars::{Loader, Map};

use crate::model::{ALL, GroupId, UNGROUPED};
use crate::{HostId, Inventory, LoadError};

impl Inventory {
    /// Adds a host, or adds to one. The name is taken as it is. Returns whether anything changed.
    pub fn add_host(
        &mut self,
        name: &str,
        groups: &[&str],
        vars: Map,
        loader: &Loader,
    ) -> Result<bool, LoadError> {
        refuse_empty(name, "host")?;
        for folders in self.folders.iter_mut().chain(&mut self.playbook_folders) {
            folders.hosts.load(name, loader)?;
        }
        let groups = self.load_groups(groups, loader)?;
        let host = self.ensure_host(name);
        let mut changed = self.hosts[host.0].groups.is_empty() && self.enter(host, ALL);
        for group in groups {
            self.adopt_if_orphan(group);
            changed |= self.enter(host, group);
        }
        let own = &self.hosts[host.0].vars;
        changed |= vars
            .iter()
            .any(|(name, value)| own.get(name) != Some(value));
        self.hosts[host.0].layers.take();
        self.set_host_vars(host, &Arc::new(vars));
        Ok(changed)
    }

    /// Puts a host in a group, and that group in its parents. Returns whether anything changed.
    pub fn add_to_group(
        &mut self,
        host: HostId,
        group: &str,
        parents: &[&str],
        loader: &Loader,
    ) -> Result<bool, LoadError> {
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
            let problem = format!("the group '{group}' cannot be its own parent");
            return Err(LoadError::Addition(problem));
        }
        let mut parents = self.load_groups(&[parents, &[group]].concat(), loader)?;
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
            match self.groups[group.0].children.is_empty() {
                true => self.rank_group(group),
                false => self.rank_groups(),
            }
            for member in self.members(vec![group]) {
                self.hosts[member.0].layers.take();
            }
            self.groups_variable.take();
        }
        Ok(self.enter(host, group) | is_moved)
    }

    /// Reads all their files first, so that a failure adds no group.
    fn load_groups(&mut self, names: &[&str], loader: &Loader) -> Result<Vec<GroupId>, LoadError> {
        for name in names {
            refuse_empty(name, "group")?;
            for folders in self.folders.iter_mut().chain(&mut self.playbook_folders) {
                folders.groups.load(name, loader)?;
            }
        }
        Ok(names.iter().map(|name| self.ensure_group(name)).collect())
    }

    fn enter(&mut self, host: HostId, group: GroupId) -> bool {
        let groups = &self.hosts[host.0].groups;
        if groups.contains(&group) || (group == UNGROUPED && !groups.is_empty()) {
            return false;
        }
        self.join(host, group);
        self.settle_host(host);
        self.hosts[host.0].layers.take();
        self.groups_variable.take();
        true
    }
}

fn refuse_empty(name: &str, kind: &str) -> Result<(), LoadError> {
    match name.trim().is_empty() {
        true => Err(LoadError::Addition(format!("a {kind} needs a name"))),
        false => Ok(()),
    }
}
