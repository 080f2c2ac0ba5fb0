//! The checks that need no host: syntax checks, listings, and the refusals before a run.

mod approval;
mod assessment;
mod blocker;
mod certain;
mod includes;
mod inventory;
mod known;
mod mime;
mod outline;
mod plugins;
mod preflight;
mod scan;
mod slicing;
mod templates;
mod why;

use std::cell::Cell;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use wexec_client::Approver;
use wexec_inventory::Inventory;
use wexec_vars::Loader;

pub use self::assessment::{Assessment, Need, TaskCounts};
pub use self::outline::Outline;
use self::scan::Scan;
pub use self::why::Explanation;
use crate::actions::ActionRegistry;
use crate::connection::Lookups;
use crate::load::Reader;
use crate::model::{Action, Error, Play, Playbook, Settings, Task, TaskError, plain_text};
use crate::plugins::Helper;
use crate::report::{Event, Observer, Reporter};
use crate::resolve::{ModuleProvider, Resolver};
use crate::variables::RunState;

/// What a [`Finding`] is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Topic {
    /// A module or action.
    Module,
    /// A parameter, or its value.
    Parameter,
    /// A filter.
    Filter,
    /// A test.
    Test,
    /// A lookup.
    Lookup,
    /// Anything else, such as a keyword or a missing file.
    Other,
}

/// Something that fails if a run gets to it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Finding {
    /// What it is about.
    pub topic: Topic,
    /// What is wrong, with secrets masked.
    pub message: String,
    /// The file, and the line in it.
    pub place: Option<(PathBuf, usize)>,
    /// The Python plugin that cannot run, if that is what is wrong.
    pub plugin: Option<PathBuf>,
}

impl Topic {
    /// Returns the topic of a kind of plugin.
    fn of(kind: &str) -> Topic {
        match kind {
            "action" => Topic::Module,
            "filter" => Topic::Filter,
            "test" => Topic::Test,
            "lookup" => Topic::Lookup,
            _ => Topic::Other,
        }
    }
}

/// Reads playbooks and looks for what would fail in them. It reaches no host.
pub struct Checker {
    pub(crate) reader: Reader,
    pub(crate) state: Arc<RunState>,
    pub(crate) resolver: Rc<Resolver>,
    pub(crate) reporter: Arc<Reporter>,
    /// The number of vars plugins when the inventory was last told of them.
    vars_plugins: Cell<Option<usize>>,
}

/// An observer that hands warnings, and what plugins print, to a function. It drops all else.
pub(crate) struct Warnings<F>(pub F);

impl<F: Fn(String) + Send + Sync> Observer for Warnings<F> {
    fn observe(&self, event: Event) {
        if let Event::Warning(message) | Event::Notice(message) = event {
            self.0(message);
        }
    }
}

impl Checker {
    /// Makes a checker that knows no hosts. [`Engine::checker`](crate::Engine::checker) gives one
    /// that knows those of a run.
    pub fn new(
        modules: impl ModuleProvider + 'static,
        loader: Arc<Loader>,
        settings: Settings,
        on_warning: impl Fn(String) + Send + Sync + 'static,
    ) -> Result<Checker, Error> {
        let (inventory, observer) = (
            Inventory::load(&[], &loader)?,
            Arc::new(Warnings(on_warning)),
        );
        Ok(Checker::of_run(
            Box::new(modules),
            None,
            inventory,
            loader,
            settings,
            observer,
        ))
    }

    pub(crate) fn of_run(
        modules: Box<dyn ModuleProvider>,
        approver: Option<Arc<dyn Approver>>,
        inventory: Inventory,
        loader: Arc<Loader>,
        settings: Settings,
        observer: Arc<dyn Observer>,
    ) -> Checker {
        let resolver = Rc::new(Resolver::new(
            ActionRegistry::built_in().specs,
            modules,
            &settings,
        ));
        let reporter = Arc::new(Reporter::new(observer, loader.clone()));
        let helper = Helper::new(
            resolver.index.clone(),
            &settings,
            approver,
            loader.clone(),
            reporter.clone(),
        );
        let state = Arc::new(RunState::new(settings, inventory, loader, helper));
        Lookups::serve(&state);
        let reader = Reader {
            state: state.clone(),
            resolver: resolver.clone(),
            reporter: reporter.clone(),
        };
        Checker {
            reader,
            state,
            resolver,
            reporter,
            vars_plugins: Cell::default(),
        }
    }

    /// Reads a playbook, and all that it imports. `path` may also be the full name of a collection's.
    pub fn load(&self, path: &Path) -> Result<Playbook, Error> {
        let playbook = self.reader.playbook(path)?;
        // A check goes on, and lists them with all else.
        if playbook.missing_roles.is_empty() || !self.state.templar.may_start_programs() {
            return Ok(playbook);
        }
        let all = Vec::from_iter(playbook.missing_roles.iter().map(TaskError::to_string));
        Err(Error::Missing(TaskError::new(all.join("\n"))))
    }

    /// Keeps lookups from starting programs. Call it before loading a playbook that is only checked.
    pub fn forbid_programs(&self) {
        self.state.templar.forbid_programs();
    }

    /// Returns the modules and parameters that wexec lacks, in order. Literal includes are
    /// followed.
    pub fn unsupported_modules(&self, playbook: &Playbook) -> Vec<Finding> {
        let mut found = Scan::of(self, &playbook.plays, false).into_findings();
        found.retain(|finding| matches!(finding.topic, Topic::Module | Topic::Parameter));
        found
    }

    /// Passes on a warning, masked and in order with the events of the run.
    pub fn warn(&self, message: String) {
        self.reporter.warn(message);
    }

    /// Returns the text without any secret that has been met so far.
    pub fn mask(&self, text: &str) -> String {
        self.reporter.mask(text)
    }

    /// Returns every task of the play, with its handlers and what its literal includes hold.
    pub(crate) fn known_tasks(&self, play: &Play) -> Vec<Arc<Task>> {
        let scan = Scan::of(self, [play], false);
        [play.tasks(), vec![play.setup.clone()], scan.included_tasks].concat()
    }
}

/// Returns the module that a task's `use` spells out, if it hands the task over to one.
fn chosen_module(task: &Task, resolver: &Resolver) -> Option<Action> {
    let name = literal(task, "use").filter(|name| *name != "auto")?;
    (!task.spec().hands_over_to.is_empty()).then(|| resolver.module(name, &[]))
}

/// Returns an argument that is plain text.
fn literal<'t>(task: &'t Task, name: &str) -> Option<&'t str> {
    plain_text(task.arguments.get(name)?)
}
