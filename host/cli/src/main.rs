//! The `wexec` command: flags and display over the libraries.

mod agents;
mod clean;
mod display;
mod doc;
mod exit;
mod flags;
mod inspect;
mod inventory;
mod listing;
mod play;
mod prompt;
mod run;
mod session;
mod settings;
mod trust;
mod vault;

use std::process::ExitCode;

use clap::Parser;
use wexec_client::Namesakes;

use crate::exit::Exit;
use crate::flags::{Cli, Command};

fn main() -> ExitCode {
    wexec_client::serve_if_agent();
    let ended = match Cli::parse().command {
        Command::Run(flags) => run::run(*flags),
        Command::Clean(flags) => clean::clean(*flags),
        Command::Play(flags) => play::play(*flags),
        Command::Inventory(flags) => inventory::show(*flags),
        Command::Trust { modules, replace } => {
            let namesakes = if replace {
                Namesakes::Remove
            } else {
                Namesakes::Keep
            };
            trust::trust(&modules, namesakes)
        }
        Command::Vault(command) => vault::vault(command),
        Command::Doc { module, markdown } => doc::doc(module.as_deref(), markdown),
        Command::Inspect { module, json } => inspect::inspect(&module, json),
    };
    let exit = ended.unwrap_or_else(|error| {
        display::error(&error.to_string());
        Exit::for_error(&error)
    });
    ExitCode::from(exit as u8)
}
