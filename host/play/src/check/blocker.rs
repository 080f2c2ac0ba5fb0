//! Something that keeps a task from running, as the checks note it.

use std::path::PathBuf;

use wexec_template::Unsupported;
use wexec_vars::yaml::Span;

use super::plugins::Plugins;
use crate::model::Task;

/// A file, and a line in it.
pub(super) type Line = Option<(PathBuf, usize)>;

pub(super) fn line_of(place: Option<&Span>) -> Line {
    place.map(|place| (place.path().to_owned(), place.line()))
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Blocker {
    message: String,
    pub line: Line,
    /// The kind and name of the Python plugin that would explain it.
    plugin: Option<(&'static str, String)>,
}

impl Blocker {
    pub fn of(message: impl ToString, line: Line) -> Blocker {
        Blocker {
            message: message.to_string(),
            line,
            plugin: None,
        }
    }

    pub fn in_template(lacking: Unsupported, line: Line) -> Blocker {
        let mut blocker = Blocker::of(&lacking, line);
        blocker.plugin = Some((lacking.kind, lacking.name));
        blocker
    }

    pub fn in_action(message: impl ToString, task: &Task) -> Blocker {
        let mut blocker = Blocker::of(message, line_of(task.place()));
        blocker.plugin = Some(("action", task.action_name.to_string()));
        blocker
    }

    /// Returns the message, and the plugin's file if one explains it. Call this when all is read,
    /// since any role may hold the plugins of another.
    pub fn explain(&self, plugins: &mut Plugins) -> (String, Option<PathBuf>) {
        let explained = (self.plugin.as_ref()).and_then(|(kind, name)| plugins.explain(kind, name));
        explained.unwrap_or_else(|| (self.message.clone(), None))
    }
}
