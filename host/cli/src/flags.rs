//! The command line. Flags are spelled as Ansible spells them.

use std::num::{NonZeroU16, NonZeroUsize};
use std::path::PathBuf;

use clap::{ArgAction, Args, Parser, Subcommand};
use wexec_client::BecomeMethod;
use wexec_inventory::Slice;
use wexec_play::Connection;

use crate::search::{ModulePath, SearchFlags};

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
    /// Remove what wexec has left on the hosts that match a pattern
    Clean(Box<crate::clean::CleanFlags>),
    /// Run playbooks
    Play(Box<crate::play::PlayFlags>),
    /// Show an inventory's hosts, groups and variables
    Inventory(Box<crate::inventory::InventoryFlags>),
    /// Encrypt, decrypt and edit Ansible vaults
    #[command(subcommand)]
    Vault(crate::vault::VaultCommand),
    /// Take calls as JSON lines on stdin, for engines in other languages
    Serve(crate::serve::ServeFlags),
    /// Start a module's project in a new folder
    New(crate::author::NewFlags),
    /// Build a module's project into NAME.wasm
    Build(crate::author::BuildFlags),
    /// Approve all that these modules may do, or require a signer, in wexec.lock
    Trust(crate::trust::TrustFlags),
    /// List the modules and actions, or show one's parameters, grants and example
    Doc {
        /// A module's or action's name, the path of a .wasm file, or oci://…
        module: Option<String>,
        /// Print the manual of all built-in modules, in Markdown
        #[arg(long, conflicts_with = "module")]
        markdown: bool,
        #[command(flatten)]
        search: SearchFlags,
    },
    /// Show a module's imports, grants, arguments and digest, and whether it is approved
    Inspect {
        /// A module's name, the path of a .wasm file, or oci://…
        module: String,
        /// Print one JSON object
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        search: SearchFlags,
    },
    /// Upload a module to an OCI registry
    Push(crate::share::PushFlags),
    /// Fetch modules from OCI registries, and pin them in wexec.lock
    Pull(crate::share::PullFlags),
    /// Sign a module with an SSH key
    Sign(crate::share::SignFlags),
    /// Build a module and run the cases of its tests.yml
    #[cfg(target_os = "linux")]
    Test(crate::test::TestFlags),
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

#[derive(Args)]
pub struct RunFlags {
    /// Hosts or groups, such as all, localhost or 'web:!web3'
    pub pattern: String,
    /// A module's name, the path of a .wasm file, or oci://… [default: command]
    #[arg(short, long = "module-name")]
    pub module: Option<String>,
    /// The module's arguments, as key=value words or a JSON object
    #[arg(short, long, allow_hyphen_values = true)]
    pub args: Option<String>,
    /// Look for files, group_vars and host_vars here [default: .], and for modules in its library/
    #[arg(long, value_name = "FOLDER")]
    pub playbook_dir: Option<PathBuf>,
    /// List the hosts that match, and run nothing
    #[arg(long, conflicts_with_all = ["json", "profile"])]
    pub list_hosts: bool,
    #[command(flatten)]
    pub session: SessionFlags,
}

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
    pub vault: crate::vault::VaultFlags,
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
    pub module_path: ModulePath,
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
}
