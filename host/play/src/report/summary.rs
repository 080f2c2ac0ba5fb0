//! What a run did, by host.

use std::collections::BTreeMap;
use std::sync::Arc;

/// Ansible's recap. `ok` includes `changed`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Counts {
    /// The tasks that succeeded, or whose failure was ignored.
    pub ok: usize,
    /// The tasks that changed something.
    pub changed: usize,
    /// The number of times that a host was lost.
    pub unreachable: usize,
    /// The tasks that failed.
    pub failed: usize,
    /// The tasks that were skipped.
    pub skipped: usize,
    /// The failures that a `rescue` took over.
    pub rescued: usize,
    /// The failures that were ignored.
    pub ignored: usize,
}

/// What a run has done so far.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Summary {
    /// The recap of each host that has run a task.
    pub hosts: BTreeMap<Arc<str>, Counts>,
    /// The number of hosts that ended in failure.
    pub failed: usize,
    /// The number of hosts that were lost.
    pub unreachable: usize,
    /// The number of hosts that had not started a task when the engine was stopped.
    pub not_started: usize,
    /// The handlers that were notified and never ran, each after its host.
    pub unrun_handlers: Vec<(Arc<str>, String)>,
    /// The tasks whose calls were sent and never answered, each after its host.
    pub unknown_outcomes: Vec<(Arc<str>, String)>,
}
