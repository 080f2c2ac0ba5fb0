//! A playbook's plays, hosts and tasks, as they are listed.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use crate::engine::Engine;
use crate::model::{Error, Play, Playbook, Step};

/// A play as it is listed.
pub struct Outline {
    /// As written.
    pub name: String,
    pub patterns: Vec<String>,
    pub tags: BTreeSet<Arc<str>>,
    /// The name and tags of each task that the tags select, but for `rescue` and `always`.
    pub tasks: Vec<(String, BTreeSet<Arc<str>>)>,
}

impl Playbook {
    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl Engine {
    pub fn outline(&self, playbook: &Playbook) -> Vec<Outline> {
        let outline = |play: &Play| {
            let patterns: Vec<_> = play
                .hosts
                .value
                .each()
                .iter()
                .map(|pattern| self.mask(&pattern.to_string()))
                .collect();
            let name = play.name.as_ref();
            let mut outline = Outline {
                name: name.map_or(patterns.join(","), |name| {
                    self.mask(&name.value.to_string())
                }),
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
                Step::Task(task) | Step::Include(task, _) => {
                    if self.state.settings.selects(&task.scope.tags) {
                        let name = self.mask(&task.title(task.keywords.name.as_ref()));
                        let tags = task.scope.tags.iter().cloned().collect();
                        outline.tasks.push((name, tags));
                    }
                }
            }
        }
    }

    /// For each play, the hosts that its pattern, the limit and the slice select now.
    pub fn hosts_by_play(&self, playbook: &Playbook) -> Result<Vec<Vec<Arc<str>>>, Error> {
        let names = |play| {
            let (_, hosts) = self.hosts_of(play, &self.enter(play, Default::default())?)?;
            Ok(hosts.iter().map(|host| self.state.name(*host)).collect())
        };
        playbook.plays.iter().map(names).collect()
    }

    /// The name in `start_at_task`, if every host went to the end without meeting that task.
    pub fn missed_start(&self) -> Option<&str> {
        let is_missed = !self.has_reached_start.get() && !self.is_stopped();
        (self.state.settings.start_at_task.as_deref()).filter(|_| is_missed)
    }
}
