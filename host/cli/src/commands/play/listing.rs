//! What `--list-hosts`, `--list-tasks` and `--list-tags` print.

use std::collections::BTreeSet;
use std::sync::Arc;

use wexec_client::manifest::repr;
use wexec_play::Outline;

use crate::display::one_line;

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
