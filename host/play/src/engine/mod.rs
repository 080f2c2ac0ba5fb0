//! The public face of the crate.

mod constructed;
mod library;
mod sources;

use std::cell::RefCell;
use std::sync::Arc;

use serde_json::json;
use wexec_client::Client;
use wexec_inventory::{HostId, Inventory};
use wexec_vars::{Loader, Value};

pub use self::library::Library;
pub use self::sources::InventoryPlugins;
use crate::actions::{ActionRegistry, Services};
use crate::check::Checker;
use crate::connection::{ClientDispatcher, Dispatcher, Slots, StopSignal};
use crate::executor::PlaybookExecutor;
use crate::model::{Action, Control, Error, Playbook, Settings, Task, TaskError, is_among};
use crate::report::{Event, Observer, Summary};
use crate::variables::TaskVars;

/// Runs playbooks and tasks on the hosts of an inventory. It stays on the thread that made it.
pub struct Engine {
    executor: PlaybookExecutor,
}

impl Engine {
    /// Makes an engine for one run. `loader` reads its files and opens its vaults.
    pub fn new(
        client: Client,
        inventory: Inventory,
        loader: Arc<Loader>,
        settings: Settings,
        observer: Arc<dyn Observer>,
    ) -> Engine {
        let (modules, approver) = (Box::new(client.clone()), client.approver());
        let checker = Checker::of_run(modules, approver, inventory, loader, settings, observer);
        let services = Services {
            client,
            dispatcher: Box::new(ClientDispatcher),
            state: checker.state.clone(),
            resolver: checker.resolver.clone(),
            reporter: checker.reporter.clone(),
            plugins: ActionRegistry::built_in(),
            slots: Slots::new(checker.state.settings.forks),
            stop: StopSignal::default(),
            unread_mime_types: RefCell::default(),
        };
        let (state, observer) = (checker.state.clone(), checker.reporter.observer.clone());
        let approver = services.client.approver();
        let load_inventory = move || {
            let settings = Settings {
                flush_cache: true,
                ..state.settings.clone()
            };
            let (observer, loader) = (observer.clone(), &state.loader);
            let on_warning = move |text| observer.observe(Event::Warning(text));
            let plugins =
                InventoryPlugins::new(loader.clone(), approver.clone(), settings, on_warning);
            let (config, sources) = (&state.settings.config, &state.settings.inventory_sources);
            Ok(Inventory::load_with(
                &config.inventory_config,
                sources,
                loader,
                &plugins,
            )?)
        };
        let executor = PlaybookExecutor::new(services, checker, load_inventory);
        Engine { executor }
    }

    /// Has `dispatcher` make the logins and calls in place of the client.
    pub fn with_dispatcher(mut self, dispatcher: impl Dispatcher + 'static) -> Engine {
        self.executor.services.dispatcher = Box::new(dispatcher);
        self
    }

    /// Returns what loads and checks the playbooks of this run.
    pub fn checker(&self) -> &Checker {
        &self.executor.checker
    }

    /// Runs each play in turn. Returns false if failures, or an interrupt, have ended the run.
    pub async fn play(&self, playbook: &Playbook) -> Result<bool, Error> {
        self.executor.play(playbook).await
    }

    /// Makes a task from a module's name or path, and arguments as `key=value` text or a JSON object.
    pub fn task(&self, module: &str, arguments: &str) -> Result<Task, Error> {
        let action = match self.checker().resolver.action(module, &[]) {
            Action::Unsupported(error) => return Err(error.into()),
            found => found,
        };
        let mut task = Task::new(module, action, Default::default(), Arc::default());
        task.add_command_line(arguments).map_err(Error::Arguments)?;
        Ok(task)
    }

    /// Returns a playbook of this one task, if it is an include or an import, which only a play can
    /// carry out.
    pub fn as_playbook(&self, task: &Task, pattern: &str) -> Result<Option<Playbook>, Error> {
        if matches!(task.spec().control, None | Some(Control::Meta)) {
            return Ok(None);
        }
        let state = &self.checker().state;
        let path = state
            .settings
            .folder
            .as_deref()
            .unwrap_or(".".as_ref())
            .join("(command line)");
        let tasks =
            json!([{&*task.action_name: Value::from(task.arguments.unrendered()).to_json()}]);
        let plays = json!([{"hosts": pattern, "gather_facts": false, "tasks": tasks}]);
        let node = state.loader.parse_node(&plays.to_string(), &path)?;
        let playbook = self
            .checker()
            .reader
            .plays(&path, &node, &Default::default())?;
        match playbook.missing_roles.first() {
            Some(missing) => Err(Error::Missing(missing.clone())),
            None => Ok(Some(playbook)),
        }
    }

