//! The way to a host, from its variables, the task's keywords and the flags, in that order.

use std::num::NonZeroU16;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use wexec_client::{Become, BecomeMethod, Login, Password, Route, Runtime, Step};
use wexec_vars::{Feature, Value};

use crate::model::{Keyword, TaskError};
use crate::variables::TaskVars;

// Where a setting has several names, the first that is set wins, as in Ansible.
const HOST: &[&str] = &["ansible_ssh_host", "ansible_host"];
const PORT: &[&str] = &["ansible_ssh_port", "ansible_port"];
const USER: &[&str] = &["ansible_ssh_user", "ansible_user"];
const PASSWORD: &[&str] = &[
    "ansible_ssh_password",
    "ansible_ssh_pass",
    "ansible_password",
];
const KEY: &[&str] = &["ansible_ssh_private_key_file", "ansible_private_key_file"];
const TIMEOUT: &[&str] = &["ansible_ssh_timeout", "ansible_timeout"];
const KEY_CHECKING: &[&str] = &["ansible_ssh_host_key_checking", "ansible_host_key_checking"];
const SSH_ARGS: [&str; 3] = [
    "ansible_ssh_args",
    "ansible_ssh_common_args",
    "ansible_ssh_extra_args",
];
/// Variables that could change a result. Each has the values that do not, and what to do instead.
type RefusedVariables = [(&'static str, &'static [&'static str], &'static str)];
#[rustfmt::skip]
const NOT_FOR_SSH: &RefusedVariables = &[
    ("ansible_private_key", &[], "name a key file, or use ssh-agent"),
    ("ansible_ssh_private_key", &[], "name a key file, or use ssh-agent"),
    ("ansible_ssh_executable", &["ssh", "/usr/bin/ssh"], "put its settings in ssh_config"),
    ("ansible_ssh_pkcs11_provider", &[], "add the key to ssh-agent"),
];
#[rustfmt::skip]
const NOT_FOR_PARAMIKO: &RefusedVariables = &[
    ("ansible_paramiko_host", &[], "set ansible_host"),
    ("ansible_paramiko_port", &[], "set ansible_port"),
    ("ansible_paramiko_user", &[], "set ansible_user"),
    ("ansible_paramiko_pass", &[], "set ansible_password"),
    ("ansible_paramiko_password", &[], "set ansible_password"),
    ("ansible_paramiko_private_key_file", &[], "set ansible_private_key_file"),
    ("ansible_paramiko_host_key_checking", &[], "set ansible_host_key_checking"),
    ("ansible_paramiko_proxy_command", &[], "put it in ssh_config"),
];
#[rustfmt::skip]
const NOT_FOR_DOCKER: &RefusedVariables = &[
    ("ansible_docker_extra_env", &["{}"], "give the tasks `environment` instead"),
    ("ansible_docker_working_dir", &[], "give the tasks `chdir` instead"),
    ("ansible_docker_privileged", &["False", "false", "no"], "remove it"),
];
#[rustfmt::skip]
const NOT_FOR_PODMAN: &RefusedVariables = &[("ansible_podman_executable", &["podman"], "put it on PATH as podman")];
#[rustfmt::skip]
const NOT_FOR_SUDO: &RefusedVariables = &[("ansible_sudo_chdir", &[], "give the tasks `chdir` instead")];

/// Whether a variable of this name could steer a connection, so that no fact may pose as it.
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

/// How a host is reached.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Connection {
    #[default]
    Ssh,
    Local,
    Container(Runtime),
}

#[derive(Debug, thiserror::Error)]
#[error("the connection '{0}' is not supported; use ssh, local, docker or podman")]
pub struct UnknownConnection(String);

impl FromStr for Connection {
    type Err = UnknownConnection;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        match name.strip_prefix("ansible.builtin.").unwrap_or(name) {
            "ssh" | "smart" | "paramiko" | "paramiko_ssh" | "openstack.osa.ssh" => Ok(Self::Ssh),
            "local" => Ok(Self::Local),
            "docker" | "community.docker.docker" => Ok(Self::Container(Runtime::Docker)),
            "podman" | "containers.podman.podman" => Ok(Self::Container(Runtime::Podman)),
            _ => Err(UnknownConnection(name.into())),
        }
    }
}

