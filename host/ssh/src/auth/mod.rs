//! Proves who the user is, by as many methods as the server asks for.

mod keys;
mod passwords;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use file_cache::FileCache;
use parking_lot::Mutex;
use russh::MethodKind;
use russh::client::{AuthResult, Handle};
use russh::keys::agent::AgentIdentity;
use russh::keys::agent::client::AgentClient;
use russh::keys::{Certificate, PublicKey};
use tokio::net::UnixStream;

use crate::config::Settings;
use crate::deadline::Deadline;
use crate::key_file::KeyFile;
use crate::prompt::Prompts;
use crate::session::Handler;
use crate::{ErrorKind, Password};

/// The most steps of one login, so that a server that is never satisfied cannot hold it.
const MAX_STEPS: usize = 16;

/// The keys and typed passwords of one run.
#[derive(Default)]
pub struct Keyring {
    files: FileCache<PathBuf, Arc<KeyFile>>,
    /// The passwords that worked, by user, host and port, so that a new login does not ask again.
    passwords: Mutex<HashMap<(String, String, u16), Password>>,
}

/// One connection's authentication.
pub struct Authenticator<'a> {
    handle: &'a mut Handle<Handler>,
    settings: &'a Settings,
    prompts: &'a Prompts,
    deadline: &'a Deadline,
    agent: Option<AgentClient<UnixStream>>,
    agent_keys: Option<Vec<Arc<AgentIdentity>>>,
    /// What became of each attempt, for the message if none works.
    notes: Vec<String>,
    offered: Vec<(Option<PublicKey>, Option<Certificate>)>,
    /// The methods that can continue, once the server has named them.
    wanted: Option<Vec<MethodKind>>,
    /// The methods that have been tried since the server last accepted a factor.
    spent: Vec<MethodKind>,
}

impl<'a> Authenticator<'a> {
    pub fn new(
        handle: &'a mut Handle<Handler>,
        settings: &'a Settings,
        prompts: &'a Prompts,
        deadline: &'a Deadline,
    ) -> Self {
        Self {
            handle,
            settings,
            prompts,
            deadline,
            agent: None,
            agent_keys: None,
            notes: Vec::new(),
            offered: Vec::new(),
            wanted: None,
            spent: Vec::new(),
        }
    }

    pub async fn run(mut self, keyring: &Keyring, keys_only: bool) -> Result<(), ErrorKind> {
        for _ in 0..MAX_STEPS {
            let mut methods = self
                .settings
                .methods
                .iter()
                .copied()
                .filter(|it| !keys_only || *it == MethodKind::PublicKey);
            let next =
                methods.find(|&method| self.server_takes(method) && !self.spent.contains(&method));
            let is_in = match next {
                // A key is offered unasked, which saves a round trip. A password never is.
                Some(MethodKind::PublicKey) => {
                    self.spent.push(MethodKind::PublicKey);
                    self.try_keys(keyring).await
                }
                _ if self.wanted.is_none() => self.ask_for_methods().await,
                Some(method) => {
                    self.spent.push(method);
                    self.try_password(method, keyring).await
                }
                None => break,
            };
            if is_in {
                tracing::debug!(method = ?next, "authenticated");
                return Ok(());
            }
        }
        let names: Vec<&str> = self.wanted.iter().flatten().map(Into::into).collect();
        self.notes.push(match names[..] {
            [] => "the server hung up".into(),
            _ => format!("the server asks for {}", names.join(" or ")),
        });
        Err(ErrorKind::Denied {
            user: self.settings.user.clone(),
            details: self.notes.join(", "),
        })
    }

    /// Asks which methods the server takes. Returns true if it wants no proof at all.
    async fn ask_for_methods(&mut self) -> bool {
        self.wanted = match self.handle.authenticate_none(&self.settings.user).await {
            Ok(AuthResult::Success) => return true,
            Ok(AuthResult::Failure {
                remaining_methods, ..
            }) => Some(remaining_methods.to_vec()),
            Err(_) => Some(Vec::new()),
        };
        false
    }

    fn server_takes(&self, method: MethodKind) -> bool {
        (self.wanted.as_ref()).is_none_or(|wanted| wanted.contains(&method))
    }

    /// Records the server's answer to `label`. Returns true if the login is complete.
    fn record_result(&mut self, label: &str, verdict: AuthResult) -> bool {
        let AuthResult::Failure {
            remaining_methods,
            partial_success,
        } = verdict
        else {
            return true;
        };
        self.wanted = Some(remaining_methods.to_vec());
        if !partial_success {
            return self.failed(label, "was refused");
        }
        self.spent.clear();
        self.failed(label, "is not enough alone")
    }

    fn failed(&mut self, label: &str, why: &str) -> bool {
        let note = format!("{label} {why}");
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
        false
    }
}
