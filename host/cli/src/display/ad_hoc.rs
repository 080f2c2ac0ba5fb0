//! The results of `wexec run` in the form of Ansible's ad-hoc output, and the live events of a
//! call.

use std::time::Duration;

use console::Style;
use indicatif::HumanBytes;
use serde_json::{Value, json};
use wexec_client::manifest::text;
use wexec_client::{Event as CallEvent, Level};
use wexec_play::{MaskedResult, Status, TaskInfo};

use super::json::pretty;
use super::{DisplayOptions, diff, printable};

/// The keys of a result that its label or other lines already show.
const SHOWN_ELSEWHERE: [&str; 4] = ["diff", "failed", "skipped", "warnings"];
const VERBOSE_ONLY: [&str; 2] = ["effects", "invocation"];

pub fn result(
    host: &str,
    task: &TaskInfo,
    outcome: MaskedResult,
    options: &DisplayOptions,
) -> String {
    let (status, verbose) = (outcome.status, options.verbose > 0);
    let limits = options.diffs.of(task.limits_diff);
    let diffs = outcome.get("diff").map(|it| diff::render(&it, limits));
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
            // Freeing a large result first keeps it from being in memory beside its text.
            drop(outcome);
            result.retain(|key, _| is_shown(key, verbose));
            format!("{host} | {label} =>{}", options.show(result, pretty))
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

fn command_output(outcome: &MaskedResult) -> String {
    let parts = ["stdout", "stderr", "msg"].map(|key| outcome.get(key));
    let parts: Vec<_> = (parts.iter())
        .filter_map(|part| part.as_ref()?.as_str())
        .filter(|part| !part.is_empty())
        .collect();
    parts.join("\n").replace("\r\n", "\n")
}

pub fn warnings(outcome: &MaskedResult) -> impl Iterator<Item = String> + use<> {
    let warnings = match outcome.get("warnings") {
        Some(Value::Array(warnings)) => warnings,
        _ => Vec::new(),
    };
    warnings.into_iter().map(|warning| text(&warning))
}

/// Returns an event of a running call as lines that start with the host's name, if `verbose` is
/// high enough for it.
pub fn call_event(host: &str, event: &CallEvent, age: Duration, verbose: u8) -> Option<String> {
    let sent;
    let (needs, kind, message) = match event {
        CallEvent::Shipped { what, bytes } => {
            sent = format!("{} ({})", text(&json!(what)), HumanBytes(*bytes));
            (1, "sent".to_owned(), &sent)
        }
        CallEvent::Started { program } => (1, "started".to_owned(), program),
        CallEvent::Log { level, message } => {
            let needs = if matches!(level, Level::Debug) { 2 } else { 1 };
            (needs, text(&json!(level)), message)
        }
        CallEvent::Output {
            stream,
            text: output,
        } => (
            1,
            format!("{} at {}s", text(&json!(stream)), age.as_secs()),
            output,
        ),
        _ => return None,
    };
    if verbose < needs || message.is_empty() {
        return None;
    }
    let lines = message.lines().map(|line| {
        // A progress meter rewrites its line, of which the last state is enough.
        let last = line.rsplit('\r').find(|state| !state.is_empty());
        format!("{host} | {kind}: {}", last.unwrap_or_default())
    });
    Some(printable(&lines.collect::<Vec<_>>().join("\n")))
}
