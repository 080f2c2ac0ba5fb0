//! Noticing that a template reads what cannot be known yet.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

/// Watches the templates that are rendered ahead of their task, for reads of what may still change.
#[derive(Default)]
pub(crate) struct ReadTracker {
    /// The names that tasks will have registered by then.
    awaited: Mutex<HashSet<Arc<str>>>,
    /// The beginnings of the names that facts may have by then.
    fact_prefixes: &'static [&'static str],
    is_tainted: AtomicBool,
    /// Where the call that is being made has looked for files.
    input_files: Mutex<Vec<PathBuf>>,
}

impl ReadTracker {
    /// Notes variables that will have other values by the time that later tasks run.
    pub fn await_all(&self, names: impl IntoIterator<Item = Arc<str>>) {
        self.awaited.lock().extend(names);
    }

    pub fn awaiting(
        names: HashSet<Arc<str>>,
        fact_prefixes: &'static [&'static str],
    ) -> ReadTracker {
        ReadTracker {
            awaited: Mutex::new(names),
            fact_prefixes,
            ..ReadTracker::default()
        }
    }

    pub fn add_input_files(&self, paths: Vec<PathBuf>) {
        self.input_files.lock().extend(paths);
    }

    pub fn take_input_files(&self) -> Vec<PathBuf> {
        std::mem::take(&mut self.input_files.lock())
    }

    /// Returns whether all that has been rendered will come out the same when its time comes.
    pub fn is_untainted(&self) -> bool {
        !self.is_tainted.load(Ordering::Relaxed)
    }

    pub(super) fn taint(&self) {
        self.is_tainted.store(true, Ordering::Relaxed);
    }

    /// Returns whether the variable may be read. `hostvars` and `vars` lead to every other, and the
    /// lists of hosts change as other hosts fail.
    pub(super) fn allows(&self, name: &str) -> bool {
        let is_awaited = || self.awaited.lock().contains(name);
        let is_unknown = matches!(
            name,
            "hostvars"
                | "vars"
                | "ansible_delegated_vars"
                | "ansible_play_hosts"
                | "ansible_play_batch"
                | "play_hosts"
        ) || is_awaited()
            || self.fact_prefixes.iter().any(|it| name.starts_with(it));
        if is_unknown {
            self.taint();
        }
        !is_unknown
    }
}
