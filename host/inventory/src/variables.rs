//! A host's variables, by Ansible's precedence.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use indexmap::IndexSet;
use wexec_vars::{EvalError, HashBehaviour, Key, Loader, Map, Precedence, Value};

use crate::model::{ALL, GroupId};
use crate::vars_files::{OpenError, VarsFolders};
use crate::{Entity, HostId, Inventory, LoadError, Stage, VarsLayer};

/// The maps that hold a host's variables. They are found when first needed, and no value is copied.
#[derive(Debug, Clone, Default)]
pub(crate) struct Layers {
    pub weakest_first: Vec<(Setter, Arc<Map>)>,
    /// All of them in one, if `hash_behaviour` is `merge`.
    merged: Option<Map>,
    /// What went wrong, and the value that then stands for every variable.
    unreadable: Option<(Failure, Value)>,
    group_names: Value,
}

/// What has set the variables of a layer.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Setter {
    Group(Arc<str>),
    Host(Arc<str>),
    /// The kind of folder, the host or group, and its file or folder there.
    Files(&'static str, Arc<str>, Arc<Path>),
    Plugin,
}

impl fmt::Display for Setter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Setter::Group(name) => write!(f, "the group {name}"),
            Setter::Host(name) => write!(f, "the host {name}"),
            Setter::Files(kind, name, _) => write!(f, "{kind} of {name}"),
            Setter::Plugin => f.write_str("a vars plugin"),
        }
    }
}

#[derive(Debug, Clone)]
enum Failure {
    File(OpenError),
    Plugin(String),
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
        self.add_host_layers(&mut layers, &host.into(), &Arc::default());
        layers.get(name).cloned()
    }

    /// Returns the names of a host's variables.
    pub fn var_names(&self, host: HostId) -> Vec<Arc<str>> {
        let layers = self.layers(host).weakest_first.iter();
        let keys = layers.flat_map(|(_, layer)| layer.keys());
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
                ..self.no_layers()
            };
            groups.sort_by_key(|id| (self.groups[id.0].depth, self.groups[id.0].priority));
            self.add_groups(&mut layers, &[ALL], &groups);
            layers.add(
                Setter::Host(self.name(host).clone()),
                &self.hosts[host.0].source,
            );
            self.add_host_layers(&mut layers, self.name(host), &self.hosts[host.0].vars);
            layers
        })
    }

    /// Returns the variables that are set on the host itself, and not on its groups.
    pub(crate) fn own_layers(&self, host: HostId) -> Layers {
        let mut layers = self.no_layers();
        self.add_host_layers(&mut layers, self.name(host), &self.hosts[host.0].vars);
        layers
    }

    pub(crate) fn group_layers(&self, group: GroupId) -> Layers {
        let mut layers = self.no_layers();
        self.add_groups(&mut layers, &[group], &[]);
        layers
    }

    fn no_layers(&self) -> Layers {
        Layers {
            merged: (self.config.hash_behaviour == HashBehaviour::Merge).then(Map::new),
            ..Layers::default()
        }
    }

    /// Adds the variables of `all` and of the other groups, in the order of `precedence`.
    fn add_groups(&self, layers: &mut Layers, all: &[GroupId], others: &[GroupId]) {
        let entity = |group: &GroupId| Entity {
            name: self.group_name(*group).clone(),
            vars: self.groups[group.0].vars.clone(),
            groups: None,
        };
        let [all, others] = [all, others].map(|groups| Vec::from_iter(groups.iter().map(entity)));
        let (of_sources, of_playbook) = (&self.folders[..], self.playbook_folders.as_slice());
        for source in &self.config.precedence {
            let (groups, folders) = match source {
                Precedence::AllInventory => (&all, None),
                Precedence::GroupsInventory => (&others, None),
                Precedence::AllPluginsInventory => (&all, Some(of_sources)),
                Precedence::AllPluginsPlay => (&all, Some(of_playbook)),
                Precedence::GroupsPluginsInventory => (&others, Some(of_sources)),
                Precedence::GroupsPluginsPlay => (&others, Some(of_playbook)),
            };
            match folders {
                Some(folders) => self.add_folders(layers, Stage::Task, folders, groups),
                None => groups.iter().for_each(|group| {
                    layers.add(Setter::Group(group.name.clone()), &group.vars);
                    self.add_folders(
                        layers,
                        Stage::Inventory,
                        of_sources,
                        std::slice::from_ref(group),
                    );
                }),
            }
        }
    }

    fn add_host_layers(&self, layers: &mut Layers, name: &Arc<str>, vars: &Arc<Map>) {
        layers.add(Setter::Host(name.clone()), vars);
        let groups = match &layers.group_names {
            Value::Null => Vec::new().into(),
            names => names.clone(),
        };
        let host = [Entity {
            name: name.clone(),
            vars: vars.clone(),
            groups: Some(groups),
        }];
        self.add_folders(layers, Stage::Inventory, &self.folders, &host);
        self.add_folders(layers, Stage::Task, &self.folders, &host);
        self.add_folders(layers, Stage::Task, self.playbook_folders.as_slice(), &host);
    }

    /// Adds what the vars plugins of a stage give for each folder.
    fn add_folders(&self, layers: &mut Layers, stage: Stage, all: &[VarsFolders], of: &[Entity]) {
        for folders in all.iter().filter(|_| !of.is_empty()) {
            match (self.vars_source.as_ref()).map(|it| it.layers(stage, &folders.beside, of)) {
                None if stage == Stage::Task => layers.add_files(folders, of),
                None => {}
                Some(Ok(given)) => given.iter().for_each(|layer| match layer {
                    VarsLayer::Files => layers.add_files(folders, of),
                    VarsLayer::Given(vars) => layers.add(Setter::Plugin, vars),
                }),
                Some(Err(why)) => {
                    let failure = EvalError::new(why.clone()).into();
                    layers.unreadable = Some((Failure::Plugin(why), failure));
                }
            }
        }
    }
}

