//! Loading the inventory and selecting hosts, with their warnings shown.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, bail};
use wexec_client::Limits;
use wexec_inventory::{HostId, Inventory, Selection};
use wexec_play::ModuleSources;
use wexec_vars::{Config, Loader};

use crate::display::{self, StatusLine};
use crate::flags::{HostFlags, SessionFlags};
use crate::prompt::{Terminal, approval::TerminalApprover};

/// Loads the inventory, and shows the warnings.
pub fn load(
    flags: &HostFlags,
    playbook_folder: &Path,
    config: &Config,
    loader: &Arc<Loader>,
    limits: Limits,
) -> Result<Inventory> {
    let terminal = Terminal::if_attended(StatusLine::new(false));
    let modules = ModuleSources {
        loader: loader.clone(),
        approver: Some(Arc::new(TerminalApprover(terminal))),
        limits,
    };
    let sources = flags.sources(config);
    let mut inventory = Inventory::load_with(&config.inventory_config, &sources, loader, &modules)?;
    inventory.set_playbook_folder(playbook_folder, loader)?;
    display::warnings(&[loader.take_warnings(), inventory.take_warnings()].concat());
    Ok(inventory)
}

/// Returns the hosts that match a pattern and `--limit`, and warns of each term that matches none.
pub fn select(inventory: &mut Inventory, pattern: &str, flags: &HostFlags) -> Result<Selection> {
    let mut selection = inventory.select(pattern)?;
    if let Some(limit) = &flags.limit {
        inventory.limit(&mut selection, limit)?;
    }
    for name in &selection.unmatched {
        display::warning(&format!("no host or group matches '{name}'"));
    }
    Ok(selection)
}

/// Returns the hosts that a single task is to run on, and explains if there are none.
pub fn select_for_task(
    inventory: &mut Inventory,
    pattern: &str,
    flags: &SessionFlags,
) -> Result<Vec<HostId>> {
    let mut hosts = select(inventory, pattern, &flags.hosts)?.hosts;
    (hosts.iter()).try_for_each(|host| inventory.check_vars(*host))?;
    if hosts.is_empty() {
        if inventory.is_empty() {
            display::warning("the inventory is empty; give one with -i, or name localhost");
        } else if flags.hosts.limit.is_some() {
            bail!("no host matches both the pattern and --limit");
        } else {
            display::warning("no hosts matched, so there is nothing to do");
        }
    }
    if let Some(slice) = flags.slice {
        hosts.retain(|host| slice.holds(inventory.name(*host)));
    }
    Ok(hosts)
}
