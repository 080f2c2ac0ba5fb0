//! Files under the `read` and `write` grants.
//!
//! Each function that changes something returns whether it did, and does nothing if the disk is
//! already as asked. In check mode it returns whether it would.
//!
//! ```no_run
//! use wexec_sdk::files::{self, Attributes};
//!
//! # fn main() -> wexec_sdk::Result<()> {
//! let private = Attributes { mode: Some(0o700), ..Attributes::default() };
//! let mut changed = files::create_dir_all("/etc/app", &private)?;
//! changed |= files::edit("/etc/app/app.conf", |old| old.to_ascii_lowercase())?;
//! # Ok(())
//! # }
//! ```

mod reader;
mod replace;

use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

pub use reader::Reader;
pub use replace::{Replace, Replaced};

use crate::host::files as host;
#[doc(inline)]
pub use crate::host::files::{Access, Algorithm, Attributes, InodeFlags, Kind, Metadata, Time};
use crate::path::{bytes, from_bytes};
use crate::{Error, Result};

/// One name in a folder.
///
/// ```no_run
/// # use wexec_sdk::files;
/// let entries = files::read_dir("/etc/app")?;
/// let folders = entries.iter().filter(|entry| entry.metadata.is_dir()).count();
/// # Ok::<(), wexec_sdk::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
pub struct Entry {
    /// The entry's name, without the folder.
    pub name: PathBuf,
    /// The metadata of the entry itself. Links are not followed.
    pub metadata: Metadata,
}

impl Metadata {
    /// Whether it is a regular file.
    pub fn is_file(&self) -> bool {
        self.kind == Kind::File
    }

    /// Whether it is a folder.
    pub fn is_dir(&self) -> bool {
        self.kind == Kind::Directory
    }

    /// Whether it is a symbolic link.
    pub fn is_symlink(&self) -> bool {
        self.kind == Kind::Symlink
    }
}

impl Time {
    /// The target's clock.
    pub fn now() -> Time {
        let since = SystemTime::now()
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default();
        Time {
            seconds: since.as_secs().cast_signed(),
            nanoseconds: since.subsec_nanos(),
        }
    }

    /// Seconds since the Unix epoch.
    pub fn as_secs_f64(&self) -> f64 {
        self.seconds as f64 + f64::from(self.nanoseconds) * 1e-9
    }
}

#[allow(clippy::derivable_impls, reason = "the struct is generated")]
impl Default for Attributes {
    fn default() -> Attributes {
        Attributes {
            mode: None,
            owner: None,
            group: None,
            label: None,
        }
    }
}

/// Reads all of a regular file.
///
/// ```no_run
/// # use wexec_sdk::files;
/// let is_elf = files::read("/usr/local/bin/app")?.starts_with(b"\x7fELF");
/// # Ok::<(), wexec_sdk::Error>(())
/// ```
pub fn read(path: impl AsRef<Path>) -> Result<Vec<u8>> {
    Reader::open(path)?.read_all()
}

/// Reads all of a regular file, which must be UTF-8.
///
/// ```no_run
/// # use wexec_sdk::files;
/// let name = files::read_to_string("/etc/hostname")?;
/// # Ok::<(), wexec_sdk::Error>(())
/// ```
pub fn read_to_string(path: impl AsRef<Path>) -> Result<String> {
    let path = path.as_ref();
    String::from_utf8(read(path)?)
        .map_err(|_| Error::new(format!("{} is not UTF-8 text", path.display())))
}

/// Replaces or creates a file atomically, keeping its attributes. Follows links.
///
/// ```no_run
/// # use wexec_sdk::files;
/// let changed = files::write("/etc/motd", "Welcome\n")?;
/// # Ok::<(), wexec_sdk::Error>(())
/// ```
pub fn write(path: impl AsRef<Path>, content: impl Into<Vec<u8>>) -> Result<bool> {
    Ok(Replace::new(path).write(content)?.changed())
}

