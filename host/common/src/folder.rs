//! The folder in which wexec keeps native code, which only its owner may reach.

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use rustix::fs::StatVfsMountFlags;
use wexec_wire::PRIVATE_NAME;

use crate::reason;

/// The mount flag that rules a folder out. Only on Linux is code run from the folder.
const NOEXEC: StatVfsMountFlags = cfg_select! {
    target_os = "linux" => StatVfsMountFlags::NOEXEC,
    _ => StatVfsMountFlags::empty(),
};

/// Where any user may have a private folder, except that only root can write to the first.
/// `bootstrap.sh` has the same list.
pub const SHARED_FOLDERS: [&str; 4] = ["/var/cache", "/var/tmp", "/tmp", "/dev/shm"];

/// Returns the candidates, in order: `~/.wexec`, and a folder for this user in each shared folder.
pub fn private_folders() -> Vec<PathBuf> {
    let user = rustix::process::geteuid().as_raw();
    // Under sudo, HOME may be somebody else's.
    let is_mine = |home: &PathBuf| fs::metadata(home).is_ok_and(|found| found.uid() == user);
    let home = std::env::home_dir().filter(is_mine);
    let shared =
        SHARED_FOLDERS.map(|parent| Path::new(parent).join(format!("{PRIVATE_NAME}-{user}")));
    let home = home.map(|home| home.join(PRIVATE_NAME));
    home.into_iter().chain(shared).collect()
}

/// Returns the first usable of [`private_folders`]. The error gives the reason for each.
pub fn private_folder() -> io::Result<PathBuf> {
    let mut reasons = Vec::new();
    for candidate in private_folders() {
        match private_folder_at(&candidate).and_then(|()| allows_programs(&candidate)) {
            Ok(()) => return Ok(candidate),
            Err(why) => reasons.push(format!("{}: {}", candidate.display(), reason(&why))),
        }
    }
    Err(io::Error::other(format!(
        "no folder will do for wexec's cache ({})",
        reasons.join("; ")
    )))
}

fn allows_programs(path: &Path) -> io::Result<()> {
    if rustix::fs::statvfs(path)?.f_flag.intersects(NOEXEC) {
        return Err(io::Error::other("its file system is mounted noexec"));
    }
    Ok(())
}

/// Makes the folder if needed, and checks that it is private and writable.
pub fn private_folder_at(path: &Path) -> io::Result<()> {
    match DirBuilder::new().mode(0o700).create(path) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error),
        _ => {}
    }
    let found = fs::symlink_metadata(path)?;
    let flags = rustix::fs::statvfs(path)?.f_flag;
    let problem = if !found.is_dir() {
        "it is not a folder"
    } else if found.uid() != rustix::process::geteuid().as_raw() {
        "it belongs to another user"
    } else if found.mode() & 0o022 != 0 {
        "others may write to it"
    } else if flags.contains(StatVfsMountFlags::RDONLY) {
        "its file system is read-only"
    } else {
        return Ok(());
    };
    Err(io::Error::other(problem))
}
