//! `wexec trust`, and the question that a run asks in its place.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, anyhow};
use clap::{ArgGroup, Args};
use wexec_client::manifest::Grant;
use wexec_client::{Approver, Lock, LockError, Module, Namesakes, Signer, Unsandboxed};
use wexec_play::Approvable;

use crate::display::{self, one_line};
use crate::exit::Exit;
use crate::needs::PlaybookFlags;
use crate::prompt::Terminal;
use crate::search::SearchFlags;

#[derive(Args)]
#[command(group = ArgGroup::new("approved").args(["modules", "playbook"]).multiple(true))]
pub struct TrustFlags {
    /// A module's name, the path of a .wasm file, or oci://…
    #[arg(required_unless_present_any = ["signer", "playbook"], value_name = "MODULE")]
    modules: Vec<String>,
    /// Withdraw the approval of other modules with the same name
    #[arg(long, requires = "approved")]
    replace: bool,
    /// Refuse every module that is not built in, unless a key given this way has signed it
    #[arg(long, value_name = "KEY.pub")]
    signer: Vec<PathBuf>,
    #[command(flatten)]
    search: SearchFlags,
    #[command(flatten)]
    playbooks: PlaybookFlags,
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
    let namesakes = if flags.replace {
        Namesakes::Remove
    } else {
        Namesakes::Keep
    };
    let (client, library) = (crate::search::client(), flags.search.library()?);
    let (mut modules, mut python) = (Vec::new(), Vec::new());
    let mut report = String::new();
    for name in &flags.modules {
        let library = flags.search.widen(library.clone(), name);
        match library.approvable(&client, name)? {
            Approvable::Component(module) => modules.push(module),
            Approvable::Python(code) => python.push(code),
            Approvable::BuiltIn => {
                report += &format!("{name} is built in, and needs no approval.\n")
            }
        }
    }
    for need in flags.playbooks.needs(&flags.search)? {
        match need.code {
            Approvable::Component(it) if it.manifest().may_need_approval() => modules.push(it),
            Approvable::Python(code) => python.push(code),
            Approvable::Component(_) | Approvable::BuiltIn => {}
        }
    }
    if !flags.playbooks.playbook.is_empty() && modules.is_empty() && python.is_empty() {
        report += "No module that was found needs approval.\n";
    }
    display::print(&(report + &approve(&modules, &python, namesakes)?))?;
    Ok(Exit::Success)
}

/// Saves the approvals, and returns what they cover.
fn approve(modules: &[Module], python: &[Unsandboxed], namesakes: Namesakes) -> Result<String> {
    if modules.is_empty() && python.is_empty() {
        return Ok(String::new());
    }
    let mut lock = Lock::find(".")?;
    (python.iter()).try_for_each(|code| lock.check_unsigned(code))?;
    let requests = modules.iter().map(|module| request(module, &lock));
    let report: String =
        (requests.chain(python.iter().map(|code| python_request(code, &lock)))).collect();
    if !modules.is_empty() {
        lock.trust(modules, namesakes)?;
    }
    if !python.is_empty() {
        lock.trust_unsandboxed(python, namesakes)?;
    }
    Ok(format!("{report}Approved in {}.\n", lock.path().display()))
}

/// Approves what wexec.lock lists, and asks the terminal about the rest.
pub struct Operator(pub Option<Arc<Terminal>>);

impl Operator {
    fn agrees(&self, lock: &Lock, request: &str) -> bool {
        let question = format!("{request}Approve it, in {}? [y/N] ", lock.path().display());
        (self.0.as_ref()).is_some_and(|terminal| terminal.confirm(&question))
    }
}

impl Approver for Operator {
    fn approve(&self, module: &Module, grants: &[Grant]) -> Result<bool, LockError> {
        let mut lock = Lock::find(".")?;
        if lock.approves(module, grants) {
            return Ok(true);
        }
        let agreed = self.agrees(&lock, &request(module, &lock));
        if agreed {
            lock.trust(std::slice::from_ref(module), Namesakes::Keep)?;
        }
        Ok(agreed)
    }

    fn approve_unsandboxed(&self, code: &Unsandboxed) -> Result<bool, LockError> {
        let mut lock = Lock::find(".")?;
        if !lock.approves_unsandboxed(code) && self.agrees(&lock, &python_request(code, &lock)) {
            lock.trust_unsandboxed(std::slice::from_ref(code), Namesakes::Keep)?;
        }
        Ok(lock.approves_unsandboxed(code))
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

fn python_request(code: &Unsandboxed, lock: &Lock) -> String {
    let (name, path) = (one_line(&code.name), one_line(&code.path.to_string_lossy()));
    let (count, digest) = (code.files.len() - 1, code.digest);
    let mut text = format!("{name} is {path}, with {count} files of module_utils ({digest}).\n");
    if lock.has_changed(code) {
        text += &format!("It differs from the approved `{name}`.\n");
    }
    text + "It is Python, and runs outside the sandbox with the login's full power.\n"
}
