//! The state of each host: whether it goes on, and what its recap counts.

use wexec_inventory::HostId;

use crate::report::{Counts, Summary};
use crate::variables::RunState;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum HostState {
    #[default]
    Active,
    /// The host has failed within a block that has a `rescue`.
    Rescuable,
    Failed,
    Unreachable,
    /// `meta` has ended the role for the host.
    LeftRole,
    /// `meta` has ended the play for the host.
    LeftPlay,
}

impl HostState {
    /// Returns whether the host has failed for good or is lost.
    pub fn is_out(self) -> bool {
        matches!(self, HostState::Failed | HostState::Unreachable)
    }
}

/// The state and the recap of every host of a run.
#[derive(Default)]
pub(crate) struct HostStates {
    /// The hosts' entries, by the index of each host.
    hosts: Vec<Option<Entry>>,
    /// A number that changes whenever the state of a host does.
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
        let entry = self.hosts.get(host.index()).and_then(Option::as_ref);
        entry.map_or(HostState::Active, |entry| entry.host_state)
    }

    pub fn in_state(&self, hosts: &[HostId], host_state: HostState) -> Vec<HostId> {
        let is_in_state = |host: &HostId| self.get(*host) == host_state;
        hosts.iter().copied().filter(is_in_state).collect()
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
        let count = |wanted| entries().filter(|it| it.host_state == wanted).count();
        let with_name = |(host, what): &(HostId, String)| (state.name(*host), what.clone());
        let named = |list: &[(HostId, String)]| list.iter().map(with_name).collect();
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
