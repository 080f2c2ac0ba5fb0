//! Telling whether a file is still the same one, without reading it.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;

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
}

/// Equal for two programs only if they run on one machine.
pub fn kernel_id() -> Option<String> {
    std::fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()
}
