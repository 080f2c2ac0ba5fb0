//! Keeping what vaults protect out of diffs, and vaults themselves off the targets.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;
use std::sync::Arc;

use wexec_client::manifest::MASK;
use wexec_client::{Module, Secrets};
use wexec_vars::{Loader, Map, Value};

use super::job::TaskContext;
use super::template::{asks_to_preserve, preserve_mode};
use crate::model::TaskError;

/// The files of a folder are sent as they are, and the target could not read a vault.
pub fn refuse_vaults_in(folder: &Path, follows_links: bool) -> Result<(), TaskError> {
    let walk = walkdir::WalkDir::new(folder)
        .min_depth(1)
        .follow_links(follows_links);
    let mut files = walk
        .into_iter()
        .flatten()
        .filter(|entry| entry.file_type().is_file());
    match files.find(|file| Loader::is_vault(file.path())) {
        None => Ok(()),
        Some(vault) => Err(TaskError::unsupported(format!(
            "{} is a vault, and those in a folder are not decrypted; copy it with a task of its own, or set `decrypt: false`",
            vault.path().display()
        ))),
    }
}

/// What comes out of a vault is sent as bare content, which has no mode to preserve.
pub fn preserve_mode_of_vault(cx: &TaskContext, for_copy: &mut Map) -> Result<(), TaskError> {
    let is_remote = for_copy.get("remote_src").and_then(Value::to_bool) == Some(true);
    let src = for_copy
        .get("src")
        .filter(|_| !is_remote && asks_to_preserve(for_copy));
    match src
        .map(|src| cx.find("files", &src.to_string()))
        .transpose()?
    {
        Some(path) if path.is_file() && Loader::is_vault(&path) => preserve_mode(for_copy, &path),
        _ => Ok(()),
    }
}

/// Whether the module's files may hold secrets, and Ansible would show none of them in a diff.
pub fn hides_diff(module: &Module, arguments: &Map) -> bool {
    let is_remote = || arguments.get("remote_src").and_then(Value::to_bool);
    module.path().is_none()
        && match module.name() {
            "copy" => is_remote() == Some(true),
            "assemble" => is_remote() != Some(false),
            "deb822_repository" | "fetch" | "get_url" | "git" | "mount" | "unarchive" | "uri"
            | "user" => true,
            _ => false,
        }
}

/// A secret that is being replaced is in no vault any more, so only its place gives it away.
pub fn hide_replaced_secrets(result: &mut Map, secrets: &Secrets) {
    if let Some(Value::List(diffs)) = result.get_mut("diff").filter(|_| !secrets.is_empty()) {
        for diff in Arc::make_mut(diffs) {
            if let Value::Map(diff) = diff
                && let (Some(Value::Text(before)), Some(Value::Text(after))) =
                    (diff.get("before"), diff.get("after"))
            {
                let before = without_replaced(before, after, secrets);
                Arc::make_mut(diff).insert("before".into(), before.into());
            }
        }
    }
}

/// Masks the rest of each removed line that starts as a new line with a secret does.
fn without_replaced(before: &str, after: &str, secrets: &Secrets) -> String {
    let (kept, masked) = (after.lines().collect::<HashSet<_>>(), secrets.mask(after));
    let starts = masked
        .lines()
        .filter_map(|line| Some(line.split_once(MASK)?.0));
    let starts: BTreeSet<_> = starts.collect();
    let shown = |line: &str| {
        let text = line.trim_end_matches(['\r', '\n']);
        match starts.iter().find(|start| text.starts_with(**start)) {
            Some(start) if !kept.contains(text) => {
                format!("{start}{MASK} (as it was){}", &line[text.len()..])
            }
            _ => line.to_owned(),
        }
    };
    before.split_inclusive('\n').map(shown).collect()
}
