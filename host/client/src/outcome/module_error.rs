//! Why a module cannot be loaded, or is not approved.

use std::path::PathBuf;

use wexec_manifest::{Digest, Grant, ReadError};

use crate::support::Cause;

/// Why a module could not be found, loaded or shared.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ModuleError {
    /// No built-in module has this name.
    #[error("there is no module `{name}`; {}", hint(.nearest))]
    Unknown {
        /// The name as it was given.
        name: String,
        /// A built-in module with a similar name.
        nearest: Option<String>,
    },
    /// No module has this name, and an engine found none on its search path either.
    #[error("there is no module `{name}`; {why}")]
    Absent {
        /// The name as it was given.
        name: String,
        /// What is missing, and how to get it.
        why: String,
    },
    /// The module is one of Ansible's, and wexec cannot run it.
    #[error("`{name}` cannot run: {why}")]
    Unsupported {
        /// The module.
        name: String,
        /// The reason, and the way forward.
        why: String,
    },
    /// Its file cannot be read.
    #[error("cannot read the module {path}: {source}")]
    Unreadable {
        /// The file.
        path: String,
        /// What went wrong.
        source: Cause,
    },
    /// The file is not a component with a manifest.
    #[error("{path} {why}")]
    Invalid {
        /// Its file or name.
        path: String,
        /// What is wrong with it.
        #[source]
        why: ReadError,
    },
    /// An `oci://` name is not well formed.
    #[error("{0}")]
    Reference(&'static str),
    /// A registry could not be reached, or refused.
    #[error("cannot {action} {reference}: {source}")]
    Registry {
        /// What was tried: `pull` or `push to`.
        action: &'static str,
        /// The `oci://` name.
        reference: String,
        /// What went wrong.
        source: Cause,
    },
    /// The module lacks a signature that the lock requires.
    #[error(
        "{path} {why}, and {} requires a signature by {}; get a copy with that signature",
        lock.display(), signers.join(" or ")
    )]
    Unsigned {
        /// Its file or name.
        path: String,
        /// The state of its signature.
        why: String,
        /// The file that names the signers.
        lock: PathBuf,
        /// The signers' fingerprints.
        signers: Vec<String>,
    },
    /// Signing failed.
    #[error("cannot sign {path}: {source}")]
    CannotSign {
        /// The module's file or name.
        path: String,
        /// What went wrong.
        source: Cause,
    },
    /// The lock could not be read or written.
    #[error(transparent)]
    Lock(#[from] LockError),
}

impl ModuleError {
    /// Makes a [`ModuleError::Unreadable`] from an error or a text.
    pub fn unreadable(path: impl Into<String>, why: impl Into<Cause>) -> ModuleError {
        let (path, source) = (path.into(), why.into());
        ModuleError::Unreadable { path, source }
    }
}

fn hint(nearest: &Option<String>) -> String {
    match nearest {
        Some(name) => format!("did you mean `{name}`?"),
        None => "give the name of a built-in module or the path of a .wasm file".to_owned(),
    }
}

/// Why a call was held back. Nothing of it has been sent.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ApprovalError {
    /// The approver said no, or there is none.
    #[error(
        "{path} is not approved to:\n{}To approve it, run: wexec trust {}",
        list(.described), shell_word(.path)
    )]
    Refused {
        /// The module's file, or its `oci://` name.
        path: String,
        /// The digest of the component.
        digest: Digest,
        /// What needs approval.
        grants: Vec<Grant>,
        /// Each of `grants` in plain words.
        described: Vec<String>,
    },
    /// The lock could not be read.
    #[error(transparent)]
    Lock(#[from] LockError),
}

fn list(lines: &[String]) -> String {
    lines.iter().map(|line| format!("  - {line}\n")).collect()
}

fn shell_word(path: &str) -> String {
    let here = if path.starts_with('-') { "./" } else { "" };
    let path = format!("{here}{path}");
    // Only a NUL cannot be quoted, and no file has one in its name.
    shlex::try_quote(&path).unwrap_or_default().into_owned()
}

/// What is wrong with a [`Lock`](crate::Lock)'s file.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum LockError {
    /// It cannot be read or written.
    #[error("cannot use {path}: {source}")]
    Unusable {
        /// The file, or its folder.
        path: PathBuf,
        /// The system's error.
        source: Cause,
    },
    /// Its content is faulty.
    #[error("{path} {source}")]
    Invalid {
        /// The file.
        path: PathBuf,
        /// The fault, and what to do about it.
        source: Cause,
    },
}
