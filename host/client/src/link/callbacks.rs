//! The questions that logins and hops ask, and the closures that answer them.

use std::sync::Arc;

use parking_lot::Mutex;
use wexec_ssh::Prompter;

use crate::route::BecomeMethod;

/// The key of a host that is not yet known.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct HostKey {
    /// The host that shows it.
    pub host: String,
    /// The key's algorithm.
    pub algorithm: String,
    /// The key's `SHA256:…`, as `ssh-keygen -l` shows it.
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
pub struct Callbacks {
    pub host_key: Callback<HostKey, bool>,
    pub password: Callback<str, Option<String>>,
    pub become_password: Callback<BecomeQuestion, Option<String>>,
    pub prompt_lock: Arc<Mutex<()>>,
}

impl Callbacks {
    fn ask<Q: ?Sized, A: Default>(&self, callback: &Callback<Q, A>, question: &Q) -> A {
        callback.as_ref().map_or_else(A::default, |callback| {
            let _guard = self.prompt_lock.lock();
            callback(question)
        })
    }

    /// Asks for a become password. It blocks.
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
