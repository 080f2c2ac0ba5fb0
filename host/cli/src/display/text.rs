//! Results and news for people, in the shape of Ansible's ad-hoc output.

use std::time::Duration;

use console::Style;
use indicatif::HumanBytes;
use serde_json::Value;
use wexec_client::manifest::text;
use wexec_client::{Event as News, Level};
use wexec_play::{Heading, Outcome, Status};

use super::json::{level_name, pretty, shipment_name, stream_name};
use super::{Look, diff, printable};

/// Result keys that the label or other lines already tell.
const SHOWN_ELSEWHERE: [&str; 4] = ["diff", "failed", "skipped", "warnings"];
const VERBOSE_ONLY: [&str; 2] = ["effects", "invocation"];

pub fn result(host: &str, task: &Heading, outcome: Outcome, look: &Look) -> String {
    let (status, verbose) = (outcome.status, look.verbose > 0);
    let extent = look.diffs.of(&task.action);
    let diffs = outcome
        .get("diff")
        .map(|diffs| diff::render(&diffs, extent));
    let label = match status {
        Status::Ok => "SUCCESS",
        Status::Changed => "CHANGED",
        Status::Failed => "FAILED!",
        Status::Skipped => "SKIPPED",
        Status::Unreachable => "UNREACHABLE!",
    };
    let lines = match outcome.get("rc") {
        _ if status == Status::Skipped && !verbose => format!("{host} | {label}"),
        Some(rc) if task.is_command && status != Status::Skipped => {
            let (label, output) = (label.trim_end_matches('!'), command_output(&outcome));
            format!("{host} | {label} | rc={rc} >>\n{output}")
        }
        _ => {
            let mut result = outcome.result();
            // The text of a large result can then take its room.
            drop(outcome);
            result.retain(|key, _| is_shown(key, verbose));
            format!("{host} | {label} => {}", pretty(result.into()))
        }
    };
    let lines = colour(status).apply_to(printable(&lines));
    format!("{}{lines}", diffs.unwrap_or_default())
}

pub fn is_shown(key: &str, verbose: bool) -> bool {
    !SHOWN_ELSEWHERE.contains(&key) && (verbose || !VERBOSE_ONLY.contains(&key))
}

pub fn colour(status: Status) -> Style {
    match status {
        Status::Ok => Style::new().green(),
        Status::Changed => Style::new().yellow(),
        Status::Failed => Style::new().red(),
        Status::Skipped => Style::new().cyan(),
        Status::Unreachable => Style::new().red().bold(),
    }
}

fn command_output(outcome: &Outcome) -> String {
    let parts = ["stdout", "stderr", "msg"].map(|key| outcome.get(key));
    let parts: Vec<_> = (parts.iter())
        .filter_map(|part| part.as_ref()?.as_str())
        .filter(|part| !part.is_empty())
        .collect();
    parts.join("\n").replace("\r\n", "\n")
}

pub fn warnings(outcome: &Outcome) -> impl Iterator<Item = String> + use<> {
    let warnings = match outcome.get("warnings") {
        Some(Value::Array(warnings)) => warnings,
        _ => Vec::new(),
    };
    warnings.into_iter().map(|warning| text(&warning))
}

/// Lines that each start with the host's name, if this much was asked for.
pub fn news(host: &str, news: &News, age: Duration, verbose: u8) -> Option<String> {
    let (sent, aged);
    let (needs, kind, message) = match news {
        News::Shipped { what, bytes } => {
            sent = format!("{} ({})", shipment_name(what), HumanBytes(*bytes));
            (1, "sent", &sent)
        }
        News::Started { program } => (1, "started", program),
        News::Log { level, message } => {
            let needs = if matches!(level, Level::Debug) { 2 } else { 1 };
            (needs, level_name(level), message)
        }
        News::Output { stream, text } => {
            aged = format!("{} at {}s", stream_name(stream), age.as_secs());
            (1, aged.as_str(), text)
        }
        _ => return None,
    };
    (verbose >= needs && !message.is_empty()).then(|| {
        let lines = message
            .lines()
            // Of a line that a progress meter has rewritten, the last state is enough.
            .map(|line| {
                line.rsplit('\r')
                    .find(|state| !state.is_empty())
                    .unwrap_or_default()
            })
            .map(|line| format!("{host} | {kind}: {line}"));
        printable(&lines.collect::<Vec<_>>().join("\n"))
    })
}
