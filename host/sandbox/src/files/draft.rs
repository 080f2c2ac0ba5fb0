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
use super::walk::Place;
use crate::fault::Result;

/// An unnamed file can only be given a name through /proc.
static HAS_PROC: LazyLock<bool> = LazyLock::new(|| Path::new("/proc/self/fd").is_dir());

/// A name beside a destination that is removed again, unless it is renamed to the destination.
pub struct Temporary {
    place: Option<Place>,
    _note: Note,
}

impl Temporary {
    /// `create` makes something at the place that it is given.
    pub fn beside<T>(
        destination: &Place,
        cache: &Path,
        create: impl FnOnce(&Place) -> rustix::io::Result<T>,
    ) -> Result<(Temporary, T)> {
        let random = RandomState::new().hash_one(std::process::id());
        let mut place = destination.clone();
        place.name = OsString::from(format!("{PRIVATE_NAME}-draft-{random:016x}"));
        let _note = Note::of(&place.path(), cache);
        let made = create(&place)?;
        let place = Some(place);
        Ok((Temporary { place, _note }, made))
    }

    pub fn rename_to(&mut self, name: &OsStr) -> rustix::io::Result<()> {
        let place = self.place.as_ref().ok_or(Errno::NOENT)?;
        fs::renameat(&place.folder, &place.name, &place.folder, name)?;
        self.place = None;
        Ok(())
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        if let Some(place) = &self.place {
            let _ = fs::unlinkat(&place.folder, &place.name, AtFlags::empty());
        }
    }
}

/// Private from its first instant. Where the file system allows, it has no name until it is
/// whole, so that a killed agent leaves nothing.
pub struct Draft<'a> {
    pub file: File,
    destination: Place,
    cache: &'a Path,
    name: Option<Temporary>,
}

impl<'a> Draft<'a> {
    pub fn new(destination: &Place, cache: &'a Path) -> Result<Self> {
        let unnamed = || {
            let flags = OFlags::TMPFILE | OFlags::RDWR | OFlags::CLOEXEC;
            fs::openat(&destination.folder, ".", flags, Mode::RUSR | Mode::WUSR).ok()
        };
        let (name, file) = match HAS_PROC.then(unnamed).flatten() {
            Some(file) => (None, file),
            None => {
                let create =
                    |place: &Place| place.open(OFlags::RDWR | OFlags::CREATE | OFlags::EXCL);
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

    fn link_as(&self, place: &Place) -> rustix::io::Result<()> {
        fs::linkat(
            fs::CWD,
            path_through(&self.file),
            &place.folder,
            &place.name,
            AtFlags::SYMLINK_FOLLOW,
        )
    }

    fn named(&mut self) -> Result<&mut Temporary> {
        let name = match self.name.take() {
            Some(name) => name,
            None => {
                Temporary::beside(&self.destination, self.cache, |place| self.link_as(place))?.0
            }
        };
        Ok(self.name.insert(name))
    }

    /// For a program that must see the draft.
    pub fn path(&mut self) -> Result<PathBuf> {
        Ok(self
            .named()?
            .place
            .as_ref()
            .map(Place::path)
            .unwrap_or_default())
    }

    /// The inner error is the rename's own, after which the draft is still whole.
    pub fn publish(&mut self) -> Result<rustix::io::Result<()>> {
        if self.name.is_none() && self.link_as(&self.destination).is_ok() {
            return Ok(Ok(()));
        }
        let name = self.destination.name.clone();
        Ok(self.named()?.rename_to(&name))
    }
}
