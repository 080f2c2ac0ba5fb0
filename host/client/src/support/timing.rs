//! Telling how long the work around calls takes.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

/// Work that comes before calls can run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Phase {
    /// An SSH login.
    Login,
    /// Starting an agent that the target has, after a login or a step such as sudo.
    StartAgent,
    /// Sending the agent to a target that lacks it, and then starting it.
    ShipAgent,
    /// Compiling a component that no cache has.
    Compile,
    /// Sending a compiled component.
    ShipComponent,
}

type Listener = Box<dyn Fn(Phase, Instant) + Send + Sync>;

/// A timer of phases, for a listener and for the log. It reads no clock unless one of them is there.
#[derive(Default, Clone)]
pub struct Stopwatch(Arc<OnceLock<Listener>>);

/// A phase that is under way. It is reported when this is dropped.
pub struct Timer<'a> {
    pub phase: Phase,
    listener: Option<&'a Listener>,
    began: Option<Instant>,
}

impl Stopwatch {
    /// Sets the listener, unless there is one.
    pub fn listen(&self, listener: Listener) {
        self.0.get_or_init(|| listener);
    }

    pub fn start(&self, phase: Phase) -> Timer<'_> {
        let listener = self.0.get();
        let is_wanted = listener.is_some() || tracing::enabled!(tracing::Level::INFO);
        Timer {
            phase,
            listener,
            began: is_wanted.then(Instant::now),
        }
    }
}

impl Drop for Timer<'_> {
    fn drop(&mut self) {
        let Some(began) = self.began else { return };
        tracing::info!(phase = ?self.phase, elapsed = ?began.elapsed(), "phase ended");
        if let Some(listener) = self.listener {
            listener(self.phase, began);
        }
    }
}
