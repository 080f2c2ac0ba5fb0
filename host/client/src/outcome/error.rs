//! What can go wrong, each as one sentence.

use std::path::PathBuf;

use wexec_manifest::{ArgError, ReadError};

use crate::agent::bootstrap::excerpt;
use crate::{ApprovalError, LockError, Report};

/// Why a call did not succeed. [`Error::kind`] sorts the causes into four.
///
/// A module that runs and fails gives a [`Report`], which only [`Report::into_result`] makes an error.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The call was not sent.
    #[error("{0}")]
    Unreachable(String),
    /// The call was sent and no answer came. It may have run in whole or in part, and is never
    /// sent again.
    #[error("outcome unknown: {0}")]
    OutcomeUnknown(String),
    /// The target would not change user, so the call was not sent. The host itself was reached.
    #[error("{0}")]
    Become(String),
    /// The controller could not prepare the call.
    #[error("{0}")]
    Failed(String),
    /// The call was not sent, and caused no login.
    #[error(transparent)]
    Unapproved(#[from] ApprovalError),
    /// The module ran and failed, or was [denied](Report::denied).
    #[error("{}", excerpt(.0.message().unwrap_or("the module failed")))]
    Reported(Box<Report>),
    /// The module could not be loaded.
    #[error(transparent)]
    Module(#[from] ModuleError),
    /// The arguments do not fit the module.
    #[error(transparent)]
    Arguments(#[from] ArgError),
}

/// What an [`Error`] means for an engine.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum ErrorKind {
    /// The module failed, or the call could not be made as it was given.
    Failed,
    /// The module asked for more than its grants, it is not approved, or the target would not
    /// change user.
    Denied,
    /// There was no connection, or no login. The call was not sent, so it is safe to try again.
    Unreachable,
    /// The call was sent and no answer came. It may have run in whole or in part.
    OutcomeUnknown,
}

impl Error {
    /// Failed, denied, unreachable or outcome unknown.
    pub fn kind(&self) -> ErrorKind {
        match self {
            Error::Unreachable(_) => ErrorKind::Unreachable,
            Error::OutcomeUnknown(_) => ErrorKind::OutcomeUnknown,
            Error::Reported(report) if report.denied => ErrorKind::Denied,
            Error::Become(_)
            | Error::Unapproved(ApprovalError::Refused { .. })
            | Error::Module(ModuleError::Unsigned { .. }) => ErrorKind::Denied,
            Error::Failed(_)
            | Error::Unapproved(ApprovalError::Lock(_))
            | Error::Reported(_)
            | Error::Module(_)
            | Error::Arguments(_) => ErrorKind::Failed,
        }
    }

    /// The report of a module that ran and failed, with keys such as `rc` and `stderr`.
    pub fn report(&self) -> Option<&Report> {
        match self {
            Error::Reported(report) => Some(report),
            _ => None,
        }
    }
}

/// Why a module could not be found, loaded or shared.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ModuleError {
    /// No built-in module has this name.
    #[error("there is no module `{name}`; {}", hint(.nearest))]
    Unknown {
        /// As it was given.
        name: String,
        /// A built-in module with a similar name.
        nearest: Option<String>,
    },
    /// An engine has looked further for it, in vain.
    #[error("there is no module `{name}`; {why}")]
    Absent {
        /// As it was given.
        name: String,
        /// What is missing, and how to get it.
        why: String,
    },
    /// It is one of Ansible's that wexec cannot run.
    #[error("`{name}` cannot run: {why}")]
    Unsupported {
        /// The module.
        name: String,
        /// The reason, and the way forward.
        why: String,
    },
    /// Its file cannot be read.
    #[error("cannot read the module {path}: {why}")]
    Unreadable {
        /// The file.
        path: String,
        /// The system's reason.
        why: String,
    },
    /// It is not a component with a manifest.
    #[error("{path} {why}")]
    Invalid {
        /// Its file or name.
        path: String,
        /// What is wrong with it.
        why: ReadError,
    },
    /// An `oci://` name is not well formed.
    #[error("{0}")]
    Reference(&'static str),
    /// A registry could not be reached, or refused.
    #[error("cannot {action} {reference}: {why}")]
    Registry {
        /// `pull` or `push to`.
        action: &'static str,
        /// The `oci://` name.
        reference: String,
        /// What went wrong.
        why: String,
    },
    /// It lacks a signature that the lock requires.
    #[error(
        "{path} {why}, and {} requires a signature by {}; get a copy with that signature",
        lock.display(), signers.join(" or ")
    )]
    Unsigned {
        /// Its file or name.
        path: String,
        /// What it has instead.
        why: String,
        /// The file that names the signers.
        lock: PathBuf,
        /// Their fingerprints.
        signers: Vec<String>,
    },
    /// Signing failed.
    #[error("cannot sign {path}: {why}")]
    CannotSign {
        /// The module's file or name.
        path: String,
        /// What went wrong.
        why: String,
    },
    /// The lock could not be read or written.
    #[error(transparent)]
    Lock(#[from] LockError),
}

impl ModuleError {
    /// Makes a [`ModuleError::Unreadable`] from an error or a text.
    pub fn unreadable(
        path: impl Into<String>,
        why: impl Into<Box<dyn std::error::Error + Send + Sync>>,
    ) -> ModuleError {
        let why = why.into();
        ModuleError::Unreadable {
            path: path.into(),
            why: why.downcast_ref().map_or_else(|| why.to_string(), reason),
        }
    }
}

fn hint(nearest: &Option<String>) -> String {
    match nearest {
        Some(name) => format!("did you mean `{name}`?"),
        None => "give the name of a built-in module or the path of a .wasm file".to_owned(),
    }
}

/// The system's reason without its number.
pub(crate) fn reason(error: &std::io::Error) -> String {
    error
        .to_string()
        .split(" (os error")
        .next()
        .unwrap_or_default()
        .to_owned()
}
