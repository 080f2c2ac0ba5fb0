//! `wexec inspect`: all that can be known of a module without running it.

use anyhow::Result;
use serde_json::json;
use wexec_client::manifest::{Object, Type};
use wexec_client::{Client, Lock, Module, Options};

use crate::display::{self, one_line};
use crate::exit::Exit;

pub fn inspect(name: &str, as_json: bool) -> Result<Exit> {
    let module = Client::new(Options::default()).module(name)?;
    let (manifest, imports) = (module.manifest(), module.imports()?);
    let (grants, (approval, in_words)) = (manifest.all_grants(), approval(&module)?);
    if as_json {
        let grants = grants.iter().map(|grant| {
            json!({"kind": grant.kind, "template": grant.template, "meaning": manifest.describe(grant)})
        });
        let object = json!({
            "name": module.name(),
            "digest": module.digest().to_string(),
            "approval": approval,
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
    let grants = grants.iter().map(|grant| manifest.describe(grant));
    for (title, lines) in [
        ("imports", imports),
        ("grants", grants.collect()),
        ("arguments", arguments(&manifest.args, "")),
    ] {
        text += &format!("{title}:{}\n", if lines.is_empty() { " none" } else { "" });
        text.extend(lines.iter().map(|line| format!("  {}\n", one_line(line))));
    }
    display::print(&text)?;
    Ok(Exit::Success)
}

/// As a word for programs, and as words for people.
fn approval(module: &Module) -> Result<(&'static str, String)> {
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

fn arguments(object: &Object, prefix: &str) -> Vec<String> {
    let mut lines = Vec::new();
    for field in &object.fields {
        let name = format!("{prefix}{}", field.name);
        let mut facts = vec![field.kind.to_string()];
        facts.extend(field.required.then(|| "required".to_owned()));
        facts.extend(field.secret.then(|| "secret".to_owned()));
        facts.extend(field.default.iter().map(|value| format!("default {value}")));
        facts.extend(field.env.iter().map(|variable| format!("or ${variable}")));
        facts.extend(field.aliases.iter().map(|alias| format!("alias {alias}")));
        facts.extend((field.remote_if.iter()).map(|flag| format!("on the target if {flag}")));
        let doc = field.doc.replace('\n', " ");
        let line = format!("{name} ({}) {doc}", facts.join("; "));
        lines.push(line.trim_end().to_owned());
        if let Type::Object(inner) = field.kind.element() {
            lines.extend(arguments(inner, &format!("{name}.")));
        }
    }
    lines
}
