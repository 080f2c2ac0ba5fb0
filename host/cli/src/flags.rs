//! The command line. Flags are spelled as Ansible spells them.

use std::ffi::OsString;
use std::num::{NonZeroU16, NonZeroUsize};
use std::path::PathBuf;
use std::time::Duration;

use clap::{ArgAction, Args, Parser, Subcommand};
use wexec_play::{Connection, ConnectionDefaults, Settings};

/// Run sandboxed WebAssembly automation modules over SSH.
#[derive(Parser)]
#[command(name = "wexec", version, args_override_self = true)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run one module on the hosts that match a pattern
    #[command(after_help = "Examples:
  wexec run localhost -m ping
  wexec run all -i web1,web2 -u deploy -a uptime
  wexec run web -i hosts.ini -m lineinfile -a 'path=app.conf line=port=80' -C -D")]
    Run(RunFlags),
}

#[derive(Args)]
pub struct RunFlags {
    /// Hosts or groups, such as all, localhost or 'web:!web3'
    pub pattern: String,
    /// A built-in module's name, or the path of a .wasm file
    #[arg(short, long = "module-name", default_value = "command")]
    pub module: String,
    /// The module's arguments, as key=value words or a JSON object
    #[arg(short, long, allow_hyphen_values = true)]
    pub args: Option<String>,
    #[command(flatten)]
    pub hosts: HostFlags,
    #[command(flatten)]
    pub engine: EngineFlags,
    #[command(flatten)]
    pub output: OutputFlags,
}

#[derive(Args)]
pub struct HostFlags {
    /// An INI file, or hosts parted by commas; may be repeated
    #[arg(short, long, alias = "inventory-file")]
    pub inventory: Vec<OsString>,
    /// Keep only the hosts that also match this pattern
    #[arg(short, long, value_name = "PATTERN")]
    pub limit: Option<String>,
}

#[derive(Args)]
pub struct EngineFlags {
    /// Log in as this user
    #[arg(short, long)]
    user: Option<String>,
    /// Log in with this key
    #[arg(long, alias = "key-file", value_name = "FILE")]
    private_key: Option<PathBuf>,
    /// How to reach hosts: ssh or local
    #[arg(short, long, default_value = "ssh")]
    connection: Connection,
    /// Give up on a login after this long
    #[arg(short = 'T', long, value_name = "SECONDS")]
    timeout: Option<NonZeroU16>,
    /// Work on this many hosts at once [default: 64, or 5 for a module that may run programs]
    #[arg(short, long)]
    forks: Option<NonZeroUsize>,
    /// Change nothing, and report what would change
    #[arg(short = 'C', long)]
    check: bool,
    /// Show how files change
    #[arg(short = 'D', long)]
    diff: bool,
}

#[derive(Args, Clone, Copy)]
pub struct OutputFlags {
    /// Print one JSON object a line
    #[arg(long)]
    pub json: bool,
    /// Show what is sent and started; twice, also programs' output as it comes
    #[arg(short, long, action = ArgAction::Count)]
    pub verbose: u8,
}

impl From<EngineFlags> for Settings {
    fn from(flags: EngineFlags) -> Self {
        let seconds = flags.timeout.map(|seconds| seconds.get().into());
        Self {
            forks: flags.forks,
            check: flags.check,
            diff: flags.diff,
            connection: ConnectionDefaults {
                connection: flags.connection,
                user: flags.user,
                private_key: flags.private_key,
                timeout: seconds.map(Duration::from_secs),
            },
        }
    }
}
