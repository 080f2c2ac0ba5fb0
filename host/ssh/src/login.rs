//! From a host's name to a session: settings, connection, host key, authentication.

use std::path::PathBuf;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::future::{OptionFuture, maybe_done};
use russh::client;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::Instant;
use tracing::Instrument;

use crate::auth::{Authenticator, Keyring};
use crate::config::{Family, Proxy, Resolver, Settings};
use crate::deadline::Deadline;
use crate::forwarded_agent::ForwardedAgent;
use crate::host_key::{Trust, Verifier};
use crate::jump::JumpHosts;
use crate::prompt::Prompts;
use crate::proxy_command::{Proxies, ProxyProcess};
use crate::session::{Carrier, Handler, SessionState};
use crate::system::has_kerberos_ticket;
use crate::transport::{self, Cancellable};
use crate::{Error, ErrorKind, Password, Prompter, Session};

/// The most that a server may send ahead of the reader, and so a bound on a channel's memory.
const WINDOW_BYTES: u32 = 4 << 20;
const PACKET_BYTES: u32 = 65_535;
const QUEUED_MESSAGES: usize = 16_384;
const FIRST_BACKOFF: Duration = Duration::from_millis(40);
const MAX_BACKOFF: Duration = Duration::from_secs(1);
const MAX_RETRY_PAUSE: Duration = Duration::from_secs(30);
/// How long sshd may take to come back after a restart.
const RESTART_TIME: Duration = Duration::from_secs(10);
/// How long a server may take to check keys and passwords. It is sshd's own `LoginGraceTime`.
const AUTHENTICATION_TIME: Duration = Duration::from_secs(120);
/// How often a `ProxyCommand` that seems to have been dropped is run again. It is seldom, since its
/// own login may have been denied instead.
const PROXY_RETRIES: usize = 2;

/// Where to log in. What is left unset comes from the user's SSH configuration.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Login {
    /// A name or address, as it would be given to `ssh`.
    pub host: String,
    /// The port.
    pub port: Option<u16>,
    /// The user to log in as.
    pub user: Option<String>,
    /// How often a connection that is refused, reset or times out is tried again.
    pub retries: u32,
    /// Key files that are tried before all other keys.
    pub identity_files: Vec<PathBuf>,
    /// A password that is tried once, if no key is enough. It is never sent to a jump host.
    pub password: Option<Password>,
    /// A program that takes the arguments of `ssh`, to make the login in place of this library.
    pub executable: Option<PathBuf>,
    /// Extra OpenSSH flags, such as `-o` and `-F`.
    pub ssh_args: Vec<String>,
    /// Whether an unknown host is checked. `Some(false)` is as `StrictHostKeyChecking no`, which
    /// decides otherwise: a changed key is then accepted too, but gets no password and no agent.
    pub host_key_checking: Option<bool>,
    /// The time for the connection and the key exchange, not counting time spent in prompts.
    pub connect_timeout: Option<Duration>,
    /// A digest of ssh_config, which tells apart logins that would otherwise be equal.
    /// [`Login::follow_config`] sets it.
    pub config_version: u64,
}

impl Login {
    /// Makes a login that takes all but the host from the SSH configuration.
    pub fn new(host: impl Into<String>) -> Self {
        Self {
            host: host.into(),
            ..Self::default()
        }
    }

    /// Makes this login differ from one that was made before ssh_config last changed, so that the
    /// two share no connection. Call it once `ssh_args` are complete.
    pub fn follow_config(&mut self) {
        self.config_version = crate::config::version(&self.ssh_args);
    }
}

/// An SSH client, which makes logins. It reads settings, keys and known hosts again only when their
/// files change, so keep one for a whole run.
pub struct Ssh {
    resolver: Resolver,
    jump_hosts: JumpHosts,
    proxies: Proxies,
    keyring: Keyring,
    trust: Arc<Trust>,
    prompts: Arc<Prompts>,
}

impl Ssh {
    /// Makes one that puts its questions to `prompter`.
    pub fn new(prompter: Arc<dyn Prompter>) -> Self {
        Self {
            resolver: Resolver::new(),
            jump_hosts: JumpHosts::default(),
            proxies: Proxies::default(),
            keyring: Keyring::default(),
            trust: Arc::default(),
            prompts: Arc::new(Prompts::new(prompter)),
        }
    }

