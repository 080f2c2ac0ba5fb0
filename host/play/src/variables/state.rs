//! What a run knows of its hosts.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, OnceLock, Weak};

use parking_lot::{Mutex, RwLock, RwLockReadGuard};
use wexec_inventory::{HostId, Inventory, LoadError, Slice};
use wexec_template::Templar;
use wexec_vars::{Key, Loader, Map, Value};

use super::fact_cache::FactCache;
use super::magic::run_magic;
use super::play::PlayVars;
use crate::model::*;
use crate::plugins::{Helper, TemplatePlugins};

/// What a task has found out so far. Only its own conditions and later items see it.
#[derive(Clone, Default)]
pub(super) struct Preview {
    pub included: Map,
    pub facts: Facts,
}

#[derive(Default)]
pub(super) struct HostVars {
    /// The host's facts. The cache is read only when they are needed, since a run may use few hosts.
    facts: OnceLock<Facts>,
    pub included: Map,
    pub set: Map,
}

#[derive(Clone, Default)]
pub(crate) struct Facts {
    /// The facts as the modules named them.
    pub long: Map,
    /// The same without `ansible_`: the variable `ansible_facts`.
    pub short: Arc<Map>,
}

impl Facts {
    pub fn add(&mut self, facts: &Map) {
        self.long.extend(facts.clone());
        let short = (facts.clone().into_iter()).map(|(name, value)| (short_fact_name(name), value));
        Arc::make_mut(&mut self.short).extend(short);
    }
}

/// The settings, the inventory, and all that tasks have set so far.
pub(crate) struct RunState {
    pub settings: Settings,
    pub templar: Templar,
    pub helper: Arc<Helper>,
    pub loader: Arc<Loader>,
    pub inventory: RwLock<Inventory>,
    /// The index of the first host that `add_host` makes.
    pub first_added: usize,
    pub fact_cache: FactCache,
    /// The playbook folder whose `group_vars` and `host_vars` were read last.
    pub(super) folder: Mutex<Option<Arc<Path>>>,
    /// Magic variables that are the same for every host.
    pub(super) magic: RwLock<Map>,
    /// The play, and the version of the host states, for which `ansible_play_hosts` was last made.
    pub(super) hosts_listed: Mutex<(Weak<PlayVars>, Option<u64>)>,
    /// What tasks have set, by the index of each host.
    pub(super) host_vars: RwLock<Vec<HostVars>>,
    /// What `delegate_facts` has given to hosts that `add_host` may still make.
    unlisted: Mutex<HashMap<Arc<str>, Vec<VarUpdate>>>,
    /// What tasks have added to the inventory, which outlasts a refresh.
    additions: Mutex<Vec<InventoryUpdate>>,
}

impl RunState {
    pub fn new(
        settings: Settings,
        mut inventory: Inventory,
        loader: Arc<Loader>,
        helper: Arc<Helper>,
    ) -> RunState {
        let localhost = inventory.find_or_implicit("localhost");
        let hosts: Vec<_> = inventory.hosts().chain(localhost).collect();
        let state = RunState {
            first_added: hosts.iter().max().map_or(0, |last| last.index() + 1),
            fact_cache: FactCache::new(&settings.config, &helper),
            magic: run_magic(&settings).into(),
            templar: Templar::new(loader.clone()),
            inventory: inventory.into(),
            folder: Mutex::new(settings.folder.as_deref().map(Arc::from)),
            hosts_listed: Mutex::default(),
            host_vars: RwLock::default(),
            unlisted: Mutex::default(),
            additions: Mutex::default(),
            settings,
            loader,
            helper,
        };
        (state.templar).add_provider(TemplatePlugins(state.helper.clone()));
        hosts.into_iter().for_each(|host| state.recall(host));
        state
    }

    /// Makes a host's cached facts available or, under `--flush-cache`, removes them once.
    pub fn recall(&self, host: HostId) {
        if !self.fact_cache.is_on() {
            return;
        }
        let is_unread = (entry(&mut self.host_vars.write(), host).facts.get()).is_none();
        if is_unread && self.settings.flush_cache {
            self.forget_facts(host);
        }
    }

    /// Reads a host's facts. Returns `None` if nothing is known of the host.
    pub fn with_facts<T>(&self, host: HostId, read: impl FnOnce(&Facts) -> T) -> Option<T> {
        let all = self.host_vars.read_recursive();
        let facts = all.get(host.index())?.facts.get_or_init(|| {
            let mut facts = Facts::default();
            facts.add(&self.fact_cache.load(&self.name(host)).unwrap_or_default());
            facts
        });
        Some(read(facts))
    }