impl Layers {
    pub fn merged(&self) -> Result<Map, LoadError> {
        self.check()?;
        let all = self.weakest_first.iter().map(|(_, layer)| &**layer);
        Ok((self.merged.clone()).unwrap_or_else(|| HashBehaviour::Replace.combined(all)))
    }

    fn get(&self, name: &str) -> Option<&Value> {
        if let Some((_, failure)) = &self.unreadable {
            return Some(failure);
        }
        match &self.merged {
            Some(merged) => merged.get(name),
            None => (self.weakest_first.iter().rev()).find_map(|(_, layer)| layer.get(name)),
        }
    }

    fn check(&self) -> Result<(), LoadError> {
        match &self.unreadable {
            Some((Failure::File(error), _)) => Err(error.clone().into()),
            Some((Failure::Plugin(why), _)) => Err(LoadError::VarsPlugin(why.clone())),
            None => Ok(()),
        }
    }

    fn add(&mut self, setter: Setter, vars: &Arc<Map>) {
        if vars.is_empty() {
            return;
        }
        // A playbook often lies beside the inventory, whose files then come twice.
        self.weakest_first
            .retain(|(known, _)| !matches!(known, Setter::Files(..)) || *known != setter);
        self.weakest_first.push((setter, vars.clone()));
        if let Some(merged) = &mut self.merged {
            HashBehaviour::Merge.combine(merged, Map::clone(vars));
        }
    }

    fn add_files(&mut self, folders: &VarsFolders, entities: &[Entity]) {
        for Entity { name, groups, .. } in entities {
            let (kind, folder) = match groups {
                Some(_) => ("host_vars", &folders.hosts),
                None => ("group_vars", &folders.groups),
            };
            match folder.get(name) {
                None => {}
                Some(Ok((path, vars))) => {
                    self.add(Setter::Files(kind, name.clone(), path.clone()), vars)
                }
                Some(Err(error)) => {
                    let failure = EvalError::new(error.to_string());
                    self.unreadable = Some((Failure::File(error.clone()), failure.into()));
                }
            }
        }
    }
}
