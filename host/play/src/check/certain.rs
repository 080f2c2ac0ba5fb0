//! Going through the tasks that a run is sure to come to, unless its hosts fail before.
//!
//! Whatever cannot be known leaves a task in doubt, and no doubt may stop a run.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::path::Path;
use std::slice::from_ref;
use std::sync::Arc;

use indexmap::IndexMap;
use wexec_inventory::HostId;
use wexec_template::{Context, ops};
use wexec_vars::{Map, Value};

use super::Checker;
use super::known::{Changes, Known};
use super::scan::Scan;
use crate::model::*;
use crate::variables::{Items, TaskVars};

/// What [`Checker::visit_certain`] comes across.
pub(crate) enum Visit<'a> {
    /// A play that has hosts, and its variables.
    Play(&'a Play, &'a TaskVars),
    /// A task whose `when` and loop are still to be looked at.
    Task(ReachedTask<'a>),
}

/// A task, and the hosts that come to it.
pub(crate) struct ReachedTask<'a> {
    pub task: &'a Task,
    pub hosts: &'a [HostId],
    pub is_rescuable: bool,
    walk: &'a Walk<'a>,
}

/// How many items of a loop are looked into.
pub(super) const MAX_ITEMS: usize = 64;

/// What hosts include: the arguments, the variables of the first that asks for it, and the hosts.
type Inclusions = IndexMap<String, (Map, TaskVars, Vec<HostId>)>;

type Visitor<'v> = &'v mut dyn FnMut(Visit<'_>);

impl Checker {
    pub(crate) fn visit_certain(&self, playbooks: &[Playbook], visit: Visitor<'_>) {
        let mut changes = Changes::default();
        let mut is_started = self.state.settings.start_at_task.is_none();
        for play in playbooks.iter().flat_map(|playbook| &playbook.plays) {
            let Ok(variables) = TaskVars::enter_play_ahead(&self.state, play) else {
                // The run ends there.
                return;
            };
            let prompted = play.prompts.iter().map(|it| it.name.as_str().into());
            changes.names.extend(prompted);
            changes.everything |= variables.files.len() < play.vars_files.len()
                || may_have_new_vars_files(play, &changes)
                || (play.vars_files.iter()).any(|names| names.value.has_template());
            let hosts = self.certain_hosts(play, &Known::new(&variables, &changes), &changes);
            let is_locked = |host: &HostId| self.state.inventory().check_vars(*host).is_err();
            if hosts.iter().any(is_locked) {
                // The run ends there too.
                return;
            }
            let mut walk = Walk {
                checker: self,
                play,
                variables,
                changes,
                is_started,
                hosts: hosts.clone(),
                gone: HashSet::new(),
                left_role: HashSet::new(),
                may_have_failed: false,
                seen: HashSet::new(),
                notified: IndexMap::new(),
                unread: RefCell::default(),
                may_have_ended: Cell::new(false),
            };
            walk.play(&hosts, visit);
            changes = walk.changes;
            // A play without hosts does not start the run.
            is_started |= walk.is_started && !hosts.is_empty();
        }
    }

    fn certain_hosts(&self, play: &Play, known: &Known, changes: &Changes) -> Vec<HostId> {
        let select = || {
            let patterns = known.render(&play.hosts.value)?;
            let pattern = texts_of(&patterns).join(",");
            let limit = self.state.settings.limit.as_deref();
            // Groups only grow, which takes a host from a play only by an exclusion or an index.
            let may_shrink = |pattern: &str| pattern.contains(['!', '[']);
            if (changes.groups || changes.everything)
                && (may_shrink(&pattern) || limit.is_some_and(may_shrink))
            {
                return None;
            }
            Some(self.state.select_hosts(&pattern).ok()?.0)
        };
        select().unwrap_or_default()
    }
}

/// One play. Steps are walked also when no host is sure to take them, for what they may change.
struct Walk<'a> {
    checker: &'a Checker,
    play: &'a Play,
    variables: TaskVars,
    changes: Changes,
    /// Whether the task that `start_at_task` names may have come.
    is_started: bool,
    hosts: Vec<HostId>,
    /// Hosts for which `meta` may have ended the play, or the role.
    gone: HashSet<HostId>,
    left_role: HashSet<HostId>,
    /// Whether a failure may have sent the hosts to a `rescue` by now.
    may_have_failed: bool,
    /// The uses of roles, and the includes, that have been walked.
    seen: HashSet<String>,
    /// The names that are sure to be notified, each with a host that does it.
    notified: IndexMap<String, HostId>,
    /// The includes that were passed over. They are read only if a finding depends on them.
    unread: RefCell<Vec<(Arc<Task>, Arc<Scope>)>>,
    may_have_ended: Cell<bool>,
}

