//! One turn of a task on one host: its condition, its attempts, and the judging of each.

use std::sync::Arc;
use std::time::Duration;

use wexec_inventory::HostId;
use wexec_vars::{Map, Value};

use super::send_ahead::Upcoming;
use super::updates::TaskEffects;
use crate::actions::{TaskContext, seconds};
use crate::engine::Engine;
use crate::model::{Keyword, Task, TaskError, TaskErrorKind, TaskResult};
use crate::report::{Event, MaskedResult, Status, TaskInfo};
use crate::variables::TaskVars;

/// A task on one host.
#[derive(Clone, Copy)]
pub struct TaskExecutor<'a> {
    pub engine: &'a Engine,
    pub task: &'a Task,
    pub info: &'a Arc<TaskInfo>,
    pub host: HostId,
    pub recipients: RunOnceHosts<'a>,
    pub upcoming: Option<Upcoming<'a>>,
}

/// A task's own host or, under `run_once`, the others too.
#[derive(Clone, Copy)]
pub struct RunOnceHosts<'a> {
    /// They learn what the task teaches.
    pub get_result: &'a [HostId],
    /// They fail if it does.
    pub fail_with: &'a [HostId],
}

impl<'a> RunOnceHosts<'a> {
    pub fn of(hosts: &'a [HostId]) -> Self {
        RunOnceHosts {
            get_result: hosts,
            fail_with: hosts,
        }
    }
}

/// How a turn, or a whole loop, ended.
#[derive(Default)]
pub struct JudgedResult {
    pub result: TaskResult,
    pub delegate: Option<Arc<str>>,
    pub no_log: bool,
    pub is_ignored: bool,
    /// The handlers that are due if the task changed something.
    pub notify: Vec<String>,
    /// For a loop: the result with `results` as templates see them.
    pub looped: Option<Value>,
    /// It counts only if the task succeeds.
    pub effects: TaskEffects,
    /// The rendered arguments, if a `rescue` may ask for them.
    pub arguments: Option<Map>,
}

impl JudgedResult {
    pub fn registered(&self) -> Value {
        self.looped
            .clone()
            .unwrap_or_else(|| self.result.registered())
    }

    pub fn masked(&self, engine: &Engine, task: &Task) -> MaskedResult {
        MaskedResult {
            status: self.result.status(),
            delegate: (self.delegate.as_ref()).map(|name| engine.mask(name).into()),
            is_ignored: self.is_ignored,
            is_for_display: self.result.is_for_display,
            has_items: self.looped.is_some(),
            has_included: false,
            result: self.result.data.clone().into(),
            secrets: engine.secrets_of(task),
            no_log: self.no_log,
        }
    }
}

/// An attempt has been made, so the task must be reported, and as one that did not succeed.
fn interrupted(error: TaskError) -> TaskError {
    TaskError::unsupported(error.message)
}

/// An interrupt fails every lookup that waits. Such a failure ends a loop, and is neither ignored
/// nor rescued.
pub(super) fn final_if_interrupted(error: TaskError) -> TaskError {
    if error.kind == TaskErrorKind::Failed && wexec_vars::interrupt::is_raised() {
        return interrupted(error);
    }
    error
}

impl<'a> TaskExecutor<'a> {
    /// For a task that steers the play, so teaches only its own host and is not sent ahead.
    pub fn for_control_flow(
        engine: &'a Engine,
        task: &'a Task,
        info: &'a Arc<TaskInfo>,
        host: &'a HostId,
    ) -> Self {
        TaskExecutor {
            engine,
            task,
            info,
            host: *host,
            recipients: RunOnceHosts::of(std::slice::from_ref(host)),
            upcoming: None,
        }
    }

    pub async fn run_item(&self, variables: &mut TaskVars) -> JudgedResult {
        let mut judged = self.blank_result(variables);
        judged.result = match self.attempts(variables, &mut judged).await {
            Ok(result) => result,
            Err(error) => {
                final_if_interrupted(self.engine.redact_error(self.task, variables, error)).into()
            }
        };
        judged.no_log |= judged.result.no_log;
        self.decide_if_ignored(variables, &mut judged);
        judged
    }

    pub fn is_rescuable(&self) -> bool {
        (self.upcoming).is_some_and(|upcoming| upcoming.within.is_rescuable())
    }

    pub fn blank_result(&self, variables: &TaskVars) -> JudgedResult {
        JudgedResult {
            no_log: variables.no_log(),
            ..JudgedResult::default()
        }
    }

    pub fn decide_if_ignored(&self, variables: &TaskVars, judged: &mut JudgedResult) {
        use TaskErrorKind::{NotStarted, Unsupported};
        let keyword = match judged.result.status() {
            _ if matches!(judged.result.error, Some(Unsupported | NotStarted)) => return,
            Status::Failed => Keyword::IgnoreErrors,
            Status::Unreachable => Keyword::IgnoreUnreachable,
            _ => return,
        };
        match variables.bool_keyword(keyword) {
            Ok(is_ignored) => judged.is_ignored = is_ignored.unwrap_or(false),
            Err(error) => judged.result.set("ignore_errors_failure", error.message),
        }
    }

