//! The folders in which modules are found by their short names.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use wexec_client::manifest::PluginName;
use wexec_client::{Module, Unsandboxed};
use wexec_vars::Config;

use crate::model::ActionSpecs;
use crate::python::{PythonSearchPath, files_in};

const EXTENSION: &str = ".wasm";
/// How far below a folder of the configuration Ansible looks.
const CONFIGURED_DEPTH: usize = 2;

/// The modules in the libraries. Of two files with one name, the one whose folder came first wins,
/// and the configured folders come last. A component wins over Python, wherever each is.
#[derive(Clone, Default)]
pub struct ModuleIndex {
    added: BTreeMap<String, PathBuf>,
    configured: BTreeMap<String, PathBuf>,
    folders: HashSet<PathBuf>,
    pub python: PythonSearchPath,
    pub specs: ActionSpecs,
}

/// What a name stands for, as far as approval goes.
#[derive(Debug, Clone)]
pub enum Approvable {
    /// An action or a built-in module, which needs no approval.
    BuiltIn,
    /// A component from a file or a registry.
    Component(Module),
    /// A Python module with its `module_utils`.
    Python(Unsandboxed),
}

impl ModuleIndex {
    /// Lists the libraries beside a playbook, in `module_path` (from `-M`) and in the
    /// configuration.
    pub fn new(
        specs: ActionSpecs,
        playbook_folder: Option<&Path>,
        module_path: &[PathBuf],
        config: &Config,
    ) -> Self {
        let mut library = ModuleIndex {
            specs,
            python: PythonSearchPath::new(config),
            ..ModuleIndex::default()
        };
        if let Some(folder) = playbook_folder {
            library.add_playbook_folder(folder);
        }
        for folder in module_path {
            library.add_files(files_in(folder, 0), false);
        }
        for folder in &config.library {
            library.add_files(files_in(folder, CONFIGURED_DEPTH), true);
        }
        library
    }

    /// Adds the `library` and `module_utils` of a playbook's or a role's folder.
    pub fn add_beside(&mut self, folder: &Path) {
        if self.folders.insert(folder.to_owned()) {
            self.python.add_beside(folder);
            self.add_files(files_in(&folder.join("library"), 0), false);
        }
    }

    /// Adds those, and the `collections` that a playbook may have.
    pub fn add_playbook_folder(&mut self, folder: &Path) {
        self.add_beside(folder);
        self.python.add_collections_beside(folder);
    }

    /// Adds the modules in the working folder, and in the first of its `roles` that has the module
    /// `name`. This is for commands that name no playbook.
    pub fn add_working_folder(&mut self, name: &str) {
        let modules = |folder: &Path| files_in(&folder.join("library"), 0);
        let has_it = |folder: &PathBuf| {
            (modules(folder).iter()).any(|path| path.file_stem().is_some_and(|stem| stem == name))
        };
        let roles = glob::glob("roles/*").into_iter().flatten().flatten();
        let here = PathBuf::from(".");
        let home = [here.clone()].into_iter().chain(roles).find(has_it);
        self.python.add_collections_beside(&here);
        for folder in [here].into_iter().chain(home) {
            self.python.add_beside(&folder);
            self.add_files(modules(&folder), false);
        }
    }

    fn add_files(&mut self, paths: Vec<PathBuf>, is_configured: bool) {
        let components = if is_configured {
            &mut self.configured
        } else {
            &mut self.added
        };
        for path in paths {
            match module_name(&path) {
                Some(name) => _ = components.entry(name.to_owned()).or_insert(path),
                None => self.python.add_file(&path, is_configured),
            }
        }
    }

    /// Returns what to ask a client for: the path of the component that has this name, or else the
    /// name itself. As in Ansible, no file stands in for an action, or for a name in a collection.
    pub fn resolve(&self, name: &str) -> String {
        let short = PluginName::new(name).without_legacy();
        match self.added.get(short).or(self.configured.get(short)) {
            Some(path) if self.specs.action(name).is_none() => path.to_string_lossy().into_owned(),
            _ => name.to_owned(),
        }
    }

    /// Returns the names of the components.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let configured = (self.configured.keys()).filter(|name| !self.added.contains_key(*name));
        self.added.keys().chain(configured).map(|name| &**name)
    }
}

fn module_name(path: &Path) -> Option<&str> {
    let name = path.file_name()?.to_str()?.strip_suffix(EXTENSION)?;
    (!name.is_empty() && !name.contains('.')).then_some(name)
}
