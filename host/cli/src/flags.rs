//! The command line. Flags are spelled as Ansible spells them.

use std::num::{NonZeroU16, NonZeroUsize};
use std::path::PathBuf;
use std::time::Duration;

use clap::{ArgAction, Args, Parser, Subcommand};
use wexec_client::Limits;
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
    Run(Box<RunFlags>),
    /// Show an inventory's hosts, groups and variables
    Inventory(Box<crate::inventory::InventoryFlags>),
    /// Approve all that these modules may do, in wexec.lock
    Trust {
        /// The path of a .wasm file
        #[arg(required = true, value_name = "MODULE")]
        modules: Vec<String>,
        /// Withdraw the approval of other components with the same name
        #[arg(long)]
        replace: bool,
    },
    /// Show a module's imports, grants, arguments and digest, and whether it is approved
    Inspect {
        /// A built-in module's name, or the path of a .wasm file
        module: String,
        /// Print one JSON object
        #[arg(long)]
        json: bool,
    },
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
    /// A file, script or folder, or hosts parted by commas; may be repeated
    #[arg(short, long, alias = "inventory-file")]
    pub inventory: Vec<String>,
    /// Keep only the hosts that also match this pattern, or one in @FILE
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
    /// End a task on a host, and its programs, after this long; 0 is never
    #[arg(long, value_name = "SECONDS")]
    task_timeout: Option<u32>,
    /// Set limits of each call, such as memory=64M,compute=5s; may be repeated [env: WEXEC_LIMITS]
    #[arg(long, value_name = "NAME=VALUE")]
    limits: Vec<String>,
}

#[derive(Args, Clone, Copy)]
pub struct OutputFlags {
    /// Print one JSON object a line
    #[arg(long)]
    pub json: bool,
    /// Show what is sent and started, and programs' output as it comes; twice, also debug lines
    #[arg(short, long, action = ArgAction::Count)]
    pub verbose: u8,
}

/// A list of limits that cannot be used.
#[derive(Debug)]
pub struct WrongLimits(String);

impl std::fmt::Display for WrongLimits {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for WrongLimits {}

impl EngineFlags {
    pub fn settings(self) -> Result<Settings, WrongLimits> {
        let seconds = self.timeout.map(|seconds| seconds.get().into());
        Ok(Settings {
            forks: self.forks,
            check: self.check,
            diff: self.diff,
            limits: self.limits()?,
            connection: ConnectionDefaults {
                connection: self.connection,
                user: self.user,
                private_key: self.private_key,
                timeout: seconds.map(Duration::from_secs),
            },
        })
    }

    /// The environment first, then the flags: the last word on a limit holds.
    fn limits(&self) -> Result<Limits, WrongLimits> {
        const VARIABLE: &str = "WEXEC_LIMITS";
        let inherited = std::env::var_os(VARIABLE).unwrap_or_default();
        let inherited = inherited.to_string_lossy();
        let typed = self.limits.iter().map(|list| ("--limits", list.as_str()));
        let mut limits = Limits::default();
        for (origin, list) in [(VARIABLE, &*inherited)].into_iter().chain(typed) {
            let wrong = |why: String| WrongLimits(format!("in {origin}, {why}"));
            for pair in list.split(',').filter(|pair| !pair.trim().is_empty()) {
                let (name, value) = (pair.split_once('='))
                    .ok_or_else(|| wrong(format!("{pair:?} is not NAME=VALUE")))?;
                (limits.set(name.trim(), value.trim())).map_err(|why| wrong(why.to_string()))?;
            }
        }
        if let Some(seconds) = self.task_timeout {
            limits.timeout = (seconds > 0).then(|| Duration::from_secs(seconds.into()));
        }
        Ok(limits)
    }
}
