//! Where each host stands.

use wexec_inventory::HostId;

use crate::report::{Counts, Summary};
use crate::variables::RunState;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum HostState {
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
pub(crate) struct HostStates {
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
    host_state: HostState,
    counts: Counts,
}

impl HostStates {
    pub fn get(&self, host: HostId) -> HostState {
        self.hosts
            .get(host.index())
            .and_then(Option::as_ref)
            .map_or(HostState::Active, |entry| entry.host_state)
    }

    pub fn in_state(&self, hosts: &[HostId], host_state: HostState) -> Vec<HostId> {
        hosts
            .iter()
            .copied()
            .filter(|host| self.get(*host) == host_state)
            .collect()
    }

    pub fn set(&mut self, host: HostId, host_state: HostState) {
        self.version += 1;
        self.entry(host).host_state = host_state;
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
            host_state: HostState::Active,
            counts: Counts::default(),
        })
    }

    pub fn summary(&self, state: &RunState) -> Summary {
        let entries = || self.hosts.iter().flatten();
        let count = |host_state| {
            entries()
                .filter(|entry| entry.host_state == host_state)
                .count()
        };
        let named = |list: &[(HostId, String)]| {
            list.iter()
                .map(|(host, what)| (state.name(*host), what.clone()))
                .collect()
        };
        let counted = entries().filter(|entry| entry.counts != Counts::default());
        Summary {
            hosts: counted
                .map(|entry| (state.name(entry.host), entry.counts))
                .collect(),
            failed: count(HostState::Failed),
            unreachable: count(HostState::Unreachable),
            not_started: self.not_started,
            unrun_handlers: named(&self.unrun_handlers),
            unknown_outcomes: named(&self.unknown_outcomes),
        }
    }
}