    /// Runs one task on each host. Unless its arguments are templates, a mistake in them and a lack
    /// of approval are errors before any login.
    pub async fn run(&self, task: Task, hosts: &[HostId]) -> Result<(), Error> {
        let services = &self.executor.services;
        let state = &services.state;
        state.set_playbook_dir(state.settings.folder.as_deref().unwrap_or(".".as_ref()));
        if let Action::Module(module, spec) = &task.action {
            if !task.arguments.has_template() {
                let mut given = task.arguments.unrendered();
                given.retain(|name, _| !is_among(spec.own_parameters, name));
                let json = given
                    .iter()
                    .map(|(name, it)| (name.to_string(), it.to_json()));
                let call = module.call(json.collect()).map_err(TaskError::caused_by);
                let call = call.map_err(Error::Arguments)?;
                if !hosts.is_empty() {
                    let approval = services.stop.unless_raised(services.client.approve(&call));
                    approval.await.unwrap_or(Ok(()))?;
                }
            }
            services.client.warm_up([module.clone()]);
        }
        if hosts.is_empty() {
            return Ok(());
        }
        if let Action::Python(module) = &task.action {
            services.approved(module).await?;
        }
        if let Action::PythonPlugin(name, _) = &task.action {
            state
                .helper
                .require("action", name)
                .map_err(Error::Unsupported)?;
        }
        let variables = |host| Ok(TaskVars::of_run(state).for_host(host));
        (self.executor.run_on_hosts(&task, hosts, &variables, None)).await?;
        Ok(())
    }

    /// Settles, before any host is touched, the approval of the Python that these playbooks are
    /// sure to reach, and warns of the rest. Each task insists on its approval in any case.
    pub async fn approve_python(&self, playbooks: &[Playbook]) -> Result<(), Error> {
        let services = &self.executor.services;
        (self.checker().settle_python_approval(services, playbooks)).await
    }

    /// Lets each `stat` skip `file` if nothing in these playbooks can read the MIME type. They must
    /// be all that the engine is going to play.
    pub fn skip_unread_mime_types(&self, playbooks: &[Playbook]) {
        let plays = Vec::from_iter(playbooks.iter().flat_map(|playbook| &playbook.plays));
        let unread = self.checker().unread_mime_types(&plays).unwrap_or_default();
        (self.executor.services.unread_mime_types).replace(Some(unread));
    }

    /// Returns, for each play, the hosts that its pattern, the limit and the slice select now.
    pub fn hosts_by_play(&self, playbook: &Playbook) -> Result<Vec<Vec<Arc<str>>>, Error> {
        let name = |host: &HostId| self.checker().state.name(*host);
        let names = |play| Ok(self.executor.hosts_of(play)?.iter().map(name).collect());
        playbook.plays.iter().map(names).collect()
    }

    /// Returns the name in `start_at_task`, if every host went to the end without meeting that task.
    pub fn missed_start(&self) -> Option<&str> {
        if self.executor.has_reached_start.get() || self.executor.is_stopped() {
            return None;
        }
        self.checker().state.settings.start_at_task.as_deref()
    }

    /// Returns a function that makes the engine start nothing new; calls under way run to their end.
    /// Another thread can call it, since a lookup may be blocking this one.
    pub fn stopper(&self) -> impl Fn() + Send + use<> {
        let stop = self.executor.services.stop.clone();
        move || stop.raise()
    }

    /// Starts the callback plugins, and returns whether one of them shows the run. What it prints
    /// comes as [`Event::Notice`](crate::Event). The first playbook starts them otherwise.
    pub fn start_callbacks(&self) -> bool {
        let callbacks = &self.executor.callbacks;
        callbacks.start(&self.checker().state.settings.config);
        callbacks.has_stdout_plugin.get()
    }

    /// Gives the recap to the callback plugins, after the last playbook.
    pub fn finish_callbacks(&self) {
        self.executor.callbacks.finish(&self.summary());
    }

    /// Returns what has happened so far.
    pub fn summary(&self) -> Summary {
        self.executor.summary()
    }
}
