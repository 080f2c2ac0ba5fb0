//! The flags that several subcommands share. They are spelled as Ansible spells them.

pub mod search;
pub mod settings;
pub mod vault;

use std::num::{NonZeroU16, NonZeroUsize};
use std::path::{Path, PathBuf};

use clap::{ArgAction, Args};
use wexec_client::BecomeMethod;
use wexec_inventory::Slice;
use wexec_play::Connection;
use wexec_vars::Config;

/// The inventory that is used if it exists and nothing names another.
const SYSTEM_INVENTORY: &str = "/etc/ansible/hosts";

/// The flags of every command that reaches hosts.
#[derive(Args)]
pub struct SessionFlags {
    #[command(flatten)]
    pub hosts: HostFlags,
    /// Take only the Kth of N stable shares of the hosts, with K from 1
    #[arg(long, value_name = "K/N")]
    pub slice: Option<Slice>,
    #[command(flatten)]
    pub connection: ConnectionFlags,
    #[command(flatten)]
    pub vault: vault::VaultFlags,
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

/// Returns the inventory sources that `-i` names, or else those of the configuration.
pub fn inventory_sources(given: &[String], config: &Config) -> Vec<String> {
    let mut sources = given.to_vec();
    if sources.is_empty() {
        sources.extend((config.inventory.iter()).map(|path| path.to_string_lossy().into()));
    }
    if sources.is_empty() && Path::new(SYSTEM_INVENTORY).exists() {
        sources.push(SYSTEM_INVENTORY.into());
    }
    sources
}

#[derive(Args)]
pub struct ConnectionFlags {
    /// Log in as this user
    #[arg(short, long)]
    pub user: Option<String>,
    /// Log in with this key
    #[arg(long, alias = "key-file", value_name = "FILE")]
    pub private_key: Option<PathBuf>,
    /// Ask for the login's password
    #[arg(short = 'k', long)]
    pub ask_pass: bool,
    /// Take the login's password from this file or script
    #[arg(
        long,
        alias = "conn-pass-file",
        value_name = "FILE",
        conflicts_with = "ask_pass"
    )]
    pub connection_password_file: Option<PathBuf>,
    /// How to reach hosts: ssh, local, docker or podman [default: ssh]
    #[arg(short, long)]
    pub connection: Option<Connection>,
    /// Give up on a login after this long
    #[arg(short = 'T', long, value_name = "SECONDS")]
    pub timeout: Option<NonZeroU16>,
    /// Flags as for ssh, such as '-J bastion'
    #[arg(long, allow_hyphen_values = true, value_name = "FLAGS")]
    pub ssh_common_args: Option<String>,
    /// More flags as for ssh
    #[arg(long, allow_hyphen_values = true, value_name = "FLAGS")]
    pub ssh_extra_args: Option<String>,
    /// Become another user after logging in
    #[arg(short = 'b', long = "become")]
    pub becomes: bool,
    /// The user to become [default: root]
    #[arg(long, value_name = "USER")]
    pub become_user: Option<String>,
    /// sudo, su or doas [default: sudo]
    #[arg(long, value_name = "METHOD")]
    pub become_method: Option<BecomeMethod>,
    /// Ask for the password to become with
    #[arg(short = 'K', long)]
    pub ask_become_pass: bool,
    /// Take the password to become with from this file or script
    #[arg(
        long,
        alias = "become-pass-file",
        value_name = "FILE",
        conflicts_with = "ask_become_pass"
    )]
    pub become_password_file: Option<PathBuf>,
}

#[derive(Args, Default)]
pub struct EngineFlags {
    /// Set variables: key=value words, JSON, or @FILE; may be repeated
    #[arg(short, long, value_name = "VARS")]
    pub extra_vars: Vec<String>,
    /// Work on this many hosts at once [default: 64, or 5 for a module that may run programs]
    #[arg(short, long)]
    pub forks: Option<NonZeroUsize>,
    /// Change nothing, and report what would change
    #[arg(short = 'C', long)]
    pub check: bool,
    /// Show how files change
    #[arg(short = 'D', long)]
    pub diff: bool,
    /// End a task on a host, and its programs, after this long; 0 is never
    #[arg(long, value_name = "SECONDS")]
    pub task_timeout: Option<u32>,
    /// Set limits of each call, such as memory=64M,compute=5s; may be repeated [env: WEXEC_LIMITS]
    #[arg(long, value_name = "NAME=VALUE")]
    pub limits: Vec<String>,
    #[command(flatten)]
    pub module_path: search::ModulePath,
}

#[derive(Args, Clone, Copy)]
pub struct OutputFlags {
    /// Print one JSON object a line
    #[arg(long)]
    pub json: bool,
    /// Show what is sent and started, and programs' output as it comes; twice, also debug lines
    #[arg(short, long, action = ArgAction::Count)]
    pub verbose: u8,
    /// End by showing where the time went: logins, shipping, and the slowest tasks and hosts
    #[arg(long)]
    pub profile: bool,
    /// Exit with 3 if a task has changed anything, or in check mode would
    #[arg(long)]
    pub fail_on_change: bool,
}
