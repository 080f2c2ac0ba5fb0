//! `wexec doc`: the manual of the modules, made from their manifests.

use anyhow::Result;
use wexec_client::manifest::{Field, Manifest, Object, Rule, Type};
use wexec_client::{Client, Module, ModuleError};
use wexec_play::{Action, Library};

use crate::display::{self, one_line};
use crate::exit::Exit;
use crate::search::SearchFlags;

const INTRODUCTION: &str = "\
<!-- `cargo xtask modules` makes this page from the modules' manifests. -->
# Built-in modules

They take Ansible's parameters and aliases, and return its result keys. A parameter that is not
supported is refused by name. `wexec doc MODULE` prints a module's part of this page. See also
[where they differ from Ansible's](module-differences.md).

In a task, `assemble`, `copy`, `script` and `unarchive` also take `decrypt`, and `unarchive` takes
`copy`. The engine deals with these before it calls the module.
";

pub fn doc(name: Option<&str>, as_markdown: bool, search: &SearchFlags) -> Result<Exit> {
    let client = crate::search::client();
    let text = match name {
        None if as_markdown => markdown(&built_ins(&client)?),
        None => overview(&built_ins(&client)?, &search.library()?),
        Some(name) => of_one(&client, &search.widen(search.library()?, name), name)?,
    };
    display::print(&text)?;
    Ok(Exit::Success)
}

fn of_one(client: &Client, library: &Library, name: &str) -> Result<String> {
    let action = Action::named(name);
    if action.is_none()
        && let Some(code) = crate::python::find(client, library, name)?
    {
        return crate::python::describe(&code, false);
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
    let actions = Action::all().into_iter().map(|action| action.name.into());
    let found: Vec<_> = (library.names())
        .map(|name| format!("{name:width$}  {}", library.resolve(name)))
        .collect();
    let found = (!found.is_empty()).then(|| section("modules found in folders", found));
    section("modules", modules)
        + &found.unwrap_or_default()
        + &section("actions of the engine", actions)
        + "\n`wexec doc NAME` describes one.\n"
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

fn action_page(action: &Action) -> String {
    format!("{}\n  An action of the engine.\n\n", action.name)
        + &section("parameters", action_parameters(action, str::to_owned))
}

fn action_parameters(action: &Action, style: fn(&str) -> String) -> Vec<String> {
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

/// A title, and lines below it. They may be a stranger's, so none can pass for a title.
pub fn section(title: &str, lines: impl IntoIterator<Item = String>) -> String {
    let indent = |line: String| format!("  {}\n", one_line(&line));
    match lines.into_iter().map(indent).collect::<String>() {
        body if body.is_empty() => format!("{title}: none\n"),
        body => format!("{title}:\n{body}"),
    }
}

/// A line for each argument.
pub fn arguments(object: &Object) -> Vec<String> {
    let line = |(name, field): (String, &Field)| {
        let line = format!("{name} ({}) {}", facts(field), unwrapped(&field.doc));
        line.trim_end().to_owned()
    };
    fields(object, "").into_iter().map(line).collect()
}

pub fn grants(manifest: &Manifest) -> Vec<String> {
    let grants = manifest.all_grants();
    grants
        .iter()
        .map(|grant| manifest.describe(grant))
        .collect()
}

/// The fields at every depth, with dots in their names.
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

fn facts(field: &Field) -> String {
    let mut facts = vec![field.kind.to_string()];
    facts.extend(field.required.then(|| "required".to_owned()));
    facts.extend(field.secret.then(|| "secret".to_owned()));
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

/// The refused names, by reason.
fn refused(object: &Object) -> Vec<(Vec<String>, &str)> {
    let groups = object.refused.chunk_by(|one, other| one.why == other.why);
    groups
        .map(|group| {
            let names = group.iter().map(|refused| refused.name.clone());
            (names.collect(), group[0].why.as_str())
        })
        .collect()
}

/// The first sentence.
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

fn markdown(modules: &[Module]) -> String {
    let index = modules.iter().map(|module| {
        let link = format!("[`{0}`](#{0})", module.name());
        [link, summary(module.manifest())]
    });
    let actions = Action::all().into_iter().map(|action| {
        let parameters = action_parameters(&action, code);
        [code(action.name), parameters.join(", ")]
    });
    let mut text = INTRODUCTION.to_owned() + &table(["module", "does"], index);
    text += "\nThe engine does these actions itself:\n";
    text += &table(["action", "parameters"], actions);
    text.extend(modules.iter().map(|module| chapter(module.manifest())));
    text
}

fn chapter(manifest: &Manifest) -> String {
    let Manifest {
        name, doc, example, ..
    } = manifest;
    let parameters = fields(&manifest.args, "").into_iter();
    let parameters =
        parameters.map(|(name, field)| [code(&name), facts(field), unwrapped(&field.doc)]);
    let refused = refused(&manifest.args).into_iter();
    let refused = refused.map(|(names, why)| [listed(&names), why.to_owned()]);
    let mut text = format!(
        "\n## {name}\n\n{doc}\n\n```yaml\n{}\n```\n",
        example.trim_end()
    );
    text += &table(["parameter", "takes", "meaning"], parameters);
    text += &table(["refused", "why"], refused);
    for (title, lines) in [("Rules", rules(manifest)), ("It may", grants(manifest))] {
        if !lines.is_empty() {
            text += &format!("\n{title}:\n\n- {}\n", lines.join("\n- "));
        }
    }
    text
}

/// Nothing, if there are no rows.
fn table<const N: usize>(titles: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let row = |cells: [String; N]| {
        let cells = cells.map(|cell| cell.replace('|', "\\|"));
        format!("| {} |\n", cells.join(" | "))
    };
    match rows.map(row).collect::<String>() {
        body if body.is_empty() => body,
        body => format!(
            "\n| {} |\n|{}\n{body}",
            titles.join(" | "),
            "---|".repeat(N)
        ),
    }
}
