//! The host's side of `wit/`: the generated types and traits, and the types that they name.

mod error;

pub(crate) use self::error::denied;
pub use self::error::{HostError, Result, Stop};
pub use self::types::ErrorKind;
pub use self::wexec::module::{files, http, process, system, task, transfer, types};

wasmtime::component::bindgen!({
    world: "module",
    path: "wit",
    imports: { default: trappable },
    trappable_error_type: { "wexec:module/types.error" => crate::bindings::HostError },
    with: { "wexec:module/files.reader": crate::bindings::OpenFile },
});

/// A file that the module is reading. Holding it open keeps its inode number from being reused, so
/// that `stat` identifies it.
pub struct OpenFile {
    pub file: std::fs::File,
    pub stat: rustix::fs::Stat,
}
