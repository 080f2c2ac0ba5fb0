//! A result as the engine works with it: unmasked, and with what it asks the engine to do.

use std::sync::Arc;

use wexec_client::manifest::without_logins;
use wexec_client::{Error, Report};
use wexec_template::{self as template, ops};
use wexec_vars::yaml::Place;
use wexec_vars::{Map, Origin, Value};

use crate::report::Status;
use crate::variables::{FACTS_GATHERED, InventoryUpdate, VarUpdate};

/// A line takes some seventy times the byte that can spell it, so longer output is not split.
const MAX_LINES: usize = 2_000_000;
const FAILED_WHEN: &str = "failed_when_result";
pub(crate) const STREAMS: [(&str, &str); 2] =
    [("stdout", "stdout_lines"), ("stderr", "stderr_lines")];

#[derive(Clone, Default)]
pub(crate) struct TaskResult {
    pub data: Map,
    /// Learnt unless the task fails.
    pub updates: Vec<VarUpdate>,
    /// Made unless the task fails.
    pub additions: Vec<InventoryUpdate>,
    pub is_for_display: bool,
    /// Whether the result is hidden even if the task lacks `no_log`.
    pub no_log: bool,
    /// What templates see as `diff`, in place of the list that is shown.
    pub registered_diff: Option<Value>,
    /// Set if there is no answer of a module to judge.
    pub error: Option<TaskErrorKind>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum TaskErrorKind {
    /// `failed_when` and `until` have no say.
    Failed,
    /// The module would have failed for its arguments, so `failed_when` and `until` judge it.
    WrongArgument,
    /// wexec cannot do the task, and nothing may hide that.
    Unsupported,
    Unreachable,
    OutcomeUnknown,
    /// The run was interrupted before the task began.
    NotStarted,
}

/// Why a task has no answer to judge.
#[derive(Debug, Clone)]
pub(crate) struct TaskError {
    pub kind: TaskErrorKind,
    pub message: String,
}

impl TaskError {
    pub fn new(message: impl ToString) -> TaskError {
        TaskError {
            kind: TaskErrorKind::Failed,
            message: message.to_string(),
        }
    }

    pub fn unsupported(message: impl ToString) -> TaskError {
        TaskError {
            kind: TaskErrorKind::Unsupported,
            ..TaskError::new(message)
        }
    }

    pub fn not_started() -> TaskError {
        TaskError {
            kind: TaskErrorKind::NotStarted,
            ..TaskError::new("the run was interrupted")
        }
    }

    pub fn at(mut self, place: Option<&Place>) -> TaskError {
        if let Some(place) = place {
            self.message = format!("{}\n  at {place}\n{}", self.message, place.excerpt());
        }
        self
    }
}

impl From<template::Error> for TaskError {
    fn from(error: template::Error) -> TaskError {
        if error.is_lacking() {
            return TaskError::unsupported(error);
        }
        TaskError::new(error)
    }
}

impl From<Error> for TaskError {
    fn from(error: Error) -> TaskError {
        let kind = match error {
            Error::Unreachable(_) => TaskErrorKind::Unreachable,
            Error::OutcomeUnknown(_) => TaskErrorKind::OutcomeUnknown,
            Error::Unapproved(_) => TaskErrorKind::Unsupported,
            _ => TaskErrorKind::Failed,
        };
        TaskError {
            kind,
            message: error.to_string(),
        }
    }
}

impl From<TaskError> for TaskResult {
    fn from(error: TaskError) -> TaskResult {
        let key = match error.kind {
            TaskErrorKind::Unreachable | TaskErrorKind::OutcomeUnknown => "unreachable",
            _ => "failed",
        };
        TaskResult {
            error: Some(error.kind),
            ..TaskResult::unchanged()
                .with(key, true)
                .with("msg", &*without_logins(&error.message))
        }
    }
}

impl From<Report> for TaskResult {
    fn from(report: Report) -> TaskResult {
        let status = report.status;
        let entries = report.into_unmasked().into_iter();
        let data =
            entries.map(|(key, json)| (key.as_str().into(), Value::from_json(&json, Origin::Data)));
        let mut result = TaskResult {
            data: data.collect(),
            ..TaskResult::default()
        };
        result.registered_diff = result.data.shift_remove("module_diff");
        // Only the engine finds a host unreachable, whatever a target says.
        result.data.shift_remove("unreachable");
        result.data.shift_remove(FAILED_WHEN);
        let has_error_code = result
            .data
            .get("rc")
            .is_some_and(|rc| !matches!(&*rc.to_string(), "0" | "None"));
        match status {
            wexec_client::Status::Failed => result.set("failed", true),
            wexec_client::Status::Skipped => result.set("skipped", true),
            _ if has_error_code => result.set("failed", true),
            _ => {}
        }
        result.split_lines();
        if let Some(Value::Map(facts)) = result.data.get("ansible_facts") {
            result.updates.push(VarUpdate::Facts(facts.clone()));
        }
        result
    }
}

impl TaskResult {
    pub fn unchanged() -> TaskResult {
        TaskResult::default().with("changed", false)
    }

