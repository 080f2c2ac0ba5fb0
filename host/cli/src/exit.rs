//! Exit statuses.

use wexec_client::ModuleError;
use wexec_inventory::{LoadError, PatternError};
use wexec_play::{Summary, TaskError};

use crate::flags::WrongLimits;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Exit {
    Success = 0,
    Other = 1,
    FailedOrMistyped = 2,
    UnreachableOrUnparsed = 4,
    Interrupted = 130,
}

impl Exit {
    pub fn for_summary(summary: Summary) -> Self {
        if summary.unreachable > 0 {
            Self::UnreachableOrUnparsed
        } else if summary.failed > 0 {
            Self::FailedOrMistyped
        } else {
            Self::Success
        }
    }

    pub fn for_error(error: &anyhow::Error) -> Self {
        if let Some(error) = error.downcast_ref() {
            match error {
                TaskError::Module(ModuleError::Invalid { .. }) => Self::UnreachableOrUnparsed,
                TaskError::Module(ModuleError::Unreadable { .. }) => Self::Other,
                _ => Self::FailedOrMistyped,
            }
        } else if let Some(error) = error.downcast_ref() {
            match error {
                LoadError::Syntax { .. } | LoadError::Unsupported { .. } => {
                    Self::UnreachableOrUnparsed
                }
                LoadError::Missing(_) | LoadError::Unreadable { .. } => Self::Other,
                LoadError::List(_) => Self::FailedOrMistyped,
            }
        } else if error.is::<PatternError>() || error.is::<WrongLimits>() {
            Self::FailedOrMistyped
        } else {
            Self::Other
        }
    }
}