    /// Connects, verifies the host's key and authenticates.
    pub async fn login(&self, login: &Login) -> Result<Session, Error> {
        let (mut retries, mut pause) = (0..login.retries, Duration::ZERO);
        loop {
            let span = tracing::info_span!("login", host = login.host);
            let began = Instant::now();
            let outcome = self.login_somehow(login).instrument(span.clone()).await;
            // An error's message may quote a server or a `ProxyCommand`, so it is not logged.
            tracing::info!(parent: &span, ok = outcome.is_ok(), elapsed = ?began.elapsed(), "login ended");
            match outcome {
                Err(error) if error.kind().is_transient() && retries.next().is_some() => {}
                outcome => return outcome,
            }
            tokio::time::sleep(pause).await;
            pause = (pause * 2 + Duration::from_secs(1)).min(MAX_RETRY_PAUSE);
        }
    }

    /// Logs in with the built-in client or, where the settings need more, with the `ssh` program.
    async fn login_somehow(&self, login: &Login) -> Result<Session, Error> {
        let by_system = |need: &str| {
            let ssh = self.resolver.by_system(login, need)?;
            Some(
                ssh.map(|ssh| Session::of_system(ssh, &login.host))
                    .map_err(|kind| Error::new(&login.host, kind)),
            )
        };
        if let Some(session) = login
            .executable
            .as_ref()
            .and_then(|_| by_system("ssh_executable"))
        {
            return session;
        }
        let error = match self.login_once(login).await {
            Ok(session) => return Ok(session),
            Err(error) => error,
        };
        let need = Box::pin(self.need_of_system(login, error.kind())).await;
        need.and_then(by_system).unwrap_or(Err(error))
    }

