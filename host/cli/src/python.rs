//! What `doc` and `inspect` say of one of Ansible's modules in Python.

use anyhow::Result;
use serde_json::json;
use wexec_client::{Client, Lock, ModuleError, Unsandboxed};
use wexec_play::{Approvable, Library};

use crate::display::one_line;

/// The Python that a name stands for, if it does.
pub fn find(client: &Client, library: &Library, name: &str) -> Result<Option<Unsandboxed>> {
    if library.resolve(name).contains('/') {
        return Ok(None);
    }
    match library.approvable(client, name) {
        Ok(Approvable::Python(code)) => Ok(Some(code)),
        // This says more than that there is no such module.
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
        Ok(()) if lock.approves_unsandboxed(code) => {
            ("approved", format!("approved in {}", lock.path().display()))
        }
        Ok(()) => ("not_approved", "not approved".into()),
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
    let folder = code.path.parent().filter(|_| !name.contains('.'));
    let flag = folder.map(|folder| format!("-M {} ", one_line(&folder.to_string_lossy())));
    Ok(format!(
        "name: {name}\nkind: an Ansible module in Python, which runs outside the sandbox\n\
         digest: {digest}\napproval: {}\nfrom: {}\n\n`ansible-doc {}{name}` describes it.\n",
        one_line(&in_words),
        one_line(&path),
        flag.unwrap_or_default(),
    ))
}
