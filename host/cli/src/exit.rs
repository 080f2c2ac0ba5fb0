//! Exit statuses.

use wexec_client::{ApprovalError, LockError, ModuleError};
use wexec_inventory::{LoadError, PatternError};
use wexec_play::{Checker, Error, Summary};

use crate::display::counted;

/// The exit status of the program. The numbers are Ansible's.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Exit {
    Success = 0,
    Other = 1,
    /// A task failed, or the command line is wrong.
    FailedOrMistyped = 2,
    /// Something changed, or would have, under `--fail-on-change`.
    Changed = 3,
    /// A host could not be reached, or a file could not be parsed.
    UnreachableOrUnparsed = 4,
    Interrupted = 130,
}

/// A flag or an environment variable whose value cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct UsageError(pub String);

/// The number of problems that `--syntax-check` found.
#[derive(Debug, thiserror::Error)]
#[error("the check found {}", counted(*.0, "problem"))]
pub struct CheckFailed(pub usize);

/// The message of an error with its secrets masked, and the exit status of that error. It has no
/// source, which would show the secrets.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Masked(pub String, pub Exit);

/// Masks the secrets that the engine knows in an error's message.
pub fn masked(error: anyhow::Error, checker: &Checker) -> anyhow::Error {
    Masked(checker.mask(&error.to_string()), Exit::for_error(&error)).into()
}

impl Exit {
    pub fn for_summary(summary: &Summary, fails_on_change: bool) -> Self {
        if summary.unreachable > 0 {
            Self::UnreachableOrUnparsed
        } else if summary.failed > 0 {
            Self::FailedOrMistyped
        } else if fails_on_change && summary.hosts.values().any(|counts| counts.changed > 0) {
            Self::Changed
        } else {
            Self::Success
        }
    }

    fn for_module(error: &ModuleError) -> Self {
        match error {
            ModuleError::Invalid { .. } => Self::UnreachableOrUnparsed,
            ModuleError::Unreadable { .. }
            | ModuleError::Registry { .. }
            | ModuleError::CannotSign { .. } => Self::Other,
            ModuleError::Lock(error) => Self::for_lock(error),
            _ => Self::FailedOrMistyped,
        }
    }

    fn for_lock(error: &LockError) -> Self {
        match error {
            LockError::Invalid { .. } => Self::UnreachableOrUnparsed,
            _ => Self::Other,
        }
    }

    pub fn for_error(error: &anyhow::Error) -> Self {
        if let Some(Masked(_, exit)) = error.downcast_ref() {
            *exit
        } else if let Some(wexec_author::Error::Name { .. }) = error.downcast_ref() {
            Self::FailedOrMistyped
        } else if error.is::<CheckFailed>() {
            Self::UnreachableOrUnparsed
        } else if let Some(error) = error.downcast_ref() {
            match error {
                Error::Module(error) => Self::for_module(error),
                Error::Unapproved(ApprovalError::Lock(error)) => Self::for_lock(error),
                Error::Arguments(_) | Error::Unapproved(_) | Error::Pattern(_) => {
                    Self::FailedOrMistyped
                }
                Error::SpansSlices(_) | Error::UnapprovedPython(_) | Error::Blocked(_) => {
                    Self::FailedOrMistyped
                }
                Error::Syntax(_) | Error::Unsupported(_) => Self::UnreachableOrUnparsed,
                Error::File(error) if error.is_syntax() => Self::UnreachableOrUnparsed,
                Error::Inventory(error) if error.is_syntax() => Self::UnreachableOrUnparsed,
                _ => Self::Other,
            }
        } else if let Some(error) = error.downcast_ref() {
            Self::for_module(error)
        } else if let Some(error) = error.downcast_ref() {
            Self::for_lock(error)
        } else if let Some(error) = error.downcast_ref() {
            match error {
                LoadError::List(_) => Self::FailedOrMistyped,
                _ if error.is_syntax() => Self::UnreachableOrUnparsed,
                _ => Self::Other,
            }
        } else if (error.downcast_ref()).is_some_and(wexec_vars::LoadError::is_syntax) {
            Self::UnreachableOrUnparsed
        } else if error.is::<PatternError>() || error.is::<UsageError>() {
            Self::FailedOrMistyped
        } else {
            Self::Other
        }
    }
}
