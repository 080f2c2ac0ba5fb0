//! What can go wrong, each as one sentence.

use wexec_manifest::ReadError;

use crate::ApprovalError;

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
