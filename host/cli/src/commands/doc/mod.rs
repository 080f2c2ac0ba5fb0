//! `wexec doc`: the manual of the modules and actions, made from their manifests.

mod markdown;

use anyhow::Result;
use clap::Args;
use wexec_client::manifest::{Field, Manifest, Object, Rule, Type};
use wexec_client::{Client, Module, ModuleError};
use wexec_play::{ActionDoc, Library};

use super::inspect::python;
use crate::display::{self, one_line};
use crate::flags::search::{self, SearchFlags};

#[derive(Args)]
pub struct DocFlags {
    /// A module's or action's name, the path of a .wasm file, or oci://…
    module: Option<String>,
    /// Print the manual of all built-in modules, in Markdown
    #[arg(long, conflicts_with = "module")]
    markdown: bool,
    #[command(flatten)]
    search: SearchFlags,
}

pub fn doc(flags: &DocFlags) -> Result<()> {
    let (client, search) = (search::client(), &flags.search);
    let text = match &flags.module {
        None if flags.markdown => markdown::manual(&built_ins(&client)?),
        None => overview(&built_ins(&client)?, &search.library()?),
        Some(name) => describe(
            &client,
            &search.with_working_folder(search.library()?, name),
            name,
        )?,
    };
    Ok(display::print(&text)?)
}

fn describe(client: &Client, library: &Library, name: &str) -> Result<String> {
    let action = ActionDoc::named(name);
    if action.is_none()
        && let Some(code) = python::find(client, library, name)?
    {
        return python::describe(&code, false);
    }
    match (action, client.examine(&library.resolve(name))) {
        (_, Ok((module, _))) => Ok(page(module.manifest())),
        (Some(action), _) => Ok(action_page(&action)),
        (None, Err(error)) => Err(error.into()),
    }
}

fn built_ins(client: &Client) -> Result<Vec<Module>, ModuleError> {
    let names = Module::built_in_names()?.into_iter();
    names.map(|name| client.module(name)).collect()
}

fn overview(modules: &[Module], library: &Library) -> String {
    let width = modules.iter().map(|module| module.name().len()).max();
    let width = width.unwrap_or(0);
    let modules = modules
        .iter()
        .map(|module| format!("{:width$}  {}", module.name(), summary(module.manifest())));
    let actions = ActionDoc::all()
        .into_iter()
        .map(|action| action.name.into());
    let found: Vec<_> = (library.names())
        .map(|name| format!("{name:width$}  {}", library.resolve(name)))
        .collect();
    let mut text = section("modules", modules);
    if !found.is_empty() {
        text += &section("modules found in folders", found);
    }
    text + &section("actions of the engine", actions) + "\n`wexec doc NAME` describes one.\n"
}

fn page(manifest: &Manifest) -> String {
    let lines = |text: &str| text.lines().map(str::to_owned).collect::<Vec<_>>();
    let refused = refused(&manifest.args).into_iter();
    let refused = refused.map(|(names, why)| format!("{}: {why}", names.join(", ")));
    let mut text = format!("{}\n", one_line(&manifest.name));
    text.extend(
        (manifest.doc.lines()).map(|line| format!("  {line}").trim_end().to_owned() + "\n"),
    );
    text += "\n";
    text += &section("parameters", arguments(&manifest.args));
    for (title, lines) in [
        ("rules", rules(manifest)),
        ("refused", refused.collect()),
        ("grants", grants(manifest)),
        ("example", lines(&manifest.example)),
    ] {
        if title == "grants" || !lines.is_empty() {
            text += &section(title, lines);
        }
    }
    text
}

fn action_page(action: &ActionDoc) -> String {
    format!("{}\n  An action of the engine.\n\n", action.name)
        + &section("parameters", action_parameters(action, str::to_owned))
}

fn action_parameters(action: &ActionDoc, style: fn(&str) -> String) -> Vec<String> {
    let Some(names) = action.parameters else {
        return vec!["any name".to_owned()];
    };
    let describe = |name: &&str| {
        if action.free_form == Some(name) {
            style(name) + " (or free-form text)"
        } else {
            style(name)
        }
    };
    names.iter().map(describe).collect()
}