    /// The reply for a task whose `when` does not hold.
    pub fn skip(&self, variables: &TaskVars) -> Result<Option<TaskResult>, TaskError> {
        let unmet = variables.first_false(&self.task.scope.when)?;
        let skipped = |condition: &Value| {
            let condition = condition
                .as_str()
                .map_or_else(|| condition.clone(), Value::from);
            TaskResult::skipped("Conditional result was False").with("false_condition", condition)
        };
        Ok(unmet.map(|given| skipped(&given.value)))
    }

    async fn attempts(
        &self,
        variables: &mut TaskVars,
        judged: &mut JudgedResult,
    ) -> Result<TaskResult, TaskError> {
        if let Some(skipped) = self.skip(variables)? {
            return Ok(skipped);
        }
        self.task.refuse_keywords()?;
        let own = &self.task.keywords;
        let delegate = variables.delegate()?;
        judged.delegate = delegate.as_ref().and_then(|delegate| delegate.name.clone());
        let whole = |value: &Value| {
            value
                .to_string()
                .trim()
                .parse::<i64>()
                .ok()
                .map(|count| count.clamp(0, u32::MAX.into()) as u32)
        };
        let retries = variables.typed(
            own.retries.as_ref(),
            "retries must be a whole number",
            whole,
        )?;
        // With no retries, `until` is not even asked.
        let retries = retries
            .or((!own.until.is_empty()).then_some(3))
            .filter(|retries| *retries > 0);

        // If any turn of a loop changes something, every turn notifies.
        judged.notify = self.task.notified(variables)?;
        let TaskExecutor {
            engine,
            task,
            info,
            host,
            ..
        } = *self;
        let cx = TaskContext {
            engine,
            task,
            info,
            host,
            variables,
            delegate: delegate.as_ref(),
            no_log: judged.no_log,
        };
        let mut arguments = cx.arguments()?;
        judged.arguments = self.is_rescuable().then(|| arguments.clone());

        let mut attempt = 0;
        let mut result = loop {
            attempt += 1;
            let arguments = match retries {
                Some(_) => arguments.clone(),
                None => std::mem::take(&mut arguments),
            };
            let mut result = match cx.perform_with(arguments).await {
                Err(error) if error.kind == TaskErrorKind::WrongArgument => {
                    TaskResult::failed(engine.redact_error(task, variables, error).message)
                }
                Err(error) if error.kind == TaskErrorKind::NotStarted && attempt > 1 => {
                    return Err(interrupted(error));
                }
                result => result?,
            };
            if retries.is_some() {
                result.set("attempts", attempt as usize);
            }
            let with_result = self.judge(variables, &mut result);
            let Some(retries) = retries.filter(|_| result.error.is_none()) else {
                break result;
            };
            let is_met = if own.until.is_empty() {
                !result.is("failed")
            } else {
                with_result.first_false(&own.until)?.is_none()
            };
            if is_met {
                break result;
            }
            if attempt > retries {
                break (result.with("attempts", retries as usize)).with("failed", true);
            }
            let host = variables.name.clone().unwrap_or_default();
            engine.emit(Event::Retrying {
                task: info.clone(),
                host,
                retries_left: retries - attempt + 1,
            });
            let delay = variables.typed(
                own.delay.as_ref(),
                "delay must be a number of seconds",
                seconds,
            )?;
            engine
                .unless_stopped(tokio::time::sleep(Duration::from_secs_f64(
                    delay.unwrap_or(5.0),
                )))
                .await
                .map_err(interrupted)?;
        };

        if !result.additions.is_empty() && result.status() == Status::Failed {
            result.set("changed", false);
        }
        let owner = match delegate.filter(|_| !result.updates.is_empty()) {
            Some(delegate) if variables.bool_keyword(Keyword::DelegateFacts)? == Some(true) => {
                delegate.name
            }
            _ => None,
        };
        let updates = result.updates.drain(..);
        judged.effects = TaskEffects {
            updates: updates.map(|update| (owner.clone(), update)).collect(),
            additions: std::mem::take(&mut result.additions),
        };
        Ok(result)
    }

    /// Applies `changed_when` and `failed_when`. Returns the variables with the result among them.
    fn judge(&self, variables: &TaskVars, result: &mut TaskResult) -> TaskVars {
        let own = &self.task.keywords;
        let mut with_result = variables.clone();
        if own.changed_when.is_empty() && own.failed_when.is_empty() && own.until.is_empty() {
            return with_result;
        }
        (result.updates.iter()).for_each(|update| with_result.preview(update));
        let register = |with_result: &mut TaskVars, result: &TaskResult| {
            own.register
                .iter()
                .for_each(|name| with_result.set_local(name, result.registered()))
        };
        register(&mut with_result, result);
        for (key, conditions) in [("changed", &own.changed_when), ("failed", &own.failed_when)] {
            if conditions.is_empty() || result.is("skipped") {
                continue;
            }
            match with_result.first_false(conditions) {
                Ok(unmet) => {
                    result.set(key, unmet.is_none());
                    if key == "failed" {
                        result.set("failed_when_result", unmet.is_none());
                        if unmet.is_none() && !result.data.contains_key("msg") {
                            result.set("msg", "the condition of failed_when holds");
                        }
                    }
                    register(&mut with_result, result);
                }
                Err(error) => {
                    result.error = Some(error.kind);
                    result.set("failed", true);
                    result.set(&format!("{key}_when_result"), error.message.as_str());
                    result.set(
                        "msg",
                        format!("{key}_when cannot be evaluated: {}", error.message),
                    );
                    break;
                }
            }
        }
        with_result
    }
}
