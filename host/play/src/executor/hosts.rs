//! One task on many hosts at once.

use std::sync::Arc;

use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use tokio::sync::Semaphore;
use wexec_inventory::HostId;
use wexec_vars::{Map, Value};

use super::host_states::HostState;
use super::send_ahead::Upcoming;
use super::task::{JudgedResult, RunOnceHosts, TaskExecutor};
use super::updates::{PendingUpdates, TaskEffects};
use crate::engine::Engine;
use crate::model::{Error, Keyword, RAW_PARAMS, Task, TaskError, TaskErrorKind};
use crate::report::{Event, Status, TaskInfo};
use crate::variables::{TaskVars, VarUpdate};

/// Gives a host's variables, but for those of the task itself.
pub type HostVariables<'a> = &'a dyn Fn(HostId) -> Result<TaskVars, TaskError>;

/// How a task ended on a host.
pub struct Finished {
    pub host: HostId,
    pub status: Status,
    /// The handlers that are now due.
    pub notify: Vec<String>,
}

impl Engine {
    /// A task that is in no play has no `outlook`.
    pub(crate) async fn run_on_hosts(
        &self,
        task: &Task,
        hosts: &[HostId],
        variables: HostVariables<'_>,
        upcoming: Option<Upcoming<'_>>,
    ) -> Result<Vec<Finished>, Error> {
        let is_rescuable = upcoming.is_some_and(|upcoming| upcoming.within.is_rescuable());
        let variables = |host| Ok::<_, TaskError>(variables(host)?.in_scope(&task.scope));
        let bare = |host| {
            TaskVars::of_run(&self.state)
                .for_host(host)
                .in_scope(&task.scope)
        };
        let first = variables(hosts[0]).unwrap_or_else(|_| bare(hosts[0]));
        let scheduling = scheduling(task, &first);
        let runs_once = matches!(scheduling, Ok((true, _)));
        let workers = if runs_once { &hosts[..1] } else { hosts };
        let recipients = upcoming
            .filter(|_| runs_once && matches!(first.bool_keyword(Keyword::RunOnce), Ok(Some(true))))
            .map_or(RunOnceHosts::of(hosts), |upcoming| {
                upcoming.batch.recipients(hosts, upcoming.within)
            });
        let info = self.start_task(task, &first, workers);

        let mut finished = Vec::with_capacity(hosts.len());
        let mut waiting = FuturesUnordered::new();
        let mut updates = PendingUpdates::default();
        let mut record_result = |(on_host, judged)| {
            finished.extend(self.record_result(on_host, judged, is_rescuable, &mut updates))
        };
        for host in workers {
            let recipients = if runs_once {
                recipients
            } else {
                RunOnceHosts::of(std::slice::from_ref(host))
            };
            let on_host = TaskExecutor {
                engine: self,
                task,
                info: &info,
                host: *host,
                recipients,
                upcoming,
            };
            let prepared = scheduling
                .clone()
                .and_then(|(_, throttle_permits)| Ok((variables(*host)?, throttle_permits)));
            let mut work = Box::pin(async move {
                let judged = match prepared {
                    Ok((variables, throttle_permits)) => {
                        let _permit = futures::future::OptionFuture::from(
                            throttle_permits.map(Semaphore::acquire),
                        )
                        .await;
                        if self.is_stopped() && !self.has_sent_ahead(*host) {
                            JudgedResult {
                                result: TaskError::not_started().into(),
                                ..JudgedResult::default()
                            }
                        } else {
                            on_host.run(variables).await
                        }
                    }
                    Err(error) => JudgedResult {
                        result: error.into(),
                        ..on_host.blank_result(&bare(*host))
                    },
                };
                if matches!(judged.result.status(), Status::Failed | Status::Unreachable) {
                    Box::pin(self.abandon_pipeline(*host)).await;
                }
                (on_host, judged)
            });
            // Most tasks of a playbook need no host, and are done at once.
            match (&mut work).now_or_never() {
                Some(done) => record_result(done),
                None => waiting.push(work),
            }
        }
        while let Some(done) = waiting.next().await {
            record_result(done);
        }
        let added = updates.commit(&self.state)?;
        upcoming.inspect(|upcoming| upcoming.batch.list_added(added));
        self.pass_on_cache_warnings();
        // So that an interrupt is noticed in a play that never waits.
        tokio::task::yield_now().await;
        Ok(finished)
    }

