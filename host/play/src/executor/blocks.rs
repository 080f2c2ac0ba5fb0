//! Blocks with their `rescue` and `always`, roles, and what a failure means for the other hosts.

use wexec_inventory::HostId;

use super::batch::{Batch, Within};
use super::host_states::HostState;
use super::recovery::Remaining;
use super::results::Finished;
use crate::model::{Block, Error, Keyword, RoleUse, Status, Step, Task};

impl Batch<'_> {
    /// Notifies handlers, and ends the run if too much has failed.
    pub fn follow_up(
        &self,
        task: &Task,
        hosts: &[HostId],
        finished: &[Finished],
        within: Within<'_>,
    ) -> Result<(), Error> {
        for finished in finished {
            for name in &finished.notify {
                self.notify(name, finished.host, task)?;
            }
        }
        let is_lost = |finished: &&Finished| {
            matches!(finished.status, Status::Failed | Status::Unreachable)
                && self.executor.host_states.borrow().get(finished.host) != HostState::Active
        };
        // Hosts that go side by side take no notice of each other's failures.
        if self.options.is_free {
            return Ok(());
        }
        let Some(lost) = finished.iter().find(is_lost) else {
            return Ok(());
        };
        let variables = self.bare_variables(task, lost.host);
        let is_fatal = variables
            .bool_keyword(Keyword::AnyErrorsFatal)
            .map_err(Error::Syntax)?;
        // Only failures count, not hosts that are out of reach.
        let share = || {
            100.0 * self.in_state(self.members, HostState::Failed).len() as f64
                / self.all_members.len() as f64
        };
        if is_fatal.unwrap_or(self.executor.state.settings.config.any_errors_fatal) {
            // The others fail too, so that each takes its `rescue` and `always`.
            if within.is_rescuable() {
                self.change_state(hosts, HostState::Active, HostState::Rescuable);
            } else {
                self.recovery.borrow_mut().give_up();
                self.change_state(self.members, HostState::Active, HostState::Failed);
            }
        } else if self.options.max_failures.is_some_and(|most| share() > most) {
            self.has_failed_too_much.set(true);
            self.recovery.borrow_mut().give_up();
            for host_state in [HostState::Active, HostState::Rescuable, HostState::LeftRole] {
                self.change_state(self.members, host_state, HostState::Failed);
            }
        }
        Ok(())
    }

    pub async fn block(
        &self,
        block: &Block,
        hosts: &[HostId],
        within: Within<'_>,
    ) -> Result<(), Error> {
        // A rescue that tags leave empty would hide the failure.
        let mut has_rescue = false;
        Step::walk(&block.rescue, &mut |task, _| {
            has_rescue |= self.is_selected(task, within)
        });
        let rescuable = if has_rescue { hosts } else { within.rescuable };
        let rest = within.rest(Remaining::Block(&block.rescue, &block.always));
        let in_body = Within {
            rescuable,
            ..within.before(&rest)
        };
        self.steps(&block.body, hosts, in_body).await?;
        if has_rescue {
            let failed = self.in_state(hosts, HostState::Rescuable);
            self.set_state(&failed, HostState::Active);
            let rest = within.rest(Remaining::Block(&[], &block.always));
            self.steps(&block.rescue, &failed, within.before(&rest))
                .await?;
        }
        if !block.always.is_empty() {
            self.despite_failure(hosts, self.steps(&block.always, hosts, within))
                .await?;
        }
        Ok(())
    }

    /// Lets hosts that have failed take part in `work`. They stay failed afterwards, unless their
    /// errors are cleared.
    pub async fn despite_failure(
        &self,
        hosts: &[HostId],
        work: impl Future<Output = Result<(), Error>>,
    ) -> Result<(), Error> {
        let clearings = self.recovery.borrow().clearings;
        for host in hosts {
            if clearings > 0 && self.recovery.borrow_mut().forgiven.remove(host) {
                self.change_state(&[*host], HostState::LeftPlay, HostState::Active);
            }
        }
        let states = [HostState::Rescuable, HostState::Failed];
        let failed = states.map(|state| (state, self.in_state(hosts, state)));
        for (_, hosts) in &failed {
            self.set_state(hosts, HostState::Active);
        }
        self.finishing.borrow_mut().extend(&failed[1].1);
        let ran = work.await;
        for host in &failed[1].1 {
            self.finishing.borrow_mut().remove(host);
        }
        if self.recovery.borrow().clearings != clearings {
            // Their state stays the same, and yet they must be listed again.
            self.executor.host_states.borrow_mut().version += 1;
            return ran;
        }
        for (host_state, mut hosts) in failed {
            hosts.retain(|host| !self.executor.host_states.borrow().get(*host).is_out());
            self.set_state(&hosts, host_state);
        }
        ran
    }

    pub async fn role(
        &self,
        role: &RoleUse,
        mut hosts: Vec<HostId>,
        within: Within<'_>,
    ) -> Result<(), Error> {
        if !role.allows_duplicates
            && let Some(finished) = self.finished_roles.borrow().get(&role.identity)
        {
            hosts.retain(|host| !finished.contains(host));
        }
        let tasks_done = |host: &HostId| self.executor.host_states.borrow_mut().counts(*host).ok;
        let before: Vec<_> = hosts.iter().map(tasks_done).collect();
        let rest = within.rest(Remaining::Role(role));
        self.steps(&role.steps, &hosts, within.before(&rest))
            .await?;
        self.change_state(&hosts, HostState::LeftRole, HostState::Active);
        // A role whose every task was skipped has not run.
        let ran = (hosts.iter().zip(before)).filter(|(host, before)| tasks_done(host) > *before);
        let mut finished_roles = self.finished_roles.borrow_mut();
        let finished = finished_roles.entry(role.identity.clone()).or_default();
        finished.extend(ran.map(|(host, _)| *host));
        Ok(())
    }
}
