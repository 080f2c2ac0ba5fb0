//! Several calls in one round trip.

use std::collections::VecDeque;
use std::sync::Arc;

use super::Host;
use crate::connection::{Connection, Disconnect, OpenCall};
use crate::module::{Call, ControllerFiles};
use crate::outcome::{CallError, Error, Event, Report};

/// A queue of calls that a host runs one after another, without waiting for the controller in
/// between. It is made by [`Host::queue`].
///
/// The host starts no more of them after one has failed or returned facts, after
/// [`Queue::withdraw`], after three seconds without a word from the controller, when the
/// [premises](Call::premises) of the next have changed, or when it needs a new login, shell or
/// step. Dropping the queue cancels them all.
pub struct Queue {
    host: Host,
    withdrawal: Withdrawal,
    calls: VecDeque<((Call, ControllerFiles), OpenCall)>,
}

/// A handle that withdraws a queue's calls while one of them is being awaited.
#[derive(Clone)]
pub struct Withdrawal(Arc<Connection>, wexec_wire::Id);

impl Withdrawal {
    /// Works like [`Queue::withdraw`].
    pub fn withdraw(&self) {
        self.0.withdraw(self.1);
    }
}

impl Host {
    /// Sends calls to be run in turn. After an error, none has been sent.
    pub async fn queue(
        &self,
        calls: Vec<Call>,
        mut on_event: impl FnMut(Event) + Send,
    ) -> Result<Queue, Error> {
        let (mut requests, mut files) = (Vec::new(), Vec::new());
        for call in &calls {
            if call.is_job {
                return Err(CallError::QueuedJob.into());
            }
            self.client.approvals.require(call).await?;
            let prepared = self.prepare(call).await?;
            requests.push((call, prepared.request));
            files.push(prepared.files);
        }
        let open = self.open(&mut on_event).await?;
        let may_run_programs = || calls.iter().any(Call::may_run_programs);
        self.end_idle_agents(&open, may_run_programs).await;
        let opened = open.connection.open_queue(requests);
        let opened = opened.map_err(Disconnect::unreachable)?;
        let id = opened.first().map_or(0, |first| first.id);
        let calls = calls.into_iter().zip(files).zip(opened).collect();
        Ok(Queue {
            host: self.clone(),
            withdrawal: Withdrawal(open.connection, id),
            calls,
        })
    }
}

impl Queue {
    /// Follows the next call to its end. `Ok(None)` means that it has not run and will not, and nor
    /// will those after it.
    pub async fn next(
        &mut self,
        mut on_event: impl FnMut(Event) + Send,
    ) -> Result<Option<Report>, Error> {
        let Some(((call, files), sent)) = self.calls.pop_front() else {
            return Ok(None);
        };
        let (host, connection) = (&self.host, &self.withdrawal.0);
        (host.follow(connection, &call, files, sent, &mut on_event)).await
    }

    /// Starts no more of the calls. The one that is running goes on, and [`Queue::next`] still
    /// tells how each ended.
    pub fn withdraw(&self) {
        self.withdrawal.withdraw();
    }

    /// Returns a way to withdraw while [`Queue::next`] is being awaited.
    pub fn withdrawal(&self) -> Withdrawal {
        self.withdrawal.clone()
    }
}
