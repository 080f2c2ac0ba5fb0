//! The `wexec` command. It parses flags and prints, and leaves all else to the libraries, so
//! whatever it can do, a program that embeds them can do too.
//!
//! | module | what it holds |
//! |---|---|
//! | `commands` | the subcommands, each with its own flags |
//! | `flags` | the flags that several subcommands share, and the settings that they become |
//! | `session` | what `run`, `play` and `clean` share: the inventory, the engine and signals |
//! | `display` | all output: results as text or JSON, diffs, the status line and `--profile` |
//! | `prompt` | questions on the terminal: passwords, host keys and approvals |
//! | `logging` | the spans that `WEXEC_LOG` asks for |
//! | `exit` | the exit statuses, and which error leads to which |
//!
//! To add a subcommand, give it a file in `commands`, a variant of `Command` and an arm in
//! `execute`. To follow a run, start at `commands::play::play`, which leads to `Session::drive`.

#![forbid(unsafe_code)]

mod commands;
mod display;
mod exit;
mod flags;
mod logging;
mod prompt;
mod session;

use std::process::ExitCode;

use clap::Parser;

use crate::exit::Exit;

fn main() -> ExitCode {
    wexec_client::serve_if_agent();
    let cli = commands::Cli::parse();
    let ended = logging::start().and_then(|()| commands::execute(cli));
    let is_interrupted = session::signals::were_received();
    let mut exit = ended.unwrap_or_else(|error| {
        display::error(&error.to_string());
        Exit::for_error(&error)
    });
    if is_interrupted {
        exit = Exit::Interrupted;
    }
    ExitCode::from(exit as u8)
}
