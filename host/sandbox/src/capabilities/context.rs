//! What every capability may use of its call.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::fmt::Display;
use std::io::{self, Read, Write};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::MutexGuard;
use rustix::fs::Stat;
use wexec_wire::{Done, Event, Level, Limits};

use crate::bindings::types::{Error, ErrorKind};
use crate::bindings::{HostError, Result, Stop};
use crate::call::{Activity, CallChannel, Control, Effect, Record, TICK, pieces};
use crate::targets::{Environment, Local, Target};

/// The call that an instance serves.
pub struct CallContext {
    pub control: Arc<Control>,
    pub channel: Arc<dyn CallChannel>,
    pub environment: Environment,
    pub check: bool,
    pub diff: bool,
    /// What has been moved outside the deadline. Moving it again counts, or a loop would never end.
    moved: RefCell<HashSet<TransferId>>,
    /// How long the guest has computed since its last host call.
    computed: Cell<Duration>,
}

/// The identity of some data that a host call moves.
#[derive(PartialEq, Eq, Hash)]
pub enum TransferId {
    /// A file of the target, by its device and inode.
    File(u64, u64),
    /// An item of the call's sources.
    Item(u32),
}

impl CallContext {
    /// Returns a context in check mode, without diffs.
    pub fn new(
        control: Arc<Control>,
        channel: Arc<dyn CallChannel>,
        environment: Environment,
    ) -> Self {
        CallContext {
            control,
            channel,
            environment,
            check: true,
            diff: false,
            moved: RefCell::default(),
            computed: Cell::default(),
        }
    }

    /// Returns the context of an instance that has no call yet. It is already stopped.
    pub fn idle(limits: &Limits) -> CallContext {
        let control = Control::new(limits.clone());
        control.cancel(true);
        let (task, target) = (Vec::new(), Box::new(Local));
        CallContext::new(
            control.into(),
            Arc::new(NoChannel),
            Environment { task, target },
        )
    }

    pub fn target(&self) -> &dyn Target {
        &*self.environment.target
    }

    pub fn record(&self) -> MutexGuard<'_, Record> {
        self.control.record.lock()
    }

    /// Comes before a program or request that may change something. Check mode cannot tell what
    /// that would be, so there it is only recorded, and the call is skipped.
    pub fn permit_unknown_change(
        &self,
        what: impl Display,
        effect: impl FnOnce() -> Effect,
    ) -> Result<()> {
        if self.check {
            let effect = effect();
            self.record().effect(effect);
            return Err(Stop::Skipped(what.to_string()).into());
        }
        Ok(())
    }

    /// Runs a host call under the watchdog's eye. Errors read "cannot `doing` `subject`: why".
    pub fn host_call<T>(
        &self,
        doing: &'static str,
        subject: impl Display,
        call: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        self.quick_host_call()?;
        self.control.enter(Activity::Host(doing));
        let outcome = call();
        self.control.enter(Activity::Guest);
        self.control.proceed()?;
        outcome.map_err(|error| error.while_doing(format_args!("{doing} {subject}")))
    }

    /// Notes a host call that cannot hang. It ends a stretch of computing.
    pub fn quick_host_call(&self) -> std::result::Result<(), Stop> {
        self.computed.set(Duration::ZERO);
        self.control.proceed()
    }

    /// Takes the rest of this host call off the deadline, the first time that this data moves.
    pub fn start_moving(&self, id: TransferId) {
        if self.moved.borrow_mut().insert(id) {
            self.control.enter(Activity::Moving);
        }
    }

    /// Starts moving a file, unless it is newer than the call. A module could make new files to
    /// move without end, so those count toward its deadline.
    pub fn start_moving_file(&self, stat: &Stat) {
        if stat.st_ctime <= crate::disk::now() - self.control.age().as_secs() as i64 {
            self.start_moving(TransferId::File(stat.st_dev, stat.st_ino));
        }
    }

    /// Counts a tick of the watchdog that found the guest computing.
    pub fn tick(&self) -> std::result::Result<(), Stop> {
        let limit = self.control.limits.compute;
        // The tick counts only afterwards, since the first may have passed in a host call.
        if self.computed.replace(self.computed.get() + TICK) >= limit {
            let what = format!("computed for more than {limit:?} without a host call");
            return Err(Stop::Limit("compute", what));
        }
        self.control.proceed()
    }

    /// Returns a message as events, with its secrets masked.
    pub fn log_events(&self, level: Level, message: &str) -> Vec<Event> {
        let masked = self.control.secrets().mask(message);
        let event = |piece: &str| Event::Log {
            level,
            message: piece.to_owned(),
        };
        pieces(&masked).map(event).collect()
    }

    /// Turns a failed host call into a value for the module, or into a trap.
    pub fn convert_error(&self, error: HostError) -> wasmtime::Result<Error> {
        match error {
            HostError::Error(error) => {
                self.record().denied |= error.kind == ErrorKind::Denied;
                Ok(error)
            }
            HostError::Stop(stop) => Err(self.control.stop(stop).into()),
        }
    }
}

pub struct NoChannel;

impl CallChannel for NoChannel {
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
