//! Noticing that a template reads what cannot be known yet.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

use crate::Task;

/// For templates that are rendered ahead of their task.
#[derive(Default)]
pub(crate) struct Foresight {
    /// The names that tasks will have registered by then.
    awaited: Mutex<HashSet<Arc<str>>>,
    /// The beginnings of the names that facts may have by then.
    fact_prefixes: &'static [&'static str],
    is_clouded: AtomicBool,
    /// Where the call that is being made has looked for files.
    premises: Mutex<Vec<PathBuf>>,
}

impl Foresight {
    pub fn await_result(&self, task: &Task) {
        self.awaited.lock().extend(task.own.register.clone());
    }

    pub fn await_all(&self, names: impl IntoIterator<Item = Arc<str>>) {
        self.awaited.lock().extend(names);
    }

    pub fn awaiting(names: HashSet<Arc<str>>, fact_prefixes: &'static [&'static str]) -> Foresight {
        Foresight {
            awaited: Mutex::new(names),
            fact_prefixes,
            ..Foresight::default()
        }
    }

    pub fn add_premises(&self, paths: Vec<PathBuf>) {
        self.premises.lock().extend(paths);
    }

    pub fn take_premises(&self) -> Vec<PathBuf> {
        std::mem::take(&mut self.premises.lock())
    }

    /// Whether all that has been rendered will come out the same when its time comes.
    pub fn is_clear(&self) -> bool {
        !self.is_clouded.load(Ordering::Relaxed)
    }

    pub(super) fn cloud(&self) {
        self.is_clouded.store(true, Ordering::Relaxed);
    }

    /// Whether the variable may be read. `hostvars` and `vars` lead to every other, and the lists of
    /// hosts change as other hosts fail.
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
            self.cloud();
        }
        !is_unknown
    }
}
