//! A file that is being made beside its destination.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use rustix::fs::{self, AtFlags, Mode, OFlags};
use rustix::io::Errno;
use wexec_wire::PRIVATE_NAME;

use super::attributes::path_through;
use super::note::Note;
use super::walk::Location;
use crate::bindings::Result;

/// Whether /proc is there, through which alone an unnamed file can be given a name.
static HAS_PROC: LazyLock<bool> = LazyLock::new(|| Path::new("/proc/self/fd").is_dir());

/// A name beside a destination that is removed again, unless it is renamed to the destination.
pub struct Temporary {
    location: Option<Location>,
    _note: Note,
}

impl Temporary {
    /// Picks a name beside `destination`, and has `create` make something there.
    pub fn beside<T>(
        destination: &Location,
        cache: &Path,
        create: impl FnOnce(&Location) -> rustix::io::Result<T>,
    ) -> Result<(Temporary, T)> {
        let random = RandomState::new().hash_one(std::process::id());
        let mut location = destination.clone();
        location.name = OsString::from(format!("{PRIVATE_NAME}-draft-{random:016x}"));
        let _note = Note::of(&location.path(), cache);
        let made = create(&location)?;
        let location = Some(location);
        Ok((Temporary { location, _note }, made))
    }

    pub fn rename_to(&mut self, name: &OsStr) -> rustix::io::Result<()> {
        let location = self.location.as_ref().ok_or(Errno::NOENT)?;
        fs::renameat(&location.folder, &location.name, &location.folder, name)?;
        self.location = None;
        Ok(())
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        if let Some(location) = &self.location {
            let _ = fs::unlinkat(&location.folder, &location.name, AtFlags::empty());
        }
    }
}

/// A new file, private from its first instant. Where the file system allows, it has no name until
/// it is whole, so that a killed agent leaves nothing.
pub struct Draft<'a> {
    pub file: File,
    destination: Location,
    cache: &'a Path,
    name: Option<Temporary>,
}

impl<'a> Draft<'a> {
    pub fn new(destination: &Location, cache: &'a Path) -> Result<Self> {
        let unnamed = || {
            let flags = OFlags::TMPFILE | OFlags::RDWR | OFlags::CLOEXEC;
            fs::openat(&destination.folder, ".", flags, Mode::RUSR | Mode::WUSR).ok()
        };
        let (name, file) = match HAS_PROC.then(unnamed).flatten() {
            Some(file) => (None, file),
            None => {
                let create = |location: &Location| {
                    location.open(OFlags::RDWR | OFlags::CREATE | OFlags::EXCL)
                };
                let (name, file) = Temporary::beside(destination, cache, create)?;
                (Some(name), file)
            }
        };
        Ok(Draft {
            file: file.into(),
            destination: destination.clone(),
            cache,
            name,
        })
    }

    fn link_as(&self, location: &Location) -> rustix::io::Result<()> {
        let (file, flags) = (path_through(&self.file), AtFlags::SYMLINK_FOLLOW);
        fs::linkat(fs::CWD, file, &location.folder, &location.name, flags)
    }

    fn named(&mut self) -> Result<&mut Temporary> {
        let name = match self.name.take() {
            Some(name) => name,
            None => Temporary::beside(&self.destination, self.cache, |at| self.link_as(at))?.0,
        };
        Ok(self.name.insert(name))
    }

    /// Gives the draft a name, for a program that must see it.
    pub fn path(&mut self) -> Result<PathBuf> {
        let location = self.named()?.location.as_ref();
        Ok(location.map(Location::path).unwrap_or_default())
    }

    /// Moves the draft to its destination. The inner error is the rename's own, after which the
    /// draft is still whole.
    pub fn publish(&mut self) -> Result<rustix::io::Result<()>> {
        if self.name.is_none() && self.link_as(&self.destination).is_ok() {
            return Ok(Ok(()));
        }
        let name = self.destination.name.clone();
        Ok(self.named()?.rename_to(&name))
    }
}
