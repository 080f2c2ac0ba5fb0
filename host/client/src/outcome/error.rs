//! What can go wrong, each as one sentence.

use wexec_manifest::ArgError;

use super::{ApprovalError, ModuleError, Report};
use crate::support::{Cause, excerpt};

/// Why a call did not succeed. [`Error::kind`] sorts the causes into four.
///
/// A module that runs and fails gives a [`Report`], which only [`Report::into_result`] makes an error.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The host was not reached, so the call was not sent.
    #[error(transparent)]
    Unreachable(#[from] ConnectError),
    /// The call was sent and no answer came. It may have run in whole or in part, and is never
    /// sent again.
    #[error("outcome unknown: {0}")]
    OutcomeUnknown(#[source] Cause),
    /// The target would not change user, so the call was not sent. The host itself was reached.
    #[error("cannot become {}: {source}", user.escape_debug())]
    Become {
        /// The user to become.
        user: String,
        /// What went wrong.
        source: Cause,
    },
    /// The controller could not prepare the call.
    #[error(transparent)]
    Failed(#[from] CallError),
    /// The module is not approved. The call was not sent, and caused no login.
    #[error(transparent)]
    Unapproved(#[from] ApprovalError),
    /// The module ran and failed, or was [denied](Report::denied).
    #[error("{}", excerpt(.0.message().unwrap_or("the module failed")))]
    Reported(Box<Report>),
    /// The module could not be loaded.
    #[error(transparent)]
    Module(#[from] ModuleError),
    /// The arguments do not fit the module.
    #[error(transparent)]
    Arguments(#[from] ArgError),
}

/// What an [`Error`] means for an engine.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum ErrorKind {
    /// The module failed, or the call could not be made as it was given.
    Failed,
    /// The module asked for more than its grants, it is not approved, or the target would not
    /// change user.
    Denied,
    /// There was no connection, or no login. The call was not sent, so it is safe to try again.
    Unreachable,
    /// The call was sent and no answer came. It may have run in whole or in part.
    OutcomeUnknown,
}

impl Error {
    /// Returns whether the call failed, was denied, was not sent, or may have run.
    pub fn kind(&self) -> ErrorKind {
        match self {
            Error::Unreachable(_) => ErrorKind::Unreachable,
            Error::OutcomeUnknown(_) => ErrorKind::OutcomeUnknown,
            Error::Reported(report) if report.denied => ErrorKind::Denied,
            Error::Become { .. }
            | Error::Unapproved(ApprovalError::Refused { .. })
            | Error::Module(ModuleError::Unsigned { .. }) => ErrorKind::Denied,
            Error::Failed(_)
            | Error::Unapproved(ApprovalError::Lock(_))
            | Error::Reported(_)
            | Error::Module(_)
            | Error::Arguments(_) => ErrorKind::Failed,
        }
    }

    /// Returns the report of a module that ran and failed, with keys such as `rc` and `stderr`.
    pub fn report(&self) -> Option<&Report> {
        match self {
            Error::Reported(report) => Some(report),
            _ => None,
        }
    }
}

/// Why a host was not reached.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ConnectError {
    /// The SSH login failed, or would start no command.
    #[error("{0}")]
    Ssh(#[source] Cause),
    /// No agent could be started behind the route's login or transport.
    #[error("cannot start the agent on {host}: {source}")]
    Agent {
        /// The host of the login, or the name of the transport.
        host: String,
        /// What went wrong.
        source: Cause,
    },
    /// No agent could be started on the controller.
    #[error("cannot start the local agent: {0}")]
    LocalAgent(#[source] Cause),
    /// A step into a container failed.
    #[error("cannot enter the {runtime} container {} on {host}: {source}", name.escape_debug())]
    Container {
        /// `LXC`, `docker` or `podman`.
        runtime: String,
        /// The container's name.
        name: String,
        /// The machine that it is on.
        host: String,
        /// What went wrong.
        source: Cause,
    },
    /// The connection ended before the call was sent.
    #[error("{0}")]
    Lost(#[source] Cause),
}

/// Why the controller could not make a call.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CallError {
    /// The named module's arguments, or the controller's files that they name, cannot be sent.
    #[error("{0}: {1}")]
    Prepare(String, #[source] Cause),
    /// The named module could not be loaded into this process.
    #[error("cannot load {0}: {1}")]
    Load(String, #[source] Cause),
    /// A bundle could not be compiled.
    #[error("cannot compile: {0}")]
    Compile(#[source] Cause),
    /// A call could not be run in this process.
    #[error("{}", &**.0)]
    InProcess(#[source] Cause),
    /// One of a queue's calls is a job.
    #[error("a job cannot be queued")]
    QueuedJob,
    /// A fan-out may work on no host at a time.
    #[error("the bound of a fan-out is 0; give 1 or more")]
    ZeroBound,
}
