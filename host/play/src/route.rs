//! The way to a host, from its variables.

use std::num::NonZeroU16;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use wexec_client::{Login, Route};
use wexec_inventory::{HostId, Inventory};
use wexec_vars::Value;

// Where a setting has several names, the first that is set wins, as in Ansible.
const HOST: &[&str] = &["ansible_ssh_host", "ansible_host"];
const PORT: &[&str] = &["ansible_ssh_port", "ansible_port"];
const USER: &[&str] = &["ansible_ssh_user", "ansible_user"];
const KEY: &[&str] = &["ansible_ssh_private_key_file", "ansible_private_key_file"];
const TIMEOUT: &[&str] = &["ansible_ssh_timeout", "ansible_timeout"];
const KEY_CHECKING: &[&str] = &["ansible_ssh_host_key_checking", "ansible_host_key_checking"];
const SSH_ARGS: [&str; 3] = [
    "ansible_ssh_args",
    "ansible_ssh_common_args",
    "ansible_ssh_extra_args",
];
const UNSUPPORTED_FOR_SSH: &[&str] = &[
    "ansible_password",
    "ansible_ssh_pass",
    "ansible_ssh_password",
    "ansible_private_key",
    "ansible_ssh_private_key",
    "ansible_ssh_executable",
    "ansible_ssh_pkcs11_provider",
];

/// How a host is reached.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Connection {
    #[default]
    Ssh,
    Local,
}

#[derive(Debug, thiserror::Error)]
#[error("the connection '{0}' is not supported; use ssh or local")]
pub struct UnknownConnection(String);

impl FromStr for Connection {
    type Err = UnknownConnection;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        match name.strip_prefix("ansible.builtin.").unwrap_or(name) {
            "ssh" | "smart" => Ok(Self::Ssh),
            "local" => Ok(Self::Local),
            _ => Err(UnknownConnection(name.into())),
        }
    }
}

/// Settings for hosts whose variables do not say otherwise.
#[derive(Debug, Clone, Default)]
pub struct ConnectionDefaults {
    pub connection: Connection,
    pub user: Option<String>,
    pub private_key: Option<PathBuf>,
    pub timeout: Option<Duration>,
}

/// A host variable that cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("{variable} {problem}")]
pub(crate) struct RouteError {
    variable: &'static str,
    problem: String,
}

pub(crate) fn route(
    inventory: &Inventory,
    host: HostId,
    defaults: &ConnectionDefaults,
) -> Result<Route, RouteError> {
    let (name, vars) = (inventory.name(host), Reader(inventory, host));
    vars.read(&["ansible_become"], |value| match value.as_switch() {
        Some(false) => Ok(()),
        _ => Err("is not supported; log in as the user that the task needs".into()),
    })?;
    let connection = vars.read(&["ansible_connection"], |value| {
        (value.to_string().parse()).map_err(|error| format!("is wrong: {error}"))
    })?;
    match connection.unwrap_or(defaults.connection) {
        Connection::Local => Ok(Route::local()),
        Connection::Ssh => login(name, &vars, defaults).map(Route::ssh),
    }
}

fn login(name: &str, vars: &Reader, defaults: &ConnectionDefaults) -> Result<Login, RouteError> {
    vars.read::<()>(UNSUPPORTED_FOR_SSH, |_| {
        Err("is not supported; log in with a key file or ssh-agent".into())
    })?;
    let mut login = Login::new(vars.text(HOST)?.as_deref().unwrap_or(name));
    login.port = vars.number(PORT)?;
    login.user = vars.text(USER)?.or_else(|| defaults.user.clone());
    let key = vars.text(KEY)?.map(PathBuf::from);
    let key = key.or_else(|| defaults.private_key.clone());
    login.identity_files.extend(key.map(expand_home));
    let seconds = vars.number(TIMEOUT)?.map(u64::from);
    login.connect_timeout = seconds.map(Duration::from_secs).or(defaults.timeout);
    login.host_key_checking = vars.read(KEY_CHECKING, |value| {
        (value.as_switch()).ok_or_else(|| format!("must be true or false, not '{value}'"))
    })?;
    for variable in SSH_ARGS {
        let words = vars.read(&[variable], |value| {
            shlex::split(&value.to_string()).ok_or_else(|| "has an unclosed quote".into())
        })?;
        login.ssh_args.extend(words.into_iter().flatten());
    }
    Ok(login)
}

fn expand_home(path: PathBuf) -> PathBuf {
    let below_home = path.strip_prefix("~").ok();
    (below_home.and_then(|rest| Some(std::env::home_dir()?.join(rest)))).unwrap_or(path)
}

struct Reader<'a>(&'a Inventory, HostId);

impl Reader<'_> {
    /// Converts the first of `names` that has a value.
    fn read<T>(
        &self,
        names: &[&'static str],
        convert: impl FnOnce(&Value) -> Result<T, String>,
    ) -> Result<Option<T>, RouteError> {
        let is_set = |value: &&Value| **value != Value::Null && value.as_str() != Some("");
        let found =
            (names.iter()).find_map(|name| Some((*name, self.0.var(self.1, name).filter(is_set)?)));
        let Some((variable, value)) = found else {
            return Ok(None);
        };
        let converted = match value.has_template() {
            true => Err("holds a template, and templates are not supported".into()),
            false => convert(value),
        };
        (converted.map(Some)).map_err(|problem| RouteError { variable, problem })
    }

    fn text(&self, names: &[&'static str]) -> Result<Option<String>, RouteError> {
        self.read(names, |value| Ok(value.to_string()))
    }

    fn number(&self, names: &[&'static str]) -> Result<Option<u16>, RouteError> {
        self.read(names, |value| {
            (value.to_string().parse().map(NonZeroU16::get))
                .map_err(|_| format!("must be a number from 1 to 65535, not '{value}'"))
        })
    }
}
