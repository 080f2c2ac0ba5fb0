//! Working out which calls a host will make next, whatever the results of those before them.
//!
//! Looking ahead stops at whatever cannot be known for sure. That task then runs in the usual way.

mod pipeline;
mod writes;

use std::path::PathBuf;
use std::sync::Arc;

use wexec_client::Call;
use wexec_client::manifest::Type;

use wexec_template::Variables;
use wexec_vars::Map;

pub(crate) use self::pipeline::Pipelines;
use self::pipeline::QueuedCall;
use self::writes::Writes;
use super::batch::{Batch, Within};
use super::task::TaskExecutor;
use crate::actions::{Prepared, TaskContext};
use crate::model::{Keyword, MetaAction, Play, Step, Task, is_built_in};
use crate::variables::{Items, ReadTracker, TaskVars};

/// The most calls that are sent ahead for all hosts together.
const MAX_CALLS: usize = 1 << 16;
const MAX_BYTES: usize = 64 << 20;
const MAX_BYTES_OF_HOST: usize = 1 << 20;

/// What follows a task in its play.
#[derive(Clone, Copy)]
pub struct Upcoming<'a> {
    pub batch: &'a Batch<'a>,
    /// The steps after the task. There are none if other hosts must run the task first.
    pub steps: &'a [Step],
    pub within: Within<'a>,
}

/// A walk through the tasks that follow, which collects their calls.
struct Lookahead<'a> {
    on_host: TaskExecutor<'a>,
    upcoming: Upcoming<'a>,
    tracker: Arc<ReadTracker>,
    calls: Vec<QueuedCall>,
    max_calls: usize,
    bytes: usize,
    writes: Writes,
    /// A later task's rendered name, held until its first call is queued.
    title: Option<String>,
    /// The play's `vars_files` that no call so far can have changed.
    intact_files: Vec<(PathBuf, Arc<Map>)>,
}

impl TaskExecutor<'_> {
    /// Queues the calls of this task, from the given item on, and of the tasks that follow.
    pub fn look_ahead(&self, variables: &TaskVars, items: Option<(&Items, usize)>) {
        let Some(upcoming) = self.upcoming else {
            return;
        };
        let is_alone = items.is_none() && upcoming.steps.is_empty();
        let (Some(window), false) = (self.executor.window(self.host), is_alone) else {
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
            intact_files: std::iter::zip(files.paths.to_vec(), files.variables.to_vec()).collect(),
        };
        let variables = variables.tracked_by(&lookahead.tracker);
        // An item before these may have failed, which fails the task only at its end.
        let is_whole = items.is_none_or(|(_, from)| from == 0);
        if lookahead.task(self.task, &variables, items).is_some() && is_whole {
            lookahead.steps(upcoming.steps);
        }
        self.executor.pipeline(self.host, lookahead.calls);
    }
}

/// Each method returns `None` where looking ahead must stop.
impl Lookahead<'_> {
    fn steps(&mut self, steps: &[Step]) -> Option<()> {
        let (Upcoming { batch, within, .. }, host) = (self.upcoming, self.on_host.host);
        steps.iter().try_for_each(|step| match step {
            _ if (step.task()).is_some_and(|task| !batch.is_due(task, host, within)) => Some(()),
            Step::Task(task) | Step::Meta(task) => {
                self.distrust_changed_files()?;
                let variables = batch.variables_of(host).ok()?;
                let variables = variables.in_scope(&task.scope).tracked_by(&self.tracker);
                self.title = Some(variables.title_of(task));
                let items = Items::expand(task, &variables).ok()?;
                self.task(task, &variables, items.as_ref().map(|items| (items, 0)))
            }
            // Only a failure leads to `rescue`, and the agent stops at one.
            Step::Block(block) => self
                .steps(&block.body)
                .and_then(|()| self.steps(&block.always)),
            Step::Include(..) | Step::Role(_) => None,
        })
    }

    /// Treats the variables of each of `vars_files` as unknown if an earlier call may have
    /// rewritten it.
    fn distrust_changed_files(&mut self) -> Option<()> {
        let is_changed = |(path, _): &mut (PathBuf, _)| self.writes.may_reach(path);
        for (_, variables) in self.intact_files.extract_if(.., is_changed) {
            // On the controller the file may really change, and bring variables that it does not
            // have yet.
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
        if !task.keywords_allow_send_ahead() {
            return None;
        }
        let Some((items, from)) = items else {
            return self.run_item(task, variables);
        };
        let mut variables = variables.clone();
        for (index, item) in items.values.iter().enumerate().skip(from) {
            variables.set_locals(items.variables(index));
            self.run_item(task, &variables)?;
            // A label that cannot be rendered fails its item.
            if task.keywords.loop_control.label.is_some() {
                self.of(task).label(&variables, item, false).ok()?;
            }
        }
        self.pass(task)
    }

    fn run_item(&mut self, task: &Task, variables: &TaskVars) -> Option<()> {
        let is_skipped = variables.first_false(&task.scope.when).ok()?.is_some();
        if !is_skipped {
            let notified = variables.notified_by(task).ok()?;
            self.call(task, variables)?;
            // A handler that is missing ends the run.
            let is_known = |name: &String| self.upcoming.batch.has_handler(name);
            notified.iter().all(is_known).then_some(())?;
        } else if self.calls.is_empty() {
            // Looking ahead from each of many skipped tasks would take quadratic time.
            return None;
        }
        self.pass(task)
    }

    fn call(&mut self, task: &Task, variables: &TaskVars) -> Option<()> {
        let delegate = variables.delegate().ok()?;
        let on_host = self.of(task);
        let cx = on_host.context(variables, delegate.as_ref(), variables.no_log());
        let ((call, arguments), target) = (single_call(&cx)?, cx.target().ok()?);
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
                is_built_in(module) || module.digest() == first.call.module().digest();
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

    /// Goes past a task or an item, whose registered result is unknown from here on.
    fn pass(&self, task: &Task) -> Option<()> {
        self.tracker.await_all(task.keywords.register.clone());
        self.tracker.is_untainted().then_some(())
    }

    fn of<'t>(&'t self, task: &'t Task) -> TaskExecutor<'t> {
        TaskExecutor {
            task,
            ..self.on_host
        }
    }
}

/// Returns the task's call and its arguments, if it makes just one and that may be sent ahead.
fn single_call(cx: &TaskContext) -> Option<(Call, Map)> {
    if !cx.task().spec().may_send_ahead {
        return None;
    }
    let arguments = cx.arguments().ok()?;
    let Prepared::Call(call) = cx.prepare(arguments.clone()).ok()? else {
        return None;
    };
    let writes_here = (call.controller_files()).any(|(_, kind, _)| *kind == Type::Sink);
    (!writes_here).then_some((*call, arguments))
}

/// Returns whether, under `free`, what one host does can change what another does next.
pub fn hosts_interfere(play: &Play) -> bool {
    use MetaAction::{EndHost, EndRole, FlushHandlers, Noop};
    let reaches_others = |task: &Arc<Task>| {
        // What an include holds is not known yet.
        task.is_include()
            || task.spec().changes_groups()
            || task.may_be_meta(|it| !matches!(it, FlushHandlers | EndHost | EndRole | Noop))
            || task.scope.innermost(Keyword::DelegateFacts).is_some()
    };
    play.tasks().iter().any(reaches_others)
}