    /// Returns what the `ssh` program has with which it may get past this failure.
    async fn need_of_system(&self, login: &Login, mut failure: &ErrorKind) -> Option<&'static str> {
        while let ErrorKind::Jump(outer) = failure {
            failure = outer.kind();
        }
        let settings = || async {
            self.resolver
                .settings(&self.resolver.query(login).await.ok()?)
                .await
                .ok()
        };
        match failure {
            ErrorKind::Unsupported(setting) => Some(setting),
            ErrorKind::NoCommonAlgorithm { offered, .. } | ErrorKind::WeakCiphers(offered) => {
                (settings().await?.algorithms.are_any_configured(offered))
                    .then_some("the server's choice of algorithms")
            }
            ErrorKind::Denied { .. } if login.password.is_none() => {
                (settings().await?.allows_gssapi && has_kerberos_ticket().await)
                    .then_some("GSSAPIAuthentication")
            }
            _ => None,
        }
    }

    async fn login_once(&self, login: &Login) -> Result<Session, Error> {
        let unresolved = |kind| Error::new(&login.host, kind);
        let query = self.resolver.query(login).await.map_err(unresolved)?;

        // Where the address is already certain, sshd starts up while ssh works out the rest.
        let early = query
            .address()
            .map(|(host, port)| transport::connect(host, port, Family::Any, None));
        let mut early = pin!(maybe_done(OptionFuture::from(early)));
        let mut resolving = pin!(self.resolver.settings(&query));
        let settings = tokio::select! {
            biased;
            () = &mut early => resolving.await,
            settings = &mut resolving => settings,
        };
        let settings = Arc::new(settings.map_err(unresolved)?);
        let checked = JumpHosts::refuse_loop(&self.resolver, &settings).await;
        checked.map_err(unresolved)?;
        tracing::debug!(settings.hostname, settings.port, settings.user, "resolved");
        let first = async {
            if query.address() != Some((&settings.hostname, settings.port)) {
                return None;
            }
            early.as_mut().await;
            early.take_output().flatten()
        };

        let deadline = Deadline::after(settings.connect_timeout);
        let mut progress = Progress::default();
        let attempts = async {
            let first = first.await.transpose()?;
            // Boxed, so that the caller's future stays small for as long as the session lives.
            Box::pin(self.retry_dropped(first, &settings, &deadline, &mut progress)).await
        };
        let outcome = tokio::select! {
            biased;
            outcome = attempts => Some(outcome),
            () = deadline.expired() => None,
        };
        outcome
            .unwrap_or_else(|| Err(progress.on_expiry(settings.connect_timeout)))
            .map_err(|kind| Error::new(&target(&settings), kind))
    }

    /// Works like [`Ssh::login`], for a host that was reached before. Its sshd may be restarting,
    /// so connections that are refused, reset or time out are tried again for ten seconds.
    pub async fn login_again(&self, login: &Login) -> Result<Session, Error> {
        let (start, mut backoff) = (Instant::now(), Backoff::default());
        loop {
            match self.login(login).await {
                Err(error) if error.kind().is_transient() && start.elapsed() < RESTART_TIME => {
                    backoff.wait().await
                }
                outcome => return outcome,
            }
        }
    }

    /// Hangs up on every `ProxyCommand`, and so ends the logins that they carry. Otherwise a task does
    /// so after each login's end, and a program that exits may not wait for it.
    pub fn end_proxies(&self) {
        self.proxies.hang_up();
    }

    /// Tries again, with backoff, for as long as the server drops the connection.
    async fn retry_dropped(
        &self,
        mut first: Option<TcpStream>,
        settings: &Arc<Settings>,
        deadline: &Deadline,
        progress: &mut Progress,
    ) -> Result<Session, ErrorKind> {
        let mut backoff = Backoff::default();
        loop {
            let outcome = match &settings.proxy {
                None => self.directly(first.take(), settings, deadline).await,
                Some(Proxy::Jump(jump)) => self.by_jump(jump, settings, deadline).await,
                Some(Proxy::Command(command)) => {
                    self.by_command(command, settings, deadline, progress).await
                }
            };
            match outcome {
                Err(ErrorKind::Dropped) => progress.drops += 1,
                outcome => return outcome,
            }
            backoff.wait().await;
        }
    }

    async fn directly(
        &self,
        open: Option<TcpStream>,
        settings: &Arc<Settings>,
        deadline: &Deadline,
    ) -> Result<Session, ErrorKind> {
        let stream = match open {
            Some(stream) => stream,
            None => {
                let (host, from) = (&settings.hostname, settings.bind_address);
                transport::connect(host, settings.port, settings.family, from).await?
            }
        };
        let peer = stream.peer_addr();
        let is_loopback = peer.is_ok_and(|peer| peer.ip().to_canonical().is_loopback());
        let stream = Box::new(transport::tuned(stream));
        (self.handshake(stream, is_loopback, settings, deadline)).await
    }

    async fn by_jump(
        &self,
        jump: &Login,
        settings: &Arc<Settings>,
        deadline: &Deadline,
    ) -> Result<Session, ErrorKind> {
        // That login has a clock of its own.
        let bastion = deadline.paused(self.jump_hosts.session(self, jump)).await;
        let bastion = bastion.map_err(|error| ErrorKind::Jump(error.into()))?;
        let tunnel = bastion.tunnel(&settings.hostname, settings.port).await?;
        let stream = Box::new(tokio::io::join(tunnel.stdout, tunnel.stdin));
        let mut session = self.handshake(stream, false, settings, deadline).await?;
        session.jump_host = Some(bastion);
        Ok(session)
    }

    async fn by_command(
        &self,
        command: &str,
        settings: &Arc<Settings>,
        deadline: &Deadline,
        progress: &mut Progress,
    ) -> Result<Session, ErrorKind> {
        let (process, stream) = ProxyProcess::start(command)?;
        let process = progress.proxy.insert(process);
        let handshake = self.handshake(Box::new(stream), false, settings, deadline);
        match handshake.await {
            Ok(session) => {
                if let Some(process) = progress.proxy.take() {
                    self.proxies
                        .keep_until(process, session.state.ended.clone());
                }
                Ok(session)
            }
            Err(ErrorKind::Dropped) => {
                Err(process.why_it_ended(progress.drops < PROXY_RETRIES).await)
            }
            Err(other) => Err(other),
        }
    }

    async fn handshake(
        &self,
        stream: Box<dyn Stream>,
        is_loopback: bool,
        settings: &Arc<Settings>,
        deadline: &Deadline,
    ) -> Result<Session, ErrorKind> {
        let verifier =
            Verifier::new(settings.clone(), self.trust.clone(), self.prompts.clone()).await?;
        let config = russh_config(settings, &verifier);
        let state = Arc::new(SessionState::default());
        let close_on_drop = state.ended.clone().drop_guard();
        let events = Handler {
            state: state.clone(),
            verifier: (!(is_loopback && settings.trust_loopback)).then_some(verifier),
            deadline: deadline.clone(),
        };
        let pauses = deadline.watch();
        let stream = Cancellable::new(stream, state.ended.clone());
        let mut handle = client::connect_stream(Arc::new(config), stream, events).await?;

        tracing::debug!("exchanged keys");
        // As in OpenSSH, ConnectTimeout ends with the key exchange.
        let was_asked = pauses.has_changed().unwrap_or(false);
        let limit = authentication_time(settings);
        let clock = Deadline::after(limit);
        let pauses = clock.watch();
        // As in OpenSSH, a server that may be an impostor gets no password and no agent.
        let is_doubted = state.warning.get().is_some();
        let authenticator = Authenticator::new(&mut handle, settings, &self.prompts, &clock);
        let authenticate = async {
            tokio::select! {
                biased;
                outcome = authenticator.run(&self.keyring, is_doubted) => outcome,
                () = clock.expired() => Err(ErrorKind::AuthenticationTimeout(limit)),
            }
        };
        match deadline.paused(authenticate).await {
            // The server tired of waiting for a person. The answer is kept for the next attempt.
            Err(_)
                if handle.is_closed() && (was_asked || pauses.has_changed().unwrap_or(false)) =>
            {
                Err(ErrorKind::Dropped)
            }
            Err(ErrorKind::Denied { user, details }) if let Some(doubt) = state.warning.get() => {
                let details = format!("{doubt}; {details}");
                Err(ErrorKind::Denied { user, details })
            }
            Err(denied) => Err(denied),
            Ok(()) => Ok(Session {
                agent: (settings.forwarded_agent.as_deref().filter(|_| !is_doubted))
                    .map(|socket| ForwardedAgent::new(socket, handle.agent_session_binding())),
                jump_host: None,
                carrier: Carrier::BuiltIn(handle),
                state,
                target: target(settings),
                environment: settings.environment.clone(),
                is_loopback,
                _close_on_drop: close_on_drop,
            }),
        }
    }
}

