//! The hosts of one batch, on their way through a play's steps.
//!
//! Under the `linear` strategy they walk the steps together. Under `free` and `host_pinned` each
//! walks them alone.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures::StreamExt;
use futures::future::LocalBoxFuture;
use indexmap::IndexSet;
use wexec_inventory::HostId;
use wexec_vars::{Gathering, Value};

use super::PlaybookExecutor;
use super::handlers::Handlers;
use super::host_states::HostState;
use super::recovery::{Recovery, Remaining, Rest};
use super::send_ahead::{Upcoming, hosts_interfere};
use super::task::RunOnceHosts;
use super::vars_files::VarsFiles;
use crate::model::{Action, Error, Keyword, Play, Result, Step, Task};
use crate::python::RUNNER;
use crate::variables::{PlayOptions, TaskVars};

/// What a `meta` task has ended for all hosts.
#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    Batch,
    Play,
}

/// Where in the play a step is.
#[derive(Clone, Copy, Default)]
pub struct Within<'a> {
    /// The hosts of the nearest block that has a `rescue`, if there is one.
    pub rescuable: &'a [HostId],
    /// Whether it is in a handler, whose tasks run whatever their tags.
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

/// The hosts that `serial` takes through a play together, and their progress.
pub struct Batch<'a> {
    pub executor: &'a PlaybookExecutor,
    pub play: &'a Play,
    pub options: &'a PlayOptions,
    pub variables: TaskVars,
    /// Every host that the play's pattern matched, and those of this batch.
    pub matched: &'a [HostId],
    pub members: &'a [HostId],
    /// The members, and the hosts of this batch that failed or were lost in earlier plays.
    pub all_members: &'a [HostId],
    /// Hosts that `add_host` has made or changed. They are listed among the play's, and do not run.
    added: RefCell<IndexSet<HostId>>,
    /// Whether `max_fail_percentage` has been passed.
    pub has_failed_too_much: Cell<bool>,
    /// Hosts that have not come to the task that `start_at_task` names.
    before_start: RefCell<HashSet<HostId>>,
    /// Hosts that have failed, and are active only for an `always` or for handlers.
    pub finishing: RefCell<HashSet<HostId>>,
    /// The hosts for which an include could not be read. They skip recursive includes from then on.
    pub refused_includes: RefCell<HashSet<HostId>>,
    pub recovery: RefCell<Recovery>,
    pub handlers: RefCell<Handlers>,
    pub ending: Cell<Option<Ending>>,
    /// Whether some of `vars_files` could not be read without a host.
    pub has_files_by_host: bool,
    /// The `vars_files` as last read, unless they differ by host. Under `free` each host has an
    /// entry.
    pub vars_files: RefCell<HashMap<Option<HostId>, Result<VarsFiles>>>,
    /// Whether hosts go side by side, and one can change what another does next.
    has_interference: bool,
    /// The roles that have run on each host, by identity.
    pub finished_roles: RefCell<HashMap<String, HashSet<HostId>>>,
    /// The version of the host states when the lists of hosts were last made.
    listed: Cell<Option<u64>>,
}

