//! Running plays: their batches of hosts, their steps, and each task on each host.

mod batch;
mod blocks;
mod handlers;
mod host_states;
mod hosts;
mod include;
mod loops;
mod meta;
mod play;
mod recovery;
mod results;
mod send_ahead;
mod task;
mod updates;
mod vars_files;

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use wexec_inventory::Inventory;

use self::host_states::HostStates;
use self::send_ahead::Pipelines;
use crate::actions::Services;
use crate::check::Checker;
use crate::model::{Error, Task};
use crate::plugins::Callbacks;
use crate::report::{Event, Reporter, Summary};
use crate::variables::RunState;

/// Runs plays and single tasks, and knows how each host has fared.
pub(crate) struct PlaybookExecutor {
    pub services: Services,
    pub checker: Checker,
    pub callbacks: Callbacks,
    /// Reads the inventory's sources anew.
    load_inventory: Box<dyn Fn() -> Result<Inventory, Error>>,
    /// The name of the play that is running.
    play_name: RefCell<Option<Arc<str>>>,
    /// Whether the operator is still asked before each task.
    is_stepping: Cell<bool>,
    state: Arc<RunState>,
    reporter: Arc<Reporter>,
    pipelines: RefCell<Pipelines>,
    host_states: RefCell<HostStates>,
    /// Whether the task that `start_at_task` names has come.
    pub has_reached_start: Cell<bool>,
}

impl PlaybookExecutor {
    pub fn new(
        services: Services,
        checker: Checker,
        load_inventory: impl Fn() -> Result<Inventory, Error> + 'static,
    ) -> PlaybookExecutor {
        PlaybookExecutor {
            load_inventory: Box::new(load_inventory),
            play_name: RefCell::default(),
            is_stepping: Cell::new(services.state.settings.step),
            callbacks: Callbacks::new(services.state.helper.clone()),
            state: services.state.clone(),
            reporter: services.reporter.clone(),
            pipelines: RefCell::default(),
            host_states: RefCell::default(),
            has_reached_start: Cell::new(false),
            services,
            checker,
        }
    }

    pub fn summary(&self) -> Summary {
        self.host_states.borrow().summary(&self.state)
    }

    pub fn is_stopped(&self) -> bool {
        self.services.stop.is_raised()
    }

    /// Returns whether the operator lets a task run, if they are asked at all.
    async fn takes_step(&self, task: &Task) -> Result<bool, Error> {
        if !self.is_stepping.get() {
            return Ok(true);
        }
        let title = self.reporter.mask(&task.title(task.keywords.name.as_ref()));
        let question = format!("Perform task: TASK: {title} (N)o/(y)es/(c)ontinue: ");
        let observer = self.reporter.observer.clone();
        let asking = tokio::task::spawn_blocking(move || observer.ask_step(&question));
        let Ok(answer) = self.services.stop.unless_raised(asking).await else {
            return Ok(false);
        };
        let nobody =
            || Error::Arguments(task.error("--step has had no answer; run it on a terminal"));
        let answer = answer
            .ok()
            .flatten()
            .ok_or_else(nobody)?
            .trim()
            .to_lowercase();
        self.is_stepping.set(!matches!(&*answer, "c" | "continue"));
        Ok(matches!(&*answer, "y" | "yes" | "c" | "continue"))
    }

    /// Tells the callback plugins and the observer.
    fn emit(&self, event: Event) {
        self.callbacks.observe(&event);
        self.reporter.emit(event);
    }

    fn pass_on_cache_warnings(&self) {
        (self.reporter).warn_all(self.state.fact_cache.take_warnings());
    }
}
