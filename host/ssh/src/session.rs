//! A connection that is logged in.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use russh::client::{self, ChannelOpenHandle, DisconnectReason, Handle, Msg};
use russh::keys::PublicKeyOrCertificate;
use russh::{ChannelId, ChannelOpenFailure, Disconnect};
use tokio::time::{sleep, timeout};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::deadline::Deadline;
use crate::error::printable;
use crate::forwarded_agent::ForwardedAgent;
use crate::host_key::Verifier;
use crate::system::SystemSsh;
use crate::{Channel, Error, ErrorKind, Running};

/// How long opening a channel may take. A server may spend long in PAM before it serves the first.
const OPEN_TIMEOUT: Duration = Duration::from_secs(60);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);
/// The pauses between tries to open a channel. Under `MaxSessions 1`, sshd frees a channel's place
/// a moment after it has closed.
const OPEN_PAUSES: [Duration; 3] = [
    Duration::from_millis(5),
    Duration::from_millis(100),
    Duration::from_secs(1),
];

/// A command's channel, and a token that is cancelled when it closes.
type Started = (russh::Channel<Msg>, CancellationToken);

/// A login. Dropping it closes the connection and ends its channels.
pub struct Session {
    pub(crate) carrier: Carrier,
    pub(crate) state: Arc<SessionState>,
    pub(crate) target: String,
    pub(crate) environment: Vec<(String, String)>,
    pub(crate) agent: Option<ForwardedAgent>,
    /// The jump host's session, which is kept open for as long as this one is.
    pub(crate) jump_host: Option<Arc<Session>>,
    pub(crate) is_loopback: bool,
    pub(crate) _close_on_drop: DropGuard,
}

/// What speaks the protocol.
pub(crate) enum Carrier {
    BuiltIn(Handle<Handler>),
    System(SystemSsh),
}

impl Session {
    pub(crate) fn of_system(ssh: SystemSsh, host: &str) -> Session {
        let state = Arc::new(SessionState::default());
        Session {
            carrier: Carrier::System(ssh),
            target: host.to_owned(),
            environment: Vec::new(),
            agent: None,
            jump_host: None,
            is_loopback: false,
            _close_on_drop: state.ended.clone().drop_guard(),
            state,
        }
    }

    /// Returns what the user should know of this login.
    pub fn warning(&self) -> Option<&str> {
        self.state.warning.get().map(String::as_str)
    }

    fn handle(&self) -> Option<&Handle<Handler>> {
        match &self.carrier {
            Carrier::BuiltIn(handle) => Some(handle),
            Carrier::System(_) => None,
        }
    }

    fn not_started<T: ToString>(&self, why: T) -> Error {
        Error::new(&self.target, ErrorKind::Exec(why.to_string()))
    }

    /// Has the user's shell run `command`. This does not wait for the server's consent: a refusal
    /// comes as an error from the channel's `stdout`.
    pub async fn exec(&self, command: &str) -> Result<Channel, Error> {
        if let Carrier::System(ssh) = &self.carrier {
            return ssh.exec(command).map_err(|why| self.not_started(why));
        }
        let (channel, closed) = self.start_in_time(command).await?;
        Ok(Channel::new(channel, closed, self.state.clone(), false))
    }

    /// Works like [`Session::exec`], for a command that gets no input and whose exit status counts.
    pub async fn run(&self, command: &str) -> Result<Running, Error> {
        if let Carrier::System(ssh) = &self.carrier {
            return ssh
                .run(command)
                .map(Running::of_pieces)
                .map_err(|why| self.not_started(why));
        }
        let (channel, _) = self.start_in_time(command).await?;
        // If the connection is lost, reading says so.
        let _ = channel.eof().await;
        Ok(Running::of_channel(channel, self.state.clone()))
    }

    async fn start_in_time(&self, command: &str) -> Result<Started, Error> {
        let why = match timeout(OPEN_TIMEOUT, self.start(command)).await {
            Ok(Ok(channel)) => return Ok(channel),
            Ok(Err(russh::Error::ChannelOpenFailure(_))) => "the server refused a session".into(),
            Ok(Err(_)) => self.state.why_lost(),
            Err(_) => "the server did not answer".into(),
        };
        Err(self.not_started::<String>(why))
    }

    async fn start(&self, command: &str) -> Result<Started, russh::Error> {
        let channel = self.open().await?;
        let closed = self.state.watch(channel.id());
        if let Some(agent) = &self.agent {
            self.state.agent.get_or_init(|| agent.clone());
            channel.agent_forward(false).await?;
        }
        for (name, value) in &self.environment {
            channel.set_env(false, name, value).await?;
        }
        channel.exec(true, command).await?;
        Ok((channel, closed))
    }

    /// Has the server connect to `host` for us.
    pub(crate) async fn tunnel(&self, host: &str, port: u16) -> Result<Channel, ErrorKind> {
        // The program must then carry the login behind this one too.
        let handle = self.handle().ok_or(ErrorKind::Unsupported("ProxyJump"))?;
        // As in OpenSSH, a server that may be an impostor forwards nothing.
        if let Some(doubt) = self.state.warning.get() {
            let why = format!("the jump host {} is not used: {doubt}", self.target);
            return Err(ErrorKind::Settings(why));
        }
        let opened = handle.channel_open_direct_tcpip(host, port.into(), "127.0.0.1", 65_535);
        match opened.await {
            Ok(channel) => {
                let closed = self.state.watch(channel.id());
                Ok(Channel::new(channel, closed, self.state.clone(), true))
            }
            Err(russh::Error::ChannelOpenFailure(ChannelOpenFailure::ConnectFailed)) => {
                let why = format!("the jump host {} cannot reach it", self.target);
                Err(ErrorKind::Connect(std::io::Error::other(why).into()))
            }
            Err(russh::Error::ChannelOpenFailure(_)) => {
                Err(ErrorKind::ForwardingRefused(self.target.clone()))
            }
            Err(_) => Err(ErrorKind::Dropped),
        }
    }

