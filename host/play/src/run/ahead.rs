//! The calls that have been sent ahead for a host.
//!
//! Their tasks still run in the usual way and order, and find their answers here.

use std::collections::{HashMap, VecDeque};
use std::pin::pin;

use wexec_client::{Call, Error, Host, Queue, Report, Status};
use wexec_inventory::HostId;
use wexec_vars::Map;

use crate::actions::Job;
use crate::reply::Fault;
use crate::slots::Slot;
use crate::{Engine, Event};

pub struct Foreseen {
    pub call: Call,
    pub target: Host,
    /// For the first call of each later task.
    pub title: Option<String>,
    /// The task's arguments, if the call was also made from files of the controller.
    pub beside_files: Option<Map>,
}

/// Enough calls to hide any round trip, and few to throw away when one fails.
const LONGEST_REACH: usize = 256;
const SHORTEST_REACH: usize = 4;

#[derive(Default)]
pub struct Plans {
    by_host: HashMap<HostId, Plan>,
    /// Shortened for a host whose calls were sent in vain, so that the waste stays in proportion.
    reach: HashMap<HostId, usize>,
}

struct Plan {
    calls: VecDeque<Foreseen>,
    /// `None` until the first of them is due.
    sent: Option<(Queue, Slot)>,
}

impl Plans {
    fn adjust_reach(&mut self, host: HostId, change: fn(usize) -> usize) {
        let reach = self.reach.entry(host).or_insert(LONGEST_REACH);
        *reach = change(*reach).clamp(SHORTEST_REACH, LONGEST_REACH);
    }
}

impl Engine {
    /// How many calls may be planned for a host, if any.
    pub(super) fn reach(&self, host: HostId) -> Option<usize> {
        let plans = self.plans.borrow();
        let is_barred = self.world.settings.no_send_ahead
            || self.is_stopped()
            || plans.by_host.contains_key(&host);
        (!is_barred).then(|| plans.reach.get(&host).copied().unwrap_or(LONGEST_REACH))
    }

    pub(super) fn plan(&self, host: HostId, calls: Vec<Foreseen>) {
        // A lone call is kept only to save rendering its template again.
        if calls.len() > 1 || calls.iter().any(|only| only.beside_files.is_some()) {
            let (calls, sent) = (calls.into(), None);
            (self.plans.borrow_mut().by_host).insert(host, Plan { calls, sent });
        }
    }

    /// The host's next call, if it was made from files of the controller and these arguments.
    pub(crate) fn foreseen_from_files(&self, host: HostId, arguments: &Map) -> Option<Call> {
        let plans = self.plans.borrow();
        let next = plans.by_host.get(&host)?.calls.front()?;
        (next.beside_files.as_ref() == Some(arguments)).then(|| next.call.clone())
    }

    /// If so, the host goes on after an interrupt, to learn what became of those calls.
    pub(super) fn has_sent_ahead(&self, host: HostId) -> bool {
        let plans = self.plans.borrow();
        (plans.by_host.get(&host)).is_some_and(|plan| plan.sent.is_some())
    }

    /// For a host that will not make the calls that were foreseen. Reports the tasks whose outcome
    /// is unknown, and returns whether any call is known to have run.
    pub(crate) async fn abandon_plan(&self, host: HostId) -> bool {
        let plan = self.plans.borrow_mut().by_host.remove(&host);
        let Some(Plan {
            calls,
            sent: Some((mut queue, _slot)),
        }) = plan
        else {
            return false;
        };
        queue.withdraw();
        let mut has_run = false;
        for Foreseen { title, call, .. } in calls {
            match queue.next(drop).await {
                Ok(None) => break,
                Ok(Some(report)) => {
                    has_run = true;
                    self.tell(Event::Warning(format!(
                        "{}: a call of {} had been sent ahead, and ended as {:?}",
                        self.world.name(host),
                        call.module().name(),
                        report.status
                    )));
                }
                Err(_) => {
                    let unknown = title.map(|title| (host, self.mask(&title)));
                    self.roster.borrow_mut().unknown_outcomes.extend(unknown);
                }
            }
        }
        has_run
    }
}

impl Job<'_> {
    /// `None` unless the call was foreseen and has run.
    pub(crate) async fn answer_ahead(&self, call: &Call) -> Result<Option<Report>, Fault> {
        let engine = self.engine;
        let is_next = |plan: &Plan| plan.calls.front().is_some_and(|next| next.call == *call);
        if !(engine.plans.borrow().by_host.get(&self.host)).is_some_and(is_next) {
            let why = "this task differs from the call that was sent ahead for it, which has run; that is a fault in wexec, and --no-send-ahead avoids it";
            return if engine.abandon_plan(self.host).await {
                Err(Fault::lacking(why))
            } else {
                Ok(None)
            };
        }
        let plan = engine.plans.borrow_mut().by_host.remove(&self.host);
        let Plan { mut calls, sent } = plan.expect("it was just seen");
        let (mut queue, slot) = match sent {
            Some(sent) => sent,
            None => match self.send_all(&calls).await? {
                Some(sent) => sent,
                None => return Ok(None),
            },
        };
        calls.pop_front();
        let withdrawal = queue.withdrawal();
        let answer = {
            let mut answer = pin!(queue.next(self.teller()));
            match engine.unless_stopped(&mut answer).await {
                Ok(answer) => answer,
                Err(_) => {
                    withdrawal.withdraw();
                    answer.await
                }
            }
        };
        let goes_on = matches!(&answer, Ok(Some(report)) if report.status != Status::Failed);
        let change = if goes_on {
            |reach| reach + 2
        } else {
            |reach| reach / 2
        };
        engine.plans.borrow_mut().adjust_reach(self.host, change);
        if !calls.is_empty() {
            let sent = Some((queue, slot));
            (engine.plans.borrow_mut().by_host).insert(self.host, Plan { calls, sent });
        }
        if !goes_on {
            engine.abandon_plan(self.host).await;
        }
        Ok(answer?)
    }

    /// `None` if one of the calls is amiss. It then fails in its own time.
    async fn send_all(&self, calls: &VecDeque<Foreseen>) -> Result<Option<(Queue, Slot)>, Fault> {
        let engine = self.engine;
        let calls: Vec<_> = calls.iter().map(|next| next.call.clone()).collect();
        self.approve(&calls[0]).await?;
        let host = self.connected().await?;
        let slot = engine.slots.call(calls.iter().any(Call::may_disrupt));
        let slot = engine.unless_stopped(slot).await?;
        match host.queue(calls, self.teller()).await {
            Ok(queue) => Ok(Some((queue, slot))),
            Err(error @ Error::Unreachable(_)) => Err(error.into()),
            Err(_) => Ok(None),
        }
    }
}
