//! A host: a name, and a route to call it by.

use std::sync::Arc;

use crate::call::Prepared;
use crate::client::{Shared, blocking};
use crate::link::Link;
use crate::{Call, Error, Event, Report, exchange};

/// Made by [`Client::host`](crate::Client::host). Cheap to clone. It connects when first used,
/// and again if the connection is lost between calls.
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
        self.link.is_open()
    }

    /// Logs in and starts the agents, unless that has been done.
    pub async fn connect(&self, mut on_event: impl FnMut(Event) + Send) -> Result<(), Error> {
        self.link
            .connection(&self.client, &mut on_event)
            .await
            .map(drop)
    }

    /// Makes the next call log in anew, on every route that shares this login, and so with the
    /// groups that its user has then. Calls that are running go on.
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
        let prepare = self.prepare(call);
        let (prepared, connection) =
            tokio::try_join!(biased; prepare, self.link.connection(&self.client, &mut on_event))?;
        exchange::run(&self.client, &connection, call, prepared, &mut on_event).await
    }

    pub(crate) async fn prepare(&self, call: &Call) -> Result<Prepared, Error> {
        if !call.names_controller_files() {
            return call.prepare(&self.client.digests);
        }
        let (call, client) = (call.clone(), self.client.clone());
        blocking(move || call.prepare(&client.digests)).await
    }
}
