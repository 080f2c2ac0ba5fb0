//! The calls that have been sent ahead for a host.
//!
//! Their tasks still run in the usual way and order, and find their answers here.

use std::collections::{HashMap, VecDeque};
use std::pin::pin;

use wexec_client::{Call, Error, Host, Queue, Report, Status};
use wexec_inventory::HostId;
use wexec_vars::Map;

use crate::actions::TaskContext;
use crate::connection::Slot;
use crate::engine::Engine;
use crate::model::TaskError;
use crate::report::Event;

pub struct QueuedCall {
    pub call: Call,
    pub target: Host,
    /// For the first call of each later task.
    pub title: Option<String>,
    /// The task's arguments, if the call was also made from files of the controller.
    pub beside_files: Option<Map>,
}

/// Enough calls to hide any round trip, and few to throw away when one fails.
const MAX_WINDOW: usize = 256;
const MIN_WINDOW: usize = 4;

#[derive(Default)]
pub struct Pipelines {
    by_host: HashMap<HostId, Pipeline>,
    /// Shortened for a host whose calls were sent in vain, so that the waste stays in proportion.
    window: HashMap<HostId, usize>,
}

struct Pipeline {
    calls: VecDeque<QueuedCall>,
    /// `None` until the first of them is due.
    sent: Option<(Queue, Slot)>,
}

impl Pipelines {
    fn adjust_window(&mut self, host: HostId, change: fn(usize) -> usize) {
        let window = self.window.entry(host).or_insert(MAX_WINDOW);
        *window = change(*window).clamp(MIN_WINDOW, MAX_WINDOW);
    }
}

impl Engine {
    /// How many calls may be planned for a host, if any.
    pub(crate) fn window(&self, host: HostId) -> Option<usize> {
        let pipelines = self.pipelines.borrow();
        let is_barred = self.state.settings.no_send_ahead
            || self.is_stopped()
            || pipelines.by_host.contains_key(&host);
        (!is_barred).then(|| pipelines.window.get(&host).copied().unwrap_or(MAX_WINDOW))
    }

    pub(crate) fn pipeline(&self, host: HostId, calls: Vec<QueuedCall>) {
        // A lone call is kept only to save rendering its template again.
        if calls.len() > 1 || calls.iter().any(|only| only.beside_files.is_some()) {
            let (calls, sent) = (calls.into(), None);
            (self.pipelines.borrow_mut().by_host).insert(host, Pipeline { calls, sent });
        }
    }

    /// The host's next call, if it was made from files of the controller and these arguments.
    pub(crate) fn foreseen_from_files(&self, host: HostId, arguments: &Map) -> Option<Call> {
        let pipelines = self.pipelines.borrow();
        let next = pipelines.by_host.get(&host)?.calls.front()?;
        (next.beside_files.as_ref() == Some(arguments)).then(|| next.call.clone())
    }

    /// If so, the host goes on after an interrupt, to learn what became of those calls.
    pub(crate) fn has_sent_ahead(&self, host: HostId) -> bool {
        let pipelines = self.pipelines.borrow();
        (pipelines.by_host.get(&host)).is_some_and(|pipeline| pipeline.sent.is_some())
    }

    /// For a host that will not make the calls that were foreseen. Reports the tasks whose outcome
    /// is unknown, and returns whether any call is known to have run.
    pub(crate) async fn abandon_pipeline(&self, host: HostId) -> bool {
        let pipeline = self.pipelines.borrow_mut().by_host.remove(&host);
        let Some(Pipeline {
            calls,
            sent: Some((mut queue, _slot)),
        }) = pipeline
        else {
            return false;
        };
        queue.withdraw();
        let mut has_run = false;
        for QueuedCall { title, call, .. } in calls {
            match queue.next(drop).await {
                Ok(None) => break,
                Ok(Some(report)) => {
                    has_run = true;
                    self.emit(Event::Warning(format!(
                        "{}: a call of {} had been sent ahead, and ended as {:?}",
                        self.state.name(host),
                        call.module().name(),
                        report.status
                    )));
                }
                Err(_) => {
                    let unknown = title.map(|title| (host, self.mask(&title)));
                    self.host_states
                        .borrow_mut()
                        .unknown_outcomes
                        .extend(unknown);
                }
            }
        }
        has_run
    }
}

impl TaskContext<'_> {
    /// `None` unless the call was foreseen and has run.
    pub(crate) async fn answer_ahead(&self, call: &Call) -> Result<Option<Report>, TaskError> {
        let engine = self.engine;
        let is_next = |pipeline: &Pipeline| {
            pipeline
                .calls
                .front()
                .is_some_and(|next| next.call == *call)
        };
        if !(engine.pipelines.borrow().by_host.get(&self.host)).is_some_and(is_next) {
            let why = "this task differs from the call that was sent ahead for it, which has run; that is a fault in wexec, and --no-send-ahead avoids it";
            return if engine.abandon_pipeline(self.host).await {
                Err(TaskError::unsupported(why))
            } else {
                Ok(None)
            };
        }
        let pipeline = engine.pipelines.borrow_mut().by_host.remove(&self.host);
        let Pipeline { mut calls, sent } = pipeline.expect("it was just seen");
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
            let mut answer = pin!(queue.next(self.event_sink()));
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
            |window| window + 2
        } else {
            |window| window / 2
        };
        engine
            .pipelines
            .borrow_mut()
            .adjust_window(self.host, change);
        if !calls.is_empty() {
            let sent = Some((queue, slot));
            (engine.pipelines.borrow_mut().by_host).insert(self.host, Pipeline { calls, sent });
        }
        if !goes_on {
            engine.abandon_pipeline(self.host).await;
        }
        Ok(answer?)
    }

    /// `None` if one of the calls is amiss. It then fails in its own time.
    async fn send_all(
        &self,
        calls: &VecDeque<QueuedCall>,
    ) -> Result<Option<(Queue, Slot)>, TaskError> {
        let engine = self.engine;
        let calls: Vec<_> = calls.iter().map(|next| next.call.clone()).collect();
        self.approve(&calls[0]).await?;
        let host = self.connected().await?;
        let slot = engine.slots.call(calls.iter().any(Call::may_disrupt));
        let slot = engine.unless_stopped(slot).await?;
        match host.queue(calls, self.event_sink()).await {
            Ok(queue) => Ok(Some((queue, slot))),
            Err(error @ Error::Unreachable(_)) => Err(error.into()),
            Err(_) => Ok(None),
        }
    }
}
