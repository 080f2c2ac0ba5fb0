//! The calls that have been sent ahead for a host.
//!
//! Their tasks still run in the usual way and order, and find their answers here.

use std::collections::{HashMap, VecDeque};

use futures::future::LocalBoxFuture;
use wexec_client::{Call, Error, Host, Report, Status};
use wexec_inventory::HostId;
use wexec_vars::Map;

use crate::actions::{SentAhead, TaskContext};
use crate::connection::{CallQueue, Slot};
use crate::executor::PlaybookExecutor;
use crate::model::{Result, TaskError};

/// A call that was made before its task is due.
pub struct QueuedCall {
    pub call: Call,
    pub target: Host,
    /// The task's name, which the first call of each later task carries.
    pub title: Option<String>,
    /// The task's arguments, if the call was also made from files of the controller.
    pub beside_files: Option<Map>,
}

/// The most calls of one pipeline: enough to hide a round trip, and few to waste when one fails.
const MAX_WINDOW: usize = 256;
const MIN_WINDOW: usize = 4;

/// The pipelines of all hosts.
#[derive(Default)]
pub struct Pipelines {
    by_host: HashMap<HostId, Pipeline>,
    /// The most calls of each host's next pipeline. It shrinks when calls were sent in vain.
    window: HashMap<HostId, usize>,
}

/// The calls that one host will make next, in order.
struct Pipeline {
    calls: VecDeque<QueuedCall>,
    /// The calls at the host. They are sent when the first of them is due.
    sent: Option<SentCalls>,
}

/// Calls that the host has. They hold one slot until the last is answered.
struct SentCalls {
    queue: Box<dyn CallQueue>,
    withdraw: Box<dyn Fn()>,
    _slot: Slot,
}

impl Pipelines {
    /// Widens the host's window a little after a call that was used, and halves it otherwise.
    fn adjust_window(&mut self, host: HostId, was_used: bool) {
        let window = self.window.entry(host).or_insert(MAX_WINDOW);
        let wanted = if was_used { *window + 2 } else { *window / 2 };
        *window = wanted.clamp(MIN_WINDOW, MAX_WINDOW);
    }
}

impl PlaybookExecutor {
    /// Returns how many calls may be sent ahead for a host, or `None` if no pipeline may be
    /// started.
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

    /// Returns whether the host has calls that were sent ahead. Such a host goes on after an
    /// interrupt, to find out what became of them.
    pub(crate) fn has_sent_ahead(&self, host: HostId) -> bool {
        let pipelines = self.pipelines.borrow();
        (pipelines.by_host.get(&host)).is_some_and(|pipeline| pipeline.sent.is_some())
    }

    /// Withdraws the calls that a host will no longer ask for. Reports the tasks whose outcome is
    /// unknown, and returns whether any call is known to have run.
    pub(crate) async fn abandon_pipeline(&self, host: HostId) -> bool {
        let pipeline = self.pipelines.borrow_mut().by_host.remove(&host);
        let Some(Pipeline {
            calls,
            sent: Some(mut sent),
        }) = pipeline
        else {
            return false;
        };
        (sent.withdraw)();
        let mut has_run = false;
        for QueuedCall { title, call, .. } in calls {
            match sent.queue.next(&mut drop).await {
                Ok(None) => break,
                Ok(Some(report)) => {
                    has_run = true;
                    let (host, module, status) =
                        (self.state.name(host), call.module().name(), report.status);
                    self.reporter.warn(format!(
                        "{host}: a call of {module} had been sent ahead, and ended as {status:?}"
                    ));
                }
                Err(_) => {
                    let unknown = title.map(|title| (host, self.reporter.mask(&title)));
                    (self.host_states.borrow_mut().unknown_outcomes).extend(unknown);
                }
            }
        }
        has_run
    }
}

impl SentAhead for PlaybookExecutor {
    fn call_from_files(&self, host: HostId, arguments: &Map) -> Option<Call> {
        let pipelines = self.pipelines.borrow();
        let next = pipelines.by_host.get(&host)?.calls.front()?;
        (next.beside_files.as_ref() == Some(arguments)).then(|| next.call.clone())
    }

    fn report<'a>(
        &'a self,
        cx: &'a TaskContext,
        call: &'a Call,
    ) -> LocalBoxFuture<'a, Result<Option<Report>>> {
        Box::pin(self.take_report(cx, call))
    }
}

impl PlaybookExecutor {
    /// Follows the call to its end if it is the next of the host's pipeline, which is sent first if need be.
    async fn take_report(&self, cx: &TaskContext<'_>, call: &Call) -> Result<Option<Report>> {
        let host = cx.host();
        let is_next = |it: &Pipeline| it.calls.front().is_some_and(|next| next.call == *call);
        if !(self.pipelines.borrow().by_host.get(&host)).is_some_and(is_next) {
            if self.abandon_pipeline(host).await {
                let why = "this task differs from the call that was sent ahead for it, which has run; that is a fault in wexec, and --no-send-ahead avoids it";
                return Err(TaskError::unsupported(why));
            }
            return Ok(None);
        }
        let pipeline = self.pipelines.borrow_mut().by_host.remove(&host);
        let Pipeline {
            mut calls,
            mut sent,
        } = pipeline.expect("it was just seen");
        if sent.is_none() {
            sent = self.send_all(cx, &calls).await?;
        }
        let Some(mut sent) = sent else {
            return Ok(None);
        };
        calls.pop_front();
        let answer = {
            let mut on_event = cx.event_sink();
            let mut answer = sent.queue.next(&mut on_event);
            match self.services.stop.unless_raised(&mut answer).await {
                Ok(answer) => answer,
                Err(_) => {
                    (sent.withdraw)();
                    answer.await
                }
            }
        };
        let goes_on = matches!(&answer, Ok(Some(report)) if report.status != Status::Failed);
        self.pipelines.borrow_mut().adjust_window(host, goes_on);
        if !calls.is_empty() {
            let sent = Some(sent);
            (self.pipelines.borrow_mut().by_host).insert(host, Pipeline { calls, sent });
        }
        if !goes_on {
            self.abandon_pipeline(host).await;
        }
        Ok(answer?)
    }

    /// Sends the calls. Returns `None` if one of them cannot be sent, which then fails in its own time.
    async fn send_all(
        &self,
        cx: &TaskContext<'_>,
        calls: &VecDeque<QueuedCall>,
    ) -> Result<Option<SentCalls>> {
        let calls = Vec::from_iter(calls.iter().map(|next| next.call.clone()));
        let may_disrupt = calls.iter().any(Call::may_disrupt);
        let (host, _slot) = cx.open(&calls[0], may_disrupt).await?;
        let dispatcher = &self.services.dispatcher;
        match dispatcher.queue(&host, calls, &mut cx.event_sink()).await {
            Ok(queue) => Ok(Some(SentCalls {
                withdraw: queue.withdrawal(),
                queue,
                _slot,
            })),
            Err(error @ Error::Unreachable(_)) => Err(error.into()),
            Err(_) => Ok(None),
        }
    }
}
