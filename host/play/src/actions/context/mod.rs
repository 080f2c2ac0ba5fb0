//! One item of a task on one host, as a plugin sees it.

mod calls;
mod environment;
mod jobs;
mod json;
mod module_defaults;
mod python;
mod python_action;
mod registered_diff;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures::future::LocalBoxFuture;
use wexec_client::{Call, Event as CallEvent, Limits, Report};
use wexec_inventory::HostId;
use wexec_template::{file_candidates, find_file};
use wexec_vars::{Map, Value};

pub(crate) use self::calls::SourceOptions;
pub(crate) use self::json::{has_only_wide_numbers, is_beyond_json, not_utf8};
use super::registry::is_ignored;
use super::services::{Services, refuse_other_fact_modules};
use super::{ActionPlugin, ActionResult, PrepareResult, Prepared};
use crate::model::{Action, Keyword, Result, Scope, Settings, Task, TaskError, fail};
use crate::report::{Reporter, TaskInfo};
use crate::resolve::Resolver;
use crate::variables::{RunState, TaskVars};

/// The calls that the executor has sent ahead. A task that is due finds its answer here.
pub(crate) trait SentAhead {
    /// Returns the host's next call, if it was made from these arguments and the controller's files.
    fn call_from_files(&self, host: HostId, arguments: &Map) -> Option<Call>;

    /// Returns the call's report, if it was sent ahead and has run.
    fn report<'a>(
        &'a self,
        cx: &'a TaskContext,
        call: &'a Call,
    ) -> LocalBoxFuture<'a, Result<Option<Report>>>;
}

/// The task, variables and host for which an [`ActionPlugin`] works, and all that it may do.
#[derive(Clone, Copy)]
pub(crate) struct TaskContext<'a> {
    services: &'a Services,
    sent_ahead: &'a dyn SentAhead,
    task: &'a Task,
    info: &'a Arc<TaskInfo>,
    variables: &'a TaskVars,
    delegate: Option<&'a TaskVars>,
    no_log: bool,
}

/// The one path from a task to its call: `arguments`, then `prepare`. `run` goes on from there.
impl<'a> TaskContext<'a> {
    pub fn new(
        services: &'a Services,
        sent_ahead: &'a dyn SentAhead,
        task: &'a Task,
        info: &'a Arc<TaskInfo>,
        variables: &'a TaskVars,
        delegate: Option<&'a TaskVars>,
        no_log: bool,
    ) -> Self {
        TaskContext {
            services,
            sent_ahead,
            task,
            info,
            variables,
            delegate,
            no_log,
        }
    }

    /// Returns the task's arguments over their defaults, rendered.
    pub fn arguments(&self) -> Result<Map> {
        if let Action::Unsupported(error) = &self.task.action {
            return Err(TaskError::from(error.clone()).at(self.task.place()));
        }
        let defaults = self.module_defaults()?;
        if self.task.gathers_facts {
            refuse_other_fact_modules(self.variables)?;
        }
        let mut arguments = self.plugin().arguments(self, defaults)?;
        arguments.retain(|name, value| {
            let is_ignored = is_ignored(&self.task.action, name, value);
            if is_ignored && self.variables.tracker().is_none() {
                let place = self.task.place().map(|place| format!(" at {place}"));
                let (action, place) = (&self.task.action_name, place.unwrap_or_default());
                (self.reporter()).warn_once(format!(
                    "{action}{place} has no parameter `{name}`, and ignores it"
                ));
            }
            !is_ignored
        });
        Ok(arguments)
    }

    /// Checks the rendered arguments, and has the task's plugin work out what to do with them.
    pub fn prepare(&self, arguments: Map) -> PrepareResult<'_> {
        if let Action::Plugin(spec) = &self.task.action {
            if !spec.supports_async && self.async_limit()?.is_some() {
                return Err(self
                    .task
                    .error(format!("{} does not support async", spec.name)));
            }
            let checked = arguments.keys().try_for_each(|it| spec.check_parameter(it));
            checked.map_err(|error| error.at(self.task.place()))?;
            if spec.control.is_some() {
                fail!("{} works only in a playbook", spec.name);
            }
        }
        self.plugin().prepare(self, arguments)
    }

    /// Carries the task out once.
    pub async fn run(&self, arguments: Map) -> ActionResult {
        // All that waits is boxed, so that the future of a task which needs no host stays small.
        // A call that was made from the controller's files is not made again, since the calls
        // after it may have changed those files by now.
        let mut result = None;
        let queued = self.sent_ahead.call_from_files(self.host(), &arguments);
        if let Some(call) = queued.map(Box::new) {
            let report = self.sent_ahead.report(self, &call).await?;
            result = report.map(|report| Box::new(self.finish(self.receive(report))));
        }
        let work =
            match result.map_or_else(|| self.prepare(arguments), |it| Ok(Prepared::Done(*it)))? {
                Prepared::Done(result) => return Ok(result.with_gathered_mark(self.task)),
                Prepared::Call(call) => Box::pin(async move { self.send(&call).await }),
                Prepared::Steps(steps) => steps,
            };
        Ok(work.await?.with_gathered_mark(self.task))
    }

    /// Goes on as a task of `action`, with these arguments over its `module_defaults`.
    pub fn hand_over(&self, name: &str, action: Action, given: Map) -> PrepareResult<'_> {
        let (mut task, place) = (self.task_of(name, action), self.task.place());
        for (key, value) in given {
            (task.set_argument(key, value, place)).map_err(|error| error.at(place))?;
        }
        // The call of an ordinary module needs nothing more of `task`, so it can be sent ahead.
        if matches!(&task.action, Action::Module(_, spec) if spec.name.is_empty()) {
            let cx = self.for_task(&task);
            return Prepared::call(cx.module_call(&cx.arguments()?, SourceOptions::default())?);
        }
        Prepared::steps(async move {
            let cx = self.for_task(&task);
            cx.run(cx.arguments()?).await
        })
    }

    /// Makes a task of another action, with this task's keywords and no arguments.
    fn task_of(&self, name: &str, action: Action) -> Task {
        let (keywords, scope) = (self.task.keywords.clone(), self.task.scope.clone());
        Task::new(name, action, keywords, scope)
    }

    fn for_task<'t>(&'t self, task: &'t Task) -> TaskContext<'t> {
        TaskContext { task, ..*self }
    }

    fn plugin(&self) -> &'a dyn ActionPlugin {
        self.services.plugins.get(self.task.spec())
    }
}

