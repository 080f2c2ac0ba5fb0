//! Files and folders, reached through handles. Nothing here knows of grants or check mode.

pub mod attributes;
mod chunks;
mod draft;
mod lock;
mod note;
mod owners;
mod scratch;
pub mod tree;
pub mod walk;

use std::ffi::OsStr;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

pub use self::chunks::{copy_chunks, digest, read_all, rewound};
pub use self::draft::{Draft, Temporary};
pub use self::lock::Lock;
pub use self::note::{NOTE, clean_up_note, draft_in_cache, notes_in};
pub use self::owners::Owners;
pub use self::scratch::{ENTRY_COST, Scratch, remove_tree};
pub use self::walk::Location;

pub fn as_path(bytes: &[u8]) -> &Path {
    OsStr::from_bytes(bytes).as_ref()
}

pub fn into_bytes(path: PathBuf) -> Vec<u8> {
    path.into_os_string().into_vec()
}

/// Returns the seconds since the Unix epoch.
pub fn now() -> i64 {
    let elapsed = SystemTime::UNIX_EPOCH.elapsed();
    elapsed.unwrap_or_default().as_secs() as i64
}
