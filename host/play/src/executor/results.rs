//! What follows from a task's result on a host: the recap, the host's state, and its variables.

use std::sync::Arc;

use wexec_inventory::HostId;
use wexec_vars::{Key, Map, Value};

use super::PlaybookExecutor;
use super::host_states::HostState;
use super::task::TaskExecutor;
use super::updates::{PendingUpdates, TaskEffects};
use crate::model::{RAW_PARAMS, Status, Task, TaskErrorKind, TaskResult, VarUpdate, map_of};
use crate::report::{Event, MaskedResult, TaskInfo};
use crate::variables::TaskVars;

/// The result of an item or a whole loop, after `changed_when`, `failed_when` and `ignore_errors`.
#[derive(Default)]
pub struct JudgedResult {
    pub result: TaskResult,
    pub delegate: Option<Arc<str>>,
    pub no_log: bool,
    pub is_ignored: bool,
    /// The handlers that are due if the task changed something.
    pub notify: Vec<String>,
    /// A loop's result with `results`, as templates see it.
    pub looped: Option<Value>,
    /// What the task sets. It is applied only if the task succeeds.
    pub effects: TaskEffects,
    /// The rendered arguments, if a `rescue` may ask for them.
    pub arguments: Option<Map>,
}

impl From<TaskResult> for JudgedResult {
    fn from(result: TaskResult) -> JudgedResult {
        JudgedResult {
            result,
            ..JudgedResult::default()
        }
    }
}

impl JudgedResult {
    /// Starts from a result that has not been judged, and hides it if the task has `no_log`.
    pub fn new(result: TaskResult, variables: &TaskVars) -> JudgedResult {
        let no_log = variables.no_log();
        JudgedResult {
            no_log,
            ..result.into()
        }
    }

    pub fn registered(&self) -> Value {
        self.looped
            .clone()
            .unwrap_or_else(|| self.result.registered())
    }

    pub fn masked(&self, executor: &PlaybookExecutor, task: &Task) -> MaskedResult {
        MaskedResult {
            status: self.result.status(),
            delegate: (self.delegate.as_ref()).map(|name| executor.reporter.mask(name).into()),
            is_ignored: self.is_ignored,
            is_for_display: self.result.is_for_display,
            has_items: self.looped.is_some(),
            has_included: false,
            duration: None,
            names_place: self.result.names_place && !self.no_log,
            result: self.result.data.clone().into(),
            secrets: executor.reporter.secrets_of(task),
            no_log: self.no_log,
        }
    }
}

/// How a task ended on a host.
pub struct Finished {
    pub host: HostId,
    pub status: Status,
    /// The handlers that are now due.
    pub notify: Vec<String>,
}

impl<'a> TaskExecutor<'a> {
    /// Counts and reports a result, and adds what it sets and registers to `updates`. Returns `None`
    /// if the task has not started.
    pub fn record(
        self,
        mut judged: JudgedResult,
        is_rescuable: bool,
        updates: &mut PendingUpdates<'a>,
    ) -> Option<Finished> {
        let (task, host) = (self.task, self.host);
        let mut host_states = self.executor.host_states.borrow_mut();
        let (status, error) = (judged.result.status(), judged.result.error);
        if error == Some(TaskErrorKind::NotStarted) {
            host_states.not_started += 1;
            return None;
        }
        if error == Some(TaskErrorKind::OutcomeUnknown) {
            (host_states.unknown_outcomes).push((host, self.info.name.clone()));
        }
        let host_state = match status {
            _ if judged.is_ignored => None,
            Status::Unreachable => Some(HostState::Unreachable),
            Status::Failed if is_rescuable && error != Some(TaskErrorKind::Unsupported) => {
                Some(HostState::Rescuable)
            }
            Status::Failed => Some(HostState::Failed),
            _ => None,
        };
        let counts = host_states.counts(host);
        match host_state {
            Some(HostState::Unreachable) => counts.unreachable += 1,
            Some(HostState::Rescuable) => counts.rescued += 1,
            Some(_) => counts.failed += 1,
            None if status == Status::Skipped => counts.skipped += 1,
            None => {
                counts.ok += 1;
                counts.changed += usize::from(judged.result.is("changed"));
                counts.ignored += usize::from(judged.is_ignored);
            }
        }

        let mut registered = Map::new();
        if let Some(name) = &task.keywords.register {
            registered.insert(Key::Text(name.clone()), judged.registered());
        }
        if host_state == Some(HostState::Rescuable) {
            let about = failed_task(task, self.info, judged.arguments.take());
            registered.insert("ansible_failed_task".into(), about);
            registered.insert("ansible_failed_result".into(), judged.registered());
        }
        let mut effects = match status {
            Status::Ok | Status::Changed => std::mem::take(&mut judged.effects),
            _ => TaskEffects::default(),
        };
        if !registered.is_empty() {
            effects.updates.push((None, VarUpdate::Set(registered)));
        }
        updates.push(self.recipients.get_result, effects);
        if let Some(host_state) = host_state {
            // What was to be done once for all has not been done.
            let others = match host_state {
                HostState::Unreachable if is_rescuable => HostState::Rescuable,
                HostState::Unreachable => HostState::Failed,
                _ => host_state,
            };
            for other in self.recipients.fail_with {
                let fails = match host_states.get(*other) {
                    HostState::Active => true,
                    HostState::LeftPlay | HostState::LeftRole => others == HostState::Failed,
                    _ => false,
                };
                if fails {
                    host_states.set(*other, others);
                }
            }
            host_states.set(host, host_state);
        }
        self.report(judged.masked(self.executor, task));
        let mut notify = judged.notify;
        if status != Status::Changed {
            notify.clear();
        }
        Some(Finished {
            host,
            status,
            notify,
        })
    }

    /// Tells the observer how the task has ended on this host.
    pub fn report(&self, mut outcome: MaskedResult) {
        outcome.duration = Some(self.began.elapsed());
        self.executor.emit(Event::HostFinished {
            task: self.info.clone(),
            host: self.executor.state.name(self.host),
            outcome,
        });
    }
}

/// Returns `ansible_failed_task`. It is data, so what the playbook wrote is not rendered later.
fn failed_task(task: &Task, info: &TaskInfo, rendered: Option<Map>) -> Value {
    let role = task.title(Some(&"".into()));
    let name = info.name.strip_prefix(&role).unwrap_or(&info.name);
    let name = task.keywords.name.as_ref().map_or("", |_| name);
    let data = |value: Value| Value::from_json(&value.to_json(), wexec_vars::Origin::Data);
    let conditions = task.scope.when.iter().map(|given| given.value.clone());
    let mut arguments = rendered.unwrap_or_else(|| task.arguments.unrendered());
    if task.spec().is_command
        && task.arguments.has_free_form
        && let Some(line) = arguments.shift_remove("cmd")
    {
        arguments.insert(RAW_PARAMS.into(), line);
    }
    let register = task.keywords.register.clone();
    Value::from(map_of([
        ("name", name.into()),
        ("action", task.action_name.clone().into()),
        ("args", data(arguments.into())),
        ("tags", task.scope.tags.iter().cloned().collect()),
        ("when", data(conditions.collect())),
        ("register", register.map_or(Value::Null, Value::from)),
    ]))
}
