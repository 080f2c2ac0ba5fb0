//! A task's result as the engine works with it: unmasked, and with the changes that it asks for.

use std::sync::Arc;

use wexec_client::manifest::{splitlines, without_logins};
use wexec_client::{Report, Stream};
use wexec_template::{self as template, ops};
use wexec_vars::{Map, Origin, Value};

use super::task::Task;
use super::task_error::{TaskError, TaskErrorKind};
use super::updates::{FACTS_GATHERED, InventoryUpdate, VarUpdate};

/// The most lines into which output is split. One byte of output can take seventy as a line.
const MAX_LINES: usize = 2_000_000;
const FAILED_WHEN: &str = "failed_when_result";
pub(crate) const STREAMS: [(&str, &str); 2] =
    [("stdout", "stdout_lines"), ("stderr", "stderr_lines")];

/// The result of an action or a call, before `changed_when` and `failed_when` are applied.
#[derive(Clone, Default)]
pub(crate) struct TaskResult {
    pub data: Map,
    /// The changes to variables, which are made unless the task fails.
    pub updates: Vec<VarUpdate>,
    /// The changes to the inventory, which are made unless the task fails.
    pub additions: Vec<InventoryUpdate>,
    pub is_for_display: bool,
    /// Whether the result is hidden even if the task lacks `no_log`.
    pub no_log: bool,
    /// What templates see as `diff`, in place of the list that is shown.
    pub registered_diff: Option<Value>,
    /// The kind of the error, if the result was made from one and not by the action.
    pub error: Option<TaskErrorKind>,
    /// Whether `msg` says where in the playbook the failure is.
    pub names_place: bool,
    /// Whether each of [`STREAMS`] was cut, since it was longer than the limit.
    pub is_cut: [bool; 2],
}

impl From<TaskError> for TaskResult {
    fn from(error: TaskError) -> TaskResult {
        let key = match error.kind {
            TaskErrorKind::Unreachable | TaskErrorKind::OutcomeUnknown => "unreachable",
            _ => "failed",
        };
        TaskResult {
            error: Some(error.kind),
            names_place: error.place().is_some(),
            ..TaskResult::unchanged()
                .with(key, true)
                .with("msg", &*without_logins(&error.to_string()))
        }
    }
}

impl From<Report> for TaskResult {
    fn from(report: Report) -> TaskResult {
        let status = report.status;
        let is_cut = [Stream::Stdout, Stream::Stderr].map(|it| report.cut_streams.contains(&it));
        let entries = report.into_unmasked().into_iter();
        let data =
            entries.map(|(key, json)| (key.as_str().into(), Value::from_json(&json, Origin::Data)));
        let mut result = TaskResult {
            data: data.collect(),
            is_cut,
            ..TaskResult::default()
        };
        result.registered_diff = result.data.shift_remove("module_diff");
        // Only the engine finds a host unreachable, whatever a target says.
        result.data.shift_remove("unreachable");
        result.data.shift_remove(FAILED_WHEN);
        let code = result.data.get("rc");
        let has_error_code = code.is_some_and(|rc| !matches!(&*rc.to_string(), "0" | "None"));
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

    /// Returns the result of a loop, without the `results` of its items.
    pub fn of_loop(statuses: &[Status], changed: bool) -> TaskResult {
        let is_skipped = statuses.iter().all(|status| *status == Status::Skipped);
        let mut result =
            (TaskResult::default().with("changed", changed)).with("skipped", is_skipped);
        if statuses.contains(&Status::Failed) {
            result.set("failed", true);
            result.set("msg", "One or more items failed");
        } else if statuses.is_empty() {
            result.set("skipped_reason", "No items in the list");
        } else if is_skipped {
            result.set("msg", "All items skipped");
        } else {
            result.set("msg", "All items completed");
        }
        if statuses.contains(&Status::Unreachable) {
            result.set("unreachable", true);
        }
        result
    }

    /// Marks the facts as gathered, if they come from `gather_facts`.
    pub fn with_gathered_mark(mut self, task: &Task) -> TaskResult {
        if task.gathers_facts
            && let Some(Value::Map(facts)) = self.data.get_mut("ansible_facts")
        {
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

    /// Turns the result into a failure, because `error` arose after the action had ended.
    pub fn fail(&mut self, error: &TaskError, what: &str) {
        (self.error, self.names_place) = (Some(error.kind), error.place().is_some());
        self.set("failed", true);
        self.set("msg", format!("{what}: {error}"));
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
                let why =
                    || format!("{stream} has more than {MAX_LINES} lines, so it is not split");
                let too_many = || template::Error::new(why());
                let lines = lines(text).unwrap_or_else(|| too_many().into());
                self.set(key, lines);
            }
        }
    }

    /// Returns the result as templates see it. Output that was cut cannot be used.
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
            for ((stream, lines), is_cut) in STREAMS.into_iter().zip(self.is_cut) {
                if is_cut && data.contains_key(stream) {
                    data.extend([stream, lines].map(|key| (key.into(), unusable.clone())));
                }
            }
        }
        Value::Map(Arc::new(data))
    }
}

/// Returns the text's lines as Python splits them, unless there are too many.
pub(crate) fn lines(text: &str) -> Option<Value> {
    let is_splittable = splitlines(text, false).nth(MAX_LINES).is_none();
    is_splittable.then(|| splitlines(text, false).collect())
}

/// How a task ended on a host.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Status {
    /// It succeeded, and changed nothing.
    Ok,
    /// It succeeded, and changed something.
    Changed,
    /// It failed.
    Failed,
    /// It did not run.
    Skipped,
    /// The host could not be reached, or did not answer.
    Unreachable,
}

impl Status {
    /// Returns Ansible's word for the status.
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
