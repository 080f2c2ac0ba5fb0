//! What `--list-hosts`, `--list-tasks`, `--list-tags` and `--syntax-check` print.

use std::collections::BTreeSet;
use std::sync::Arc;

use wexec_client::manifest::repr;
use wexec_play::{Finding, Outline, Topic};

use crate::display::one_line;

/// A playbook names what wexec lacks, or is otherwise wrong.
#[derive(Debug)]
pub struct WouldFail(pub usize);

impl std::fmt::Display for WouldFail {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.0 {
            1 => f.write_str("the check found 1 problem"),
            count => write!(f, "the check found {count} problems"),
        }
    }
}

impl std::error::Error for WouldFail {}

pub fn hosts(names: &[Arc<str>], indent: &str) -> String {
    let lines = (names.iter()).map(|name| format!("{indent}  {}\n", one_line(name)));
    format!("{indent}hosts ({}):\n", names.len()) + &lines.collect::<String>()
}

fn tags<'a>(tags: impl IntoIterator<Item = &'a Arc<str>>) -> String {
    let tags: BTreeSet<&str> = tags.into_iter().map(|tag| &**tag).collect();
    one_line(&format!("TAGS: [{}]", Vec::from_iter(tags).join(", ")))
}

pub fn play(index: usize, play: &Outline) -> String {
    let title = one_line(&format!("({}): {}", play.patterns.join(","), play.name));
    format!("\n  play #{} {title}\t{}\n", index + 1, tags(&play.tags))
}

pub fn play_hosts(play: &Outline, names: &[Arc<str>]) -> String {
    let patterns = repr(&play.patterns.clone().into());
    format!("    pattern: {patterns}\n{}", hosts(names, "    "))
}

pub fn tasks(play: &Outline) -> String {
    let line = |(name, own): &(String, std::collections::BTreeSet<Arc<str>>)| {
        format!("      {}\t{}\n", one_line(name), tags(own))
    };
    "    tasks:\n".to_owned() + &play.tasks.iter().map(line).collect::<String>()
}

pub fn task_tags(play: &Outline) -> String {
    let all = play.tasks.iter().flat_map(|(_, tags)| tags);
    format!("      TASK {}\n", tags(all))
}

/// Each message once, with all of its places below it.
pub fn problems(sorted: &[Finding]) -> impl Iterator<Item = String> {
    sorted.chunk_by(|a, b| a.message == b.message).map(|same| {
        let places = same.iter().flat_map(|finding| &finding.place);
        let places = places.map(|(path, line)| format!("\n  at {}:{line}", path.display()));
        same[0].message.trim_end().to_owned() + &places.collect::<String>()
    })
}

pub fn findings(sorted: &[Finding]) -> String {
    let mut out = String::new();
    for group in sorted.chunk_by(|a, b| a.topic == b.topic) {
        out += match group[0].topic {
            Topic::Module => "\nModules:\n",
            Topic::Parameter => "\nParameters:\n",
            Topic::Filter => "\nFilters:\n",
            Topic::Test => "\nTests:\n",
            Topic::Lookup => "\nLookups:\n",
            Topic::Other => "\nOther problems:\n",
        };
        for problem in problems(group) {
            out.extend(problem.lines().map(|line| format!("  {line}\n")));
        }
    }
    out
}
