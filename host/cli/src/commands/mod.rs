//! The subcommands. Each file or folder holds one subcommand's flags and its work, except that
//! `author` holds `new` and `build`, `share` holds `push`, `pull` and `sign`, and `generate` holds
//! `completions` and `man`.

mod author;
mod clean;
mod doc;
mod generate;
mod inspect;
mod inventory;
mod play;
mod run;
mod serve;
mod share;
#[cfg(target_os = "linux")]
mod test;
mod trust;
mod vault;
mod why;

use std::path::PathBuf;

use clap::{Parser, Subcommand};

use crate::exit::Exit;

/// Run sandboxed WebAssembly automation modules over SSH.
#[derive(Parser)]
#[command(name = "wexec", version, args_override_self = true)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run one module on the hosts that match a pattern
    #[command(after_help = "Examples:
  wexec run localhost -m ping
  wexec run all -i web1,web2 -u deploy -a uptime
  wexec run web -i hosts.ini -m lineinfile -a 'path=app.conf line=port=80' -C -D")]
    Run(Box<run::RunFlags>),
    /// Remove what wexec has left on the hosts that match a pattern
    Clean(Box<clean::CleanFlags>),
    /// Run playbooks
    Play(Box<play::PlayFlags>),
    /// Show an inventory's hosts, groups and variables
    Inventory(Box<inventory::InventoryFlags>),
    /// Show a host's variable, where it is set, and what it overrides
    Why(Box<why::WhyFlags>),
    /// Encrypt, decrypt and edit Ansible vaults
    #[command(subcommand)]
    Vault(vault::VaultCommand),
    /// Take calls as JSON lines on stdin, for engines in other languages
    Serve(serve::ServeFlags),
    /// Start a module's project in a new folder
    New(author::NewFlags),
    /// Build a module's project into NAME.wasm
    Build(author::BuildFlags),
    /// Approve all that these modules may do, or require a signer, in wexec.lock
    Trust(trust::TrustFlags),
    /// List the modules and actions, or show one's parameters, grants and example
    Doc(doc::DocFlags),
    /// Show a module's imports, grants, arguments and digest, and whether it is approved
    Inspect(inspect::InspectFlags),
    /// Upload a module to an OCI registry
    Push(share::PushFlags),
    /// Fetch modules from OCI registries, and pin them in wexec.lock
    Pull(share::PullFlags),
    /// Sign a module with an SSH key
    Sign(share::SignFlags),
    /// Build a module and run the cases of its tests.yml
    #[cfg(target_os = "linux")]
    Test(test::TestFlags),
    /// Print a shell's completions for wexec
    Completions {
        /// The shell that will read them
        shell: clap_complete::Shell,
    },
    /// Write wexec's man pages
    Man {
        /// Where to, such as ~/.local/share/man/man1
        folder: PathBuf,
    },
}

/// Runs the subcommand. One that has no exit status of its own succeeds unless it gives an error.
pub fn execute(Cli { command }: Cli) -> anyhow::Result<Exit> {
    use Command::*;
    // These may start the user's scripts, which a signal must not leave behind.
    if matches!(
        command,
        Run(_) | Clean(_) | Play(_) | Inventory(_) | Why(_) | Trust(_)
    ) {
        crate::session::signals::listen()?;
    }
    match command {
        Run(flags) => return run::run(*flags),
        Clean(flags) => return clean::clean(*flags),
        Play(flags) => return play::play(*flags),
        Serve(flags) => return serve::serve(flags),
        Sign(flags) => return share::sign(flags),
        #[cfg(target_os = "linux")]
        Test(flags) => return test::test(&flags),
        Inventory(flags) => inventory::show(*flags)?,
        Why(flags) => why::why(*flags)?,
        Trust(flags) => trust::trust(flags)?,
        New(flags) => author::new(flags)?,
        Build(flags) => author::build(flags)?,
        Vault(command) => vault::vault(command)?,
        Doc(flags) => doc::doc(&flags)?,
        Inspect(flags) => inspect::inspect(&flags)?,
        Push(flags) => share::push(flags)?,
        Pull(flags) => share::pull(flags)?,
        Completions { shell } => generate::completions(shell)?,
        Man { folder } => generate::man_pages(&folder)?,
    }
    Ok(Exit::Success)
}