/// The byte stream of any kind of connection. It is boxed, so that russh's client is compiled once.
trait Stream: AsyncRead + AsyncWrite + Unpin + Send {}
impl<S: AsyncRead + AsyncWrite + Unpin + Send> Stream for S {}

/// How far a login came, for the message if its time runs out.
#[derive(Default)]
struct Progress {
    drops: usize,
    proxy: Option<ProxyProcess>,
}

impl Progress {
    fn on_expiry(&self, limit: Duration) -> ErrorKind {
        match &self.proxy {
            Some(proxy) => proxy.failure(format!("led to no login within {limit:?}")),
            None if self.drops > 0 => ErrorKind::Dropped,
            None => ErrorKind::Timeout(limit),
        }
    }
}

#[derive(Default)]
struct Backoff(Duration);

impl Backoff {
    async fn wait(&mut self) {
        self.0 = (self.0 * 2).clamp(FIRST_BACKOFF, MAX_BACKOFF);
        // Logins that were dropped together must not come back together.
        let jitter = f64::from(getrandom::u32().unwrap_or(0)) / f64::from(u32::MAX);
        tokio::time::sleep(self.0.mul_f64(0.5 + jitter)).await;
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
    // Keepalives stop while a write is stuck; this limit does not. It also runs while authenticating.
    let silence = (interval * (u32::from(count) + 1)).max(authentication_time(settings));
    config.inactivity_timeout = Some(silence + interval);
    config
}

fn authentication_time(settings: &Settings) -> Duration {
    AUTHENTICATION_TIME.max(settings.connect_timeout)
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
