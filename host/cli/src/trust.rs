//! `wexec trust`, and the question that a run asks in its place.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, anyhow};
use clap::Args;
use wexec_client::manifest::Grant;
use wexec_client::{Approver, Lock, LockError, Module, Namesakes, Signer};

use crate::display::{self, one_line};
use crate::exit::Exit;
use crate::prompt::Terminal;
use crate::search::SearchFlags;

#[derive(Args)]
pub struct TrustFlags {
    /// A module's name, the path of a .wasm file, or oci://…
    #[arg(required_unless_present = "signer", value_name = "MODULE")]
    modules: Vec<String>,
    /// Withdraw the approval of other components with the same name
    #[arg(long, requires = "modules")]
    replace: bool,
    /// Refuse every module that is not built in, unless a key given this way has signed it
    #[arg(long, value_name = "KEY.pub")]
    signer: Vec<PathBuf>,
    #[command(flatten)]
    search: SearchFlags,
}

fn require_signer(file: &Path) -> Result<()> {
    let unusable = |why: &str| anyhow!("cannot use {}: {why}", file.display());
    let text = std::fs::read_to_string(file).map_err(|error| unusable(&error.to_string()))?;
    let signer: Signer = text.parse().map_err(unusable)?;
    let mut lock = Lock::find(".")?;
    lock.require_signer(&signer)?;
    let keys: Vec<_> = lock.signers().iter().map(Signer::fingerprint).collect();
    let (path, keys) = (lock.path().display(), keys.join(" or "));
    Ok(display::print(&format!(
        "{path} requires a signature by {keys}.\n"
    ))?)
}

pub fn trust(flags: TrustFlags) -> Result<Exit> {
    (flags.signer.iter()).try_for_each(|file| require_signer(file))?;
    let namesakes = match flags.replace {
        true => Namesakes::Remove,
        false => Namesakes::Keep,
    };
    let (client, library) = (crate::search::client(), flags.search.library()?);
    let mut modules = Vec::new();
    let mut report = String::new();
    for name in &flags.modules {
        match client.module(&library.resolve(name))? {
            module if module.path().is_some() => modules.push(module),
            _ => report += &format!("{name} is built in, and needs no approval.\n"),
        }
    }
    if !modules.is_empty() {
        let mut lock = Lock::find(".")?;
        report.extend(modules.iter().map(|module| request(module, &lock)));
        lock.trust(&modules, namesakes)?;
        report += &format!("Approved in {}.\n", lock.path().display());
    }
    display::print(&report)?;
    Ok(Exit::Success)
}

/// Approves what wexec.lock lists, and asks the terminal about the rest.
pub struct Operator(pub Option<Arc<Terminal>>);

impl Approver for Operator {
    fn approve(&self, module: &Module, grants: &[Grant]) -> Result<bool, LockError> {
        let mut lock = Lock::find(".")?;
        if lock.approves(module, grants) {
            return Ok(true);
        }
        let Some(terminal) = &self.0 else {
            return Ok(false);
        };
        let (request, path) = (request(module, &lock), lock.path().display());
        let agreed = terminal.confirm(&format!("{request}Approve it, in {path}? [y/N] "));
        if agreed {
            lock.trust(std::slice::from_ref(module), Namesakes::Keep)?;
        }
        Ok(agreed)
    }

    fn lock(&self) -> Result<Option<Lock>, LockError> {
        Lock::find(".").map(Some)
    }
}

/// All that an approval covers, which may be more than the call at hand needs.
fn request(module: &Module, lock: &Lock) -> String {
    let (manifest, name) = (module.manifest(), module.name());
    let (grants, new) = (manifest.all_grants(), lock.new_grants(module));
    let path = one_line(module.path().unwrap_or(name));
    let mut text = format!("{path} is not built in ({}).\n", module.digest());
    if let Some(new) = &new {
        let count = new.len();
        text += &format!("It differs from the approved `{name}`. New grants: {count}.\n");
    }
    text += if grants.is_empty() {
        "It has no grants.\n"
    } else {
        "It may:\n"
    };
    for grant in &grants {
        let is_new = new.as_ref().is_some_and(|new| new.contains(grant));
        let mark = if is_new { "+ new:" } else { "-" };
        text += &format!("  {mark} {}\n", manifest.describe(grant));
    }
    // Last, so that a long list cannot scroll it away.
    if grants.iter().any(|grant| grant.kind.starts_programs()) {
        text += "It starts programs, so the sandbox does not confine it.\n";
    }
    text
}