#[derive(Clone, Copy, Default)]
struct Within {
    is_rescuable: bool,
    is_handler: bool,
}

const IN_HANDLER: Within = Within {
    is_rescuable: false,
    is_handler: true,
};

impl Walk<'_> {
    fn play(&mut self, hosts: &[HostId], visit: Visitor<'_>) {
        let play = self.play;
        if !hosts.is_empty() {
            visit(Visit::Play(play, &self.variables));
        }
        let gathers = match &play.gather_facts {
            Some(given) => given.value.to_bool() == Some(true),
            None => self.checker.state.settings.config.gathering == wexec_vars::Gathering::Implicit,
        };
        if gathers && self.is_started {
            let setup = [Step::Task(play.setup.clone())];
            self.steps(&setup, hosts, Within::default(), visit);
        }
        self.pass_handlers(&play.contributions.handlers);
        for steps in &play.sections {
            self.steps(steps, hosts, Within::default(), visit);
            self.flush(visit);
        }
    }

    /// Notes what the handlers may change, since any of them may run at any time from now on.
    fn pass_handlers(&mut self, handlers: &[Handler]) {
        let steps = Vec::from_iter(handlers.iter().map(|it| it.step.clone()));
        self.steps(&steps, &[], IN_HANDLER, &mut |_| {});
    }

    fn flush(&mut self, visit: Visitor<'_>) {
        let handlers = &self.play.contributions.handlers;
        for (name, host) in std::mem::take(&mut self.notified) {
            let is_it = |it: &Value| it.as_str() == Some(&name);
            for handler in handlers {
                let own = &handler.task.keywords;
                let namesakes = handlers
                    .iter()
                    .filter(|it| it.task.keywords.name == own.name);
                if own.name.iter().chain(&own.listen).any(is_it)
                    && (own.name.is_none() || namesakes.count() == 1)
                {
                    self.steps(from_ref(&handler.step), &[host], IN_HANDLER, visit);
                }
            }
        }
    }

    fn steps(&mut self, steps: &[Step], hosts: &[HostId], within: Within, visit: Visitor<'_>) {
        for step in steps {
            let mut hosts = std::borrow::Cow::Borrowed(hosts);
            if self.may_have_failed {
                hosts = Default::default();
            } else if !self.gone.is_empty() || !self.left_role.is_empty() {
                (hosts.to_mut())
                    .retain(|it| !self.gone.contains(it) && !self.left_role.contains(it));
            }
            match step {
                _ if step.task().is_some_and(|task| !self.is_due(task, within)) => {}
                Step::Task(task) | Step::Meta(task) => self.task(task, &hosts, within, visit),
                Step::Include(task, around) => self.include(task, around, &hosts, within, visit),
                Step::Block(block) => self.block(block, &hosts, within, visit),
                Step::Role(role) => self.role(role, &hosts, within, visit),
            }
        }
    }

    fn is_due(&mut self, task: &Task, within: Within) -> bool {
        if within.is_handler {
            return true;
        }
        self.is_started = self.is_started || self.checker.state.settings.is_start(task);
        self.is_started && self.checker.state.settings.selects(&task.scope.tags)
    }

    fn reach_task(&self, task: &Task, hosts: &[HostId], within: Within, visit: Visitor<'_>) {
        if !hosts.is_empty() {
            visit(Visit::Task(ReachedTask {
                task,
                hosts: &hosts[..if may_run_once(task) { 1 } else { hosts.len() }],
                is_rescuable: within.is_rescuable,
                walk: self,
            }));
        }
    }

    fn task(&mut self, task: &Task, hosts: &[HostId], within: Within, visit: Visitor<'_>) {
        self.reach_task(task, hosts, within, visit);
        // A task that fails notifies nobody, and under a `rescue` the run goes on.
        if let Some(host) = hosts.first()
            && !within.is_rescuable
            && self.always_notifies(task)
            && !self.certain_items(task, *host, 1).is_empty()
        {
            let names = task.scope.notify.iter().filter_map(|it| it.value.as_str());
            (self.notified).extend(names.map(|name| (name.to_owned(), *host)));
        }
        if task.may_be_meta(MetaAction::ends_something) {
            self.end_hosts(task, within);
        }
        self.changes.add(task);
        self.changes.everything |= may_have_new_vars_files(self.play, &self.changes);
        let ignored = task.scope.innermost(Keyword::IgnoreErrors);
        let is_ignored = ignored.is_some_and(|it| it.value.to_bool() == Some(true));
        self.may_have_failed |= within.is_rescuable && !is_ignored;
    }

    fn always_notifies(&self, task: &Task) -> bool {
        let is_plain_command = || {
            task.spec().is_command
                && task.arguments.whole.is_empty()
                && task.scope.module_defaults.is_empty()
                && ["creates", "removes"].map(|it| task.arguments.get(it)) == [None; 2]
        };
        !task.scope.notify.is_empty()
            && !self.checker.state.settings.check
            && (task.scope.keywords.iter())
                .all(|(it, _)| !matches!(it, Keyword::CheckMode | Keyword::IgnoreErrors))
            && match &task.keywords.changed_when[..] {
                [] => is_plain_command(),
                all => all.iter().all(|it| it.value == Value::Bool(true)),
            }
    }

    /// Notes the hosts for which a `meta` task may end the role or the play.
    fn end_hosts(&mut self, task: &Task, within: Within) {
        let is_skipped = |host: &HostId| {
            let variables = self.variables_of(task, *host);
            let known = Known::new(&variables, &self.changes);
            // A handler looks at its `when` only after tasks that have not been walked yet.
            !within.is_handler
                && (task.scope.when.iter()).any(|given| known.holds(given) == Some(false))
        };
        let ending = Vec::from_iter(self.hosts.iter().copied().filter(|it| !is_skipped(it)));
        match task.meta_action() {
            Some(MetaAction::EndRole) => self.left_role.extend(ending),
            Some(MetaAction::EndHost) => self.gone.extend(ending),
            _ if ending.is_empty() => {}
            _ => self.gone.extend(&self.hosts),
        }
    }

    fn block(&mut self, block: &Block, hosts: &[HostId], within: Within, visit: Visitor<'_>) {
        let before = self.may_have_failed;
        let in_body = Within {
            is_rescuable: within.is_rescuable || !block.rescue.is_empty(),
            ..within
        };
        self.steps(&block.body, hosts, in_body, visit);
        // `--start-at-task` does not look there.
        if self.is_started {
            self.steps(&block.rescue, &[], within, visit);
        }
        let after = std::mem::replace(&mut self.may_have_failed, before);
        self.steps(&block.always, hosts, within, visit);
        self.may_have_failed |= after && within.is_rescuable;
    }

    fn role(&mut self, role: &RoleUse, hosts: &[HostId], within: Within, visit: Visitor<'_>) {
        let may_have_run = !role.allows_duplicates && !self.seen.insert(role.identity.clone());
        let outer = self.left_role.clone();
        let hosts = if may_have_run { &[] } else { hosts };
        self.steps(&role.steps, hosts, within, visit);
        self.left_role = outer;
    }

    fn include(
        &mut self,
        task: &Arc<Task>,
        around: &Arc<Scope>,
        hosts: &[HostId],
        within: Within,
        visit: Visitor<'_>,
    ) {
        self.reach_task(task, hosts, within, visit);
        self.changes.add(task);
        let mut is_all_read = hosts.len() == self.hosts.len() && !hosts.is_empty();
        let mut inclusions = Inclusions::new();
        for host in hosts {
            if self.add_inclusions(task, *host, &mut inclusions).is_none() {
                // It is most likely the same for the other hosts.
                is_all_read = false;
                break;
            }
        }
        for (arguments, variables, hosts) in inclusions.into_values() {
            let identity = format!("{:?}", (around.files.last(), &arguments));
            if !self.seen.insert(identity) {
                is_all_read = false;
                continue;
            }
            let mut scope = (**around).clone();
            Arc::make_mut(&mut scope.params).extend((*variables.locals).clone());
            let variables = variables.tracked_by(&Arc::default());
            match (self.checker.reader).include(self.play, task, arguments, scope, variables) {
                Ok(included) if !self.changes.may_have_written(Path::new(&included.name)) => {
                    self.pass_handlers(&included.contributions.handlers);
                    self.steps(&included.steps, &hosts, within, visit);
                }
                // An earlier task may write the file, or give its imports their names.
                _ => is_all_read = false,
            }
        }
        if !is_all_read {
            self.unread.get_mut().push((task.clone(), around.clone()));
            self.changes.everything = true;
            self.may_have_failed |= within.is_rescuable;
        }
    }

    /// Adds what the host includes. Returns `None` at the first item for which that is not known.
    fn add_inclusions(&self, task: &Task, host: HostId, all: &mut Inclusions) -> Option<()> {
        (!self.depends_on_first_host(task)).then_some(())?;
        let mut count = 0;
        for variables in self.items(task, host) {
            count += 1;
            (count <= MAX_ITEMS).then_some(())?;
            let known = Known::new(&variables, &self.changes);
            let mut conditions = task.scope.when.iter().map(|given| known.holds(given));
            let first_unmet = conditions.find(|it| *it != Some(true));
            if first_unmet.unwrap_or(Some(true))? {
                let arguments = self.arguments(task, &variables)?;
                let key = format!("{:?}", (&arguments, &variables.locals));
                let (.., hosts) = all.entry(key).or_insert((arguments, variables, Vec::new()));
                hosts.extend((hosts.last() != Some(&host)).then_some(host));
            }
        }
        (count > 0 && task.keywords.loop_control.break_when.is_empty()).then_some(())
    }

    /// Returns whether the first host decides for all. Which that is depends on `serial` and failures.
    fn depends_on_first_host(&self, task: &Task) -> bool {
        may_run_once(task) && !task.scope.when.is_empty() && self.hosts.len() > 1
    }

    fn arguments(&self, task: &Task, variables: &TaskVars) -> Option<Map> {
        task.arguments.whole.is_empty().then_some(())?;
        let mut written = task.arguments.unrendered();
        written.shift_remove("apply");
        let rendered = Known::new(variables, &self.changes).render(&written.into())?;
        rendered.as_map().map(Arc::unwrap_or_clone)
    }

    fn variables_of(&self, task: &Task, host: HostId) -> TaskVars {
        self.variables.clone().for_host(host).in_scope(&task.scope)
    }

    /// Returns the variables of the task, or of each item of its loop that is sure to come.
    fn items(&self, task: &Task, host: HostId) -> impl Iterator<Item = TaskVars> + use<> {
        let variables = self.variables_of(task, host);
        let items = task.keywords.loop_.as_ref().map(|loop_| {
            let known = Known::new(&variables, &self.changes);
            let mut values = known.render(&loop_.terms.value)?;
            if let Some(lookup) = &loop_.lookup {
                let templar = &self.checker.state.templar;
                let terms = values.each().to_vec().into();
                let found = known.sure(|known| Context::new(templar, known).lookup(lookup, terms));
                values = ops::plain(&found?.ok()?.into()).ok()?;
            }
            Items::new(task, values, &variables.tracked_by(&Arc::default())).ok()
        });
        let count = match &items {
            None => 1,
            Some(None) => 0,
            Some(Some(items)) if task.keywords.loop_control.break_when.is_empty() => {
                items.values.len()
            }
            Some(Some(items)) => items.values.len().min(1),
        };
        let items = items.flatten();
        (0..count).map(move |index| {
            let mut variables = variables.clone();
            let of_item = items.iter().flat_map(|items| items.variables(index));
            variables.set_locals(of_item);
            variables
        })
    }

    /// Returns the first few of those for which `when` is sure to hold.
    fn certain_items(&self, task: &Task, host: HostId, count: usize) -> Vec<TaskVars> {
        if self.depends_on_first_host(task) {
            return Vec::new();
        }
        // Later items see what the earlier ones have set.
        let feeds_itself = task.keywords.register.is_some()
            || task.spec().sets == Sets::NamedVariables
            || task.spec().reads == Some(InputFile::Vars);
        let holds = |variables: &TaskVars| {
            let known = Known::new(variables, &self.changes);
            (task.scope.when.iter()).all(|given| known.holds(given) == Some(true))
        };
        let items = self
            .items(task, host)
            .take(if feeds_itself { 1 } else { usize::MAX });
        items.filter(holds).take(count).collect()
    }

    /// Returns whether no include that was passed over can have ended the play.
    fn is_sure(&self) -> bool {
        for (task, around) in self.unread.take() {
            let mut scan = Scan::of(self.checker, [], true);
            scan.variables = self.variables.tracked_by(&Arc::default());
            let mut includes = [(task, around)].into();
            while let Some((task, around)) = std::collections::VecDeque::pop_front(&mut includes) {
                scan.follow(self.play, &task, &around, &mut includes);
            }
            let ends = |task: &Arc<Task>| task.may_be_meta(MetaAction::ends_something);
            if !scan.unfollowed.is_empty() || scan.included_tasks.iter().any(ends) {
                self.may_have_ended.set(true);
            }
        }
        !self.may_have_ended.get()
    }
}

