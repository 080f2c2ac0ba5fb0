//! How a host is reached.

pub mod command;
mod transport;

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use wexec_manifest::PluginName;
use wexec_ssh::{Login, Password};

pub use self::transport::{NamedTransport, Shell, Transport};

/// A login, a transport or neither, and then any number of steps inward. Routes share the
/// connections of what they have in common.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Route {
    pub(crate) login: Option<Login>,
    pub(crate) transport: Option<NamedTransport>,
    /// Where a route without a login starts.
    pub(crate) folder: Option<PathBuf>,
    pub(crate) hops: Vec<Step>,
}

impl Route {
    /// Makes a route to this machine, as this user.
    pub fn local() -> Route {
        Route {
            login: None,
            transport: None,
            folder: None,
            hops: Vec::new(),
        }
    }

    /// Works like [`Route::local`], with relative paths and programs starting in `folder`. Unless
    /// that is the working folder, it needs [`serve_if_agent`](crate::serve_if_agent).
    pub fn local_in(folder: impl Into<PathBuf>) -> Route {
        Route {
            folder: Some(folder.into()),
            ..Route::local()
        }
    }

    /// Makes a route by an SSH login, with the settings, keys and known hosts that OpenSSH would
    /// use.
    pub fn ssh(login: Login) -> Route {
        Route {
            login: Some(login),
            ..Route::local()
        }
    }

    /// Makes a route over a transport of your own. `name` stands for the target in messages. Only
    /// routes made from clones of this one share its connection.
    pub fn through(name: impl Into<String>, transport: impl Transport) -> Route {
        Route {
            transport: Some(NamedTransport::new(name.into(), transport)),
            ..Route::local()
        }
    }

    /// Returns whether it ends on this machine, as any user, and not in a container.
    pub fn is_local(&self) -> bool {
        let stays = |step: &Step| matches!(step, Step::Become(_));
        self.login.is_none() && self.transport.is_none() && self.hops.iter().all(stays)
    }

    /// Returns the user that it ends with, if it names one.
    pub fn user(&self) -> Option<&str> {
        match self.hops.last() {
            None => self.login.as_ref()?.user.as_deref(),
            Some(Step::Become(change)) => Some(change.user()),
            Some(Step::Lxc { user, .. } | Step::Container { user, .. }) => user.as_deref(),
        }
    }

    /// Returns the name, for messages, of the machine on which the hops begin.
    pub(crate) fn machine(&self) -> &str {
        match (&self.login, &self.transport) {
            (Some(login), _) => &login.host,
            (_, Some(transport)) => &transport.name,
            _ => "this machine",
        }
    }

    /// Goes on from where this route ends, as the user that it ends with.
    pub fn then(mut self, step: Step) -> Route {
        self.hops.push(step);
        self
    }
}

/// A move inward, to another user or into a container. Each starts another agent.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Step {
    /// A change of user. It does nothing if the route already ends with that user.
    Become(Become),
    /// An entry into an LXC container. For a system container, the route must end with root before
    /// this step.
    Lxc {
        /// Its name.
        container: String,
        /// The user in the container, which is root by default.
        user: Option<String>,
    },
    /// An entry into a running container, by the runtime's `exec`.
    Container {
        /// The program that runs it.
        runtime: Runtime,
        /// Its name or id.
        name: String,
        /// The user in the container, which is the container's own by default.
        user: Option<String>,
        /// Options of the runtime itself, which come before `exec`.
        extra_args: Vec<String>,
    },
}

/// A change of user. The default is sudo to root.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Become {
    /// The program that makes the change.
    pub method: BecomeMethod,
    /// The user to become, which is root if this is empty.
    pub user: String,
    /// The password. Without one, [a callback](crate::Builder::on_become_password) may give it when
    /// it is needed.
    pub password: Option<Password>,
    /// A program to run in place of the method's own.
    pub program: Option<String>,
    /// Flags that replace the method's default ones.
    pub flags: Option<Vec<String>>,
}

impl Become {
    /// Returns the user to become, with the default filled in.
    pub fn user(&self) -> &str {
        if self.user.is_empty() {
            "root"
        } else {
            &self.user
        }
    }
}

/// A program that changes user.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum BecomeMethod {
    /// `sudo`
    #[default]
    Sudo,
    /// `su`
    Su,
    /// `doas`
    Doas,
}

/// A name that is not that of a [`BecomeMethod`].
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("the become method {0:?} is not supported; use sudo, su or doas")]
pub struct UnknownBecomeMethod(String);

impl FromStr for BecomeMethod {
    type Err = UnknownBecomeMethod;

    /// Takes Ansible's short and fully qualified names.
    fn from_str(name: &str) -> Result<BecomeMethod, UnknownBecomeMethod> {
        match PluginName::new(name).short() {
            "sudo" => Ok(BecomeMethod::Sudo),
            "su" => Ok(BecomeMethod::Su),
            _ if matches!(name, "doas" | "community.general.doas") => Ok(BecomeMethod::Doas),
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

/// A program that runs containers.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Runtime {
    /// `docker`
    Docker,
    /// `podman`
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
