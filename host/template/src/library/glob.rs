//! Python's `glob`, on the controller's files.

use std::path::{Path, PathBuf};

use wildcard::Wildcard;

use crate::files::os_text;
use wexec_vars::raw_bytes;

/// Returns the files that match a pattern, which is relative to `folder`. Each folder is sorted by
/// name.
pub fn files(folder: &Path, pattern: &str) -> Vec<PathBuf> {
    let start = if pattern.starts_with('/') {
        Path::new("/")
    } else {
        folder
    };
    let mut found = vec![start.to_owned()];
    for name in pattern.trim_start_matches('/').split('/') {
        found = found.iter().flat_map(|at| matching(at, name)).collect();
    }
    found.retain(|path| path.is_file());
    found
}

fn matching(folder: &Path, name: &str) -> Vec<PathBuf> {
    if !name.contains(['*', '?', '[']) {
        return vec![folder.join(os_text(name))];
    }
    let wildcard = match Wildcard::new(name) {
        // In Python, a bracket that is not closed is a character.
        Wildcard::Literal(_) => Wildcard::new(&name.replace('[', "[[]")),
        pattern => pattern,
    };
    let matches =
        |found: &str| wildcard.matches(found) && (name.starts_with('.') || !found.starts_with('.'));
    let entries = Path::new(".").join(folder).read_dir().into_iter();
    let mut names = Vec::from_iter(entries.flatten().flatten().map(|entry| entry.file_name()));
    names.retain(|name| matches(&raw_bytes::decode(name.as_encoded_bytes())));
    names.sort();
    names.iter().map(|name| folder.join(name)).collect()
}