    async fn open(&self) -> Result<russh::Channel<Msg>, russh::Error> {
        let handle = self.handle().ok_or(russh::Error::Disconnect)?;
        for pause in OPEN_PAUSES {
            match handle.channel_open_session().await {
                Err(russh::Error::ChannelOpenFailure(_)) => sleep(pause).await,
                outcome => return outcome,
            }
        }
        handle.channel_open_session().await
    }

    /// Returns whether the server has a loopback address, so that bytes cost less than compressing
    /// them.
    pub fn is_loopback(&self) -> bool {
        self.is_loopback
    }

    /// Returns whether the connection has ended.
    pub fn is_closed(&self) -> bool {
        self.state.ended.is_cancelled() || self.handle().is_some_and(Handle::is_closed)
    }

    /// Sends what is queued and says goodbye, without waiting for an answer.
    pub async fn close(&self) {
        let goodbye = async {
            if let Some(handle) = self.handle()
                && handle
                    .disconnect(Disconnect::ByApplication, "", "")
                    .await
                    .is_ok()
            {
                self.state.ended.cancelled().await;
            }
        };
        let _ = timeout(CLOSE_TIMEOUT, goodbye).await;
        self.state.ended.cancel();
    }
}

/// What a session, its channels and russh's task share.
#[derive(Default)]
pub(crate) struct SessionState {
    /// A token that is cancelled when the connection ends. Cancelling it ends the connection.
    pub ended: CancellationToken,
    /// Why the host's key is in doubt, though it was accepted.
    pub warning: OnceLock<String>,
    reason: OnceLock<String>,
    /// The agent, once forwarding has been offered. Until then the server gets none.
    agent: OnceLock<ForwardedAgent>,
    channels: Mutex<HashMap<ChannelId, CancellationToken>>,
}

impl SessionState {
    pub fn why_lost(&self) -> String {
        let reason = self.reason.get().map(String::as_str);
        reason.unwrap_or("the SSH connection was closed").to_owned()
    }

    /// Returns a token that is cancelled when the channel closes.
    fn watch(&self, id: ChannelId) -> CancellationToken {
        let closed = self.ended.child_token();
        self.channels.lock().insert(id, closed.clone());
        closed
    }

    /// Wakes a writer that waits for room on the channel; russh would leave it waiting.
    pub fn channel_closed(&self, id: ChannelId) {
        if let Some(closed) = self.channels.lock().remove(&id) {
            closed.cancel();
        }
    }
}

/// The receiver of russh's callbacks for one connection.
pub(crate) struct Handler {
    pub state: Arc<SessionState>,
    /// The check of the host's key, or `None` if the host is trusted unseen.
    pub verifier: Option<Verifier>,
    pub deadline: Deadline,
}

impl client::Handler for Handler {
    type Error = Ended;

    async fn check_server_key(&mut self, key: &PublicKeyOrCertificate) -> Result<bool, Ended> {
        if let Some(verifier) = &mut self.verifier {
            let verified = verifier
                .verify(key, &self.deadline, &self.state.warning)
                .await;
            verified.map_err(Ended::Untrusted)?;
        }
        Ok(true)
    }

    async fn channel_close(&mut self, id: ChannelId, _: &mut client::Session) -> Result<(), Ended> {
        self.state.channel_closed(id);
        Ok(())
    }

    async fn server_channel_open_agent_forward(
        &mut self,
        channel: russh::Channel<Msg>,
        reply: ChannelOpenHandle,
        _: &mut client::Session,
    ) -> Result<(), Ended> {
        // Dropping the reply refuses the channel.
        if let Some(agent) = self.state.agent.get() {
            let relay = agent.clone().relay(channel, reply);
            tokio::spawn(self.state.ended.clone().run_until_cancelled_owned(relay));
        }
        Ok(())
    }

    async fn disconnected(&mut self, reason: DisconnectReason<Ended>) -> Result<(), Ended> {
        use russh::Error::{InactivityTimeout, KeepaliveTimeout};
        let reason = match reason {
            DisconnectReason::ReceivedDisconnect(info) => {
                format!("the server disconnected: {}", printable(&info.message))
            }
            DisconnectReason::Error(Ended::Ssh(KeepaliveTimeout | InactivityTimeout)) => {
                "the server stopped answering".into()
            }
            DisconnectReason::Error(_) => "the SSH connection was lost".into(),
        };
        self.state.reason.get_or_init(|| reason);
        Ok(())
    }
}

impl Drop for Handler {
    fn drop(&mut self) {
        self.state.ended.cancel();
    }
}

/// Why russh's task stopped.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub(crate) enum Ended {
    Ssh(#[from] russh::Error),
    Untrusted(ErrorKind),
}

impl From<Ended> for ErrorKind {
    fn from(ended: Ended) -> Self {
        match ended {
            Ended::Ssh(error) => error.into(),
            Ended::Untrusted(kind) => kind,
        }
    }
}
