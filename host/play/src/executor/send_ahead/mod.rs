//! Working out which calls a host will make next, whatever the results of those before them.
//!
//! Whatever cannot be known for sure ends the forecast. The task then runs as it would anyway.

mod pipeline;
mod writes;

use std::path::PathBuf;
use std::sync::Arc;

use wexec_inventory::HostId;
use wexec_template::Variables;
use wexec_vars::{Map, Value};

pub(crate) use self::pipeline::Pipelines;
use self::pipeline::QueuedCall;
use self::writes::Writes;
use super::batch::{Batch, Within};
use super::loops::Items;
use super::task::TaskExecutor;
use crate::actions::TaskContext;
use crate::connection::is_connection_variable;
use crate::model::{Keyword, Play, Spanned, Step, Task};
use crate::variables::{ReadTracker, TaskVars};

/// For all hosts together.
const MAX_CALLS: usize = 1 << 16;
const MAX_BYTES: usize = 64 << 20;
const MAX_BYTES_OF_HOST: usize = 1 << 20;

/// What follows a task in its play.
#[derive(Clone, Copy)]
pub struct Upcoming<'a> {
    pub batch: &'a Batch<'a>,
    /// Empty if other hosts must take the task first.
    pub steps: &'a [Step],
    pub within: Within<'a>,
}

struct Lookahead<'a> {
    on_host: TaskExecutor<'a>,
    upcoming: Upcoming<'a>,
    tracker: Arc<ReadTracker>,
    calls: Vec<QueuedCall>,
    max_calls: usize,
    bytes: usize,
    writes: Writes,
    /// Of a later task, until it has a call to go with.
    title: Option<String>,
    /// Those of the play's `vars_files` that no call so far can have changed.
    intact_files: Vec<(PathBuf, Arc<Map>)>,
}

impl TaskExecutor<'_> {
    /// Notes the calls of this task, from its item at `from`, and of those that follow.
    pub fn look_ahead(&self, variables: &TaskVars, items: Option<(&Items, usize)>) {
        let Some(upcoming) = self.upcoming else {
            return;
        };
        let is_alone = items.is_none() && upcoming.steps.is_empty();
        let Some(window) = self.engine.window(self.host).filter(|_| !is_alone) else {
            return;
        };
        let files = upcoming.batch.vars_files_of(self.host).unwrap_or_default();
        let mut lookahead = Lookahead {
            on_host: *self,
            upcoming,
            tracker: Arc::default(),
            calls: Vec::new(),
            max_calls: window.min(MAX_CALLS / upcoming.batch.members.len()),
            bytes: 0,
            writes: Writes::default(),
            title: None,
            intact_files: (files
                .paths
                .iter()
                .cloned()
                .zip(files.variables.iter().cloned()))
            .collect(),
        };
        let variables = variables.tracked_by(&lookahead.tracker);
        // An item before these may have failed, which fails the task only at its end.
        let is_whole = items.is_none_or(|(_, from)| from == 0);
        if lookahead.task(self.task, &variables, items).is_some() && is_whole {
            lookahead.steps(upcoming.steps);
        }
        self.engine.pipeline(self.host, lookahead.calls);
    }
}

