//! The folders in which Python modules, plugins and collections are looked for.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use wexec_client::ModuleError;
use wexec_vars::Config;

use super::installation::Installation;
use super::module::{PythonModule, is_program};
use super::plugins::{PluginFile, PluginFolder};
use super::routing::is_plain;

/// Where Python is looked for. Nothing is read until a name needs it.
#[derive(Clone, Default)]
pub struct PythonSearchPath {
    /// The folders of playbooks and roles.
    pub(crate) beside: Vec<PathBuf>,
    /// The folders of plugins in those, and the configured ones. Each holds some Python.
    pub(crate) plugin_folders: Vec<PluginFolder>,
    /// The plugins in those folders.
    pub(crate) plugins: Vec<PluginFile>,
    pub(super) collections: Vec<PathBuf>,
    pub(super) configured_collections: Vec<PathBuf>,
    pub(super) configured_utilities: Vec<PathBuf>,
    added: BTreeMap<String, PathBuf>,
    configured: BTreeMap<String, PathBuf>,
    pub(super) cache: Arc<Cache>,
}

#[derive(Default)]
pub struct Cache {
    installation: OnceLock<Result<Installation, String>>,
    pub runtimes: Mutex<HashMap<PathBuf, Arc<serde_json::Value>>>,
    /// The files of the plugins that were found, by the version of the search path, kind and name.
    pub plugins: Mutex<HashMap<(usize, &'static str, String), PathBuf>>,
    modules: Mutex<HashMap<PathBuf, PythonModule>>,
}

impl PythonSearchPath {
    pub fn new(config: &Config) -> PythonSearchPath {
        let mut search_path = PythonSearchPath {
            configured_collections: config.collections_path.clone(),
            configured_utilities: config.module_utils.clone(),
            ..PythonSearchPath::default()
        };
        for (kind, folders) in &config.plugin_folders {
            for path in folders {
                search_path.add_plugin_folder(PluginFolder {
                    kind: (*kind).to_owned(),
                    path: path.clone(),
                    is_beside: false,
                });
            }
        }
        search_path
    }

    fn add_plugin_folder(&mut self, folder: PluginFolder) {
        let is_it = |known: &PluginFolder| known.path == folder.path && known.kind == folder.kind;
        if folder.has_python() && !self.plugin_folders.iter().any(is_it) {
            self.plugins.extend(folder.plugins());
            self.plugin_folders.push(folder);
        }
    }

    /// Takes a file of a library, if it is a module.
    pub fn add_file(&mut self, path: &Path, is_configured: bool) {
        let name = path.file_stem().and_then(|name| name.to_str());
        let name = name.filter(|name| is_plain(name) && !name.contains('.'));
        let is_module = || match path.extension().map(|it| it.to_str().unwrap_or_default()) {
            Some("py") => true,
            None => path.is_file(),
            Some("sh" | "bash" | "pl" | "rb") => is_program(path),
            Some(_) => false,
        };
        if let Some(name) = name
            && is_module()
        {
            let known = if is_configured {
                &mut self.configured
            } else {
                &mut self.added
            };
            known.entry(name.to_owned()).or_insert(path.to_owned());
        }
    }

    /// Adds the `module_utils` and the plugins of a playbook or a role.
    pub fn add_beside(&mut self, folder: &Path) {
        self.beside.push(folder.to_owned());
        (PluginFolder::beside(folder).into_iter()).for_each(|it| self.add_plugin_folder(it));
    }

    pub fn add_collections_beside(&mut self, playbook_folder: &Path) {
        let root = playbook_folder.join("collections");
        if !self.collections.contains(&root) {
            self.collections.push(root);
        }
    }

    pub fn library_file(&self, name: &str) -> Option<&Path> {
        let found = self.added.get(name).or(self.configured.get(name));
        found.map(PathBuf::as_path)
    }

    pub fn installation(&self) -> Result<&Installation, &String> {
        let found = self.cache.installation.get_or_init(Installation::find);
        found.as_ref()
    }

    /// Returns the Python of the controller's ansible-core, if that is known.
    pub fn controller_python(&self) -> Option<&Path> {
        self.installation().ok()?.python.as_deref()
    }

    /// Returns the module in a file, which is read once. `entry` is its dotted name in Python.
    pub fn module(
        &self,
        name: &str,
        path: &Path,
        entry: String,
    ) -> Result<PythonModule, ModuleError> {
        let mut modules = self.cache.modules.lock();
        if !modules.contains_key(path) {
            modules.insert(path.to_owned(), PythonModule::read(name, path, entry)?);
        }
        Ok(modules[path].clone())
    }
}
