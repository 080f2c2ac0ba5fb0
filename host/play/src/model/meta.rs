//! The actions of `meta`.

use std::str::FromStr;

use super::task_error::{Result, TaskError, fail};

/// What a `meta` task does.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum MetaAction {
    Noop,
    FlushHandlers,
    EndPlay,
    EndBatch,
    EndHost,
    EndRole,
    ClearFacts,
    ClearHostErrors,
    RefreshInventory,
    ResetConnection,
}

impl MetaAction {
    /// The parameter that names the action.
    pub const PARAMETER: &str = "free_form";

    const ALL: [(&str, MetaAction); 10] = [
        ("noop", Self::Noop),
        ("flush_handlers", Self::FlushHandlers),
        ("end_play", Self::EndPlay),
        ("end_batch", Self::EndBatch),
        ("end_host", Self::EndHost),
        ("end_role", Self::EndRole),
        ("clear_facts", Self::ClearFacts),
        ("clear_host_errors", Self::ClearHostErrors),
        ("refresh_inventory", Self::RefreshInventory),
        ("reset_connection", Self::ResetConnection),
    ];

    /// Returns whether it keeps a host from the tasks that follow.
    pub fn ends_something(self) -> bool {
        matches!(
            self,
            Self::EndPlay | Self::EndBatch | Self::EndHost | Self::EndRole
        )
    }
}

impl FromStr for MetaAction {
    type Err = TaskError;

    fn from_str(name: &str) -> Result<Self> {
        if let Some((_, action)) = Self::ALL.iter().find(|(known, _)| *known == name) {
            return Ok(*action);
        }
        let known = Self::ALL.map(|(name, _)| name).join(", ");
        fail!("meta takes one of {known}, not '{name}'")
    }
}
