//! The way to a host, from its variables, the task's keywords and the flags, in that order.

use std::num::NonZeroU16;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use wexec_client::{Become, BecomeMethod, Login, Password, Route, Runtime, Step};
use wexec_vars::{Feature, Value};

use crate::model::{Connection, ConnectionDefaults, Keyword, Result, TaskError, fail};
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
pub(crate) type RefusedVariables = [(&'static str, &'static [&'static str], &'static str)];
#[rustfmt::skip]
const NOT_FOR_SSH: &RefusedVariables = &[
    ("ansible_private_key", &[], "name a key file, or use ssh-agent"),
    ("ansible_ssh_private_key", &[], "name a key file, or use ssh-agent"),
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

/// Returns the route to `host`, whose variables are those of the host that does the work. `task`
/// has those of the task's own host, with which its keywords are rendered.
pub(crate) fn route(host: &TaskVars, task: &TaskVars) -> Result<Route> {
    let reader = RouteReader {
        host,
        task,
        defaults: &host.settings().connection,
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
pub(crate) fn refuse_settings(variables: &TaskVars, feature: Feature) -> Result<()> {
    let why = variables.settings().config.refusals.get(&feature);
    why.map_or(Ok(()), |why| Err(TaskError::unsupported(why.clone())))
}

/// Fails if one of these variables has a value that is not harmless.
pub(crate) fn refuse_variables(host: &TaskVars, all: &RefusedVariables) -> Result<()> {
    for (name, harmless, instead) in all {
        if (host.setting(name)?).is_some_and(|value| !harmless.contains(&&*value.to_string())) {
            let why = format!("{name} is not supported; {instead}");
            return Err(TaskError::unsupported(why));
        }
    }
    Ok(())
}

#[derive(Clone, Copy)]
struct RouteReader<'a> {
    host: &'a TaskVars,
    task: &'a TaskVars,
    defaults: &'a ConnectionDefaults,
}

impl RouteReader<'_> {
    fn machine(&self, address: Option<String>) -> Result<Route> {
        let written = self.text(&["ansible_connection"], Some(Keyword::Connection))?;
        let wrong = |error| TaskError::unsupported(format!("ansible_connection is wrong: {error}"));
        let connection = written.as_ref().map(|name| name.parse().map_err(wrong));
        let connection = connection.transpose()?.unwrap_or(self.defaults.connection);
        let config = &self.host.settings().config;
        let configured = config.transport.as_deref();
        let configured = configured.filter(|name| name.parse().ok() == Some(connection));
        let name = (written.as_deref().or(configured)).unwrap_or(connection.name());
        self.refuse_override("connection", name)?;
        match connection {
            Connection::Local => Ok(Route::local_in(self.host.playbook_dir())),
            Connection::Ssh => {
                if name.contains("paramiko") {
                    refuse_variables(self.host, NOT_FOR_PARAMIKO)?;
                    refuse_settings(self.host, Feature::Paramiko)?;
                }
                self.login(address).map(Route::ssh)
            }
            Connection::Container(runtime) => {
                let (feature, unsupported, configured) = match runtime {
                    Runtime::Podman => (Feature::Podman, NOT_FOR_PODMAN, &config.podman_extra_args),
                    _ => (Feature::Docker, NOT_FOR_DOCKER, &config.docker_extra_args),
                };
                refuse_variables(self.host, unsupported)?;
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

    fn refuse_override(&self, kind: &str, name: &str) -> Result<()> {
        let why = self.host.state().templar.overridden(kind, name);
        why.map_or(Ok(()), |why| Err(TaskError::unsupported(why)))
    }

    fn address(&self, names: &[&str]) -> Result<String> {
        Ok(self
            .text(names, None)?
            .unwrap_or_else(|| self.host.name.as_deref().unwrap_or_default().to_owned()))
    }

    fn login(&self, address: Option<String>) -> Result<Login> {
        refuse_variables(self.host, NOT_FOR_SSH)?;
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
        let key = self.text(KEY, None)?.map(PathBuf::from);
        let key = key.or_else(|| defaults.private_key.clone());
        login
            .identity_files
            .extend(key.map(wexec_client::manifest::expand_home));
        let seconds = self.number(TIMEOUT, None)?.map(u64::from);
        login.connect_timeout = seconds.map(Duration::from_secs).or(defaults.timeout);
        let retries = self
            .text(&["ansible_ssh_retries"], None)?
            .map(|text| match text.parse() {
                Ok(retries) => Ok(retries),
                Err(_) => fail!("ansible_ssh_retries must be a whole number, not '{text}'"),
            });
        login.retries = retries.transpose()?.unwrap_or(defaults.retries);
        login.host_key_checking = self
            .bool_variable(KEY_CHECKING)?
            .or(defaults.host_key_checking);
        let config = &self.host.settings().config;
        let program = self
            .text(&["ansible_ssh_executable"], None)?
            .or(config.ssh_executable.clone());
        login.executable = (program.filter(|it| !matches!(&**it, "ssh" | "/usr/bin/ssh")))
            .map(wexec_client::manifest::expand_home);
        let provider = self
            .text(&["ansible_ssh_pkcs11_provider"], None)?
            .or(config.pkcs11_provider.clone());
        login
            .ssh_args
            .extend(provider.map(|path| format!("-oPKCS11Provider={path}")));
        let mut has_own_args = false;
        for (name, default) in SSH_ARGS.into_iter().zip(&defaults.ssh_args) {
            let line = self.text(&[name], None)?.or_else(|| default.clone());
            if let Some(own) = line.as_ref().filter(|_| name == SSH_ARGS[0]) {
                has_own_args = true;
                // Ansible puts these before its own options, and the first value wins.
                if own.to_ascii_lowercase().contains("stricthostkeychecking") {
                    login.host_key_checking = None;
                }
            }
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

    /// Returns the physical host and the step inward, if the host is an LXC container on another.
    fn container(&self) -> Result<Option<(String, Step)>> {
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
        let tech = self.text(&["container_tech"], None)?;
        if let Some(other) = tech.filter(|tech| tech != "lxc") {
            return Err(TaskError::unsupported(format!(
                "container_tech '{other}' is not supported; use lxc"
            )));
        }
        let user = self.text(&["container_user"], None)?;
        Ok(Some((physical, Step::Lxc { container, user })))
    }

    /// Returns the route to a container's physical host, as root, since `lxc-attach` needs that.
    fn beneath(&self, physical: &str) -> Result<Route> {
        let listed = self.host.setting("physical_host_addrs")?;
        let listed = listed.and_then(|addresses| addresses.get(physical));
        let mut address = self
            .text(&["physical_host_addr"], None)?
            .or(listed.map(|address| address.to_string()));
        let variables = self.host.for_name(physical);
        let mut reader = *self;
        match variables.host {
            Some(_) => reader.host = &variables,
            None => address = address.or(Some(physical.to_owned())),
        }
        let root = Become {
            user: "root".to_owned(),
            ..reader.how_to_become()?
        };
        Ok(reader.machine(address)?.then(Step::Become(root)))
    }

    fn escalation(&self) -> Result<Option<Become>> {
        let becomes = match self.bool_variable(&["ansible_become"])? {
            None => self.task.bool_keyword(Keyword::Become)?,
            set => set,
        };
        let becomes = becomes.unwrap_or(self.defaults.becomes);
        becomes.then(|| self.how_to_become()).transpose()
    }

    fn how_to_become(&self) -> Result<Become> {
        let defaults = self.defaults;
        let written = self.text(&["ansible_become_method"], Some(Keyword::BecomeMethod))?;
        let method = match written.as_deref().map(BecomeMethod::from_str) {
            None => defaults.become_method,
            Some(parsed) => parsed.map_err(|error| TaskError::unsupported(error.to_string()))?,
        };
        self.refuse_override("become", &written.unwrap_or_else(|| method.to_string()))?;
        if method == BecomeMethod::Sudo {
            refuse_variables(self.host, NOT_FOR_SUDO)?;
        }
        let plugins = &self.host.settings().config.become_plugins;
        let configured = plugins.get(&*method.to_string());
        let configured = configured.cloned().unwrap_or_default();
        let option = |name: &str, keyword| {
            let of_method = format!("ansible_{method}_{name}");
            self.text(&[&of_method, &format!("ansible_become_{name}")], keyword)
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

    /// Returns the first of `names` that has a value.
    fn first<'n>(&self, names: &[&'n str]) -> Result<Option<(&'n str, Value)>> {
        for name in names {
            if let Some(value) = self.host.setting(name)? {
                return Ok(Some((*name, value)));
            }
        }
        Ok(None)
    }

    fn text(&self, names: &[&str], keyword: Option<Keyword>) -> Result<Option<String>> {
        match (self.first(names)?, keyword) {
            (None, Some(keyword)) => self.task.text(keyword),
            (found, _) => Ok(found.map(|(_, value)| value.to_string())),
        }
    }

    fn bool_variable(&self, names: &[&str]) -> Result<Option<bool>> {
        let convert = |(name, value): (&str, Value)| match value.to_bool() {
            Some(flag) => Ok(flag),
            None => fail!("{name} must be true or false, not '{value}'"),
        };
        self.first(names)?.map(convert).transpose()
    }

    fn number(&self, names: &[&str], keyword: Option<Keyword>) -> Result<Option<u16>> {
        let name = names[names.len() - 1];
        let convert = |text: String| match text.parse() {
            Ok(number) => Ok(NonZeroU16::get(number)),
            Err(_) => fail!("{name} must be a number from 1 to 65535, not '{text}'"),
        };
        self.text(names, keyword)?.map(convert).transpose()
    }
}

fn words(name: &str, line: Option<String>) -> Result<Option<Vec<String>>> {
    let unclosed = || TaskError::new(format!("{name} has an unclosed quote"));
    (line.map(|line| shlex::split(&line).ok_or_else(unclosed))).transpose()
}
