//! Replacing a file so that it is always the old one or the new one.

use std::fs::{File, FileTimes};
use std::io::{Read, Write};
use std::os::fd::AsRawFd;
use std::path::PathBuf;
use std::time::SystemTime;

use rustix::fs::{FileType, OFlags, Stat};
use rustix::io::Errno;

use super::{Content, Difference, Files, Granted};
use crate::bindings::files::{Attributes, ReplaceOptions};
use crate::bindings::{ErrorKind, HostError, Result};
use crate::disk::walk::version;
use crate::disk::{Draft, Location, Lock, attributes, copy_chunks, now, rewound, tree};
use crate::targets::local::time_zone::local_time;

/// The bytes after which writing back starts, so that the final fsync has little left to do.
const WRITE_BACK_BYTES: u64 = 8 << 20;

/// What the module last saw of a file, which must still hold when it is replaced.
pub enum Expected {
    Anything,
    Absent,
    Version(Stat),
}

impl Expected {
    pub fn confirm(&self, found: Option<&Stat>) -> Result<()> {
        match (self, found) {
            (Expected::Anything, _) | (Expected::Absent, None) => Ok(()),
            (Expected::Version(read), Some(found)) if version(read) == version(found) => Ok(()),
            _ => Err(HostError::new(
                ErrorKind::Conflict,
                "it has changed since it was read",
            )),
        }
    }
}

/// The regular file that is being replaced.
pub struct Old {
    pub stat: Stat,
    /// The open file, unless we may replace it but not read it.
    pub file: Option<File>,
}

/// A file's new content, and all that decides how it is put there.
pub struct Replacement<'a> {
    pub content: &'a Content<'a>,
    pub old: Option<Old>,
    pub to_back_up: Option<Location>,
    pub expected: Expected,
    pub options: &'a ReplaceOptions,
}

impl Files<'_> {
    /// Writes a draft, has it validated, and renames it over the file. Returns the backup's path.
    pub(super) fn commit(&self, at: &Granted, new: &Replacement) -> Result<Option<PathBuf>> {
        let (content, expected, options) = (new.content, &new.expected, new.options);
        let old = new.old.as_ref().map(|old| (&old.stat, old.file.as_ref()));
        let may_overwrite = options.in_place_fallback && old.is_some();
        let mut draft = match Draft::new(at, self.state.scratch.parent()) {
            Err(_) if may_overwrite && self.state.validators.is_empty() && !options.backup => {
                let _lock = Lock::folder(at, &self.call.control)?;
                expected.confirm(at.stat()?.as_ref())?;
                self.overwrite(at, &mut content.open()?, options)?;
                return Ok(None);
            }
            other => other?,
        };
        self.fill(&draft.file, &mut content.open()?)?;
        attributes::copy_attributes(at, &draft.file, old, &options.attributes)?;
        if !at.in_scratch {
            for validator in &self.state.validators {
                self.process().validate(validator, &draft.path()?)?;
            }
            draft.file.sync_all()?;
        }

        let _lock = Lock::folder(at, &self.call.control)?;
        expected.confirm(at.stat()?.as_ref())?;
        self.call.control.proceed()?;
        let to_back_up = new.to_back_up.as_ref();
        let backup = to_back_up.map(|file| self.back_up(file, at)).transpose()?;
        let published = match draft.publish()? {
            Err(Errno::BUSY | Errno::XDEV | Errno::PERM) if may_overwrite => {
                self.overwrite(at, &mut rewound(&draft.file)?, options)
            }
            Err(Errno::BUSY) => {
                let why = "it is a mount point, which cannot be replaced atomically; unsafe_writes=true overwrites it in place";
                Err(HostError::other(why))
            }
            other => other.map_err(HostError::from),
        };
        if let (Err(_), Some(backup)) = (&published, &backup) {
            tree::unlink(backup, FileType::RegularFile)?;
        }
        published.map(|()| backup.as_ref().map(Location::path))
    }

    fn fill(&self, mut file: &File, content: &mut dyn Read) -> Result<()> {
        let (mut written, mut flushed) = (0, 0);
        copy_chunks(&self.call.control, content, &mut |chunk| {
            file.write_all(chunk)?;
            written += chunk.len() as u64;
            if written - flushed >= WRITE_BACK_BYTES {
                let (handle, start) = (file.as_raw_fd(), flushed as i64);
                // SAFETY: it takes a valid handle and plain numbers. It is only a hint.
                unsafe { libc::sync_file_range(handle, start, 0, libc::SYNC_FILE_RANGE_WRITE) };
                flushed = written;
            }
            Ok(())
        })
    }

    /// Writes into the file itself, where `unsafe_writes` allows that and it cannot be replaced.
    fn overwrite(
        &self,
        at: &Granted,
        content: &mut dyn Read,
        options: &ReplaceOptions,
    ) -> Result<()> {
        let (file, stat) = at.open_regular(OFlags::WRONLY)?;
        // Only a file's owner may set its attributes, even to what they are.
        let apply = |wanted: &Attributes| {
            let now = at.owners.apply(rustix::fs::fstat(&file)?);
            if Difference::between(at, &now, wanted)?.is_empty() {
                return Ok(());
            }
            attributes::set(at, wanted)
        };
        // From here on the file is altered, whatever else fails.
        self.call.record().changed |= !at.in_scratch;
        // Neither the old content nor the new may be seen under the other's mode.
        apply(&Attributes {
            mode: options.attributes.mode.map(|mode| mode & stat.st_mode),
            ..options.attributes.clone()
        })?;
        file.set_len(0)?;
        self.fill(&file, content)?;
        // The kernel's own stamp is too coarse to tell two quick edits apart.
        let _ = file.set_modified(SystemTime::now());
        match rustix::fs::fsync(&file) {
            // Files in /proc and /sys have nothing to sync.
            Ok(()) | Err(Errno::INVAL) => apply(&options.attributes),
            Err(errno) => Err(errno.into()),
        }
    }

    /// Makes a backup, named as Ansible names them: `app.conf.4711.2030-01-31@12:00:00~`.
    fn back_up(&self, source: &Location, at: &Location) -> Result<Location> {
        let (file, stat) = source.open_regular(OFlags::RDONLY)?;
        let t = local_time(now());
        let (year, month, day) = (t.tm_year + 1900, t.tm_mon + 1, t.tm_mday);
        let stamp = format!(
            "{year}-{month:02}-{day:02}@{:02}:{:02}:{:02}",
            t.tm_hour, t.tm_min, t.tm_sec
        );
        let mut location = at.clone();
        // One agent serves many calls, so its process id alone is not unique.
        for number in std::process::id().. {
            location.name.clone_from(&at.name);
            location.name.push(format!(".{number}.{stamp}~"));
            if location.stat()?.is_none() {
                break;
            }
        }
        let mut draft = Draft::new(&location, self.state.scratch.parent())?;
        self.fill(&draft.file, &mut &file)?;
        let original = Some((&stat, Some(&file)));
        attributes::copy_attributes(at, &draft.file, original, &attributes::NONE)?;
        let old = file.metadata()?;
        let times = FileTimes::new().set_accessed(old.accessed()?);
        draft.file.set_times(times.set_modified(old.modified()?))?;
        draft.file.sync_all()?;
        draft.publish()??;
        Ok(location)
    }
}
