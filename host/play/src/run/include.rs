//! `include_tasks` and `include_role`: tasks that are read when a host gets to them.

use std::collections::HashMap;
use std::sync::Arc;

use indexmap::IndexMap;
use wexec_inventory::HostId;
use wexec_vars::{Map, Value};

use super::batch::{Batch, Within};
use super::lessons::{PendingLessons, Taught};
use super::recovery::Remaining;
use super::turn::{Assignment, Verdict};
use crate::actions::{Builtin, Perform, Take};
use crate::parse::{Kind, Parser, RoleRequest};
use crate::playbook::Step;
use crate::reply::{Fault, FaultKind, Reply};
use crate::task::{Keyword, Scope};
use crate::variables::{Lesson, TaskVars};
use crate::{Error, Event, Outcome, Status, Task};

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

const fn steering(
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

pub static INCLUDE_TASKS: Builtin = steering("include_tasks", OF_TASKS, Some("file"));
pub static IMPORT_TASKS: Builtin = steering("import_tasks", OF_TASKS, Some("file"));
pub static INCLUDE_ROLE: Builtin = steering("include_role", OF_ROLES, None);
pub static IMPORT_ROLE: Builtin = steering("import_role", OF_ROLES, None);

/// What one or more hosts include. Hosts that ask for the same take it together.
struct Inclusion {
    arguments: Map,
    /// The loop's variables, and the turn's label.
    turn: Map,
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
        hosts.retain(|host| !is_recursive || !self.runaways.borrow().contains(host));
        if hosts.is_empty() {
            return Ok(());
        }
        self.refresh(hosts[0]);
        let variables_of = |host| {
            self.variables_of(host)
                .map(|variables| variables.in_scope(&task.scope))
        };
        let bare = |host| self.variables.clone().for_host(host).in_scope(&task.scope);
        let runs_once = bare(hosts[0]).switch(Keyword::RunOnce);
        let runs_once = runs_once.map_err(super::play::unusable)? == Some(true);
        let everyone = runs_once.then(|| self.audience(&hosts, within));
        let hosts = if runs_once { &hosts[..1] } else { &hosts[..] };
        let heading = engine.announce(task, &bare(hosts[0]), hosts);
        let conclude = |host: HostId, reply: Reply, is_ignorable: bool| {
            let mut assignment = Assignment::steering(engine, task, &heading, &host);
            assignment.audience = everyone.unwrap_or(assignment.audience);
            let mut verdict = Verdict {
                reply,
                ..assignment.unjudged(&bare(host))
            };
            if is_ignorable {
                assignment.decide_if_ignored(&bare(host), &mut verdict);
            }
            let mut lessons = PendingLessons::default();
            let ended = engine.conclude(assignment, verdict, within.is_rescuable(), &mut lessons);
            lessons.commit(&engine.world).map(|_| ended)
        };

        // Hosts share what they ask for, in the order in which it was first asked for.
        let mut inclusions: IndexMap<(usize, String), Inclusion> = IndexMap::new();
        let (mut ended, mut results) = (Vec::new(), IndexMap::new());
        let mut lessons = PendingLessons::default();
        for host in hosts {
            let assignment = Assignment::steering(engine, task, &heading, host);
            match variables_of(*host).and_then(|variables| requests(assignment, variables)) {
                Ok(Ok((requests, result))) => {
                    let registered = task.own.register.iter().map(|name| {
                        let lesson = Map::from([((**name).into(), result.clone())]);
                        (None, Lesson::Set(lesson))
                    });
                    let taught = Taught {
                        lessons: registered.collect(),
                        ..Taught::default()
                    };
                    lessons.push(everyone.unwrap_or(assignment.audience).learners, taught);
                    let outcome = Outcome {
                        status: Status::Ok,
                        has_included: true,
                        result,
                        ..assignment.unjudged(&bare(*host)).outcome(engine, task)
                    };
                    results.insert(*host, outcome);
                    let mut repeats = HashMap::<String, usize>::new();
                    for request in requests {
                        let what = format!("{:?}", (&request.arguments, &request.turn));
                        let repeat = repeats.entry(what.clone()).or_default();
                        *repeat += 1;
                        let key = (*repeat, what);
                        inclusions.entry(key).or_insert(request).hosts.push(*host);
                    }
                }
                Ok(Err(skipped)) => ended.extend(conclude(*host, skipped, true)?),
                Err(fault) => ended.extend(conclude(*host, fault.into(), true)?),
            }
        }
        lessons.commit(&engine.world)?;

        let mut read = Vec::new();
        for Inclusion {
            mut arguments,
            turn,
            label,
            hosts,
        } in inclusions.into_values()
        {
            let mut scope = around.clone();
            Arc::make_mut(&mut scope.params).extend(turn);
            match self.read(
                task,
                &mut arguments,
                scope,
                variables_of(hosts[0]).unwrap_or_else(|_| bare(hosts[0])),
            ) {
                Ok((what, steps)) => {
                    let names = hosts.iter().map(|host| engine.world.name(*host)).collect();
                    engine.tell(Event::Included {
                        what: engine.mask(&what),
                        hosts: names,
                        label,
                    });
                    for host in &hosts {
                        engine.roster.borrow_mut().counts(*host).ok += 1;
                    }
                    read.push((steps, hosts));
                }
                Err(error) => {
                    // An include without end must not be tried again from every `rescue`.
                    let kind = if matches!(error, Error::Missing(_)) {
                        FaultKind::Failed
                    } else {
                        self.runaways.borrow_mut().extend(&hosts);
                        FaultKind::Lacking
                    };
                    let fault = Fault {
                        kind,
                        message: error.to_string(),
                    };
                    for host in self.active(&hosts) {
                        ended.extend(conclude(host, fault.clone().into(), false)?);
                    }
                }
            }
        }
        for failed in &ended {
            results.swap_remove(&failed.host);
        }
        for (host, outcome) in results {
            engine.tell(Event::HostFinished {
                task: heading.clone(),
                host: engine.world.name(host),
                outcome: Outcome {
                    secrets: engine.secrets(),
                    ..outcome
                },
            });
        }
        engine.pass_on_warnings();
        self.follow_up(task, hosts, &ended, within)?;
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
            let tasks = parser.gathered.with_tasks_of(&included.1);
            self.engine.check_included(self.play, &tasks)?;
        }
        self.add_handlers(&parser.gathered.handlers);
        self.variables.name_roles(&parser.gathered.roles, false);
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
        let place = task.own.place.as_ref();
        let wrong = |fault: Fault| Error::Missing(fault.at(place).message);
        if let Some(apply) = &task.own.apply {
            self.apply(&mut scope, apply)?;
        }
        if task.short_name() == "include_role" {
            let request = RoleRequest::from_arguments(arguments, false).map_err(wrong)?;
            return Ok((request.name.clone(), self.role(&request, &scope, place)?));
        }
        let name = arguments
            .take_text("file")
            .ok_or_else(|| wrong(Fault::new("include_tasks needs the name of a file")))?;
        let (kind, folder) = if task.own.is_handler {
            (Kind::Handler, "handlers")
        } else {
            (Kind::Task, "tasks")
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
    assignment: Assignment,
    mut variables: TaskVars,
) -> Result<Result<Requests, Reply>, Fault> {
    let task = assignment.task;
    let items = match task
        .own
        .repeat
        .as_ref()
        .map(|repeat| assignment.items(repeat, &variables))
        .transpose()
    {
        Ok(items) => items,
        Err(fault) => return Ok(Err(assignment.without_loop(&variables, fault).reply)),
    };
    let (mut requests, mut replies) = (Vec::new(), Vec::new());
    for index in 0..items.as_ref().map_or(1, |items| items.values.len()) {
        let turn = items
            .as_ref()
            .map(|items| items.variables(index))
            .unwrap_or_default();
        Arc::make_mut(&mut variables.locals).extend(turn.clone());
        if let Some(mut reply) = assignment.skip(&variables)? {
            reply.result.extend(turn);
            replies.push(reply);
            continue;
        }
        let mut arguments = task
            .arguments
            .render(&task.action, Map::new(), &variables)?;
        arguments.shift_remove("apply");
        let no_log = assignment.unjudged(&variables).no_log;
        let label = items
            .as_ref()
            .map(|items| assignment.label(&variables, &items.values[index], no_log))
            .transpose()?;
        let mut rest = arguments.clone();
        let mut reply = Reply::default();
        reply
            .result
            .extend(rest.take("file").map(|file| ("include".into(), file)));
        reply.set("include_args", rest);
        reply.result.extend(turn.clone());
        replies.push(reply);
        requests.push(Inclusion {
            arguments,
            turn,
            label,
            hosts: Vec::new(),
        });
        if assignment.breaks(&variables)? {
            break;
        }
    }
    let reply = if items.is_some() {
        let statuses: Vec<Status> = replies.iter().map(Reply::status).collect();
        let results = replies.into_iter().map(|reply| Value::from(reply.result));
        Reply::of_loop(&statuses, false).with("results", results.collect::<Value>())
    } else {
        replies.remove(0).with("changed", false)
    };
    Ok(if requests.is_empty() {
        Err(reply)
    } else {
        Ok((requests, reply.result.into()))
    })
}
