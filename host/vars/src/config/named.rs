//! Settings by the names that `ansible-config` and the lookup `config` use.

use std::path::PathBuf;
use std::time::Duration;

use super::{Config, FactCaching, Gathering};
use crate::{HashBehaviour, Value};

impl Config {
    /// Returns the value of a setting such as `DEFAULT_ROLES_PATH`, or else Ansible's default for
    /// it. `None` if wexec does not know the setting.
    pub fn named(&self, name: &str) -> Option<Value> {
        let shown = |path: &PathBuf| Value::from(&*path.to_string_lossy());
        let path = |path: &Option<PathBuf>| path.as_ref().map(shown).unwrap_or_default();
        let paths = |paths: &[PathBuf]| paths.iter().map(shown).collect::<Value>();
        let text = |text: &Option<String>, default| text.as_deref().unwrap_or(default).into();
        let seconds = |time: Duration| Value::Int(time.as_secs().into());
        Some(match name {
            "ALLOW_BROKEN_CONDITIONALS" => self.allow_broken_conditionals.into(),
            "ANY_ERRORS_FATAL" => self.any_errors_fatal.into(),
            "CACHE_PLUGIN" => match &self.fact_caching {
                FactCaching::Memory => "memory".into(),
                FactCaching::JsonFile => "jsonfile".into(),
                FactCaching::Plugin(name) => name.as_str().into(),
            },
            "CACHE_PLUGIN_CONNECTION" => path(&self.fact_caching_connection),
            "CACHE_PLUGIN_TIMEOUT" => seconds(self.fact_caching_timeout),
            "COLLECTIONS_PATHS" => paths(&self.collections_path),
            "CONFIG_FILE" => path(&self.path),
            "DEFAULT_BECOME" => self.r#become.into(),
            "DEFAULT_BECOME_METHOD" => text(&self.become_method, "sudo"),
            "DEFAULT_BECOME_USER" => text(&self.become_user, "root"),
            "DEFAULT_EXECUTABLE" => text(&self.executable, "/bin/sh"),
            "DEFAULT_FORCE_HANDLERS" => self.force_handlers.into(),
            "DEFAULT_FORKS" => self.forks.map_or(5, usize::from).into(),
            "DEFAULT_GATHERING" => match self.gathering {
                Gathering::Implicit => "implicit".into(),
                Gathering::Explicit => "explicit".into(),
                Gathering::Smart => "smart".into(),
            },
            "DEFAULT_HASH_BEHAVIOUR" => match self.hash_behaviour {
                HashBehaviour::Replace => "replace".into(),
                HashBehaviour::Merge => "merge".into(),
            },
            "DEFAULT_HOST_LIST" if self.inventory.is_empty() => {
                paths(&["/etc/ansible/hosts".into()])
            }
            "DEFAULT_HOST_LIST" => paths(&self.inventory),
            "DEFAULT_LOG_PATH" => path(&self.log_path),
            "DEFAULT_MANAGED_STR" => self.ansible_managed.as_str().into(),
            "DEFAULT_MODULE_PATH" => paths(&self.library),
            "DEFAULT_NO_LOG" => self.no_log.into(),
            "DEFAULT_PRIVATE_KEY_FILE" => path(&self.private_key_file),
            "DEFAULT_PRIVATE_ROLE_VARS" => self.private_role_vars.into(),
            "DEFAULT_REMOTE_PORT" => {
                (self.remote_port).map_or(Value::Null, |port| Value::Int(port.get().into()))
            }
            "DEFAULT_REMOTE_USER" => (self.remote_user.clone()).map_or(Value::Null, Value::from),
            "DEFAULT_ROLES_PATH" => paths(&self.roles_path),
            "DEFAULT_STRATEGY" => text(&self.strategy, "linear"),
            "DEFAULT_TIMEOUT" => seconds(self.timeout.unwrap_or(Duration::from_secs(10))),
            "DEFAULT_TRANSPORT" => text(&self.transport, "ssh"),
            "DEFAULT_VAULT_IDENTITY_LIST" => self.vault_identity_list.iter().cloned().collect(),
            "DEFAULT_VAULT_PASSWORD_FILE" => path(&self.vault_password_file),
            "DEFAULT_VERBOSITY" => usize::from(self.verbosity).into(),
            "DIFF_ALWAYS" => self.diff_always.into(),
            "HOST_KEY_CHECKING" => self.host_key_checking.unwrap_or(true).into(),
            "INJECT_FACTS_AS_VARS" => self.inject_facts_as_vars.into(),
            "TAGS_RUN" => self.run_tags.iter().cloned().collect(),
            "TAGS_SKIP" => self.skip_tags.iter().cloned().collect(),
            "TASK_TIMEOUT" => seconds(self.task_timeout.unwrap_or_default()),
            _ => return None,
        })
    }
}
