//! Vars plugins besides `host_group_vars`. The caller knows how to run them.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use wexec_vars::{Map, Value};

/// The runner of vars plugins. It is asked when a host's variables are first needed.
pub trait VarsSource: Send + Sync {
    /// Returns what each plugin of this stage gives for a folder, weakest first. An error is a
    /// message whose secrets are masked.
    fn layers(&self, stage: Stage, folder: &Path, of: &[Entity]) -> Result<Vec<VarsLayer>, String>;

    /// Drops the answers that it has kept, since the inventory has been read anew.
    fn forget(&self);
}

impl fmt::Debug for dyn VarsSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}

/// When Ansible runs a vars plugin, which decides how its variables rank.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    /// Its variables count as set in the inventory's sources.
    Inventory,
    /// Its variables rank with `group_vars` and `host_vars`.
    Task,
}

impl Stage {
    /// Returns Ansible's name for the stage.
    pub fn name(self) -> &'static str {
        match self {
            Stage::Inventory => "inventory",
            Stage::Task => "task",
        }
    }
}

/// A host or a group, as a vars plugin sees it.
pub struct Entity {
    /// Its name.
    pub name: Arc<str>,
    /// The variables that the sources set on it.
    pub vars: Arc<Map>,
    /// The names of a host's groups. A group has `None`.
    pub groups: Option<Value>,
}

/// What one vars plugin gives.
#[derive(Clone)]
pub enum VarsLayer {
    /// The files in `group_vars` or `host_vars`, which the inventory reads itself.
    Files,
    /// These variables.
    Given(Arc<Map>),
}
