//! The folder that stands for `/`.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rustix::fs::{Gid, Uid};
use tempfile::TempDir;

use super::HOME;
use crate::bindings::system::{Group, Key, User};
use crate::bindings::types::ErrorKind;
use crate::fault::{Fault, Result};
use crate::files::{Owners, Place, remove_tree};
use crate::name_service::Entry;

/// A private temporary folder, which is removed with this. Its links, absolute ones too, lead only
/// to places within it.
pub struct Stage {
    pub(crate) top: Place,
    root: PathBuf,
    _private: TempDir,
}

impl Stage {
    /// It holds the empty folders `/etc`, `/root` and `/tmp`.
    pub fn new() -> io::Result<Stage> {
        let private = tempfile::Builder::new()
            .prefix("wexec-stage-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir()?;
        let root = std::path::absolute(private.path().join("root"))?;
        for (folder, mode) in [
            ("", 0o755),
            ("etc", 0o755),
            ("root", 0o700),
            ("tmp", 0o1777),
        ] {
            fs::create_dir(root.join(folder))?;
            fs::set_permissions(root.join(folder), Permissions::from_mode(mode))?;
        }
        let mut top = Place::top(&root).map_err(plain)?;
        top.owners = Owners::pretended();
        Ok(Stage {
            top,
            root,
            _private: private,
        })
    }

    /// Where a call's path really is. Only its last name can be a link, and only without `follow`.
    pub fn locate(&self, path: &Path, follow: bool) -> io::Result<PathBuf> {
        let path = self.place(path, follow).map_err(plain)?.path();
        Ok(self.root.join(path.strip_prefix("/").unwrap_or(&path)))
    }

    /// The user and group that a call sees on a file.
    pub fn owner(&self, path: &Path) -> io::Result<(u32, u32)> {
        let stat = self.place(path, false).and_then(|place| place.stat());
        let stat = stat.map_err(plain)?.ok_or(io::ErrorKind::NotFound)?;
        Ok((stat.st_uid, stat.st_gid))
    }

    pub fn set_owner(&self, path: &Path, user: Option<u32>, group: Option<u32>) -> io::Result<()> {
        let real = |id: Option<u32>| id.filter(|id| *id != u32::MAX);
        let (user, group) = (
            real(user).map(Uid::from_raw),
            real(group).map(Gid::from_raw),
        );
        let place = self.place(path, false).map_err(plain)?;
        Ok(place.set_owner(user, group)?)
    }

    pub fn user_id(&self, name: &str) -> Option<u32> {
        Some(self.user(&Key::Name(name.to_owned()))?.id)
    }

    pub fn group_id(&self, name: &str) -> Option<u32> {
        Some(self.group(&Key::Name(name.to_owned()))?.id)
    }

    pub(crate) fn user(&self, key: &Key) -> Option<User> {
        self.account(key, &format!("root:x:0:0:root:{HOME}:/bin/sh"))
    }

    pub(crate) fn group(&self, key: &Key) -> Option<Group> {
        self.account(key, "root:x:0:")
    }

    /// From the stage's own file, or else from the line for root.
    fn account<T: Entry>(&self, key: &Key, root: &str) -> Option<T> {
        let text = self.in_etc(T::DATABASE);
        let (column, wanted) = match key {
            Key::Name(name) => (0, name.clone()),
            Key::Id(id) => (2, id.to_string()),
        };
        (text.split(|byte| *byte == b'\n').chain([root.as_bytes()]))
            .map(|line| line.split(|byte| *byte == b':').collect::<Vec<_>>())
            .filter(|fields| fields.get(column) == Some(&wanted.as_bytes()))
            .find_map(|fields| T::parse(&fields))
    }

    pub(crate) fn hostname(&self) -> String {
        let text = self.in_etc("hostname");
        let text = String::from_utf8_lossy(&text);
        text.split_whitespace()
            .next()
            .unwrap_or("localhost")
            .to_owned()
    }

    /// Empty if the file cannot be read.
    fn in_etc(&self, name: &str) -> Vec<u8> {
        let real = self.locate(&Path::new("/etc").join(name), true);
        real.and_then(fs::read).unwrap_or_default()
    }

    fn place(&self, path: &Path, follow: bool) -> Result<Place> {
        Place::ambient(&self.top, &Path::new(HOME).join(path), follow)
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        // Unlike the guard, this gets past folders whose mode the module took away.
        let _ = remove_tree(&self.root);
    }
}

fn plain(fault: Fault) -> io::Error {
    let Fault::Error(error) = fault else {
        return io::ErrorKind::Interrupted.into();
    };
    let kind = match error.kind {
        ErrorKind::NotFound => io::ErrorKind::NotFound,
        ErrorKind::NotADirectory => io::ErrorKind::NotADirectory,
        _ => io::ErrorKind::Other,
    };
    io::Error::new(kind, error.message)
}
