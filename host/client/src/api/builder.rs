//! A client whose questions go to closures.

use std::sync::Arc;

use wexec_manifest::Grant;

use super::{Client, Options};
use crate::agent::Agent;
use crate::link::{BecomeQuestion, Callbacks, HostKey};
use crate::module::Module;
use crate::trust::Approver;

/// A builder of a [`Client`], made by [`Client::builder`].
///
/// A question that has no callback is answered with no. Callbacks may block, for instance to ask a
/// person: they run off the runtime's workers, and only one of a client's runs at a time.
#[derive(Default)]
#[must_use]
pub struct Builder {
    callbacks: Callbacks,
    options: Options,
}

impl Builder {
    /// Decides whether to trust an unknown host, and to add it to `known_hosts`. A key that has
    /// changed, or is revoked, is refused without asking.
    pub fn on_host_key(mut self, ask: impl Fn(&HostKey) -> bool + Send + Sync + 'static) -> Self {
        self.callbacks.host_key = Some(Box::new(ask));
        self
    }

    /// Answers a login's prompt, such as `(deploy@web1) Password: `: a password, a key's
    /// passphrase or a one-time code.
    pub fn on_password(
        mut self,
        ask: impl Fn(&str) -> Option<String> + Send + Sync + 'static,
    ) -> Self {
        self.callbacks.password = Some(Box::new(ask));
        self
    }

    /// Gives the password for a [`Become`](crate::Become) that has none, once the target has asked
    /// for one. A right one is kept for that route. After a wrong one the route's calls fail
    /// without asking, until [`Host::disconnect`](crate::Host::disconnect).
    pub fn on_become_password(
        mut self,
        ask: impl Fn(&BecomeQuestion) -> Option<String> + Send + Sync + 'static,
    ) -> Self {
        self.callbacks.become_password = Some(Box::new(ask));
        self
    }

    /// Decides whether a module that is not built in gets grants that its arguments do not account
    /// for. No question comes twice. This takes the place of an [`approver`](Self::approver).
    pub fn on_approval(
        self,
        ask: impl Fn(&Module, &[Grant]) -> bool + Send + Sync + 'static,
    ) -> Self {
        let prompt_lock = self.callbacks.prompt_lock.clone();
        self.approver(move |module: &Module, grants: &[Grant]| {
            let _guard = prompt_lock.lock();
            ask(module, grants)
        })
    }

    /// Leaves approvals to `approver`, such as the [`Lock`](crate::Lock) that `wexec trust` writes.
    pub fn approver(mut self, approver: impl Approver + 'static) -> Self {
        self.options.approver = Some(Arc::new(approver));
        self
    }

    /// Ships `agent`, in place of this program, to the targets of its architecture.
    pub fn agent(mut self, agent: Agent) -> Self {
        self.options.agents.push(agent);
        self
    }

    /// Makes the client. No host is touched.
    pub fn build(self) -> Client {
        Client::with_callbacks(self.options, Arc::new(self.callbacks))
    }
}
