//! What can go wrong, each as one sentence.

use std::path::PathBuf;

use wexec_manifest::ReadError;

use crate::{ApprovalError, LockError};

/// A call that has no [`Report`](crate::Report). A module that runs and fails does have one.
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
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ModuleError {
    #[error("there is no module `{name}`; {}", hint(.nearest))]
    Unknown {
        name: String,
        nearest: Option<String>,
    },
    #[error("cannot read the module {path}: {why}")]
    Unreadable { path: String, why: String },
    #[error("{path} {why}")]
    Invalid { path: String, why: ReadError },
    /// An `oci://` name is not well formed.
    #[error("{0}")]
    Reference(&'static str),
    #[error("cannot {action} {reference}: {why}")]
    Registry {
        action: &'static str,
        reference: String,
        why: String,
    },
    #[error(
        "{path} {why}, and {} requires a signature by {}; get a copy with that signature",
        lock.display(), signers.join(" or ")
    )]
    Unsigned {
        path: String,
        why: String,
        lock: PathBuf,
        /// Their fingerprints.
        signers: Vec<String>,
    },
    #[error("cannot sign {path}: {why}")]
    CannotSign { path: String, why: String },
    #[error(transparent)]
    Lock(#[from] LockError),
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