    pub(super) fn start_task(
        &self,
        task: &Task,
        variables: &TaskVars,
        hosts: &[HostId],
    ) -> Arc<TaskInfo> {
        let is_in_name = |word: &str| {
            let name = task
                .keywords
                .name
                .as_ref()
                .filter(|name| name.has_template());
            name.is_some_and(|name| name.to_string().contains(word))
        };
        self.keep_secret_arguments(task, variables, &is_in_name);
        let info = Arc::new(TaskInfo {
            name: self.mask(&task.rendered_title(variables)),
            action: task.action_name.clone(),
            place: task.keywords.place.clone(),
            is_handler: task.keywords.is_handler,
            is_command: task.action.is_command(),
        });
        let hosts = hosts.iter().map(|host| self.state.name(*host)).collect();
        self.emit(Event::TaskStarted {
            task: info.clone(),
            hosts,
        });
        info
    }

    /// Counts and tells a verdict. What it teaches and registers is added to `lessons`.
    pub(super) fn record_result<'a>(
        &self,
        on_host: TaskExecutor<'a>,
        mut judged: JudgedResult,
        is_rescuable: bool,
        updates: &mut PendingUpdates<'a>,
    ) -> Vec<Finished> {
        let TaskExecutor {
            task,
            info,
            host,
            recipients:
                RunOnceHosts {
                    get_result,
                    fail_with,
                },
            ..
        } = on_host;
        let mut host_states = self.host_states.borrow_mut();
        let (status, error) = (judged.result.status(), judged.result.error);
        match error {
            Some(TaskErrorKind::NotStarted) => {
                host_states.not_started += 1;
                return Vec::new();
            }
            Some(TaskErrorKind::OutcomeUnknown) => {
                host_states.unknown_outcomes.push((host, info.name.clone()))
            }
            _ => {}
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

        let mut update = Map::new();
        update.extend(
            task.keywords
                .register
                .clone()
                .map(|name| (wexec_vars::Key::Text(name), judged.registered())),
        );
        if host_state == Some(HostState::Rescuable) {
            let about = failed_task(task, info, judged.arguments.take());
            update.insert("ansible_failed_task".into(), about);
            update.insert("ansible_failed_result".into(), judged.registered());
        }
        let mut effects = match status {
            Status::Ok | Status::Changed => std::mem::take(&mut judged.effects),
            _ => TaskEffects::default(),
        };
        (effects.updates).extend((!update.is_empty()).then_some((None, VarUpdate::Set(update))));
        updates.push(get_result, effects);
        if let Some(host_state) = host_state {
            // What was to be done once for all has not been done.
            let others = match host_state {
                HostState::Unreachable if is_rescuable => HostState::Rescuable,
                HostState::Unreachable => HostState::Failed,
                _ => host_state,
            };
            for other in fail_with {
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
        let notify = std::mem::take(&mut judged.notify);
        self.emit(Event::HostFinished {
            task: info.clone(),
            host: self.state.name(host),
            outcome: judged.masked(self, task),
        });
        vec![Finished {
            host,
            status,
            notify: if status == Status::Changed {
                notify
            } else {
                Vec::new()
            },
        }]
    }
}

/// Whether the task runs once, and what throttles it. The first host decides for all.
fn scheduling<'a>(
    task: &'a Task,
    variables: &TaskVars,
) -> Result<(bool, Option<&'a Semaphore>), TaskError> {
    let runs_once = task.builtin().is_some_and(|builtin| builtin.runs_once)
        || variables.bool_keyword(Keyword::RunOnce)?.unwrap_or(false);
    let throttle = variables
        .number(Keyword::Throttle)?
        .filter(|most| *most > 0);
    Ok((
        runs_once,
        task.throttle_permits
            .get_or_init(|| throttle.map(|most| Semaphore::new(most as usize)))
            .as_ref(),
    ))
}

/// `ansible_failed_task`. It is data, so what the playbook wrote is not rendered later.
fn failed_task(task: &Task, info: &TaskInfo, rendered: Option<Map>) -> Value {
    let role = task.title(Some(&"".into()));
    let name = task
        .keywords
        .name
        .as_ref()
        .map_or("", |_| info.name.strip_prefix(&role).unwrap_or(&info.name));
    let data = |value: Value| Value::from_json(&value.to_json(), wexec_vars::Origin::Data);
    let conditions = task.scope.when.iter().map(|given| given.value.clone());
    let mut arguments = rendered.unwrap_or_else(|| task.arguments.unrendered());
    if task.action.is_command()
        && task.arguments.has_free_form
        && let Some(line) = arguments.shift_remove("cmd")
    {
        arguments.insert(RAW_PARAMS.into(), line);
    }
    let about = [
        ("name", name.into()),
        ("action", task.action_name.clone().into()),
        ("args", data(arguments.into())),
        ("tags", task.scope.tags.iter().cloned().collect()),
        ("when", data(conditions.collect())),
        (
            "register",
            task.keywords
                .register
                .clone()
                .map_or(Value::Null, Value::from),
        ),
    ];
    about
        .into_iter()
        .map(|(key, value): (&str, Value)| (key.into(), value))
        .collect::<Map>()
        .into()
}