/// Replaces a file with what `change` makes of its bytes; a missing file counts as empty. If
/// someone else alters the file meanwhile, `change` runs again, so no update is lost.
///
/// ```no_run
/// # use wexec_sdk::files;
/// let changed = files::edit("/etc/app.conf", |old| String::from_utf8_lossy(old).replace("http:", "https:"))?;
/// # Ok::<(), wexec_sdk::Error>(())
/// ```
pub fn edit<C: Into<Vec<u8>>>(
    path: impl AsRef<Path>,
    mut change: impl FnMut(&[u8]) -> C,
) -> Result<bool> {
    let replaced =
        Replace::new(path).edit(|old| Ok(Some(change(old.unwrap_or_default()).into())))?;
    Ok(replaced.changed())
}

/// Makes `to` a copy of `from`, as [`write()`] does. The bytes do not enter the module.
///
/// ```no_run
/// # use wexec_sdk::files;
/// let changed = files::copy("/usr/share/app/app.conf", "/etc/app.conf")?;
/// # Ok::<(), wexec_sdk::Error>(())
/// ```
pub fn copy(from: impl AsRef<Path>, to: impl AsRef<Path>) -> Result<bool> {
    Ok(Replace::new(to).copy(from)?.changed())
}

/// Returns the metadata of a path after following links, or `None` if nothing is there.
///
/// ```no_run
/// # use wexec_sdk::files;
/// let is_empty = files::stat("/etc/motd")?.is_some_and(|found| found.is_file() && found.size == 0);
/// # Ok::<(), wexec_sdk::Error>(())
/// ```
pub fn stat(path: impl AsRef<Path>) -> Result<Option<Metadata>> {
    metadata(path, true)
}

/// Returns the metadata of a path without following a link, or `None` if nothing is there.
///
/// ```no_run
/// # use wexec_sdk::files;
/// let is_link = files::lstat("/etc/localtime")?.is_some_and(|found| found.is_symlink());
/// # Ok::<(), wexec_sdk::Error>(())
/// ```
pub fn lstat(path: impl AsRef<Path>) -> Result<Option<Metadata>> {
    metadata(path, false)
}

/// [`stat`] or [`lstat`], as `follow` says.
///
/// ```no_run
/// # use wexec_sdk::files;
/// let mode = files::metadata("/etc/motd", true)?.map(|found| found.mode);
/// # Ok::<(), wexec_sdk::Error>(())
/// ```
pub fn metadata(path: impl AsRef<Path>, follow: bool) -> Result<Option<Metadata>> {
    host::stat(bytes(&path), follow).map_err(Error::from_host)
}

/// Whether something is at the path, after following links.
///
/// ```no_run
/// # use wexec_sdk::files;
/// let must_reboot = files::exists("/run/reboot-required")?;
/// # Ok::<(), wexec_sdk::Error>(())
/// ```
pub fn exists(path: impl AsRef<Path>) -> Result<bool> {
    Ok(stat(path)?.is_some())
}

/// Returns what the agent's user may do with a file. Follows links.
///
/// ```no_run
/// # use wexec_sdk::files;
/// let may_run = files::access("/usr/local/bin/app")?.execute;
/// # Ok::<(), wexec_sdk::Error>(())
/// ```
pub fn access(path: impl AsRef<Path>) -> Result<Access> {
    host::check_access(bytes(&path)).map_err(Error::from_host)
}

/// A folder's entries, sorted by name.
///
/// ```no_run
/// # use wexec_sdk::files;
/// let names = Vec::from_iter(files::read_dir("/etc/cron.d")?.into_iter().map(|entry| entry.name));
/// # Ok::<(), wexec_sdk::Error>(())
/// ```
pub fn read_dir(path: impl AsRef<Path>) -> Result<Vec<Entry>> {
    let entries = host::entries(bytes(&path)).map_err(Error::from_host)?;
    let convert = |entry: host::Entry| Entry {
        name: from_bytes(entry.name),
        metadata: entry.metadata,
    };
    Ok(entries.into_iter().map(convert).collect())
}

/// A regular file's digest, in lower-case hex. The bytes do not enter the module.
///
/// ```no_run
/// # use wexec_sdk::files;
/// let sum = files::digest("/usr/local/bin/app", files::Algorithm::Sha256)?;
/// # Ok::<(), wexec_sdk::Error>(())
/// ```
pub fn digest(path: impl AsRef<Path>, algorithm: Algorithm) -> Result<String> {
    host::digest(bytes(&path), algorithm).map_err(Error::from_host)
}

