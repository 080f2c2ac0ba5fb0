//! A result as the engine works with it: unmasked, and with what it asks the engine to do.

use std::sync::Arc;

use wexec_client::manifest::without_logins;
use wexec_client::{Error, Report};
use wexec_template::{self as template, ops};
use wexec_vars::yaml::Place;
use wexec_vars::{Map, Origin, Value};

use crate::Status;
use crate::variables::{Addition, FACTS_GATHERED, Lesson};

/// A line takes some seventy times the byte that can spell it, so longer output is not split.
const MAX_LINES: usize = 2_000_000;
const FAILED_WHEN: &str = "failed_when_result";
pub(crate) const STREAMS: [(&str, &str); 2] =
    [("stdout", "stdout_lines"), ("stderr", "stderr_lines")];

#[derive(Clone, Default)]
pub(crate) struct Reply {
    pub result: Map,
    /// Learnt unless the task fails.
    pub lessons: Vec<Lesson>,
    /// Made unless the task fails.
    pub additions: Vec<Addition>,
    pub is_for_display: bool,
    /// Whether the result is hidden even if the task lacks `no_log`.
    pub no_log: bool,
    /// What templates see as `diff`, in place of the list that is shown.
    pub registered_diff: Option<Value>,
    /// Set if there is no answer of a module to judge.
    pub fault: Option<FaultKind>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum FaultKind {
    /// `failed_when` and `until` have no say.
    Failed,
    /// The module would have failed for its arguments, so `failed_when` and `until` judge it.
    WrongArgument,
    /// wexec cannot do the task, and nothing may hide that.
    Lacking,
    Unreachable,
    OutcomeUnknown,
    /// The run was interrupted before the task began.
    NotStarted,
}

/// Why a task has no answer to judge.
#[derive(Debug, Clone)]
pub(crate) struct Fault {
    pub kind: FaultKind,
    pub message: String,
}

impl Fault {
    pub fn new(message: impl ToString) -> Fault {
        Fault {
            kind: FaultKind::Failed,
            message: message.to_string(),
        }
    }

    pub fn lacking(message: impl ToString) -> Fault {
        Fault {
            kind: FaultKind::Lacking,
            ..Fault::new(message)
        }
    }

    pub fn not_started() -> Fault {
        Fault {
            kind: FaultKind::NotStarted,
            ..Fault::new("the run was interrupted")
        }
    }

    pub fn at(mut self, place: Option<&Place>) -> Fault {
        if let Some(place) = place {
            self.message = format!("{}\n  at {place}\n{}", self.message, place.excerpt());
        }
        self
    }
}

impl From<template::Error> for Fault {
    fn from(error: template::Error) -> Fault {
        if error.is_lacking() {
            return Fault::lacking(error);
        }
        Fault::new(error)
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Fault {
        let kind = match error {
            Error::Unreachable(_) => FaultKind::Unreachable,
            Error::OutcomeUnknown(_) => FaultKind::OutcomeUnknown,
            Error::Unapproved(_) => FaultKind::Lacking,
            _ => FaultKind::Failed,
        };
        Fault {
            kind,
            message: error.to_string(),
        }
    }
}

impl From<Fault> for Reply {
    fn from(fault: Fault) -> Reply {
        let key = match fault.kind {
            FaultKind::Unreachable | FaultKind::OutcomeUnknown => "unreachable",
            _ => "failed",
        };
        Reply {
            fault: Some(fault.kind),
            ..Reply::unchanged()
                .with(key, true)
                .with("msg", &*without_logins(&fault.message))
        }
    }
}

impl From<Report> for Reply {
    fn from(report: Report) -> Reply {
        let status = report.status;
        let entries = report.into_unmasked().into_iter();
        let result =
            entries.map(|(key, json)| (key.as_str().into(), Value::from_json(&json, Origin::Data)));
        let mut reply = Reply {
            result: result.collect(),
            ..Reply::default()
        };
        reply.registered_diff = reply.result.shift_remove("module_diff");
        // Only the engine finds a host unreachable, whatever a target says.
        reply.result.shift_remove("unreachable");
        reply.result.shift_remove(FAILED_WHEN);
        let has_error_code = reply
            .result
            .get("rc")
            .is_some_and(|rc| !matches!(&*rc.to_string(), "0" | "None"));
        match status {
            wexec_client::Status::Failed => reply.set("failed", true),
            wexec_client::Status::Skipped => reply.set("skipped", true),
            _ if has_error_code => reply.set("failed", true),
            _ => {}
        }
        reply.split_lines();
        if let Some(Value::Map(facts)) = reply.result.get("ansible_facts") {
            reply.lessons.push(Lesson::Facts(facts.clone()));
        }
        reply
    }
}

impl Reply {
    pub fn unchanged() -> Reply {
        Reply::default().with("changed", false)
    }

