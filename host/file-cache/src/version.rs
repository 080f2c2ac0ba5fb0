//! Telling whether a file is still the same one, without reading it.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// File times move in steps, and two writes within one step can leave the same times.
const CLOCK_STEP: Duration = Duration::from_millis(20);
/// The step of a file system that keeps no fractions of a second.
const COARSE_CLOCK_STEP: Duration = Duration::from_secs(2);

/// A file's identity, size and times, which differ whenever it was replaced or written to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct FileVersion {
    /// The file's size in bytes.
    pub size: u64,
    identity: (u64, u64),
    times: [(i64, i64); 2],
}

impl FileVersion {
    /// Returns the version of the file that has this metadata.
    pub fn of(file: &Metadata) -> FileVersion {
        FileVersion {
            size: file.size(),
            identity: (file.dev(), file.ino()),
            times: [
                (file.mtime(), file.mtime_nsec()),
                (file.ctime(), file.ctime_nsec()),
            ],
        }
    }

    /// Returns whether the file changed so lately that another change could get the same times.
    pub fn is_recent(&self) -> bool {
        let [_, (seconds, nanoseconds)] = self.times;
        let step = match nanoseconds {
            0 => COARSE_CLOCK_STEP,
            _ => CLOCK_STEP,
        };
        let changed = Duration::new(seconds as u64, nanoseconds as u32);
        let now = SystemTime::now().duration_since(UNIX_EPOCH);
        now.is_ok_and(|now| now.abs_diff(changed) < step)
    }
}