/// The text of a link.
///
/// ```no_run
/// # use wexec_sdk::files;
/// let zone = files::read_link("/etc/localtime")?;
/// # Ok::<(), wexec_sdk::Error>(())
/// ```
pub fn read_link(path: impl AsRef<Path>) -> Result<PathBuf> {
    host::read_link(bytes(&path))
        .map(from_bytes)
        .map_err(Error::from_host)
}

/// The absolute path with every link resolved. It need not exist.
///
/// ```no_run
/// # use wexec_sdk::files;
/// let release = files::canonicalize("/srv/app/current")?;
/// # Ok::<(), wexec_sdk::Error>(())
/// ```
pub fn canonicalize(path: impl AsRef<Path>) -> Result<PathBuf> {
    host::real_path(bytes(&path))
        .map(from_bytes)
        .map_err(Error::from_host)
}

/// The SELinux context, if there is one.
///
/// ```no_run
/// # use wexec_sdk::files;
/// let context = files::label("/srv/www", true)?;
/// # Ok::<(), wexec_sdk::Error>(())
/// ```
pub fn label(path: impl AsRef<Path>, follow: bool) -> Result<Option<String>> {
    host::label(bytes(&path), follow).map_err(Error::from_host)
}

/// Returns the flags that `lsattr` shows, or `None` if the file or its file system has none.
///
/// ```no_run
/// # use wexec_sdk::files;
/// const IMMUTABLE: u32 = 0x10;
/// let is_locked = files::flags("/etc/resolv.conf")?.is_some_and(|flags| flags.bits & IMMUTABLE != 0);
/// # Ok::<(), wexec_sdk::Error>(())
/// ```
pub fn flags(path: impl AsRef<Path>) -> Result<Option<InodeFlags>> {
    host::get_flags(bytes(&path)).map_err(Error::from_host)
}

/// Sets the kernel's `FS_*_FL` bits, as `chattr` does.
///
/// ```no_run
/// # use wexec_sdk::files;
/// const IMMUTABLE: u32 = 0x10;
/// let old = files::flags("/etc/resolv.conf")?.map_or(0, |flags| flags.bits);
/// let changed = files::set_flags("/etc/resolv.conf", old | IMMUTABLE)?;
/// # Ok::<(), wexec_sdk::Error>(())
/// ```
pub fn set_flags(path: impl AsRef<Path>, bits: u32) -> Result<bool> {
    host::set_flags(bytes(&path), bits).map_err(Error::from_host)
}

/// The permission bits that new files and folders lack by default.
///
/// ```no_run
/// # use wexec_sdk::files;
/// let usual_mode = 0o666 & !files::umask();
/// ```
pub fn umask() -> u32 {
    host::umask()
}

/// A private folder that is removed when the call ends. It needs no grant. Changes in it are made
/// in check mode too, and never count as changes.
///
/// ```no_run
/// # use wexec_sdk::files;
/// files::write(files::scratch()?.join("answers"), "yes\n")?;
/// # Ok::<(), wexec_sdk::Error>(())
/// ```
pub fn scratch() -> Result<PathBuf> {
    host::scratch().map(from_bytes).map_err(Error::from_host)
}

