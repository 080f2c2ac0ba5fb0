//! The two ways in which a host call goes wrong: an error that the module may handle, or a stop.

use std::fmt::Display;
use std::io;
use std::time::Duration;

use wexec_wire::Limits;

use super::types::{Error, ErrorKind};

/// Why a call ends without a result of its module's. Each message reads on from the module's name.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Stop {
    #[error("was cancelled")]
    Cancelled,
    /// The name of the limit, and what the module did.
    #[error("{}", Limits::broken(.0, .1))]
    Limit(&'static str, String),
    #[error("timed out after {0:?}")]
    TimedOut(Duration),
    #[error("would run {0}, which check mode does not allow")]
    Skipped(String),
    /// The module trapped, panicked or exited.
    #[error("{0}")]
    Crashed(String),
    #[error("returned a result {0}")]
    BadResult(String),
    #[error("used a handle that it had closed")]
    ClosedHandle,
    #[cfg(any(test, feature = "mock"))]
    #[error("left the script")]
    Unscripted,
}

impl Stop {
    /// Returns the stop for a limit on size. `what` is such as "logged more than".
    pub fn oversized(name: &'static str, what: &str, limit: u64, of: &str) -> Stop {
        Stop::Limit(name, format!("{what} {}{of}", Limits::show_size(limit)))
    }

    pub fn too_many_handles(limits: &Limits) -> Stop {
        let what = format!("held more than {} open handles", limits.handles);
        Stop::Limit("handles", what)
    }
}

/// The failure of a host call.
#[derive(Debug, Clone)]
pub enum HostError {
    /// The module gets this as a value, and may handle it.
    Error(Error),
    /// The call ends.
    Stop(Stop),
}

pub type Result<T> = std::result::Result<T, HostError>;

/// Formats the error for something that no grant covers.
macro_rules! denied {
    ($($why:tt)+) => {{
        let message = format!("denied: {}", format_args!($($why)+));
        $crate::bindings::HostError::new($crate::bindings::ErrorKind::Denied, message)
    }};
}
pub(crate) use denied;

impl HostError {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> HostError {
        let message = message.into();
        HostError::Error(Error { kind, message })
    }

    pub fn invalid(message: impl Into<String>) -> HostError {
        HostError::new(ErrorKind::Invalid, message)
    }

    pub fn other(message: impl Into<String>) -> HostError {
        HostError::new(ErrorKind::Other, message)
    }

    pub fn is(&self, kind: ErrorKind) -> bool {
        matches!(self, HostError::Error(error) if error.kind == kind)
    }

    /// Puts what was being done in front of the system's reason. A denial speaks for itself.
    pub fn while_doing(self, doing: impl Display) -> HostError {
        match self {
            HostError::Error(Error { kind, message }) if kind != ErrorKind::Denied => {
                HostError::new(kind, format!("cannot {doing}: {message}"))
            }
            other => other,
        }
    }
}

impl From<Stop> for HostError {
    fn from(stop: Stop) -> HostError {
        HostError::Stop(stop)
    }
}

impl From<io::Error> for HostError {
    fn from(error: io::Error) -> HostError {
        let kind = match error.kind() {
            io::ErrorKind::NotFound => ErrorKind::NotFound,
            io::ErrorKind::PermissionDenied => ErrorKind::Permission,
            io::ErrorKind::AlreadyExists => ErrorKind::AlreadyExists,
            io::ErrorKind::NotADirectory => ErrorKind::NotADirectory,
            io::ErrorKind::IsADirectory => ErrorKind::IsADirectory,
            io::ErrorKind::DirectoryNotEmpty => ErrorKind::NotEmpty,
            io::ErrorKind::TimedOut => ErrorKind::TimedOut,
            io::ErrorKind::InvalidInput => ErrorKind::Invalid,
            _ => ErrorKind::Other,
        };
        HostError::new(kind, wexec_common::reason(&error))
    }
}

impl From<rustix::io::Errno> for HostError {
    fn from(errno: rustix::io::Errno) -> HostError {
        io::Error::from(errno).into()
    }
}

impl From<HostError> for io::Error {
    fn from(error: HostError) -> io::Error {
        let HostError::Error(error) = error else {
            return io::ErrorKind::Interrupted.into();
        };
        let kind = match error.kind {
            ErrorKind::NotFound => io::ErrorKind::NotFound,
            ErrorKind::NotADirectory => io::ErrorKind::NotADirectory,
            _ => io::ErrorKind::Other,
        };
        io::Error::new(kind, error.message)
    }
}
