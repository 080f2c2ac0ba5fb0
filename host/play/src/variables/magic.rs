//! The variables that the engine itself defines.

use std::sync::Arc;

use wexec_template::Variables;
use wexec_vars::{Map, Object, Value};

use super::state::RunState;
use super::{TaskVars, into_value};
use crate::model::{Keyword, Role, Settings};

/// Those that depend on the host or the task, and so are worked out when read.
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

impl Settings {
    /// `forks`, or else Ansible's default.
    pub(crate) fn ansible_forks(&self) -> usize {
        self.forks.map_or(5, |forks| forks.get())
    }
}

pub fn run_magic(settings: &Settings) -> Map {
    let texts = |texts: &[String]| texts.iter().map(String::as_str).collect::<Value>();
    let version = [
        ("string", "2.19.0".into()),
        ("full", "2.19.0".into()),
        ("major", 2.into()),
        ("minor", 19.into()),
        ("revision", 0.into()),
    ];
    let version: Map = version
        .into_iter()
        .map(|(key, value): (&str, Value)| (key.into(), value))
        .collect();
    let all = ["all".to_owned()];
    let sources =
        settings
            .inventory_sources
            .iter()
            .map(|source| match std::path::absolute(source) {
                Ok(path) if path.exists() => path.to_string_lossy().into_owned(),
                _ => source.clone(),
            });
    let known = [
        ("ansible_version", version.into()),
        ("ansible_check_mode", settings.check.into()),
        ("ansible_diff_mode", settings.diff.into()),
        ("ansible_forks", settings.ansible_forks().into()),
        ("ansible_verbosity", usize::from(settings.verbosity).into()),
        (
            "ansible_run_tags",
            texts(if settings.tags.is_empty() {
                &all
            } else {
                &settings.tags
            }),
        ),
        ("ansible_skip_tags", texts(&settings.skip_tags)),
        ("ansible_inventory_sources", sources.collect()),
        (
            "ansible_config_file",
            settings
                .config
                .path
                .as_ref()
                .map_or(Value::Null, |path| (*path.to_string_lossy()).into()),
        ),
    ];
    let limit = settings
        .limit
        .as_deref()
        .map(|limit| ("ansible_limit", limit.into()));
    // Inventories name it as the interpreter of localhost, and commands run it.
    let python = std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default())
        .map(|folder| folder.join("python3"))
        .find(|path| path.is_file())
        .unwrap_or_else(|| "/usr/bin/python3".into());
    known
        .into_iter()
        .chain([(
            "ansible_playbook_python",
            (*python.to_string_lossy()).into(),
        )])
        .chain(limit)
        .map(|(name, value)| (name.into(), value))
        .collect()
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
                let of_play = self
                    .play
                    .as_ref()
                    .and_then(|play| play.magic.read_recursive().get(name).cloned());
                return of_play.or_else(|| self.state.magic.read_recursive().get(name).cloned());
            }
        })
    }

    /// A connection variable of the host to which the task is delegated, and that host's name.
    fn of_delegate(&self, setting: &str) -> Option<(Option<Value>, String)> {
        // `delegate_to` may itself read these.
        let mut own = self.clone();
        for name in ["ansible_host", "ansible_ssh_host"] {
            own.set_local(name, self.name.clone()?.into());
        }
        own.set_local(
            "ansible_connection",
            self.state.settings.connection.connection.name().into(),
        );
        let name = own.text(Keyword::DelegateTo).ok()??;
        Some((self.for_name(&name).setting(setting).ok()?, name))
    }

    /// What stands in where nobody has set a variable.
    pub(super) fn fallback(&self, name: &str) -> Option<Value> {
        let scope = self.scope.as_ref()?;
        let defaults = &self.state.settings.connection;
        let keyword = |keyword| {
            scope
                .values_of(keyword)
                .next()
                .map(|given| given.value.clone())
        };
        let other = |name| self.ranked(name).map(into_value);
        match name {
            "ansible_delegated_vars" => {
                let delegate = self.delegate().ok()??;
                let name = wexec_vars::Key::Text(delegate.name.clone()?);
                Some(Map::from([(name, Value::object(delegate))]).into())
            }
            "environment" => Some(
                scope
                    .environment
                    .iter()
                    .map(|given| given.value.clone())
                    .collect(),
            ),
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

/// `hostvars`
struct AllHosts(Arc<RunState>);

impl Object for AllHosts {
    fn get(&self, name: &str) -> Option<Value> {
        let host = self.0.inventory().find(name)?;
        Some(Value::object(TaskVars::of_run(&self.0).for_host(host)))
    }

    fn keys(&self) -> Vec<Arc<str>> {
        let inventory = self.0.inventory();
        inventory
            .hosts()
            .map(|host| inventory.name(host).clone())
            .collect()
    }

    fn count(&self) -> usize {
        self.0.inventory().hosts().count()
    }
}

/// `vars`, and each entry of `hostvars`.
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
