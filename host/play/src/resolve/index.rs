//! The folders in which modules are found by their short names.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use wexec_client::{Client, Module, ModuleError, Unsandboxed};
use wexec_vars::Config;

use crate::actions::Builtin;
use crate::model::Action;
use crate::python::PythonSearchPath;

const EXTENSION: &str = ".wasm";
/// How far below a folder of the configuration Ansible looks.
const CONFIGURED_DEPTH: usize = 2;

/// Of two files with one name, the one whose folder came first wins. The configured ones come last.
/// A component wins over Python, wherever each is.
#[derive(Debug, Clone, Default)]
pub struct Library {
    added: BTreeMap<String, PathBuf>,
    configured: BTreeMap<String, PathBuf>,
    folders: HashSet<PathBuf>,
    pub(crate) python: PythonSearchPath,
}

/// What a name stands for, as far as approval goes.
#[derive(Debug, Clone)]
pub enum Approvable {
    BuiltIn,
    Component(Module),
    Python(Unsandboxed),
}

impl Library {
    /// `module_path` is what `-M` gives.
    pub fn new(playbook_folder: Option<&Path>, module_path: &[PathBuf], config: &Config) -> Self {
        let mut library = Library {
            python: PythonSearchPath::new(config),
            ..Library::default()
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

    /// For when no playbook is named: adds the modules in the working folder, and in the first of
    /// its `roles` that has the module `name`.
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

    /// What to ask a client for: the path of the component that has this name, or else the name itself.
    /// As in Ansible, no file stands in for an action, or for a name in a collection.
    pub fn resolve(&self, name: &str) -> String {
        let short = without_legacy(name);
        match self.added.get(short).or(self.configured.get(short)) {
            Some(path) if Builtin::named(name).is_none() => path.to_string_lossy().into_owned(),
            _ => name.to_owned(),
        }
    }

    /// Those of the components.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let configured = (self.configured.keys()).filter(|name| !self.added.contains_key(*name));
        self.added.keys().chain(configured).map(|name| &**name)
    }

    /// Finds a module as a task would.
    pub fn approvable(&self, client: &Client, name: &str) -> Result<Approvable, ModuleError> {
        Ok(match self.action(client, name, &[]) {
            Action::Unsupported(error) => return Err(error),
            Action::Python(module) => Approvable::Python(self.python.pack(&module)?.code),
            Action::Module(module) if module.path().is_some() => Approvable::Component(module),
            Action::Module(_) | Action::Builtin(_) => Approvable::BuiltIn,
        })
    }

    /// What a name stands for, under the `collections` keyword.
    pub(crate) fn action(&self, client: &Client, name: &str, collections: &[Arc<str>]) -> Action {
        let resolved = self.resolve(name);
        if resolved != name {
            return Action::find(client, &resolved);
        }
        let find = || {
            if Builtin::named(name).is_some() {
                self.python.refuse_own_plugin(without_legacy(name))?;
                return Ok(Action::find(client, name));
            }
            if let Some(action) = self.python.in_collections(client, name, collections)? {
                return Ok(action);
            }
            self.python.refuse_own_plugin(without_legacy(name))?;
            if let Some(action) = self.python.in_libraries(without_legacy(name))? {
                return Ok(action);
            }
            match Action::find(client, name) {
                Action::Unsupported(unknown @ ModuleError::Unknown { .. }) => {
                    self.python.elsewhere(client, name, unknown)
                }
                other => Ok(other),
            }
        };
        find().unwrap_or_else(Action::Unsupported)
    }
}

fn without_legacy(name: &str) -> &str {
    name.strip_prefix("ansible.legacy.").unwrap_or(name)
}

/// A folder's own files come before those below it. One that cannot be read holds nothing.
pub(crate) fn files_in(folder: &Path, depth: usize) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    let (folders, mut found): (Vec<_>, Vec<_>) = paths.into_iter().partition(|path| path.is_dir());
    for below in folders.iter().filter(|_| depth > 0) {
        found.append(&mut files_in(below, depth - 1));
    }
    found
}

fn module_name(path: &Path) -> Option<&str> {
    let name = path.file_name()?.to_str()?.strip_suffix(EXTENSION)?;
    (!name.is_empty() && !name.contains('.')).then_some(name)
}
