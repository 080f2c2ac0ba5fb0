//! The data of a playbook and of a task's result.

mod action;
mod arguments;
mod connection;
mod error;
mod keywords;
mod meta;
mod playbook;
mod result;
mod role;
mod scope;
mod selection;
mod settings;
mod task;
mod task_error;
mod updates;
mod values;

pub(crate) use self::action::{
    Action, ActionSpec, ActionSpecs, Content, Control, DiffShape, InputFile, Sets, is_among,
    is_built_in,
};
pub(crate) use self::arguments::RAW_PARAMS;
pub(crate) use self::connection::is_connection_variable;
pub use self::connection::{Connection, ConnectionDefaults, UnknownConnection};
pub use self::error::Error;
pub(crate) use self::keywords::{Keyword, Loop, LoopControl, TaskKeywords};
pub(crate) use self::meta::MetaAction;
pub use self::playbook::Playbook;
pub(crate) use self::playbook::{Block, Handler, Play, Prompt, RoleContributions, RoleUse, Step};
pub use self::result::Status;
pub(crate) use self::result::{STREAMS, TaskResult, lines};
pub(crate) use self::role::Role;
pub(crate) use self::scope::Scope;
pub use self::settings::Settings;
pub use self::task::Task;
pub(crate) use self::task::{Spanned, is_gather_facts};
pub(crate) use self::task_error::{Result, fail};
pub use self::task_error::{TaskError, TaskErrorKind};
pub(crate) use self::updates::{FACTS_GATHERED, InventoryUpdate, VarUpdate};
pub(crate) use self::values::{
    Take, as_data, map_of, plain_text, require_name, seconds, texts_of, words_in,
};
