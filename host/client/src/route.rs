//! How a host is reached.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use wexec_ssh::{Login, Password};

/// A login, or none, and then any number of steps inward. Routes share the connections of what
/// they have in common.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Route {
    pub(crate) login: Option<Login>,
    /// Where a route without a login starts.
    pub(crate) folder: Option<PathBuf>,
    pub(crate) steps: Vec<Step>,
}

impl Route {
    /// This machine, as this user.
    pub fn local() -> Route {
        Route {
            login: None,
            folder: None,
            steps: Vec::new(),
        }
    }

    /// As [`Route::local`], with relative paths and programs starting in `folder`. Unless that is
    /// the working folder, it needs [`serve_if_agent`](crate::serve_if_agent).
    pub fn local_in(folder: impl Into<PathBuf>) -> Route {
        Route {
            folder: Some(folder.into()),
            ..Route::local()
        }
    }

    pub fn ssh(login: Login) -> Route {
        Route {
            login: Some(login),
            ..Route::local()
        }
    }

    /// Goes on from where this route ends, as the user that it ends with.
    pub fn then(mut self, step: Step) -> Route {
        self.steps.push(step);
        self
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Step {
    /// Does nothing if the route already ends with that user.
    Become(Become),
    /// For a system container, the route must end with root before this step.
    Lxc {
        container: String,
        /// Root by default.
        user: Option<String>,
    },
    Container {
        runtime: Runtime,
        name: String,
        /// The container's own by default.
        user: Option<String>,
        /// Options of the runtime itself, which come before `exec`.
        extra_args: Vec<String>,
    },
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Become {
    pub method: BecomeMethod,
    /// Root if empty.
    pub user: String,
    pub password: Option<Password>,
    /// Runs in place of the method's own program.
    pub program: Option<String>,
    /// Replace the method's default flags.
    pub flags: Option<Vec<String>>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum BecomeMethod {
    #[default]
    Sudo,
    Su,
    Doas,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("the become method {0:?} is not supported; use sudo, su or doas")]
pub struct UnknownBecomeMethod(String);

impl FromStr for BecomeMethod {
    type Err = UnknownBecomeMethod;

    /// Takes Ansible's short and fully qualified names.
    fn from_str(name: &str) -> Result<BecomeMethod, UnknownBecomeMethod> {
        match name {
            "sudo" | "ansible.builtin.sudo" | "ansible.legacy.sudo" => Ok(BecomeMethod::Sudo),
            "su" | "ansible.builtin.su" | "ansible.legacy.su" => Ok(BecomeMethod::Su),
            "doas" | "community.general.doas" => Ok(BecomeMethod::Doas),
            _ => Err(UnknownBecomeMethod(name.to_owned())),
        }
    }
}

impl fmt::Display for BecomeMethod {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            BecomeMethod::Sudo => "sudo",
            BecomeMethod::Su => "su",
            BecomeMethod::Doas => "doas",
        })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Runtime {
    Docker,
    Podman,
}

impl fmt::Display for Runtime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Runtime::Docker => "docker",
            Runtime::Podman => "podman",
        })
    }
}
