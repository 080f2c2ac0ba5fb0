//! The folder that stands for `/`.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::HOME;
use crate::bindings::Result;
use crate::bindings::system::{Group, Key, User};
use crate::disk::{Location, Owners, attributes, remove_tree};
use crate::targets::local::name_service::Entry;

/// A private temporary folder, which is removed with this. Its links, absolute ones too, lead only
/// to files within it.
pub struct FakeRoot {
    pub(crate) top: Location,
    root: PathBuf,
    _private: TempDir,
}

impl FakeRoot {
    /// Makes a root that holds the empty folders `/etc`, `/root` and `/tmp`.
    pub fn new() -> io::Result<FakeRoot> {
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
        let mut top = Location::top(&root)?;
        top.owners = Owners::simulated();
        Ok(FakeRoot {
            top,
            root,
            _private: private,
        })
    }

    /// Returns where a call's path really is. Only its last name can be a link, and only without
    /// `follow`.
    pub fn locate(&self, path: &Path, follow: bool) -> io::Result<PathBuf> {
        let path = self.location(path, follow)?.path();
        Ok(self.root.join(path.strip_prefix("/").unwrap_or(&path)))
    }

    /// Returns the user and group that a call sees on a file.
    pub fn owner(&self, path: &Path) -> io::Result<(u32, u32)> {
        let stat = self.location(path, false)?.stat()?;
        let stat = stat.ok_or(io::ErrorKind::NotFound)?;
        Ok((stat.st_uid, stat.st_gid))
    }

    /// Changes the user and group that a call sees on a file.
    pub fn set_owner(&self, path: &Path, user: Option<u32>, group: Option<u32>) -> io::Result<()> {
        let (user, group) = attributes::ids(user, group);
        Ok(self.location(path, false)?.set_owner(user, group)?)
    }

    /// Returns the id that this root's /etc/passwd gives a user.
    pub fn user_id(&self, name: &str) -> Option<u32> {
        Some(self.user(&Key::Name(name.to_owned()))?.id)
    }

    /// Returns the id that this root's /etc/group gives a group.
    pub fn group_id(&self, name: &str) -> Option<u32> {
        Some(self.group(&Key::Name(name.to_owned()))?.id)
    }

    pub(crate) fn user(&self, key: &Key) -> Option<User> {
        self.account(key, &format!("root:x:0:0:root:{HOME}:/bin/sh"))
    }

    pub(crate) fn group(&self, key: &Key) -> Option<Group> {
        self.account(key, "root:x:0:")
    }

    /// Finds an entry in this root's own file, or else in the line for root.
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
        let name = text.split_whitespace().next();
        name.unwrap_or("localhost").to_owned()
    }

    /// Returns a file's content, which is empty if it cannot be read.
    fn in_etc(&self, name: &str) -> Vec<u8> {
        let real = self.locate(&Path::new("/etc").join(name), true);
        real.and_then(fs::read).unwrap_or_default()
    }

    fn location(&self, path: &Path, follow: bool) -> Result<Location> {
        Location::ambient(&self.top, &Path::new(HOME).join(path), follow)
    }
}

impl Drop for FakeRoot {
    fn drop(&mut self) {
        // Unlike the guard, this gets past folders whose mode the module took away.
        let _ = remove_tree(&self.root);
    }
}
