//! Making a module's call from a task's arguments, and sending it.

use wexec_client::manifest::Type;
use wexec_client::{Call, Host, Report};
use wexec_vars::{Loader, Map};

use super::TaskContext;
use super::json::arguments_as_json;
use crate::actions::ActionResult;
use crate::actions::registry::is_refused;
use crate::actions::vaulted::{hide_replaced_secrets, refuse_vaults_in};
use crate::connection::{Slot, route};
use crate::model::{Action, Result, TaskError, TaskErrorKind, TaskResult, fail};

/// How the controller's files that a module's arguments name are read.
#[derive(Default)]
pub(crate) struct SourceOptions {
    /// The name of the file, if the arguments no longer hold it.
    pub name: Option<String>,
    /// Whether a vault is sent as it is, as `decrypt: false` asks.
    pub keeps_vaults: bool,
    /// Whether the links in a folder are sent as links.
    pub keeps_links: bool,
}

impl TaskContext<'_> {
    /// Returns the call of the task's own module, with the controller's files that it names.
    pub fn module_call(&self, arguments: &Map, options: SourceOptions) -> Result<Call> {
        let call = self.call_of(&self.task.action, arguments)?;
        let mut call = call.follow_source_links(!options.keeps_links);
        let owned = |(name, kind, path): (&str, &Type, &str)| {
            (name.to_owned(), kind.clone(), path.to_owned())
        };
        for (name, kind, written) in Vec::from_iter(call.controller_files().map(owned)) {
            if kind != Type::Source {
                if !written.starts_with('~') {
                    let folder = self.variables.search_path().pop().unwrap_or_default();
                    call = call.controller_path(name, folder.join(written));
                }
                continue;
            }
            let path = self.find_file("files", options.name.as_ref().unwrap_or(&written))?;
            if !options.keeps_vaults && path.is_dir() {
                refuse_vaults_in(&path, !options.keeps_links)?;
            }
            call = if options.keeps_vaults || !Loader::is_vault(&path) {
                call.controller_path(name, path)
            } else {
                let plain = self.state().loader.bytes(&path);
                // A diff would show what the vault protects.
                (call.source_content(name, plain.map_err(TaskError::caused_by)?)).diff(false)
            };
        }
        Ok(call)
    }

    /// Returns a call of the built-in module that has this short name.
    pub fn built_in_call(&self, name: &str, arguments: &Map) -> Result<Call> {
        self.call_of(&self.resolver().built_in(name), arguments)
    }

    /// Calls a built-in module for the plugin's own purposes, and so never as an `async` job.
    pub async fn run_built_in(&self, name: &str, arguments: &Map) -> ActionResult {
        let mut task = self.task_of(name, self.resolver().built_in(name));
        task.keywords.run_async = None;
        let cx = self.for_task(&task);
        cx.send(&cx.call_of(&task.action, arguments)?).await
    }

    /// Returns a call with these arguments, and the task's modes, limits and environment.
    fn call_of(&self, action: &Action, arguments: &Map) -> Result<Call> {
        let (module, spec) = match action {
            Action::Module(module, spec) => (module, spec),
            Action::Unsupported(error) => return Err(error.clone().into()),
            _ => fail!("{} calls no module", self.task.action_name),
        };
        let (plugin, place) = (self.services.plugins.get(spec), self.task.place());
        for (name, value) in arguments {
            (spec.check_value(name, value)).map_err(|error| error.at(place))?;
        }
        let json = arguments_as_json(module, plugin, arguments).map_err(|error| error.at(place))?;
        let call = module.call(json).map_err(|error| {
            let mut given = arguments.iter();
            let kind = if given.any(|(name, value)| is_refused(module, name, value)) {
                TaskErrorKind::Unsupported
            } else {
                TaskErrorKind::WrongArgument
            };
            TaskError::caused_by(error).with_kind(kind).at(place)
        })?;
        self.reporter().keep_secrets_of(self.task, call.secrets());
        let hides_diff = self.no_log || spec.hides_diff || plugin.hides_diff(arguments);
        let call = call.diff(self.is_diff()? && !hides_diff);
        let mut call = call.check(self.is_check()?).limits(self.limits()?);
        for (name, value) in self.environment()? {
            call = call.env(name, value);
        }
        Ok(call)
    }

    /// Returns the host that does the work. It may not be connected yet.
    pub fn target(&self) -> Result<Host> {
        let variables = self.target_variables();
        let (name, route) = (variables.name.as_deref(), route(variables, self.variables)?);
        Ok(self.services.client.host(name.unwrap_or_default(), route))
    }

    /// Logs in to the host that does the work, unless the run is interrupted first.
    pub async fn connected(&self) -> Result<Host> {
        let (host, services) = (self.target()?, self.services);
        if !host.is_connected() {
            let login = async {
                let _slot = services.slots.login().await;
                (services.dispatcher.connect(&host, &mut self.event_sink())).await
            };
            services.stop.unless_raised(login).await??;
        }
        Ok(host)
    }

    /// Waits until a call may start. It counts against `forks` until the slot is dropped.
    pub async fn slot(&self, may_disrupt: bool) -> Result<Slot> {
        let slot = self.services.slots.call(may_disrupt);
        self.services.stop.unless_raised(slot).await
    }

    /// Does all that comes before sending: the approval of `call`, the login, and taking a slot.
    pub async fn open(&self, call: &Call, may_disrupt: bool) -> Result<(Host, Slot)> {
        let approval = self.services.client.approve(call);
        (self.services.stop.unless_raised(approval).await?).map_err(wexec_client::Error::from)?;
        Ok((self.connected().await?, self.slot(may_disrupt).await?))
    }

    /// Sends a call and returns its result, or takes the result if the call was sent ahead.
    pub async fn send(&self, call: &Call) -> ActionResult {
        if let Some(report) = self.sent_ahead.report(self, call).await? {
            return Ok(self.finish(self.receive(report)));
        }
        let (host, _slot) = self.open(call, call.may_disrupt()).await?;
        let result = match self.async_limit()? {
            None => self.dispatch(&host, call).await?,
            Some(limit) => Box::pin(self.run_as_job(&host, call, limit)).await?,
        };
        Ok(self.finish(result))
    }

    pub(super) async fn dispatch(&self, host: &Host, call: &Call) -> ActionResult {
        let mut on_event = self.event_sink();
        let report = self.services.dispatcher.call(host, call, &mut on_event);
        Ok(self.receive(report.await?))
    }

    pub(super) fn receive(&self, report: Report) -> TaskResult {
        self.reporter().keep_secrets_in(self.task, &report);
        report.into()
    }

    /// Gives the result's diff the forms in which it is shown and registered.
    pub(super) fn finish(&self, mut result: TaskResult) -> TaskResult {
        hide_replaced_secrets(&mut result.data, &self.reporter().secrets_of(self.task));
        if result.registered_diff.is_none() {
            result.registered_diff = self.registered_diff(&result.data);
        }
        result
    }
}
