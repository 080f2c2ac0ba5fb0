//! What `--syntax-check` prints.

use std::path::PathBuf;

use serde_json::{Value, json};
use wexec_client::{Lock, LockError};
use wexec_play::{Approvable, Assessment, Finding, Need, Topic};

use crate::commands::inspect::approval::Approval;
use crate::display::{at, counted, one_line};

/// The result of `--syntax-check`, with the state of each module's approval.
pub struct Check<'a> {
    playbooks: &'a [PathBuf],
    assessment: &'a Assessment,
    needs: Vec<(&'a Need, Approval)>,
}

impl<'a> Check<'a> {
    pub fn new(playbooks: &'a [PathBuf], assessment: &'a Assessment) -> Result<Self, LockError> {
        let mut needs = Vec::new();
        if !assessment.needs.is_empty() {
            let lock = Lock::find(".")?;
            needs.extend((assessment.needs.iter()).map(|it| (it, Approval::of(&it.code, &lock))));
        }
        Ok(Check {
            playbooks,
            assessment,
            needs,
        })
    }

    pub fn text(&self) -> String {
        let Assessment {
            findings,
            tasks,
            unfollowed,
            ..
        } = self.assessment;
        let mut out = String::new();
        for group in findings.chunk_by(|a, b| a.topic == b.topic) {
            out += &section(names_of(group[0].topic).1, problems(group));
        }
        for (title, of_python) in [
            ("Need Python, outside the sandbox", true),
            ("Components", false),
        ] {
            let needs = (self.needs.iter()).filter(|(need, _)| is_python(need) == of_python);
            let line = |(need, approval): &(&Need, Approval)| {
                let uses = match (kind_of(need), need.places.len()) {
                    ("plugins", 0) => "every run".to_owned(),
                    ("plugins", count) => counted(count, "use"),
                    (_, count) => counted(count, "task"),
                };
                one_line(&format!("{}: {uses}, {}", need.name, approval.names().1))
            };
            out += &section(title, needs.map(line));
        }
        out += &section(
            "Not checked, since only a run can tell what these name",
            unfollowed.iter().map(at),
        );
        out += &format!(
            "\nTasks: {} sandboxed, {} in Python, {} cannot run\n",
            tasks.sandboxed, tasks.python, tasks.cannot_run
        );
        if (self.needs.iter()).any(|(_, approval)| *approval == Approval::Missing) {
            let flag = |path: &PathBuf| {
                let path = path.to_string_lossy();
                format!(
                    " --playbook {}",
                    shlex::try_quote(&path).unwrap_or_default()
                )
            };
            let flags = String::from_iter(self.playbooks.iter().map(flag));
            out += &format!("To approve the modules, run: wexec trust{flags}\n");
        }
        out
    }

    pub fn json(&self) -> Value {
        let shown = |path: &PathBuf| path.display().to_string();
        let place = |(path, line): &(PathBuf, usize)| json!({"file": shown(path), "line": line});
        let problems = self.assessment.findings.iter().map(|finding| {
            json!({
                "topic": names_of(finding.topic).0,
                "message": finding.message,
                "place": finding.place.as_ref().map(place),
                "plugin": finding.plugin.as_ref().map(shown),
            })
        });
        let modules = self.needs.iter().map(|(need, approval)| {
            json!({
                "name": need.name,
                "kind": kind_of(need),
                "digest": need.digest,
                "approval": approval.names().0,
                "places": Value::from_iter(need.places.iter().map(place)),
            })
        });
        let tasks = self.assessment.tasks;
        json!({
            "event": "check",
            "playbooks": Value::from_iter(self.playbooks.iter().map(shown)),
            "tasks": {"sandboxed": tasks.sandboxed, "python": tasks.python, "cannot_run": tasks.cannot_run},
            "problems": Value::from_iter(problems),
            "modules": Value::from_iter(modules),
            "unfollowed": Value::from_iter(self.assessment.unfollowed.iter().map(place)),
        })
    }
}

fn kind_of(need: &Need) -> &'static str {
    match &need.code {
        Approvable::Python(code) if code.is_of_plugins() => "plugins",
        Approvable::Python(_) => "python",
        _ => "component",
    }
}

fn is_python(need: &Need) -> bool {
    matches!(need.code, Approvable::Python(_))
}

/// Returns a topic's name in JSON, and its heading.
fn names_of(topic: Topic) -> (&'static str, &'static str) {
    match topic {
        Topic::Module => ("module", "Modules"),
        Topic::Parameter => ("parameter", "Parameters"),
        Topic::Filter => ("filter", "Filters"),
        Topic::Test => ("test", "Tests"),
        Topic::Lookup => ("lookup", "Lookups"),
        Topic::Other => ("other", "Other problems"),
    }
}

/// Returns a title with its entries, or nothing if there are none.
fn section(title: &str, entries: impl Iterator<Item = String>) -> String {
    let mut lines = String::new();
    for entry in entries {
        lines.extend(entry.lines().map(|line| format!("  {line}\n")));
    }
    if lines.is_empty() {
        lines
    } else {
        format!("\n{title}:\n{lines}")
    }
}

/// Returns each message once, with all of its places below it.
pub fn problems(sorted: &[Finding]) -> impl Iterator<Item = String> {
    sorted.chunk_by(|a, b| a.message == b.message).map(|same| {
        let places = same.iter().flat_map(|finding| &finding.place);
        let places = places.map(|place| format!("\n  {}", at(place)));
        same[0].message.trim_end().to_owned() + &places.collect::<String>()
    })
}
