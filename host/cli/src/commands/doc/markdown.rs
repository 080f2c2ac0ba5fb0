//! `wexec doc --markdown`: the manual of all built-in modules, as an index and a chapter for each.
//!
//! `cargo xtask modules` splits it at the chapters' headings into the pages of docs/modules.

use super::*;

const INTRODUCTION: &str = "\
# Built-in modules

The built-in modules take Ansible's parameters and aliases, and return its result keys. A parameter
that is not supported is refused by name. `wexec doc MODULE` prints a module's parameters and grants.

In a task, `assemble`, `copy`, `script` and `unarchive` also take `decrypt`, and `unarchive` takes
`copy`. The engine deals with these before it calls the module.
";

pub fn manual(modules: &[Module]) -> String {
    let index = modules.iter().map(|module| {
        let link = format!("[`{0}`](#{0})", module.name());
        [link, summary(module.manifest())]
    });
    let actions = ActionDoc::all().into_iter().map(|action| {
        let parameters = action_parameters(&action, code);
        [code(action.name), parameters.join(", ")]
    });
    let mut text = INTRODUCTION.to_owned() + &table(["module", "does"], index);
    text += "\nThe engine does these actions itself:\n";
    text += &table(["action", "parameters"], actions);
    text.extend(modules.iter().map(|module| chapter(module.manifest())));
    text
}

/// Returns a module's chapter: its summary, its example, and then the reference.
fn chapter(manifest: &Manifest) -> String {
    let (name, example) = (&manifest.name, manifest.example.trim_end());
    let (summary, details) = manifest
        .doc
        .split_once("\n\n")
        .unwrap_or((&manifest.doc, ""));
    let mut text = format!("\n## {name}\n\n{summary}\n\n```yaml\n{example}\n```\n");
    if !details.is_empty() {
        text += &format!("\n{details}\n");
    }
    let parameters = fields(&manifest.args, "").into_iter();
    let parameters =
        parameters.map(|(name, field)| [code(&name), facts(field), unwrapped(&field.doc)]);
    let refused = refused(&manifest.args).into_iter();
    let refused = refused.map(|(names, why)| [listed(&names), why.to_owned()]);
    let list = |lines: Vec<String>| String::from_iter(lines.iter().map(|it| format!("- {it}\n")));
    for (title, body) in [
        (
            "Parameters",
            table(["parameter", "takes", "meaning"], parameters),
        ),
        ("Rules", list(rules(manifest))),
        ("Refused parameters", table(["parameter", "why"], refused)),
        ("What it may do", list(grants(manifest))),
    ] {
        if !body.is_empty() {
            text += &format!("\n### {title}\n\n{}", body.trim_start());
        }
    }
    text
}

/// Returns a table after an empty line, or nothing if there are no rows.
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
