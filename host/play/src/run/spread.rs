//! One task on many hosts at once.

use std::sync::Arc;

use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use tokio::sync::Semaphore;
use wexec_inventory::HostId;
use wexec_vars::{Map, Value};

use super::foresee::Outlook;
use super::lessons::{PendingLessons, Taught};
use super::roster::Standing;
use super::turn::{Assignment, Audience, Verdict};
use crate::arguments::RAW_PARAMS;
use crate::reply::{Fault, FaultKind};
use crate::task::Keyword;
use crate::variables::{Lesson, TaskVars};
use crate::{Engine, Error, Event, Heading, Status, Task};

/// Gives a host's variables, but for those of the task itself.
pub type HostVariables<'a> = &'a dyn Fn(HostId) -> Result<TaskVars, Fault>;

/// How a task ended on a host.
pub struct Ended {
    pub host: HostId,
    pub status: Status,
    /// The handlers that are now due.
    pub notify: Vec<String>,
}

impl Engine {
    /// A task that is in no play has no `outlook`.
    pub(crate) async fn spread(
        &self,
        task: &Task,
        hosts: &[HostId],
        variables: HostVariables<'_>,
        outlook: Option<Outlook<'_>>,
    ) -> Result<Vec<Ended>, Error> {
        let is_rescuable = outlook.is_some_and(|outlook| outlook.within.is_rescuable());
        let variables = |host| Ok::<_, Fault>(variables(host)?.in_scope(&task.scope));
        let bare = |host| {
            TaskVars::of_run(&self.world)
                .for_host(host)
                .in_scope(&task.scope)
        };
        let first = variables(hosts[0]).unwrap_or_else(|_| bare(hosts[0]));
        let manner = manner(task, &first);
        let runs_once = matches!(manner, Ok((true, _)));
        let workers = if runs_once { &hosts[..1] } else { hosts };
        let audience = outlook
            .filter(|_| runs_once && matches!(first.switch(Keyword::RunOnce), Ok(Some(true))))
            .map_or(Audience::of(hosts), |outlook| {
                outlook.batch.audience(hosts, outlook.within)
            });
        let heading = self.announce(task, &first, workers);

        let mut ended = Vec::with_capacity(hosts.len());
        let mut waiting = FuturesUnordered::new();
        let mut lessons = PendingLessons::default();
        let mut conclude = |(assignment, verdict)| {
            ended.extend(self.conclude(assignment, verdict, is_rescuable, &mut lessons))
        };
        for host in workers {
            let audience = if runs_once {
                audience
            } else {
                Audience::of(std::slice::from_ref(host))
            };
            let assignment = Assignment {
                engine: self,
                task,
                heading: &heading,
                host: *host,
                audience,
                outlook,
            };
            let prepared = manner
                .clone()
                .and_then(|(_, turns)| Ok((variables(*host)?, turns)));
            let mut work = Box::pin(async move {
                let verdict = match prepared {
                    Ok((variables, turns)) => {
                        let _turn =
                            futures::future::OptionFuture::from(turns.map(Semaphore::acquire))
                                .await;
                        if self.is_stopped() && !self.has_sent_ahead(*host) {
                            Verdict {
                                reply: Fault::not_started().into(),
                                ..Verdict::default()
                            }
                        } else {
                            assignment.run(variables).await
                        }
                    }
                    Err(fault) => Verdict {
                        reply: fault.into(),
                        ..assignment.unjudged(&bare(*host))
                    },
                };
                if matches!(verdict.reply.status(), Status::Failed | Status::Unreachable) {
                    Box::pin(self.abandon_plan(*host)).await;
                }
                (assignment, verdict)
            });
            // Most tasks of a playbook need no host, and are done at once.
            match (&mut work).now_or_never() {
                Some(done) => conclude(done),
                None => waiting.push(work),
            }
        }
        while let Some(done) = waiting.next().await {
            conclude(done);
        }
        let added = lessons.commit(&self.world)?;
        outlook.inspect(|outlook| outlook.batch.list_added(added));
        self.pass_on_cache_warnings();
        // So that an interrupt is noticed in a play that never waits.
        tokio::task::yield_now().await;
        Ok(ended)
    }

    pub(super) fn announce(
        &self,
        task: &Task,
        variables: &TaskVars,
        hosts: &[HostId],
    ) -> Arc<Heading> {
        let is_in_name = |word: &str| {
            let name = task.own.name.as_ref().filter(|name| name.has_template());
            name.is_some_and(|name| name.to_string().contains(word))
        };
        self.keep_secret_arguments(task, variables, &is_in_name);
        let heading = Arc::new(Heading {
            name: self.mask(&task.rendered_title(variables)),
            action: task.action_name.clone(),
            place: task.own.place.clone(),
            is_handler: task.own.is_handler,
            is_command: task.action.is_command(),
        });
        let hosts = hosts.iter().map(|host| self.world.name(*host)).collect();
        self.tell(Event::TaskStarted {
            task: heading.clone(),
            hosts,
        });
        heading
    }

