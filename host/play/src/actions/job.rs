//! One turn of a task on one host, and the way from there to a module call.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use wexec_client::manifest::Type;
use wexec_client::{Call, Host, Module};
use wexec_inventory::HostId;
use wexec_template::{file_candidates, find_file};
use wexec_vars::{Loader, Map, Value};

use super::controller_files::{expand_fetched_home, follows_links, settle};
use super::form_files::{attach, is_local_form};
use super::module_json::arguments_as_json;
use super::refusals::refused_value;
use super::vaulted::{hide_replaced_secrets, hides_diff, preserve_mode_of_vault, refuse_vaults_in};
use super::{ActionResult, Perform, Take, is_for_engine, is_refused, refuse_other_fact_modules};
use crate::connection::route;
use crate::engine::Engine;
use crate::model::{Action, Keyword, Task, TaskError, TaskErrorKind, TaskResult};
use crate::report::TaskInfo;
use crate::variables::TaskVars;

pub(crate) struct TaskContext<'a> {
    pub engine: &'a Engine,
    pub task: &'a Task,
    pub info: &'a Arc<TaskInfo>,
    /// The task's own host.
    pub host: HostId,
    pub variables: &'a TaskVars,
    /// The variables of the host that does the work, if it is another.
    pub delegate: Option<&'a TaskVars>,
    pub no_log: bool,
}

