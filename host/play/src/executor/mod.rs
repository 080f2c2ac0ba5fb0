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
use std::rc::Rc;
use std::sync::Arc;

use self::host_states::HostStates;
use self::send_ahead::Pipelines;
use crate::actions::Services;
use crate::check::Checker;
use crate::report::{Reporter, Summary};
use crate::variables::RunState;

/// Runs plays and single tasks, and knows how each host has fared.
pub(crate) struct PlaybookExecutor {
    pub services: Services,
    pub checker: Checker,
    state: Arc<RunState>,
    reporter: Rc<Reporter>,
    pipelines: RefCell<Pipelines>,
    host_states: RefCell<HostStates>,
    /// Whether the task that `start_at_task` names has come.
    pub has_reached_start: Cell<bool>,
}

impl PlaybookExecutor {
    pub fn new(services: Services, checker: Checker) -> PlaybookExecutor {
        PlaybookExecutor {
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

    fn pass_on_cache_warnings(&self) {
        (self.reporter).warn_all(self.state.fact_cache.take_warnings());
    }
}
