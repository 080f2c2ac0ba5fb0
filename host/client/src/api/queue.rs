//! Several calls in one round trip.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::connection::{Connection, OpenCall};
use crate::module::call::Files;
use crate::{Call, Error, Event, Host, Report, exchange};

/// Calls that a host runs one after another, without waiting for the controller in between. Made by
/// [`Host::queue`].
///
/// The host starts no more of them after one has failed or returned facts, after
/// [`Queue::withdraw`], after three seconds without a word from the controller, when the
/// [premises](Call::premises) of the next have changed, or when it needs a new login, shell or
/// step. Dropping the queue cancels them all.
pub struct Queue {
    host: Host,
    withdrawal: Withdrawal,
    calls: VecDeque<(Call, Files, OpenCall)>,
}

/// Withdraws a queue's calls while one of them is being awaited.
#[derive(Clone)]
pub struct Withdrawal(Arc<Connection>, wexec_wire::Id);

impl Withdrawal {
    /// As [`Queue::withdraw`].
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
        let mut prepared = Vec::with_capacity(calls.len());
        for call in &calls {
            if call.is_job {
                return Err(Error::Failed("a job cannot be queued".to_owned()));
            }
            self.client.approvals.require(call).await?;
            prepared.push(self.prepare(call).await?);
        }
        let open = self.link.open(&self.client, &mut on_event).await?;
        let may_run_programs = || calls.iter().any(Call::may_run_programs);
        self.make_way(&open, may_run_programs).await;
        let connection = open.connection;
        let (requests, prepared): (Vec<_>, Vec<_>) = (prepared.into_iter())
            .map(|call| (call.request, call.files))
            .unzip();
        let opened = connection.open_queue(calls.iter().zip(requests).collect());
        let opened = opened.map_err(Error::Unreachable)?;
        let id = opened.first().map_or(0, |first| first.id);
        let calls = calls.into_iter().zip(prepared).zip(opened);
        Ok(Queue {
            host: self.clone(),
            withdrawal: Withdrawal(connection, id),
            calls: calls
                .map(|((call, prepared), open)| (call, prepared, open))
                .collect(),
        })
    }

    /// Whether both are reached through the same agent.
    pub fn shares_route(&self, other: &Host) -> bool {
        Arc::ptr_eq(&self.link, &other.link)
    }
}

impl Queue {
    /// Follows the next call to its end. `Ok(None)` means that it has not run and will not, and nor
    /// will those after it.
    pub async fn next(
        &mut self,
        mut on_event: impl FnMut(Event) + Send,
    ) -> Result<Option<Report>, Error> {
        let Some((call, prepared, open)) = self.calls.pop_front() else {
            return Ok(None);
        };
        let (client, connection) = (&self.host.client, &self.withdrawal.0);
        let report = exchange::follow(client, connection, &call, prepared, open, &mut on_event);
        let report = report.await?;
        (self.host.link).after_call(client, connection, report.as_ref());
        Ok(report)
    }

    /// Starts no more of the calls. The one that is running goes on, and [`Queue::next`] still
    /// tells how each ended.
    pub fn withdraw(&self) {
        self.withdrawal.withdraw();
    }

    /// A way to withdraw while [`Queue::next`] is being awaited.
    pub fn withdrawal(&self) -> Withdrawal {
        self.withdrawal.clone()
    }
}
