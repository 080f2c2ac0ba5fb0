//! All that an instance starts with.

use std::collections::{BTreeMap, HashSet};
use std::fmt::Display;
use std::io::{self, Read, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use wasmtime::ResourceLimiter;
use wasmtime::component::{ResourceTable, ResourceTableError};
use wexec_manifest::{Bound, Checked, Manifest, Type};
use wexec_wire::{Done, Event, Level, Limits, Request};

use crate::bindings::types;
use crate::control::{Activity, Stop};
use crate::environment::Environment;
use crate::fault::{Fault, Result};
use crate::files::{Lock, Paths, Scratch};
use crate::transfer::Sources;
use crate::wasi::Wasi;
use crate::watchdog::{TICK, Watch};
use crate::{Control, Controller, report};

pub struct State {
    pub control: Arc<Control>,
    pub controller: Arc<dyn Controller>,
    pub check: bool,
    pub diff: bool,
    pub grants: Arc<Bound>,
    pub paths: Paths,
    pub scratch: Scratch,
    pub environment: Environment,
    /// The operator's commands that must accept a file's new content.
    pub validators: Vec<String>,
    pub sources: Sources,
    pub connections: crate::http::Connections,
    pub wasi: Wasi,
    pub table: ResourceTable,
    pub memory: Memory,
    pub logged: u64,
    pub kept_secret: u64,
    pub turn: Option<Lock>,
    /// How long the module will wait for a probe, if it has said so.
    pub probe_limit: Option<Duration>,
    /// The variables that the module has read by name, with their values.
    pub variables_read: BTreeMap<String, String>,
    /// What has been moved outside the deadline. Moving it again counts, or a loop would never end.
    moved: HashSet<Cargo>,
    computed: Duration,
}

#[derive(PartialEq, Eq, Hash)]
pub enum Cargo {
    File { device: u64, inode: u64 },
    Item(u32),
}

impl State {
    /// An instance starts with nothing: no grant, no controller and no time. WASI gives it clocks,
    /// random numbers, an empty stdin and captured output, and no file, socket, argument or variable.
    pub fn idle(limits: &Limits) -> State {
        let mut table = ResourceTable::new();
        table.set_max_capacity(limits.handles as usize);
        let control = Control::new(limits.clone());
        control.cancel(true);
        State {
            control: Arc::new(control),
            controller: Arc::new(Nobody),
            check: true,
            diff: false,
            paths: Paths::default(),
            grants: Arc::default(),
            scratch: Scratch::default(),
            environment: Environment::new(Vec::new()),
            validators: Vec::new(),
            sources: Sources::default(),
            connections: Default::default(),
            wasi: Wasi::new(limits),
            table,
            memory: Memory {
                limit: limits.memory,
                used: 0,
            },
            logged: 0,
            kept_secret: 0,
            turn: None,
            probe_limit: None,
            variables_read: BTreeMap::new(),
            moved: HashSet::new(),
            computed: Duration::ZERO,
        }
    }

    /// Gives the instance its one call, and the grants that are bound to that call's arguments.
    pub fn begin(
        &mut self,
        manifest: &Manifest,
        args: &Checked,
        request: Request,
        environment: Environment,
        watch: &Watch,
        scratch_parent: &Path,
    ) {
        let validators = args.of_type(manifest, &Type::Validate);
        self.control = watch.control.clone();
        self.controller = watch.controller.clone();
        (self.check, self.diff) = (request.check, request.diff);
        self.grants = manifest.bind(args, &environment).into();
        self.paths = Paths::bind(&self.grants, environment.rehearsal());
        self.paths.follows_links_out = request.is_built_in;
        self.scratch = Scratch::new(scratch_parent.to_owned());
        self.environment = environment;
        self.validators = validators.map(|(_, command)| command.to_owned()).collect();
        self.sources = Sources::new(request.sources, request.sinks);
    }

    /// Runs a host call under the watchdog's eye. Errors read "cannot `doing` `subject`: why".
    pub fn host_call<T>(
        &mut self,
        doing: &'static str,
        subject: impl Display,
        call: impl FnOnce(&mut State) -> Result<T>,
    ) -> Result<T> {
        self.quick_host_call()?;
        self.control.enter(Activity::Host(doing));
        let outcome = call(self);
        self.control.enter_guest();
        self.control.proceed()?;
        outcome.map_err(|fault| fault.while_doing(format_args!("{doing} {subject}")))
    }

    /// A host call that cannot hang. It ends a stretch of computing.
    pub fn quick_host_call(&mut self) -> std::result::Result<(), Stop> {
        self.computed = Duration::ZERO;
        self.control.proceed()
    }

    /// The rest of this host call is outside the deadline, the first time that `cargo` moves.
    pub fn start_moving(&mut self, cargo: Cargo) {
        if self.moved.insert(cargo) {
            self.control.enter(Activity::Moving);
        }
    }

    /// Called for each tick of the watchdog that finds the guest computing.
    pub fn tick(&mut self) -> std::result::Result<(), Stop> {
        let limit = self.control.limits.compute;
        if self.computed >= limit {
            let what = format!("computed for more than {limit:?} without a host call");
            return Err(Stop::limit("compute", what));
        }
        // Counted afterwards, since the first tick may have passed in a host call.
        self.computed += TICK;
        self.control.proceed()
    }

    pub fn conclude(&mut self, returned: wasmtime::Result<String>) -> Done {
        self.control
            .enter(Activity::Host("remove the scratch folder"));
        self.scratch.remove();
        self.turn = None;
        let printed = self.wasi.printed(&self.control.secrets());
        let limits = &self.control.limits;
        let outcome = match &returned {
            Ok(json) if json.len() as u64 > limits.result => {
                let size = Limits::show_size(limits.result);
                Err(Stop::limit(
                    "result",
                    format!("returned a result of more than {size}"),
                ))
            }
            Ok(json) => Ok(json.as_str()),
            Err(trap) => Err(self.explain(trap, &printed)),
        };
        if !printed.is_empty() {
            self.offer_log(Level::Debug, &printed);
        }
        report::of(&self.control, outcome)
    }

    fn explain(&self, trap: &wasmtime::Error, printed: &str) -> Stop {
        let limits = &self.control.limits;
        if let Some(stop) = trap.downcast_ref::<Stop>() {
            stop.clone()
        } else if let Some(ResourceTableError::Full) = trap.downcast_ref() {
            Stop::too_many_handles(limits)
        } else if self.wasi.is_flooded() {
            Stop::limit(
                "log",
                format!("printed more than {}", Limits::show_size(limits.log)),
            )
        } else if let Some(wasmtime::Trap::StackOverflow) = trap.downcast_ref() {
            Stop::Failed("overflowed its stack: its recursion is too deep".to_owned())
        } else if let Some(wasmtime::Trap::MemoryOutOfBounds) = trap.downcast_ref() {
            // Compilers keep a second stack in the guest's memory.
            Stop::Failed("reached outside its memory: its recursion may be too deep".to_owned())
        } else if let Some(wasmtime_wasi::I32Exit(status)) = trap.downcast_ref() {
            let how = if *status == 0 { "" } else { " with an error" };
            Stop::Failed(format!(
                "exited{how} and returned no result{}",
                last_words(printed)
            ))
        } else if let Some((_, panic)) = printed.rsplit_once("panicked at ") {
            let panic = panic.split("\nnote: run with").next().unwrap_or_default();
            Stop::Failed(format!(
                "panicked at {}",
                panic.trim().replacen('\n', " ", 1)
            ))
        } else {
            Stop::Failed(format!(
                "crashed: {}{}",
                trap.root_cause(),
                last_words(printed)
            ))
        }
    }
}

fn last_words(printed: &str) -> String {
    let line = printed.lines().rfind(|line| !line.trim().is_empty());
    line.map(|line| format!("; it printed: {line}"))
        .unwrap_or_default()
}

impl types::Host for State {
    fn convert_error(&mut self, fault: Fault) -> wasmtime::Result<types::Error> {
        match fault {
            Fault::Error(error) => {
                self.control.record.lock().denied |= error.kind == types::ErrorKind::Denied;
                Ok(error)
            }
            Fault::Stop(stop) => Err(self.control.stop(stop).into()),
        }
    }
}

struct Nobody;

impl Controller for Nobody {
    fn offer(&self, _: &Event) -> bool {
        false
    }

    fn fetch(&self, _: u32) -> Box<dyn Read + '_> {
        Box::new(io::empty())
    }

    fn send(&self, _: u32) -> Box<dyn Write + '_> {
        Box::new(io::sink())
    }

    fn finish(&self, _: Done) {}
}

/// One budget for all memories and tables of an instance.
pub struct Memory {
    limit: u64,
    used: u64,
}

impl Memory {
    fn grow(&mut self, bytes: usize) -> wasmtime::Result<bool> {
        self.used = self.used.saturating_add(bytes as u64);
        if self.used > self.limit {
            let what = format!(
                "asked for more than {} of memory",
                Limits::show_size(self.limit)
            );
            return Err(Stop::limit("memory", what).into());
        }
        Ok(true)
    }
}

impl ResourceLimiter for Memory {
    fn memory_growing(
        &mut self,
        from: usize,
        to: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.grow(to.saturating_sub(from))
    }

    fn table_growing(
        &mut self,
        from: usize,
        to: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.grow(to.saturating_sub(from).saturating_mul(size_of::<usize>()))
    }

    /// Each memory reserves gigabytes of address space, however small it is.
    fn memories(&self) -> usize {
        16
    }
}