    pub fn failed(message: impl Into<Value>) -> TaskResult {
        TaskResult::unchanged()
            .with("failed", true)
            .with("msg", message)
    }

    pub fn skipped(reason: &str) -> TaskResult {
        TaskResult::unchanged()
            .with("skipped", true)
            .with("skip_reason", reason)
    }

    /// The result of a loop, but for the `results` of its turns.
    pub fn of_loop(statuses: &[Status], changed: bool) -> TaskResult {
        let is_skipped = statuses.iter().all(|status| *status == Status::Skipped);
        let mut result =
            (TaskResult::default().with("changed", changed)).with("skipped", is_skipped);
        match statuses.contains(&Status::Failed) {
            true => {
                result = result
                    .with("failed", true)
                    .with("msg", "One or more items failed")
            }
            _ if statuses.is_empty() => result.set("skipped_reason", "No items in the list"),
            _ if is_skipped => result.set("msg", "All items skipped"),
            _ => result.set("msg", "All items completed"),
        }
        if statuses.contains(&Status::Unreachable) {
            result.set("unreachable", true);
        }
        result
    }

    /// Marks the facts as those of `gather_facts`.
    pub fn mark_gathered(mut self) -> TaskResult {
        if let Some(Value::Map(facts)) = self.data.get_mut("ansible_facts") {
            self.updates.clear();
            Arc::make_mut(facts).insert(FACTS_GATHERED.into(), true.into());
            self.updates.push(VarUpdate::Facts(facts.clone()));
        }
        self
    }

    pub fn with(mut self, key: &str, value: impl Into<Value>) -> TaskResult {
        self.set(key, value);
        self
    }

    pub fn set(&mut self, key: &str, value: impl Into<Value>) {
        self.data.insert(key.into(), value.into());
    }

    pub fn is(&self, key: &str) -> bool {
        self.data
            .get(key)
            .is_some_and(|value| ops::truthy(value).unwrap_or(false))
    }

    pub fn status(&self) -> Status {
        // `failed_when` has the last word, even when `until` was never met.
        let deciding_key = if self.data.contains_key(FAILED_WHEN) {
            FAILED_WHEN
        } else {
            "failed"
        };
        match self.error {
            Some(TaskErrorKind::Unreachable | TaskErrorKind::OutcomeUnknown) => Status::Unreachable,
            Some(_) => Status::Failed,
            _ if self.is(deciding_key) => Status::Failed,
            _ if self.is("skipped") => Status::Skipped,
            _ if self.is("changed") => Status::Changed,
            _ => Status::Ok,
        }
    }

    /// Adds `stdout_lines` and `stderr_lines`.
    pub fn split_lines(&mut self) {
        for (stream, key) in STREAMS {
            if let Some(Value::Text(text)) = self.data.get(stream)
                && !self.data.contains_key(key)
            {
                let too_many = || {
                    template::Error::new(format!(
                        "{stream} has more than {MAX_LINES} lines, so it is not split"
                    ))
                };
                let lines = lines(text).unwrap_or_else(|| too_many().into());
                self.set(key, lines);
            }
        }
    }

    /// The result as templates see it. Output that was cut cannot be used.
    pub fn registered(&self) -> Value {
        let mut data = self.data.clone();
        data.extend((self.registered_diff.clone()).map(|diff| ("diff".into(), diff)));
        if !self.is("skipped") && self.status() != Status::Unreachable {
            data.entry("failed".into()).or_insert(false.into());
        }
        if let Some(why) = self.data.get("output_cut") {
            let unusable = Value::from(template::Error::new(format!(
                "this output is incomplete: {why}"
            )));
            for (stream, lines) in STREAMS {
                if data
                    .get(stream)
                    .and_then(Value::as_str)
                    .is_some_and(|text| text.contains("[wexec: output cut at "))
                {
                    data.extend([stream, lines].map(|key| (key.into(), unusable.clone())));
                }
            }
        }
        Value::Map(Arc::new(data))
    }
}

/// Python's `str.splitlines`. `None` if there are too many.
pub(crate) fn lines(text: &str) -> Option<Value> {
    let ends_line =
        |c| matches!(c, '\n'..='\r' | '\x1c'..='\x1e' | '\u{85}' | '\u{2028}' | '\u{2029}');
    let is_splittable = text.matches(ends_line).nth(MAX_LINES).is_none();
    is_splittable.then(|| {
        text.replace("\r\n", "\n")
            .split_terminator(ends_line)
            .collect()
    })
}
