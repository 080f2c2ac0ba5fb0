//! Which tasks `--tags`, `--skip-tags` and `--start-at-task` select.

use std::sync::Arc;

use wexec_vars::Value;

use super::playbook::{Play, Step};
use super::settings::Settings;
use super::task::Task;

impl Settings {
    pub(crate) fn selects(&self, tags: &[Arc<str>]) -> bool {
        let has = |tag: &str| match tags {
            [] => tag == "untagged",
            _ => tags.iter().any(|own| **own == *tag),
        };
        let names = |list: &[String], word: &str| list.iter().any(|tag| tag == word);
        let is_wanted = has("always")
            || self.tags.iter().any(|tag| has(tag))
            || !has("never")
                && (self.tags.is_empty()
                    || names(&self.tags, "all")
                    || names(&self.tags, "tagged") && !tags.is_empty());
        let is_skipped = if names(&self.skip_tags, "all") {
            !has("always") || names(&self.skip_tags, "always")
        } else {
            self.skip_tags.iter().any(|tag| has(tag))
                || names(&self.skip_tags, "tagged") && !tags.is_empty()
        };
        is_wanted && !is_skipped
    }

    /// Returns whether `--start-at-task` names the task, and the tags select it.
    pub(crate) fn is_start(&self, task: &Task) -> bool {
        let wanted = self.start_at_task.as_deref().unwrap_or_default();
        let pattern = glob::Pattern::new(wanted).ok();
        let matches = |name: String| name == wanted || pattern.iter().any(|it| it.matches(&name));
        let name = task.keywords.name.as_ref();
        self.selects(&task.scope.tags)
            && (name.map(Value::to_string).is_some_and(matches) || matches(task.title(name)))
    }

    /// Returns whether `--start-at-task` names a task of the play. It does not look into `rescue`.
    pub(crate) fn starts_in(&self, play: &Play) -> bool {
        play.sections.iter().any(|steps| self.starts_among(steps))
    }

    fn starts_among(&self, steps: &[Step]) -> bool {
        steps.iter().any(|step| match step {
            Step::Block(it) => self.starts_among(&it.body) || self.starts_among(&it.always),
            Step::Role(role) => self.starts_among(&role.steps),
            _ => step.task().is_some_and(|task| self.is_start(task)),
        })
    }
}
