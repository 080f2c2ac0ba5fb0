//! The age of cache entries, on controllers and on targets. An entry's time is that of its last use.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

const DAY: Duration = Duration::from_secs(24 * 3600);
/// The time without use after which an entry expires.
pub const UNUSED_FOR: Duration = DAY.saturating_mul(14);

/// Notes a use of the file, and says whether it is the day's first. Only that one writes.
pub fn renew(path: &Path) -> io::Result<bool> {
    let age = fs::metadata(path)?.modified()?.elapsed();
    // A clock that was set back must not put off expiry.
    let is_first = age.unwrap_or_else(|ahead| ahead.duration()) > DAY;
    if is_first {
        File::open(path)?.set_modified(SystemTime::now())?;
    }
    Ok(is_first)
}

/// Whether the file was last used more than `limit` ago.
pub fn is_older(path: &Path, limit: Duration) -> bool {
    let modified = fs::symlink_metadata(path).and_then(|found| found.modified());
    modified.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > limit))
}

/// Returns the names and paths in a folder. What cannot be read is left out, and so is left alone.
pub fn entries(folder: &Path) -> impl Iterator<Item = (String, PathBuf)> + use<> {
    let found = fs::read_dir(folder).into_iter().flatten().flatten();
    found.filter_map(|entry| Some((entry.file_name().into_string().ok()?, entry.path())))
}
