//! Collections, and what their `meta/runtime.yml` says of names.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value as Json;
use wexec_client::ModuleError;
use wexec_vars::Origin;

use super::search_path::PythonSearchPath;

pub const CORE: &str = "ansible.builtin";

/// Splits `acme.tools.a.b` into `acme.tools` and `a.b`.
pub fn split(name: &str) -> Option<(&str, &str)> {
    let (end, _) = name.match_indices('.').nth(1)?;
    Some((&name[..end], &name[end + 1..]))
}

/// Returns whether it is dotted words, and so leads nowhere else as a path.
pub fn is_plain(name: &str) -> bool {
    let is_in_word = |c: char| c.is_alphanumeric() || "_-".contains(c);
    (name.split('.')).all(|word| !word.is_empty() && word.chars().all(is_in_word))
}

impl PythonSearchPath {
    /// Returns the folder of an installed collection. ansible-core is looked for only if no other
    /// has it.
    pub fn collection(&self, name: &str) -> Option<PathBuf> {
        let within = |root: &PathBuf| {
            Some(collection_below(root, name)).filter(|it| is_plain(name) && it.is_dir())
        };
        let mut roots = self.collections.iter().chain(&self.configured_collections);
        (roots.find_map(within)).or_else(|| within(&self.installation().ok()?.site))
    }

    /// Returns a collection's `runtime.yml`, or null if it is not installed or has no such file.
    pub fn runtime(&self, collection: &str) -> Result<Arc<Json>, ModuleError> {
        let path = match collection {
            CORE => (self.installation().ok())
                .map(|core| core.folder().join("config/ansible_builtin_runtime.yml")),
            _ => (self.collection(collection)).map(|folder| folder.join("meta/runtime.yml")),
        };
        let Some(path) = path.filter(|path| path.is_file()) else {
            return Ok(Arc::default());
        };
        if let Some(known) = self.cache.runtimes.lock().get(&path) {
            return Ok(known.clone());
        }
        let unreadable =
            |why: String| ModuleError::unreadable(format!("list {}", path.display()), why);
        let text = std::fs::read_to_string(&path).map_err(|it| unreadable(it.to_string()))?;
        let documents = wexec_vars::yaml::parse(text.trim_start_matches('\u{feff}'), Origin::Data);
        let documents = documents.map_err(|error| unreadable(error.to_string()))?;
        let runtime = Arc::new(documents.first().map_or(Json::Null, |it| it.to_json()));
        self.cache.runtimes.lock().insert(path, runtime.clone());
        Ok(runtime)
    }

    /// Returns the full names in an action group, given without `group/`. `None` if there is no
    /// such group.
    pub fn group(&self, name: &str) -> Result<Option<BTreeSet<String>>, ModuleError> {
        let full = |collection: &str, name: &str| match split(name) {
            Some(_) => name.to_owned(),
            None => format!("{collection}.{name}"),
        };
        let (mut pending, mut seen) = (vec![full(CORE, name)], HashSet::new());
        let mut members = None;
        while let Some(group) = pending.pop() {
            let is_new = seen.insert(group.clone());
            let (Some((collection, short)), true) = (split(&group), is_new) else {
                continue;
            };
            let runtime = self.runtime(collection)?;
            let groups = &runtime["action_groups"];
            let Some(entries) = groups[short].as_array().or(groups[&group].as_array()) else {
                continue;
            };
            let members = members.get_or_insert_with(BTreeSet::new);
            for entry in entries {
                members.extend(entry.as_str().map(|name| full(collection, name)));
                let others = &entry["metadata"]["extend_group"];
                let others =
                    (others.as_array()).map_or(std::slice::from_ref(others), Vec::as_slice);
                let others = others.iter().filter_map(Json::as_str);
                pending.extend(others.map(|name| full(collection, name)));
            }
        }
        Ok(members)
    }
}

/// Returns the name and the folder of the collection that a path is in.
pub fn collection_of(path: &Path) -> Option<(String, &Path)> {
    path.ancestors().find_map(|folder| {
        let namespace = folder.parent().filter(|it| {
            it.parent()
                .is_some_and(|it| it.ends_with("ansible_collections"))
        })?;
        let name = format!(
            "{}.{}",
            namespace.file_name()?.display(),
            folder.file_name()?.display()
        );
        Some((name, folder))
    })
}

/// Returns where a collection would be below one of the folders of `collections_path`.
pub fn collection_below(root: &Path, name: &str) -> PathBuf {
    let below = name.replace('.', "/");
    if root.ends_with("ansible_collections") {
        return root.join(below);
    }
    root.join("ansible_collections").join(below)
}
