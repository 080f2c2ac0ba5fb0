//! `wexec play`: playbooks.

pub mod listing;
mod syntax_check;

use std::path::PathBuf;
use std::sync::atomic::Ordering;

use anyhow::{Result, bail};
use clap::Args;
use wexec_inventory::Inventory;
use wexec_play::{Engine, Playbook};

use crate::display;
use crate::exit::{CheckFailed, Exit};
use crate::flags::SessionFlags;
use crate::session::Session;

#[derive(Args)]
pub struct PlayFlags {
    /// Playbooks, which run in this order
    #[arg(required = true, value_name = "PLAYBOOK")]
    playbooks: Vec<PathBuf>,
    /// Run only the tasks with one of these tags; may be repeated
    #[arg(short, long, value_delimiter = ',')]
    tags: Vec<String>,
    /// Leave out the tasks with one of these tags; may be repeated
    #[arg(long, value_delimiter = ',', value_name = "TAGS")]
    skip_tags: Vec<String>,
    /// Leave out the tasks before the one with this name
    #[arg(long, value_name = "NAME")]
    start_at_task: Option<String>,
    /// Run handlers on hosts that have failed, too
    #[arg(long)]
    force_handlers: bool,
    /// Forget the cached facts of every host in the inventory
    #[arg(long)]
    flush_cache: bool,
    /// Let serial, run_once, throttle and the failure limits hold within each slice
    #[arg(long, requires = "slice")]
    per_slice: bool,
    /// Wait for each call's answer before sending the next
    #[arg(long)]
    no_send_ahead: bool,
    /// Ask before each task
    #[arg(long)]
    step: bool,
    /// List the hosts of each play, and run nothing
    #[arg(long, conflicts_with = "json")]
    list_hosts: bool,
    /// List the tasks that the tags select, and run nothing
    #[arg(long, conflicts_with = "json")]
    list_tasks: bool,
    /// List the tags of those tasks, and run nothing
    #[arg(long, conflicts_with = "json")]
    list_tags: bool,
    /// List all that is wrong or that wexec lacks, count how tasks would run, and run nothing
    #[arg(long)]
    syntax_check: bool,
    #[command(flatten)]
    session: SessionFlags,
}

impl PlayFlags {
    fn lists(&self) -> bool {
        self.list_hosts || self.list_tasks || self.list_tags
    }
}

pub fn play(flags: PlayFlags) -> Result<Exit> {
    let folder = std::path::absolute(&flags.playbooks[0])?.with_file_name("");
    let mut session = Session::open(&flags.session, Some(&folder), flags.flush_cache)?;
    let settings = &mut session.settings;
    let joined = |configured: &[String], given: &[String]| {
        Vec::from_iter(configured.iter().chain(given).map(|tag| tag.trim().into()))
    };
    settings.tags = joined(&settings.config.run_tags, &flags.tags);
    settings.skip_tags = joined(&settings.config.skip_tags, &flags.skip_tags);
    settings.start_at_task = flags.start_at_task.clone();
    settings.force_handlers |= flags.force_handlers;
    settings.per_slice = flags.per_slice;
    settings.no_send_ahead = flags.no_send_ahead || flags.step;
    settings.step = flags.step;
    settings.module_path = module_path(&flags.playbooks[1..], settings.module_path.clone());
    session.display.is_play = true;
    if let Some(limit) = &flags.session.hosts.limit {
        require_hosts(&mut session.inventory, limit)?;
    }
    let is_shown_by_plugin = session.display.is_shown_by_plugin.clone();
    let hosts = session.inventory.hosts().count();
    let read = |engine: &Engine| {
        let checker = engine.checker();
        if flags.syntax_check {
            checker.forbid_programs();
        }
        let playbooks = flags.playbooks.iter().map(|path| checker.load(path));
        let playbooks: Vec<_> = playbooks.collect::<Result<_, _>>()?;
        let lists = flags.lists();
        if flags.syntax_check || !lists {
            (playbooks.iter()).try_for_each(|playbook| checker.check_slicing(playbook))?;
        }
        if lists || flags.syntax_check {
            return describe(&flags, engine, &playbooks).map(|()| None);
        }
        let unsupported = (playbooks.iter()).flat_map(|it| checker.unsupported_modules(it));
        let mut unsupported = Vec::from_iter(unsupported);
        unsupported.sort();
        unsupported.dedup();
        checker.refuse_plugins(&playbooks)?;
        syntax_check::problems(&unsupported).for_each(|problem| checker.warn(problem));
        checker.preflight(&playbooks)?;
        Ok(Some(playbooks))
    };
    session.drive(hosts, read, async |playbooks, engine| {
        let Some(playbooks) = playbooks else {
            return Ok(());
        };
        engine.approve_python(&playbooks).await?;
        is_shown_by_plugin.store(engine.start_callbacks(), Ordering::Relaxed);
        engine.skip_unread_mime_types(&playbooks);
        for playbook in &playbooks {
            if !engine.play(playbook).await? {
                return Ok(());
            }
        }
        match engine.missed_start() {
            Some(name) => bail!(
                "--start-at-task: no host came to a task named '{name}'; see --list-tasks for the names"
            ),
            None => Ok(()),
        }
    })
}

/// Returns the folders to look for modules in. The library of each named playbook comes before
/// those of `-M`.
pub fn module_path(later_playbooks: &[PathBuf], given: Vec<PathBuf>) -> Vec<PathBuf> {
    let libraries = (later_playbooks.iter()).map(|path| path.with_file_name("library"));
    libraries.chain(given).collect()
}

fn require_hosts(inventory: &mut Inventory, limit: &str) -> Result<()> {
    for pattern in ["all", "localhost"] {
        let mut selection = inventory.select(pattern)?;
        inventory.limit(&mut selection, limit)?;
        if !selection.hosts.is_empty() {
            return Ok(());
        }
    }
    bail!("no host of the inventory matches --limit '{limit}'")
}

/// Prints what the `--list-*` flags and `--syntax-check` ask for.
fn describe(flags: &PlayFlags, engine: &Engine, playbooks: &[Playbook]) -> Result<()> {
    let mut out = String::new();
    for playbook in playbooks {
        out += &format!("\nplaybook: {}\n", playbook.path().display());
        let hosts = flags.list_hosts.then(|| engine.hosts_by_play(playbook));
        let hosts = hosts.transpose()?;
        if !flags.lists() {
            continue;
        }
        for (index, play) in engine.checker().outline(playbook).iter().enumerate() {
            out += &listing::play(index, play);
            out.extend((hosts.iter()).map(|hosts| listing::play_hosts(play, &hosts[index])));
            if flags.list_tasks {
                out += &listing::tasks(play);
            }
            if flags.list_tags {
                out += &listing::task_tags(play);
            }
        }
    }
    if !flags.syntax_check {
        return Ok(display::print(&out)?);
    }
    let mut assessment = engine.checker().assess(playbooks);
    (assessment.findings).extend(engine.checker().unsupported_plugins(playbooks));
    let check = syntax_check::Check::new(&flags.playbooks, &assessment)?;
    display::print(&if flags.session.output.json {
        format!("{}\n", check.json())
    } else {
        out + &check.text()
    })?;
    match assessment.findings.len() {
        0 => Ok(()),
        count => Err(CheckFailed(count).into()),
    }
}
