//! Following a path one name at a time, from handle to handle.
//!
//! The kernel never follows a link or `..` for us. What is checked is therefore what is opened,
//! however the tree changes meanwhile.

use std::collections::VecDeque;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use rustix::fs::{AtFlags, FileType, Mode, OFlags, Stat};
use rustix::io::Errno;
use wexec_wire::PRIVATE_NAME;

use super::Owners;
use crate::bindings::{ErrorKind, HostError, Result, denied};

/// The number of links that Linux follows in one path.
const MAX_LINKS: u32 = 40;

pub type Names = VecDeque<OsString>;

/// A name in a folder that we hold open. Nothing need be there.
#[derive(Clone, Debug)]
pub struct Location {
    /// The nearest existing parent.
    pub folder: Arc<OwnedFd>,
    pub folder_path: PathBuf,
    /// The parents between `folder` and `name` that do not exist.
    pub missing: Vec<OsString>,
    /// The last name, which is `.` for the root of the file system.
    pub name: OsString,
    pub owners: Owners,
}

/// Where a walk ended.
pub enum Reached {
    Location(Location),
    /// A link that leads out of the granted location, or is that location itself.
    Link {
        at: Location,
        text: PathBuf,
        then: Names,
    },
    /// The absolute path to which `..` led out.
    Above(PathBuf),
}

pub fn names(path: &Path) -> Names {
    let name = |component: Component| match component {
        Component::Normal(_) | Component::ParentDir => Some(component.as_os_str().to_owned()),
        _ => None,
    };
    path.components().filter_map(name).collect()
}

/// Joins names to a path that holds no link, so that leading `..` can be taken literally.
pub fn join(real: &Path, names: impl IntoIterator<Item = OsString>) -> PathBuf {
    let mut names = names.into_iter().peekable();
    let mut path = real.to_owned();
    while names.next_if(|name| name == "..").is_some() {
        path.pop();
    }
    path.extend(names);
    path
}

/// Whether a name is one of wexec's own, into which no grant reaches.
pub fn is_private(name: &OsStr) -> bool {
    let Some((start, rest)) = name.as_bytes().split_at_checked(PRIVATE_NAME.len()) else {
        return false;
    };
    start.eq_ignore_ascii_case(PRIVATE_NAME.as_bytes()) && matches!(rest.first(), None | Some(b'-'))
}

pub fn open_folder(parent: impl rustix::fd::AsFd, name: &OsStr) -> rustix::io::Result<OwnedFd> {
    let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    rustix::fs::openat(parent, name, flags, Mode::empty())
}

pub fn kind_of(stat: &Stat) -> FileType {
    FileType::from_raw_mode(stat.st_mode)
}

/// Returns a value that differs whenever the file was replaced, written to or given other attributes.
pub fn version(stat: &Stat) -> impl PartialEq + use<> {
    let modified = (stat.st_mtime, stat.st_mtime_nsec);
    let changed = (stat.st_ctime, stat.st_ctime_nsec);
    let file = (stat.st_dev, stat.st_ino, stat.st_size);
    let access = (stat.st_mode, stat.st_uid, stat.st_gid);
    (file, access, modified, changed)
}

pub fn is_same_file(a: &Stat, b: &Stat) -> bool {
    (a.st_dev, a.st_ino) == (b.st_dev, b.st_ino)
}

impl Location {
    /// Opens the folder that is to be `/`.
    pub fn top(folder: &Path) -> Result<Location> {
        Ok(Location {
            folder: open_folder(rustix::fs::CWD, folder.as_ref())?.into(),
            folder_path: "/".into(),
            missing: Vec::new(),
            name: ".".into(),
            owners: Owners::default(),
        })
    }

    pub fn parent_path(&self) -> PathBuf {
        join(&self.folder_path, self.missing.iter().cloned())
    }

    /// Returns the absolute path, which is free of links up to its last name.
    pub fn path(&self) -> PathBuf {
        join(&self.parent_path(), names(self.name.as_ref()))
    }

