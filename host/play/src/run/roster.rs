//! Where each host stands.

use wexec_inventory::HostId;

use crate::variables::World;
use crate::{Counts, Summary};

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Standing {
    #[default]
    Active,
    /// It has failed within a block that has a `rescue`.
    Rescuable,
    Failed,
    Unreachable,
    /// `meta` has ended the role, or the play, for it.
    LeftRole,
    LeftPlay,
}

#[derive(Default)]
pub(crate) struct Roster {
    /// By the index of each host.
    hosts: Vec<Option<Entry>>,
    /// Changes whenever a standing does.
    pub version: u64,
    pub not_started: usize,
    pub unrun_handlers: Vec<(HostId, String)>,
    pub unknown_outcomes: Vec<(HostId, String)>,
}

struct Entry {
    host: HostId,
    standing: Standing,
    counts: Counts,
}

impl Roster {
    pub fn standing(&self, host: HostId) -> Standing {
        self.hosts
            .get(host.index())
            .and_then(Option::as_ref)
            .map_or(Standing::Active, |entry| entry.standing)
    }

    pub fn with_standing(&self, hosts: &[HostId], standing: Standing) -> Vec<HostId> {
        hosts
            .iter()
            .copied()
            .filter(|host| self.standing(*host) == standing)
            .collect()
    }

    pub fn set(&mut self, host: HostId, standing: Standing) {
        self.version += 1;
        self.entry(host).standing = standing;
    }

    pub fn counts(&mut self, host: HostId) -> &mut Counts {
        &mut self.entry(host).counts
    }

    fn entry(&mut self, host: HostId) -> &mut Entry {
        if self.hosts.len() <= host.index() {
            self.hosts.resize_with(host.index() + 1, || None);
        }
        self.hosts[host.index()].get_or_insert(Entry {
            host,
            standing: Standing::Active,
            counts: Counts::default(),
        })
    }

    pub fn summary(&self, world: &World) -> Summary {
        let entries = || self.hosts.iter().flatten();
        let count = |standing| entries().filter(|entry| entry.standing == standing).count();
        let named = |list: &[(HostId, String)]| {
            list.iter()
                .map(|(host, what)| (world.name(*host), what.clone()))
                .collect()
        };
        let counted = entries().filter(|entry| entry.counts != Counts::default());
        Summary {
            hosts: counted
                .map(|entry| (world.name(entry.host), entry.counts))
                .collect(),
            failed: count(Standing::Failed),
            unreachable: count(Standing::Unreachable),
            not_started: self.not_started,
            unrun_handlers: named(&self.unrun_handlers),
            unknown_outcomes: named(&self.unknown_outcomes),
        }
    }
}
