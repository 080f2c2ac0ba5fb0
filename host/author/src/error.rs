//! The reasons why a project cannot be started, built or tested.

use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

/// The result of starting or building a project.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The reason why a project could not be started, built or tested.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The name cannot be a module's.
    #[error("{name:?} cannot name a module: {reason}")]
    Name {
        /// The name as given.
        name: String,
        /// The rule that it breaks.
        reason: &'static str,
    },
    /// Something is where the new project would go.
    #[error("{} exists already, and is left as it is: choose another name, or move it away", .0.display())]
    Exists(PathBuf),
    /// The folder holds no project.
    #[error("{} is not a module's project, as it has no Cargo.toml or pyproject.toml: name the project's folder, or start one with `wexec new NAME`", .0.display())]
    NoProject(PathBuf),
    /// A file of the project, or what was built from it, is wrong.
    #[error("{}: {reason}", path.display())]
    Invalid {
        /// The file.
        path: PathBuf,
        /// The mistake, and what to do about it.
        reason: String,
    },
    /// The file of cases cannot be read as YAML, or a case in it is wrong.
    #[error(transparent)]
    CasesFile(#[from] wexec_vars::LoadError),
    /// A mapping in the file of cases has a key twice. The text says where.
    #[error("{0}")]
    DuplicateKey(String),
    /// A piece of the toolchain is not installed.
    #[error("{what} is missing. Install it with:\n    {install}")]
    Missing {
        /// The piece.
        what: String,
        /// The command that installs it.
        install: String,
    },
    /// A tool failed, and has said why on stderr.
    #[error("{tool} failed ({status}); see its messages above")]
    Tool {
        /// The program.
        tool: String,
        /// Its exit status.
        status: ExitStatus,
    },
    /// A file could not be read or written, or a program not started.
    #[error("{}: {cause}", path.display())]
    Io {
        /// The file or program.
        path: PathBuf,
        /// The system's error.
        #[source]
        cause: io::Error,
    },
}

impl Error {
    /// Returns a function for `map_err` that names the path.
    pub(crate) fn io(path: impl AsRef<Path>) -> impl FnOnce(io::Error) -> Self {
        let path = path.as_ref().to_owned();
        |cause| Self::Io { path, cause }
    }

    pub(crate) fn invalid(path: impl Into<PathBuf>, reason: impl ToString) -> Self {
        Self::Invalid {
            path: path.into(),
            reason: reason.to_string(),
        }
    }
}