impl TaskContext<'_> {
    pub async fn perform(&self) -> ActionResult {
        self.perform_with(self.arguments()?).await
    }

    /// `arguments` are what [`TaskContext::arguments`] gave.
    pub async fn perform_with(&self, arguments: Map) -> ActionResult {
        let result = self.dispatch(arguments).await?;
        Ok(if self.task.gathers_facts() {
            result.mark_gathered()
        } else {
            result
        })
    }

    async fn dispatch(&self, arguments: Map) -> ActionResult {
        let task = self.task;
        let place = task.keywords.place.as_ref();
        match &task.action {
            Action::Unsupported(error) => Err(TaskError::unsupported(error).at(place)),
            // Boxed, so that a task which needs no host stays small.
            Action::Module(module) => match self.answer_from_files_of_then(&arguments).await? {
                Some(result) => Ok(result),
                None => Box::pin(self.call_module(module, arguments)).await,
            },
            Action::Python(module) => Box::pin(self.call_python(module, arguments)).await,
            Action::Builtin(builtin) => {
                self.refuse_async(builtin)?;
                (builtin.check_all(&arguments)).map_err(|why| TaskError::new(why).at(place))?;
                if let Some(result) = self.answer_from_files_of_then(&arguments).await? {
                    return Ok(result);
                }
                match builtin.perform {
                    Perform::Now(perform) => perform(self, arguments),
                    Perform::Later(perform) => perform(self, arguments).await,
                    Perform::Steer => Err(TaskError::new(format!(
                        "{} works only in a playbook",
                        builtin.name
                    ))),
                }
            }
        }
    }

    /// The task's arguments over their defaults, rendered.
    pub fn arguments(&self) -> Result<Map, TaskError> {
        let task = self.task;
        if let Action::Unsupported(error) = &task.action {
            return Err(TaskError::unsupported(error).at(task.keywords.place.as_ref()));
        }
        let is_built_in = |name| matches!(&task.action, Action::Module(it) if it.name() == name && it.path().is_none());
        let mut defaults = self.module_defaults(task.short_name())?;
        let worker = self.delegate.unwrap_or(self.variables);
        let configured = || Some(worker.state().settings.config.executable.as_deref()?.into());
        if is_built_in("shell")
            && let Some(shell) = (worker.setting("ansible_shell_executable")?).or_else(configured)
        {
            (defaults.entry("executable".into())).or_insert(shell.to_string().into());
        }
        if task.gathers_facts() {
            refuse_other_fact_modules(self.variables)?;
        }
        let mut arguments = (task.arguments).render(&task.action, defaults, self.variables)?;
        // Elsewhere a null means the default, which here would overwrite a file that Ansible keeps.
        if is_built_in("copy") && arguments.get("force") == Some(&Value::Null) {
            arguments.insert("force".into(), false.into());
        }
        self.add_interpreter(&mut arguments)?;
        Ok(arguments)
    }

    /// The task's call and its arguments, if it makes just one that can be sent ahead.
    pub fn look_ahead(&self) -> Option<(Call, Map)> {
        let arguments = || self.arguments().ok();
        let (call, arguments) = match &self.task.action {
            Action::Module(module) => {
                let arguments = arguments()?;
                let is_form = is_local_form(module, &arguments);
                let call = (!is_form).then(|| self.call_of(module, arguments.clone()))?;
                (call.ok()?, arguments)
            }
            Action::Builtin(builtin) => {
                let look_ahead = builtin.look_ahead?;
                let arguments = arguments().filter(|given| builtin.check_all(given).is_ok())?;
                (look_ahead(self, arguments.clone())?, arguments)
            }
            Action::Python(_) | Action::Unsupported(_) => return None,
        };
        let writes_here = (call.controller_files()).any(|(_, kind, _)| *kind == Type::Sink);
        (!writes_here).then_some((call, arguments))
    }

    /// A call that was made from the controller's files is not made again, since the calls after
    /// it may have changed them by now.
    async fn answer_from_files_of_then(
        &self,
        arguments: &Map,
    ) -> Result<Option<TaskResult>, TaskError> {
        let Some(call) = self.engine.foreseen_from_files(self.host, arguments) else {
            return Ok(None);
        };
        let report = Box::pin(self.answer_ahead(&call)).await?;
        Ok(report.map(|report| self.without_replaced_secrets(self.receive(report))))
    }

    pub fn is_check(&self) -> Result<bool, TaskError> {
        Ok(self
            .variables
            .bool_keyword(Keyword::CheckMode)?
            .unwrap_or(self.variables.state().settings.check))
    }

    /// The host that does the work. It is not connected yet.
    pub fn target(&self) -> Result<Host, TaskError> {
        let variables = self.delegate.unwrap_or(self.variables);
        let route = route(variables, self.variables)?;
        Ok(self
            .engine
            .client
            .host(variables.name.as_deref().unwrap_or_default(), route))
    }

    /// Finds a file of the controller, in `kind` (such as `files`) or beside it.
    pub fn find(&self, kind: &str, name: &str) -> Result<PathBuf, TaskError> {
        let folders = self.variables.search_path();
        let path = find_file(&folders, kind, name).map_err(TaskError::new)?;
        if let Some(tracker) = self.variables.tracker() {
            if path.is_dir() {
                return Err(TaskError::new("a folder cannot be sent ahead"));
            }
            tracker.add_input_files(file_candidates(&folders, kind, name));
        }
        Ok(path)
    }

    pub async fn call_module(&self, module: &Module, mut arguments: Map) -> ActionResult {
        expand_fetched_home(self, module, &mut arguments).await?;
        self.send(&self.call_of(module, arguments)?).await
    }

    fn call_of(&self, module: &Module, mut arguments: Map) -> Result<Call, TaskError> {
        let source = settle(self, module, &mut arguments)?;
        let decrypts =
            !is_for_engine(module, &"decrypt".into()) || arguments.take_bool("decrypt", true)?;
        if decrypts && is_for_engine(module, &"decrypt".into()) {
            preserve_mode_of_vault(self, &mut arguments)?;
        }
        attach(self, module, &mut arguments)?;
        let mut call = self.prepare(module, &arguments)?;
        let follows_links = follows_links(module, &arguments);
        call = call.follow_source_links(follows_links);
        let files: Vec<_> = call
            .controller_files()
            .map(|(name, kind, path)| (name.to_owned(), kind.clone(), path.to_owned()))
            .collect();
        for (name, kind, written) in files {
            call = match kind {
                Type::Source => {
                    let path = self.find("files", source.as_ref().unwrap_or(&written))?;
                    if decrypts && path.is_dir() {
                        refuse_vaults_in(&path, follows_links)?;
                    }
                    if decrypts && Loader::is_vault(&path) {
                        // A diff would show what the vault protects.
                        call.source_content(
                            name,
                            self.variables
                                .state()
                                .loader
                                .bytes(&path)
                                .map_err(TaskError::new)?,
                        )
                        .diff(false)
                    } else {
                        call.controller_path(name, path)
                    }
                }
                _ if written.starts_with('~') => call,
                _ => call.controller_path(
                    name,
                    self.variables
                        .search_path()
                        .last()
                        .map_or(Path::new(""), PathBuf::as_path)
                        .join(written),
                ),
            };
        }
        Ok(call)
    }

    /// A call with these arguments, and the task's modes, limits and environment.
    pub fn prepare(&self, module: &Module, arguments: &Map) -> Result<Call, TaskError> {
        let settings = &self.variables.state().settings;
        let refused = |(name, value)| refused_value(module, name, value);
        if let Some(why) = arguments.iter().find_map(refused) {
            return Err(TaskError::unsupported(why).at(self.task.keywords.place.as_ref()));
        }
        let json = arguments_as_json(module, arguments)
            .map_err(|error| error.at(self.task.keywords.place.as_ref()))?;
        let call = module.call(json).map_err(|error| {
            let mut given = arguments.iter();
            let kind = if given.any(|(name, value)| is_refused(module, name, value)) {
                TaskErrorKind::Unsupported
            } else {
                TaskErrorKind::WrongArgument
            };
            let message = error.to_string();
            TaskError { kind, message }.at(self.task.keywords.place.as_ref())
        })?;
        self.engine.keep_secrets_of(self.task, call.secrets());
        let diff = self
            .variables
            .bool_keyword(Keyword::Diff)?
            .unwrap_or(settings.diff)
            && !self.no_log
            && !hides_diff(module, arguments);
        let call = call
            .check(self.is_check()?)
            .diff(diff)
            .limits(self.limits()?);
        Ok(self
            .environment()?
            .into_iter()
            .fold(call, |call, (name, value)| call.env(name, value)))
    }

    /// The run's limits, with the task's `timeout`.
    pub fn limits(&self) -> Result<wexec_client::Limits, TaskError> {
        let mut limits = self.variables.state().settings.limits.clone();
        if let Some(seconds) = self.variables.number(Keyword::Timeout)? {
            limits.timeout = (seconds > 0).then(|| Duration::from_secs(seconds.into()));
        }
        Ok(limits)
    }

    /// Logs in, unless the run is interrupted first.
    pub async fn connected(&self) -> Result<Host, TaskError> {
        let host = self.target()?;
        if !host.is_connected() {
            let login = async {
                let _slot = self.engine.slots.login().await;
                Box::pin(host.connect(self.event_sink())).await
            };
            self.engine.unless_stopped(login).await??;
        }
        Ok(host)
    }

    pub async fn approve(&self, call: &Call) -> Result<(), TaskError> {
        let approved = self.engine.unless_stopped(self.engine.client.approve(call));
        approved.await?.map_err(TaskError::unsupported)
    }

    pub async fn send(&self, call: &Call) -> ActionResult {
        let engine = self.engine;
        let result = match Box::pin(self.answer_ahead(call)).await? {
            Some(report) => self.receive(report),
            None => {
                self.approve(call).await?;
                let host = self.connected().await?;
                let slot = engine.slots.call(call.may_disrupt());
                let _slot = engine.unless_stopped(slot).await?;
                Box::pin(self.call_on(&host, call, self.event_sink())).await?
            }
        };
        Ok(self.without_replaced_secrets(result))
    }

    fn without_replaced_secrets(&self, mut result: TaskResult) -> TaskResult {
        let secrets = self.engine.secrets_of(self.task);
        hide_replaced_secrets(&mut result.data, &secrets);
        if result.registered_diff.is_none() {
            result.registered_diff = self.registered_diff(&result.data);
        }
        result
    }
}
