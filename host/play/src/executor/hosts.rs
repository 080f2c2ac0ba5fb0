//! One task on many hosts at once.

use std::pin::pin;
use std::sync::Arc;

use futures::future::OptionFuture;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use tokio::sync::Semaphore;
use wexec_inventory::HostId;

use super::PlaybookExecutor;
use super::results::{Finished, JudgedResult};
use super::send_ahead::Upcoming;
use super::task::{RunOnceHosts, TaskExecutor};
use super::updates::PendingUpdates;
use crate::model::{Error, Keyword, Result, Status, Task, TaskError, TaskResult, map_of};
use crate::plugins::within_task;
use crate::report::{Event, TaskInfo};
use crate::variables::TaskVars;

/// A function that returns a host's variables, without those of the task itself.
pub type HostVariables<'a> = &'a dyn Fn(HostId) -> Result<TaskVars>;

impl PlaybookExecutor {
    /// Runs a task on all of the hosts at once. A task that is in no play has nothing `upcoming`.
    pub(crate) async fn run_on_hosts(
        &self,
        task: &Task,
        hosts: &[HostId],
        variables: HostVariables<'_>,
        upcoming: Option<Upcoming<'_>>,
    ) -> Result<Vec<Finished>, Error> {
        let is_rescuable = upcoming.is_some_and(|upcoming| upcoming.within.is_rescuable());
        let variables = |host| Ok::<_, TaskError>(variables(host)?.in_scope(&task.scope));
        let bare = |host| (TaskVars::of_run(&self.state).for_host(host)).in_scope(&task.scope);
        let first = variables(hosts[0]).unwrap_or_else(|_| bare(hosts[0]));
        let scheduling = scheduling(task, &first);
        let runs_once = matches!(scheduling, Ok((true, _)));
        let workers = if runs_once { &hosts[..1] } else { hosts };
        let has_run_once = || matches!(first.bool_keyword(Keyword::RunOnce), Ok(Some(true)));
        let recipients = match upcoming {
            Some(it) if runs_once && has_run_once() => it.batch.recipients(hosts, it.within),
            _ => RunOnceHosts::of(hosts),
        };
        let info = self.start_task(task, &first, workers);

        let mut finished = Vec::with_capacity(hosts.len());
        let mut waiting = FuturesUnordered::new();
        let mut updates = PendingUpdates::default();
        let mut record_result = |(on_host, judged)| {
            let done = TaskExecutor::record(on_host, judged, is_rescuable, &mut updates);
            finished.extend(done);
        };
        for host in workers {
            let mut on_host = TaskExecutor::new(self, task, &info, host);
            on_host.upcoming = upcoming;
            if runs_once {
                on_host.recipients = recipients;
            }
            let prepared = (scheduling.clone()).and_then(|(_, it)| Ok((variables(*host)?, it)));
            let mut work = Box::pin(async move {
                let judged = match prepared {
                    Ok((variables, throttle)) => {
                        let _permit = OptionFuture::from(throttle.map(Semaphore::acquire)).await;
                        if self.is_stopped() && !self.has_sent_ahead(*host) {
                            TaskResult::from(TaskError::not_started()).into()
                        } else {
                            within_task(pin!(on_host.run(variables))).await
                        }
                    }
                    Err(error) => JudgedResult::new(error.into(), &bare(*host)),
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
        // Without this, a play that never waits would not notice an interrupt.
        tokio::task::yield_now().await;
        Ok(finished)
    }

    pub(super) fn start_task(
        &self,
        task: &Task,
        variables: &TaskVars,
        hosts: &[HostId],
    ) -> Arc<TaskInfo> {
        let name = task.keywords.name.as_ref().filter(|it| it.has_template());
        let is_in_name = |word: &str| name.is_some_and(|name| name.to_string().contains(word));
        self.services
            .keep_secret_arguments(task, variables, &is_in_name);
        let info = Arc::new(TaskInfo {
            name: self.reporter.mask(&variables.title_of(task)),
            action: task.action_name.clone(),
            play: self.play_name.borrow().clone(),
            place: task.keywords.place.clone(),
            is_handler: task.keywords.is_handler,
            is_command: task.spec().is_command,
            is_debug: task.spec().is_debug,
            limits_diff: task.spec().limits_diff,
        });
        let hosts = Vec::from_iter(hosts.iter().map(|host| self.state.name(*host)));
        if self.callbacks.are_on() {
            let flag = |keyword, default| {
                variables
                    .bool_keyword(keyword)
                    .ok()
                    .flatten()
                    .unwrap_or(default)
            };
            let keywords = map_of([
                (
                    "check_mode",
                    flag(Keyword::CheckMode, self.state.settings.check).into(),
                ),
                ("diff", flag(Keyword::Diff, self.state.settings.diff).into()),
                ("ignore_errors", flag(Keyword::IgnoreErrors, false).into()),
                ("no_log", variables.no_log().into()),
            ]);
            self.callbacks.task_started(task, &info, &hosts, keywords);
        }
        self.reporter.emit(Event::TaskStarted {
            task: info.clone(),
            hosts,
        });
        info
    }
}

/// Returns whether the task runs once, and what throttles it. The first host decides for all.
fn scheduling<'a>(task: &'a Task, variables: &TaskVars) -> Result<(bool, Option<&'a Semaphore>)> {
    let runs_once =
        task.spec().runs_once || variables.bool_keyword(Keyword::RunOnce)?.unwrap_or(false);
    let throttle = variables
        .number(Keyword::Throttle)?
        .filter(|most| *most > 0);
    let make = || throttle.map(|most| Semaphore::new(most as usize));
    Ok((runs_once, task.throttle_permits.get_or_init(make).as_ref()))
}
