//! Python's `os.path`. What looks at files looks at the controller's.

use std::ffi::OsStr;
use std::fs::{self, Metadata};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::given::*;
use super::{Args, Context, Filter, Result, Test, patterns};
use crate::files::os_text;
use wexec_vars::{Value, raw_bytes};

#[rustfmt::skip]
pub const FILTERS: &[Filter] = &[
    Filter::pure("basename", |_, path, args| bare(args, split(string(&path)?, &['/']).1)),
    Filter::pure("dirname", |_, path, args| bare(args, split(string(&path)?, &['/']).0)),
    Filter::pure("normpath", |_, path, args| bare(args, normal(string(&path)?))),
    Filter::pure("splitext", |_, path, args| {
        let path = string(&path)?;
        let name = split(path, &['/']).1.trim_start_matches('.');
        let (stem, extension) =
            path.split_at(path.len() - name.rfind('.').map_or(0, |at| name.len() - at));
        bare(args, pair(stem, extension))
    }),
    Filter::pure("path_join", |_, parts, args| {
        let mut path = PathBuf::new();
        for part in parts.each() {
            path.push(&**string(part)?);
        }
        bare(args, &*path.to_string_lossy())
    }),
    Filter::pure("relpath", relpath),
    Filter::pure("commonpath", commonpath),
    Filter::volatile("realpath", |_, path, args| bare(args, real_path(string(&path)?)?)),
    Filter::volatile("expanduser", |_, path, args| bare(args, with_home(string(&path)?))),
    Filter::pure("expandvars", expandvars),
    Filter::volatile("fileglob", |_, pattern, args| {
        let files = super::glob::files(Path::new(""), string(&pattern)?);
        bare(args, Value::from_iter(files.iter().map(Value::from_os)))
    }),
    Filter::pure("win_basename", |_, path, args| bare(args, split(drive(string(&path)?).1, &WINDOWS).1)),
    Filter::pure("win_dirname", |_, path, args| {
        let (drive, path) = drive(string(&path)?);
        bare(args, [drive, split(path, &WINDOWS).0].concat())
    }),
    Filter::pure("win_splitdrive", |_, path, args| {
        let (drive, path) = drive(string(&path)?);
        bare(args, pair(drive, path))
    }),
];

#[rustfmt::skip]
pub const TESTS: &[Test] = &[
    Test::volatile("abs", |_, path, args| bare(args, as_path(&path)?.is_absolute())).or(&["is_abs"]),
    Test::volatile("directory", |_, path, args| bare(args, as_path(&path)?.is_dir())).or(&["is_dir"]),
    Test::volatile("file", |_, path, args| bare(args, as_path(&path)?.is_file())).or(&["is_file"]),
    Test::volatile("link", |_, path, args| bare(args, as_path(&path)?.is_symlink())).or(&["is_link"]),
    Test::volatile("exists", |_, path, args| bare(args, as_path(&path)?.exists())),
    Test::volatile("link_exists", |_, path, args| bare(args, as_path(&path)?.symlink_metadata().is_ok())),
    Test::volatile("same_file", |_, path, args| {
        let identity = |path: &Value| fs::metadata(as_path(path)?).map(identity).map_err(failure);
        Ok(identity(&path)? == identity(&only(args, "f2")?)?)
    }).or(&["is_same_file"]),
    Test::volatile("mount", |_, path, args| {
        let path = as_path(&path)?;
        let both = (path.symlink_metadata().ok().filter(Metadata::is_dir))
            .zip(path.join("..").metadata().ok());
        bare(
            args,
            both.is_some_and(|(inner, outer)| {
                inner.dev() != outer.dev() || inner.ino() == outer.ino()
            }),
        )
    }).or(&["is_mount"]),
    Test::volatile("vaulted_file", |_, path, args| {
        let mut start = Vec::new();
        let file = fs::File::open(as_path(&path)?);
        file.and_then(|file| file.take(14).read_to_end(&mut start))
            .map_err(failure)?;
        bare(args, start == b"$ANSIBLE_VAULT")
    }),
];

const WINDOWS: [char; 2] = ['\\', '/'];

fn identity(file: Metadata) -> (u64, u64) {
    (file.dev(), file.ino())
}

fn as_path(value: &Value) -> Result<PathBuf> {
    Ok(os_text(string(value)?).into())
}

fn as_text(path: impl AsRef<OsStr>) -> String {
    raw_bytes::decode(path.as_ref().as_encoded_bytes()).into()
}

