//! What `doc` and `inspect` say of one of Ansible's modules in Python.

use anyhow::Result;
use serde_json::json;
use wexec_client::{Client, Lock, ModuleError, Unsandboxed};
use wexec_play::{Approvable, Library};

use crate::display::one_line;

/// Returns the Python module that a name stands for, or `None` if it stands for something else.
pub fn find(client: &Client, library: &Library, name: &str) -> Result<Option<Unsandboxed>> {
    if library.resolve(name).contains('/') {
        return Ok(None);
    }
    match library.approvable(client, name) {
        Ok(Approvable::Python(code)) => Ok(Some(code)),
        // This error says more than "there is no such module" would.
        Err(error @ ModuleError::Unsupported { .. }) if client.module(name).is_err() => {
            Err(error.into())
        }
        _ => Ok(None),
    }
}

pub fn describe(code: &Unsandboxed, as_json: bool) -> Result<String> {
    let (lock, name) = (Lock::find(".")?, one_line(&code.name));
    let (approval, in_words) = match lock.check_unsigned(code) {
        Err(why) => ("refused", format!("refused: {why}")),
        Ok(()) => super::approval::describe(&Approvable::Python(code.clone()), &lock),
    };
    let (path, digest) = (code.path.to_string_lossy(), code.digest.to_string());
    if as_json {
        let object = json!({
            "name": code.name,
            "digest": digest,
            "approval": approval,
            "unsandboxed": true,
            "path": path,
        });
        return Ok(format!("{object}\n"));
    }
    // A name with dots is in a collection, where `ansible-doc` finds it without help.
    let flag = match code.path.parent() {
        Some(folder) if !name.contains('.') => {
            format!("-M {} ", one_line(&folder.to_string_lossy()))
        }
        _ => String::new(),
    };
    Ok(format!(
        "name: {name}\nkind: an Ansible module in Python, which runs outside the sandbox\n\
         digest: {digest}\napproval: {}\nfrom: {}\n\n`ansible-doc {flag}{name}` describes it.\n",
        one_line(&in_words),
        one_line(&path),
    ))
}
