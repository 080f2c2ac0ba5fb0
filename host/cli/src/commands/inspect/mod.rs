//! `wexec inspect`: all that can be known of a module without running it.

pub mod approval;
pub mod python;

use anyhow::Result;
use clap::Args;
use serde_json::json;
use wexec_client::{Lock, Module, ModuleError, ModuleOrigin, Signature};
use wexec_play::Approvable;

use super::doc::{self, section};
use crate::display;
use crate::flags::search::{self, SearchFlags};

#[derive(Args)]
pub struct InspectFlags {
    /// A module's name, the path of a .wasm file, or oci://…
    module: String,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    search: SearchFlags,
}

pub fn inspect(flags: &InspectFlags) -> Result<()> {
    let (client, name) = (search::client(), &flags.module);
    let library = flags
        .search
        .with_working_folder(flags.search.library()?, name);
    if let Some(code) = python::find(&client, &library, name)? {
        return Ok(display::print(&python::describe(&code, flags.json)?)?);
    }
    let (module, verdict) = client.examine(&library.resolve(name))?;
    let signature = module.signature();
    let (manifest, imports) = (module.manifest(), module.imports()?);
    let (grants, (approval, in_words)) = (manifest.all_grants(), approval(&module, verdict)?);
    if flags.json {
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
        return Ok(display::print(&format!("{object}\n"))?);
    }
    let (name, digest) = (module.name(), module.digest());
    let mut text = format!("name: {name}\ndigest: {digest}\napproval: {in_words}\n");
    if let Some(path) = module.path() {
        let (path, signer) = (display::one_line(path), super::share::signer(&signature));
        text += &format!("from: {path}\nsigner: {signer}\n");
    }
    text += &section("imports", imports);
    text += &section("grants", doc::grants(manifest));
    text += &section("arguments", doc::arguments(&manifest.args));
    Ok(display::print(&text)?)
}

/// Returns the state of a module's approval, as its name in JSON and in words.
fn approval(module: &Module, verdict: Result<(), ModuleError>) -> Result<(&'static str, String)> {
    if let Err(refusal) = verdict {
        let why = display::one_line(&refusal.to_string());
        return Ok(("refused", format!("refused: {why}")));
    }
    if module.origin() == ModuleOrigin::BuiltIn {
        return Ok(("built_in", "built in, so none is needed".into()));
    }
    let code = Approvable::Component(module.clone());
    Ok(approval::describe(&code, &Lock::find(".")?))
}
