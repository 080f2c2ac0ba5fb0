//! The `wexec` command: flags and display over the libraries.

mod agents;
mod author;
mod check;
mod clean;
mod display;
mod doc;
mod exit;
mod flags;
mod generate;
mod inspect;
mod inventory;
mod listing;
mod needs;
mod play;
mod profile;
mod prompt;
mod python;
mod run;
mod search;
mod serve;
mod session;
mod settings;
mod share;
mod signals;
#[cfg(target_os = "linux")]
mod test;
mod trust;
mod vault;

use std::process::ExitCode;

use clap::Parser;

use crate::exit::Exit;
use crate::flags::{Cli, Command};

fn main() -> ExitCode {
    wexec_client::serve_if_agent();
    let ended = execute(Cli::parse().command);
    let is_interrupted = signals::have_come();
    let exit = ended.unwrap_or_else(|error| {
        display::error(&error.to_string());
        Exit::for_error(&error)
    });
    let exit = if is_interrupted {
        Exit::Interrupted
    } else {
        exit
    };
    ExitCode::from(exit as u8)
}

fn execute(command: Command) -> anyhow::Result<Exit> {
    // These may start the user's scripts, which a signal must not leave behind.
    if let Command::Run(_)
    | Command::Clean(_)
    | Command::Play(_)
    | Command::Inventory(_)
    | Command::Trust(_) = command
    {
        signals::listen()?;
    }
    match command {
        Command::Run(flags) => run::run(*flags),
        Command::Clean(flags) => clean::clean(*flags),
        Command::Play(flags) => play::play(*flags),
        Command::Inventory(flags) => inventory::show(*flags),
        Command::Serve(flags) => serve::serve(flags),
        Command::Trust(flags) => trust::trust(flags),
        #[cfg(target_os = "linux")]
        Command::Test(flags) => test::test(&flags),
        Command::New(flags) => author::new(flags),
        Command::Build(flags) => author::build(flags),
        Command::Vault(command) => vault::vault(command),
        Command::Doc {
            module,
            markdown,
            search,
        } => doc::doc(module.as_deref(), markdown, &search),
        Command::Inspect {
            module,
            json,
            search,
        } => inspect::inspect(&module, json, &search),
        Command::Push(flags) => share::push(flags),
        Command::Pull(flags) => share::pull(flags),
        Command::Sign(flags) => share::sign(flags),
        Command::Completions { shell } => generate::completions(shell),
        Command::Man { folder } => generate::man_pages(&folder),
    }
}
