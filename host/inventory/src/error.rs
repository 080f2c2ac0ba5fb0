//! Why an inventory could not be loaded.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error("there is no inventory file {0}; for a single host, add a comma: -i {0},")]
    Missing(String),
    #[error("cannot read the inventory {}: {reason}", path.display())]
    Unreadable { path: PathBuf, reason: io::Error },
    /// `place` is the file and, where there is one, the line.
    #[error("{place}: {problem}")]
    Syntax { place: String, problem: String },
    #[error("the inventory script {} {problem}", path.display())]
    Script { path: PathBuf, problem: String },
    #[error("in the inventory {}: {problem}", path.display())]
    Plugin { path: PathBuf, problem: String },
    #[error("there is no inventory, and the setting unparsed_is_failed is on; give one with -i")]
    NoSource,
    #[error("in the list of hosts, {0}")]
    List(String),
    /// A host or a group that was to be added during a run.
    #[error("{0}")]
    Addition(String),
    #[error(transparent)]
    File(#[from] Arc<wexec_vars::LoadError>),
}

impl LoadError {
    /// Whether a file was read and is wrong.
    pub fn is_syntax(&self) -> bool {
        match self {
            Self::Syntax { .. } => true,
            Self::File(error) => error.is_syntax(),
            _ => false,
        }
    }

    pub(crate) fn syntax(place: impl ToString, problem: impl Into<String>) -> Self {
        Self::Syntax {
            place: place.to_string(),
            problem: problem.into(),
        }
    }

    pub(crate) fn unreadable(path: &Path) -> impl Fn(io::Error) -> Self {
        |reason| Self::Unreadable {
            path: path.into(),
            reason,
        }
    }
}

impl From<wexec_vars::LoadError> for LoadError {
    fn from(error: wexec_vars::LoadError) -> Self {
        Self::File(error.into())
    }
}
