//! The order in which the meanings of a name are tried.

use std::sync::Arc;

use wexec_client::manifest::{PluginName, nearest};
use wexec_client::{Client, Module, ModuleError};

use super::index::{Approvable, ModuleIndex};
use crate::model::{Action, is_built_in};
use crate::python::PluginCode;

/// Where WebAssembly modules come from: built in, from a file, or from a registry.
pub trait ModuleProvider {
    /// Returns the module that has this name, path or `oci://` reference.
    fn module(&self, name: &str) -> Result<Module, ModuleError>;
}

impl ModuleProvider for Client {
    fn module(&self, name: &str) -> Result<Module, ModuleError> {
        Client::module(self, name)
    }
}

/// A search through the actions, the components and the Python of one index.
pub(crate) struct NameSearch<'a> {
    pub index: &'a ModuleIndex,
    pub modules: &'a dyn ModuleProvider,
    /// Whether an action plugin in Python wins over the module of its name, as it does for a task.
    pub(super) takes_action_plugins: bool,
}

impl<'a> NameSearch<'a> {
    pub fn new(index: &'a ModuleIndex, modules: &'a dyn ModuleProvider) -> Self {
        NameSearch {
            index,
            modules,
            takes_action_plugins: true,
        }
    }

    pub fn without_action_plugins(self) -> Self {
        NameSearch {
            takes_action_plugins: false,
            ..self
        }
    }

    /// Returns what a name that the user wrote stands for, under the `collections` keyword.
    pub fn action(&self, name: &str, collections: &[Arc<str>]) -> Action {
        let resolved = self.index.resolve(name);
        if resolved != name {
            return self.find(&resolved);
        }
        let short = PluginName::new(name).without_legacy();
        let find = || {
            if self.index.specs.action(name).is_some() {
                return Ok(self.own_plugin(short)?.unwrap_or_else(|| self.find(name)));
            }
            if let Some(action) = self.in_collections(name, collections)? {
                return Ok(action);
            }
            if let Some(action) = self.own_plugin(short)? {
                return Ok(action);
            }
            if let Some(action) = self.in_libraries(short)? {
                return Ok(action);
            }
            match self.find(name) {
                Action::Unsupported(unknown @ ModuleError::Unknown { .. }) => {
                    self.elsewhere(name, unknown)
                }
                other => Ok(other),
            }
        };
        find().unwrap_or_else(Action::Unsupported)
    }

    /// Returns the action or the component of this name, without looking into any library.
    pub fn find(&self, name: &str) -> Action {
        let specs = &self.index.specs;
        if let Some(spec) = specs.action(name) {
            return Action::Plugin(spec.clone());
        }
        match self.modules.module(name) {
            Ok(module) => Action::Module(module.clone(), specs.module(&module).clone()),
            Err(ModuleError::Unknown {
                name,
                nearest: None,
            }) => {
                let actions = specs.actions().map(|spec| &*spec.name);
                let nearest = nearest(&name, actions).map(str::to_owned);
                Action::Unsupported(ModuleError::Unknown { name, nearest })
            }
            Err(other) => Action::Unsupported(other),
        }
    }

    /// Finds a module as a task would, and returns what must be approved to run it.
    pub fn approvable(&self, name: &str) -> Result<Approvable, ModuleError> {
        Ok(match self.action(name, &[]) {
            Action::Unsupported(error) => return Err(error),
            Action::Python(module) => Approvable::Python(self.index.python.pack(&module)?.code),
            Action::PythonPlugin(_, path) => {
                let folder = self.index.python.folder_to_approve(&path);
                Approvable::Python(PluginCode::read(&folder)?.code)
            }
            Action::Module(module, _) if !is_built_in(&module) => Approvable::Component(module),
            Action::Module(..) | Action::Plugin(_) => Approvable::BuiltIn,
        })
    }
}