/// What a plugin may read, and do on the controller.
impl<'a> TaskContext<'a> {
    pub fn task(&self) -> &'a Task {
        self.task
    }

    /// Returns the task's rendered name, as it is shown.
    pub fn title(&self) -> &str {
        &self.info.name
    }

    /// Returns the task's own host, also if the task is delegated.
    pub fn host(&self) -> HostId {
        self.variables.host.expect("tasks run for inventory hosts")
    }

    pub fn variables(&self) -> &'a TaskVars {
        self.variables
    }

    /// Returns the variables of the host that does the work: the delegate, or else the task's own.
    pub fn target_variables(&self) -> &'a TaskVars {
        self.delegate.unwrap_or(self.variables)
    }

    pub fn is_delegated(&self) -> bool {
        self.delegate.is_some()
    }

    /// Returns the context in which the task's own host does the work, whatever `delegate_to` says.
    pub fn for_own_host(&self) -> TaskContext<'a> {
        TaskContext {
            delegate: None,
            ..*self
        }
    }

    /// Does work in a context that keeps the login's user, whatever `become` says.
    pub async fn without_become<T>(&self, work: impl AsyncFnOnce(&TaskContext) -> T) -> T {
        let mut scope = Scope::clone(&self.task.scope);
        Arc::make_mut(&mut scope.params).insert("ansible_become".into(), false.into());
        let scope = Arc::new(scope);
        let in_scope = |variables: &TaskVars| variables.clone().in_scope(&scope);
        let (variables, delegate) = (in_scope(self.variables), self.delegate.map(in_scope));
        let cx = TaskContext {
            variables: &variables,
            delegate: delegate.as_ref(),
            ..*self
        };
        work(&cx).await
    }

    pub fn state(&self) -> &'a RunState {
        self.variables.state()
    }

    pub fn settings(&self) -> &'a Settings {
        self.variables.settings()
    }

    pub fn resolver(&self) -> &'a Resolver {
        &self.services.resolver
    }

    pub fn reporter(&self) -> &'a Reporter {
        &self.services.reporter
    }

    pub fn no_log(&self) -> bool {
        self.no_log
    }

    pub fn is_check(&self) -> Result<bool> {
        let is_check = self.variables.bool_keyword(Keyword::CheckMode)?;
        Ok(is_check.unwrap_or(self.settings().check))
    }

    pub fn is_diff(&self) -> Result<bool> {
        let is_diff = self.variables.bool_keyword(Keyword::Diff)?;
        Ok(is_diff.unwrap_or(self.settings().diff))
    }

    /// Returns the run's limits, with the task's `timeout`.
    pub fn limits(&self) -> Result<Limits> {
        let mut limits = self.settings().limits.clone();
        if let Some(seconds) = self.variables.number(Keyword::Timeout)? {
            limits.timeout = (seconds > 0).then(|| Duration::from_secs(seconds.into()));
        }
        Ok(limits)
    }

    /// Returns a connection variable of the host that does the work, or else the configured value.
    pub fn setting_or(&self, name: &str, configured: &Option<String>) -> Result<Option<Value>> {
        let set = self.target_variables().setting(name)?;
        Ok(set.or_else(|| configured.as_deref().map(Value::from)))
    }

    /// Finds a file of the controller, in `kind` (such as `files`) or beside it. A call that is sent
    /// ahead is told where the file was looked for, so that it does not run if that has changed.
    pub fn find_file(&self, kind: &str, name: &str) -> Result<PathBuf> {
        let folders = self.variables.search_path();
        let path = find_file(&folders, kind, name).map_err(TaskError::new)?;
        if let Some(tracker) = self.variables.tracker() {
            if path.is_dir() {
                fail!("a folder cannot be sent ahead");
            }
            tracker.add_input_files(file_candidates(&folders, kind, name));
        }
        Ok(path)
    }

    /// Returns whether anything could read the MIME type in this task's result.
    pub fn may_read_mime_type(&self) -> bool {
        let unread = self.services.unread_mime_types.borrow();
        let register = self.task.keywords.register.as_ref();
        (unread.as_ref()).is_none_or(|unread| register.is_some_and(|name| !unread.contains(name)))
    }

    /// Waits, unless the run is interrupted.
    pub async fn sleep(&self, time: Duration) -> Result<()> {
        self.services.stop.sleep(time).await
    }

    /// Asks the operator. Returns `None` if nobody is there to answer.
    pub async fn ask(&self, question: String, echo: bool) -> Result<Option<String>> {
        self.services.ask(question, echo).await
    }

    /// Returns the function that shows the events of a call as this task's.
    pub fn event_sink(&self) -> impl FnMut(CallEvent) + Send + use<> {
        // Output that a playbook registers is often a token.
        let shows_output = self.settings().verbosity > 0 || self.task.keywords.register.is_none();
        let host = self.variables.name.clone().unwrap_or_default();
        (self.reporter()).event_sink(self.info, host, self.no_log, shows_output)
    }
}
