//! The capabilities: what a module can ask of the host, with one file or folder for each WIT
//! interface.
//!
//! Each has a state, which holds its grants, and a view, which lends it the call and what it needs
//! of other capabilities for the length of a host call. The view implements the interface.

/// Declares a view, and makes it the host of a WIT interface. Each field says where in the
/// [`State`] it is borrowed from. The view also gets the field `call`, and its file gets `link`.
macro_rules! capability {
    ($interface:ident => $view:ident($all:ident) { $($field:ident: $type:ty = $from:expr,)* }) => {
        pub struct $view<'a> {
            pub(super) call: &'a crate::capabilities::CallContext,
            $(pub(super) $field: $type,)*
        }

        impl $view<'_> {
            pub fn of($all: &mut crate::capabilities::State) -> $view<'_> {
                $view { call: &$all.call, $($field: $from,)* }
            }
        }

        impl wasmtime::component::HasData for $view<'static> {
            type Data<'a> = $view<'a>;
        }

        impl crate::bindings::types::Host for $view<'_> {
            fn convert_error(
                &mut self,
                error: HostError,
            ) -> wasmtime::Result<crate::bindings::types::Error> {
                self.call.convert_error(error)
            }
        }

        pub fn link(
            linker: &mut wasmtime::component::Linker<crate::capabilities::State>,
        ) -> wasmtime::Result<()> {
            crate::bindings::$interface::add_to_linker::<_, $view>(linker, $view::of)
        }
    };
}

mod context;
mod files;
mod http;
mod memory;
mod process;
mod system;
mod task;
#[cfg(test)]
mod tests;
mod transfer;
mod wasi;

use std::path::Path;

use wasmtime::component::{Linker, ResourceTable};
use wexec_manifest::Bound;
use wexec_wire::{Limits, Request};

pub use self::context::CallContext;
pub use self::transfer::KEPT;
use crate::bindings::types;
use crate::call::Activity;

/// All that an instance holds on the host's side.
pub struct State {
    pub call: CallContext,
    pub memory: memory::Memory,
    pub wasi: wasi::Wasi,
    /// The open handles of all capabilities.
    table: ResourceTable,
    files: files::FilesState,
    http: http::HttpState,
    process: process::ProcessState,
    system: system::SystemState,
    task: task::TaskState,
    transfer: transfer::TransferState,
}

impl State {
    /// Returns what an instance starts with, which is nothing: no grant, no controller and no time.
    /// WASI gives it clocks, random numbers, an empty stdin and captured output, and no file,
    /// socket, argument or variable.
    pub fn idle(limits: &Limits) -> State {
        let mut table = ResourceTable::new();
        table.set_max_capacity(limits.handles as usize);
        State {
            call: CallContext::idle(limits),
            memory: memory::Memory::new(limits.memory),
            wasi: wasi::Wasi::new(limits),
            table,
            files: Default::default(),
            http: Default::default(),
            process: Default::default(),
            system: Default::default(),
            task: Default::default(),
            transfer: Default::default(),
        }
    }

    /// Gives the instance its one call. Each capability takes its own part of the grants.
    pub fn begin(
        &mut self,
        call: CallContext,
        request: Request,
        mut grants: Bound,
        validators: Vec<String>,
        cache: &Path,
    ) {
        self.http.grant(&mut grants);
        self.process.grant(&mut grants);
        self.system.grant(&mut grants);
        self.transfer.grant(request.sources, request.sinks);
        let paths = files::Paths::bind(grants, call.target(), request.is_built_in);
        self.files = files::FilesState::new(paths, validators, cache);
        self.call = call;
    }

    /// Lets go of what another call may be waiting for, before the answer is sent.
    pub fn end(&mut self) {
        (self.call.control).enter(Activity::Host("remove the scratch folder"));
        self.files.scratch.remove();
        self.task.module_lock = None;
    }
}

/// Defines every import that a module may have.
pub fn link(linker: &mut Linker<State>) -> wasmtime::Result<()> {
    types::add_to_linker::<_, task::Task>(linker, task::Task::of)?;
    files::link(linker)?;
    http::link(linker)?;
    process::link(linker)?;
    system::link(linker)?;
    task::link(linker)?;
    transfer::link(linker)?;
    wasi::link(linker)
}

/// Whether one of the granted names, which may end in `*`, covers `name`.
fn is_granted(granted: &[String], name: &str) -> bool {
    let covers = |pattern: &String| match pattern.strip_suffix('*') {
        Some(start) => name.starts_with(start),
        None => pattern == name,
    };
    granted.iter().any(covers)
}
