//! The files that load a module at boot, and give it parameters.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use wexec_sdk::Result;
use wexec_sdk::files::{self, Replace};

use crate::{is_same_module, words};

/// A parser that returns what a line says of the module, if the line is about it.
type Reading = for<'a> fn(&'a str, &str) -> Option<Vec<&'a str>>;

pub fn keep(name: &str, loads: bool, params: &[&str]) -> Result<bool> {
    let loading: Reading =
        |line, name| is_same_module(line.split(['#', ';']).next()?.trim(), name).then(|| vec![""]);
    let options: Reading = |line, name| match &words(line)[..] {
        ["options", module, params @ ..] if is_same_module(module, name) => {
            let params = params.iter().copied();
            Some(params.take_while(|word| !word.starts_with('#')).collect())
        }
        _ => None,
    };
    let wanted: &[&str] = if loads { &[""] } else { &[] };
    let prefix = format!("options {name} ");
    Ok(keep_in("/etc/modules-load.d", name, loading, name, wanted)?
        | keep_in("/etc/modprobe.d", name, options, &prefix, params)?)
}

/// Makes the folder say just what is wanted. If it does not, this comments out what it says, and
/// adds a line for each wanted item to the module's own file.
fn keep_in(folder: &str, name: &str, read: Reading, prefix: &str, wanted: &[&str]) -> Result<bool> {
    let (mut said, mut saying) = (BTreeSet::new(), Vec::new());
    for file in configuration_files(Path::new(folder))? {
        let content = files::read(&file)?;
        let text = String::from_utf8_lossy(&content);
        for items in text.lines().filter_map(|line| read(line, name)) {
            said.extend(items.into_iter().map(str::to_owned));
            saying.push(file.clone());
        }
    }
    if said == wanted.iter().map(|item| (*item).to_owned()).collect() {
        return Ok(false);
    }
    saying.dedup();
    for file in saying {
        files::edit(file, |old| {
            let mut new = Vec::new();
            for line in old.split_inclusive(|byte| *byte == b'\n') {
                new.extend(read(&String::from_utf8_lossy(line), name).map(|_| b'#'));
                new.extend(line);
            }
            new
        })?;
    }
    if !wanted.is_empty() {
        Replace::new(format!("{folder}/{name}.conf"))
            .parents(true)
            .edit(|old| {
                let mut new = old.unwrap_or_default().to_vec();
                new.extend(new.last().filter(|last| **last != b'\n').map(|_| b'\n'));
                for item in wanted {
                    new.extend(format!("{prefix}{item}\n").bytes());
                }
                Ok(Some(new))
            })?;
    }
    Ok(true)
}

fn configuration_files(folder: &Path) -> Result<Vec<PathBuf>> {
    if !files::exists(folder)? {
        return Ok(Vec::new());
    }
    let entries = files::read_dir(folder)?.into_iter();
    let paths = entries.map(|entry| folder.join(entry.name));
    // A link to /dev/null masks a file, and leads out of the grant.
    let is_readable = |path: &PathBuf| matches!(files::stat(path), Ok(Some(it)) if it.is_file());
    let paths = paths.filter(|path| path.extension().is_some_and(|ending| ending == "conf"));
    Ok(paths.filter(is_readable).collect())
}
