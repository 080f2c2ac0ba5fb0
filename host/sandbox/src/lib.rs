//! Runs one call of a module in one new WebAssembly instance, within the call's grants and limits.
//!
//! Each capability is one module of this crate. Nothing here knows of SSH: the caller supplies a
//! [`Controller`] that carries events and files.

mod accounts;
mod bindings;
mod control;
mod diff;
mod environment;
mod fault;
mod files;
mod http;
mod instance;
mod kept;
mod name_service;
mod process;
mod record;
pub mod rehearsal;
mod report;
mod runtime;
mod state;
mod survey;
mod system;
mod task;
mod time_zone;
mod transfer;
mod wasi;
mod watchdog;

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use wasmtime::component::Component;
use wexec_manifest::{Manifest, Map};
use wexec_wire::{Done, Event, Request};

pub use accounts::{Account, account, is_current_user, is_deleted_user};
pub use control::Control;
pub use files::{NOTE, draft_in_cache, notes_in, remove_tree, settle_note};
pub use kept::KEPT;
pub use name_service::restrict_name_services;
pub use runtime::Loaded;
pub use wexec_common::{
    Platform, SHARED_FOLDERS, cache, config, private_folder, private_folder_at, private_folders,
    reason,
};

use crate::environment::Environment;
use crate::runtime::Runtime;
use crate::watchdog::Watchdog;

/// The far end of a call.
pub trait Controller: Send + Sync {
    /// Sends an event if the controller has room for it, and never waits.
    fn offer(&self, event: &Event) -> bool;
    /// The bytes of an item of the call's sources. Reading fails once the call is stopped.
    fn fetch(&self, item: u32) -> Box<dyn Read + '_>;
    /// Several items, one after another. Over a link this takes one round trip.
    /// `None` where there is nothing to gain.
    fn fetch_all(&self, _items: Vec<u32>) -> Option<Box<dyn Read + '_>> {
        None
    }
    /// A way to one of the call's sinks. `flush` completes the file.
    fn send(&self, sink: u32) -> Box<dyn Write + '_>;
    /// Called once: by the call's own thread or, if that is stuck, by the watchdog.
    fn finish(&self, done: Done);
}

pub struct Sandbox {
    runtime: Arc<Runtime>,
    watchdog: Watchdog,
    scratch_parent: PathBuf,
}

impl Sandbox {
    /// The stack that a thread needs for [`Sandbox::run`].
    pub const THREAD_STACK: usize = 4 * wexec_common::GUEST_STACK;

    /// Scratch folders are made in `scratch_parent`, which must be private.
    pub fn new(scratch_parent: PathBuf) -> io::Result<Sandbox> {
        let runtime = Arc::new(Runtime::new());
        Ok(Sandbox {
            watchdog: Watchdog::start(runtime.clone())?,
            runtime,
            scratch_parent,
        })
    }

    /// Maps a compiled component into memory.
    ///
    /// # Safety
    /// The file is native code. It must be what wasmtime compiled with [`config`], and nobody may
    /// write to it while it is loaded.
    pub unsafe fn load(&self, path: &Path) -> wasmtime::Result<Loaded> {
        // SAFETY: the caller vouches for the file.
        self.runtime
            .load(|engine| unsafe { Component::deserialize_file(engine, path) })
    }

    /// # Safety
    /// The bytes are native code. They must be what wasmtime compiled with [`config`].
    pub unsafe fn load_bytes(&self, compiled: &[u8]) -> wasmtime::Result<Loaded> {
        // SAFETY: the caller vouches for the bytes.
        self.runtime
            .load(|engine| unsafe { Component::deserialize(engine, compiled) })
    }

    /// Runs the call on this thread, and reports it through [`Controller::finish`].
    pub fn run(
        &self,
        module: &Loaded,
        manifest: &Manifest,
        request: Request,
        control: &Arc<Control>,
        controller: Arc<dyn Controller>,
    ) {
        let environment = Environment::new(request.env.clone());
        self.run_in(environment, module, manifest, request, control, controller);
    }

    /// As [`Sandbox::run`], but the call finds the rehearsal in place of this machine.
    #[cfg(feature = "rehearsal")]
    pub fn rehearse(
        &self,
        module: &Loaded,
        manifest: &Manifest,
        request: Request,
        control: &Arc<Control>,
        controller: Arc<dyn Controller>,
        rehearsal: rehearsal::Rehearsal,
    ) {
        let environment = Environment::rehearsed(&request.env, rehearsal);
        self.run_in(environment, module, manifest, request, control, controller);
    }

    fn run_in(
        &self,
        environment: Environment,
        module: &Loaded,
        manifest: &Manifest,
        request: Request,
        control: &Arc<Control>,
        controller: Arc<dyn Controller>,
    ) {
        let args = serde_json::from_str::<Map>(&request.args)
            .map_err(|error| error.to_string())
            .and_then(|given| manifest.check(&given, Some(&environment)).map_err(|e| e.0));
        let args = match args {
            Ok(args) => args,
            Err(message) => return controller.finish(Done::failed(&message)),
        };
        let mut instance = match self.runtime.instance(module, &control.limits) {
            Ok(instance) => instance,
            Err(error) => {
                return controller
                    .finish(Done::failed(&format!("cannot make an instance: {error:#}")));
            }
        };
        control.begin(manifest, args.secrets.clone());
        // Binding opens folders, and that can hang like any host call.
        let watch = self.watchdog.watch(control, &controller);
        let json = serde_json::to_string(&args.values).expect("JSON values can be written");
        instance.state().begin(
            manifest,
            &args,
            request,
            environment,
            &watch,
            &self.scratch_parent,
        );
        control.enter_guest();
        let returned = instance.run(&json);
        watch.finish(instance.state().conclude(returned));
        drop((instance, watch));
        self.runtime.make_spare(module, &control.limits);
    }
}
