//! The variables that the engine itself defines.

use std::path::Path;
use std::sync::Arc;

use wexec_template::Variables;
use wexec_vars::{Map, Object, Value};

use super::state::RunState;
use super::task_vars::{TaskVars, into_value};
use crate::model::{Keyword, Role, Settings, map_of};

/// The magic variables that depend on the host or the task, and so are worked out when read.
pub const MAGIC_NAMES: [&str; 15] = [
    "ansible_collection_name",
    "ansible_facts",
    "ansible_parent_role_names",
    "ansible_parent_role_paths",
    "ansible_role_name",
    "ansible_search_path",
    "environment",
    "group_names",
    "groups",
    "hostvars",
    "inventory_hostname",
    "inventory_hostname_short",
    "role_name",
    "role_path",
    "vars",
];

/// Returns the magic variables that hold for the whole run.
pub fn run_magic(settings: &Settings) -> Map {
    let texts = |texts: &[String]| texts.iter().map(String::as_str).collect::<Value>();
    let text = |path: &Path| Value::from(&*path.to_string_lossy());
    let version = map_of([
        ("string", "2.19.0".into()),
        ("full", "2.19.0".into()),
        ("major", 2.into()),
        ("minor", 19.into()),
        ("revision", 0.into()),
    ]);
    let run_tags = match &settings.tags[..] {
        [] => Value::from_iter(["all"]),
        tags => texts(tags),
    };
    let source = |source: &String| match std::path::absolute(source) {
        Ok(path) if path.exists() => text(&path),
        _ => source.as_str().into(),
    };
    let sources = settings.inventory_sources.iter().map(source);
    let config_file = settings.config.path.as_deref().map_or(Value::Null, text);
    // Inventories name it as the interpreter of localhost, and commands run it.
    let python = std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default())
        .map(|folder| folder.join("python3"))
        .find(|path| path.is_file())
        .unwrap_or_else(|| "/usr/bin/python3".into());
    let mut all = map_of([
        ("ansible_version", version.into()),
        ("ansible_check_mode", settings.check.into()),
        ("ansible_diff_mode", settings.diff.into()),
        ("ansible_forks", settings.ansible_forks().into()),
        ("ansible_verbosity", usize::from(settings.verbosity).into()),
        ("ansible_run_tags", run_tags),
        ("ansible_skip_tags", texts(&settings.skip_tags)),
        ("ansible_inventory_sources", sources.collect()),
        ("ansible_config_file", config_file),
        ("ansible_playbook_python", text(&python)),
    ]);
    if let Some(limit) = &settings.limit {
        all.insert("ansible_limit".into(), limit.as_str().into());
    }
    all
}

impl TaskVars {
    pub(super) fn magic(&self, name: &str) -> Option<Value> {
        let role = || self.scope.as_ref()?.role.as_deref();
        let parents = || role()?.includers().next().and(role().map(Role::includers));
        let text = |path: &std::path::Path| Value::from(&*path.to_string_lossy());
        Some(match name {
            "inventory_hostname" => self.name.clone()?.into(),
            "inventory_hostname_short" => match self.name.as_deref()? {
                address if address.parse::<std::net::IpAddr>().is_ok() => address.into(),
                name => name.split('.').next()?.into(),
            },
            "group_names" => match self.host {
                Some(host) => self.state.inventory().group_names(host),
                None => self.name.as_ref().map(|_| Vec::<Value>::new())?.into(),
            },
            "groups" => self.state.inventory().groups(),
            "hostvars" => Value::object(AllHosts(self.state.clone())),
            "vars" => Value::object(self.clone()),
            "ansible_facts" if self.above_facts(name).is_none() => {
                let facts = (self.state).with_facts(self.host?, |facts| facts.short.clone());
                let mut facts = facts.unwrap_or_default();
                if let Some(preview) = &self.preview {
                    Arc::make_mut(&mut facts).extend((*preview.facts.short).clone());
                }
                Value::Map(facts)
            }
            "role_name" => role()?.name.clone().into(),
            "ansible_role_name" => role()?.full_name().into(),
            "role_path" => text(&role()?.path),
            "ansible_collection_name" => {
                role()?.collection.clone().map_or(Value::Null, Value::from)
            }
            "ansible_parent_role_names" => parents()?.map(|role| role.full_name()).collect(),
            "ansible_parent_role_paths" => parents()?.map(|role| text(&role.path)).collect(),
            "ansible_search_path" if self.scope.is_some() => {
                self.search_path().iter().map(|path| text(path)).collect()
            }
            _ => {
                let of_play = (self.play.as_ref())
                    .and_then(|it| it.magic.read_recursive().get(name).cloned());
                return of_play.or_else(|| self.state.magic.read_recursive().get(name).cloned());
            }
        })
    }

