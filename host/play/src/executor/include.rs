//! `include_tasks` and `include_role`: tasks that are read when a host gets to them.

use std::collections::HashMap;
use std::sync::Arc;

use indexmap::IndexMap;
use wexec_inventory::HostId;
use wexec_vars::{Map, Value};

use super::batch::{Batch, Within};
use super::play::unusable;
use super::recovery::Remaining;
use super::task::{JudgedResult, TaskExecutor};
use super::updates::{PendingUpdates, TaskEffects};
use crate::actions::{Builtin, Perform, Take};
use crate::load::{Parser, RoleRequest, TaskKind};
use crate::model::{Error, Keyword, Scope, Step, Task, TaskError, TaskErrorKind, TaskResult};
use crate::report::{Event, MaskedResult, Status};
use crate::variables::{TaskVars, VarUpdate};

const OF_TASKS: &[&str] = &["file", "apply"];
const OF_ROLES: &[&str] = &[
    "name",
    "role",
    "tasks_from",
    "vars_from",
    "defaults_from",
    "handlers_from",
    "apply",
    "public",
    "allow_duplicates",
    "rolespec_validate",
];

const fn for_control_flow(
    name: &'static str,
    parameters: &'static [&'static str],
    free_form: Option<&'static str>,
) -> Builtin {
    Builtin {
        free_form,
        unrendered: &["apply"],
        ..Builtin::new(name, parameters, Perform::Steer)
    }
}

pub static INCLUDE_TASKS: Builtin = for_control_flow("include_tasks", OF_TASKS, Some("file"));
pub static IMPORT_TASKS: Builtin = for_control_flow("import_tasks", OF_TASKS, Some("file"));
pub static INCLUDE_ROLE: Builtin = for_control_flow("include_role", OF_ROLES, None);
pub static IMPORT_ROLE: Builtin = for_control_flow("import_role", OF_ROLES, None);

/// What one or more hosts include. Hosts that ask for the same take it together.
struct Inclusion {
    arguments: Map,
    /// The loop's variables, and the turn's label.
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
        let engine = self.engine;
        // An `always` would start an include without end afresh at every level.
        let is_recursive =
            (around.files.split_last()).is_some_and(|(last, outer)| outer.contains(last));
        let mut hosts = hosts.to_vec();
        hosts.retain(|host| !is_recursive || !self.refused_includes.borrow().contains(host));
        if hosts.is_empty() {
            return Ok(());
        }
        self.refresh(hosts[0]);
        let variables_of = |host| {
            self.variables_of(host)
                .map(|variables| variables.in_scope(&task.scope))
        };
        let bare = |host| self.variables.clone().for_host(host).in_scope(&task.scope);
        let runs_once = bare(hosts[0]).bool_keyword(Keyword::RunOnce);
        let runs_once = runs_once.map_err(unusable)? == Some(true);
        let everyone = runs_once.then(|| self.recipients(&hosts, within));
        let hosts = if runs_once { &hosts[..1] } else { &hosts[..] };
        let info = engine.start_task(task, &bare(hosts[0]), hosts);
        let record_result = |host: HostId, result: TaskResult, is_ignorable: bool| {
            let mut on_host = TaskExecutor::for_control_flow(engine, task, &info, &host);
            on_host.recipients = everyone.unwrap_or(on_host.recipients);
            let mut judged = JudgedResult {
                result,
                ..on_host.blank_result(&bare(host))
            };
            if is_ignorable {
                on_host.decide_if_ignored(&bare(host), &mut judged);
            }
            let mut updates = PendingUpdates::default();
            let finished =
                engine.record_result(on_host, judged, within.is_rescuable(), &mut updates);
            updates.commit(&engine.state).map(|_| finished)
        };

