//! What lasts for a whole run.

mod controller;
mod lookups;
mod sources;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio::sync::watch;
use wexec_client::{Client, Host, ModuleError, Secrets};
use wexec_inventory::{HostId, Inventory};
use wexec_vars::Loader;

use self::lookups::Lookups;
pub use self::sources::ModuleSources;
use crate::actions::is_for_engine;
use crate::connection::{Slots, route};
use crate::executor::{HostStates, Pipelines};
use crate::model::{Action, Error, Settings, Task, TaskError};
use crate::python::Package;
use crate::report::{Event, Observer, Summary};
use crate::resolve::Library;
use crate::variables::{RunState, TaskVars};

/// Runs tasks on the hosts of an inventory. Its futures stay on the thread that made them.
pub struct Engine {
    pub(crate) client: Client,
    pub(crate) state: Arc<RunState>,
    pub(crate) observer: Arc<dyn Observer>,
    pub(crate) slots: Slots,
    pub(crate) pipelines: RefCell<Pipelines>,
    pub(crate) host_states: RefCell<HostStates>,
    /// The playbook folder whose `group_vars` and `host_vars` were read last.
    pub(crate) folder: RefCell<Option<Arc<Path>>>,
    /// It grows as playbooks and roles are read.
    pub(crate) library: RefCell<Library>,
    /// By the file of their module.
    pub(crate) packages: RefCell<HashMap<PathBuf, Result<Arc<Package>, ModuleError>>>,
    /// Whether any task that has been read needs Python.
    pub(crate) has_met_python: Cell<bool>,
    /// So that a registry which is down is waited for once, and not for each task.
    unfetched: RefCell<HashMap<String, Action>>,
    /// Whether the task that `start_at_task` names has come.
    pub(crate) has_reached_start: Cell<bool>,
    /// The names that `stat` registers and whose `mimetype` nothing reads, if that was looked into.
    pub(crate) unread_mime_types: RefCell<Option<std::collections::HashSet<Arc<str>>>>,
    /// All that must be masked, and the loader's part of it when that was last taken in.
    secrets: RefCell<(Arc<Secrets>, Arc<Secrets>)>,
    /// The secrets that are masked only in one task, by its place.
    pub(crate) secret_words: RefCell<HashMap<Option<String>, Secrets>>,
    stopped: watch::Sender<bool>,
}

impl Engine {
    pub fn new(
        client: Client,
        inventory: Inventory,
        loader: Arc<Loader>,
        settings: Settings,
        observer: Arc<dyn Observer>,
    ) -> Engine {
        let engine = Engine {
            folder: RefCell::new(settings.folder.as_deref().map(Arc::from)),
            library: RefCell::new(Library::new(
                settings.folder.as_deref(),
                &settings.module_path,
                &settings.config,
            )),
            packages: RefCell::default(),
            has_met_python: Cell::new(false),
            unfetched: RefCell::default(),
            has_reached_start: Cell::new(false),
            slots: Slots::new(settings.forks),
            state: Arc::new(RunState::new(settings, inventory, loader)),
            pipelines: RefCell::default(),
            host_states: RefCell::default(),
            unread_mime_types: RefCell::default(),
            secrets: RefCell::default(),
            secret_words: RefCell::default(),
            stopped: watch::Sender::new(false),
            client,
            observer,
        };
        Lookups::serve(&engine.state);
        engine
    }

    /// As [`Task::new`], but a short name is also looked for in the run's [`Library`].
    pub fn task(&self, module: &str, arguments: &str) -> Result<Task, Error> {
        Task::alone(module, self.action(module), arguments)
    }

    /// What a name that the user wrote stands for.
    pub(crate) fn action(&self, name: &str) -> Action {
        self.action_among(name, &[])
    }

    /// The same, under the `collections` keyword.
    pub(crate) fn action_among(&self, name: &str, collections: &[Arc<str>]) -> Action {
        if let Some(action) = self.unfetched.borrow().get(name) {
            return action.clone();
        }
        let action = self
            .library
            .borrow()
            .action(&self.client, name, collections);
        (self.has_met_python).update(|has| has || matches!(action, Action::Python(_)));
        if matches!(action, Action::Unsupported(ModuleError::Registry { .. })) {
            (self.unfetched.borrow_mut()).insert(name.to_owned(), action.clone());
        }
        action
    }

