//! A host: a name, and a route to call it by.

use std::pin::pin;
use std::sync::Arc;
use std::time::Instant;

use tracing::Instrument;
use wexec_manifest::Secrets;
use wexec_wire::{JobQuery, Limits, Status};

use super::client::Shared;
use crate::connection::{Breach, Connection, Disconnect, OpenCall, exchange};
use crate::link::{Connected, Link};
use crate::module::{Call, ControllerFiles, Prepared};
use crate::outcome::{Error, Event, OnEvent, Report};
use crate::support::blocking;

/// A target, made by [`Client::host`](crate::Client::host). It is cheap to clone. It connects when
/// first used, and again if the connection is lost between calls, or if a new login, shell or step
/// would give the next call other groups, limits or variables.
#[derive(Clone)]
pub struct Host {
    pub(super) name: Arc<str>,
    pub(super) client: Arc<Shared>,
    pub(super) link: Arc<Link>,
}

impl Host {
    /// Returns the name that was given to [`Client::host`](crate::Client::host).
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Returns whether its route starts with an SSH login or a transport.
    pub fn is_remote(&self) -> bool {
        self.link.route.login.is_some() || self.link.route.transport.is_some()
    }

    /// Returns whether its agent is running, as far as is known here.
    pub fn is_connected(&self) -> bool {
        self.link.current().is_some()
    }

    /// Logs in and starts the agents, unless that has been done.
    pub async fn connect(&self, mut on_event: impl FnMut(Event) + Send) -> Result<(), Error> {
        self.open(&mut on_event).await.map(drop)
    }

    /// Makes the next call log in anew, on every route that shares this login. Calls that are
    /// running go on.
    pub fn disconnect(&self) {
        self.link.disconnect();
    }

    /// Runs the call, connecting first if need be. A module that fails gives a report too: see
    /// [`Report::into_result`].
    ///
    /// Dropping the future cancels the call, though a running program is left to finish.
    pub async fn call(&self, call: &Call) -> Result<Report, Error> {
        self.call_with(call, drop).await
    }

    /// Works like [`Host::call`], and passes on each [`Event`] while the call runs.
    pub async fn call_with(
        &self,
        call: &Call,
        mut on_event: impl FnMut(Event) + Send,
    ) -> Result<Report, Error> {
        self.client.approvals.require(call).await?;
        let asked = Instant::now();
        loop {
            let (Prepared { request, files }, open) =
                tokio::try_join!(biased; self.prepare(call), self.open(&mut on_event))?;
            self.end_idle_agents(&open, || call.may_run_programs())
                .await;
            let (connection, if_fresh) = (&open.connection, open.may_be_stale(asked));
            let sent = connection.open_call(&call.module, request, call.is_job, if_fresh);
            let sent = sent.map_err(Disconnect::unreachable)?;
            let followed = self.follow(connection, call, files, sent, &mut on_event);
            match followed.await? {
                Some(report) => return Ok(report),
                // A stale agent has not run the call, so it goes to the one that replaces it.
                None if if_fresh && connection.has_reported_stale() => {}
                None => {
                    let disconnect = connection.breach(Breach("left a call unrun"));
                    return Err(disconnect.outcome_unknown());
                }
            }
        }
    }

    /// Asks about a job that was started as this route's user. The result's `finished` says
    /// whether the rest is the module's. Asking again is safe, whatever the error.
    pub async fn job(&self, id: &str, query: JobQuery, limits: &Limits) -> Result<Report, Error> {
        self.job_in(None, id, query, limits).await
    }

    /// Works like [`Host::job`], for a job that was given a [`Call::job_folder`].
    pub async fn job_in(
        &self,
        folder: Option<String>,
        id: &str,
        query: JobQuery,
        limits: &Limits,
    ) -> Result<Report, Error> {
        let connection = self.open(&mut drop).await?.connection;
        let done = connection
            .query_job(id.to_owned(), folder, query, limits)
            .await;
        let done = done.map_err(Disconnect::unreachable)?;
        let report = exchange::report(id, &Secrets::default(), done);
        report.map_err(|what| connection.breach(what).unreachable())
    }

    /// Returns whether both hosts are reached through the same agent.
    pub fn shares_route(&self, other: &Host) -> bool {
        Arc::ptr_eq(&self.link, &other.link)
    }

    pub(super) async fn open(&self, on_event: OnEvent<'_>) -> Result<Connected, Error> {
        self.link.open(&self.client.pool, on_event).await
    }

    /// Follows a call that has been sent to its end. Returns `None` if it has not run, and will not.
    pub(super) async fn follow(
        &self,
        connection: &Connection,
        call: &Call,
        files: ControllerFiles,
        sent: OpenCall,
        on_event: OnEvent<'_>,
    ) -> Result<Option<Report>, Error> {
        let Shared { compiler, pool, .. } = &*self.client;
        let followed = exchange::follow(compiler, connection, call, files, sent, on_event);
        // It is pinned here, since a future that is passed on by value is stored twice.
        let followed = pin!(followed);
        let status = |report: &Option<Report>| Some(report.as_ref()?.status);
        let report = self.logged(call.module.name(), followed, status).await?;
        self.link.after_call(pool, connection, report.as_ref());
        Ok(report)
    }

    /// Awaits a call in a span of the log. That holds no argument, result or error message, since
    /// any of them may be secret.
    pub(super) async fn logged<T>(
        &self,
        module: &str,
        call: impl Future<Output = Result<T, Error>>,
        status: impl Fn(&T) -> Option<Status>,
    ) -> Result<T, Error> {
        let span = tracing::debug_span!("call", host = self.name(), module);
        let began = (!span.is_disabled()).then(Instant::now);
        let outcome = call.instrument(span.clone()).await;
        if let Some(elapsed) = began.map(|began| began.elapsed()) {
            let status = outcome.as_ref().map(status).map_err(Error::kind);
            tracing::debug!(parent: &span, ?status, ?elapsed, "call ended");
        }
        outcome
    }

    /// Ends the idle agents that would be in the way of a program on this host.
    pub(super) async fn end_idle_agents(&self, open: &Connected, runs_programs: impl Fn() -> bool) {
        let agents = &self.client.pool.idle_agents;
        agents.end_others(&self.link, open, runs_programs).await;
    }

    /// Prepares a call, off the runtime's workers if that reads the disk.
    pub(super) async fn prepare(&self, call: &Call) -> Result<Prepared, Error> {
        if !call.names_controller_files() {
            return call.prepare(&self.client.digests);
        }
        let (call, client) = (call.clone(), self.client.clone());
        blocking(move || call.prepare(&client.digests)).await
    }
}
