//! What holds for a whole run: flags, over ansible.cfg.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use wexec_client::Limits;
use wexec_inventory::Slice;
use wexec_vars::{Config, Map};

use crate::connection::ConnectionDefaults;

#[derive(Clone, Default)]
pub struct Settings {
    /// For what no flag sets.
    pub config: Config,
    /// The most logins, and the most calls, at one time.
    pub forks: Option<NonZeroUsize>,
    pub check: bool,
    pub diff: bool,
    pub limits: Limits,
    pub connection: ConnectionDefaults,
    pub extra_vars: Map,
    /// A pattern that every host must also match.
    pub limit: Option<String>,
    /// Plays run only on this share of the hosts.
    pub slice: Option<Slice>,
    /// Let `serial`, `run_once` and the like hold within the slice, rather than refuse them.
    pub per_slice: bool,
    pub inventory_sources: Vec<String>,
    /// Where a single task looks for files and `group_vars`. A playbook uses its own folder.
    pub folder: Option<PathBuf>,
    /// Folders of modules, which come after the `library` in `folder`.
    pub module_path: Vec<PathBuf>,
    /// Wait for each call's answer before sending the next.
    pub no_send_ahead: bool,
    pub verbosity: u8,
    /// Empty means `all`.
    pub tags: Vec<String>,
    pub skip_tags: Vec<String>,
    pub start_at_task: Option<String>,
    pub force_handlers: bool,
    /// Forget the cached facts of every host.
    pub flush_cache: bool,
}
