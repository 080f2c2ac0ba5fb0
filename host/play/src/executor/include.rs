//! `include_tasks` and `include_role`: tasks that are read when a host gets to them.

use std::collections::HashMap;
use std::sync::Arc;

use indexmap::IndexMap;
use wexec_inventory::HostId;
use wexec_vars::{Map, Value};

use super::batch::{Batch, Within};
use super::recovery::Remaining;
use super::results::JudgedResult;
use super::task::TaskExecutor;
use super::updates::{PendingUpdates, TaskEffects};
use crate::model::*;
use crate::report::{Event, MaskedResult};
use crate::variables::{Items, TaskVars};

/// What one or more hosts include. Hosts that ask for the same take it together.
struct Inclusion {
    arguments: Map,
    /// The variables of the loop's item.
    item_vars: Map,
    label: Option<String>,
    hosts: Vec<HostId>,
}

impl Batch<'_> {
    pub async fn include(
        &self,
        task: &Task,
        around: &Scope,
        hosts: &[HostId],
        within: Within<'_>,
    ) -> Result<(), Error> {
        let executor = self.executor;
        // An `always` would start an include without end afresh at every level.
        let is_recursive =
            (around.files.split_last()).is_some_and(|(last, outer)| outer.contains(last));
        let mut hosts = hosts.to_vec();
        hosts.retain(|host| !is_recursive || !self.refused_includes.borrow().contains(host));
        if hosts.is_empty() {
            return Ok(());
        }
        self.refresh(hosts[0]);
        let variables_of =
            |host| Ok::<_, TaskError>(self.variables_of(host)?.in_scope(&task.scope));
        let bare = |host| self.bare_variables(task, host);
        let runs_once = bare(hosts[0]).bool_keyword(Keyword::RunOnce);
        let runs_once = runs_once.map_err(Error::Syntax)? == Some(true);
        let everyone = runs_once.then(|| self.recipients(&hosts, within));
        let hosts = if runs_once { &hosts[..1] } else { &hosts[..] };
        let info = executor.start_task(task, &bare(hosts[0]), hosts);
        let record_result = |host: HostId, result: TaskResult, is_ignorable: bool| {
            let mut on_host = TaskExecutor::new(executor, task, &info, &host);
            on_host.recipients = everyone.unwrap_or(on_host.recipients);
            let mut judged = JudgedResult::new(result, &bare(host));
            if is_ignorable {
                on_host.decide_if_ignored(&bare(host), &mut judged);
            }
            let mut updates = PendingUpdates::default();
            let finished = on_host.record(judged, within.is_rescuable(), &mut updates);
            updates.commit(&executor.state).map(|_| finished)
        };

        // Hosts share what they ask for, in the order in which it was first asked for.
        let mut inclusions: IndexMap<(usize, String), Inclusion> = IndexMap::new();
        let (mut finished, mut results) = (Vec::new(), IndexMap::new());
        let mut updates = PendingUpdates::default();
        for host in hosts {
            let on_host = TaskExecutor::new(executor, task, &info, host);
            match variables_of(*host).and_then(|variables| requests(on_host, variables)) {
                Ok(Ok((requests, result))) => {
                    let registered = task.keywords.register.iter().map(|name| {
                        let update = Map::from([((**name).into(), result.clone())]);
                        (None, VarUpdate::Set(update))
                    });
                    let effects = TaskEffects {
                        updates: registered.collect(),
                        ..TaskEffects::default()
                    };
                    updates.push(everyone.unwrap_or(on_host.recipients).get_result, effects);
                    let outcome = MaskedResult {
                        status: Status::Ok,
                        has_included: true,
                        result,
                        ..JudgedResult::new(TaskResult::default(), &bare(*host))
                            .masked(executor, task)
                    };
                    results.insert(*host, outcome);
                    let mut counts = HashMap::<String, usize>::new();
                    for request in requests {
                        let what = format!("{:?}", (&request.arguments, &request.item_vars));
                        let count = counts.entry(what.clone()).or_default();
                        *count += 1;
                        let key = (*count, what);
                        inclusions.entry(key).or_insert(request).hosts.push(*host);
                    }
                }
                Ok(Err(skipped)) => finished.extend(record_result(*host, skipped, true)?),
                Err(error) => finished.extend(record_result(*host, error.into(), true)?),
            }
        }
        updates.commit(&executor.state)?;

        let mut read = Vec::new();
        for inclusion in inclusions.into_values() {
            let (hosts, mut scope) = (inclusion.hosts, around.clone());
            Arc::make_mut(&mut scope.params).extend(inclusion.item_vars);
            let variables = variables_of(hosts[0]).unwrap_or_else(|_| bare(hosts[0]));
            match self.read(task, inclusion.arguments, scope, variables) {
                Ok((what, steps)) => {
                    let names = hosts.iter().map(|it| executor.state.name(*it)).collect();
                    executor.emit(Event::Included {
                        what: executor.reporter.mask(&what),
                        hosts: names,
                        label: inclusion.label,
                    });
                    for host in &hosts {
                        executor.host_states.borrow_mut().counts(*host).ok += 1;
                    }
                    read.push((steps, hosts));
                }
                Err(error) => {
                    // An include without end must not be tried again from every `rescue`.
                    let kind = if matches!(error, Error::Missing(_)) {
                        TaskErrorKind::Failed
                    } else {
                        self.refused_includes.borrow_mut().extend(&hosts);
                        TaskErrorKind::Unsupported
                    };
                    let error = TaskError::caused_by(error).with_kind(kind);
                    for host in self.active(&hosts) {
                        finished.extend(record_result(host, error.clone().into(), false)?);
                    }
                }
            }
        }
        for failed in &finished {
            results.swap_remove(&failed.host);
        }
        for (host, mut outcome) in results {
            outcome.secrets = executor.reporter.secrets();
            TaskExecutor::new(executor, task, &info, &host).report(outcome);
        }
        executor.reporter.warn_all(executor.state.take_warnings());
        self.follow_up(task, hosts, &finished, within)?;
        for (index, (steps, hosts)) in read.iter().enumerate() {
            let rest = within.rest(Remaining::Included(&read[index + 1..]));
            self.steps(steps, hosts, within.before(&rest)).await?;
        }
        Ok(())
    }

    /// Reads and checks what an include names. Returns the file's path or the role's name, and the steps.
    fn read(
        &self,
        task: &Task,
        arguments: Map,
        scope: Scope,
        variables: TaskVars,
    ) -> Result<(String, Vec<Step>), Error> {
        let checker = &self.executor.checker;
        let included = (checker.reader).include(self.play, task, arguments, scope, variables)?;
        checker.check_included(self.play, &included)?;
        self.add_handlers(&included.contributions.handlers);
        (self.variables).name_roles(&included.contributions.roles, false);
        Ok((included.name, included.steps))
    }
}

