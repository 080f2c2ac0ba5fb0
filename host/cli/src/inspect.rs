//! `wexec inspect`: all that can be known of a module without running it.

use anyhow::Result;
use serde_json::json;
use wexec_client::{Lock, Module, ModuleError, Signature};

use crate::display;
use crate::doc::{self, section};
use crate::exit::Exit;
use crate::search::SearchFlags;

pub fn inspect(name: &str, as_json: bool, search: &SearchFlags) -> Result<Exit> {
    let client = crate::search::client();
    let library = search.widen(search.library()?, name);
    if let Some(code) = crate::python::find(&client, &library, name)? {
        display::print(&crate::python::describe(&code, as_json)?)?;
        return Ok(Exit::Success);
    }
    let (module, verdict) = client.examine(&library.resolve(name))?;
    let signature = module.signature();
    let (manifest, imports) = (module.manifest(), module.imports()?);
    let (grants, (approval, in_words)) = (manifest.all_grants(), approval(&module, verdict)?);
    if as_json {
        let grants = grants.iter().map(|grant| {
            json!({"kind": grant.kind, "template": grant.template, "meaning": manifest.describe(grant)})
        });
        let (state, signer) = match &signature {
            Signature::Missing => ("missing", None),
            Signature::Broken => ("broken", None),
            Signature::By(key) => {
                let signer = json!({"key": key.to_string(), "fingerprint": key.fingerprint()});
                ("valid", Some(signer))
            }
        };
        let object = json!({
            "name": module.name(),
            "digest": module.digest().to_string(),
            "approval": approval,
            "signature": state,
            "signer": signer,
            "doc": manifest.doc,
            "imports": imports,
            "grants": grants.collect::<Vec<_>>(),
            "arguments": manifest.args.fields,
        });
        display::print(&format!("{object}\n"))?;
        return Ok(Exit::Success);
    }
    let (name, digest) = (module.name(), module.digest());
    let mut text = format!("name: {name}\ndigest: {digest}\napproval: {in_words}\n");
    if let Some(path) = module.path() {
        let (path, signer) = (display::one_line(path), crate::share::signer(&signature));
        text += &format!("from: {path}\nsigner: {signer}\n");
    }
    text += &section("imports", imports);
    text += &section("grants", doc::grants(manifest));
    text += &section("arguments", doc::arguments(&manifest.args));
    display::print(&text)?;
    Ok(Exit::Success)
}

/// As a word for programs, and as words for people.
fn approval(module: &Module, verdict: Result<(), ModuleError>) -> Result<(&'static str, String)> {
    if let Err(refusal) = verdict {
        let why = display::one_line(&refusal.to_string());
        return Ok(("refused", format!("refused: {why}")));
    }
    if module.path().is_none() {
        return Ok(("built_in", "built in, so none is needed".into()));
    }
    let (lock, manifest) = (Lock::find(".")?, module.manifest());
    Ok(if lock.approves(module, &manifest.all_grants()) {
        ("approved", format!("approved in {}", lock.path().display()))
    } else if manifest.may_need_approval() {
        ("not_approved", "not approved".into())
    } else {
        (
            "not_needed",
            "none is needed: it touches only what you type".into(),
        )
    })
}