    /// Counts and tells a verdict. What it teaches and registers is added to `lessons`.
    pub(super) fn conclude<'a>(
        &self,
        assignment: Assignment<'a>,
        mut verdict: Verdict,
        is_rescuable: bool,
        lessons: &mut PendingLessons<'a>,
    ) -> Vec<Ended> {
        let Assignment {
            task,
            heading,
            host,
            audience: Audience {
                learners,
                dependents,
            },
            ..
        } = assignment;
        let mut roster = self.roster.borrow_mut();
        let (status, fault) = (verdict.reply.status(), verdict.reply.fault);
        match fault {
            Some(FaultKind::NotStarted) => {
                roster.not_started += 1;
                return Vec::new();
            }
            Some(FaultKind::OutcomeUnknown) => {
                roster.unknown_outcomes.push((host, heading.name.clone()))
            }
            _ => {}
        }
        let standing = match status {
            _ if verdict.is_ignored => None,
            Status::Unreachable => Some(Standing::Unreachable),
            Status::Failed if is_rescuable && fault != Some(FaultKind::Lacking) => {
                Some(Standing::Rescuable)
            }
            Status::Failed => Some(Standing::Failed),
            _ => None,
        };
        let counts = roster.counts(host);
        match standing {
            Some(Standing::Unreachable) => counts.unreachable += 1,
            Some(Standing::Rescuable) => counts.rescued += 1,
            Some(_) => counts.failed += 1,
            None if status == Status::Skipped => counts.skipped += 1,
            None => {
                counts.ok += 1;
                counts.changed += usize::from(verdict.reply.is("changed"));
                counts.ignored += usize::from(verdict.is_ignored);
            }
        }

        let mut lesson = Map::new();
        lesson.extend(
            task.own
                .register
                .clone()
                .map(|name| (wexec_vars::Key::Text(name), verdict.registered())),
        );
        if standing == Some(Standing::Rescuable) {
            let about = failed_task(task, heading, verdict.arguments.take());
            lesson.insert("ansible_failed_task".into(), about);
            lesson.insert("ansible_failed_result".into(), verdict.registered());
        }
        let mut taught = match status {
            Status::Ok | Status::Changed => std::mem::take(&mut verdict.taught),
            _ => Taught::default(),
        };
        (taught.lessons).extend((!lesson.is_empty()).then_some((None, Lesson::Set(lesson))));
        lessons.push(learners, taught);
        if let Some(standing) = standing {
            // What was to be done once for all has not been done.
            let others = match standing {
                Standing::Unreachable if is_rescuable => Standing::Rescuable,
                Standing::Unreachable => Standing::Failed,
                _ => standing,
            };
            for other in dependents {
                let fails = match roster.standing(*other) {
                    Standing::Active => true,
                    Standing::LeftPlay | Standing::LeftRole => others == Standing::Failed,
                    _ => false,
                };
                if fails {
                    roster.set(*other, others);
                }
            }
            roster.set(host, standing);
        }
        let notify = std::mem::take(&mut verdict.notify);
        self.tell(Event::HostFinished {
            task: heading.clone(),
            host: self.world.name(host),
            outcome: verdict.outcome(self, task),
        });
        vec![Ended {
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
fn manner<'a>(
    task: &'a Task,
    variables: &TaskVars,
) -> Result<(bool, Option<&'a Semaphore>), Fault> {
    let runs_once = task.builtin().is_some_and(|builtin| builtin.runs_once)
        || variables.switch(Keyword::RunOnce)?.unwrap_or(false);
    let throttle = variables
        .number(Keyword::Throttle)?
        .filter(|most| *most > 0);
    Ok((
        runs_once,
        task.turns
            .get_or_init(|| throttle.map(|most| Semaphore::new(most as usize)))
            .as_ref(),
    ))
}

/// `ansible_failed_task`. It is data, so what the playbook wrote is not rendered later.
fn failed_task(task: &Task, heading: &Heading, rendered: Option<Map>) -> Value {
    let role = task.title(Some(&"".into()));
    let name = task.own.name.as_ref().map_or("", |_| {
        heading.name.strip_prefix(&role).unwrap_or(&heading.name)
    });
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
            task.own.register.clone().map_or(Value::Null, Value::from),
        ),
    ];
    about
        .into_iter()
        .map(|(key, value): (&str, Value)| (key.into(), value))
        .collect::<Map>()
        .into()
}
