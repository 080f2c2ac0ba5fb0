//! The `files` capability.

mod attributes;
mod content;
mod draft;
mod lock;
mod names;
mod note;
mod owners;
mod paths;
mod reader;
mod replace;
mod scratch;
mod tree;
mod walk;

use std::ffi::OsStr;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rustix::fs::{self, AtFlags, FileType, Stat};

pub use self::content::{Content, rewound};
pub use self::lock::Lock;
pub use self::note::{NOTE, draft_in_cache, notes_in, settle_note};
pub use self::owners::Owners;
pub use self::paths::{Granted, Need, Paths};
pub use self::reader::{OpenFile, digest, pour, version};
pub use self::replace::Expected;
pub use self::scratch::{Scratch, remove_tree};
pub use self::walk::Place;

use self::attributes::Difference;
use crate::bindings::files::{
    self as wit, Access, Algorithm, Attributes, Entry, Expectation, Host, InodeFlags, Kind,
    Metadata, ReplaceOptions, Replaced, Time,
};
use crate::bindings::types::ErrorKind;
use crate::fault::Result;
use crate::record::Change;
use crate::state::State;

type Bytes = Vec<u8>;

impl Host for State {
    fn stat(&mut self, path: Bytes, follow: bool) -> Result<Option<Metadata>> {
        match self.inspect("look at", &path, follow, |at| at.stat()) {
            Err(fault) if fault.is(ErrorKind::NotADirectory) || fault.is(ErrorKind::NotFound) => {
                Ok(None)
            }
            other => Ok(other?.as_ref().map(metadata)),
        }
    }

    fn check_access(&mut self, path: Bytes) -> Result<Access> {
        self.inspect("look at", &path, true, |at| {
            let may = |what| {
                at.missing.is_empty()
                    && fs::accessat(&at.folder, &at.name, what, AtFlags::empty()).is_ok()
            };
            Ok(Access {
                read: may(fs::Access::READ_OK),
                write: may(fs::Access::WRITE_OK),
                execute: may(fs::Access::EXEC_OK),
            })
        })
    }

    fn entries(&mut self, path: Bytes) -> Result<Vec<Entry>> {
        let control = self.control.clone();
        self.inspect("list", &path, true, |at| {
            let mut entries = Vec::new();
            for child in tree::children(at)?.filter(|child| !walk::is_private(&child.name)) {
                control.progress()?;
                if let Some(stat) = child.stat()? {
                    entries.push(Entry {
                        name: child.name.into_vec(),
                        metadata: metadata(&stat),
                    });
                }
            }
            Ok(entries)
        })
    }

    fn digest(&mut self, path: Bytes, algorithm: Algorithm) -> Result<String> {
        self.on_path("read", &path, |state, path| {
            state.digest_of(path, algorithm)
        })
    }

    fn read_link(&mut self, path: Bytes) -> Result<Bytes> {
        self.inspect("read the link", &path, false, |at| {
            Ok(into_bytes(at.link_text()?))
        })
    }

    fn real_path(&mut self, path: Bytes) -> Result<Bytes> {
        self.inspect("resolve", &path, true, |at| Ok(into_bytes(at.path())))
    }

    fn label(&mut self, path: Bytes, follow: bool) -> Result<Option<String>> {
        self.inspect("look at", &path, follow, |at| attributes::label(at))
    }

    fn get_flags(&mut self, path: Bytes) -> Result<Option<InodeFlags>> {
        self.inspect("look at", &path, true, |at| attributes::flags(at))
    }

    fn umask(&mut self) -> wasmtime::Result<u32> {
        Ok(*attributes::UMASK)
    }

    fn scratch(&mut self) -> Result<Bytes> {
        self.host_call("make", "a scratch folder", |state| {
            state.scratch_path().map(into_bytes)
        })
    }

    fn replace(
        &mut self,
        path: Bytes,
        content: wit::Content,
        expect: Expectation,
        options: ReplaceOptions,
    ) -> Result<Replaced> {
        let expected = match expect {
            Expectation::Anything => Expected::Anything,
            Expectation::Absent => Expected::Absent,
            Expectation::Unchanged(reader) => Expected::Version(self.open_file(&reader)?.stat),
        };
        let content = match &content {
            wit::Content::Bytes(bytes) => Content::Bytes(bytes),
            wit::Content::File(source) => {
                let (file, stat) = self.on_path("read", source, State::open_regular)?;
                Content::File {
                    file,
                    size: stat.st_size as u64,
                }
            }
        };
        self.on_path("write", &path, |state, path| {
            if let Content::File { file, .. } = &content {
                state.start_moving_file(&fs::fstat(file)?);
            }
            state.replace_file(path, &content, expected, &options)
        })
    }

    fn append(&mut self, path: Bytes, bytes: Bytes) -> Result<()> {
        self.on_path("append to", &path, |state, path| {
            state.append_to_scratch(path, &bytes)
        })
    }

    fn create_directory(&mut self, path: Bytes, attributes: Attributes) -> Result<bool> {
        self.on_path("make the folder", &path, |state, path| {
            state.create_folder(path, &attributes)
        })
    }

    fn set_attributes(
        &mut self,
        path: Bytes,
        follow: bool,
        attributes: Attributes,
    ) -> Result<bool> {
        self.on_path("set the attributes of", &path, |state, path| {
            state.change_attributes(
                &state.paths.resolve(path, Need::Write, follow)?,
                &attributes,
            )
        })
    }