fn split<'a>(path: &'a str, separators: &[char]) -> (&'a str, &'a str) {
    let (folder, name) = path.split_at(path.rfind(separators).map_or(0, |at| at + 1));
    match folder.trim_end_matches(separators) {
        "" => (folder, name),
        folder => (folder, name),
    }
}

fn drive(path: &str) -> (&str, &str) {
    path.split_at(match path.as_bytes() {
        [b'\\' | b'/', b'\\' | b'/', ..] => path
            .match_indices(WINDOWS)
            .nth(3)
            .map_or(path.len(), |(at, _)| at),
        [_, b':', ..] => 2,
        _ => 0,
    })
}

fn parts(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').filter(|part| !matches!(*part, "" | "."))
}

/// Returns a path as Python's `normpath` does.
pub fn normal(path: &str) -> String {
    let root = match path.len() - path.trim_start_matches('/').len() {
        0 => "",
        2 => "//",
        _ => "/",
    };
    let mut kept = Vec::new();
    for part in parts(path) {
        if part != ".." || (kept.pop_if(|last| *last != "..").is_none() && root.is_empty()) {
            kept.push(part);
        }
    }
    match (root, kept.join("/")) {
        ("", path) if path.is_empty() => ".".to_owned(),
        (root, path) => root.to_owned() + &path,
    }
}

fn absolute(path: &str) -> Result<PathBuf> {
    Ok(std::env::current_dir()
        .map_err(failure)?
        .join(os_text(path)))
}

/// Resolves as much of the path as exists.
fn real_path(path: &str) -> Result<String> {
    let path = absolute(path)?;
    let resolve = |start: &Path| {
        Some(
            start
                .canonicalize()
                .ok()?
                .join(path.strip_prefix(start).ok()?),
        )
    };
    Ok(normal(&as_text(
        path.ancestors().find_map(resolve).unwrap_or_default(),
    )))
}

fn relpath(_: &mut Context, path: Value, args: Args) -> Result<Value> {
    let [start] = args.bind(["start"])?;
    let full = |path: &str| absolute(path).map(|path| normal(&as_text(path)));
    let (path, start) = (full(string(&path)?)?, full(&start.text_or(".")?)?);
    let shared = parts(&path)
        .zip(parts(&start))
        .take_while(|(a, b)| a == b)
        .count();
    let steps: Vec<_> = parts(&start)
        .skip(shared)
        .map(|_| "..")
        .chain(parts(&path).skip(shared))
        .collect();
    Ok(normal(&steps.join("/")).into())
}

fn commonpath(_: &mut Context, paths: Value, args: Args) -> Result<Value> {
    let paths = list(&paths)?;
    let first = string(paths.first().ok_or_else(|| failure("the list is empty"))?)?;
    let mut shared: Vec<_> = parts(first).collect();
    for path in paths {
        let path = string(path)?;
        if path.starts_with('/') != first.starts_with('/') {
            return fail("it cannot mix absolute and relative paths");
        }
        shared.truncate(
            parts(path)
                .zip(&shared)
                .take_while(|(a, b)| a == *b)
                .count(),
        );
    }
    bare(
        args,
        [
            if first.starts_with('/') { "/" } else { "" },
            &shared.join("/"),
        ]
        .concat(),
    )
}

fn with_home(path: &str) -> String {
    let (first, rest) = path.split_at(path.find('/').unwrap_or(path.len()));
    let home = first.strip_prefix('~').and_then(|user| match user {
        "" => Some(as_text(std::env::home_dir()?)),
        _ => raw_bytes::decode(&fs::read("/etc/passwd").ok()?)
            .lines()
            .find_map(|line| {
                Some(
                    line.strip_prefix(user)?
                        .strip_prefix(':')?
                        .split(':')
                        .nth(4)?
                        .to_owned(),
                )
            }),
    });
    match home {
        Some(home) if rest.is_empty() => home,
        Some(home) => [home.trim_end_matches('/'), rest].concat(),
        None => path.to_owned(),
    }
}

fn expandvars(_: &mut Context, text: Value, args: Args) -> Result<Value> {
    let (text, mut result, mut end) = (string(&text)?, String::new(), 0);
    for found in
        patterns::compiled(r"\$(?:([0-9A-Za-z_]+)|\{([^}]*)\})", false, false)?.find_all(text)
    {
        let found = found.map_err(failure)?;
        if let Some(value) = std::env::var_os(found.group(1).or(found.group(2)).unwrap_or_default())
        {
            result.extend([&text[end..found.range().start], &as_text(value)]);
            end = found.range().end;
        }
    }
    bare(args, result + &text[end..])
}
