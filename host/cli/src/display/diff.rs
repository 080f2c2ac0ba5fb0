//! A result's `diff` as unified diffs.

use std::time::{Duration, Instant};

use console::Style;
use serde_json::Value;
use similar::TextDiff;

use super::json::pretty;
use super::{one_line, printable};

/// The time for comparing all files of a result. After it, a diff is still correct but may not be
/// the shortest.
const SEARCH_TIME: Duration = Duration::from_secs(1);

/// The limits on how much of a file a diff shows.
#[derive(Clone, Copy)]
pub struct DiffLimits {
    /// The unchanged lines on each side of a change.
    pub context: usize,
    /// The size in bytes of the largest file that is compared, or 0 for no limit.
    pub max_size: usize,
}

impl DiffLimits {
    /// Returns the limits for a task. Only one that shows whole files is held to `max_diff_size`.
    pub fn of(self, limits_size: bool) -> DiffLimits {
        let max_size = if limits_size { self.max_size } else { 0 };
        DiffLimits { max_size, ..self }
    }
}

pub fn render(diff: &Value, limits: DiffLimits) -> String {
    let entries = diff
        .as_array()
        .map_or(std::slice::from_ref(diff), Vec::as_slice);
    let mut out = String::new();
    let deadline = Instant::now() + SEARCH_TIME;
    let texts = entries.iter().map(|entry| unified(entry, limits, deadline));
    for entry in texts.filter(|text| !text.is_empty()) {
        for line in entry.lines() {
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

fn unified(entry: &Value, limits: DiffLimits, deadline: Instant) -> String {
    // The text is escaped first, or a lone carriage return would count as the end of a line.
    let content = |side: &str| match &entry[side] {
        Value::Null => String::new(),
        Value::String(text) => printable(text),
        other => printable(&pretty(other.clone())) + "\n",
    };
    let header = |side: &str| match entry[format!("{side}_header")].as_str() {
        Some(name) => format!("{side}: {}", one_line(name)),
        None => side.to_owned(),
    };
    let DiffLimits { context, max_size } = limits;
    let is_large = |side: &str| (entry[side].as_str()).is_some_and(|text| text.len() > max_size);
    if max_size > 0 && (is_large("before") || is_large("after")) {
        let name = one_line(entry["after_header"].as_str().unwrap_or_default());
        return format!("{name}: content differs (over max_diff_size, {max_size} bytes)\n");
    }
    let (before, after) = (content("before"), content("after"));
    let changes = TextDiff::configure()
        .deadline(deadline)
        .diff_lines(&before, &after);
    let mut unified = changes.unified_diff();
    unified
        .context_radius(context)
        .header(&header("before"), &header("after"))
        .to_string()
        + &content("prepared")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    fn shown(diff: serde_json::Value) -> String {
        let limits = super::DiffLimits {
            context: 3,
            max_size: 0,
        };
        console::strip_ansi_codes(&super::render(&diff, limits)).into_owned()
    }

    #[test]
    fn attributes_and_summaries_show_and_names_stay_on_their_line() {
        let text = shown(json!([
            {"before_header": "a\n+b", "before": {"mode": "0644"}, "after": {"mode": "0600"}},
            {"prepared": "x: binary\u{1b}"},
            {"before": "a\rb\n", "after": "c\n"},
        ]));
        for line in [
            r"--- before: a\u000a+b",
            r#"+    "mode": "0600""#,
            r"x: binary\u001b",
            r"-a\u000db",
        ] {
            assert!(text.lines().any(|found| found == line), "{line} in {text}");
        }
    }
}
