//! The folders in which modules are found by their short names.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use wexec_vars::Config;

use crate::actions::Builtin;

const EXTENSION: &str = ".wasm";
/// How far below a folder of the configuration Ansible looks.
const CONFIGURED_DEPTH: usize = 2;

/// Of two files with one name, the one whose folder came first wins. The configured ones come last.
#[derive(Debug, Clone, Default)]
pub struct Library {
    added: BTreeMap<String, PathBuf>,
    configured: BTreeMap<String, PathBuf>,
    folders: HashSet<PathBuf>,
}

impl Library {
    /// `module_path` is what `-M` gives.
    pub fn new(playbook_folder: Option<&Path>, module_path: &[PathBuf], config: &Config) -> Self {
        let mut library = Library::default();
        if let Some(folder) = playbook_folder {
            library.add_beside(folder);
        }
        for folder in module_path {
            scan(folder, 0, &mut library.added);
        }
        for folder in &config.library {
            scan(folder, CONFIGURED_DEPTH, &mut library.configured);
        }
        library
    }

    /// Adds the `library` of a playbook's or a role's folder.
    pub fn add_beside(&mut self, folder: &Path) {
        if self.folders.insert(folder.to_owned()) {
            scan(&folder.join("library"), 0, &mut self.added);
        }
    }

    /// What to ask a client for: the path of the file that has this name, or else the name itself.
    /// As in Ansible, no file stands in for an action, or for a name in a collection.
    pub fn resolve(&self, name: &str) -> String {
        let short = name.strip_prefix("ansible.legacy.").unwrap_or(name);
        match self.added.get(short).or(self.configured.get(short)) {
            Some(path) if Builtin::named(name).is_none() => path.to_string_lossy().into_owned(),
            _ => name.to_owned(),
        }
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        let configured = (self.configured.keys()).filter(|name| !self.added.contains_key(*name));
        self.added.keys().chain(configured).map(|name| &**name)
    }
}

/// A folder's own files come before those below it. One that cannot be read holds nothing.
fn scan(folder: &Path, depth: usize, found: &mut BTreeMap<String, PathBuf>) {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    let (folders, files): (Vec<_>, Vec<_>) = paths.into_iter().partition(|path| path.is_dir());
    for path in files {
        if let Some(name) = module_name(&path) {
            found.entry(name.to_owned()).or_insert(path);
        }
    }
    for below in folders.iter().filter(|_| depth > 0) {
        scan(below, depth - 1, found);
    }
}

fn module_name(path: &Path) -> Option<&str> {
    let name = path.file_name()?.to_str()?.strip_suffix(EXTENSION)?;
    (!name.is_empty() && !name.contains('.')).then_some(name)
}
