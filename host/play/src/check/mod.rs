//! What can be told of a playbook without running it.

mod approval;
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
use std::path::PathBuf;
use std::sync::Arc;

pub use self::outline::Outline;
use self::scan::Scan;
use crate::engine::Engine;
use crate::model::{Play, Playbook, Task};
use crate::report::Event;
use crate::resolve::Approvable;

/// What a [`Finding`] is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Topic {
    Module,
    Parameter,
    Filter,
    Test,
    Lookup,
    Other,
}

/// Something that fails if a run gets to it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Finding {
    pub topic: Topic,
    pub message: String,
    /// The file, and the line in it.
    pub place: Option<(PathBuf, usize)>,
    /// The Python file that has what is lacking, if one was found.
    pub plugin: Option<PathBuf>,
}

/// Tasks as they are written: each counts once, however often it is reached.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct TaskCounts {
    /// Those of components, and of the engine's actions.
    pub sandboxed: usize,
    pub python: usize,
    /// Those with a [`Finding`] in their module, keywords, arguments or template file.
    pub cannot_run: usize,
}

/// A module that is not built in, and where tasks call it.
#[derive(Clone)]
pub struct Need {
    pub name: String,
    pub digest: String,
    pub code: Approvable,
    /// One for each task.
    pub places: Vec<(PathBuf, usize)>,
}

/// All that [`Engine::assess`] can tell.
#[derive(Clone, Default)]
pub struct Assessment {
    /// In order.
    pub findings: Vec<Finding>,
    pub tasks: TaskCounts,
    /// By name.
    pub needs: Vec<Need>,
    /// The includes and `action`s of which only a run can tell what they name.
    pub unfollowed: BTreeSet<(PathBuf, usize)>,
}

impl Engine {
    /// Keeps lookups from starting programs. Call it before loading a playbook that is only checked.
    pub fn forbid_programs(&self) {
        self.state.templar.forbid_programs();
    }

    /// The modules and parameters that wexec lacks, in order. Literal includes are followed.
    pub fn lacking_modules(&self, playbook: &Playbook) -> Vec<Finding> {
        let mut found = Scan::of(self, &playbook.plays, false).into_findings();
        found.retain(|finding| matches!(finding.topic, Topic::Module | Topic::Parameter));
        found
    }

    /// Those, and all that is wrong in templates, variables and includes. It reaches no host.
    pub fn scan(&self, playbook: &Playbook) -> Vec<Finding> {
        Scan::of(self, &playbook.plays, true).into_findings()
    }

    /// As [`Engine::scan`], with how the tasks would run.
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

    /// Tells the observer of something found, in order with the events of the run.
    pub fn warn(&self, message: String) {
        self.emit(Event::Warning(message));
    }

    /// Every task of the play, with its handlers and what its literal includes hold.
    pub(crate) fn known_tasks(&self, play: &Play) -> Vec<Arc<Task>> {
        let scan = Scan::of(self, [play], false);
        let own = (play.sections.iter()).flat_map(|steps| play.contributions.with_tasks_of(steps));
        (own.chain([play.setup.clone()]).chain(scan.included_tasks)).collect()
    }
}

fn literal<'t>(task: &'t Task, name: &str) -> Option<&'t str> {
    let value = task.arguments.get(name)?;
    value.as_str().filter(|_| !value.has_template())
}
