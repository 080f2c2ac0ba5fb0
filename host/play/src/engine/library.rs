//! Finding modules outside a run, as `wexec doc` and `wexec trust` do.

use std::path::{Path, PathBuf};

use wexec_client::{Client, ModuleError, Unsandboxed};
use wexec_vars::Config;

use crate::actions::ActionRegistry;
use crate::python::PluginCode;
use crate::resolve::{Approvable, ModuleIndex, NameSearch};

/// The folders in which modules are found by their short names.
#[derive(Clone)]
pub struct Library(ModuleIndex);

impl Library {
    /// Searches beside a playbook, then the folders that `-M` gives, and then the configured ones.
    pub fn new(playbook_folder: Option<&Path>, module_path: &[PathBuf], config: &Config) -> Self {
        let specs = ActionRegistry::built_in().specs;
        let index = ModuleIndex::new(specs, playbook_folder, module_path, config);
        Library(index)
    }

    /// Adds the `library`, `module_utils` and `collections` beside a playbook.
    pub fn add_playbook_folder(&mut self, folder: &Path) {
        self.0.add_playbook_folder(folder);
    }

    /// Adds the modules in the working folder, and in the first of its `roles` that has `name`.
    pub fn add_working_folder(&mut self, name: &str) {
        self.0.add_working_folder(name);
    }

    /// Returns the path of the component that has this name, or else the name itself.
    pub fn resolve(&self, name: &str) -> String {
        self.0.resolve(name)
    }

    /// Returns the names of the components in the folders.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.names()
    }

    /// Finds a module as a task would, and returns what must be approved to run it.
    pub fn approvable(&self, modules: &Client, name: &str) -> Result<Approvable, ModuleError> {
        NameSearch::new(&self.0, modules).approvable(name)
    }

    /// Returns what must be approved to run the plugins in a folder, or those of an installed
    /// collection and of the collections that it depends on.
    pub fn plugins(&self, folder_or_collection: &str) -> Result<Vec<Unsandboxed>, ModuleError> {
        let python = &self.0.python;
        let of_collection = python
            .collection(folder_or_collection)
            .map(|root| root.join("plugins"));
        let folder = of_collection.unwrap_or_else(|| folder_or_collection.into());
        let folders = python.with_dependencies(&std::path::absolute(&folder).unwrap_or(folder));
        folders
            .iter()
            .map(|it| Ok(PluginCode::read(it)?.code))
            .collect()
    }
}
