//! Why a login failed.

use std::time::Duration;

/// A failure to log in or to start a command. It displays as one sentence.
#[derive(Debug, Clone, thiserror::Error)]
#[error("ssh to {}: {}", printable(.target), printable(&.kind.to_string()))]
pub struct Error {
    target: String,
    kind: ErrorKind,
}

impl Error {
    pub(crate) fn new(target: &str, kind: ErrorKind) -> Self {
        let target = target.to_owned();
        Self { target, kind }
    }

    /// What went wrong. Its fields may hold a server's words, unescaped.
    pub fn kind(&self) -> &ErrorKind {
        &self.kind
    }
}

/// The ways in which SSH fails.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum ErrorKind {
    #[error("{0}")]
    Settings(String),
    #[error("the SSH setting {0} is not supported; turn it off for this host")]
    Unsupported(&'static str),
    #[error("the name does not resolve ({0}); check its spelling, or give an address")]
    Resolve(String),
    #[error("cannot connect ({0}); check the address and the port, and that sshd is running")]
    Connect(String),
    #[error("timed out after {0:?}; check that the host is up, or raise the connect timeout")]
    Timeout(Duration),
    #[error(
        "the server gave no verdict on the login within {0:?}; check its log, or raise the connect timeout above that"
    )]
    AuthenticationTimeout(Duration),
    #[error(
        "the server offers only ciphers that wexec lacks ({0}), since CBC and RC4 are open to known attacks; enable a CTR or GCM cipher there, such as aes128-ctr"
    )]
    WeakCiphers(String),
    #[error(
        "the server keeps closing the connection before the login; check its MaxStartups and its log"
    )]
    Dropped,
    #[error("the server offers no {kind} algorithm that is allowed here; allow one of {offered}")]
    NoCommonAlgorithm { kind: String, offered: String },
    #[error("the handshake failed ({0}); check that an SSH server listens on this port")]
    Handshake(String),
    #[error(
        "the host key is not known ({key}); if that is the right key, log in once with ssh to accept it, or add it to {file}"
    )]
    UnknownHostKey { key: String, file: String },
    #[error(
        "the host key has changed (now {key}), so this may be another machine; if you expected that, remove the old key at {place} with `ssh-keygen -R '{name}'`"
    )]
    ChangedHostKey {
        key: String,
        place: String,
        name: String,
    },
    #[error("the host key ({key}) is revoked at {place}; give the host a new key")]
    RevokedHostKey { key: String, place: String },
    #[error(
        "the host's RSA key has fewer bits than RequiredRSASize ({0}); give the host a new key"
    )]
    WeakHostKey(u32),
    #[error(
        "permission denied for user {user} ({details}); check the user name, and give a key or a password that it accepts"
    )]
    Denied { user: String, details: String },
    #[error("its jump host failed: {0}")]
    Jump(Box<Error>),
    #[error(
        "the jump host {0} refuses to forward to it; check AllowTcpForwarding and PermitOpen there"
    )]
    ForwardingRefused(String),
    #[error("the ProxyCommand {how}, saying {said:?}; check that it works with ssh")]
    ProxyCommand { how: String, said: String },
    #[error("cannot start a command ({0}); check the server's MaxSessions and its log")]
    Exec(String),
}

impl ErrorKind {
    /// Whether a server that is restarting could be the cause.
    pub(crate) fn may_pass(&self) -> bool {
        match self {
            Self::Jump(error) => error.kind.may_pass(),
            Self::ProxyCommand { said, .. } => !said.contains("Permission denied"),
            other => matches!(other, Self::Connect(_) | Self::Timeout(_) | Self::Dropped),
        }
    }
}

impl From<russh::Error> for ErrorKind {
    fn from(error: russh::Error) -> Self {
        use russh::Error::{Disconnect, HUP, IO, InactivityTimeout, NoCommonAlgo};
        let is_weak = |name: &String| name.contains("-cbc") || name.starts_with("arcfour");
        match error {
            Disconnect | HUP | IO(_) | InactivityTimeout => Self::Dropped,
            NoCommonAlgo { theirs, .. } if !theirs.is_empty() && theirs.iter().all(is_weak) => {
                Self::WeakCiphers(theirs.join(","))
            }
            NoCommonAlgo { kind, theirs, .. } => Self::NoCommonAlgorithm {
                kind: format!("{kind:?}").to_lowercase(),
                offered: theirs.join(","),
            },
            other => Self::Handshake(other.to_string()),
        }
    }
}

/// Keeps a server's words from acting on a terminal.
pub(crate) fn printable(text: &str) -> String {
    text.replace(char::is_control, "\u{fffd}")
}
