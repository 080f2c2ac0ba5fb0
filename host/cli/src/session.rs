//! What every command that reaches hosts has: a runtime, a display, an engine, and signals.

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

use crate::display::{self, Display, Look};
use crate::exit::{Exit, Masked};
use crate::flags::SessionFlags;
use crate::profile::{Stage, timed};
use crate::signals::{self, Signals};
use crate::trust::Operator;

/// How long hosts have to answer once their programs are told to end.
const LAST_ANSWERS: Duration = Duration::from_secs(10);
/// For reporting the calls that got no answer even then.
const LAST_REPORTS: Duration = Duration::from_secs(3);

pub struct Session {
    pub settings: Settings,
    pub inventory: Inventory,
    pub look: Look,
    loader: Arc<Loader>,
}

impl Session {
    /// Reads the configuration and the inventory, and asks for any passwords.
    pub fn open(flags: &SessionFlags, folder: Option<&std::path::Path>) -> Result<Session> {
        let config = Config::load()?;
        config
            .warnings
            .iter()
            .for_each(|warning| display::warning(warning));
        let look = Look::new(flags.output, &config);
        let loader = Arc::new(flags.vault.loader(&config)?);
        let limits = crate::settings::limits(&flags.engine, &config)?;
        let inventory = timed(look.profile.as_deref(), Stage::Inventory, || {
            crate::inventory::load(
                &flags.hosts,
                folder.unwrap_or(".".as_ref()),
                &config,
                &loader,
                limits,
            )
        })?;
        let settings = Settings {
            folder: folder.map(Into::into),
            verbosity: look.verbose,
            ..crate::settings::of(flags, config, &loader)?
        };
        Ok(Session {
            settings,
            inventory,
            look,
            loader,
        })
    }

    /// Runs `work`, which may reach as many as `hosts` hosts, to its end or until it is interrupted.
    /// `prepare` comes first. It may block on a registry, so a signal still ends the program at once.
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
        let profile = self.look.profile.clone();
        let (display, printer) = Display::start(self.look)?;
        let terminal = display.terminal();

        let ended = runtime.block_on(async {
            let client = Client::new(Options {
                prompter: terminal.clone().map(|terminal| terminal as _),
                approver: Some(Arc::new(Operator(terminal.clone()))),
                agents: crate::agents::all()?,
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
                let ended = ended.map_err(|error| {
                    let exit = Exit::for_error(&error);
                    anyhow!(Masked(engine.mask(&error.to_string()), exit))
                });
                client.close().await;
                ended
            });
            let mut is_told = false;
            let second_signal = async {
                signals.next().await;
                display.warn(
                    "interrupted; running programs may finish, unless Ctrl-C or SIGTERM comes again",
                );
                is_told = true;
                signals.next().await;
                signals.ignore_more();
            };
            let ended = tokio::select! {
                ended = &mut run => Ok(ended),
                () = second_signal => {
                    client.end_programs();
                    match timeout(LAST_ANSWERS, &mut run).await {
                        Ok(ended) => Ok(ended),
                        Err(_) => {
                            client.give_up();
                            timeout(LAST_REPORTS, run).await
                        }
                    }
                }
            };
            let summary = engine.summary();
            if signals::have_come() && !is_told {
                display.warn("interrupted");
            }
            if summary.not_started > 0 {
                let count = summary.not_started;
                display.warn(&format!("not started on {count} of {hosts} hosts"));
            }
            let exit = Exit::for_summary(&summary);
            display.recap(summary, ended.is_ok(), |text| engine.mask(text));
            ended.unwrap_or(Ok(())).map(|()| exit)
        });

        terminal.iter().for_each(|terminal| terminal.stop_asking());
        runtime.shutdown_background();
        (printer.finish()).map_err(|error| anyhow!("cannot write the results: {error}"))?;
        ended
    }
}

/// Raises the soft limit only as far as needed, since local programs inherit it.
pub fn allow_open_files(hosts: usize) {
    let mut limit = getrlimit(Resource::Nofile);
    let wanted = (4096 + 4 * hosts as u64).min(limit.maximum.unwrap_or(u64::MAX));
    if limit.current.is_some_and(|current| current < wanted) {
        limit.current = Some(wanted);
        // If this fails, each host that finds no descriptor says so.
        let _ = setrlimit(Resource::Nofile, limit);
    }
}
