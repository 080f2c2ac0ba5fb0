//! `wexec serve`: the library as JSON lines on stdin and stdout.

use std::fs::File;
use std::io;
use std::num::NonZeroU16;
use std::os::fd::AsFd;
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::retry_on_intr;
use tokio::signal::unix::{SignalKind, signal};
use wexec_serve::{Settings, Topic};
use wexec_vars::Config;

use crate::exit::Exit;
use crate::flags::{EngineFlags, settings};
use crate::session::{agents, allow_open_files};

/// The time for which a silent host can hold up the exit after SIGTERM.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(4);

#[derive(Args)]
#[command(after_help = r#"Example:
  echo '{"host": "deploy@web1", "module": "ping"}' | wexec serve"#)]
pub struct ServeFlags {
    /// Put these questions to the client: host_key, password, approval [default: refuse them]
    #[arg(long, value_name = "KINDS", value_delimiter = ',')]
    ask: Vec<Topic>,
    /// Have at most this many calls in flight
    #[arg(long, value_name = "N", default_value = "256")]
    max_calls: NonZeroU16,
    /// Set the default limits of a call, such as memory=64M; may be repeated [env: WEXEC_LIMITS]
    #[arg(long, value_name = "NAME=VALUE")]
    limits: Vec<String>,
}

pub fn serve(flags: ServeFlags) -> Result<Exit> {
    let engine = EngineFlags {
        limits: flags.limits,
        ..EngineFlags::default()
    };
    let settings = Settings {
        topics: flags.ask,
        max_calls: flags.max_calls,
        limits: settings::limits(&engine, &Config::default())?,
        agents: agents::all()?,
    };
    allow_open_files(flags.max_calls.get().into());
    // This file has no line buffer, so answers that are ready together share a write.
    let output = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let runtime = runtime.enable_all().build()?;
    let ended = runtime.block_on(serve_until_terminated(output, settings));
    // Threads still wait on stdin and stdout.
    runtime.shutdown_background();
    ended
}

async fn serve_until_terminated(output: File, settings: Settings) -> Result<Exit> {
    let mut stops = signal(SignalKind::terminate())?;
    let mut deadlines = signal(SignalKind::terminate())?;
    let mut exit = Exit::Success;
    let stop = async {
        stops.recv().await;
        exit = Exit::Interrupted;
    };
    let deadline = async {
        deadlines.recv().await;
        tokio::time::sleep(SHUTDOWN_TIMEOUT).await;
    };
    let input = tokio::io::stdin();
    tokio::select! {
        ended = wexec_serve::serve(input, output, hangup(), stop, settings) => ended?,
        () = deadline => return Ok(Exit::Interrupted),
    }
    Ok(exit)
}

/// Notices that stdout has lost its reader, even while there is nothing to write.
async fn hangup() {
    let watch = || {
        let stdout = io::stdout();
        let mut watched = [PollFd::new(&stdout, PollFlags::empty())];
        retry_on_intr(|| poll(&mut watched, None)).is_ok()
            && (watched[0].revents()).intersects(PollFlags::ERR | PollFlags::HUP)
    };
    if !matches!(tokio::task::spawn_blocking(watch).await, Ok(true)) {
        std::future::pending().await
    }
}
