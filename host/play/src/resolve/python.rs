//! From a name to one of Ansible's Python modules, in Ansible's order.

use std::path::Path;
use std::sync::Arc;

use wexec_client::ModuleError;
use wexec_client::manifest::PluginName;

use super::search::NameSearch;
use crate::model::{Action, Sets};
use crate::python::{CORE, Installation, is_plain, split};

const MAX_REDIRECTS: usize = 32;

type Found = Result<Option<Action>, ModuleError>;

impl NameSearch<'_> {
    /// Returns what a short name stands for in the first of these collections that has it.
    pub fn in_collections(&self, name: &str, listed: &[Arc<str>]) -> Found {
        if !is_plain(name) || name.contains('.') {
            return Ok(None);
        }
        for collection in listed.iter().take_while(|it| &***it != PluginName::LEGACY) {
            if let Some(action) = self.follow(&format!("{collection}.{name}"))? {
                return Ok(Some(action));
            }
        }
        Ok(None)
    }

    pub fn in_libraries(&self, name: &str) -> Found {
        let Some(path) = self.index.python.library_file(name) else {
            return Ok(None);
        };
        if self.index.specs.has_ansible_action(name) {
            let why = format!(
                "{} stands in for a module that Ansible calls from an action plugin; rename it, or write ansible.builtin.{name}",
                path.display()
            );
            return Err(unsupported(name, why));
        }
        self.module(name, path, format!("ansible.legacy.{name}"))
    }

    /// Looks for a name that neither wexec nor a library has. `unknown` is wexec's own error for
    /// it.
    pub fn elsewhere(&self, name: &str, unknown: ModuleError) -> Result<Action, ModuleError> {
        let short = PluginName::new(name).without_legacy();
        let full = match split(short) {
            _ if !is_plain(name) => return Err(unknown),
            Some(_) => short.to_owned(),
            None => format!("{CORE}.{short}"),
        };
        // An earlier task may have written it since the libraries were listed.
        let mut files =
            (self.index.python.beside.iter()).map(|it| it.join(format!("library/{short}.py")));
        if !short.contains('.')
            && let Some(path) = files.find(|path| path.is_file())
            && let Some(action) = self.module(short, &path, format!("ansible.legacy.{short}"))?
        {
            return Ok(action);
        }
        if let Some(action) = self.follow(&full)? {
            return Ok(action);
        }
        let (collection, short) = split(&full).unwrap_or_default();
        let mut why = match (collection, self.index.python.installation()) {
            (CORE, Ok(_)) => return Err(unknown),
            (CORE, Err(why)) => why.clone(),
            _ => self.why_absent(collection),
        };
        if let ModuleError::Unknown { nearest, .. } = unknown
            && let Some(near) = nearest
            && (collection == CORE
                || near == short
                || self.modules.module(&format!("{collection}.{near}")).is_ok())
        {
            why = format!("did you mean `{near}`? If not, {why}");
        }
        let name = name.to_owned();
        Err(ModuleError::Absent { name, why })
    }

    fn why_absent(&self, collection: &str) -> String {
        let python = &self.index.python;
        match (python.collection(collection), python.installation()) {
            (Some(folder), _) => format!("the collection in {} lacks it", folder.display()),
            (None, Ok(_)) => format!(
                "{collection} is not installed, so run: ansible-galaxy collection install {collection}"
            ),
            (None, Err(why)) => format!("{collection} is not installed, and {why}"),
        }
    }

    /// Follows a full name through its redirects. At each step a module of wexec's own wins.
    fn follow(&self, written: &str) -> Found {
        let mut name = written.to_owned();
        for _ in 0..MAX_REDIRECTS {
            let (Some((collection, short)), true) = (split(&name), is_plain(&name)) else {
                return Ok(None);
            };
            match self.find(&name) {
                Action::Unsupported(_) => {}
                own => return Ok(Some(own)),
            }
            let (plugins, package) = match collection {
                CORE => {
                    let core = (self.index.python.installation().ok()).map(Installation::folder);
                    (core, "ansible".to_owned())
                }
                _ => (
                    (self.index.python.collection(collection)).map(|folder| folder.join("plugins")),
                    format!("ansible_collections.{collection}.plugins"),
                ),
            };
            let file = |folder: &str, extension: &str| {
                let below = format!("{folder}/{}{extension}", short.replace('.', "/"));
                Some(plugins.as_ref()?.join(below)).filter(|path| path.is_file())
            };
            let module = file("modules", ".py").or_else(|| file("modules", ""));
            // ansible-core's long list is only about the modules that it no longer has.
            let runtime = if module.is_some() && collection == CORE {
                Arc::default()
            } else {
                self.index.python.runtime(collection)?
            };
            let routes = &runtime["plugin_routing"];
            let (route, of_action) = (&routes["modules"][short], &routes["action"][short]);
            if let Some(tombstone) = route.get("tombstone").or(of_action.get("tombstone")) {
                let advice = tombstone["warning_text"].as_str().unwrap_or_default();
                let why = format!("it was removed from {collection}. {advice}");
                return Err(unsupported(written, why.trim_end().to_owned()));
            }
            if let Some(target) = route["redirect"].as_str() {
                name = target.to_owned();
                continue;
            }
            let actions = if collection == CORE {
                "plugins/action"
            } else {
                "action"
            };
            let routed = (route["action_plugin"].as_str()).or(of_action["redirect"].as_str());
            if self.takes_action_plugins && (routed.is_some() || file(actions, ".py").is_some()) {
                let plugin = routed.unwrap_or(&name);
                let path = self.index.python.find_plugin("action", plugin);
                let why =
                    || unsupported(written, self.index.python.why_no_plugin("action", plugin));
                return Ok(Some(Action::PythonPlugin(
                    plugin.into(),
                    path.ok_or_else(why)?.into(),
                )));
            }
            if file("modules", ".ps1").is_some() {
                let why = "it is written in PowerShell, for Windows; leave such hosts to Ansible";
                return Err(unsupported(written, why.to_owned()));
            }
            return match module {
                Some(path) => self.module(&name, &path, format!("{package}.modules.{short}")),
                None if name == written => Ok(None),
                None => Err(ModuleError::Absent {
                    name: PluginName::new(written).short().to_owned(),
                    why: format!("it is now {name}, but {}", self.why_absent(collection)),
                }),
            };
        }
        let why = format!("its redirects go round in a circle, through {name}");
        Err(unsupported(written, why))
    }

    /// Returns the repository's action plugin of this name, which wins over all that is built in.
    pub fn own_plugin(&self, name: &str) -> Found {
        let mut plugins = self
            .index
            .python
            .plugins
            .iter()
            .filter(|_| self.takes_action_plugins);
        let Some(plugin) = plugins.find(|it| it.kind == "action" && it.name == name) else {
            return Ok(None);
        };
        // Ansible's engine treats these specially, whichever plugin has the name.
        if (self.index.specs.action(name))
            .is_some_and(|it| it.control.is_some() || it.sets != Sets::Nothing)
        {
            let why = format!(
                "{} stands in for an action that is part of the engine; remove it, or write ansible.builtin.{name}",
                plugin.path.display()
            );
            return Err(unsupported(name, why));
        }
        Ok(Some(Action::PythonPlugin(
            name.into(),
            plugin.path.as_path().into(),
        )))
    }

    fn module(&self, name: &str, path: &Path, entry: String) -> Found {
        let module = self.index.python.module(name, path, entry)?;
        Ok(Some(Action::Python(module)))
    }
}

fn unsupported(name: &str, why: String) -> ModuleError {
    let name = PluginName::new(name).short().to_owned();
    ModuleError::Unsupported { name, why }
}
