//! The names that wexec has, and that a Python plugin of the user's takes over in Ansible.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::RwLock;

use crate::{Templar, library};

#[derive(Default)]
pub struct Overrides {
    /// This spares the lock in a run that has none.
    has_any: AtomicBool,
    files: RwLock<HashMap<(String, String), PathBuf>>,
}

impl Overrides {
    pub fn file(&self, kind: &str, name: &str) -> Option<PathBuf> {
        if !self.has_any.load(Ordering::Acquire) {
            return None;
        }
        let name = name.trim_start_matches("ansible.legacy.");
        let key = (kind.to_owned(), name.to_owned());
        self.files.read().get(&key).cloned()
    }
}

impl Templar {
    /// Whether wexec has a `filter`, `test` or `lookup` of this name.
    pub fn has(kind: &str, name: &str) -> bool {
        match kind {
            "filter" => library::filter(name).is_some(),
            "test" => library::test(name).is_some(),
            "lookup" => library::lookup(name).is_some(),
            "password hash" => library::crypt_scheme(name).is_some(),
            _ => false,
        }
    }

    /// From now on the short name counts as lacking, since Ansible would run `file` for it.
    pub fn add_override(&self, kind: &str, name: &str, file: &Path) {
        if self.overrides.file(kind, name).is_none() {
            let key = (kind.to_owned(), name.to_owned());
            self.overrides.files.write().insert(key, file.to_owned());
            self.overrides.has_any.store(true, Ordering::Release);
            // Each has a list of what it lacks.
            self.programs.write().clear();
        }
    }

    /// Why a name cannot be used as it is written, if a plugin takes it over.
    pub fn overridden(&self, kind: &str, name: &str) -> Option<String> {
        let file = self.overrides.file(kind, name)?;
        Some(format!(
            "the {kind} '{name}' is a Python plugin, which wexec does not run: {}\n\
             remove it, or write the built-in one's name in full; or keep this play on Ansible, with wexec.core.run",
            file.display()
        ))
    }
}
