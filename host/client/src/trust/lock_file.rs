//! Finding, reading and locking `wexec.lock` on the controller's disk.

use std::fs::{File, Metadata, TryLockError};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::support::{folder_of, open_regular};

const NAME: &str = "wexec.lock";
const MAX_BYTES: u64 = 16 << 20;
const MAX_WAIT: Duration = Duration::from_secs(30);

/// Returns the nearest lock between `start` and its repository's root, or else where a new one
/// belongs.
pub fn locate(start: &Path) -> PathBuf {
    let holds = |folder: &Path, name| folder.join(name).symlink_metadata().is_ok();
    let above = (start.ancestors().skip(1))
        .take_while(|folder| folder.metadata().is_ok_and(|found| is_private(&found)));
    let mut folders: Vec<_> = std::iter::once(start).chain(above).collect();
    let root = folders.iter().position(|folder| holds(folder, ".git"));
    let root = root.unwrap_or(0);
    folders.truncate(root + 1);
    let nearest = folders.iter().find(|folder| holds(folder, NAME));
    nearest.unwrap_or(&folders[root]).join(NAME)
}

/// Returns whether it is ours or root's, and not open for all to write.
fn is_private(found: &Metadata) -> bool {
    [0, rustix::process::geteuid().as_raw()].contains(&found.uid()) && found.mode() & 0o002 == 0
}

/// Reads a lock's text, which is empty if there is no such file.
pub fn read(path: &Path) -> io::Result<String> {
    match path.symlink_metadata() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(String::new()),
        Ok(found) if found.is_symlink() => {
            return Err(io::Error::other("it is a link; put the file in its place"));
        }
        _ => {}
    }
    let file = open_regular(path)?;
    let found = file.metadata()?;
    if !is_private(&found) {
        return Err(io::Error::other(
            "another user owns it, or anyone may write to it; review it, then use chown or chmod o-w",
        ));
    }
    if found.len() > MAX_BYTES {
        return Err(io::Error::other("it is larger than 16 MiB"));
    }
    let mut text = String::new();
    file.take(MAX_BYTES).read_to_string(&mut text)?;
    Ok(text)
}

/// Keeps other writers out until dropped. It locks the folder, since the file gets replaced.
pub fn exclude_writers(path: &Path) -> io::Result<File> {
    let (folder, began) = (File::open(folder_of(path))?, Instant::now());
    loop {
        match folder.try_lock() {
            Ok(()) => return Ok(folder),
            Err(TryLockError::Error(error)) => return Err(error),
            Err(TryLockError::WouldBlock) if began.elapsed() > MAX_WAIT => {
                return Err(io::Error::other("another program keeps its folder locked"));
            }
            Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(10)),
        }
    }
}
