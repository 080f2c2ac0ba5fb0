//! `meta: clear_host_errors`, and what a host that was lost must still do if it is called back.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::sync::Arc;

use wexec_inventory::HostId;

use super::batch::{Batch, Within};
use super::host_states::HostState;
use crate::model::{Block, Error, MetaAction, RoleUse, Step, Task};

/// What comes after a step, from the innermost list of steps outwards.
pub struct Rest<'a> {
    pub remaining: Remaining<'a>,
    pub outer: Option<&'a Rest<'a>>,
}

pub enum Remaining<'a> {
    Steps(&'a [Step]),
    /// The `rescue` and the `always` of the block around it.
    Block(&'a [Step], &'a [Step]),
    /// The end of the role around it.
    Role(&'a RoleUse),
    /// The later items of an include, each with its hosts.
    Included(&'a [(Vec<Step>, Vec<HostId>)]),
    /// The handlers of the section with this index, and the later sections.
    Section(usize),
}

/// Hosts that became unreachable together.
struct LostHosts {
    hosts: Vec<HostId>,
    /// Their section and what is left of it, or `None` if they were lost in an earlier play.
    rest: Option<(usize, Vec<Step>)>,
}

#[derive(Default)]
pub struct Recovery {
    absent: Vec<LostHosts>,
    /// The lost hosts whose errors have been cleared. They go on when the others have finished.
    recalled: Vec<LostHosts>,
    /// Hosts that were failed when errors were cleared. One that comes to an `always` goes on.
    pub forgiven: HashSet<HostId>,
    /// How often errors have been cleared.
    pub clearings: usize,
    may_be_cleared: OnceCell<bool>,
}

impl Recovery {
    /// Lets no host come back, since a failure has ended the play for all.
    pub fn give_up(&mut self) {
        self.recalled.clear();
        self.forgiven.clear();
    }
}

impl Batch<'_> {
    /// Keeps the rest of the play for those of the hosts that are unreachable.
    pub(super) fn note_lost_hosts(&self, hosts: &[HostId], rest: Option<&Rest<'_>>) {
        let lost = self.in_state(hosts, HostState::Unreachable);
        let mut recovery = self.recovery.borrow_mut();
        let may_clear = || self.may_clear_errors();
        if lost.is_empty() || !recovery.may_be_cleared.get_or_init(may_clear) {
            return;
        }
        let outwards = || std::iter::successors(rest, |rest| rest.outer).map(|it| &it.remaining);
        let is_shared = !outwards().any(|it| matches!(it, Remaining::Included([_, ..])));
        for hosts in lost.chunks(if is_shared { lost.len() } else { 1 }) {
            let (hosts, rest) = (hosts.to_vec(), steps_left(outwards(), hosts[0]));
            recovery.absent.push(LostHosts { hosts, rest });
        }
    }

    fn may_clear_errors(&self) -> bool {
        let clears = |action| action == MetaAction::ClearHostErrors;
        let may_clear = |task: &Arc<Task>| task.is_include() || task.may_be_meta(clears);
        self.play.tasks().iter().any(may_clear)
    }

    pub(super) fn clear_host_errors(&self) {
        let recovery = &mut *self.recovery.borrow_mut();
        recovery.clearings += 1;
        recovery.recalled.append(&mut recovery.absent);
        recovery
            .forgiven
            .extend(self.in_state(self.members, HostState::Failed));
        for host_state in [HostState::Failed, HostState::Unreachable] {
            // Those that are neither recalled nor forgiven come back with the next play.
            self.change_state(self.all_members, host_state, HostState::LeftPlay);
        }
    }

    /// Lets the hosts that were recalled do what they have missed.
    pub(super) async fn catch_up(&self) -> Result<(), Error> {
        let next = || {
            let recalled = &mut self.recovery.borrow_mut().recalled;
            (!recalled.is_empty()).then(|| recalled.remove(0))
        };
        while let Some(LostHosts { hosts, rest }) = next() {
            let hosts = self.in_state(&hosts, HostState::LeftPlay);
            if !hosts.is_empty() {
                self.set_state(&hosts, HostState::Active);
                let rest = rest.as_ref().map(|(section, steps)| (*section, &steps[..]));
                self.walk_all(&hosts, rest).await?;
            }
        }
        Ok(())
    }
}

impl<'a> Within<'a> {
    pub fn rest(self, remaining: Remaining<'a>) -> Rest<'a> {
        let outer = self.rest;
        Rest { remaining, outer }
    }

    pub fn before(mut self, rest: &'a Rest<'a>) -> Within<'a> {
        self.rest = Some(rest);
        self
    }
}

fn steps_left<'a>(
    outwards: impl Iterator<Item = &'a Remaining<'a>>,
    host: HostId,
) -> Option<(usize, Vec<Step>)> {
    let mut steps = Vec::new();
    for remaining in outwards {
        match remaining {
            Remaining::Steps(more) => steps.extend_from_slice(more),
            Remaining::Block(rescue, always) => {
                steps = vec![Step::Block(Arc::new(Block {
                    body: steps,
                    rescue: rescue.to_vec(),
                    always: always.to_vec(),
                }))];
            }
            Remaining::Role(role) => {
                steps = vec![Step::Role(Arc::new(RoleUse {
                    identity: role.identity.clone(),
                    allows_duplicates: true,
                    steps,
                }))];
            }
            Remaining::Included(all) => {
                let own = all.iter().filter(|(_, hosts)| hosts.contains(&host));
                steps.extend(own.flat_map(|(more, _)| more).cloned());
            }
            Remaining::Section(index) => return Some((*index, steps)),
        }
    }
    None
}
