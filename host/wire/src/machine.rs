//! Telling whether two programs run in one place.

use std::os::unix::fs::MetadataExt;

/// Returns a text that is equal for two programs only if they run on one machine.
pub fn kernel_id() -> Option<String> {
    std::fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()
}

/// Returns a word that is equal for programs which see each other's processes. Containers share
/// their machine's kernel, and yet differ in it.
pub fn system_id() -> String {
    let processes = std::fs::metadata("/proc/self/ns/pid").map_or(0, |found| found.ino());
    format!("{}-{processes}", kernel_id().unwrap_or_default().trim())
}
