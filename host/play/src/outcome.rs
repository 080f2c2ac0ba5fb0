//! How a task ended on one host, with Ansible's result keys.

use serde_json::Value as Json;
use wexec_client::{Error, Map, Report};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Status {
    Ok,
    Changed,
    Failed,
    Skipped,
    Unreachable,
}

impl Status {
    pub fn name(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Changed => "changed",
            Self::Failed => "failed",
            Self::Skipped => "skipped",
            Self::Unreachable => "unreachable",
        }
    }
}

/// A task's status and result on one host. Secrets are masked.
#[derive(Debug, Clone)]
pub struct Outcome {
    pub status: Status,
    pub result: Map,
}

impl Outcome {
    pub(crate) fn failed(message: String) -> Self {
        Self::without_report(Status::Failed, message)
    }

    fn without_report(status: Status, message: String) -> Self {
        let mut result = Map::new();
        result.insert("changed".into(), false.into());
        result.insert(status.name().into(), true.into());
        result.insert("msg".into(), message.into());
        Self { status, result }
    }
}

impl From<Report> for Outcome {
    fn from(report: Report) -> Self {
        let status = match report.status {
            wexec_client::Status::Ok => Status::Ok,
            wexec_client::Status::Changed => Status::Changed,
            wexec_client::Status::Failed => Status::Failed,
            wexec_client::Status::Skipped => Status::Skipped,
        };
        let mut result = report.result;
        for (stream, key) in [("stdout", "stdout_lines"), ("stderr", "stderr_lines")] {
            if let Some(Json::String(text)) = result.get(stream)
                && !result.contains_key(key)
                && text.matches(ends_line).nth(MOST_LINES).is_none()
            {
                result.insert(key.into(), lines(text));
            }
        }
        Self { status, result }
    }
}

impl From<Error> for Outcome {
    fn from(error: Error) -> Self {
        let status = match error {
            Error::Unreachable(_) | Error::OutcomeUnknown(_) => Status::Unreachable,
            _ => Status::Failed,
        };
        Self::without_report(status, error.to_string())
    }
}

/// A line takes some seventy times the byte that can spell it, so longer output is not split.
const MOST_LINES: usize = 2_000_000;

fn ends_line(c: char) -> bool {
    matches!(c, '\n'..='\r' | '\x1c'..='\x1e' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

/// Python's `str.splitlines`.
fn lines(text: &str) -> Json {
    text.replace("\r\n", "\n")
        .split_terminator(ends_line)
        .collect()
}