impl<'a> Batch<'a> {
    pub fn new(
        executor: &'a PlaybookExecutor,
        play: &'a Play,
        options: &'a PlayOptions,
        variables: TaskVars,
        matched: &'a [HostId],
        members: &'a [HostId],
        all_members: &'a [HostId],
    ) -> Batch<'a> {
        let is_before_start =
            executor.state.settings.start_at_task.is_some() && !executor.has_reached_start.get();
        let before_start = if is_before_start { all_members } else { &[] };
        let batch = Batch {
            before_start: RefCell::new(before_start.iter().copied().collect()),
            has_files_by_host: variables.files.len() < play.vars_files.len()
                || (play.vars_files.iter()).any(|names| names.value.has_template()),
            has_interference: options.is_free && members.len() > 1 && hosts_interfere(play),
            executor,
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

    pub async fn run(&self) -> Result<(), Error> {
        self.warm_up();
        self.warn_of_ignored_limits();
        self.note_lost_hosts(self.all_members, None);
        let mut ran = self.walk_all(self.members, None).await;
        if ran.is_ok() {
            ran = Box::pin(self.catch_up()).await;
        }
        if !self.added.borrow().is_empty() {
            // This has the next batch make its lists anew.
            self.executor.host_states.borrow_mut().version += 1;
        }
        self.note_unrun_handlers();
        self.executor.pass_on_cache_warnings();
        ran
    }

    fn warn_of_ignored_limits(&self) {
        let is_fatal = |task: &Arc<Task>| match task.scope.innermost(Keyword::AnyErrorsFatal) {
            Some(given) => given.value.to_bool() != Some(false),
            None => self.executor.state.settings.config.any_errors_fatal,
        };
        if self.options.is_free
            && (self.options.max_failures.is_some() || self.play.tasks().iter().any(is_fatal))
        {
            let warning =
                "any_errors_fatal and max_fail_percentage hold only under the strategy linear";
            self.executor.reporter.warn(warning);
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
        let forks = (self.options.is_pinned).then(|| self.executor.state.settings.ansible_forks());
        let first_error = &RefCell::new(None);
        let walk = |host| async move {
            if let Err(error) = self.walk(host, from).await {
                // The other hosts start nothing more, and still report the calls that are under way.
                self.executor.services.stop.raise();
                first_error.borrow_mut().get_or_insert(error);
            }
        };
        let each = futures::stream::iter(hosts.chunks(1));
        each.for_each_concurrent(forks, walk).await;
        first_error.take().map_or(Ok(()), Err)
    }

    /// Compiles the play's modules while the logins are under way.
    fn warm_up(&self) {
        let (client, mut modules) = (&self.executor.services.client, Vec::new());
        let mut note = |task: &Task| match &task.action {
            Action::Module(module, _) => modules.push(module.clone()),
            Action::Python(_) => modules.extend(client.module(RUNNER)),
            Action::Plugin(_) | Action::PythonPlugin(..) | Action::Unsupported(_) => {}
        };
        if self.options.gathers_facts != Some(false) {
            note(&self.play.setup);
        }
        for steps in &self.play.sections {
            Step::walk(steps, &mut |task, _| note(task));
        }
        client.warm_up(modules);
    }

    async fn walk(&self, hosts: &[HostId], from: Option<(usize, &[Step])>) -> Result<(), Error> {
        let walked = self.sections(hosts, from).await;
        // A pipeline holds a slot, for which other hosts may be waiting.
        for host in hosts {
            self.executor.abandon_pipeline(*host).await;
        }
        walked
    }

    async fn gather(&self, hosts: &[HostId]) -> Result<(), Error> {
        let settings = &self.executor.state.settings;
        let lacks_facts =
            |host: &HostId| match (self.options.gathers_facts, settings.config.gathering) {
                (Some(false), _) | (None, Gathering::Explicit) => false,
                (_, Gathering::Smart) => !self.executor.state.has_facts(*host),
                _ => true,
            };
        let gatherers: Vec<_> = self.active(hosts).into_iter().filter(lacks_facts).collect();
        let is_started =
            !self.before_start.borrow().contains(&hosts[0]) || settings.starts_in(self.play);
        if !is_started || gatherers.is_empty() || !settings.selects(&self.play.setup.scope.tags) {
            return Ok(());
        }
        if !self.executor.takes_step(&self.play.setup).await? {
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
                self.executor.host_states.borrow().get(*host) != HostState::Failed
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

    /// Returns those of the hosts that take the next step.
    pub fn active(&self, hosts: &[HostId]) -> Vec<HostId> {
        let mut active = match self.ending.get() {
            Some(_) => Vec::new(),
            None => self.in_state(hosts, HostState::Active),
        };
        if self.executor.is_stopped() {
            active.retain(|host| self.executor.has_sent_ahead(*host));
        }
        active
    }

    pub fn in_state(&self, hosts: &[HostId], host_state: HostState) -> Vec<HostId> {
        (self.executor.host_states.borrow()).in_state(hosts, host_state)
    }

    pub fn set_state(&self, hosts: &[HostId], host_state: HostState) {
        let mut host_states = self.executor.host_states.borrow_mut();
        for host in hosts {
            host_states.set(*host, host_state);
        }
    }

    /// Moves those of the hosts that are in one state to another.
    pub fn change_state(&self, hosts: &[HostId], from: HostState, to: HostState) {
        self.set_state(&self.in_state(hosts, from), to);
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
                    _ if step
                        .task()
                        .is_some_and(|it| !self.is_due(it, hosts[0], within)) => {}
                    Step::Task(task) | Step::Include(task, _)
                        if !self.executor.takes_step(task).await? => {}
                    Step::Meta(task) => Box::pin(self.meta(task, &hosts, within)).await?,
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

    /// Returns whether the tags and `--start-at-task` let this host, and those with it, run the
    /// task.
    pub fn is_due(&self, task: &Task, host: HostId, within: Within<'_>) -> bool {
        let mut waiting = self.before_start.borrow_mut();
        if waiting.contains(&host) {
            if !self.executor.state.settings.is_start(task) {
                return false;
            }
            self.executor.has_reached_start.set(true);
            if self.options.is_free {
                waiting.remove(&host);
            } else {
                waiting.clear()
            }
        }
        self.is_selected(task, within)
    }

    /// Returns who gets the result of a `run_once` task and who fails with it. That may be more
    /// than `hosts`, which an include or a rescue may have narrowed.
    pub fn recipients<'h>(&'h self, hosts: &'h [HostId], within: Within<'h>) -> RunOnceHosts<'h> {
        if self.options.is_free {
            return RunOnceHosts::of(hosts);
        }
        let mut recipients = RunOnceHosts::of(self.all_members);
        recipients.fail_with = match within.rescuable {
            [] => self.members,
            rescuable => rescuable,
        };
        recipients
    }

    pub fn is_selected(&self, task: &Task, within: Within<'_>) -> bool {
        within.is_handler || self.executor.state.settings.selects(&task.scope.tags)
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
        let variables = |host| self.variables_of(host);
        let finished = (self
            .executor
            .run_on_hosts(task, hosts, &variables, Some(upcoming)))
        .await?;
        self.note_lost_hosts(hosts, within.rest);
        self.follow_up(task, hosts, &finished, within)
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
        let all: Value = all.map(|host| self.executor.state.name(*host)).collect();
        self.variables.set_play_magic("ansible_play_hosts_all", all);
        self.executor.host_states.borrow_mut().version += 1;
    }

    /// Brings `ansible_play_hosts` and its kin up to date.
    fn list_hosts(&self) {
        let host_states = self.executor.host_states.borrow();
        if self.listed.replace(Some(host_states.version)) == Some(host_states.version) {
            return;
        }
        let is_in = |host: &&HostId| {
            let state = host_states.get(**host);
            !self.finishing.borrow().contains(host)
                && !state.is_out()
                && state != HostState::LeftPlay
        };
        let name = |host: &HostId| self.executor.state.name(*host);
        let names = |hosts: &[HostId]| Value::from_iter(hosts.iter().filter(is_in).map(name));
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
