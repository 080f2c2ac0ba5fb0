//! The data of a playbook and of a task's result.

mod arguments;
mod error;
mod playbook;
mod result;
mod role;
mod settings;
mod tags;
mod task;

pub(crate) use self::arguments::{Arguments, RAW_PARAMS};
pub use self::error::Error;
pub use self::playbook::Playbook;
pub(crate) use self::playbook::{Block, Handler, Play, Prompt, RoleContributions, RoleUse, Step};
pub(crate) use self::result::{STREAMS, TaskError, TaskErrorKind, TaskResult, lines};
pub(crate) use self::role::Role;
pub use self::settings::Settings;
pub use self::task::Task;
pub(crate) use self::task::{Action, Keyword, Loop, LoopControl, Scope, Spanned, TaskKeywords};
