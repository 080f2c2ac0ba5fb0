//! What holds for a whole run: flags, over ansible.cfg.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use wexec_client::Limits;
use wexec_inventory::Slice;
use wexec_vars::{Config, Map};

use super::connection::ConnectionDefaults;

/// The flags and the configuration of a run.
#[derive(Clone, Default)]
pub struct Settings {
    /// The configuration, which holds where no flag says otherwise.
    pub config: Config,
    /// The most logins, and the most calls, at one time.
    pub forks: Option<NonZeroUsize>,
    /// Whether the run is in check mode.
    pub check: bool,
    /// Whether modules report their changes as diffs.
    pub diff: bool,
    /// The limits of each call.
    pub limits: Limits,
    /// The defaults for reaching hosts.
    pub connection: ConnectionDefaults,
    /// The variables of `-e`, which outrank all others.
    pub extra_vars: Map,
    /// A pattern that every host must also match.
    pub limit: Option<String>,
    /// The share of the hosts on which plays run.
    pub slice: Option<Slice>,
    /// Whether `serial`, `run_once` and the like hold within the slice, and are not refused.
    pub per_slice: bool,
    /// The inventory's sources, as they were given.
    pub inventory_sources: Vec<String>,
    /// Where a single task looks for files and `group_vars`. A playbook uses its own folder.
    pub folder: Option<PathBuf>,
    /// Folders of modules, which come after the `library` in `folder`.
    pub module_path: Vec<PathBuf>,
    /// Whether each call's answer is awaited before the next is sent.
    pub no_send_ahead: bool,
    /// Whether the operator is asked before each task. It needs `no_send_ahead`.
    pub step: bool,
    /// The number of `-v` flags.
    pub verbosity: u8,
    /// The tags of the tasks to run. None means `all`.
    pub tags: Vec<String>,
    /// The tags of the tasks to leave out.
    pub skip_tags: Vec<String>,
    /// The name, or a pattern for it, of the first task to run.
    pub start_at_task: Option<String>,
    /// Whether handlers run on hosts that have failed.
    pub force_handlers: bool,
    /// Whether the cached facts of every host are dropped.
    pub flush_cache: bool,
}

impl Settings {
    /// Returns `forks`, or else Ansible's default.
    pub(crate) fn ansible_forks(&self) -> usize {
        self.forks.map_or(5, |forks| forks.get())
    }
}