/// What a host includes for each item, and the result to register.
type Requests = (Vec<Inclusion>, Value);

/// Works out what a host includes. The inner error is the task's result if it includes nothing.
fn requests(
    on_host: TaskExecutor,
    mut variables: TaskVars,
) -> Result<Result<Requests, TaskResult>> {
    let task = on_host.task;
    let items = match Items::expand(task, &variables) {
        Ok(items) => items,
        Err(error) => return Ok(Err(on_host.without_loop(&variables, error).result)),
    };
    let (mut requests, mut item_results) = (Vec::new(), Vec::new());
    for index in 0..items.as_ref().map_or(1, |items| items.values.len()) {
        let item_vars = (items.as_ref()).map_or_else(Map::new, |items| items.variables(index));
        variables.set_locals(item_vars.clone());
        if let Some(mut result) = on_host.skip(&variables)? {
            result.data.extend(item_vars);
            item_results.push(result);
            continue;
        }
        let arguments = variables.include_arguments(task)?;
        let no_log = variables.no_log();
        let label = |items: &Items| on_host.label(&variables, &items.values[index], no_log);
        let label = items.as_ref().map(label).transpose()?;
        let mut rest = arguments.clone();
        let mut result = TaskResult::default();
        result
            .data
            .extend(rest.take("file").map(|file| ("include".into(), file)));
        result.set("include_args", rest);
        result.data.extend(item_vars.clone());
        item_results.push(result);
        requests.push(Inclusion {
            arguments,
            item_vars,
            label,
            hosts: Vec::new(),
        });
        if on_host.breaks(&variables)? {
            break;
        }
    }
    let result = if items.is_some() {
        let statuses: Vec<Status> = item_results.iter().map(TaskResult::status).collect();
        let results = item_results
            .into_iter()
            .map(|result| Value::from(result.data));
        TaskResult::of_loop(&statuses, false).with("results", results.collect::<Value>())
    } else {
        item_results.remove(0).with("changed", false)
    };
    Ok(if requests.is_empty() {
        Err(result)
    } else {
        Ok((requests, result.data.into()))
    })
}