/// Each method gives `None` where the forecast ends.
impl Lookahead<'_> {
    fn steps(&mut self, steps: &[Step]) -> Option<()> {
        let Upcoming { batch, within, .. } = self.upcoming;
        steps.iter().try_for_each(|step| match step {
            Step::Task(task) | Step::Include(task, _)
                if !batch.is_due(task, self.host(), within) =>
            {
                Some(())
            }
            Step::Task(task) => {
                self.distrust_changed_files()?;
                let variables = batch.variables_of(self.host()).ok()?;
                let variables = variables.in_scope(&task.scope).tracked_by(&self.tracker);
                self.title = Some(task.rendered_title(&variables));
                let items = match &task.keywords.loop_ {
                    Some(loop_) => Some(self.of(task).items(loop_, &variables).ok()?),
                    None => None,
                };
                self.task(task, &variables, items.as_ref().map(|items| (items, 0)))
            }
            // Only a failure leads to `rescue`, and the agent stops at one.
            Step::Block(block) => self
                .steps(&block.body)
                .and_then(|()| self.steps(&block.always)),
            Step::Include(..) | Step::Role(_) => None,
        })
    }

    /// The task reads `vars_files` again, so what a call before it may have rewritten is unknown.
    fn distrust_changed_files(&mut self) -> Option<()> {
        let is_changed = |(path, _): &mut (PathBuf, _)| self.writes.may_reach(path);
        for (_, variables) in self.intact_files.extract_if(.., is_changed) {
            // There it may well happen, and bring variables that the file does not have yet.
            self.calls.first()?.target.is_remote().then_some(())?;
            self.tracker.await_all(Map::names(&variables));
        }
        Some(())
    }

    fn task(
        &mut self,
        task: &Task,
        variables: &TaskVars,
        items: Option<(&Items, usize)>,
    ) -> Option<()> {
        if !goes_by_itself(task) {
            return None;
        }
        let Some((items, from)) = items else {
            return self.run_item(task, variables);
        };
        let mut variables = variables.clone();
        for (index, item) in items.values.iter().enumerate().skip(from) {
            Arc::make_mut(&mut variables.locals).extend(items.variables(index));
            self.run_item(task, &variables)?;
            // A label that cannot be rendered fails its item.
            if task.keywords.loop_control.label.is_some() {
                self.of(task).label(&variables, item, false).ok()?;
            }
        }
        self.tracker.await_result(task);
        self.tracker.is_untainted().then_some(())
    }

    fn run_item(&mut self, task: &Task, variables: &TaskVars) -> Option<()> {
        let is_skipped = variables.first_false(&task.scope.when).ok()?.is_some();
        match is_skipped {
            // Looking ahead from each of many skipped tasks would take quadratic time.
            true if self.calls.is_empty() => return None,
            true => {}
            false => {
                let notified = task.notified(variables).ok()?;
                self.call(task, variables)?;
                // A handler that is missing ends the run.
                let is_known = |name: &String| self.upcoming.batch.has_handler(name);
                notified.iter().all(is_known).then_some(())?;
            }
        }
        self.tracker.await_result(task);
        self.tracker.is_untainted().then_some(())
    }

    fn call(&mut self, task: &Task, variables: &TaskVars) -> Option<()> {
        let delegate = variables.delegate().ok()?;
        let cx = TaskContext {
            engine: self.on_host.engine,
            task,
            info: self.on_host.info,
            host: self.host(),
            variables,
            delegate: delegate.as_ref(),
            no_log: variables.no_log(),
        };
        let ((call, arguments), target) = (cx.look_ahead()?, cx.target().ok()?);
        let (module, input_files) = (call.module(), self.tracker.take_input_files());
        let mut behind_links = Vec::new();
        for path in &input_files {
            if let Ok(file) = path.symlink_metadata() {
                (!self.writes.may_reach(path)).then_some(())?;
                if file.is_symlink() {
                    // The calls before may know the file by its own name.
                    let real = path.canonicalize().ok()?;
                    (!self.writes.may_reach(&real)).then_some(())?;
                    self.bytes += real.metadata().ok()?.len() as usize;
                    behind_links.push(real);
                }
                self.bytes += file.len() as usize;
            }
        }
        self.writes.add(&call, &arguments);
        self.bytes += call.arguments_size();
        let max_bytes = MAX_BYTES_OF_HOST.min(MAX_BYTES / self.upcoming.batch.members.len());
        let fits =
            self.calls.is_empty() || (self.calls.len() < self.max_calls && self.bytes <= max_bytes);
        let joins = self.calls.first().is_none_or(|first| {
            // Otherwise it could ask for approval before its time.
            let is_approved =
                module.path().is_none() || module.digest() == first.call.module().digest();
            is_approved && first.target.shares_route(&target)
        });
        (fits && joins && self.tracker.is_untainted()).then(|| {
            self.calls.push(QueuedCall {
                beside_files: (!input_files.is_empty()).then_some(arguments),
                call: call.premises(input_files).premises(behind_links),
                target,
                title: self.title.take(),
            })
        })
    }

    fn host(&self) -> HostId {
        self.on_host.host
    }

    fn of<'t>(&'t self, task: &'t Task) -> TaskExecutor<'t> {
        TaskExecutor {
            task,
            ..self.on_host
        }
    }
}

/// Whether nothing but the agent's own verdict decides how the play goes on after the task.
fn goes_by_itself(task: &Task) -> bool {
    let own = &task.keywords;
    let is_literal = |given: &Spanned| matches!(given.value, Value::Bool(_));
    let is_false = |given: &Spanned| given.value == Value::Bool(false);
    // After `ignore_unreachable`, a call whose outcome is unknown would be sent again.
    let keywords = [
        Keyword::IgnoreUnreachable,
        Keyword::RunOnce,
        Keyword::Throttle,
    ];
    own.changed_when.iter().all(is_literal)
        && own.failed_when.iter().all(is_false)
        && own.until.is_empty()
        && own.loop_control.break_when.is_empty()
        && [&own.retries, &own.run_async, &own.loop_control.pause]
            .iter()
            .all(|given| given.is_none())
        && (task.scope.keywords.iter()).all(|(keyword, _)| !keywords.contains(keyword))
        && !own.register.as_deref().is_some_and(is_connection_variable)
        && task.refuse_keywords().is_ok()
}

/// Under `free`, whether what one host does can change what another does next.
pub fn hosts_interfere(play: &Play) -> bool {
    let reaches_others = |task: &Arc<Task>| {
        let stays_with_host = |what: &Value| {
            ["flush_handlers", "end_host", "end_role", "noop"].contains(&what.to_string().trim())
        };
        // What an include holds is not known yet.
        task.is_include()
            || task.changes_groups()
            || task.meta().is_some_and(|what| !stays_with_host(what))
            || task
                .scope
                .values_of(Keyword::DelegateFacts)
                .next()
                .is_some()
    };
    play.tasks().iter().any(reaches_others)
}
