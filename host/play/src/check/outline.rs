//! A playbook's plays, hosts and tasks, as they are listed.

use std::collections::BTreeSet;
use std::sync::Arc;

use wexec_vars::Value;

use super::Checker;
use crate::model::{Play, Playbook, Step};

/// A play as it is listed.
pub struct Outline {
    /// The play's name, as it was written.
    pub name: String,
    /// The patterns in its `hosts`.
    pub patterns: Vec<String>,
    /// The play's own tags.
    pub tags: BTreeSet<Arc<str>>,
    /// The name and tags of each task that the tags select, but for `rescue` and `always`.
    pub tasks: Vec<(String, BTreeSet<Arc<str>>)>,
}

impl Checker {
    /// Returns each play as `--list-tasks` and `--list-tags` show it.
    pub fn outline(&self, playbook: &Playbook) -> Vec<Outline> {
        let outline = |play: &Play| {
            let mask = |value: &Value| self.mask(&value.to_string());
            let patterns = Vec::from_iter(play.hosts.value.each().iter().map(mask));
            let mut outline = Outline {
                name: (play.name.as_ref()).map_or(patterns.join(","), |name| mask(&name.value)),
                patterns,
                tags: play.scope.tags.iter().cloned().collect(),
                tasks: Vec::new(),
            };
            for steps in &play.sections {
                self.list(steps, &mut outline);
            }
            outline
        };
        playbook.plays.iter().map(outline).collect()
    }

    fn list(&self, steps: &[Step], outline: &mut Outline) {
        for step in steps {
            match step {
                Step::Block(block) => self.list(&block.body, outline),
                Step::Role(role) => self.list(&role.steps, outline),
                Step::Task(task) | Step::Meta(task) | Step::Include(task, _) => {
                    if self.state.settings.selects(&task.scope.tags) {
                        let name = self.mask(&task.title(task.keywords.name.as_ref()));
                        let tags = task.scope.tags.iter().cloned().collect();
                        outline.tasks.push((name, tags));
                    }
                }
            }
        }
    }
}
