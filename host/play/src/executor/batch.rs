//! The hosts of one batch, on their way through a play's steps.
//!
//! Under the `linear` strategy they walk the steps together. Under `free` and `host_pinned` each
//! walks them alone.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};

use futures::StreamExt;
use futures::future::LocalBoxFuture;
use indexmap::IndexSet;
use wexec_inventory::HostId;
use wexec_vars::{Gathering, Value};

use super::handlers::Handlers;
use super::host_states::HostState;
use super::hosts::Finished;
use super::play::unusable;
use super::recovery::{Recovery, Remaining, Rest};
use super::send_ahead::{Upcoming, hosts_interfere};
use super::task::RunOnceHosts;
use super::vars_files::VarsFiles;
use crate::engine::Engine;
use crate::model::{Action, Block, Error, Keyword, Play, RoleUse, Step, Task, TaskError};
use crate::python::RUNNER;
use crate::report::{Event, Status};
use crate::variables::{PlayOptions, TaskVars};

#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    Batch,
    Play,
}

/// Where in the play a step is.
#[derive(Clone, Copy, Default)]
pub struct Within<'a> {
    /// The hosts of the nearest block that has a `rescue`, if there is one.
    rescuable: &'a [HostId],
    /// Handlers, and what they include, run whatever their tags.
    pub is_handler: bool,
    pub rest: Option<&'a Rest<'a>>,
}

impl<'a> Within<'a> {
    pub fn is_rescuable(self) -> bool {
        !self.rescuable.is_empty()
    }

    pub fn in_handler(self) -> Within<'a> {
        Within {
            is_handler: true,
            ..self
        }
    }
}

pub struct Batch<'a> {
    pub engine: &'a Engine,
    pub play: &'a Play,
    pub options: &'a PlayOptions,
    pub variables: TaskVars,
    /// Every host that the play's pattern matched, and those of this batch.
    pub matched: &'a [HostId],
    pub members: &'a [HostId],
    /// With the hosts that failed, or were lost, in earlier plays.
    pub all_members: &'a [HostId],
    /// Hosts that `add_host` has made or changed. They are listed among the play's, and do not run.
    added: RefCell<IndexSet<HostId>>,
    /// Whether `max_fail_percentage` has been passed.
    pub has_failed_too_much: Cell<bool>,
    /// Hosts that have not come to the task that `start_at_task` names.
    before_start: RefCell<HashSet<HostId>>,
    /// Hosts that have failed, and are active only for an `always` or for handlers.
    finishing: RefCell<HashSet<HostId>>,
    /// Hosts on which an include was refused, which no file may include itself for again.
    pub refused_includes: RefCell<HashSet<HostId>>,
    pub recovery: RefCell<Recovery>,
    pub handlers: RefCell<Handlers>,
    pub ending: Cell<Option<Ending>>,
    /// Whether some of `vars_files` could not be read without a host.
    pub has_files_by_host: bool,
    /// If none is by host: those of each host that walks alone, or else of all.
    pub vars_files: RefCell<HashMap<Option<HostId>, Result<VarsFiles, TaskError>>>,
    /// Whether hosts go side by side, and one can change what another does next.
    has_interference: bool,
    /// The roles that have run on each host, by identity.
    finished_roles: RefCell<HashMap<String, HashSet<HostId>>>,
    /// The roster's version when the lists of hosts were last made.
    listed: Cell<Option<u64>>,
}

