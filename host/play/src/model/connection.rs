//! The kinds of connection, and the settings that hold for hosts which have none of their own.

use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use wexec_client::manifest::PluginName;
use wexec_client::{BecomeMethod, Password, Runtime};

/// How a host is reached.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Connection {
    /// Through SSH.
    #[default]
    Ssh,
    /// On the controller itself.
    Local,
    /// Through the command of a container runtime.
    Container(Runtime),
}

/// The error for a connection that wexec does not have.
#[derive(Debug, thiserror::Error)]
#[error("the connection '{0}' is not supported; use ssh, local, docker or podman")]
pub struct UnknownConnection(String);

impl FromStr for Connection {
    type Err = UnknownConnection;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        match PluginName::new(name)
            .within(PluginName::BUILTIN)
            .unwrap_or(name)
        {
            "ssh" | "smart" | "paramiko" | "paramiko_ssh" | "openstack.osa.ssh" => Ok(Self::Ssh),
            "local" => Ok(Self::Local),
            "docker" | "community.docker.docker" => Ok(Self::Container(Runtime::Docker)),
            "podman" | "containers.podman.podman" => Ok(Self::Container(Runtime::Podman)),
            _ => Err(UnknownConnection(name.into())),
        }
    }
}

impl Connection {
    /// Returns the name that `ansible_connection` has for it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Ssh => "ssh",
            Self::Local => "local",
            Self::Container(Runtime::Podman) => "podman",
            Self::Container(_) => "docker",
        }
    }
}

/// Settings for hosts whose variables and tasks do not say otherwise.
#[derive(Debug, Clone, Default)]
pub struct ConnectionDefaults {
    /// The kind of connection.
    pub connection: Connection,
    /// The user who logs in.
    pub user: Option<String>,
    /// The SSH port.
    pub port: Option<u16>,
    /// The password of the login.
    pub password: Option<Password>,
    /// The file of the login's key.
    pub private_key: Option<PathBuf>,
    /// The time that a login may take.
    pub timeout: Option<Duration>,
    /// The number of times that a failed login is tried again.
    pub retries: u32,
    /// Whether the host's key must be known.
    pub host_key_checking: Option<bool>,
    /// The values of `ssh_args`, `ssh_common_args` and `ssh_extra_args`.
    pub ssh_args: [Option<String>; 3],
    /// Whether tasks become another user.
    pub becomes: bool,
    /// The program by which they do so.
    pub become_method: BecomeMethod,
    /// The user to become. It wins over the configuration's setting for the method.
    pub become_user: Option<String>,
    /// The password for that. It wins over the configuration's setting too.
    pub become_password: Option<Password>,
}

/// Returns whether a variable of this name affects a connection, so that no fact may pose as it.
pub(crate) fn is_connection_variable(name: &str) -> bool {
    let Some(name) = name.strip_prefix("ansible_") else {
        return name.starts_with("physical_host")
            || matches!(name, "container_name" | "container_user" | "container_tech");
    };
    let families = [
        "ssh_",
        "shell_",
        "become",
        "sudo_",
        "su_",
        "doas_",
        "docker_",
        "podman_",
        "private_key",
        "host_key_",
    ];
    let is_of_family = families.iter().any(|family| name.starts_with(family))
        && !name.starts_with("ssh_host_key_");
    is_of_family
        || name.ends_with("_checking")
        || matches!(
            name,
            "host" | "port" | "user" | "password" | "timeout" | "connection"
        )
}