impl Connection {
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
    pub connection: Connection,
    pub user: Option<String>,
    pub port: Option<u16>,
    pub password: Option<Password>,
    pub private_key: Option<PathBuf>,
    pub timeout: Option<Duration>,
    pub retries: u32,
    pub host_key_checking: Option<bool>,
    /// As `ssh_args`, `ssh_common_args` and `ssh_extra_args`.
    pub ssh_args: [Option<String>; 3],
    pub becomes: bool,
    pub become_method: BecomeMethod,
    /// This and the next win over the configuration's settings for the method.
    pub become_user: Option<String>,
    pub become_password: Option<Password>,
}

/// `host` has the variables of the host that does the work, and `task` those of the task's own
/// host, with which its keywords are rendered.
pub(crate) fn route(host: &TaskVars, task: &TaskVars) -> Result<Route, TaskError> {
    let reader = RouteReader {
        host,
        task,
        defaults: &host.state().settings.connection,
    };
    let shell = reader.text(&["ansible_shell_type"], None)?;
    let is_of_windows =
        |shell: &String| matches!(shell.rsplit('.').next(), Some("cmd" | "powershell"));
    if let Some(shell) = shell.filter(is_of_windows) {
        return Err(TaskError::unsupported(format!(
            "ansible_shell_type '{shell}' is not supported; wexec needs a POSIX system"
        )));
    }
    // Ansible starts every module through it, so `bash -l` would change what each one sees.
    let program = reader.text(&["ansible_shell_executable"], None)?;
    if program.is_some_and(|line| line.trim().contains(' ')) {
        return Err(TaskError::unsupported(
            "ansible_shell_executable with arguments is not supported; give the tasks `environment` instead",
        ));
    }
    let route = match reader.container()? {
        Some((physical, step)) => reader.beneath(&physical)?.then(step),
        None => reader.machine(None)?,
    };
    let Some(change) = reader.escalation()? else {
        return Ok(route);
    };
    if route.user().is_none_or(|user| user == change.user()) {
        refuse_settings(host, Feature::BecomeSameUser)?;
    }
    Ok(route.then(Step::Become(change)))
}

/// Fails if the configuration asks for something of this feature that wexec lacks.
pub(crate) fn refuse_settings(variables: &TaskVars, feature: Feature) -> Result<(), TaskError> {
    let why = variables.state().settings.config.refusals.get(&feature);
    why.map_or(Ok(()), |why| Err(TaskError::unsupported(why.clone())))
}

#[derive(Clone, Copy)]
struct RouteReader<'a> {
    host: &'a TaskVars,
    task: &'a TaskVars,
    defaults: &'a ConnectionDefaults,
}