    pub fn inventory(&self) -> RwLockReadGuard<'_, Inventory> {
        self.inventory.read_recursive()
    }

    pub fn name(&self, host: HostId) -> Arc<str> {
        self.inventory().name(host).clone()
    }

    pub fn set_playbook_dir(&self, folder: &Path) {
        let folder = std::path::absolute(folder).unwrap_or_else(|_| folder.to_owned());
        let folder = Value::from(&*folder.to_string_lossy());
        self.magic.write().insert("playbook_dir".into(), folder);
    }

    /// Takes the warnings that reading files and the inventory has given.
    pub fn take_warnings(&self) -> Vec<String> {
        let of_files = self.loader.take_warnings();
        [of_files, self.inventory.write().take_warnings()].concat()
    }

    /// Returns the hosts of this slice that match the pattern and the limit, and the terms that match none.
    pub fn select_hosts(&self, pattern: &str) -> Result<(Vec<HostId>, Vec<String>), Error> {
        let mut inventory = self.inventory.write();
        let mut selection = inventory.select(pattern)?;
        if let Some(limit) = &self.settings.limit {
            inventory.limit(&mut selection, limit)?;
        }
        (selection.hosts).retain(|host| self.is_in_slice(*host, inventory.name(*host)));
        Ok((selection.hosts, selection.unmatched))
    }

    /// Returns whether this slice runs the host. One that it has added is known to no other slice.
    fn is_in_slice(&self, host: HostId, name: &str) -> bool {
        let slice = self.settings.slice;
        host.index() >= self.first_added || slice.is_none_or(|slice| slice.holds(name))
    }

    /// Fails if `add_host`, run for the host `by`, could have a host run by two slices or by none.
    pub fn check_addition(&self, by: HostId, name: &str) -> Result<()> {
        let Some(slice) = self.settings.slice else {
            return Ok(());
        };
        let is_only_adder = by.index() >= self.first_added || Slice::is_local(&self.name(by));
        match self.inventory().find(name) {
            Some(host) if !self.is_in_slice(host, name) => fail!(
                "add_host: {name} is in slice {}, which would not hear of this change; make it in the inventory",
                slice.of(name)
            ),
            None if !is_only_adder => fail!(
                "add_host: other slices could add and run {name} too; add new hosts in a play on localhost"
            ),
            _ => Ok(()),
        }
    }

    pub fn apply(&self, host: HostId, update: &VarUpdate) {
        self.recall(host);
        if let VarUpdate::Facts(_) = update {
            // New facts add to the cached ones.
            self.with_facts(host, |_| ());
        }
        let mut all = self.host_vars.write();
        let host_vars = entry(&mut all, host);
        let entries = |map: &Map| map.clone().into_iter();
        match update {
            VarUpdate::Set(values) => host_vars.set.extend(entries(values)),
            VarUpdate::Included(values) => (self.settings.config.hash_behaviour)
                .combine(&mut host_vars.included, entries(values)),
            VarUpdate::Facts(facts) => {
                let mut known = host_vars.facts.take().unwrap_or_default();
                known.add(facts);
                host_vars.facts = known.into();
                drop(all);
                if self.fact_cache.is_on() {
                    self.with_facts(host, |it| self.fact_cache.save(&self.name(host), &it.long));
                }
            }
        }
    }

    /// Applies an update to a host that need not be in the inventory.
    pub fn apply_by_name(&self, name: Arc<str>, update: VarUpdate) {
        let host = self.inventory().find(&name);
        match host {
            Some(host) => self.apply(host, &update),
            None => self.unlisted.lock().entry(name).or_default().push(update),
        }
    }

    /// Takes an inventory that has been read anew, and adds again what tasks had added.
    pub fn refresh_inventory(&self, mut fresh: Inventory) -> Result<(), LoadError> {
        if let Some(folder) = &*self.folder.lock() {
            fresh.set_playbook_folder(folder, &self.loader)?;
        }
        self.inventory.write().replace_with(fresh);
        let additions = std::mem::take(&mut *self.additions.lock());
        for addition in additions {
            if !matches!(addition, InventoryUpdate::Group { host, .. } if self.inventory().is_removed(host))
            {
                self.add(addition)?;
            }
        }
        let hosts = Vec::from_iter(self.inventory().hosts());
        hosts.into_iter().for_each(|host| self.recall(host));
        Ok(())
    }

    /// Returns the host, if `add_host` has made or changed it.
    pub fn add(&self, addition: InventoryUpdate) -> Result<Option<HostId>, LoadError> {
        self.additions.lock().push(addition.clone());
        let mut inventory = self.inventory.write();
        match addition {
            InventoryUpdate::Host { name, groups, vars } => {
                let groups = Vec::from_iter(groups.iter().map(String::as_str));
                let changed = inventory.add_host(&name, &groups, vars, &self.loader)?;
                let host = inventory.find(&name).expect("it was just added");
                drop(inventory);
                self.recall(host);
                let updates = self.unlisted.lock().remove(&*name).unwrap_or_default();
                updates.iter().for_each(|update| self.apply(host, update));
                Ok(changed.then_some(host))
            }
            InventoryUpdate::Group {
                host,
                name,
                parents,
            } => {
                let parents = Vec::from_iter(parents.iter().map(String::as_str));
                inventory.add_to_group(host, &name, &parents, &self.loader)?;
                Ok(None)
            }
        }
    }

    pub fn has_facts(&self, host: HostId) -> bool {
        self.with_facts(host, |facts| facts.long.contains_key(FACTS_GATHERED)) == Some(true)
    }

    pub fn forget_facts(&self, host: HostId) {
        self.fact_cache.remove(&self.name(host));
        if let Some(host_vars) = self.host_vars.write().get_mut(host.index()) {
            host_vars.facts = Facts::default().into();
        }
    }
}

fn entry(all: &mut Vec<HostVars>, host: HostId) -> &mut HostVars {
    if all.len() <= host.index() {
        all.resize_with(host.index() + 1, HostVars::default);
    }
    &mut all[host.index()]
}

fn short_fact_name(name: Key) -> Key {
    match &name {
        Key::Text(text) if &**text != "ansible_local" => text
            .strip_prefix("ansible_")
            .map_or_else(|| name.clone(), Key::from),
        _ => name,
    }
}