/// Returns a title with lines indented below it. The lines may come from a foreign manifest, so
/// they are escaped, and none can pass for a title.
pub fn section(title: &str, lines: impl IntoIterator<Item = String>) -> String {
    let indent = |line: String| format!("  {}\n", one_line(&line));
    match lines.into_iter().map(indent).collect::<String>() {
        body if body.is_empty() => format!("{title}: none\n"),
        body => format!("{title}:\n{body}"),
    }
}

/// Returns a line for each argument.
pub fn arguments(object: &Object) -> Vec<String> {
    let line = |(name, field): (String, &Field)| {
        let line = format!("{name} ({}) {}", facts(field), unwrapped(&field.doc));
        line.trim_end().to_owned()
    };
    fields(object, "").into_iter().map(line).collect()
}

pub fn grants(manifest: &Manifest) -> Vec<String> {
    let grants = manifest.all_grants();
    grants.iter().map(|it| manifest.describe(it)).collect()
}

/// Returns the fields at every depth, with dots in their names.
fn fields<'a>(object: &'a Object, prefix: &str) -> Vec<(String, &'a Field)> {
    let mut all = Vec::new();
    for field in &object.fields {
        let name = format!("{prefix}{}", field.name);
        all.push((name.clone(), field));
        if let Type::Object(inner) = field.kind.element() {
            all.extend(fields(inner, &format!("{name}.")));
        }
    }
    all
}

/// Returns a field's type, default, aliases and the like, parted by semicolons.
fn facts(field: &Field) -> String {
    let mut facts = vec![field.kind.to_string()];
    if field.required {
        facts.push("required".to_owned());
    }
    if field.secret {
        facts.push("secret".to_owned());
    }
    facts.extend(field.default.iter().map(|value| format!("default {value}")));
    facts.extend(field.env.iter().map(|variable| format!("or ${variable}")));
    facts.extend(field.aliases.iter().map(|alias| format!("alias {alias}")));
    facts.extend((field.remote_if.iter()).map(|flag| format!("on the target if {flag}")));
    facts.join("; ")
}

fn rules(manifest: &Manifest) -> Vec<String> {
    let in_words = |rule: &Rule| match rule {
        Rule::Exclusive(names) => format!("at most one of {}", listed(names)),
        Rule::Together(names) => format!("all or none of {}", listed(names)),
        Rule::OneOf(names) => format!("at least one of {}", listed(names)),
        Rule::RequiredIf {
            name,
            equals,
            needs,
        } => match equals {
            Some(value) => format!("`{name}: {value}` needs {}", listed(needs)),
            None => format!("`{name}` needs {}", listed(needs)),
        },
    };
    let free_form = manifest.free_form.iter();
    let free_form = free_form.map(|name| format!("text that is not `key=value` is `{name}`"));
    free_form
        .chain(manifest.args.rules.iter().map(in_words))
        .collect()
}

/// Returns the refused names, grouped by their reason.
fn refused(object: &Object) -> Vec<(Vec<String>, &str)> {
    let groups = object.refused.chunk_by(|one, other| one.why == other.why);
    groups
        .map(|group| {
            let names = group.iter().map(|refused| refused.name.clone());
            (names.collect(), group[0].why.as_str())
        })
        .collect()
}

/// Returns the first sentence of a module's description.
fn summary(manifest: &Manifest) -> String {
    let text = unwrapped(&manifest.doc);
    let first = text.split_inclusive(". ").next();
    first.unwrap_or_default().trim_end().to_owned()
}

fn unwrapped(text: &str) -> String {
    text.replace("\n\n", " ").replace('\n', " ")
}

fn code(name: &str) -> String {
    format!("`{name}`")
}

fn listed(names: &[String]) -> String {
    let names: Vec<_> = names.iter().map(|name| code(name)).collect();
    names.join(", ")
}
