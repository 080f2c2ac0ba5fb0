//! Why a task, or a part of a playbook, could not be read or carried out.

use std::fmt;
use std::sync::Arc;

use wexec_client::ModuleError;
use wexec_vars::yaml::Span;

/// The result of work for a task, unless another error is named.
pub(crate) type Result<T, E = TaskError> = std::result::Result<T, E>;

/// What a [`TaskError`] means for the host and the run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum TaskErrorKind {
    /// An ordinary failure. There is no result, so `failed_when` and `until` are not asked.
    Failed,
    /// The module would have failed for its arguments, so `failed_when` and `until` judge it.
    WrongArgument,
    /// wexec cannot do the task. Neither `ignore_errors` nor `rescue` may hide that.
    Unsupported,
    /// A tag or the name in an import cannot be rendered while the playbook is being read.
    NeedsHost,
    /// The call was not sent, since the host could not be reached.
    Unreachable,
    /// The call was sent, and no answer came.
    OutcomeUnknown,
    /// The run was interrupted before the task began.
    NotStarted,
}

/// Why a task has no result, or why a part of a playbook is wrong. It is displayed with its place.
#[derive(Debug, Clone)]
pub struct TaskError {
    /// What the error means for the host and the run.
    pub kind: TaskErrorKind,
    message: String,
    place: Option<Span>,
    source: Option<Arc<dyn std::error::Error + Send + Sync>>,
    hides_excerpts: bool,
}

/// Returns early with an ordinary failure, whose message is formatted from the arguments.
macro_rules! fail {
    ($($message:tt)*) => { return Err(TaskError::new(format!($($message)*))) };
}
pub(crate) use fail;

impl TaskError {
    pub(crate) fn new(message: impl Into<String>) -> TaskError {
        TaskError {
            kind: TaskErrorKind::Failed,
            message: message.into(),
            place: None,
            source: None,
            hides_excerpts: false,
        }
    }

    /// Makes an ordinary failure that has the message of `source`, and keeps it.
    pub(crate) fn caused_by(source: impl std::error::Error + Send + Sync + 'static) -> TaskError {
        let mut error = TaskError::new(source.to_string());
        error.source = Some(Arc::new(source));
        error
    }

    pub(crate) fn unsupported(message: impl Into<String>) -> TaskError {
        TaskError::new(message).with_kind(TaskErrorKind::Unsupported)
    }

    pub(crate) fn not_started() -> TaskError {
        TaskError::new("the run was interrupted").with_kind(TaskErrorKind::NotStarted)
    }

    pub(crate) fn with_kind(self, kind: TaskErrorKind) -> TaskError {
        TaskError { kind, ..self }
    }

    /// Gives the error a place, unless it already has a more exact one.
    pub(crate) fn at(mut self, place: Option<&Span>) -> TaskError {
        self.place = self.place.or_else(|| place.cloned());
        self
    }

    /// Leaves the playbook's lines out when the error is displayed.
    pub(crate) fn without_excerpts(mut self) -> TaskError {
        self.hides_excerpts = true;
        self
    }

    /// Returns where in the playbook the error is, if that is known.
    pub fn place(&self) -> Option<&Span> {
        self.place.as_ref()
    }
}

impl fmt::Display for TaskError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = self.message.clone();
        if let Some(place) = &self.place {
            text += &format!("\n  at {place}\n{}", place.excerpt());
        }
        if self.kind == TaskErrorKind::NeedsHost {
            text += "\ntags and the names in an import are rendered before any host is known; for a host's variables, use an include";
        }
        if self.hides_excerpts {
            // The source's message may quote a file too, so every line is looked at.
            text = Vec::from_iter(text.lines().filter(|line| !is_excerpt(line))).join("\n");
        }
        f.write_str(&text)
    }
}

fn is_excerpt(line: &str) -> bool {
    let margin = |c: char| c == ' ' || c.is_ascii_digit();
    line.starts_with("  ") && line.trim_start_matches(margin).starts_with('|')
}

impl std::error::Error for TaskError {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(self.source.as_deref()?)
    }
}

impl From<wexec_template::Error> for TaskError {
    fn from(error: wexec_template::Error) -> TaskError {
        if error.is_unsupported() {
            return TaskError::caused_by(error).with_kind(TaskErrorKind::Unsupported);
        }
        TaskError::caused_by(error)
    }
}

impl From<ModuleError> for TaskError {
    fn from(error: ModuleError) -> TaskError {
        TaskError::caused_by(error).with_kind(TaskErrorKind::Unsupported)
    }
}

impl From<wexec_client::Error> for TaskError {
    fn from(error: wexec_client::Error) -> TaskError {
        let kind = match error {
            wexec_client::Error::Unreachable(_) => TaskErrorKind::Unreachable,
            wexec_client::Error::OutcomeUnknown(_) => TaskErrorKind::OutcomeUnknown,
            wexec_client::Error::Unapproved(_) => TaskErrorKind::Unsupported,
            _ => TaskErrorKind::Failed,
        };
        TaskError::caused_by(error).with_kind(kind)
    }
}
