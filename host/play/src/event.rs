//! What the engine tells whoever watches a run.

use std::sync::Arc;

use crate::{Outcome, Task};

/// Something that happened in a run. Any text in it may come from a target.
pub enum Event {
    /// A task is about to run on these hosts.
    TaskStarted {
        task: Arc<Task>,
        hosts: Vec<Arc<str>>,
    },
    /// News from a host's login or call.
    Progress {
        task: Arc<Task>,
        host: Arc<str>,
        news: wexec_client::Event,
    },
    /// A task has ended on one host.
    HostFinished {
        task: Arc<Task>,
        host: Arc<str>,
        outcome: Outcome,
    },
}

/// Receives the events of a run.
pub trait Observer: Send + Sync {
    /// Called on the engine's threads, so it must not block.
    fn observe(&self, event: Event);
}