impl RouteReader<'_> {
    fn machine(&self, address: Option<String>) -> Result<Route, TaskError> {
        let written = self.text(&["ansible_connection"], Some(Keyword::Connection))?;
        let connection = written.as_ref().map(|name| {
            name.parse().map_err(|error| {
                TaskError::unsupported(format!("ansible_connection is wrong: {error}"))
            })
        });
        let connection = connection.transpose()?.unwrap_or(self.defaults.connection);
        let config = &self.host.state().settings.config;
        let configured = config.transport.as_deref();
        let configured = configured.filter(|name| name.parse().ok() == Some(connection));
        let name = (written.as_deref().or(configured)).unwrap_or(connection.name());
        self.refuse_override("connection", name)?;
        match connection {
            Connection::Local => Ok(Route::local_in(self.host.playbook_dir())),
            Connection::Ssh => {
                if name.contains("paramiko") {
                    self.refuse(NOT_FOR_PARAMIKO)?;
                    refuse_settings(self.host, Feature::Paramiko)?;
                }
                self.login(address).map(Route::ssh)
            }
            Connection::Container(runtime) => {
                let (feature, unsupported, configured) = match runtime {
                    Runtime::Podman => (Feature::Podman, NOT_FOR_PODMAN, &config.podman_extra_args),
                    _ => (Feature::Docker, NOT_FOR_DOCKER, &config.docker_extra_args),
                };
                self.refuse(unsupported)?;
                refuse_settings(self.host, feature)?;
                let [host, user, extra] =
                    ["host", "user", "extra_args"].map(|name| format!("ansible_{runtime}_{name}"));
                Ok(Route::local().then(Step::Container {
                    runtime,
                    name: self.address(&[&host, "ansible_host"])?,
                    user: self
                        .text(&[&user, "ansible_user"], Some(Keyword::RemoteUser))?
                        .or(self.defaults.user.clone()),
                    extra_args: words(&extra, self.text(&[&extra], None)?.or(configured.clone()))?
                        .unwrap_or_default(),
                }))
            }
        }
    }

    fn refuse(&self, variables: &RefusedVariables) -> Result<(), TaskError> {
        for (name, harmless, instead) in variables {
            let value = self.text(&[name], None)?;
            if value.is_some_and(|value| !harmless.contains(&&*value)) {
                return Err(TaskError::unsupported(format!(
                    "{name} is not supported; {instead}"
                )));
            }
        }
        Ok(())
    }

    fn refuse_override(&self, kind: &str, name: &str) -> Result<(), TaskError> {
        let why = self.host.state().templar.overridden(kind, name);
        why.map_or(Ok(()), |why| Err(TaskError::unsupported(why)))
    }

    fn address(&self, names: &[&str]) -> Result<String, TaskError> {
        Ok(self
            .text(names, None)?
            .unwrap_or_else(|| self.host.name.as_deref().unwrap_or_default().to_owned()))
    }

    fn login(&self, address: Option<String>) -> Result<Login, TaskError> {
        self.refuse(NOT_FOR_SSH)?;
        let defaults = self.defaults;
        let mut login = Login::new(address.map_or_else(|| self.address(HOST), Ok)?);
        login.port = self.number(PORT, Some(Keyword::Port))?.or(defaults.port);
        login.user = self
            .text(USER, Some(Keyword::RemoteUser))?
            .or_else(|| defaults.user.clone());
        login.password = self
            .text(PASSWORD, None)?
            // OpenSSH reads a password only as far as the end of its first line.
            .and_then(|text| Some(text.split(['\r', '\n']).next()?.to_owned()))
            .map(Password::from)
            .or_else(|| defaults.password.clone());
        let key = self
            .text(KEY, None)?
            .map(PathBuf::from)
            .or_else(|| defaults.private_key.clone());
        login.identity_files.extend(key.map(expand_home));
        let seconds = self.number(TIMEOUT, None)?.map(u64::from);
        login.connect_timeout = seconds.map(Duration::from_secs).or(defaults.timeout);
        let retries = self.text(&["ansible_ssh_retries"], None)?.map(|text| {
            let wrong = |_| {
                TaskError::new(format!(
                    "ansible_ssh_retries must be a whole number, not '{text}'"
                ))
            };
            text.parse().map_err(wrong)
        });
        login.retries = retries.transpose()?.unwrap_or(defaults.retries);
        login.host_key_checking = self
            .bool_variable(KEY_CHECKING)?
            .or(defaults.host_key_checking);
        let mut has_own_args = false;
        for (name, default) in SSH_ARGS.into_iter().zip(&defaults.ssh_args) {
            let line = self.text(&[name], None)?.or_else(|| default.clone());
            has_own_args |= name == SSH_ARGS[0] && line.is_some();
            login
                .ssh_args
                .extend(words(name, line)?.into_iter().flatten());
        }
        // Without the ControlPersist of its default arguments, Ansible logs in anew for each task.
        let persists = |arg: &String| arg.to_ascii_lowercase().contains("controlpersist");
        if has_own_args && !login.ssh_args.iter().any(persists) {
            login.follow_config();
        }
        Ok(login)
    }

    /// The physical host and the step inward, if the host is an LXC container on another.
    fn container(&self) -> Result<Option<(String, Step)>, TaskError> {
        let Some(container) = self.text(&["container_name"], None)? else {
            return Ok(None);
        };
        let Some(physical) = self
            .text(&["physical_host"], None)?
            .filter(|physical| *physical != container)
        else {
            return Ok(None);
        };
        if self.host.name.as_deref() == Some(&physical) {
            return Ok(None);
        }
        if let Some(other) = self
            .text(&["container_tech"], None)?
            .filter(|tech| tech != "lxc")
        {
            return Err(TaskError::unsupported(format!(
                "container_tech '{other}' is not supported; use lxc"
            )));
        }
        Ok(Some((
            physical,
            Step::Lxc {
                container,
                user: self.text(&["container_user"], None)?,
            },
        )))
    }

    /// The route to a container's physical host, as root, since `lxc-attach` needs that.
    fn beneath(&self, physical: &str) -> Result<Route, TaskError> {
        let listed = self
            .host
            .setting("physical_host_addrs")?
            .and_then(|addresses| addresses.get(physical));
        let address = self
            .text(&["physical_host_addr"], None)?
            .or(listed.map(|address| address.to_string()));
        let variables = self.host.for_name(physical);
        let (reader, address) = match variables.host {
            Some(_) => (
                RouteReader {
                    host: &variables,
                    ..*self
                },
                address,
            ),
            None => (*self, address.or(Some(physical.to_owned()))),
        };
        let root = Become {
            user: "root".to_owned(),
            ..reader.how_to_become()?
        };
        Ok(reader.machine(address)?.then(Step::Become(root)))
    }

    fn escalation(&self) -> Result<Option<Become>, TaskError> {
        let becomes = match self.bool_variable(&["ansible_become"])? {
            None => self.task.bool_keyword(Keyword::Become)?,
            set => set,
        };
        becomes
            .unwrap_or(self.defaults.becomes)
            .then(|| self.how_to_become())
            .transpose()
    }

    fn how_to_become(&self) -> Result<Become, TaskError> {
        let defaults = self.defaults;
        let written = self.text(&["ansible_become_method"], Some(Keyword::BecomeMethod))?;
        let method = written
            .as_ref()
            .map_or(Ok(defaults.become_method), |name| {
                name.parse().map_err(TaskError::unsupported)
            })?;
        self.refuse_override("become", &written.unwrap_or_else(|| method.to_string()))?;
        if method == BecomeMethod::Sudo {
            self.refuse(NOT_FOR_SUDO)?;
        }
        let plugins = &self.host.state().settings.config.become_plugins;
        let configured = plugins.get(&*method.to_string());
        let configured = configured.cloned().unwrap_or_default();
        let option = |name: &str, keyword| {
            self.text(
                &[
                    &format!("ansible_{method}_{name}"),
                    &format!("ansible_become_{name}"),
                ],
                keyword,
            )
        };
        let password = option("pass", None)?
            .map_or_else(|| option("password", None), |password| Ok(Some(password)))?;
        let flags = option("flags", Some(Keyword::BecomeFlags))?.or(configured.flags);
        let mut flags = words("become_flags", flags)?;
        let exe = option("exe", Some(Keyword::BecomeExe))?.or(configured.exe);
        let mut exe = words("become_exe", exe)?.unwrap_or_default();
        // Such as `sudo su -`.
        if exe.len() > 1 {
            let usual = || Vec::from_iter((method == BecomeMethod::Sudo).then(|| "-H".to_owned()));
            flags = Some([exe.split_off(1), flags.unwrap_or_else(usual)].concat());
        }
        Ok(Become {
            method,
            user: option("user", Some(Keyword::BecomeUser))?
                .or_else(|| defaults.become_user.clone())
                .or(configured.user)
                .unwrap_or_else(|| "root".to_owned()),
            password: password
                .map(Password::from)
                .or_else(|| defaults.become_password.clone())
                .or(configured.password.map(Password::from)),
            program: exe.pop(),
            flags,
        })
    }

    /// The first of `names` that has a value.
    fn first<'n>(&self, names: &[&'n str]) -> Result<Option<(&'n str, Value)>, TaskError> {
        names
            .iter()
            .find_map(|name| {
                self.host
                    .setting(name)
                    .map(|value| Some((*name, value?)))
                    .transpose()
            })
            .transpose()
    }

    fn text(&self, names: &[&str], keyword: Option<Keyword>) -> Result<Option<String>, TaskError> {
        match (self.first(names)?, keyword) {
            (None, Some(keyword)) => self.task.text(keyword),
            (found, _) => Ok(found.map(|(_, value)| value.to_string())),
        }
    }

    fn bool_variable(&self, names: &[&str]) -> Result<Option<bool>, TaskError> {
        let convert = |(name, value): (&str, Value)| {
            value.to_bool().ok_or_else(|| {
                TaskError::new(format!("{name} must be true or false, not '{value}'"))
            })
        };
        self.first(names)?.map(convert).transpose()
    }

    fn number(&self, names: &[&str], keyword: Option<Keyword>) -> Result<Option<u16>, TaskError> {
        let convert = |text: String| {
            let wrong = |_| {
                TaskError::new(format!(
                    "{} must be a number from 1 to 65535, not '{text}'",
                    names[names.len() - 1]
                ))
            };
            text.parse().map(NonZeroU16::get).map_err(wrong)
        };
        self.text(names, keyword)?.map(convert).transpose()
    }
}

fn words(name: &str, line: Option<String>) -> Result<Option<Vec<String>>, TaskError> {
    line.map(|line| {
        shlex::split(&line).ok_or_else(|| TaskError::new(format!("{name} has an unclosed quote")))
    })
    .transpose()
}

fn expand_home(path: PathBuf) -> PathBuf {
    let below_home = path.strip_prefix("~").ok();
    (below_home.and_then(|rest| Some(std::env::home_dir()?.join(rest)))).unwrap_or(path)
}
