//! `wexec run`: one task on many hosts.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use wexec_vars::Config;

use super::play::listing;
use crate::display;
use crate::exit::Exit;
use crate::flags::SessionFlags;
use crate::session::{Session, inventory::select_for_task};

#[derive(Args)]
pub struct RunFlags {
    /// Hosts or groups, such as all, localhost or 'web:!web3'
    pattern: String,
    /// A module's name, the path of a .wasm file, or oci://… [default: command]
    #[arg(short, long = "module-name")]
    module: Option<String>,
    /// The module's arguments, as key=value words or a JSON object
    #[arg(short, long, allow_hyphen_values = true)]
    args: Option<String>,
    /// Look for files, group_vars and host_vars here [default: .], and for modules in its library/
    #[arg(long, value_name = "FOLDER")]
    playbook_dir: Option<PathBuf>,
    /// List the hosts that match, and run nothing
    #[arg(long, conflicts_with_all = ["json", "profile"])]
    list_hosts: bool,
    #[command(flatten)]
    session: SessionFlags,
}

pub fn run(flags: RunFlags) -> Result<Exit> {
    let config = Config::load()?;
    let folder = flags.playbook_dir.or(config.playbook_dir);
    let mut session = Session::open(&flags.session, folder.as_deref(), false)?;
    let hosts = select_for_task(&mut session.inventory, &flags.pattern, &flags.session)?;
    if flags.list_hosts {
        let names = hosts.iter().map(|it| session.inventory.name(*it).clone());
        display::print(&listing::hosts(&Vec::from_iter(names), "  "))?;
        return Ok(Exit::Success);
    }
    let module = (flags.module.or(config.module_name)).unwrap_or_else(|| "command".into());
    let arguments = flags.args.or(config.module_args).unwrap_or_default();
    session.drive(
        hosts.len(),
        |engine| {
            engine.checker().check_plugins()?;
            let task = engine.task(&module, &arguments)?;
            let playbooks = Vec::from_iter(engine.as_playbook(&task, &flags.pattern)?);
            engine.checker().preflight(&playbooks)?;
            Ok((task, playbooks))
        },
        async |(task, playbooks), engine| {
            let Some(playbook) = playbooks.first() else {
                return Ok(engine.run(task, &hosts).await?);
            };
            engine.approve_python(&playbooks).await?;
            Ok(engine.play(playbook).await.map(drop)?)
        },
    )
}
