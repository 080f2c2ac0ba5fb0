//! `wexec trust`, and the question that a run asks in its place.

use std::sync::Arc;

use anyhow::Result;
use wexec_client::manifest::Grant;
use wexec_client::{Approver, Client, Lock, LockError, Module, Namesakes, Options};

use crate::display::{self, one_line};
use crate::exit::Exit;
use crate::prompt::Terminal;

pub fn trust(names: &[String], namesakes: Namesakes) -> Result<Exit> {
    let client = Client::new(Options::default());
    let mut modules = Vec::new();
    let mut report = String::new();
    for name in names {
        match client.module(name)? {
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
