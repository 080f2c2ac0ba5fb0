//! Exit statuses.

use wexec_client::{ApprovalError, LockError, ModuleError};
use wexec_inventory::{LoadError, PatternError};
use wexec_play::{Error, Summary};

use crate::check::WouldFail;
use crate::settings::WrongFlag;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Exit {
    Success = 0,
    Other = 1,
    FailedOrMistyped = 2,
    UnreachableOrUnparsed = 4,
    Interrupted = 130,
}

/// An error whose secrets are masked, and the status that it called for.
#[derive(Debug)]
pub struct Masked(pub String, pub Exit);

impl std::fmt::Display for Masked {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Masked {}

impl Exit {
    pub fn for_summary(summary: &Summary) -> Self {
        if summary.unreachable > 0 {
            Self::UnreachableOrUnparsed
        } else if summary.failed > 0 {
            Self::FailedOrMistyped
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
        } else if error.is::<WouldFail>() {
            Self::UnreachableOrUnparsed
        } else if let Some(error) = error.downcast_ref() {
            match error {
                Error::Module(error) => Self::for_module(error),
                Error::Unapproved(ApprovalError::Lock(error)) => Self::for_lock(error),
                Error::Arguments(_) | Error::Unapproved(_) | Error::Pattern(_) => {
                    Self::FailedOrMistyped
                }
                Error::SpansSlices(_) | Error::UnapprovedPython(_) | Error::Lacking(_) => {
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
        } else if error
            .downcast_ref()
            .is_some_and(wexec_vars::LoadError::is_syntax)
        {
            Self::UnreachableOrUnparsed
        } else if error.is::<PatternError>() || error.is::<WrongFlag>() {
            Self::FailedOrMistyped
        } else {
            Self::Other
        }
    }
}