/// Adds to a file in [`scratch`], creating it if needed.
///
/// ```no_run
/// # use wexec_sdk::files;
/// files::append(files::scratch()?.join("list"), "one more line\n")?;
/// # Ok::<(), wexec_sdk::Error>(())
/// ```
pub fn append(path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> Result<()> {
    host::append(bytes(&path), content.as_ref()).map_err(Error::from_host)
}

/// Makes a folder and its missing parents, giving `attributes` to each one that it makes.
///
/// ```no_run
/// # use wexec_sdk::files;
/// let changed = files::create_dir_all("/srv/app/logs", &files::Attributes::default())?;
/// # Ok::<(), wexec_sdk::Error>(())
/// ```
pub fn create_dir_all(path: impl AsRef<Path>, attributes: &Attributes) -> Result<bool> {
    host::create_directory(bytes(&path), attributes).map_err(Error::from_host)
}

/// Sets the attributes that are not `None`.
///
/// ```no_run
/// # use wexec_sdk::files;
/// let private = files::Attributes { mode: Some(0o600), ..Default::default() };
/// let changed = files::set_attributes("/etc/app/key", true, &private)?;
/// # Ok::<(), wexec_sdk::Error>(())
/// ```
pub fn set_attributes(
    path: impl AsRef<Path>,
    follow: bool,
    attributes: &Attributes,
) -> Result<bool> {
    host::set_attributes(bytes(&path), follow, attributes).map_err(Error::from_host)
}

/// Sets the times that are not `None`.
///
/// ```no_run
/// # use wexec_sdk::files;
/// files::set_times("/srv/app/restart", true, None, Some(files::Time::now()))?;
/// # Ok::<(), wexec_sdk::Error>(())
/// ```
pub fn set_times(
    path: impl AsRef<Path>,
    follow: bool,
    accessed: Option<Time>,
    modified: Option<Time>,
) -> Result<bool> {
    host::set_times(bytes(&path), follow, accessed, modified).map_err(Error::from_host)
}

/// Makes `link` a link with the text `target`, atomically replacing a file or link there. It must
/// point inside its own grant, or at a value of the `link` grant.
///
/// ```no_run
/// # use wexec_sdk::files;
/// let changed = files::symlink("releases/2", "/srv/app/current")?;
/// # Ok::<(), wexec_sdk::Error>(())
/// ```
pub fn symlink(target: impl AsRef<Path>, link: impl AsRef<Path>) -> Result<bool> {
    host::symlink(bytes(&target), bytes(&link)).map_err(Error::from_host)
}

/// Returns the metadata of the target of the link that [`symlink`] would make.
///
/// ```no_run
/// # use wexec_sdk::files;
/// let would_dangle = files::stat_link_target("releases/2", "/srv/app/current")?.is_none();
/// # Ok::<(), wexec_sdk::Error>(())
/// ```
pub fn stat_link_target(
    target: impl AsRef<Path>,
    link: impl AsRef<Path>,
) -> Result<Option<Metadata>> {
    host::stat_link_target(bytes(&target), bytes(&link)).map_err(Error::from_host)
}

/// Makes `link` another name of `existing`, which must be under `write` or `link`.
///
/// ```no_run
/// # use wexec_sdk::files;
/// let changed = files::hard_link("/srv/app/app", "/srv/app/appctl")?;
/// # Ok::<(), wexec_sdk::Error>(())
/// ```
pub fn hard_link(existing: impl AsRef<Path>, link: impl AsRef<Path>) -> Result<bool> {
    host::hard_link(bytes(&existing), bytes(&link)).map_err(Error::from_host)
}

/// Moves a file, link or folder. Never follows links.
///
/// ```no_run
/// # use wexec_sdk::files;
/// files::rename("/etc/app/site.conf", "/etc/app/site.conf.disabled")?;
/// # Ok::<(), wexec_sdk::Error>(())
/// ```
pub fn rename(from: impl AsRef<Path>, to: impl AsRef<Path>) -> Result<bool> {
    host::rename(bytes(&from), bytes(&to)).map_err(Error::from_host)
}

/// Removes a file, a link or an empty folder. Never follows links.
///
/// ```no_run
/// # use wexec_sdk::files;
/// let changed = files::remove("/etc/nologin")?;
/// # Ok::<(), wexec_sdk::Error>(())
/// ```
pub fn remove(path: impl AsRef<Path>) -> Result<bool> {
    host::remove(bytes(&path), false).map_err(Error::from_host)
}

/// Removes whatever is at the path, and all below it. Never follows links.
///
/// ```no_run
/// # use wexec_sdk::files;
/// let changed = files::remove_all("/srv/app/releases/1")?;
/// # Ok::<(), wexec_sdk::Error>(())
/// ```
pub fn remove_all(path: impl AsRef<Path>) -> Result<bool> {
    host::remove(bytes(&path), true).map_err(Error::from_host)
}
