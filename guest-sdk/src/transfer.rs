//! The controller's files that the operator named in arguments.
//!
//! ```no_run
//! use wexec_sdk::files::Replace;
//!
//! # fn install(src: wexec_sdk::Source) -> wexec_sdk::Result<()> {
//! let replaced = src.items()?[0].place(&Replace::new("/usr/local/bin/app").mode(0o755))?;
//! # Ok(())
//! # }
//! ```

use std::path::{Path, PathBuf};

use crate::files::{Kind, Replace, Replaced};
use crate::host::transfer as host;
use crate::manifest::Type;
use crate::path::{bytes, from_bytes};
use crate::{Arg, Error, Result, Value};

/// An argument that names a file or folder on the controller, which the module may read.
///
/// ```
/// #[derive(wexec_sdk::Args)]
/// struct Args {
///     #[arg(remote_if = "remote_src")]
///     src: wexec_sdk::Source,
///     remote_src: bool,
/// }
/// ```
#[derive(Debug, Clone)]
pub struct Source(Named);

/// An argument that names a file on the controller, which the module may send.
///
/// ```no_run
/// # fn fetch(dest: wexec_sdk::Sink) -> wexec_sdk::Result<()> {
/// let changed = dest.send("/var/log/app.log")?;
/// wexec_sdk::task::info(format!("the log is in {}", dest.path().display()));
/// # Ok(())
/// # }
/// ```
#[derive(Debug, Clone)]
pub struct Sink(Named);

#[derive(Debug, Clone)]
struct Named {
    argument: &'static str,
    path: PathBuf,
}

/// A source, or something below it.
///
/// ```no_run
/// # fn join(src: wexec_sdk::Source) -> wexec_sdk::Result<()> {
/// let mut joined = Vec::new();
/// for item in src.items()?.iter().filter(|item| item.kind == wexec_sdk::files::Kind::File) {
///     joined.extend(item.read()?);
/// }
/// # Ok(())
/// # }
/// ```
#[derive(Debug, Clone, PartialEq)]
pub struct Item {
    id: u32,
    /// The path relative to the source, which is empty for the source itself.
    pub name: PathBuf,
    /// The kind after following links: `File`, `Directory`, or `Symlink` for one that dangles or
    /// loops.
    pub kind: Kind,
    /// The text of the link, if the item is one.
    pub link: Option<PathBuf>,
    /// Permission bits.
    pub mode: u32,
    /// The size in bytes.
    pub size: u64,
    /// Lower-case hex. Empty unless the item is a file.
    pub sha1: String,
}

impl Source {
    /// The path as the operator gave it. When the argument's `remote_if` flag is set, it is a path
    /// on the target, to be used with [`files`](crate::files).
    pub fn path(&self) -> &Path {
        &self.0.path
    }

    /// The source itself and then all that is below it, sorted, each folder before its content.
    pub fn items(&self) -> Result<Vec<Item>> {
        let items = host::items(self.0.argument).map_err(Error::from_host)?;
        let convert = |item: host::Item| Item {
            id: item.id,
            name: from_bytes(item.name),
            kind: item.kind,
            link: item.link.map(from_bytes),
            mode: item.mode,
            size: item.size,
            sha1: item.sha1,
        };
        Ok(items.into_iter().map(convert).collect())
    }
}

impl Item {
    /// The file's bytes.
    pub fn read(&self) -> Result<Vec<u8>> {
        host::read(self.id).map_err(Error::from_host)
    }

    /// Puts the file on the target. The bytes travel only if they differ, and do not enter the
    /// module.
    pub fn place(&self, to: &Replace) -> Result<Replaced> {
        host::place(self.id, bytes(&to.path), &to.options)
            .map(Replaced::from_host)
            .map_err(Error::from_host)
    }

    /// Keeps the file in the agent's private cache until it has long been unused, and returns its
    /// path there. The bytes travel only the first time. Programs may read it, and put what they
    /// make of it in its folder; [`files`](crate::files) reaches neither.
    pub fn keep(&self) -> Result<PathBuf> {
        host::keep(self.id)
            .map(from_bytes)
            .map_err(Error::from_host)
    }
}

impl Sink {
    /// The path as the operator gave it.
    pub fn path(&self) -> &Path {
        &self.0.path
    }

    /// Sends a readable file of the target. Returns whether the controller's file changed.
    pub fn send(&self, path: impl AsRef<Path>) -> Result<bool> {
        host::send(bytes(&path), self.0.argument).map_err(Error::from_host)
    }
}

impl Arg for Source {
    const TYPE: Type = Type::Plain("source");

    fn from_value(argument: &'static str, value: Value) -> Result<Source> {
        PathBuf::from_value(argument, value).map(|path| Source(Named { argument, path }))
    }
}

impl Arg for Sink {
    const TYPE: Type = Type::Plain("sink");

    fn from_value(argument: &'static str, value: Value) -> Result<Sink> {
        PathBuf::from_value(argument, value).map(|path| Sink(Named { argument, path }))
    }
}