    /// Runs one task on each host. Unless its arguments are templates, a mistake in them and a lack
    /// of approval are errors before any login.
    pub async fn run(&self, task: Task, hosts: &[HostId]) -> Result<(), Error> {
        self.set_playbook_dir(
            self.state
                .settings
                .folder
                .as_deref()
                .unwrap_or(".".as_ref()),
        );
        if let Action::Module(module) = &task.action {
            if !task.arguments.has_template() {
                let given = task
                    .arguments
                    .unrendered()
                    .into_iter()
                    .filter(|(name, _)| !is_for_engine(module, name));
                let call = module.call(
                    given
                        .map(|(name, value)| (name.to_string(), value.to_json()))
                        .collect(),
                );
                let call = call.map_err(|error| Error::Arguments(error.to_string()))?;
                if !hosts.is_empty() {
                    self.unless_stopped(self.client.approve(&call))
                        .await
                        .unwrap_or(Ok(()))?;
                }
            }
            self.client.warm_up([module.clone()]);
        }
        if let Action::Python(module) = &task.action
            && !hosts.is_empty()
        {
            self.approved(module).await?;
        }
        if !hosts.is_empty() {
            self.run_on_hosts(
                &task,
                hosts,
                &|host| Ok(TaskVars::of_run(&self.state).for_host(host)),
                None,
            )
            .await?;
        }
        Ok(())
    }

    /// A host as the client reaches it. The error says which variable is wrong.
    pub fn host(&self, host: HostId) -> Result<Host, String> {
        let variables = TaskVars::of_run(&self.state).for_host(host);
        let route = route(&variables, &variables).map_err(|error| self.mask(&error.message))?;
        Ok(self.client.host(&self.state.name(host), route))
    }

    /// Starts nothing new. Calls that are under way run to their end.
    pub fn stop(&self) {
        self.stopped.send_replace(true);
    }

    /// [`Engine::stop`] for another thread, since a lookup may be blocking this one.
    pub fn stopper(&self) -> impl Fn() + Send + use<> {
        let stopped = self.stopped.clone();
        move || _ = stopped.send_replace(true)
    }

    /// What has happened so far.
    pub fn summary(&self) -> Summary {
        self.host_states.borrow().summary(&self.state)
    }

    /// The text without any secret that the run has met.
    pub fn mask(&self, text: &str) -> String {
        self.secrets().mask(text).into_owned()
    }

    pub(crate) fn set_playbook_dir(&self, folder: &Path) {
        let folder = std::path::absolute(folder).unwrap_or_else(|_| folder.to_owned());
        self.state
            .set_magic("playbook_dir", &*folder.to_string_lossy());
    }

    pub(crate) fn is_stopped(&self) -> bool {
        *self.stopped.borrow()
    }

    pub(crate) async fn unless_stopped<T>(
        &self,
        work: impl Future<Output = T>,
    ) -> Result<T, TaskError> {
        let mut stopped = self.stopped.subscribe();
        tokio::select! {
            biased;
            _ = stopped.wait_for(|stopped| *stopped) => Err(TaskError::not_started()),
            done = work => Ok(done),
        }
    }

    pub(crate) fn emit(&self, mut event: Event) {
        if let Event::PlayStarted { name: text, .. }
        | Event::Included { what: text, .. }
        | Event::Notice(text)
        | Event::Warning(text) = &mut event
        {
            *text = self.mask(text);
        }
        self.observer.observe(event);
    }

    /// `None` if nobody is there to answer.
    pub(crate) async fn ask(
        &self,
        question: String,
        echo: bool,
    ) -> Result<Option<String>, TaskError> {
        let (observer, question) = (self.observer.clone(), self.mask(&question));
        let asking = tokio::task::spawn_blocking(move || observer.ask(&question, echo));
        self.unless_stopped(asking).await?.map_err(TaskError::new)
    }

    pub(crate) fn pass_on_cache_warnings(&self) {
        for warning in self.state.fact_cache.take_warnings() {
            self.emit(Event::Warning(warning));
        }
    }

    pub(crate) fn pass_on_warnings(&self) {
        let warnings = [
            self.state.loader.take_warnings(),
            self.state.inventory.write().take_warnings(),
        ];
        warnings
            .concat()
            .into_iter()
            .for_each(|warning| self.emit(Event::Warning(warning)));
    }

    pub(crate) fn keep_secret(&self, more: &Secrets) {
        if !more.is_empty() {
            Arc::make_mut(&mut self.secrets.borrow_mut().0).extend(more);
        }
    }

    pub(crate) fn secrets(&self) -> Arc<Secrets> {
        let decrypted = self.state.loader.secrets();
        if !Arc::ptr_eq(&decrypted, &self.secrets.borrow().1) {
            self.keep_secret(&decrypted);
            self.secrets.borrow_mut().1 = decrypted;
        }
        self.secrets.borrow().0.clone()
    }
}
