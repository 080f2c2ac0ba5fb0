//! Why a run cannot begin, or cannot go on for any host.

use wexec_client::{ApprovalError, ModuleError};
use wexec_inventory::PatternError;
use wexec_vars::yaml::Place;

use super::result::TaskError;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error(transparent)]
    Module(#[from] ModuleError),
    #[error("{0}")]
    Arguments(String),
    #[error(transparent)]
    Unapproved(#[from] ApprovalError),
    /// Ansible's modules that lack approval, and the lines that give it.
    #[error("{0}")]
    UnapprovedPython(String),
    #[error(transparent)]
    Pattern(#[from] PatternError),
    #[error(transparent)]
    Inventory(#[from] wexec_inventory::LoadError),
    #[error(transparent)]
    File(#[from] wexec_vars::LoadError),
    /// A playbook that is not well formed.
    #[error("{0}")]
    Syntax(String),
    /// What is well formed, and names something that wexec lacks.
    #[error("{0}")]
    Unsupported(String),
    /// What wexec lacks and the run is sure to reach, each with its places.
    #[error("this run cannot succeed, so no host was touched\n{}", .0.join("\n"))]
    Lacking(Vec<String>),
    /// Such as a role, a file or a handler.
    #[error("{0}")]
    Missing(String),
    /// Keywords that span hosts, each with its place, in a run of one slice.
    #[error(
        "each slice would apply the following on its own; give --per-slice to accept that, or run without --slice\n  {}",
        .0.join("\n  ")
    )]
    SpansSlices(Vec<String>),
}

impl Error {
    pub(crate) fn syntax(place: &Place, message: impl std::fmt::Display) -> Error {
        Error::Syntax(TaskError::new(message).at(Some(place)).message)
    }
}
