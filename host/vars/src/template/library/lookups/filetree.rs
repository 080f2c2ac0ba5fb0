//! `filetree`: all that lies below some of the controller's folders.

use std::collections::{HashMap, HashSet};
use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::terms;
use crate::template::files::find_file;
use crate::template::{Args, Context, Error, Result, ops};
use crate::{Map, Value};

/// Of entries with the same relative path, that of the first folder is kept.
pub fn filetree(cx: &mut Context, args: Args) -> Result<Vec<Value>> {
    let (terms, []) = terms(args, [])?;
    let (users, groups) = (names_in("/etc/passwd"), names_in("/etc/group"));
    let (mut found, mut seen) = (Vec::new(), HashSet::new());
    for term in &terms {
        let Ok(root) = find_file(&cx.search_path(), "files", &ops::text(term)?) else {
            continue;
        };
        let mut pending = Vec::from_iter(root.is_dir().then(PathBuf::new));
        while let Some(folder) = pending.pop() {
            let unreadable = |error| {
                let folder = root.join(&folder);
                Error::new(format!("cannot read {}: {error}", folder.display()))
            };
            let children = children(&root, &folder).map_err(unreadable)?;
            for (path, file) in &children {
                if seen.insert(path.clone()) {
                    let entry = entry(&root, path, file, [&users, &groups]);
                    found.extend(entry.map_err(unreadable)?);
                }
            }
            let below = children.into_iter().filter(|(_, file)| file.is_dir());
            pending.extend(below.map(|(path, _)| path).rev());
        }
    }
    Ok(found)
}

/// Folders first, and then by name. Paths are relative to `root`.
fn children(root: &Path, folder: &Path) -> io::Result<Vec<(PathBuf, Metadata)>> {
    let mut children = Vec::new();
    for child in root.join(folder).read_dir()? {
        let child = child?;
        children.push((folder.join(child.file_name()), child.metadata()?));
    }
    children.sort_by_cached_key(|(path, _)| (!root.join(path).is_dir(), path.clone()));
    Ok(children)
}

type Names = HashMap<u32, String>;

fn names_in(file: &str) -> Names {
    let named = |line: &str| {
        let mut fields = line.split(':');
        let name = fields.next()?.to_owned();
        Some((fields.nth(1)?.parse().ok()?, name))
    };
    let text = std::fs::read_to_string(file).unwrap_or_default();
    text.lines().rev().filter_map(named).collect()
}

/// `None` for a device, a socket or a pipe.
fn entry(
    root: &Path,
    path: &Path,
    file: &Metadata,
    [users, groups]: [&Names; 2],
) -> io::Result<Option<Value>> {
    let (state, source) = match file.file_type() {
        kind if kind.is_symlink() => ("link", Some(root.join(path).read_link()?)),
        kind if kind.is_dir() => ("directory", None),
        kind if kind.is_file() => ("file", Some(root.join(path))),
        _ => return Ok(None),
    };
    let text = |path: &Path| Value::from(&*path.to_string_lossy());
    let number = |id: u32| Value::Int(id.into());
    let name = |names: &Names, id| names.get(&id).map_or(number(id), |name| (&**name).into());
    let time = |seconds: i64, nanos: i64| Value::Float(seconds as f64 + nanos as f64 / 1e9);
    let about = [
        ("root", text(root)),
        ("path", text(path)),
        ("state", state.into()),
        ("uid", number(file.uid())),
        ("gid", number(file.gid())),
        ("owner", name(users, file.uid())),
        ("group", name(groups, file.gid())),
        ("mode", format!("0{:03o}", file.mode() & 0o7777).into()),
        ("size", Value::Int(file.size().into())),
        ("mtime", time(file.mtime(), file.mtime_nsec())),
        ("ctime", time(file.ctime(), file.ctime_nsec())),
    ];
    let about = (about.into_iter()).chain(source.map(|source| ("src", text(&source))));
    let about: Map = about.map(|(key, value)| (key.into(), value)).collect();
    Ok(Some(about.into()))
}
