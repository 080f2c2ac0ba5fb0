//! Why a run cannot begin, or cannot go on for any host.

use wexec_client::{ApprovalError, ModuleError};
use wexec_inventory::PatternError;
use wexec_vars::yaml::Span;

use super::task_error::TaskError;

/// Why a run cannot begin, or cannot go on for any host.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A module cannot be found or loaded.
    #[error(transparent)]
    Module(#[from] ModuleError),
    /// The arguments of a single task are wrong.
    #[error("{0}")]
    Arguments(TaskError),
    /// A component lacks approval.
    #[error(transparent)]
    Unapproved(#[from] ApprovalError),
    /// Ansible's modules that lack approval, and the lines that give it.
    #[error("{0}")]
    UnapprovedPython(String),
    /// A host pattern is wrong.
    #[error(transparent)]
    Pattern(#[from] PatternError),
    /// The inventory cannot be read or changed.
    #[error(transparent)]
    Inventory(#[from] wexec_inventory::LoadError),
    /// A file cannot be read or parsed.
    #[error(transparent)]
    File(#[from] wexec_vars::LoadError),
    /// A playbook that is not well formed.
    #[error("{0}")]
    Syntax(TaskError),
    /// What is well formed, and names something that wexec lacks.
    #[error("{0}")]
    Unsupported(TaskError),
    /// What wexec lacks and the run is sure to reach, each with its places.
    #[error("this run cannot succeed, so no host was touched\n{}", .0.join("\n"))]
    Blocked(Vec<String>),
    /// A role, a file or a handler that does not exist.
    #[error("{0}")]
    Missing(TaskError),
    /// Keywords that span hosts, each with its place, in a run of one slice.
    #[error(
        "each slice would apply the following on its own; give --per-slice to accept that, or run without --slice\n  {}",
        .0.join("\n  ")
    )]
    SpansSlices(Vec<String>),
}

impl Error {
    pub(crate) fn syntax(place: &Span, message: impl Into<String>) -> Error {
        Error::Syntax(TaskError::new(message).at(Some(place)))
    }
}
