//! Who owns a file. A mock target cannot give files away, so it keeps a list instead.

use std::collections::HashMap;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;

use parking_lot::Mutex;
use rustix::fs::{self, AtFlags, Gid, OFlags, Stat, Uid};
use rustix::io::Result;

use super::walk::Location;

/// The simulated owners, by device and inode. A file that is not here is root's.
type List = Mutex<HashMap<(u64, u64), Owned>>;

#[derive(Debug)]
struct Owned {
    ids: (u32, u32),
    /// A handle that keeps the inode's number from passing to a new file.
    _handle: OwnedFd,
}

/// The owners that a call sees. By default they are those on the disk.
#[derive(Clone, Debug, Default)]
pub struct Owners(Option<Arc<List>>);

impl Owners {
    #[cfg(any(test, feature = "mock"))]
    pub fn simulated() -> Owners {
        Owners(Some(Arc::default()))
    }

    fn list(&self) -> Option<&List> {
        // In an agent this is a constant, and the simulation is compiled away.
        let may_simulate = cfg!(any(test, feature = "mock"));
        if may_simulate {
            self.0.as_deref()
        } else {
            None
        }
    }

    /// Returns the status as the call sees it.
    pub fn apply(&self, mut stat: Stat) -> Stat {
        if let Some(list) = self.list() {
            let list = list.lock();
            let owned = list.get(&(stat.st_dev, stat.st_ino));
            (stat.st_uid, stat.st_gid) = owned.map_or((0, 0), |owned| owned.ids);
        }
        stat
    }

    pub fn set(&self, file: impl AsFd, user: Option<Uid>, group: Option<Gid>) -> Result<()> {
        let Some(list) = self.list() else {
            return fs::fchown(file, user, group);
        };
        let stat = self.apply(fs::fstat(&file)?);
        let ids = (
            user.map_or(stat.st_uid, Uid::as_raw),
            group.map_or(stat.st_gid, Gid::as_raw),
        );
        if ids != (stat.st_uid, stat.st_gid) {
            let _handle = rustix::io::fcntl_dupfd_cloexec(&file, 0)?;
            (list.lock()).insert((stat.st_dev, stat.st_ino), Owned { ids, _handle });
        }
        Ok(())
    }
}

impl Location {
    /// Changes the owner, without following a link.
    pub fn set_owner(&self, user: Option<Uid>, group: Option<Gid>) -> Result<()> {
        if self.owners.list().is_some() {
            return self.owners.set(self.open(OFlags::PATH)?, user, group);
        }
        let flags = AtFlags::SYMLINK_NOFOLLOW;
        fs::chownat(&self.folder, &self.name, user, group, flags)
    }
}
