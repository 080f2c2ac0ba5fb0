//! Telling how long the work around calls takes.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use crate::Client;

/// Work that comes before calls can run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Phase {
    /// An SSH login.
    Login,
    /// Starting an agent that the target has, after a login or a step such as sudo.
    StartAgent,
    /// The same, where the agent had to be sent first.
    ShipAgent,
    /// Compiling a component that no cache has.
    Compile,
    /// Sending a compiled component.
    ShipComponent,
}

type Listener = Box<dyn Fn(Phase, Instant) + Send + Sync>;

/// Reads no clock until it has a listener.
#[derive(Default, Clone)]
pub(crate) struct Stopwatch(Arc<OnceLock<Listener>>);

/// Tells the listener when it is dropped.
pub(crate) struct Lap<'a> {
    phase: Phase,
    running: Option<(&'a Listener, Instant)>,
}

impl Stopwatch {
    pub fn start(&self, phase: Phase) -> Lap<'_> {
        let running = self.0.get().map(|listener| (listener, Instant::now()));
        Lap { phase, running }
    }
}

impl Lap<'_> {
    pub fn rename(&mut self, phase: Phase) {
        self.phase = phase;
    }
}

impl Drop for Lap<'_> {
    fn drop(&mut self) {
        if let Some((listener, began)) = self.running {
            listener(self.phase, began);
        }
    }
}

impl Client {
    /// Calls `listener` as each phase ends, well or not, with the time at which it began. Phases
    /// overlap, and end on any thread, so it must not block. Only the first listener counts.
    pub fn on_phase(&self, listener: impl Fn(Phase, Instant) + Send + Sync + 'static) {
        self.0.stopwatch.0.get_or_init(|| Box::new(listener));
    }
}
