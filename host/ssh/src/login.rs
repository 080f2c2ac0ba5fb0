//! From a host's name to a session: settings, connection, host key, authentication.

use std::path::PathBuf;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::future::{OptionFuture, maybe_done};
use russh::client;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;

use crate::auth::{Authenticator, Keyring};
use crate::config::{Family, Resolver, Settings};
use crate::deadline::Deadline;
use crate::host_key::{Trust, Verifier};
use crate::prompt::Prompts;
use crate::session::{Events, Link};
use crate::transport::{self, Severable};
use crate::{Error, ErrorKind, Password, Prompter, Session};

/// The most that a server may send ahead of the reader, and so a bound on a channel's memory.
const WINDOW_BYTES: u32 = 4 << 20;
const PACKET_BYTES: u32 = 65_535;
const QUEUED_MESSAGES: usize = 16_384;
const FIRST_BACKOFF: Duration = Duration::from_millis(40);
const LONGEST_BACKOFF: Duration = Duration::from_secs(1);

/// Where to log in. What is left unset comes from the user's SSH configuration.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Login {
    /// A name or address, as it would be given to `ssh`.
    pub host: String,
    pub port: Option<u16>,
    pub user: Option<String>,
    /// Tried before all other keys.
    pub identity_files: Vec<PathBuf>,
    /// Tried once, if no key is enough. It is never sent to a jump host.
    pub password: Option<Password>,
    /// Extra OpenSSH flags, such as `-o` and `-F`.
    pub ssh_args: Vec<String>,
    /// `Some(false)` accepts an unknown host without asking. Otherwise `StrictHostKeyChecking`
    /// decides. A changed or revoked key is refused either way.
    pub host_key_checking: Option<bool>,
    /// Covers the whole login, except time spent in prompts.
    pub connect_timeout: Option<Duration>,
}

impl Login {
    pub fn new(host: impl Into<String>) -> Self {
        Self {
            host: host.into(),
            ..Self::default()
        }
    }
}

/// Makes logins. It reads settings, keys and known hosts once, so keep one for a whole run.
pub struct Ssh {
    resolver: Resolver,
    keyring: Keyring,
    trust: Arc<Trust>,
    prompts: Arc<Prompts>,
}

impl Ssh {
    pub fn new(prompter: Arc<dyn Prompter>) -> Self {
        Self {
            resolver: Resolver::new(),
            keyring: Keyring::default(),
            trust: Arc::default(),
            prompts: Arc::new(Prompts::new(prompter)),
        }
    }

    /// Connects, verifies the host's key and authenticates.
    pub async fn login(&self, login: &Login) -> Result<Session, Error> {
        let unresolved = |kind| Error::new(&login.host, kind);
        let query = self.resolver.query(login).await.map_err(unresolved)?;

        // Where the address is already certain, sshd starts up while ssh works out the rest.
        let early = query
            .address()
            .map(|(host, port)| transport::connect(host, port, Family::Any));
        let mut early = pin!(maybe_done(OptionFuture::from(early)));
        let mut resolving = pin!(self.resolver.settings(&query));
        let settings = tokio::select! {
            biased;
            () = &mut early => resolving.await,
            settings = &mut resolving => settings,
        };
        let settings = Arc::new(settings.map_err(unresolved)?);
        let first = async {
            if query.address() != Some((&settings.hostname, settings.port)) {
                return None;
            }
            early.as_mut().await;
            early.take_output().flatten()
        };

        let deadline = Deadline::after(settings.connect_timeout);
        let mut on_expiry = ErrorKind::Timeout(settings.connect_timeout);
        let attempts = async {
            let first = first.await.transpose()?;
            // Boxed, so that the caller's future stays small for as long as the session lives.
            Box::pin(self.persist(first, &settings, &deadline, &mut on_expiry)).await
        };
        let outcome = tokio::select! {
            biased;
            outcome = attempts => Some(outcome),
            () = deadline.expired() => None,
        };
        outcome
            .unwrap_or(Err(on_expiry))
            .map_err(|kind| Error::new(&target(&settings), kind))
    }