impl ReachedTask<'_> {
    /// Returns whether the run is sure to get this far. Ask this last, since it may read files.
    pub fn is_sure(&self) -> bool {
        self.walk.is_sure()
    }

    /// Returns whether any host is sure to perform the task.
    pub fn is_performed(&self) -> bool {
        let performs = |host: &HostId| !self.certain_items(*host, 1).is_empty();
        self.hosts.iter().any(performs) && self.is_sure()
    }

    pub(super) fn variables(&self, host: HostId) -> TaskVars {
        self.walk.variables_of(self.task, host)
    }

    /// Returns the variables with which `when` is first looked at, if it is.
    pub(super) fn first_item(&self, host: HostId) -> Option<TaskVars> {
        self.walk.items(self.task, host).next()
    }

    /// Returns the variables of the first few items for which the host is sure to run the task.
    pub(super) fn certain_items(&self, host: HostId, count: usize) -> Vec<TaskVars> {
        self.walk.certain_items(self.task, host, count)
    }

    pub(super) fn changes(&self) -> &Changes {
        &self.walk.changes
    }
}

fn may_have_new_vars_files(play: &Play, changes: &Changes) -> bool {
    let names = play.vars_files.iter().flat_map(|names| names.value.each());
    (names.filter_map(Value::as_str)).any(|name| changes.may_have_written(Path::new(name)))
}

fn may_run_once(task: &Task) -> bool {
    let given = task.scope.innermost(Keyword::RunOnce);
    given.is_some_and(|given| given.value.to_bool() != Some(false)) || task.spec().runs_once
}
