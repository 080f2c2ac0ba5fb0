//! A result's `diff` as unified diffs.

use std::time::Duration;

use console::Style;
use serde_json::Value;
use similar::TextDiff;

use super::json::pretty;
use super::printable;

/// After this long the search settles for a correct diff that may not be the shortest.
const SEARCH_TIME: Duration = Duration::from_secs(1);

pub fn render(diff: &Value) -> String {
    let entries = diff
        .as_array()
        .map_or(std::slice::from_ref(diff), Vec::as_slice);
    let mut out = String::new();
    for entry in entries.iter().map(unified).filter(|text| !text.is_empty()) {
        for line in printable(&entry).lines() {
            let colour = match line.chars().next() {
                Some('+') => Style::new().green(),
                Some('-') => Style::new().red(),
                Some('@') => Style::new().cyan(),
                _ => Style::new(),
            };
            out += &format!("{}\n", colour.apply_to(line));
        }
        out.push('\n');
    }
    out
}

fn unified(entry: &Value) -> String {
    let content = |side: &str| match &entry[side] {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => pretty(other.clone()) + "\n",
    };
    let header = |side: &str| match entry[format!("{side}_header")].as_str() {
        Some(name) => format!("{side}: {name}"),
        None => side.to_owned(),
    };
    let (before, after) = (content("before"), content("after"));
    let changes = TextDiff::configure()
        .timeout(SEARCH_TIME)
        .diff_lines(&before, &after);
    let mut unified = changes.unified_diff();
    unified
        .header(&header("before"), &header("after"))
        .to_string()
        + &content("prepared")
}