        // Hosts share what they ask for, in the order in which it was first asked for.
        let mut inclusions: IndexMap<(usize, String), Inclusion> = IndexMap::new();
        let (mut finished, mut results) = (Vec::new(), IndexMap::new());
        let mut updates = PendingUpdates::default();
        for host in hosts {
            let on_host = TaskExecutor::for_control_flow(engine, task, &info, host);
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
                        ..on_host.blank_result(&bare(*host)).masked(engine, task)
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
        updates.commit(&engine.state)?;

        let mut read = Vec::new();
        for Inclusion {
            mut arguments,
            item_vars,
            label,
            hosts,
        } in inclusions.into_values()
        {
            let mut scope = around.clone();
            Arc::make_mut(&mut scope.params).extend(item_vars);
            match self.read(
                task,
                &mut arguments,
                scope,
                variables_of(hosts[0]).unwrap_or_else(|_| bare(hosts[0])),
            ) {
                Ok((what, steps)) => {
                    let names = hosts.iter().map(|host| engine.state.name(*host)).collect();
                    engine.emit(Event::Included {
                        what: engine.mask(&what),
                        hosts: names,
                        label,
                    });
                    for host in &hosts {
                        engine.host_states.borrow_mut().counts(*host).ok += 1;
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
                    let error = TaskError {
                        kind,
                        message: error.to_string(),
                    };
                    for host in self.active(&hosts) {
                        finished.extend(record_result(host, error.clone().into(), false)?);
                    }
                }
            }
        }
        for failed in &finished {
            results.swap_remove(&failed.host);
        }
        for (host, outcome) in results {
            engine.emit(Event::HostFinished {
                task: info.clone(),
                host: engine.state.name(host),
                outcome: MaskedResult {
                    secrets: engine.secrets(),
                    ..outcome
                },
            });
        }
        engine.pass_on_warnings();
        self.follow_up(task, hosts, &finished, within)?;
        for (index, (steps, hosts)) in read.iter().enumerate() {
            let rest = within.rest(Remaining::Included(&read[index + 1..]));
            self.steps(steps, hosts, within.before(&rest)).await?;
        }
        Ok(())
    }

    /// Returns the path of the file or the name of the role, and the steps.
    fn read(
        &self,
        task: &Task,
        arguments: &mut Map,
        scope: Scope,
        variables: TaskVars,
    ) -> Result<(String, Vec<Step>), Error> {
        let mut parser = Parser::new(self.engine, variables, self.play.folder.clone());
        let included = parser.included(task, arguments, scope)?;
        self.engine.check_plugins()?;
        if self.engine.guards_slices() {
            let tasks = parser.contributions.with_tasks_of(&included.1);
            self.engine.check_included(self.play, &tasks)?;
        }
        self.add_handlers(&parser.contributions.handlers);
        self.variables
            .name_roles(&parser.contributions.roles, false);
        Ok(included)
    }
}

impl Parser<'_> {
    /// Reads what an include with these rendered arguments names.
    pub fn included(
        &mut self,
        task: &Task,
        arguments: &mut Map,
        mut scope: Scope,
    ) -> Result<(String, Vec<Step>), Error> {
        let place = task.keywords.place.as_ref();
        let wrong = |error: TaskError| Error::Missing(error.at(place).message);
        if let Some(apply) = &task.keywords.apply {
            self.apply(&mut scope, apply)?;
        }
        if task.short_name() == "include_role" {
            let request = RoleRequest::from_arguments(arguments, false).map_err(wrong)?;
            return Ok((request.name.clone(), self.role(&request, &scope, place)?));
        }
        let name = arguments
            .take_text("file")
            .ok_or_else(|| wrong(TaskError::new("include_tasks needs the name of a file")))?;
        let (kind, folder) = if task.keywords.is_handler {
            (TaskKind::Handler, "handlers")
        } else {
            (TaskKind::Task, "tasks")
        };
        let path = self.find_tasks(&scope, &name, Some(folder), place)?;
        Ok((
            path.display().to_string(),
            self.file(scope.entering(&path, false, place)?, kind)?,
        ))
    }
}

/// What a host includes in each turn, and the result to register.
type Requests = (Vec<Inclusion>, Value);

/// The inner error is the reply if the host includes nothing.
fn requests(
    on_host: TaskExecutor,
    mut variables: TaskVars,
) -> Result<Result<Requests, TaskResult>, TaskError> {
    let task = on_host.task;
    let items = match task
        .keywords
        .loop_
        .as_ref()
        .map(|loop_| on_host.items(loop_, &variables))
        .transpose()
    {
        Ok(items) => items,
        Err(error) => return Ok(Err(on_host.without_loop(&variables, error).result)),
    };
    let (mut requests, mut item_results) = (Vec::new(), Vec::new());
    for index in 0..items.as_ref().map_or(1, |items| items.values.len()) {
        let item_vars = items
            .as_ref()
            .map(|items| items.variables(index))
            .unwrap_or_default();
        Arc::make_mut(&mut variables.locals).extend(item_vars.clone());
        if let Some(mut result) = on_host.skip(&variables)? {
            result.data.extend(item_vars);
            item_results.push(result);
            continue;
        }
        let mut arguments = task
            .arguments
            .render(&task.action, Map::new(), &variables)?;
        arguments.shift_remove("apply");
        let no_log = on_host.blank_result(&variables).no_log;
        let label = items
            .as_ref()
            .map(|items| on_host.label(&variables, &items.values[index], no_log))
            .transpose()?;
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
