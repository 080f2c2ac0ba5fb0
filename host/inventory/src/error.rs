//! The reasons why an inventory cannot be loaded.

use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::sync::Arc;
use std::{fmt, io};

use wexec_vars::yaml::Span;

use crate::source::TIMEOUT_VARIABLE;

type Cause = Box<dyn std::error::Error + Send + Sync>;

/// The reason why an inventory could not be loaded, or added to.
#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    /// This source does not exist.
    #[error("there is no inventory file {0}; for a single host, add a comma: -i {0},")]
    Missing(String),
    /// A file or folder cannot be read.
    #[error("cannot read the inventory {}: {}", .0.display(), .1)]
    Unreadable(PathBuf, #[source] io::Error),
    /// A source is wrong at this place.
    #[error("{0}: {1}")]
    Syntax(Location, #[source] Problem),
    /// This script failed, or its answer is wrong.
    #[error("the inventory script {} {}", .0.display(), .1)]
    Script(PathBuf, #[source] ScriptError),
    /// The plugin that this file names failed.
    #[error("in the inventory {}: {}", .0.display(), .1)]
    Plugin(PathBuf, #[source] Cause),
    /// The plugin that this file names, and whose name is given, gave a wrong answer.
    #[error("in the inventory {}: {} {}", .0.display(), .1, .2)]
    PluginAnswer(PathBuf, String, #[source] ScriptError),
    /// A vars plugin failed, as the message says.
    #[error("{0}")]
    VarsPlugin(String),
    /// There is no source, and the configuration requires one.
    #[error("there is no inventory, and the setting unparsed_is_failed is on; give one with -i")]
    NoSource,
    /// A list of hosts that commas part is wrong.
    #[error("in the list of hosts, {0}")]
    List(#[source] Problem),
    /// A host or a group cannot be added during a run.
    #[error(transparent)]
    Addition(Problem),
    /// A YAML file or a vault cannot be opened.
    #[error(transparent)]
    File(#[from] Arc<wexec_vars::LoadError>),
}

/// The place of a [`Problem`], as exactly as the kind of source tells it.
#[derive(Debug)]
pub enum Location {
    /// A whole source.
    Source(PathBuf),
    /// A line of an INI file.
    Line(PathBuf, usize),
    /// A node of a YAML file.
    Node(Span),
}

/// A mistake in the hosts and groups that a source describes.
#[derive(Debug, thiserror::Error)]
pub enum Problem {
    /// The text breaks the rules of its format, as the message says.
    #[error("{0}")]
    Malformed(String),
    /// The port of this address is not a valid number.
    #[error("'{0}' needs a port from 1 to 65535 after the colon")]
    Port(String),
    /// This address has a wrong range.
    #[error("'{0}': {1}")]
    Range(String, #[source] Box<Problem>),
    /// This group is named, and has no section.
    #[error("there is no group '{0}'; add a [{0}] section")]
    UndefinedGroup(String),
    /// This group is among its own descendants.
    #[error("the group '{0}' would contain itself")]
    Loop(Arc<str>),
    /// The configuration does not enable this plugin, which the source needs.
    #[error("the setting enable_plugins lacks {0}; add it, or leave out this source")]
    DisabledPlugin(String),
    /// The source names this plugin, which does not exist.
    #[error("there is no inventory plugin '{0}'; install its collection, and Ansible to run it")]
    UnknownPlugin(String),
    /// A script's answer holds a vault that cannot be read.
    #[error(transparent)]
    Vault(Box<wexec_vars::LoadError>),
}

/// The way in which a script failed, or in which its answer or a plugin's is wrong. Each message
/// follows the name of the source. A first text is the flags that the script was run with, unless
/// the variant says otherwise.
#[derive(Debug, thiserror::Error)]
pub enum ScriptError {
    /// The environment sets a time limit that is no number.
    #[error("needs a number of seconds in {TIMEOUT_VARIABLE}")]
    BadTimeout,
    /// The script cannot be started.
    #[error("cannot be started: {0}; check its #! line")]
    Start(#[source] io::Error),
    /// The script took more than these seconds.
    #[error("did not answer {0} within {1} s; {TIMEOUT_VARIABLE} sets that limit")]
    TimedOut(String, u32),
    /// The script's answer could not be read.
    #[error("did not answer {0}: {1}")]
    NoAnswer(String, #[source] io::Error),
    /// The script ended with this status and this standard error.
    #[error("failed on {} ({}){}", .0, .1, format!("\n{}", .2).trim_end())]
    Failed(String, ExitStatus, String),
    /// The answer is not JSON.
    #[error("did not answer {0} with JSON: {1}")]
    NotJson(String, #[source] Cause),
    /// The answer lacks this shape.
    #[error("must give {0}")]
    Shape(&'static str),
    /// The `group` or `host` of this name is wrong.
    #[error("gave a wrong {0} '{1}': {2}")]
    Entry(&'static str, String, #[source] Problem),
    /// The groups form a loop.
    #[error("gave a loop: {0}")]
    Loop(#[source] Problem),
}

impl LoadError {
    /// Whether a file was read and is wrong.
    pub fn is_syntax(&self) -> bool {
        matches!(self, Self::Syntax(..)) || matches!(self, Self::File(error) if error.is_syntax())
    }

    pub(crate) fn at_node(span: &Span, problem: impl Into<Problem>) -> Self {
        Self::Syntax(Location::Node(span.clone()), problem.into())
    }

    pub(crate) fn unreadable(path: &Path) -> impl Fn(io::Error) -> Self {
        |reason| Self::Unreadable(path.into(), reason)
    }
}

impl From<wexec_vars::LoadError> for LoadError {
    fn from(error: wexec_vars::LoadError) -> Self {
        Self::File(error.into())
    }
}

impl From<&str> for Problem {
    fn from(message: &str) -> Self {
        Self::Malformed(message.into())
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Source(path) => write!(f, "{}", path.display()),
            Self::Line(path, line) => write!(f, "{}:{line}", path.display()),
            Self::Node(span) => write!(f, "{span}"),
        }
    }
}

/// Makes a [`Problem::Malformed`] from the arguments of `format!`.
macro_rules! malformed {
    ($($message:tt)*) => { $crate::Problem::Malformed(format!($($message)*)) };
}
pub(crate) use malformed;
