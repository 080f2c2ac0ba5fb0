//! `wexec trust`: approving modules, and requiring signers, in wexec.lock.

mod playbooks;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use clap::{ArgGroup, Args};
use wexec_client::{Lock, Module, Namesakes, Signer, Unsandboxed};
use wexec_play::Approvable;

use crate::display;
use crate::flags::search::{self, SearchFlags};
use crate::prompt::approval::{python_request, request};

#[derive(Args)]
#[command(group = ArgGroup::new("approved").args(["modules", "playbook", "plugins"]).multiple(true))]
pub struct TrustFlags {
    /// A module's name, the path of a .wasm file, or oci://…
    #[arg(required_unless_present_any = ["signer", "playbook", "plugins"], value_name = "MODULE")]
    modules: Vec<String>,
    /// Approve the Python plugins in this folder, or of this collection; may be repeated
    #[arg(long, value_name = "FOLDER")]
    plugins: Vec<String>,
    /// Withdraw the approval of other modules with the same name
    #[arg(long, requires = "approved")]
    replace: bool,
    /// Refuse every module that is not built in, unless a key given this way has signed it
    #[arg(long, value_name = "KEY.pub")]
    signer: Vec<PathBuf>,
    #[command(flatten)]
    search: SearchFlags,
    #[command(flatten)]
    playbooks: playbooks::PlaybookFlags,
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

pub fn trust(flags: TrustFlags) -> Result<()> {
    (flags.signer.iter()).try_for_each(|file| require_signer(file))?;
    let namesakes = if flags.replace {
        Namesakes::Remove
    } else {
        Namesakes::Keep
    };
    let (client, library) = (search::client(), flags.search.library()?);
    let (mut modules, mut python) = (Vec::new(), Vec::new());
    let mut report = String::new();
    for name in &flags.modules {
        let library = flags.search.with_working_folder(library.clone(), name);
        match library.approvable(&client, name)? {
            Approvable::Component(module) => modules.push(module),
            Approvable::Python(code) => python.push(code),
            Approvable::BuiltIn => {
                report += &format!("{name} is built in, and needs no approval.\n")
            }
        }
    }
    for name in &flags.plugins {
        python.extend((flags.search.with_working_folder(library.clone(), name)).plugins(name)?);
    }
    for code in flags.playbooks.needs(&flags.search)? {
        match code {
            Approvable::Component(it) if it.manifest().may_need_approval() => modules.push(it),
            Approvable::Python(code) => python.push(code),
            Approvable::Component(_) | Approvable::BuiltIn => {}
        }
    }
    let mut seen = HashSet::new();
    python.retain(|code| seen.insert((code.name.clone(), code.digest)));
    if !flags.playbooks.playbook.is_empty() && modules.is_empty() && python.is_empty() {
        report += "No module that was found needs approval.\n";
    }
    Ok(display::print(
        &(report + &approve(&modules, &python, namesakes)?),
    )?)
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
