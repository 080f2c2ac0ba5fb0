//! `wexec run`: one task on many hosts.

use anyhow::{Result, bail};
use wexec_inventory::{HostId, Inventory};
use wexec_vars::Config;

use crate::display;
use crate::exit::Exit;
use crate::flags::{RunFlags, SessionFlags};
use crate::session::Session;

pub fn run(flags: RunFlags) -> Result<Exit> {
    let config = Config::load()?;
    let folder = flags.playbook_dir.or(config.playbook_dir);
    let mut session = Session::open(&flags.session, folder.as_deref())?;
    let hosts = select(&mut session.inventory, &flags.pattern, &flags.session)?;
    if flags.list_hosts {
        let names = hosts
            .iter()
            .map(|host| session.inventory.name(*host).clone());
        display::print(&crate::listing::hosts(&names.collect::<Vec<_>>(), "  "))?;
        return Ok(Exit::Success);
    }
    let module = (flags.module.or(config.module_name)).unwrap_or_else(|| "command".into());
    let arguments = flags.args.or(config.module_args).unwrap_or_default();
    session.drive(
        hosts.len(),
        |engine| {
            engine.check_plugins()?;
            Ok(engine.task(&module, &arguments)?)
        },
        async |task, engine| Ok(engine.run(task, &hosts).await?),
    )
}

pub fn select(
    inventory: &mut Inventory,
    pattern: &str,
    flags: &SessionFlags,
) -> Result<Vec<HostId>> {
    let mut hosts = crate::inventory::select(inventory, pattern, &flags.hosts)?.hosts;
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
