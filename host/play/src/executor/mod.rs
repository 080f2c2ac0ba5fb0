//! Running tasks and plays.

mod batch;
mod handlers;
mod host_states;
mod hosts;
mod include;
mod loops;
mod meta;
mod play;
mod recovery;
mod send_ahead;
mod task;
mod updates;
mod vars_files;

pub(crate) use self::host_states::HostStates;
pub(crate) use self::include::{IMPORT_ROLE, IMPORT_TASKS, INCLUDE_ROLE, INCLUDE_TASKS};
pub(crate) use self::loops::Items;
pub(crate) use self::meta::{META, check_meta};
pub(crate) use self::send_ahead::Pipelines;
