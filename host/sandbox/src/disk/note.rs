//! Notes of what a call has yet to remove, so that a later agent can if this one is killed.
//!
//! A note is a locked file in the agent's cache. It holds a path, and then the id of each program
//! that was started, parted by NULs. One that can be locked has lost its writer.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hasher};
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use rustix::io::Errno;
use rustix::process::{Pid, test_kill_process_group};
use tempfile::NamedTempFile;
use wexec_common::cache::entries;

use super::remove_tree;

/// The start of each note's name.
pub const NOTE: &str = "note-";

/// The start of the names of this machine's notes. Machines may share a home, but not their paths,
/// process ids or, for certain, locks.
static OF_THIS_MACHINE: LazyLock<String> = LazyLock::new(|| {
    let mut hasher = DefaultHasher::new();
    hasher.write(rustix::system::uname().nodename().to_bytes());
    format!("{NOTE}{:016x}-", hasher.finish())
});

/// A note of one path. It is made before the thing that it names, and dropped after it.
pub struct Note(Option<NamedTempFile>);

impl Note {
    /// Writes a note of `path`, which is a file, or a folder in `cache`. A full disk must not stop
    /// the task that would make room, so this cannot fail.
    pub fn of(path: &Path, cache: &Path) -> Note {
        let write = || loop {
            let mut builder = tempfile::Builder::new();
            let mut note = builder.prefix(&*OF_THIS_MACHINE).tempfile_in(cache)?;
            note.as_file().lock()?;
            // Until it was locked, it looked abandoned.
            if note.as_file().metadata()?.nlink() > 0 {
                note.write_all(path.as_os_str().as_bytes())?;
                return io::Result::Ok(note);
            }
        };
        Note(write().ok())
    }

    /// Keeps the path for as long as this program's process group lives.
    pub fn lend_to(&self, program: u32) {
        if let Some(note) = &self.0 {
            let _ = note.as_file().write_all(format!("\0{program}").as_bytes());
        }
    }
}

/// Makes a file that is to be renamed to an entry of the cache.
pub fn draft_in_cache(cache: &Path) -> io::Result<(Note, NamedTempFile)> {
    let create = |path: &Path| {
        let note = Note::of(path, cache);
        let mut options = File::options();
        options.write(true).create_new(true).mode(0o600);
        Ok((note, options.open(path)?))
    };
    let made = tempfile::Builder::new()
        .prefix("new-")
        .make_in(cache, create)?;
    let ((note, file), path) = made.into_parts();
    Ok((note, NamedTempFile::from_parts(file, path)))
}

/// Returns this machine's notes, abandoned or not.
pub fn notes_in(cache: &Path) -> Vec<PathBuf> {
    let is_ours = |name: &str| name.starts_with(NOTE) && name.starts_with(&*OF_THIS_MACHINE);
    let found = entries(cache).filter(|(name, _)| is_ours(name));
    found.map(|(_, path)| path).collect()
}

/// Removes a note and what it names, unless its writer or one of its programs lives.
pub fn clean_up_note(note: &Path) -> io::Result<()> {
    let mut file = File::options().read(true).write(true).open(note)?;
    file.try_lock()?;
    let mut text = Vec::new();
    file.read_to_end(&mut text)?;
    let mut fields = text.split(|byte| *byte == 0);
    let path = Path::new(OsStr::from_bytes(fields.next().unwrap_or_default()));
    let mut programs =
        fields.filter_map(|id| Pid::from_raw(str::from_utf8(id).ok()?.parse().ok()?));
    if programs.any(|group| test_kill_process_group(group) != Err(Errno::SRCH)) {
        return Ok(());
    }
    let folder_of = |path: &Path| path.parent()?.canonicalize().ok();
    let removed = if folder_of(path) == folder_of(note) {
        remove_tree(path)
    } else {
        fs::remove_file(path)
    };
    match removed {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
        _ => fs::remove_file(note),
    }
}
