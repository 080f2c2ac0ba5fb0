//! What a run did, by host.

use std::collections::BTreeMap;
use std::sync::Arc;

/// Ansible's recap. `ok` includes `changed`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Counts {
    pub ok: usize,
    pub changed: usize,
    pub unreachable: usize,
    pub failed: usize,
    pub skipped: usize,
    pub rescued: usize,
    pub ignored: usize,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Summary {
    pub hosts: BTreeMap<Arc<str>, Counts>,
    /// Hosts that ended in failure, and hosts that were lost.
    pub failed: usize,
    pub unreachable: usize,
    /// Hosts whose turn at a task had not come when the engine was stopped.
    pub not_started: usize,
    /// Host and handler, for each that was notified and never ran.
    pub unrun_handlers: Vec<(Arc<str>, String)>,
    /// Host and task, for each call that was sent and never answered.
    pub unknown_outcomes: Vec<(Arc<str>, String)>,
}
