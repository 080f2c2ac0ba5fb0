//! A host: a name, and a route to call it by.

use std::sync::Arc;
use std::time::Instant;

use crate::api::client::{Shared, blocking};
use crate::link::{Link, Open};
use crate::module::call::Prepared;
use crate::{Call, Error, Event, Report, exchange};

/// Made by [`Client::host`](crate::Client::host). Cheap to clone. It connects when first used,
/// and again if the connection is lost between calls, or if a new login, shell or step would give
/// the next call other groups, limits or variables.
#[derive(Clone)]
pub struct Host {
    pub(crate) name: Arc<str>,
    pub(crate) client: Arc<Shared>,
    pub(crate) link: Arc<Link>,
}

impl Host {
    /// As it was given to [`Client::host`](crate::Client::host).
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether its route starts with an SSH login or a transport.
    pub fn is_remote(&self) -> bool {
        self.link.route.login.is_some() || self.link.route.transport.is_some()
    }

    /// Whether its agent is running, as far as is known here.
    pub fn is_connected(&self) -> bool {
        self.link.current().is_some()
    }

    /// Logs in and starts the agents, unless that has been done.
    pub async fn connect(&self, mut on_event: impl FnMut(Event) + Send) -> Result<(), Error> {
        self.link.open(&self.client, &mut on_event).await.map(drop)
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

    /// As [`Host::call`], with what happens meanwhile.
    pub async fn call_with(
        &self,
        call: &Call,
        mut on_event: impl FnMut(Event) + Send,
    ) -> Result<Report, Error> {
        self.client.approvals.require(call).await?;
        let (client, link, asked) = (&self.client, &self.link, Instant::now());
        loop {
            let (prepared, open) =
                tokio::try_join!(biased; self.prepare(call), link.open(client, &mut on_event))?;
            self.make_way(&open, || call.may_run_programs()).await;
            let (connection, if_fresh) = (&open.connection, open.may_be_stale(asked));
            let ran = exchange::run(client, connection, call, prepared, if_fresh, &mut on_event);
            let report = ran.await?;
            link.after_call(client, connection, report.as_ref());
            if let Some(report) = report {
                return Ok(report);
            }
        }
    }

    /// Ends the idle agents that a program on this host could stumble over.
    pub(crate) async fn make_way(&self, open: &Open, may_run_programs: impl Fn() -> bool) {
        let idle_agents = &self.client.idle_agents;
        idle_agents
            .make_way(&self.link, open, may_run_programs)
            .await;
    }

    pub(crate) async fn prepare(&self, call: &Call) -> Result<Prepared, Error> {
        if !call.names_controller_files() {
            return call.prepare(&self.client.digests);
        }
        let (call, client) = (call.clone(), self.client.clone());
        blocking(move || call.prepare(&client.digests)).await
    }
}