    /// Returns the status of what is here, without following a link.
    pub fn stat(&self) -> Result<Option<Stat>> {
        if !self.missing.is_empty() {
            return Ok(None);
        }
        match rustix::fs::statat(&self.folder, &self.name, AtFlags::SYMLINK_NOFOLLOW) {
            Err(Errno::NOENT) => Ok(None),
            other => Ok(Some(self.owners.apply(other?))),
        }
    }

    /// Opens what is here. It never follows a link, and never waits for the other end of a FIFO.
    pub fn open(&self, flags: OFlags) -> rustix::io::Result<OwnedFd> {
        if !self.missing.is_empty() {
            return Err(Errno::NOENT);
        }
        let always = OFlags::NOFOLLOW | OFlags::CLOEXEC | OFlags::NONBLOCK | OFlags::NOCTTY;
        let mode = Mode::RUSR | Mode::WUSR;
        rustix::fs::openat(&self.folder, &self.name, flags | always, mode)
    }

    /// Opens a regular file. Merely opening a device can set it off, so the kind is checked before
    /// as well as after.
    pub fn open_regular(&self, flags: OFlags) -> Result<(File, Stat)> {
        require_regular(&self.stat()?.ok_or(Errno::NOENT)?)?;
        let file = self.open(flags)?;
        let stat = self.owners.apply(rustix::fs::fstat(&file)?);
        require_regular(&stat)?;
        Ok((file.into(), stat))
    }

    pub fn link_text(&self) -> rustix::io::Result<PathBuf> {
        if !self.missing.is_empty() {
            return Err(Errno::NOENT);
        }
        let text = rustix::fs::readlinkat(&self.folder, &self.name, Vec::new())?;
        Ok(OsString::from_vec(text.into_bytes()).into())
    }

    /// Returns a location in the folder that this one names and `folder` holds open.
    pub fn child(&self, folder: &Arc<OwnedFd>, name: OsString) -> Location {
        Location {
            folder: folder.clone(),
            folder_path: self.path(),
            missing: Vec::new(),
            name,
            owners: self.owners.clone(),
        }
    }

    /// Walks to `below` without leaving this location. `links` counts those followed so far.
    pub fn walk(&self, below: Names, follow: bool, links: &mut u32) -> Result<Reached> {
        let mut pending: Names = self.missing.iter().cloned().collect();
        pending.extend(names(self.name.as_ref()));
        // With this many folders entered, we are inside.
        let inside = pending.len();
        pending.extend(below);

        let mut entered: Vec<Arc<OwnedFd>> = Vec::new();
        let mut here = self.clone();
        here.missing.clear();
        loop {
            let Some(name) = pending.pop_front() else {
                // The path ended in a folder that we are in. Name it from its parent.
                here.name = match entered.pop() {
                    Some(parent) => {
                        let name = here.folder_path.file_name().unwrap_or_default().to_owned();
                        here.folder = parent;
                        here.folder_path.pop();
                        name
                    }
                    None => ".".into(),
                };
                return Ok(Reached::Location(here));
            };
            if name == ".." {
                if !here.missing.is_empty() {
                    return Err(Errno::NOENT.into());
                }
                here.folder_path.pop();
                match entered.pop() {
                    Some(parent) if entered.len() >= inside => here.folder = parent,
                    _ => return Ok(Reached::Above(join(&here.folder_path, pending))),
                }
                continue;
            }
            here.name = name;
            if is_private(&here.name) {
                let path = here.path();
                return Err(denied!(
                    "{} is wexec's own, and no grant reaches into it",
                    path.display()
                ));
            }
            let is_last = pending.is_empty();
            if is_last && (!follow || !here.missing.is_empty()) {
                return Ok(Reached::Location(here));
            }
            if !is_last {
                let opened = if here.missing.is_empty() {
                    open_folder(&here.folder, &here.name)
                } else {
                    Err(Errno::NOENT)
                };
                match opened {
                    Ok(folder) => {
                        entered.push(std::mem::replace(&mut here.folder, folder.into()));
                        here.folder_path.push(&here.name);
                        continue;
                    }
                    Err(Errno::NOENT) => {
                        here.missing.push(here.name.clone());
                        continue;
                    }
                    Err(Errno::NOTDIR | Errno::LOOP) => {}
                    Err(other) => return Err(other.into()),
                }
            }
            let text = match here.link_text() {
                Err(Errno::INVAL | Errno::NOENT) if is_last => return Ok(Reached::Location(here)),
                Err(Errno::INVAL) => return Err(Errno::NOTDIR.into()),
                other => other?,
            };
            *links += 1;
            if *links > MAX_LINKS {
                return Err(Errno::LOOP.into());
            }
            here.refuse_planted_link(&text)?;
            if text.is_absolute() || entered.len() < inside {
                return Ok(Reached::Link {
                    at: here,
                    text,
                    then: pending,
                });
            }
            for name in names(&text).into_iter().rev() {
                pending.push_front(name);
            }
        }
    }

