//! The checks that need no host: syntax checks, listings, and the refusals before a run.

mod approval;
mod blocker;
mod certain;
mod includes;
mod known;
mod mime;
mod outline;
mod plugins;
mod preflight;
mod scan;
mod slicing;
mod templates;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use wexec_inventory::Inventory;
use wexec_vars::Loader;

pub use self::outline::Outline;
pub(crate) use self::plugins::check_inventory_plugins;
use self::scan::Scan;
use crate::actions::ActionRegistry;
use crate::connection::Lookups;
use crate::load::Reader;
use crate::model::{Error, Play, Playbook, Settings, Task, plain_text};
use crate::report::{Event, Observer, Reporter};
use crate::resolve::{Approvable, ModuleProvider, Resolver};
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
    /// The Python plugin that provides what wexec lacks, if one was found.
    pub plugin: Option<PathBuf>,
}

/// Tasks as they are written: each counts once, however often it is reached.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct TaskCounts {
    /// The tasks that call a component or one of the engine's actions.
    pub sandboxed: usize,
    /// The tasks that call a Python module.
    pub python: usize,
    /// The tasks with a [`Finding`] in their module, keywords, arguments or template file.
    pub cannot_run: usize,
}

/// A module that is not built in, and where tasks call it.
#[derive(Clone)]
pub struct Need {
    /// The module's name.
    pub name: String,
    /// The digest of its code.
    pub digest: String,
    /// The code that is to be approved.
    pub code: Approvable,
    /// One for each task.
    pub places: Vec<(PathBuf, usize)>,
}

/// All that [`Checker::assess`] can tell.
#[derive(Clone, Default)]
pub struct Assessment {
    /// What would fail, sorted.
    pub findings: Vec<Finding>,
    /// How the tasks would run.
    pub tasks: TaskCounts,
    /// The modules that need approval, sorted by name.
    pub needs: Vec<Need>,
    /// The includes and `action`s whose names are known only during a run.
    pub unfollowed: BTreeSet<(PathBuf, usize)>,
}

/// Reads playbooks and looks for what would fail in them. It reaches no host.
pub struct Checker {
    pub(crate) reader: Reader,
    pub(crate) state: Arc<RunState>,
    pub(crate) resolver: Rc<Resolver>,
    pub(crate) reporter: Rc<Reporter>,
}

/// An observer that hands warnings to a function, and drops all other events.
struct Warnings<F>(F);

impl<F: Fn(String) + Send + Sync> Observer for Warnings<F> {
    fn observe(&self, event: Event) {
        if let Event::Warning(message) = event {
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
        let state = RunState::new(settings, Inventory::load(&[], &loader)?, loader);
        let observer = Arc::new(Warnings(on_warning));
        Ok(Checker::of_run(state, Box::new(modules), observer))
    }

    pub(crate) fn of_run(
        state: RunState,
        modules: Box<dyn ModuleProvider>,
        observer: Arc<dyn Observer>,
    ) -> Checker {
        let (state, specs) = (Arc::new(state), ActionRegistry::built_in().specs);
        Lookups::serve(&state);
        let resolver = Rc::new(Resolver::new(specs, modules, &state.settings));
        let reporter = Rc::new(Reporter::new(observer, state.loader.clone()));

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
        }
    }

    /// Reads a playbook, and all that it imports. `path` may also be the full name of a collection's.
    pub fn load(&self, path: &Path) -> Result<Playbook, Error> {
        self.reader.playbook(path)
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

    /// Returns all that is wrong in modules, templates, variables and includes, and how the tasks
    /// would run.
    pub fn assess(&self, playbooks: &[Playbook]) -> Assessment {
        let plays = playbooks.iter().flat_map(|playbook| &playbook.plays);
        let mut scan = Scan::of(self, plays, true);
        let (mut tasks, mut needs) = (TaskCounts::default(), BTreeMap::new());
        for ((path, line, _), seen) in std::mem::take(&mut scan.tasks) {
            let is_python = (seen.needs.values()).any(|code| matches!(code, Approvable::Python(_)));
            match seen.has_finding {
                true => tasks.cannot_run += 1,
                false if is_python => tasks.python += 1,
                false => tasks.sandboxed += 1,
            }
            for ((name, digest), code) in seen.needs {
                let need = needs.entry((name.clone(), digest.clone())).or_insert(Need {
                    name,
                    digest,
                    code,
                    places: Vec::new(),
                });
                need.places.push((path.clone(), line));
            }
        }
        Assessment {
            tasks,
            needs: needs.into_values().collect(),
            unfollowed: std::mem::take(&mut scan.unfollowed),
            findings: scan.into_findings(),
        }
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

/// Returns an argument that is plain text.
fn literal<'t>(task: &'t Task, name: &str) -> Option<&'t str> {
    plain_text(task.arguments.get(name)?)
}
