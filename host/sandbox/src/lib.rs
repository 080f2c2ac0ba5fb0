//! Runs one call of a module in one new WebAssembly instance, within the call's grants and limits.
//!
//! Start with [`Sandbox::run`]. Nothing here knows of SSH: the caller supplies a [`CallChannel`]
//! that carries events and files, and a [`Control`] with which it can cancel the call.
//!
//! The folders are layers, and each uses only those that come before it:
//!
//! | layer | what it holds |
//! |---|---|
//! | `bindings` | The types of `wit/`, and the errors of host calls. |
//! | `call` | One call's clocks, effects and result. |
//! | `disk` | Files and folders, reached through handles. It knows nothing of grants. |
//! | `targets` | Programs, servers and accounts: this machine's, or those of a mock for tests. |
//! | `capabilities` | One state for each WIT interface. Grants and check mode are applied here. |
//! | `runtime` | Instances, their pool and the watchdog. |
//!
//! Outside the call's scratch folder, every change to a file is a `Mutation` that passes through
//! `Files::apply`. Every program that a call asks for passes through `Process::start` to the
//! target's `Spawner`. Both record an `Effect`.

#![warn(missing_docs)]

mod bindings;
mod call;
mod capabilities;
mod disk;
mod runtime;
mod targets;

pub use call::{CallChannel, Control};
pub use capabilities::KEPT;
pub use disk::{NOTE, clean_up_note, draft_in_cache, notes_in, remove_tree};
pub use runtime::{Loaded, Sandbox};
pub use targets::local::accounts::{Account, account, is_current_user, is_deleted_user};
pub use targets::local::name_service::restrict_name_services;
#[cfg(any(test, feature = "mock"))]
pub use targets::mock;
pub use wexec_common::{
    Platform, SHARED_FOLDERS, cache, config, private_folder, private_folder_at, private_folders,
    reason,
};