    fn set_times(
        &mut self,
        path: Bytes,
        follow: bool,
        accessed: Option<Time>,
        modified: Option<Time>,
    ) -> Result<bool> {
        self.on_path("set the times of", &path, |state, path| {
            state.change_times(path, follow, accessed, modified)
        })
    }

    fn set_flags(&mut self, path: Bytes, bits: u32) -> Result<bool> {
        self.on_path("set the flags of", &path, |state, path| {
            state.change_flags(path, bits)
        })
    }

    fn symlink(&mut self, target: Bytes, path: Bytes) -> Result<bool> {
        self.on_path("make the link", &path, |state, path| {
            state.create_symlink(as_path(&target), path)
        })
    }

    fn stat_link_target(&mut self, target: Bytes, path: Bytes) -> Result<Option<Metadata>> {
        self.on_path("look at the target of", &path, |state, path| {
            let at = state.paths.resolve(path, Need::Write, false)?;
            let target = state
                .paths
                .permit_link(&at, as_path(&target), &state.control)?;
            Ok(target
                .map(|place| place.stat())
                .transpose()?
                .flatten()
                .as_ref()
                .map(metadata))
        })
    }

    fn hard_link(&mut self, existing: Bytes, path: Bytes) -> Result<bool> {
        self.on_path("make the link", &path, |state, path| {
            state.create_hard_link(as_path(&existing), path)
        })
    }

    fn rename(&mut self, old: Bytes, new: Bytes) -> Result<bool> {
        self.on_path("rename", &old, |state, old| {
            state.rename_path(old, as_path(&new))
        })
    }

    fn remove(&mut self, path: Bytes, recursive: bool) -> Result<bool> {
        self.on_path("remove", &path, |state, path| {
            state.remove_path(path, recursive)
        })
    }
}

impl State {
    pub fn on_path<T>(
        &mut self,
        doing: &'static str,
        path: &[u8],
        call: impl FnOnce(&mut State, &Path) -> Result<T>,
    ) -> Result<T> {
        let path = as_path(path);
        self.host_call(doing, path.display(), |state| call(state, path))
    }

    fn inspect<T>(
        &mut self,
        doing: &'static str,
        path: &[u8],
        follow: bool,
        look: impl FnOnce(&Granted) -> Result<T>,
    ) -> Result<T> {
        self.on_path(doing, path, |state, path| {
            look(&state.paths.resolve(path, Need::Read, follow)?)
        })
    }

    /// Whether a change here is only recorded.
    fn pretends(&self, at: &Granted) -> bool {
        self.check && !at.in_scratch
    }

    /// What a change must reckon with: the disk, less what check mode has pretended to remove.
    fn present(&self, at: &Granted) -> Result<Option<Stat>> {
        if self.pretends(at) && self.control.record.lock().is_pretended_gone(&at.path()) {
            Ok(None)
        } else {
            at.stat()
        }
    }

    fn note(&self, at: &Granted, change: Change, other: Option<&Path>) {
        if at.in_scratch {
            return;
        }
        let (path, mut record) = (at.path(), self.control.record.lock());
        record.change(change, &path, other);
        match change {
            _ if !self.check => {}
            Change::Remove => record.pretend_removed(path),
            Change::Attributes => {}
            _ => record.pretend_created(path),
        }
    }

    fn note_difference(&self, at: &Granted, difference: Difference) {
        if self.diff && !at.in_scratch && !difference.is_empty() {
            self.control
                .record
                .lock()
                .diff(difference.into_diff(&at.path()));
        }
    }
}

pub fn as_path(bytes: &[u8]) -> &Path {
    OsStr::from_bytes(bytes).as_ref()
}

fn into_bytes(path: PathBuf) -> Bytes {
    path.into_os_string().into_vec()
}

/// Seconds since the Unix epoch.
fn now() -> i64 {
    SystemTime::UNIX_EPOCH
        .elapsed()
        .unwrap_or_default()
        .as_secs() as i64
}

// The widths of these fields differ between architectures.
#[allow(clippy::unnecessary_cast)]
fn metadata(stat: &Stat) -> Metadata {
    let time = |seconds, nanoseconds| Time {
        seconds,
        nanoseconds: nanoseconds as u32,
    };
    Metadata {
        kind: match walk::kind_of(stat) {
            FileType::RegularFile | FileType::Unknown => Kind::File,
            FileType::Directory => Kind::Directory,
            FileType::Symlink => Kind::Symlink,
            FileType::Fifo => Kind::Fifo,
            FileType::Socket => Kind::Socket,
            FileType::BlockDevice => Kind::BlockDevice,
            FileType::CharacterDevice => Kind::CharDevice,
        },
        mode: attributes::mode_of(stat),
        owner: stat.st_uid,
        group: stat.st_gid,
        size: stat.st_size as u64,
        device: stat.st_dev,
        inode: stat.st_ino,
        links: stat.st_nlink as u64,
        blocks: stat.st_blocks as u64,
        block_size: stat.st_blksize as u64,
        device_type: stat.st_rdev,
        accessed: time(stat.st_atime, stat.st_atime_nsec),
        modified: time(stat.st_mtime, stat.st_mtime_nsec),
        changed: time(stat.st_ctime, stat.st_ctime_nsec),
    }
}
