//! The part that `run`, `play` and `clean` share: a runtime, a display, an engine, and signals.

pub mod agents;
pub mod inventory;
pub mod signals;

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use rustix::process::{Resource, getrlimit, setrlimit};
use tokio::runtime;
use tokio::time::timeout;
use wexec_client::{Client, Options};
use wexec_inventory::Inventory;
use wexec_play::{Engine, Settings};
use wexec_vars::{Config, Loader};

use self::signals::Signals;
use crate::display::profile::{Stage, timed};
use crate::display::{self, Display, DisplayOptions};
use crate::exit::{Exit, masked};
use crate::flags::{SessionFlags, settings};
use crate::prompt::approval::TerminalApprover;

/// The time that hosts have to answer once their programs are told to end.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(10);
/// The time for reporting the calls that got no answer even then.
const REPORT_TIMEOUT: Duration = Duration::from_secs(3);

/// All that is read before a run starts. A subcommand may adjust it before [`Session::drive`].
pub struct Session {
    pub settings: Settings,
    pub inventory: Inventory,
    pub display: DisplayOptions,
    loader: Arc<Loader>,
    fails_on_change: bool,
}

impl Session {
    /// Reads the configuration and the inventory, and asks for any passwords.
    pub fn open(
        flags: &SessionFlags,
        folder: Option<&std::path::Path>,
        flush_cache: bool,
    ) -> Result<Session> {
        let config = Config::load()?;
        display::warnings(&config.warnings);
        let options = DisplayOptions::new(flags.output, &config);
        let loader = flags.vault.loader(&config)?;
        let mut settings = Settings {
            folder: folder.map(Into::into),
            verbosity: options.verbose,
            flush_cache,
            ..settings::from_flags(flags, config, &loader)?
        };
        if options.json {
            settings.config.stdout_callback = None;
        }
        let inventory = timed(options.profile.as_deref(), Stage::Inventory, || {
            inventory::load(&settings, &loader, &inventory::plugins(&settings, &loader))
        })?;
        // The passwords are asked for last, so that a mistake above wastes no typing.
        settings.connection = settings::connection(&flags.connection, &settings.config)?;
        Ok(Session {
            settings,
            inventory,
            display: options,
            loader,
            fails_on_change: flags.output.fail_on_change,
        })
    }

    /// Runs `prepare` and then `work`, which may reach as many as `hosts` hosts, to the end or
    /// until a signal stops it.
    ///
    /// During `prepare`, which may block on a registry, a signal ends the program at once. During
    /// `work` the first signal starts no more tasks, and the second ends the running programs.
    pub fn drive<Prepared>(
        self,
        hosts: usize,
        prepare: impl FnOnce(&Engine) -> Result<Prepared>,
        work: impl AsyncFnOnce(Prepared, &Engine) -> Result<()>,
    ) -> Result<Exit> {
        // One host has no work to share, and starts sooner without worker threads.
        let mut runtime = if hosts > 1 {
            allow_open_files(hosts);
            runtime::Builder::new_multi_thread()
        } else {
            runtime::Builder::new_current_thread()
        };
        let runtime = runtime.enable_all().build()?;
        let profile = self.display.profile.clone();
        let (display, printer) = Display::start(self.display)?;
        let terminal = display.terminal();

        let ended = runtime.block_on(async {
            let client = Client::new(Options {
                prompter: terminal.clone().map(|terminal| terminal as _),
                approver: Some(Arc::new(TerminalApprover(terminal.clone()))),
                agents: agents::all()?,
            });
            let engine = Engine::new(
                client.clone(),
                self.inventory,
                self.loader,
                self.settings,
                display.clone(),
            );
            profile.iter().for_each(|profile| profile.follow(&client));
            let prepared = timed(profile.as_deref(), Stage::Playbook, || prepare(&engine));
            let mut signals = Signals::during_run(engine.stopper());
            let mut run = pin!(async {
                let ended = async { work(prepared?, &engine).await }.await;
                let ended = ended.map_err(|error| masked(error, engine.checker()));
                engine.finish_callbacks();
                client.close().await;
                ended
            });
            let mut has_warned = false;
            let second_signal = async {
                signals.next().await;
                display.warn(
                    "interrupted; running programs may finish, unless Ctrl-C or SIGTERM comes again",
                );
                has_warned = true;
                signals.next().await;
                signals.ignore_more();
            };
            let ended = tokio::select! {
                ended = &mut run => Ok(ended),
                () = second_signal => {
                    client.end_programs();
                    match timeout(ANSWER_TIMEOUT, &mut run).await {
                        Ok(ended) => Ok(ended),
                        Err(_) => {
                            client.give_up();
                            timeout(REPORT_TIMEOUT, run).await
                        }
                    }
                }
            };
            let summary = engine.summary();
            if signals::were_received() && !has_warned {
                display.warn("interrupted");
            }
            if summary.not_started > 0 {
                let count = summary.not_started;
                display.warn(&format!("not started on {count} of {hosts} hosts"));
            }
            let exit = Exit::for_summary(&summary, self.fails_on_change);
            display.recap(summary, ended.is_ok(), |text| engine.checker().mask(text));
            ended.unwrap_or(Ok(())).map(|()| exit)
        });

        terminal.iter().for_each(|terminal| terminal.stop_asking());
        runtime.shutdown_background();
        (printer.finish()).map_err(|error| anyhow!("cannot write the results: {error}"))?;
        ended
    }
}

/// Raises the limit of open files for this many hosts, and no further, since local programs inherit
/// it.
pub fn allow_open_files(hosts: usize) {
    let mut limit = getrlimit(Resource::Nofile);
    let wanted = (4096 + 4 * hosts as u64).min(limit.maximum.unwrap_or(u64::MAX));
    if limit.current.is_some_and(|current| current < wanted) {
        limit.current = Some(wanted);
        // If this fails, each host that finds no descriptor says so.
        let _ = setrlimit(Resource::Nofile, limit);
    }
}
