//! What a task's result changes in the variables and the inventory.

use std::sync::Arc;

use wexec_inventory::HostId;
use wexec_vars::Map;

/// The fact by which `gathering = smart` knows a host. A plain `setup` does not set it.
pub(crate) const FACTS_GATHERED: &str = "_ansible_facts_gathered";

/// A change that a task makes to a host's variables.
#[derive(Clone)]
pub(crate) enum VarUpdate {
    /// Facts that a module has returned. They come from the target, and so are not trusted.
    Facts(Arc<Map>),
    /// Variables from `set_fact` or `register`.
    Set(Map),
    /// Variables from `include_vars`, which may hold templates.
    Included(Map),
}

/// What `add_host` or `group_by` does to the inventory, once its task has ended.
#[derive(Clone)]
pub(crate) enum InventoryUpdate {
    Host {
        name: String,
        groups: Vec<String>,
        vars: Map,
    },
    Group {
        host: HostId,
        name: String,
        parents: Vec<String>,
    },
}
