//! A host's variables, by Ansible's precedence.

use std::sync::Arc;

use indexmap::IndexSet;
use wexec_vars::{EvalError, Key, Loader, Map, Value};

use crate::model::{ALL, GroupId};
use crate::vars_files::{FileVars, OpenError, VarsFolders};
use crate::{HostId, Inventory, LoadError};

/// The maps that hold a host's variables. They are found when first needed, and no value is copied.
#[derive(Debug, Clone, Default)]
pub(crate) struct Layers {
    weakest_first: Vec<Arc<Map>>,
    /// A file that could not be opened, and the value that then stands for every variable.
    unreadable: Option<(OpenError, Value)>,
    group_names: Value,
}

impl Inventory {
    /// Returns a host's variable. If [`Self::check_vars`] fails for the host, every name gives an
    /// undefined value that says why.
    pub fn var(&self, host: HostId, name: &str) -> Option<&Value> {
        self.layers(host).get(name)
    }

    /// Reads the `host_vars` of a name that need not be in the inventory.
    pub fn load_host_vars(&mut self, host: &str, loader: &Loader) -> Result<(), LoadError> {
        for folders in self.folders.iter_mut().chain(&mut self.playbook_folders) {
            folders.hosts.load(host, loader)?;
        }
        Ok(())
    }

    /// Returns a variable of a host that is not in the inventory. Such a host has the variables of
    /// `all`, and its own files once [`Self::load_host_vars`] has read them.
    pub fn var_of_unlisted(&self, host: &str, name: &str) -> Option<Value> {
        let mut layers = self.group_layers(ALL);
        for folders in self.all_folders() {
            layers.add_files(folders.hosts.get(host));
        }
        layers.get(name).cloned()
    }

    /// Returns the names of a host's variables.
    pub fn var_names(&self, host: HostId) -> Vec<Arc<str>> {
        let layers = self.layers(host).weakest_first.iter();
        let keys = layers.flat_map(|layer| layer.keys());
        let names = keys.filter_map(|key| match key {
            Key::Text(name) => Some(name),
            _ => None,
        });
        let names: IndexSet<_> = names.collect();
        names.into_iter().cloned().collect()
    }

    /// Fails if a file of the host's variables cannot be opened, such as a vault without its
    /// password. That is no error in loading, since a run may not involve the host.
    pub fn check_vars(&self, host: HostId) -> Result<(), LoadError> {
        self.layers(host).check()
    }

    /// Returns the variable `group_names`.
    pub fn group_names(&self, host: HostId) -> Value {
        self.layers(host).group_names.clone()
    }

    /// Returns the variable `groups`.
    pub fn groups(&self) -> Value {
        let all = || {
            // This is cheaper than a set for each group, and `add_host` can make it run for every
            // host.
            let mut last_listed_in = vec![None; self.hosts.len()];
            let entry = |group| {
                let names = (self.members_with_repeats(vec![group]))
                    .filter(|host| last_listed_in[host.0].replace(group) != Some(group))
                    .map(|host| self.name(host).clone());
                (Key::Text(self.group_name(group).clone()), names.collect())
            };
            self.group_ids().map(entry).collect::<Map>().into()
        };
        self.groups_variable.get_or_init(all).clone()
    }

    pub(crate) fn layers(&self, host: HostId) -> &Layers {
        self.hosts[host.0].layers.get_or_init(|| {
            let start = self.hosts[host.0].groups.iter().copied().collect();
            let mut groups = Vec::from_iter(self.walk(start, |group| &group.parents));
            groups.retain(|group| *group != ALL);
            groups.sort_by_key(|group| self.group_name(*group));
            let names = groups.iter().map(|group| self.group_name(*group).clone());
            let mut layers = Layers {
                group_names: names.collect(),
                ..Layers::default()
            };
            groups.sort_by_key(|id| (self.groups[id.0].depth, self.groups[id.0].priority));
            for group in [ALL].iter().chain(&groups) {
                layers.add(&self.groups[group.0].vars);
            }
            self.add_group_files(&mut layers, &[ALL]);
            self.add_group_files(&mut layers, &groups);
            layers.add(&self.hosts[host.0].source);
            self.add_own(&mut layers, host);
            layers
        })
    }

    /// Returns the variables that are set on the host itself, and not on its groups.
    pub(crate) fn own_layers(&self, host: HostId) -> Layers {
        let mut layers = Layers::default();
        self.add_own(&mut layers, host);
        layers
    }

    pub(crate) fn group_layers(&self, group: GroupId) -> Layers {
        let mut layers = Layers::default();
        layers.add(&self.groups[group.0].vars);
        self.add_group_files(&mut layers, &[group]);
        layers
    }

    fn add_own(&self, layers: &mut Layers, host: HostId) {
        layers.add(&self.hosts[host.0].vars);
        for folders in self.all_folders() {
            layers.add_files(folders.hosts.get(self.name(host)));
        }
    }

    fn add_group_files(&self, layers: &mut Layers, groups: &[GroupId]) {
        for folders in self.all_folders() {
            for group in groups {
                layers.add_files(folders.groups.get(self.group_name(*group)));
            }
        }
    }

    fn all_folders(&self) -> impl Iterator<Item = &VarsFolders> {
        self.folders.iter().chain(&self.playbook_folders)
    }
}

impl Layers {
    pub fn merged(&self) -> Result<Map, LoadError> {
        self.check()?;
        let entries = self.weakest_first.iter().flat_map(|layer| layer.iter());
        Ok(entries.map(|(key, it)| (key.clone(), it.clone())).collect())
    }

    fn get(&self, name: &str) -> Option<&Value> {
        if let Some((_, failure)) = &self.unreadable {
            return Some(failure);
        }
        (self.weakest_first.iter().rev()).find_map(|layer| layer.get(name))
    }

    fn check(&self) -> Result<(), LoadError> {
        match &self.unreadable {
            Some((error, _)) => Err(error.clone().into()),
            None => Ok(()),
        }
    }

    fn add(&mut self, vars: &Arc<Map>) {
        if !vars.is_empty() {
            self.weakest_first.push(vars.clone());
        }
    }

    fn add_files(&mut self, files: Option<&FileVars>) {
        match files {
            None => {}
            Some(Ok(vars)) => self.add(vars),
            Some(Err(error)) => {
                let failure = EvalError::new(error.to_string());
                self.unreadable = Some((error.clone(), failure.into()));
            }
        }
    }
}