impl<'a> Batch<'a> {
    pub fn new(
        engine: &'a Engine,
        play: &'a Play,
        options: &'a PlayOptions,
        variables: TaskVars,
        matched: &'a [HostId],
        members: &'a [HostId],
        all_members: &'a [HostId],
    ) -> Batch<'a> {
        let is_before_start =
            engine.state.settings.start_at_task.is_some() && !engine.has_reached_start.get();
        let before_start = all_members.iter().copied().filter(|_| is_before_start);
        let batch = Batch {
            before_start: RefCell::new(before_start.collect()),
            has_files_by_host: variables.files.len() < play.vars_files.len()
                || play
                    .vars_files
                    .iter()
                    .any(|names| names.value.has_template()),
            has_interference: options.is_free && members.len() > 1 && hosts_interfere(play),
            engine,
            play,
            options,
            variables,
            matched,
            members,
            all_members,
            added: RefCell::default(),
            vars_files: RefCell::default(),
            has_failed_too_much: Cell::new(false),
            finishing: RefCell::default(),
            refused_includes: RefCell::default(),
            recovery: RefCell::default(),
            handlers: RefCell::default(),
            ending: Cell::new(None),
            finished_roles: RefCell::default(),
            listed: Cell::new(None),
        };
        batch.add_handlers(&play.contributions.handlers);
        batch
    }

    pub fn ending(&self) -> Option<Ending> {
        self.ending.get()
    }

    pub async fn run(&self) -> Result<(), Error> {
        self.warm_up();
        self.warn_of_ignored_limits();
        self.note_lost_hosts(self.all_members, None);
        let mut ran = self.walk_all(self.members, None).await;
        if ran.is_ok() {
            ran = Box::pin(self.catch_up()).await;
        }
        if !self.added.borrow().is_empty() {
            // So that the next batch makes its lists anew.
            self.engine.host_states.borrow_mut().version += 1;
        }
        self.note_unrun_handlers();
        self.engine.pass_on_cache_warnings();
        ran
    }

    fn warn_of_ignored_limits(&self) {
        let is_fatal = |task: &std::sync::Arc<Task>| {
            let given = task.scope.values_of(Keyword::AnyErrorsFatal).next();
            given.map_or(
                self.engine.state.settings.config.any_errors_fatal,
                |given| given.value.to_bool() != Some(false),
            )
        };
        if self.options.is_free
            && (self.options.max_failures.is_some() || self.play.tasks().iter().any(is_fatal))
        {
            let warning =
                "any_errors_fatal and max_fail_percentage hold only under the strategy linear";
            self.engine.emit(Event::Warning(warning.to_owned()));
        }
    }

    /// Takes hosts through the play by its strategy. `from` is a section and what is left of it.
    pub(super) async fn walk_all(
        &self,
        hosts: &[HostId],
        from: Option<(usize, &[Step])>,
    ) -> Result<(), Error> {
        if !self.options.is_free {
            return self.walk(hosts, from).await;
        }
        let forks = (self.options.is_pinned).then(|| self.engine.state.settings.ansible_forks());
        let first_error = &RefCell::new(None);
        let walk = |host| async move {
            if let Err(error) = self.walk(host, from).await {
                // The other hosts start nothing more, and still report the calls that are under way.
                self.engine.stop();
                first_error.borrow_mut().get_or_insert(error);
            }
        };
        let each = futures::stream::iter(hosts.chunks(1));
        each.for_each_concurrent(forks, walk).await;
        first_error.take().map_or(Ok(()), Err)
    }

    /// Compiles the play's modules while the logins are under way.
    fn warm_up(&self) {
        let mut modules = Vec::new();
        let mut note = |task: &Task| match &task.action {
            Action::Module(module) => modules.push(module.clone()),
            Action::Python(_) => modules.extend(self.engine.client.module(RUNNER)),
            Action::Builtin(_) | Action::Unsupported(_) => {}
        };
        if self.options.gathers_facts != Some(false) {
            note(&self.play.setup);
        }
        self.play
            .sections
            .iter()
            .for_each(|steps| Step::walk(steps, &mut |task, _| note(task)));
        self.engine.client.warm_up(modules);
    }

    async fn walk(&self, hosts: &[HostId], from: Option<(usize, &[Step])>) -> Result<(), Error> {
        let walked = self.sections(hosts, from).await;
        // A plan holds a slot, for which other hosts may be waiting.
        for host in hosts {
            self.engine.abandon_pipeline(*host).await;
        }
        walked
    }

    async fn gather(&self, hosts: &[HostId]) -> Result<(), Error> {
        let settings = &self.engine.state.settings;
        let lacks_facts =
            |host: &HostId| match (self.options.gathers_facts, settings.config.gathering) {
                (Some(false), _) | (None, Gathering::Explicit) => false,
                (_, Gathering::Smart) => !self.engine.state.has_facts(*host),
                _ => true,
            };
        let gatherers: Vec<_> = self.active(hosts).into_iter().filter(lacks_facts).collect();
        let is_started =
            !self.before_start.borrow().contains(&hosts[0]) || self.engine.has_start(self.play);
        if !is_started || gatherers.is_empty() || !settings.selects(&self.play.setup.scope.tags) {
            return Ok(());
        }
        let section = Within::default().rest(Remaining::Section(0));
        let within = Within::default().before(&section);
        let rest = within.rest(Remaining::Steps(&self.play.sections[0]));
        (self.task(&self.play.setup, &gatherers, &[], within.before(&rest))).await
    }

    async fn sections(
        &self,
        hosts: &[HostId],
        from: Option<(usize, &[Step])>,
    ) -> Result<(), Error> {
        if from.is_none() {
            self.gather(hosts).await?;
        }
        let (first, rest) = from.unwrap_or((0, &self.play.sections[0]));
        for (index, steps) in self.play.sections.iter().enumerate().skip(first) {
            // Forced handlers run on a host only after the section in which it failed.
            let mut hosts = hosts.to_vec();
            hosts.retain(|host| {
                self.engine.host_states.borrow().get(*host) != HostState::Failed
                    && !self.recovery.borrow().forgiven.contains(host)
            });
            let section = Within::default().rest(Remaining::Section(index));
            let within = Within::default().before(&section);
            let steps = if index == first { rest } else { steps };
            self.steps(steps, &hosts, within).await?;
            self.flush_at_end(&hosts, within).await?;
        }
        Ok(())
    }

    /// Those of the hosts that take the next step.
    pub fn active(&self, hosts: &[HostId]) -> Vec<HostId> {
        let mut active = match self.ending.get() {
            Some(_) => Vec::new(),
            None => self.in_state(hosts, HostState::Active),
        };
        if self.engine.is_stopped() {
            active.retain(|host| self.engine.has_sent_ahead(*host));
        }
        active
    }

    pub fn in_state(&self, hosts: &[HostId], host_state: HostState) -> Vec<HostId> {
        self.engine.host_states.borrow().in_state(hosts, host_state)
    }

    pub fn set_state(&self, hosts: &[HostId], host_state: HostState) {
        hosts
            .iter()
            .for_each(|host| self.engine.host_states.borrow_mut().set(*host, host_state));
    }

    pub fn steps<'s>(
        &'s self,
        steps: &'s [Step],
        hosts: &'s [HostId],
        within: Within<'s>,
    ) -> LocalBoxFuture<'s, Result<(), Error>> {
        Box::pin(async move {
            for (index, step) in steps.iter().enumerate() {
                let hosts = self.active(hosts);
                if hosts.is_empty() {
                    break;
                }
                let rest = within.rest(Remaining::Steps(&steps[index + 1..]));
                let within = within.before(&rest);
                match step {
                    Step::Task(task) | Step::Include(task, _)
                        if !self.is_due(task, hosts[0], within) => {}
                    Step::Task(task)
                        if task.builtin().is_some_and(|builtin| builtin.name == "meta") =>
                    {
                        Box::pin(self.meta(task, &hosts, within)).await?
                    }
                    Step::Task(task) => {
                        self.task(task, &hosts, &steps[index + 1..], within).await?
                    }
                    Step::Include(task, around) => {
                        Box::pin(self.include(task, around, &hosts, within)).await?
                    }
                    Step::Block(block) => self.block(block, &hosts, within).await?,
                    Step::Role(role) => self.role(role, hosts, within).await?,
                }
            }
            Ok(())
        })
    }

    /// For this host and those that walk with it.
    pub fn is_due(&self, task: &Task, host: HostId, within: Within<'_>) -> bool {
        let mut waiting = self.before_start.borrow_mut();
        if waiting.contains(&host) {
            if !self.engine.is_start(task) {
                return false;
            }
            self.engine.has_reached_start.set(true);
            if self.options.is_free {
                waiting.remove(&host);
            } else {
                waiting.clear()
            }
        }
        self.is_selected(task, within)
    }

    /// Those that learn from a `run_once` task, and those that fail with it, though an include or
    /// a rescue may give it only to `hosts`.
    pub fn recipients<'h>(&'h self, hosts: &'h [HostId], within: Within<'h>) -> RunOnceHosts<'h> {
        match self.options.is_free {
            true => RunOnceHosts::of(hosts),
            false if within.is_rescuable() => RunOnceHosts {
                get_result: self.all_members,
                fail_with: within.rescuable,
            },
            false => RunOnceHosts {
                get_result: self.all_members,
                fail_with: self.members,
            },
        }
    }

    fn is_selected(&self, task: &Task, within: Within<'_>) -> bool {
        within.is_handler || self.engine.state.settings.selects(&task.scope.tags)
    }

    async fn task(
        &self,
        task: &Task,
        hosts: &[HostId],
        following: &[Step],
        within: Within<'_>,
    ) -> Result<(), Error> {
        self.refresh(hosts[0]);
        // The names of such files could come from a result that is not there yet.
        let is_alone = hosts.len() == 1 && !self.has_interference && !self.has_files_by_host;
        let upcoming = Upcoming {
            batch: self,
            steps: if is_alone { following } else { &[] },
            within,
        };
        let finished = self
            .engine
            .run_on_hosts(task, hosts, &|host| self.variables_of(host), Some(upcoming))
            .await?;
        self.note_lost_hosts(hosts, within.rest);
        self.follow_up(task, hosts, &finished, within)
    }

    /// Notifies handlers, and ends the run if too much has failed.
    pub fn follow_up(
        &self,
        task: &Task,
        hosts: &[HostId],
        finished: &[Finished],
        within: Within<'_>,
    ) -> Result<(), Error> {
        for finished in finished {
            finished
                .notify
                .iter()
                .try_for_each(|name| self.notify(name, finished.host, task))?;
        }
        let is_lost = |finished: &&Finished| {
            matches!(finished.status, Status::Failed | Status::Unreachable)
                && self.engine.host_states.borrow().get(finished.host) != HostState::Active
        };
        // Hosts that go side by side take no notice of each other's failures.
        let Some(lost) = finished
            .iter()
            .find(is_lost)
            .filter(|_| !self.options.is_free)
        else {
            return Ok(());
        };
        let variables = self
            .variables
            .clone()
            .for_host(lost.host)
            .in_scope(&task.scope);
        let is_fatal = variables
            .bool_keyword(Keyword::AnyErrorsFatal)
            .map_err(unusable)?;
        // Only failures count, not hosts that are out of reach.
        let share = || {
            100.0 * self.in_state(self.members, HostState::Failed).len() as f64
                / self.all_members.len() as f64
        };
        if is_fatal.unwrap_or(self.engine.state.settings.config.any_errors_fatal) {
            if !within.is_rescuable() {
                self.recovery.borrow_mut().give_up();
            }
            // The others fail too, so that each takes its `rescue` and `always`.
            let others = self.in_state(
                if within.is_rescuable() {
                    hosts
                } else {
                    self.members
                },
                HostState::Active,
            );
            self.set_state(
                &others,
                if within.is_rescuable() {
                    HostState::Rescuable
                } else {
                    HostState::Failed
                },
            );
        } else if self.options.max_failures.is_some_and(|most| share() > most) {
            self.has_failed_too_much.set(true);
            self.recovery.borrow_mut().give_up();
            for host_state in [HostState::Active, HostState::Rescuable, HostState::LeftRole] {
                self.set_state(&self.in_state(self.members, host_state), HostState::Failed);
            }
        }
        Ok(())
    }

    async fn block(
        &self,
        block: &Block,
        hosts: &[HostId],
        within: Within<'_>,
    ) -> Result<(), Error> {
        // A rescue that tags leave empty would hide the failure.
        let mut has_rescue = false;
        Step::walk(&block.rescue, &mut |task, _| {
            has_rescue |= self.is_selected(task, within)
        });
        let rescuable = if has_rescue { hosts } else { within.rescuable };
        let rest = within.rest(Remaining::Block(&block.rescue, &block.always));
        let in_body = Within {
            rescuable,
            ..within.before(&rest)
        };
        self.steps(&block.body, hosts, in_body).await?;
        if has_rescue {
            let failed = self.in_state(hosts, HostState::Rescuable);
            self.set_state(&failed, HostState::Active);
            let rest = within.rest(Remaining::Block(&[], &block.always));
            self.steps(&block.rescue, &failed, within.before(&rest))
                .await?;
        }
        if !block.always.is_empty() {
            self.despite_failure(hosts, self.steps(&block.always, hosts, within))
                .await?;
        }
        Ok(())
    }

    /// Lets hosts that have failed take part in `work`. They stay failed afterwards, unless their
    /// errors are cleared.
    pub async fn despite_failure(
        &self,
        hosts: &[HostId],
        work: impl Future<Output = Result<(), Error>>,
    ) -> Result<(), Error> {
        let clearings = self.recovery.borrow().clearings;
        for host in hosts.iter().filter(|_| clearings > 0) {
            if self.recovery.borrow_mut().forgiven.remove(host) {
                self.set_state(
                    &self.in_state(&[*host], HostState::LeftPlay),
                    HostState::Active,
                );
            }
        }
        let failed = [HostState::Rescuable, HostState::Failed]
            .map(|host_state| (host_state, self.in_state(hosts, host_state)));
        failed
            .iter()
            .for_each(|(_, hosts)| self.set_state(hosts, HostState::Active));
        self.finishing.borrow_mut().extend(&failed[1].1);
        let ran = work.await;
        for host in &failed[1].1 {
            self.finishing.borrow_mut().remove(host);
        }
        if self.recovery.borrow().clearings != clearings {
            // Their standing stays, and yet they are listed again.
            self.engine.host_states.borrow_mut().version += 1;
            return ran;
        }
        for (host_state, hosts) in failed {
            let now = |host: &HostId| self.engine.host_states.borrow().get(*host);
            let still_there: Vec<_> = hosts
                .into_iter()
                .filter(|host| !matches!(now(host), HostState::Unreachable | HostState::Failed))
                .collect();
            self.set_state(&still_there, host_state);
        }
        ran
    }

    async fn role(
        &self,
        role: &RoleUse,
        mut hosts: Vec<HostId>,
        within: Within<'_>,
    ) -> Result<(), Error> {
        if let Some(finished) = self
            .finished_roles
            .borrow()
            .get(&role.identity)
            .filter(|_| !role.allows_duplicates)
        {
            hosts.retain(|host| !finished.contains(host));
        }
        let tasks_done = |host: &HostId| self.engine.host_states.borrow_mut().counts(*host).ok;
        let before: Vec<_> = hosts.iter().map(tasks_done).collect();
        let rest = within.rest(Remaining::Role(role));
        self.steps(&role.steps, &hosts, within.before(&rest))
            .await?;
        self.set_state(
            &self.in_state(&hosts, HostState::LeftRole),
            HostState::Active,
        );
        // A role whose every task was skipped has not run.
        let ran = hosts
            .iter()
            .zip(before)
            .filter(|(host, before)| tasks_done(host) > *before);
        self.finished_roles
            .borrow_mut()
            .entry(role.identity.clone())
            .or_default()
            .extend(ran.map(|(host, _)| *host));
        Ok(())
    }

    /// Brings the variables up to date for the next task of this host, and those that walk with it.
    pub fn refresh(&self, host: HostId) {
        self.list_hosts();
        self.read_vars_files(host);
    }

    pub fn list_added(&self, hosts: Vec<HostId>) {
        if hosts.is_empty() {
            return;
        }
        let matched = HashSet::<_>::from_iter(self.matched);
        let mut added = self.added.borrow_mut();
        added.extend(hosts.into_iter().filter(|host| !matched.contains(host)));
        let all = self.matched.iter().chain(&*added);
        let all: Value = all.map(|host| self.engine.state.name(*host)).collect();
        self.variables.set_play_magic("ansible_play_hosts_all", all);
        self.engine.host_states.borrow_mut().version += 1;
    }

    /// Brings `ansible_play_hosts` and its kin up to date.
    fn list_hosts(&self) {
        let host_states = self.engine.host_states.borrow();
        if self.listed.replace(Some(host_states.version)) == Some(host_states.version) {
            return;
        }
        let is_in = |host: &&HostId| {
            !self.finishing.borrow().contains(host)
                && !matches!(
                    host_states.get(**host),
                    HostState::Failed | HostState::Unreachable | HostState::LeftPlay
                )
        };
        let names = |hosts: &[HostId]| {
            hosts
                .iter()
                .filter(is_in)
                .map(|host| self.engine.state.name(*host))
                .collect::<Value>()
        };
        let batch = names(self.members);
        let version = (self.finishing.borrow().is_empty()).then_some(host_states.version);
        self.variables.list_play_hosts(version, || {
            let added = self.added.borrow();
            names(&Vec::from_iter(self.matched.iter().chain(&*added).copied()))
        });
        self.variables
            .set_play_magic("ansible_play_batch", batch.clone());
        self.variables.set_play_magic("play_hosts", batch);
    }
}
