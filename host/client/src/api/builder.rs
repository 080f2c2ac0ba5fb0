//! A client whose questions go to closures.

use std::sync::Arc;

use parking_lot::Mutex;
use wexec_manifest::Grant;

use crate::{Agent, Approver, BecomeMethod, Client, Module, Options, Prompter};

/// The key of a host that is not yet known.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct HostKey {
    /// The host that shows it.
    pub host: String,
    /// Its kind.
    pub algorithm: String,
    /// `SHA256:…`, as `ssh-keygen -l` shows it.
    pub fingerprint: String,
}

/// A become step that needs a password, and has none.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct BecomeQuestion {
    /// The host of the route's login, the name of its transport, or `this machine`.
    pub host: String,
    /// The program that asks.
    pub method: BecomeMethod,
    /// The user to become.
    pub user: String,
}

type Callback<Q, A> = Option<Box<dyn Fn(&Q) -> A + Send + Sync>>;

#[derive(Default)]
pub(crate) struct Callbacks {
    host_key: Callback<HostKey, bool>,
    password: Callback<str, Option<String>>,
    become_password: Callback<BecomeQuestion, Option<String>>,
    turn: Arc<Mutex<()>>,
}

impl Callbacks {
    fn ask<Q: ?Sized, A: Default>(&self, callback: &Callback<Q, A>, question: &Q) -> A {
        callback.as_ref().map_or_else(A::default, |callback| {
            let _turn = self.turn.lock();
            callback(question)
        })
    }

    /// Blocks.
    pub fn become_password(&self, question: &BecomeQuestion) -> Option<String> {
        self.ask(&self.become_password, question)
    }
}

impl Prompter for Callbacks {
    fn accept_host_key(&self, host: &str, algorithm: &str, fingerprint: &str) -> bool {
        let key = HostKey {
            host: host.to_owned(),
            algorithm: algorithm.to_owned(),
            fingerprint: fingerprint.to_owned(),
        };
        self.ask(&self.host_key, &key)
    }

    fn secret(&self, prompt: &str) -> Option<String> {
        self.ask(&self.password, prompt)
    }
}

/// Made by [`Client::builder`].
///
/// A question that has no callback is answered with no. Callbacks may block, for instance to ask a
/// person: they run off the runtime's workers, and only one of a client's runs at a time.
#[derive(Default)]
#[must_use]
pub struct Builder {
    callbacks: Callbacks,
    options: Options,
}

impl Client {
    /// For a client with callbacks or agent files.
    pub fn builder() -> Builder {
        Builder::default()
    }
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
        let turn = self.callbacks.turn.clone();
        self.approver(move |module: &Module, grants: &[Grant]| {
            let _turn = turn.lock();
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

    /// Touches no host.
    pub fn build(mut self) -> Client {
        let callbacks = Arc::new(self.callbacks);
        self.options.prompter = Some(callbacks.clone());
        Client::with_callbacks(self.options, callbacks)
    }
}
