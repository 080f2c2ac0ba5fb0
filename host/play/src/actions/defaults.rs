//! `module_defaults`.

use indexmap::IndexMap;
use wexec_vars::{Map, Value};

use super::job::TaskContext;
use super::short_name;
use crate::model::{Action, Spanned, TaskError};

/// Each group, and the collection whose modules are in it.
const GROUPS: [(&str, &str); 5] = [
    ("group/k8s", "kubernetes.core"),
    ("group/kubernetes.core.k8s", "kubernetes.core"),
    ("group/community.kubernetes.k8s", "kubernetes.core"),
    ("group/vmware_rest", "vmware.vmware_rest"),
    ("group/vmware.vmware_rest.vmware_rest", "vmware.vmware_rest"),
];

pub fn collection_of_group(group: &str) -> Option<&'static str> {
    let found = GROUPS.iter().find(|(known, _)| *known == group);
    found.map(|(_, collection)| *collection)
}

impl TaskContext<'_> {
    /// The defaults for a module, not yet rendered: its own over those of its groups. An inner entry
    /// replaces an outer one.
    pub fn module_defaults(&self, module: &str) -> Result<Map, TaskError> {
        let (mut of_groups, mut own, mut of_action) = (IndexMap::new(), Map::new(), Map::new());
        for given in &self.task.scope.module_defaults {
            let all = given.value.each();
            for entries in all.iter().filter_map(Value::as_map) {
                for (name, defaults) in entries.iter() {
                    let name = name.to_string();
                    if module == "setup" && short_name(&name) == "gather_facts" {
                        // The action hands its own defaults to `setup` as arguments, so they win.
                        if self.task.gathers_facts() {
                            of_action = self.defaults(&name, defaults, given)?;
                        }
                    } else if short_name(&name) == module || self.is_named(&name) {
                        own = self.defaults(&name, defaults, given)?;
                    } else if self.is_in_group(&name)? {
                        of_groups.insert(name.clone(), self.defaults(&name, defaults, given)?);
                    }
                }
            }
        }
        Ok(of_groups
            .into_values()
            .flatten()
            .chain(own)
            .chain(of_action)
            .collect())
    }

    fn is_named(&self, name: &str) -> bool {
        match &self.task.action {
            _ if *name == *self.task.action_name => true,
            Action::Module(module) => {
                let (collection, short) = name.rsplit_once('.').unwrap_or(("", name));
                short == module.name() && (collection.is_empty() || module.is_in(collection))
            }
            Action::Python(module) if !name.contains('/') => {
                let named = (self.engine).action_among(name, &self.task.scope.collections);
                matches!(named, Action::Python(named) if named.path() == module.path())
            }
            _ => false,
        }
    }

    fn is_in_group(&self, name: &str) -> Result<bool, TaskError> {
        let Some(group) = name.strip_prefix("group/") else {
            return Ok(false);
        };
        let members = || {
            let found = self.engine.library.borrow().python.group(group);
            found
                .map(Option::unwrap_or_default)
                .map_err(TaskError::unsupported)
        };
        Ok(match (&self.task.action, collection_of_group(name)) {
            (Action::Module(module), Some(collection)) => module.is_in(collection),
            (Action::Module(_), None) => members()?.iter().any(|member| self.is_named(member)),
            (Action::Python(module), _) => {
                let (members, name) = (members()?, module.name());
                [
                    name,
                    &self.task.action_name,
                    &format!("ansible.legacy.{name}"),
                ]
                .iter()
                .any(|name| members.contains(*name))
            }
            _ => false,
        })
    }

    fn defaults(&self, name: &str, value: &Value, given: &Spanned) -> Result<Map, TaskError> {
        let defaults = match value {
            Value::Map(map) => Some(map.clone()),
            _ => {
                let (value, place) = (value.clone(), given.place.clone());
                self.variables.render(&Spanned { value, place })?.as_map()
            }
        };
        let wrong = || {
            TaskError::new(format!("the module_defaults of {name} must be a mapping"))
                .at(given.place.as_ref())
        };
        Ok((*defaults.ok_or_else(wrong)?).clone())
    }
}