    /// Tries again, with backoff, for as long as the server drops the connection.
    async fn persist(
        &self,
        mut first: Option<TcpStream>,
        settings: &Arc<Settings>,
        deadline: &Deadline,
        on_expiry: &mut ErrorKind,
    ) -> Result<Session, ErrorKind> {
        let mut backoff = FIRST_BACKOFF;
        loop {
            let stream = match first.take() {
                Some(stream) => stream,
                None => {
                    transport::connect(&settings.hostname, settings.port, settings.family).await?
                }
            };
            let is_loopback = stream
                .peer_addr()
                .is_ok_and(|peer| peer.ip().to_canonical().is_loopback());
            match self
                .handshake(transport::tuned(stream), is_loopback, settings, deadline)
                .await
            {
                Err(ErrorKind::Dropped) => *on_expiry = ErrorKind::Dropped,
                outcome => return outcome,
            }
            // Logins that were dropped together must not come back together.
            let jitter = f64::from(getrandom::u32().unwrap_or(0)) / f64::from(u32::MAX);
            tokio::time::sleep(backoff.mul_f64(0.5 + jitter)).await;
            backoff = LONGEST_BACKOFF.min(backoff * 2);
        }
    }

    async fn handshake(
        &self,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        is_loopback: bool,
        settings: &Arc<Settings>,
        deadline: &Deadline,
    ) -> Result<Session, ErrorKind> {
        let verifier =
            Verifier::new(settings.clone(), self.trust.clone(), self.prompts.clone()).await;
        let config = russh_config(settings, &verifier);
        let link = Arc::new(Link::default());
        let sever_on_drop = link.ended.clone().drop_guard();
        let events = Events {
            link: link.clone(),
            verifier: (!(is_loopback && settings.trust_loopback)).then_some(verifier),
            deadline: deadline.clone(),
        };
        let pauses = deadline.watch();
        let stream = Severable::new(stream, link.ended.clone());
        let mut handle = client::connect_stream(Arc::new(config), stream, events).await?;

        let authenticator = Authenticator::new(&mut handle, settings, &self.prompts, deadline);
        match authenticator.run(&self.keyring).await {
            // The server tired of waiting for a person. The answer is kept for the next attempt.
            Err(_) if handle.is_closed() && pauses.has_changed().unwrap_or(false) => {
                Err(ErrorKind::Dropped)
            }
            Err(denied) => Err(denied),
            Ok(()) => Ok(Session {
                handle,
                link,
                target: target(settings),
                environment: settings.environment.clone(),
                is_loopback,
                _sever_on_drop: sever_on_drop,
            }),
        }
    }
}

fn russh_config(settings: &Settings, verifier: &Verifier) -> client::Config {
    let (interval, count) = (settings.keepalive_interval, settings.keepalive_count);
    let mut config = client::Config::default();
    config.preferred = verifier.offer();
    config.window_size = WINDOW_BYTES;
    config.maximum_packet_size = PACKET_BYTES;
    config.channel_buffer_size = QUEUED_MESSAGES;
    config.keepalive_interval = Some(interval);
    config.keepalive_max = count.into();
    // Keepalives stop while a write is stuck; this limit does not.
    config.inactivity_timeout = Some(interval * (u32::from(count) + 2));
    config
}

fn target(settings: &Settings) -> String {
    format!("{} port {}", settings.hostname, settings.port)
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Nobody;
    impl Prompter for Nobody {}

    #[tokio::test]
    async fn an_error_shows_no_terminal_escape() {
        let ssh = Ssh::new(Arc::new(Nobody));
        // Spawning also proves that the future is `Send`.
        let login = tokio::spawn(async move { ssh.login(&Login::new("a\x1b[2J")).await });
        let message = login.await.unwrap().err().unwrap().to_string();
        assert!(
            message.contains("not a valid host name") && !message.contains('\x1b'),
            "{message}"
        );
    }
}
