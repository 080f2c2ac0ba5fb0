//! Shell patterns over the target's files.

use std::path::Path;

use glob::{MatchOptions, Pattern};
use wexec_sdk::files;

/// Whether `pattern`, if relative then to `folder`, matches anything. As in a shell, a folder that
/// cannot be read holds no match.
pub fn matches_anything(folder: &Path, pattern: &Path) -> bool {
    let text = pattern.to_string_lossy();
    let start = if text.starts_with('/') {
        Path::new("/")
    } else {
        folder
    };
    search(
        start,
        &text.trim_start_matches('/').split('/').collect::<Vec<_>>(),
    )
}

fn search(path: &Path, parts: &[&str]) -> bool {
    let [part, rest @ ..] = parts else {
        return files::lstat(path).is_ok_and(|found| found.is_some());
    };
    let Some(pattern) = wildcard(part) else {
        return search(&path.join(part), rest);
    };
    let options = MatchOptions {
        require_literal_leading_dot: true,
        ..MatchOptions::new()
    };
    let entries = files::read_dir(path.join(".")).unwrap_or_default();
    entries.iter().any(|entry| {
        pattern.matches_with(&entry.name.to_string_lossy(), options)
            && search(&path.join(&entry.name), rest)
    })
}

fn wildcard(part: &str) -> Option<Pattern> {
    if !part.contains(['*', '?', '[']) {
        return None;
    }
    // `**` means no more than `*` here.
    let mut letters: Vec<char> = part.chars().collect();
    letters.dedup_by(|next, previous| *next == '*' && *previous == '*');
    Pattern::new(&String::from_iter(letters)).ok()
}
