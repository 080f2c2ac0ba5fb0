//! `filetree`: all that lies below some of the controller's folders.

use std::collections::{HashMap, HashSet};
use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::terms;
use crate::files::find_file;
use crate::{Args, Context, Error, Result, ops};
use wexec_vars::{Map, Value, program, raw_bytes};

/// Lists folders. Of entries with the same relative path, that of the first folder is kept.
pub fn filetree(cx: &mut Context, args: Args) -> Result<Vec<Value>> {
    let (terms, []) = terms(args, [])?;
    let mut owners = [Names::new("passwd"), Names::new("group")];
    let has_selinux = Path::new("/sys/fs/selinux/enforce").exists();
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
                    let entry = entry(&root, path, file, &mut owners, has_selinux);
                    found.extend(entry.map_err(unreadable)?);
                }
            }
            let below = children.into_iter().filter(|(_, file)| file.is_dir());
            pending.extend(below.map(|(path, _)| path).rev());
        }
    }
    Ok(found)
}

/// Returns a folder's entries relative to `root`, with folders first and then by name.
fn children(root: &Path, folder: &Path) -> io::Result<Vec<(PathBuf, Metadata)>> {
    let mut children = Vec::new();
    for child in root.join(folder).read_dir()? {
        let child = child?;
        children.push((folder.join(child.file_name()), child.metadata()?));
    }
    children.sort_by_cached_key(|(path, _)| (!root.join(path).is_dir(), path.clone()));
    Ok(children)
}

/// The names of users or of groups, by id.
struct Names {
    database: &'static str,
    known: HashMap<u32, Value>,
}

impl Names {
    fn new(database: &'static str) -> Names {
        let file = std::fs::read(Path::new("/etc").join(database)).unwrap_or_default();
        let known = raw_bytes::decode(&file)
            .lines()
            .rev()
            .filter_map(named)
            .collect();
        Names { database, known }
    }

    /// Returns an id's name, from the file or a directory such as LDAP, or else the id itself.
    fn of(&mut self, id: u32) -> Value {
        let ask = || {
            let mut getent = Command::new("getent");
            getent.args([self.database, &id.to_string()]);
            let answer = program::output(getent.stdin(Stdio::null()).stderr(Stdio::null()), None);
            let found = answer
                .ok()
                .and_then(|answer| named(&raw_bytes::decode(&answer.stdout)));
            found.map_or(Value::Int(id.into()), |(_, name)| name)
        };
        self.known.entry(id).or_insert_with(ask).clone()
    }
}

fn named(line: &str) -> Option<(u32, Value)> {
    let mut fields = line.split(':');
    let name = fields.next()?.into();
    Some((fields.nth(1)?.parse().ok()?, name))
}

fn selinux_context(path: &Path) -> [(&'static str, Value); 4] {
    let mut label = [0; 1024];
    let length = rustix::fs::lgetxattr(path, "security.selinux", &mut label[..]).unwrap_or(0);
    let label = raw_bytes::decode(&label[..length]);
    let mut parts = label
        .trim_end_matches('\0')
        .splitn(4, ':')
        .filter(|part| !part.is_empty());
    ["seuser", "serole", "setype", "selevel"]
        .map(|key| (key, parts.next().map_or(Value::Null, Value::from)))
}

/// Describes a file, a folder or a link. Returns `None` for a device, a socket or a pipe.
fn entry(
    root: &Path,
    path: &Path,
    file: &Metadata,
    [users, groups]: &mut [Names; 2],
    has_selinux: bool,
) -> io::Result<Option<Value>> {
    let (state, source) = match file.file_type() {
        kind if kind.is_symlink() => ("link", Some(root.join(path).read_link()?)),
        kind if kind.is_dir() => ("directory", None),
        kind if kind.is_file() => ("file", Some(root.join(path))),
        _ => return Ok(None),
    };
    let text = |path: &Path| Value::from_os(path);
    let number = |id: u32| Value::Int(id.into());
    let time = |seconds: i64, nanos: i64| Value::Float(seconds as f64 + nanos as f64 / 1e9);
    let about = [
        ("root", text(root)),
        ("path", text(path)),
        ("state", state.into()),
        ("uid", number(file.uid())),
        ("gid", number(file.gid())),
        ("owner", users.of(file.uid())),
        ("group", groups.of(file.gid())),
        ("mode", format!("0{:03o}", file.mode() & 0o7777).into()),
        ("size", Value::Int(file.size().into())),
        ("mtime", time(file.mtime(), file.mtime_nsec())),
        ("ctime", time(file.ctime(), file.ctime_nsec())),
    ];
    let about = (about.into_iter()).chain(source.map(|source| ("src", text(&source))));
    let context = has_selinux.then(|| selinux_context(&root.join(path)));
    let about = about.chain(context.into_iter().flatten());
    let about: Map = about.map(|(key, value)| (key.into(), value)).collect();
    Ok(Some(about.into()))
}