    pub fn failed(message: impl Into<Value>) -> Reply {
        Reply::unchanged().with("failed", true).with("msg", message)
    }

    pub fn skipped(reason: &str) -> Reply {
        Reply::unchanged()
            .with("skipped", true)
            .with("skip_reason", reason)
    }

    /// The result of a loop, but for the `results` of its turns.
    pub fn of_loop(statuses: &[Status], changed: bool) -> Reply {
        let is_skipped = statuses.iter().all(|status| *status == Status::Skipped);
        let mut reply = (Reply::default().with("changed", changed)).with("skipped", is_skipped);
        match statuses.contains(&Status::Failed) {
            true => {
                reply = reply
                    .with("failed", true)
                    .with("msg", "One or more items failed")
            }
            _ if statuses.is_empty() => reply.set("skipped_reason", "No items in the list"),
            _ if is_skipped => reply.set("msg", "All items skipped"),
            _ => reply.set("msg", "All items completed"),
        }
        if statuses.contains(&Status::Unreachable) {
            reply.set("unreachable", true);
        }
        reply
    }

    /// Marks the facts as those of `gather_facts`.
    pub fn gathered(mut self) -> Reply {
        if let Some(Value::Map(facts)) = self.result.get_mut("ansible_facts") {
            self.lessons.clear();
            Arc::make_mut(facts).insert(FACTS_GATHERED.into(), true.into());
            self.lessons.push(Lesson::Facts(facts.clone()));
        }
        self
    }

    pub fn with(mut self, key: &str, value: impl Into<Value>) -> Reply {
        self.set(key, value);
        self
    }

    pub fn set(&mut self, key: &str, value: impl Into<Value>) {
        self.result.insert(key.into(), value.into());
    }

    pub fn is(&self, key: &str) -> bool {
        self.result
            .get(key)
            .is_some_and(|value| ops::truthy(value).unwrap_or(false))
    }

    pub fn status(&self) -> Status {
        // `failed_when` has the last word, even when `until` was never met.
        let verdict = if self.result.contains_key(FAILED_WHEN) {
            FAILED_WHEN
        } else {
            "failed"
        };
        match self.fault {
            Some(FaultKind::Unreachable | FaultKind::OutcomeUnknown) => Status::Unreachable,
            Some(_) => Status::Failed,
            _ if self.is(verdict) => Status::Failed,
            _ if self.is("skipped") => Status::Skipped,
            _ if self.is("changed") => Status::Changed,
            _ => Status::Ok,
        }
    }

    /// Adds `stdout_lines` and `stderr_lines`.
    pub fn split_lines(&mut self) {
        for (stream, key) in STREAMS {
            if let Some(Value::Text(text)) = self.result.get(stream)
                && !self.result.contains_key(key)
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
        let mut result = self.result.clone();
        result.extend((self.registered_diff.clone()).map(|diff| ("diff".into(), diff)));
        if !self.is("skipped") && self.status() != Status::Unreachable {
            result.entry("failed".into()).or_insert(false.into());
        }
        if let Some(why) = self.result.get("output_cut") {
            let unusable = Value::from(template::Error::new(format!(
                "this output is incomplete: {why}"
            )));
            for (stream, lines) in STREAMS {
                if result
                    .get(stream)
                    .and_then(Value::as_str)
                    .is_some_and(|text| text.contains("[wexec: output cut at "))
                {
                    result.extend([stream, lines].map(|key| (key.into(), unusable.clone())));
                }
            }
        }
        Value::Map(Arc::new(result))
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