    /// Applies `fs.protected_symlinks` to the link here, which was read as `text`. In a sticky folder that
    /// all may write to, a link is followed only if it is the follower's or the folder's owner's.
    fn refuse_planted_link(&self, text: &Path) -> Result<()> {
        let folder = rustix::fs::fstat(&self.folder)?;
        if !Mode::from_raw_mode(folder.st_mode).contains(Mode::SVTX | Mode::WOTH) {
            return Ok(());
        }
        // The link may have been swapped since it was read, so one handle gives its owner and its text.
        let link = self.open(OFlags::PATH)?;
        let owner = rustix::fs::fstat(&link)?.st_uid;
        let is_trusted = (owner == folder.st_uid || owner == rustix::process::geteuid().as_raw())
            && rustix::fs::readlinkat(&link, "", Vec::new())
                .is_ok_and(|held| held.as_bytes() == text.as_os_str().as_bytes());
        if is_trusted || !are_symlinks_protected() {
            return Ok(());
        }
        let message = format!(
            "Permission denied: {} is another user's link in a sticky folder that all may write to, \
             so fs.protected_symlinks forbids following it; remove it, or name the path that it leads to",
            self.path().display()
        );
        Err(HostError::new(ErrorKind::Permission, message))
    }

    /// Returns the absolute path at which a link here with this text points.
    pub fn link_destination(&self, text: &Path, then: Names) -> PathBuf {
        let start = if text.is_absolute() {
            "/".into()
        } else {
            self.parent_path()
        };
        join(&start, names(text).into_iter().chain(then))
    }

    /// Resolves an absolute path with the login's own authority. It is only for paths that the
    /// operator gave.
    pub fn ambient(root: &Location, path: &Path, follow: bool) -> Result<Location> {
        let (mut path, mut links) = (path.to_owned(), 0);
        loop {
            path = match root.walk(names(&path), follow, &mut links)? {
                Reached::Location(location) => return Ok(location),
                Reached::Link { at, text, then } => at.link_destination(&text, then),
                Reached::Above(path) => path,
            };
        }
    }
}

/// Whether `fs.protected_symlinks` is on. It is read each time, since a task may change it. Older
/// kernels show it only to root, and distributions turn it on.
fn are_symlinks_protected() -> bool {
    !std::fs::read("/proc/sys/fs/protected_symlinks").is_ok_and(|setting| setting.starts_with(b"0"))
}

pub fn require_regular(stat: &Stat) -> Result<()> {
    let what = match kind_of(stat) {
        FileType::RegularFile => return Ok(()),
        FileType::Directory => return Err(Errno::ISDIR.into()),
        FileType::Fifo => "a FIFO",
        FileType::Socket => "a socket",
        FileType::Symlink => "a link",
        _ => "a device",
    };
    Err(HostError::invalid(format!(
        "it is {what}, not a regular file"
    )))
}
