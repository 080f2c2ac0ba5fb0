//! What a run knows of its hosts.

use std::sync::Arc;

use parking_lot::{RwLock, RwLockReadGuard};
use wexec_inventory::{HostId, Inventory};
use wexec_vars::template::Templar;
use wexec_vars::{Key, Loader, Map, Value};

use crate::Settings;
use crate::fact_cache::FactCache;

/// Something that a task teaches about a host.
#[derive(Clone)]
pub(crate) enum Lesson {
    /// From a module: the target's word.
    Facts(Arc<Map>),
    /// From `set_fact` or `register`.
    Set(Map),
    /// From `include_vars`. These may hold templates.
    Included(Map),
}

#[derive(Default)]
pub(super) struct Learnt {
    /// As the modules named them.
    pub facts: Map,
    /// The same without `ansible_`: the variable `ansible_facts`.
    pub short_facts: Arc<Map>,
    pub included: Map,
    pub set: Map,
    /// Whether the fact cache has been asked about this host.
    is_recalled: bool,
}

impl Learnt {
    fn add_facts(&mut self, facts: &Map) {
        self.facts.extend(facts.clone());
        let short = facts
            .clone()
            .into_iter()
            .map(|(name, value)| (short_name(name), value));
        Arc::make_mut(&mut self.short_facts).extend(short);
    }
}

pub(crate) struct World {
    pub settings: Settings,
    pub templar: Templar,
    pub loader: Arc<Loader>,
    pub inventory: RwLock<Inventory>,
    /// The index of the first host that `add_host` makes.
    pub first_added: usize,
    pub fact_cache: FactCache,
    /// Magic variables that are the same for every host.
    pub(super) magic: RwLock<Map>,
    /// By the index of each host.
    pub(super) learnt: RwLock<Vec<Learnt>>,
}

impl World {
    pub fn new(settings: Settings, mut inventory: Inventory, loader: Arc<Loader>) -> World {
        let localhost = inventory.find_or_implicit("localhost");
        let hosts: Vec<_> = inventory.hosts().chain(localhost).collect();
        let world = World {
            first_added: hosts.iter().max().map_or(0, |last| last.index() + 1),
            fact_cache: FactCache::new(&settings.config),
            magic: super::magic::of_run(&settings).into(),
            templar: Templar::new(loader.clone()),
            inventory: inventory.into(),
            learnt: RwLock::default(),
            settings,
            loader,
        };
        hosts.into_iter().for_each(|host| world.recall(host));
        world
    }

    /// Takes in a host's cached facts, the first time that it is called for that host.
    pub fn recall(&self, host: HostId) {
        if !self.fact_cache.is_on() {
            return;
        }
        let name = self.name(host);
        let mut all = self.learnt.write();
        let learnt = entry(&mut all, host);
        if std::mem::replace(&mut learnt.is_recalled, true) {
            return;
        }
        if self.settings.flush_cache {
            self.fact_cache.remove(&name);
        } else if let Some(facts) = self.fact_cache.load(&name) {
            learnt.add_facts(&facts);
        }
    }

    pub fn inventory(&self) -> RwLockReadGuard<'_, Inventory> {
        self.inventory.read_recursive()
    }

    pub fn name(&self, host: HostId) -> Arc<str> {
        self.inventory().name(host).clone()
    }

    pub fn set_magic(&self, name: &str, value: impl Into<Value>) {
        self.magic.write().insert(name.into(), value.into());
    }

    pub fn learn(&self, host: HostId, lesson: &Lesson) {
        self.recall(host);
        let mut all = self.learnt.write();
        let learnt = entry(&mut all, host);
        let entries = |map: &Map| map.clone().into_iter();
        match lesson {
            Lesson::Set(values) => learnt.set.extend(entries(values)),
            Lesson::Included(values) => learnt.included.extend(entries(values)),
            Lesson::Facts(facts) => {
                learnt.add_facts(facts);
                drop(all);
                if self.fact_cache.is_on() {
                    self.fact_cache.save(&self.name(host), &self.facts(host));
                }
            }
        }
    }

    /// As the modules named them.
    pub fn facts(&self, host: HostId) -> Map {
        self.learnt
            .read()
            .get(host.index())
            .map(|learnt| learnt.facts.clone())
            .unwrap_or_default()
    }

    pub fn has_facts(&self, host: HostId) -> bool {
        self.learnt
            .read()
            .get(host.index())
            .is_some_and(|learnt| learnt.facts.contains_key("module_setup"))
    }

    pub fn forget_facts(&self, host: HostId) {
        self.fact_cache.remove(&self.name(host));
        if let Some(learnt) = self.learnt.write().get_mut(host.index()) {
            (learnt.facts, learnt.short_facts) = Default::default();
        }
    }
}

fn entry(all: &mut Vec<Learnt>, host: HostId) -> &mut Learnt {
    if all.len() <= host.index() {
        all.resize_with(host.index() + 1, Learnt::default);
    }
    &mut all[host.index()]
}

fn short_name(name: Key) -> Key {
    match &name {
        Key::Text(text) if &**text != "ansible_local" => text
            .strip_prefix("ansible_")
            .map_or_else(|| name.clone(), Key::from),
        _ => name,
    }
}
