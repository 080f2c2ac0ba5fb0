//! The parameters.

use std::path::PathBuf;

use wexec_sdk::Value;

/// Keep a checkout of a git repository at a branch, tag or commit.
#[derive(wexec_sdk::Args)]
#[args(
    exclusive = ["accept_hostkey", "accept_newhostkey"],
    required_if(name = "archive_prefix", needs = ["archive"])
)]
pub struct Args {
    /// The repository's address.
    #[arg(alias = "name")]
    pub repo: String,
    /// The folder of the checkout. Needed unless `clone` is false.
    pub dest: Option<PathBuf>,
    /// A branch, a tag, or any other revision, such as a commit or `origin/main`. `HEAD` is the
    /// checkout's branch, or else the remote's default.
    #[arg(default = "HEAD")]
    pub version: String,
    /// The name of the remote.
    #[arg(default = "origin")]
    pub remote: String,
    /// More to fetch, for a commit that is on no branch.
    pub refspec: Option<String>,
    /// A local repository to borrow objects from.
    pub reference: Option<String>,
    /// Fetch only this many commits of history.
    pub depth: Option<u32>,
    /// Discard local changes and commits.
    pub force: bool,
    /// Clone if there is no checkout.
    #[arg(default = true)]
    pub clone: bool,
    /// Update a checkout that is there.
    #[arg(default = true)]
    pub update: bool,
    /// Keep a repository with no working tree.
    pub bare: bool,
    /// Keep the repository in this folder, and not in `dest/.git`. One that is elsewhere is moved.
    pub separate_git_dir: Option<PathBuf>,
    /// Check out submodules too.
    #[arg(default = true)]
    pub recursive: bool,
    /// Keep submodules at the newest commit of their branches.
    pub track_submodules: bool,
    /// Fetch only the history of `version`.
    pub single_branch: bool,
    /// Accept any SSH host key, even one that has changed.
    pub accept_hostkey: Option<bool>,
    /// Accept the SSH host key of a host that is not yet known.
    pub accept_newhostkey: Option<bool>,
    /// The private SSH key, on the target.
    pub key_file: Option<PathBuf>,
    /// Further options for ssh.
    pub ssh_opts: Option<String>,
    /// Check out only what has a good signature: the tag, if it is annotated, or else the commit.
    pub verify_commit: bool,
    /// With `verify_commit`, the fingerprints of the only primary keys that may have signed.
    #[arg(alias = "gpg_whitelist")]
    pub gpg_allowlist: Vec<String>,
    /// Also pack the commit's files into this `.tar`, `.tar.gz`, `.tgz` or `.zip`.
    pub archive: Option<PathBuf>,
    /// What goes before each path in `archive`, such as `app/`.
    pub archive_prefix: Option<String>,
    /// The git program.
    pub executable: Option<PathBuf>,
    /// The umask for new files, such as `"0022"`.
    pub umask: Option<Value>,
}

impl Args {
    /// A bare clone always calls its remote `origin`.
    pub fn remote_name(&self) -> &str {
        if self.bare { "origin" } else { &self.remote }
    }
}
