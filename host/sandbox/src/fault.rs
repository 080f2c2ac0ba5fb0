//! The two ways in which a host call goes wrong.

use std::fmt::Display;
use std::io;

use crate::bindings::types::{Error, ErrorKind};
use crate::control::Stop;

#[derive(Debug)]
pub enum Fault {
    /// The module gets this as a value, and may handle it.
    Error(Error),
    /// The call ends.
    Stop(Stop),
}

pub type Result<T> = std::result::Result<T, Fault>;

impl Fault {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Fault {
        let message = message.into();
        Fault::Error(Error { kind, message })
    }

    pub fn is(&self, kind: ErrorKind) -> bool {
        matches!(self, Fault::Error(error) if error.kind == kind)
    }

    /// Puts what was being done in front of the system's reason. A denial speaks for itself.
    pub fn while_doing(self, doing: impl Display) -> Fault {
        match self {
            Fault::Error(Error { kind, message }) if kind != ErrorKind::Denied => {
                Fault::new(kind, format!("cannot {doing}: {message}"))
            }
            other => other,
        }
    }
}

impl From<Stop> for Fault {
    fn from(stop: Stop) -> Fault {
        Fault::Stop(stop)
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Fault {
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
        let text = error.to_string();
        Fault::new(kind, text.split(" (os error").next().unwrap_or_default())
    }
}

impl From<rustix::io::Errno> for Fault {
    fn from(errno: rustix::io::Errno) -> Fault {
        io::Error::from(errno).into()
    }
}
