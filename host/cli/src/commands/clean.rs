//! `wexec clean`: removing what wexec left on targets.

use anyhow::{Result, ensure};
use clap::Args;
use wexec_play::Task;

use crate::exit::{Exit, UsageError};
use crate::flags::SessionFlags;
use crate::session::{Session, inventory::select_for_task};

/// The flags that `clean` shares with `run`, and refuses with a reason.
const REFUSED: [&str; 7] = [
    "check",
    "diff",
    "limits",
    "module-path",
    "profile",
    "task-timeout",
    "verbose",
];

#[derive(Args)]
#[command(mut_args(|flag| match flag.get_long() {
    Some("forks") => flag.help("Work on this many hosts at once [default: 64]"),
    Some(name) if REFUSED.contains(&name) => flag.hide(true),
    _ => flag,
}))]
pub struct CleanFlags {
    /// Hosts or groups, such as all, localhost or 'web:!web3'
    pattern: String,
    #[command(flatten)]
    session: SessionFlags,
}

pub fn clean(flags: CleanFlags) -> Result<Exit> {
    let SessionFlags { engine, output, .. } = &flags.session;
    for (flag, is_given) in [
        ("--verbose", output.verbose > 0),
        ("--profile", output.profile),
        ("--diff", engine.diff),
        ("--limits", !engine.limits.is_empty()),
        ("--module-path", !engine.module_path.folders().is_empty()),
        ("--task-timeout", engine.task_timeout.is_some()),
    ] {
        ensure!(
            !is_given,
            UsageError(format!("clean runs no module; leave out {flag}"))
        );
    }
    let mut session = Session::open(&flags.session, None, false)?;
    ensure!(
        !session.settings.check,
        UsageError("clean has no check mode; leave out --check".into())
    );
    let hosts = select_for_task(&mut session.inventory, &flags.pattern, &flags.session)?;
    session.drive(
        hosts.len(),
        |_| Ok(Task::clean()),
        async |task, engine| Ok(engine.run(task, &hosts).await?),
    )
}
