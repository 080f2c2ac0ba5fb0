//! `module_defaults`.

use indexmap::IndexMap;
use wexec_client::Module;
use wexec_client::manifest::PluginName;
use wexec_vars::{Map, Value};

use super::TaskContext;
use crate::model::{Action, Result, Spanned, TaskError, is_gather_facts};

impl TaskContext<'_> {
    /// Returns the defaults of the task's action, not yet rendered: its own over those of its groups.
    /// An inner entry replaces an outer one.
    pub(super) fn module_defaults(&self) -> Result<Map> {
        let (mut of_groups, mut own, mut of_action) = (IndexMap::new(), Map::new(), Map::new());
        for given in &self.task.scope.module_defaults {
            for entries in given.value.each().iter().filter_map(Value::as_map) {
                for (name, defaults) in entries.iter() {
                    let name = name.to_string();
                    if self.task.gathers_facts && is_gather_facts(&name) {
                        // Ansible hands these to `setup` as arguments, so they win over its own.
                        of_action = self.defaults(&name, defaults, given)?;
                    } else if self.has_short_name(&name) || self.is_named(&name) {
                        own = self.defaults(&name, defaults, given)?;
                    } else if self.is_in_group(&name)? {
                        of_groups.insert(name.clone(), self.defaults(&name, defaults, given)?);
                    }
                }
            }
        }
        let of_groups = of_groups.into_values().flatten();
        Ok(of_groups.chain(own).chain(of_action).collect())
    }

    fn has_short_name(&self, name: &str) -> bool {
        PluginName::new(name).short()
            == match &self.task.action {
                Action::Module(module, _) => module.name(),
                Action::Python(module) => module.name(),
                Action::PythonPlugin(name, _) => name,
                other => &other.spec().name,
            }
    }

    fn is_named(&self, name: &str) -> bool {
        match &self.task.action {
            _ if *name == *self.task.action_name => true,
            Action::Module(module, _) => {
                let (collection, short) = name.rsplit_once('.').unwrap_or(("", name));
                short == module.name() && (collection.is_empty() || module.is_in(collection))
            }
            Action::Plugin(spec) => spec
                .collection
                .is_some_and(|it| name == format!("{it}.{}", spec.name)),
            Action::Python(module) if !name.contains('/') => {
                let named = self.resolver().action(name, &self.task.scope.collections);
                matches!(named, Action::Python(named) if named.path() == module.path())
            }
            _ => false,
        }
    }

    fn is_in_group(&self, name: &str) -> Result<bool> {
        let Some(group) = name.strip_prefix("group/") else {
            return Ok(false);
        };
        let members =
            || Ok::<_, TaskError>(self.resolver().python().group(group)?.unwrap_or_default());
        let has_member = |name: &str| {
            let (members, legacy) = (members()?, format!("{}.{name}", PluginName::LEGACY));
            let names = [name, &self.task.action_name, &legacy];
            Ok::<_, TaskError>(names.iter().any(|name| members.contains(*name)))
        };
        Ok(match &self.task.action {
            Action::Module(module, _) if Module::is_built_in_action_group(group) => {
                module.is_in_action_group(group)
            }
            Action::Module(..) => members()?.iter().any(|member| self.is_named(member)),
            Action::Python(module) => has_member(module.name())?,
            Action::PythonPlugin(name, _) => has_member(name)?,
            _ => false,
        })
    }

    fn defaults(&self, name: &str, value: &Value, given: &Spanned) -> Result<Map> {
        let defaults = match value {
            Value::Map(map) => Some(map.clone()),
            _ => {
                let given = Spanned::new(value.clone(), given.place.as_ref());
                self.variables.render(&given)?.as_map()
            }
        };
        let wrong = || {
            TaskError::new(format!("the module_defaults of {name} must be a mapping"))
                .at(given.place.as_ref())
        };
        Ok((*defaults.ok_or_else(wrong)?).clone())
    }
}
