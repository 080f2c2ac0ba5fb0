//! The host side of `wit/`.

wasmtime::component::bindgen!({
    world: "module",
    path: "wit",
    imports: { default: trappable },
    trappable_error_type: { "wexec:module/types.error" => crate::fault::Fault },
    with: { "wexec:module/files.reader": crate::files::OpenFile },
});

pub use wexec::module::{files, http, process, system, task, transfer, types};
