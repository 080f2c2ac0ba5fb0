//! Telling whether a file is still the same one, without reading it.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// Differs whenever a file was replaced or written to.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct FileVersion {
    pub size: u64,
    identity: (u64, u64),
    times: [i64; 4],
}

impl FileVersion {
    pub fn of(file: &Metadata) -> FileVersion {
        FileVersion {
            size: file.size(),
            identity: (file.dev(), file.ino()),
            times: [
                file.mtime(),
                file.mtime_nsec(),
                file.ctime(),
                file.ctime_nsec(),
            ],
        }
    }

    /// Whether the file changed so lately that another change could get the same times. The
    /// kernel's clock for files moves in ticks, and some file systems keep only whole seconds.
    pub fn is_recent(&self) -> bool {
        let [.., seconds, nanoseconds] = self.times;
        let tick = Duration::from_millis(if nanoseconds == 0 { 2000 } else { 20 });
        let changed = Duration::new(seconds as u64, nanoseconds as u32);
        let now = SystemTime::now().duration_since(UNIX_EPOCH);
        now.is_ok_and(|now| now.abs_diff(changed) < tick)
    }
}

/// Equal for two programs only if they run on one machine.
pub fn kernel_id() -> Option<String> {
    std::fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()
}

/// One word that is equal for programs which see each other's processes. Containers share their
/// machine's kernel, and yet differ in it.
pub fn system_id() -> String {
    let processes = std::fs::metadata("/proc/self/ns/pid").map_or(0, |found| found.ino());
    format!("{}-{processes}", kernel_id().unwrap_or_default().trim())
}
