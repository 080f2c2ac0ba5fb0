//! Why a login failed.

use std::io;
use std::sync::Arc;
use std::time::Duration;

/// A failure to log in or to start a command. It displays as one sentence.
#[derive(Debug, Clone, thiserror::Error)]
#[error("ssh to {}: {}", printable(.target), printable(&.kind.to_string()))]
pub struct Error {
    target: String,
    #[source]
    kind: ErrorKind,
}

impl Error {
    pub(crate) fn new(target: &str, kind: ErrorKind) -> Self {
        let target = target.to_owned();
        Self { target, kind }
    }

    /// Returns what went wrong. Its fields may hold a server's words, unescaped.
    pub fn kind(&self) -> &ErrorKind {
        &self.kind
    }
}

/// The ways in which SSH fails.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The SSH configuration or arguments are wrong, or a program that they name has failed.
    #[error("{0}")]
    Settings(String),
    /// The named setting is one that wexec does not implement.
    #[error(
        "the SSH setting {0} needs the ssh program; install it, or turn the setting off for this host"
    )]
    Unsupported(&'static str),
    /// The host's name does not resolve.
    #[error("the name does not resolve ({0}); check its spelling, or give an address")]
    Resolve(#[source] Arc<io::Error>),
    /// No TCP connection could be made.
    #[error("cannot connect ({0}); check the address and the port, and that sshd is running")]
    Connect(#[source] Arc<io::Error>),
    /// The connection or the key exchange took longer than this.
    #[error("timed out after {0:?}; check that the host is up, or raise the connect timeout")]
    Timeout(Duration),
    /// Authentication took longer than this.
    #[error(
        "the server gave no verdict on the login within {0:?}; check its log, or raise the connect timeout above that"
    )]
    AuthenticationTimeout(Duration),
    /// The server offers only these ciphers, which are all weak.
    #[error(
        "the server offers only ciphers that wexec lacks ({0}), since CBC and RC4 are open to known attacks; enable a CTR or GCM cipher there, such as aes128-ctr"
    )]
    WeakCiphers(String),
    /// The server keeps closing the connection before the login.
    #[error(
        "the server keeps closing the connection before the login; check its MaxStartups and its log"
    )]
    Dropped,
    /// The server offers no algorithm of one kind that is allowed.
    #[error("the server offers no {kind} algorithm that is allowed here; allow one of {offered}")]
    NoCommonAlgorithm {
        /// The kind of algorithm, such as `kex`.
        kind: String,
        /// The server's algorithms, separated by commas.
        offered: String,
    },
    /// The SSH handshake failed for another reason.
    #[error("the handshake failed ({0}); check that an SSH server listens on this port")]
    Handshake(String),
    /// The host is not in known_hosts, and was not accepted.
    #[error(
        "the host key is not known ({key}); if that is the right key, log in once with ssh to accept it, or add it to {file}"
    )]
    UnknownHostKey {
        /// The key's algorithm and fingerprint.
        key: String,
        /// The file that it could be added to.
        file: String,
    },
    /// The host is known by other keys only.
    #[error(
        "the host key has changed (now {key}), so this may be another machine; if you expected that, remove the old key at {place} with `ssh-keygen -R '{name}'`"
    )]
    ChangedHostKey {
        /// The key's algorithm and fingerprint.
        key: String,
        /// The file and line of the entry.
        place: String,
        /// The host's name in that file.
        name: String,
    },
    /// The host's key, or its certificate's authority, is revoked.
    #[error("the host key ({key}) is revoked at {place}; give the host a new key")]
    RevokedHostKey {
        /// The key's algorithm and fingerprint.
        key: String,
        /// The file and line of the entry.
        place: String,
    },
    /// The host's RSA key has fewer bits than this.
    #[error(
        "the host's RSA key has fewer bits than RequiredRSASize ({0}); give the host a new key"
    )]
    WeakHostKey(u32),
    /// The server accepted no key or password.
    #[error(
        "permission denied for user {user} ({details}); check the user name, and give a key or a password that it accepts"
    )]
    Denied {
        /// The user that was tried.
        user: String,
        /// What became of each attempt.
        details: String,
    },
    /// The login to the jump host failed.
    #[error("its jump host failed: {0}")]
    Jump(#[source] Box<Error>),
    /// The named jump host does not forward connections.
    #[error(
        "the jump host {0} refuses to forward to it; check AllowTcpForwarding and PermitOpen there"
    )]
    ForwardingRefused(String),
    /// The `ProxyCommand` led to no login.
    #[error("the ProxyCommand {how}, saying {said:?}; check that it works with ssh")]
    ProxyCommand {
        /// How it ended.
        how: String,
        /// The end of its stderr.
        said: String,
    },
    /// The login succeeded, but no command could be started.
    #[error("cannot start a command ({0}); check the server's MaxSessions and its log")]
    Exec(String),
}

impl ErrorKind {
    /// Returns whether a server that is restarting could be the cause.
    pub(crate) fn is_transient(&self) -> bool {
        match self {
            Self::Jump(error) => error.kind.is_transient(),
            // An inner `ssh` exits with 255 whatever went wrong, so only its words tell.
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
