//! `wexec run`: one task on many hosts.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use rustix::process::{Resource, getrlimit, setrlimit};
use tokio::runtime;
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::timeout;
use wexec_client::{Client, Options};
use wexec_inventory::{HostId, Inventory};
use wexec_play::{Engine, Task};

use crate::display::{self, Display};
use crate::exit::Exit;
use crate::flags::{HostFlags, RunFlags};
use crate::prompt::Terminal;
use crate::trust::Operator;

/// How long hosts have to answer once their programs are told to end.
const LAST_ANSWERS: Duration = Duration::from_secs(10);

pub fn run(flags: RunFlags) -> Result<Exit> {
    let settings = flags.engine.settings()?;
    let (inventory, hosts) = select(&flags.pattern, &flags.hosts)?;
    // One host has no work to share, and starts sooner without worker threads.
    let mut runtime = if hosts.len() > 1 {
        allow_open_files(hosts.len());
        runtime::Builder::new_multi_thread()
    } else {
        runtime::Builder::new_current_thread()
    };
    let runtime = runtime.enable_all().build()?;
    let (display, printer) = Display::start(flags.output)?;
    let terminal = Terminal::if_attended(display.status_line());

    let ended = runtime.block_on(async {
        let client = Client::new(Options {
            prompter: terminal.clone().map(|terminal| terminal as _),
            approver: Some(Arc::new(Operator(terminal.clone()))),
            agents: crate::agents::all()?,
        });
        let task = Task::new(&client, &flags.module, &flags.args.unwrap_or_default())?;
        let engine = Engine::new(client.clone(), inventory, settings, display.clone());
        let mut interrupts = signal(SignalKind::interrupt())?;
        let mut run = pin!(async {
            let summary = engine.run(task, &hosts).await;
            client.close().await;
            summary
        });
        tokio::select! {
            summary = &mut run => return Ok(Exit::for_summary(summary?)),
            _ = interrupts.recv() => engine.stop(),
        }
        terminal.iter().for_each(|terminal| terminal.stop_asking());
        display.warn("interrupted; running programs may finish, unless you press Ctrl-C again");
        let summary = tokio::select! {
            summary = &mut run => Ok(summary),
            _ = interrupts.recv() => {
                client.end_programs();
                timeout(LAST_ANSWERS, run).await
            }
        };
        match summary.ok().transpose()?.map(|summary| summary.not_started) {
            None => display.warn("the outcome is unknown on hosts that have not answered"),
            Some(0) => {}
            Some(count) => {
                display.warn(&format!("not started on {count} of {} hosts", hosts.len()))
            }
        }
        Ok(Exit::Interrupted)
    });

    terminal.iter().for_each(|terminal| terminal.stop_asking());
    runtime.shutdown_background();
    (printer.finish()).map_err(|error| anyhow!("cannot write the results: {error}"))?;
    ended
}

fn select(pattern: &str, flags: &HostFlags) -> Result<(Inventory, Vec<HostId>)> {
    let (config, loader) = (wexec_vars::Config::load()?, wexec_vars::Loader::default());
    let mut inventory = crate::inventory::load(flags, ".".as_ref(), &config, &loader)?;
    let selection = crate::inventory::select(&mut inventory, pattern, flags)?;
    (selection.hosts.iter()).try_for_each(|host| inventory.check_vars(*host))?;
    if selection.hosts.is_empty() {
        if inventory.is_empty() {
            display::warning("the inventory is empty; give one with -i, or name localhost");
        } else if flags.limit.is_some() {
            bail!("no host matches both the pattern and --limit");
        } else {
            display::warning("no hosts matched, so there is nothing to do");
        }
    }
    Ok((inventory, selection.hosts))
}

/// Raises the soft limit only as far as needed, since local programs inherit it.
fn allow_open_files(hosts: usize) {
    let mut limit = getrlimit(Resource::Nofile);
    let wanted = (4096 + 4 * hosts as u64).min(limit.maximum.unwrap_or(u64::MAX));
    if limit.current.is_some_and(|current| current < wanted) {
        limit.current = Some(wanted);
        // If this fails, each host that finds no descriptor says so.
        let _ = setrlimit(Resource::Nofile, limit);
    }
}
