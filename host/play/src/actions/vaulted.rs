//! Keeping what vaults protect out of diffs, and vaults themselves off the targets.

use std::collections::{BTreeSet, HashSet};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;

use wexec_client::Secrets;
use wexec_client::manifest::MASK;
use wexec_vars::{Loader, Map, Value};

use super::context::{SourceOptions, TaskContext};
use crate::model::{Result, Take, TaskError};

/// Fails if the folder holds a vault. Its files are sent as they are, so the target could not read
/// it.
pub fn refuse_vaults_in(folder: &Path, follows_links: bool) -> Result<()> {
    let walk = walkdir::WalkDir::new(folder)
        .min_depth(1)
        .follow_links(follows_links);
    let mut files = (walk.into_iter().flatten()).filter(|entry| entry.file_type().is_file());
    match files.find(|file| Loader::is_vault(file.path())) {
        None => Ok(()),
        Some(vault) => Err(TaskError::unsupported(format!(
            "{} is a vault, and those in a folder are not decrypted; copy it with a task of its own, or set `decrypt: false`",
            vault.path().display()
        ))),
    }
}

/// Takes `decrypt` out of the arguments of a module that has it, and returns what it asks for.
pub fn take_decrypt(cx: &TaskContext, args: &mut Map) -> Result<SourceOptions> {
    let keeps_vaults = !args.take_bool("decrypt", true)?;
    let is_local = remote_src(args) != Some(true);
    // What comes out of a vault is sent as bare content, which has no mode to preserve.
    if !keeps_vaults
        && is_local
        && asks_to_preserve(args)
        && let Some(src) = args.get("src")
    {
        let path = cx.find_file("files", &src.to_string())?;
        if path.is_file() && Loader::is_vault(&path) {
            preserve_mode(args, &path)?;
        }
    }
    Ok(SourceOptions {
        keeps_vaults,
        ..SourceOptions::default()
    })
}

/// Returns the argument `remote_src`, if it is given.
pub fn remote_src(args: &Map) -> Option<bool> {
    args.get("remote_src").and_then(Value::to_bool)
}

/// Masks old secrets in a diff. They are in no vault any more, so only their place gives them away.
pub fn hide_replaced_secrets(result: &mut Map, secrets: &Secrets) {
    if !secrets.is_empty()
        && let Some(Value::List(diffs)) = result.get_mut("diff")
    {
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

pub fn asks_to_preserve(for_copy: &Map) -> bool {
    for_copy.get("mode").and_then(Value::as_str) == Some("preserve")
}

pub fn preserve_mode(for_copy: &mut Map, source: &Path) -> Result<()> {
    let mode = source.metadata().map_err(TaskError::caused_by)?.mode() & 0o7777;
    for_copy.insert("mode".into(), format!("0{mode:03o}").into());
    Ok(())
}
