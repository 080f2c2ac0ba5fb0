//! The question whether a module may run, and the words in which its grants are put to the operator.

use std::sync::Arc;

use wexec_client::manifest::Grant;
use wexec_client::{Approver, Lock, LockError, Module, Namesakes, Unsandboxed};

use super::Terminal;
use crate::display::{counted, one_line};

/// An approver that accepts what wexec.lock lists, and asks about the rest if it has a terminal.
pub struct TerminalApprover(pub Option<Arc<Terminal>>);

impl TerminalApprover {
    fn agrees(&self, lock: &Lock, request: &str) -> bool {
        let question = format!("{request}Approve it, in {}? [y/N] ", lock.path().display());
        (self.0.as_ref()).is_some_and(|terminal| terminal.confirm(&question))
    }
}

impl Approver for TerminalApprover {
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

/// Describes all that an approval covers, which may be more than the call at hand needs.
pub fn request(module: &Module, lock: &Lock) -> String {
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
    // This comes last, so that a long list cannot scroll it away.
    if grants.iter().any(|grant| grant.kind.starts_programs()) {
        text += "It starts programs, so the sandbox does not confine it.\n";
    }
    text
}

pub fn python_request(code: &Unsandboxed, lock: &Lock) -> String {
    let (name, path) = (one_line(&code.name), one_line(&code.path.to_string_lossy()));
    let (count, digest) = (code.files.len(), code.digest);
    let (files, power) = if code.is_of_plugins() {
        (
            format!("{} of plugins", counted(count, "file")),
            "on the controller, with your",
        )
    } else {
        (
            format!("{} files of module_utils", count - 1),
            "with the login's",
        )
    };
    let mut text = format!("{name} is {path}, with {files} ({digest}).\n");
    if lock.has_changed(code) {
        text += &format!("It differs from the approved `{name}`.\n");
    }
    text + &format!("It is Python, and runs outside the sandbox {power} full power.\n")
}
