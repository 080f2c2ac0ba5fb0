//! Instances: loading components, running a call in one, and keeping its time.

mod instance;
mod outcome;
mod pool;
mod watchdog;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use wasmtime::component::Component;
use wexec_manifest::{Manifest, Map, Type};
use wexec_wire::{Done, Request};

pub use self::pool::Loaded;
use self::pool::Pool;
use self::watchdog::Watchdog;
use crate::call::{Activity, CallChannel, Control};
use crate::capabilities::CallContext;
use crate::targets::{Environment, Local, Target};

/// The runtime that all calls of an agent share.
pub struct Sandbox {
    pool: Arc<Pool>,
    watchdog: Watchdog,
    scratch_parent: PathBuf,
}

impl Sandbox {
    /// The stack that a thread needs for [`Sandbox::run`].
    pub const THREAD_STACK: usize = 4 * wexec_common::GUEST_STACK;

    /// Starts a sandbox. Scratch folders are made in `scratch_parent`, which must be private.
    pub fn new(scratch_parent: PathBuf) -> io::Result<Sandbox> {
        let pool = Arc::new(Pool::new());
        Ok(Sandbox {
            watchdog: Watchdog::start(pool.clone())?,
            pool,
            scratch_parent,
        })
    }

    /// Maps a compiled component into memory.
    ///
    /// # Safety
    /// The file is native code. It must be what wasmtime compiled with [`config`](crate::config), and nobody may
    /// write to it while it is loaded.
    pub unsafe fn load(&self, path: &Path) -> wasmtime::Result<Loaded> {
        // SAFETY: the caller vouches for the file.
        self.pool
            .load(|engine| unsafe { Component::deserialize_file(engine, path) })
    }

    /// Loads a compiled component from memory.
    ///
    /// # Safety
    /// The bytes are native code. They must be what wasmtime compiled with [`config`](crate::config).
    pub unsafe fn load_bytes(&self, compiled: &[u8]) -> wasmtime::Result<Loaded> {
        // SAFETY: the caller vouches for the bytes.
        self.pool
            .load(|engine| unsafe { Component::deserialize(engine, compiled) })
    }

    /// Runs the call on this thread, and reports it through [`CallChannel::finish`].
    pub fn run(
        &self,
        module: &Loaded,
        manifest: &Manifest,
        request: Request,
        control: &Arc<Control>,
        channel: Arc<dyn CallChannel>,
    ) {
        self.run_on(Box::new(Local), module, manifest, request, control, channel);
    }

    /// Runs the call as [`Sandbox::run`] does, but on another target, such as a mock.
    pub fn run_on(
        &self,
        target: Box<dyn Target>,
        module: &Loaded,
        manifest: &Manifest,
        mut request: Request,
        control: &Arc<Control>,
        channel: Arc<dyn CallChannel>,
    ) {
        let task = std::mem::take(&mut request.env);
        let environment = Environment { task, target };
        let fail = |message: String| channel.finish(Done::failed(&message));
        let args = serde_json::from_str::<Map>(&request.args)
            .map_err(|error| error.to_string())
            .and_then(|given| manifest.check(&given, Some(&environment)).map_err(|e| e.0));
        let args = match args {
            Ok(args) => args,
            Err(message) => return fail(message),
        };
        let mut instance = match self.pool.instance(module, &control.limits) {
            Ok(instance) => instance,
            Err(error) => return fail(format!("cannot make an instance: {error:#}")),
        };
        control.begin(manifest, args.secrets.clone());
        // Binding opens folders, and that can hang like any host call.
        let watch = self.watchdog.watch(control, &channel);
        let json = serde_json::to_string(&args.values).expect("JSON values can be written");
        let grants = manifest.bind(&args, &environment);
        let validators = args.of_type(manifest, &Type::Validate);
        let validators = validators.map(|(_, command)| command.to_owned()).collect();
        let mut call = CallContext::new(control.clone(), channel, environment);
        (call.check, call.diff) = (request.check, request.diff);
        (instance.state()).begin(call, request, grants, validators, &self.scratch_parent);
        control.enter(Activity::Guest);
        let returned = instance.run(&json);
        watch.finish(outcome::conclude(instance.state(), returned));
        drop((instance, watch));
        self.pool.make_spare(module, &control.limits);
    }
}
