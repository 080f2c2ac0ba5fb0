//! One item of a task on one host: its condition, its attempts, and the judging of each.

use std::sync::Arc;
use std::time::{Duration, Instant};

use wexec_inventory::HostId;
use wexec_vars::Value;

use super::PlaybookExecutor;
use super::results::JudgedResult;
use super::send_ahead::Upcoming;
use super::updates::TaskEffects;
use crate::actions::TaskContext;
use crate::model::{Keyword, Result, Status, Task, TaskError, TaskErrorKind, TaskResult, seconds};
use crate::plugins::set_task_timeout;
use crate::report::{Event, TaskInfo};
use crate::variables::TaskVars;

/// A task on one host.
#[derive(Clone, Copy)]
pub struct TaskExecutor<'a> {
    pub executor: &'a PlaybookExecutor,
    pub task: &'a Task,
    pub info: &'a Arc<TaskInfo>,
    pub host: HostId,
    pub recipients: RunOnceHosts<'a>,
    pub upcoming: Option<Upcoming<'a>>,
    pub began: Instant,
}

/// A task's own host or, under `run_once`, the others too.
#[derive(Clone, Copy)]
pub struct RunOnceHosts<'a> {
    /// The hosts that get what the task sets and registers.
    pub get_result: &'a [HostId],
    /// The hosts that fail if the task does.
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

/// Makes an interrupt a final failure, since an attempt has been made and the task must be
/// reported.
fn interrupted(error: TaskError) -> TaskError {
    error.with_kind(TaskErrorKind::Unsupported)
}

/// Makes a failure final if the run is interrupted, which fails every lookup that waits. It then
/// ends a loop, and is neither ignored nor rescued.
pub(super) fn final_if_interrupted(error: TaskError) -> TaskError {
    if error.kind == TaskErrorKind::Failed && wexec_vars::interrupt::is_raised() {
        return interrupted(error);
    }
    error
}

impl<'a> TaskExecutor<'a> {
    /// Makes an executor whose result is for this host alone, and which sends nothing ahead.
    pub fn new(
        executor: &'a PlaybookExecutor,
        task: &'a Task,
        info: &'a Arc<TaskInfo>,
        host: &'a HostId,
    ) -> Self {
        TaskExecutor {
            executor,
            task,
            info,
            host: *host,
            recipients: RunOnceHosts::of(std::slice::from_ref(host)),
            upcoming: None,
            began: Instant::now(),
        }
    }

    pub async fn run_item(&self, variables: &mut TaskVars) -> JudgedResult {
        let mut judged = JudgedResult::new(TaskResult::default(), variables);
        judged.result = match self.attempts(variables, &mut judged).await {
            Ok(result) => result,
            Err(error) => {
                let error = (self.executor.services).redact_error(self.task, variables, error);
                final_if_interrupted(error).into()
            }
        };
        judged.no_log |= judged.result.no_log;
        self.decide_if_ignored(variables, &mut judged);
        judged
    }

    /// Returns what the task's plugin sees, whether the task is due or is being looked ahead at.
    pub fn context<'c>(
        &'c self,
        variables: &'c TaskVars,
        delegate: Option<&'c TaskVars>,
        no_log: bool,
    ) -> TaskContext<'c> {
        let (executor, task, info) = (self.executor, self.task, self.info);
        let services = &executor.services;
        TaskContext::new(services, executor, task, info, variables, delegate, no_log)
    }

    pub fn is_rescuable(&self) -> bool {
        (self.upcoming).is_some_and(|upcoming| upcoming.within.is_rescuable())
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
            Err(error) => judged
                .result
                .set("ignore_errors_failure", error.to_string()),
        }
    }

    /// Returns the result of the task if its `when` does not hold.
    pub fn skip(&self, variables: &TaskVars) -> Result<Option<TaskResult>> {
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
    ) -> Result<TaskResult> {
        let seconds_allowed = variables
            .number(Keyword::Timeout)
            .ok()
            .flatten()
            .filter(|it| *it > 0);
        let timeout = seconds_allowed.map(|seconds| Duration::from_secs(seconds.into()));
        set_task_timeout(timeout.or(variables.settings().limits.timeout));
        if let Some(skipped) = self.skip(variables)? {
            return Ok(skipped);
        }
        self.task.refuse_keywords()?;
        let own = &self.task.keywords;
        let delegate = variables.delegate()?;
        judged.delegate = delegate.as_ref().and_then(|delegate| delegate.name.clone());
        let whole = |value: &Value| {
            let count: i64 = value.to_string().trim().parse().ok()?;
            Some(count.clamp(0, u32::MAX.into()) as u32)
        };
        let retries = variables.typed(&own.retries, "retries must be a whole number", whole)?;
        // With no retries, `until` is not even asked.
        let retries = retries
            .or((!own.until.is_empty()).then_some(3))
            .filter(|retries| *retries > 0);

        // If any item of a loop changes something, the handlers of every item are notified.
        judged.notify = variables.notified_by(self.task)?;
        let (executor, task) = (self.executor, self.task);
        let cx = self.context(variables, delegate.as_ref(), judged.no_log);
        let mut arguments = cx.arguments()?;
        judged.arguments = self.is_rescuable().then(|| arguments.clone());

        let mut attempt = 0;
        let mut result = loop {
            attempt += 1;
            let arguments = match retries {
                Some(_) => arguments.clone(),
                None => std::mem::take(&mut arguments),
            };
            let mut result = match cx.run(arguments).await {
                Err(error) if error.kind == TaskErrorKind::WrongArgument => {
                    let error = executor.services.redact_error(task, variables, error);
                    TaskResult {
                        error: None,
                        ..error.into()
                    }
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
            let (Some(retries), None) = (retries, result.error) else {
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
            executor.reporter.emit(Event::Retrying {
                task: self.info.clone(),
                host,
                retries_left: retries - attempt + 1,
            });
            let delay =
                variables.typed(&own.delay, "delay must be a number of seconds", seconds)?;
            let delay = Duration::from_secs_f64(delay.unwrap_or(5.0));
            (executor.services.stop.sleep(delay).await).map_err(interrupted)?;
        };

        if !result.additions.is_empty() && result.status() == Status::Failed {
            result.set("changed", false);
        }
        let owner = match delegate {
            _ if result.updates.is_empty() => None,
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
            if let Some(name) = &own.register {
                with_result.set_local(name, result.registered());
            }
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
                    result.set("failed", true);
                    result.set(&format!("{key}_when_result"), error.to_string());
                    result.fail(&error, &format!("{key}_when cannot be evaluated"));
                    break;
                }
            }
        }
        with_result
    }
}
