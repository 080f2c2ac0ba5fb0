//! Something that keeps a task from running, as the checks note it.

use std::path::PathBuf;

use wexec_template::Unsupported;
use wexec_vars::yaml::Span;

use super::plugins::Named;
use crate::model::Task;

/// A file, and a line in it.
pub(super) type Line = Option<(PathBuf, usize)>;

pub(super) fn line_of(place: Option<&Span>) -> Line {
    place.map(|place| (place.path().to_owned(), place.line()))
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Blocker {
    pub message: String,
    pub line: Line,
    /// The Python plugin that is lacking, or lacks approval.
    pub plugin: Option<Named>,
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
        if lacking.kind == Unsupported::ARGUMENT {
            return Blocker::of(lacking, line);
        }
        Blocker::in_plugin((lacking.kind, lacking.name.clone()), lacking, line)
    }

    pub fn in_action(message: impl ToString, task: &Task) -> Blocker {
        Blocker::of(message, line_of(task.place()))
    }

    pub fn in_plugin(plugin: Named, message: impl ToString, line: Line) -> Blocker {
        let plugin = Some(plugin);
        Blocker {
            plugin,
            ..Blocker::of(message, line)
        }
    }
}