    /// Returns a connection variable of the host to which the task is delegated, and that host's
    /// name.
    fn of_delegate(&self, setting: &str) -> Option<(Option<Value>, String)> {
        // `delegate_to` may itself read these.
        let mut own = self.clone();
        for name in ["ansible_host", "ansible_ssh_host"] {
            own.set_local(name, self.name.clone()?.into());
        }
        let connection = self.settings().connection.connection;
        own.set_local("ansible_connection", connection.name().into());
        let name = own.text(Keyword::DelegateTo).ok()??;
        Some((self.for_name(&name).setting(setting).ok()?, name))
    }

    /// Returns what stands in where nobody has set a variable.
    pub(super) fn fallback(&self, name: &str) -> Option<Value> {
        let scope = self.scope.as_ref()?;
        let defaults = &self.state.settings.connection;
        let keyword = |keyword| scope.innermost(keyword).map(|given| given.value.clone());
        let other = |name| self.ranked(name).map(into_value);
        match name {
            "ansible_delegated_vars" => {
                let delegate = self.delegate().ok()??;
                let name = wexec_vars::Key::Text(delegate.name.clone()?);
                Some(Map::from([(name, Value::object(delegate))]).into())
            }
            "environment" => Some(Value::from_iter(
                scope.environment.iter().map(|it| it.value.clone()),
            )),
            "ansible_host" | "ansible_ssh_host" => other("ansible_host")
                .or_else(|| other("ansible_ssh_host"))
                .or_else(|| {
                    self.of_delegate("ansible_host")
                        .map(|(address, name)| address.unwrap_or_else(|| name.into()))
                })
                .or_else(|| Some(self.name.clone()?.into())),
            "ansible_user" | "ansible_ssh_user" => (other("ansible_user")
                .or_else(|| other("ansible_ssh_user")))
            .or_else(|| keyword(Keyword::RemoteUser))
            .or_else(|| Some(defaults.user.as_deref()?.into())),
            "ansible_port" | "ansible_ssh_port" => other("ansible_port")
                .or_else(|| other("ansible_ssh_port"))
                .or_else(|| keyword(Keyword::Port)),
            "ansible_connection" => self
                .of_delegate(name)
                .and_then(|(connection, _)| connection)
                .or_else(|| keyword(Keyword::Connection))
                .or_else(|| Some(defaults.connection.name().into())),
            _ => None,
        }
    }
}

/// The variable `hostvars`.
struct AllHosts(Arc<RunState>);

impl Object for AllHosts {
    fn get(&self, name: &str) -> Option<Value> {
        let host = self.0.inventory().find(name)?;
        Some(Value::object(TaskVars::of_run(&self.0).for_host(host)))
    }

    fn keys(&self) -> Vec<Arc<str>> {
        let inventory = self.0.inventory();
        Vec::from_iter(inventory.hosts().map(|host| inventory.name(host).clone()))
    }

    fn count(&self) -> usize {
        self.0.inventory().hosts().count()
    }
}

/// This is the variable `vars`, and each entry of `hostvars`.
impl Object for TaskVars {
    fn get(&self, name: &str) -> Option<Value> {
        self.state.templar.variable(name, self)
    }

    fn variables(&self) -> Option<&dyn Variables> {
        Some(self)
    }

    fn keys(&self) -> Vec<Arc<str>> {
        let mut names = self.names();
        names.retain(|name| !matches!(&**name, "hostvars" | "vars"));
        names
    }

    fn contains(&self, name: &str) -> bool {
        Variables::get(self, name).is_some()
    }
}
