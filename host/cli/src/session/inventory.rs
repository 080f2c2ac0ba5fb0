//! Loading the inventory and selecting hosts, with their warnings shown.

use std::sync::Arc;

use anyhow::{Result, bail};
use wexec_inventory::{HostId, Inventory, Selection};
use wexec_play::{InventoryPlugins, Settings};
use wexec_vars::Loader;

use crate::display::{self, StatusLine};
use crate::flags::{HostFlags, SessionFlags};
use crate::prompt::{Terminal, approval::TerminalApprover};

pub fn plugins(settings: &Settings, loader: &Arc<Loader>) -> InventoryPlugins {
    let terminal = Terminal::if_attended(StatusLine::new(false));
    let approver = Arc::new(TerminalApprover(terminal));
    InventoryPlugins::new(loader.clone(), Some(approver), settings.clone(), |text| {
        display::warning(&text)
    })
}

/// Loads the inventory, and shows the warnings.
pub fn load(
    settings: &Settings,
    loader: &Arc<Loader>,
    plugins: &InventoryPlugins,
) -> Result<Inventory> {
    let (config, sources) = (
        &settings.config.inventory_config,
        &settings.inventory_sources,
    );
    let mut inventory = Inventory::load_with(config, sources, loader, plugins)?;
    inventory.set_playbook_folder(settings.folder.as_deref().unwrap_or(".".as_ref()), loader)?;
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
