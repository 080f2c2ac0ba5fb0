//! Replacing a file so that it is always the old one or the new one.

use std::fs::{File, FileTimes};
use std::io::{Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rustix::fs::{FileType, OFlags, Stat};
use rustix::io::Errno;

use super::attributes::{self, Difference};
use super::content::{Content, rewound};
use super::draft::Draft;
use super::lock::Lock;
use super::reader::{pour, version};
use super::scratch::ENTRY_COST;
use super::walk::{Place, kind_of, require_regular};
use super::{Granted, Need};
use crate::bindings::files::{Attributes, ReplaceOptions, Replaced};
use crate::bindings::types::ErrorKind;
use crate::diff::{self, Side};
use crate::fault::{Fault, Result};
use crate::record::Change;
use crate::state::State;

/// Writing back starts after this much, so that the final fsync has little left to do.
const WRITE_BACK_BYTES: u64 = 8 << 20;

pub enum Expected {
    Anything,
    Absent,
    Version(Stat),
}

impl Expected {
    fn confirm(&self, found: Option<&Stat>) -> Result<()> {
        match (self, found) {
            (Expected::Anything, _) | (Expected::Absent, None) => Ok(()),
            (Expected::Version(read), Some(found)) if version(read) == version(found) => Ok(()),
            _ => Err(Fault::new(
                ErrorKind::Conflict,
                "it has changed since it was read",
            )),
        }
    }
}

/// The regular file that is being replaced.
struct Old {
    stat: Stat,
    /// `None` if we may replace it but not read it.
    file: Option<File>,
}

impl State {
    pub fn replace_file(
        &mut self,
        path: &Path,
        content: &Content,
        expected: Expected,
        options: &ReplaceOptions,
    ) -> Result<Replaced> {
        if options.parents {
            self.create_folders_on_the_way(path, &attributes::NONE)?;
        }
        let mut at = self.paths.resolve(path, Need::Write, options.follow)?;
        let found = self.present(&at)?;
        let expected = if found.is_none() && self.pretends(&at) {
            // Check mode may have pretended to remove it, though reads still see it.
            Expected::Anything
        } else {
            expected
        };
        expected.confirm(found.as_ref())?;
        let old = match found.filter(|stat| kind_of(stat) != FileType::Symlink) {
            Some(stat) => {
                require_regular(&stat)?;
                let file = at.open_regular(OFlags::RDONLY).ok().map(|(file, _)| file);
                Some(Old { stat, file })
            }
            None => None,
        };
        if let Some(Old {
            stat,
            file: Some(file),
        }) = &old
            && content.equals(file, stat.st_size as u64, &self.control)?
        {
            let attributes_changed = self.change_attributes(&at, &options.attributes)?;
            return Ok(Replaced {
                content_changed: false,
                attributes_changed,
                backup: None,
            });
        }

        let difference = match &old {
            Some(old) => Difference::between(&at, &old.stat, &options.attributes)?,
            None => Difference::default(),
        };
        let diff = (self.diff && !at.in_scratch).then(|| content_diff(&at, old.as_ref(), content));
        if options.parents {
            self.create_parents(&mut at, &attributes::NONE)?
        } else {
            self.require_parents(&at)?
        }
        if at.in_scratch {
            self.charge_scratch(ENTRY_COST.max(content.size()))?;
        }
        let to_back_up = match (&found, &old) {
            _ if !options.backup => None,
            (_, Some(_)) => Some(at.place.clone()),
            (Some(_), None) => self.file_behind(path),
            (None, None) => None,
        };
        let backup = if self.pretends(&at) {
            None
        } else {
            let to_back_up = to_back_up.as_ref();
            self.commit(&at, content, old.as_ref(), to_back_up, &expected, options)?
        };
        self.note(&at, Change::Write, backup.as_deref());
        if let Some(diff) = diff {
            self.control.record.lock().diff(diff);
        }
        let attributes_changed = !difference.is_empty();
        self.note_difference(&at, difference);
        let backup = backup.map(|path| path.into_os_string().into_vec());
        Ok(Replaced {
            content_changed: true,
            attributes_changed,
            backup,
        })
    }

    /// The regular file that a link leads to, if the call may read it.
    fn file_behind(&self, link: &Path) -> Option<Place> {
        let file = self.paths.resolve(link, Need::Read, true).ok()?;
        require_regular(&file.stat().ok()??).ok()?;
        Some(file.place)
    }

    /// Returns the path of the backup.
    fn commit(
        &self,
        at: &Granted,
        content: &Content,
        old: Option<&Old>,
        to_back_up: Option<&Place>,
        expected: &Expected,
        options: &ReplaceOptions,
    ) -> Result<Option<PathBuf>> {
        let may_overwrite = options.in_place_fallback && old.is_some();
        let mut draft = match Draft::new(at, self.scratch.parent()) {
            Err(_) if may_overwrite && self.validators.is_empty() && !options.backup => {
                let _lock = Lock::folder(at, &self.control)?;
                expected.confirm(at.stat()?.as_ref())?;
                return self
                    .overwrite(at, &mut content.open()?, options)
                    .map(|()| None);
            }
            other => other?,
        };
        self.fill(&draft.file, &mut content.open()?)?;
        attributes::dress(
            at,
            &draft.file,
            old.map(|old| (&old.stat, old.file.as_ref())),
            &options.attributes,
        )?;
        if !at.in_scratch {
            if !self.validators.is_empty() {
                self.validate(&draft.path()?)?;
            }
            draft.file.sync_all()?;
        }

        let _lock = Lock::folder(at, &self.control)?;
        expected.confirm(at.stat()?.as_ref())?;
        self.control.proceed()?;
        let backup = to_back_up.map(|file| self.back_up(file, at)).transpose()?;
        let published = match draft.publish()? {
            Err(Errno::BUSY | Errno::XDEV | Errno::PERM) if may_overwrite => {
                self.overwrite(at, &mut rewound(&draft.file)?, options)
            }
            Err(Errno::BUSY) => {
                let why = "it is a mount point, which cannot be replaced atomically; unsafe_writes=true overwrites it in place";
                Err(Fault::new(ErrorKind::Other, why))
            }
            other => other.map_err(Fault::from),
        };
        if let (Err(_), Some(backup)) = (&published, &backup) {
            super::tree::unlink(backup, FileType::RegularFile)?;
        }
        published.map(|()| backup.as_ref().map(Place::path))
    }

    fn fill(&self, mut file: &File, content: &mut dyn Read) -> Result<()> {
        let (mut written, mut flushed) = (0, 0);
        pour(&self.control, content, &mut |chunk| {
            file.write_all(chunk)?;
            written += chunk.len() as u64;
            if written - flushed >= WRITE_BACK_BYTES {
                // SAFETY: it takes a valid handle and plain numbers. It is only a hint.
                unsafe {
                    libc::sync_file_range(
                        file.as_raw_fd(),
                        flushed as i64,
                        0,
                        libc::SYNC_FILE_RANGE_WRITE,
                    )
                };
                flushed = written;
            }
            Ok(())
        })
    }

    fn overwrite(
        &self,
        at: &Granted,
        content: &mut dyn Read,
        options: &ReplaceOptions,
    ) -> Result<()> {
        let (file, stat) = at.open_regular(OFlags::WRONLY)?;
        // Only a file's owner may set its attributes, even to what they are.
        let apply = |wanted: &Attributes| {
            if Difference::between(at, &at.owners.apply(rustix::fs::fstat(&file)?), wanted)?
                .is_empty()
            {
                Ok(())
            } else {
                attributes::apply(at, wanted)
            }
        };
        // From here on the file is altered, whatever else fails.
        self.control.record.lock().changed |= !at.in_scratch;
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

    /// Named as Ansible names them: `app.conf.4711.2030-01-31@12:00:00~`.
    fn back_up(&self, source: &Place, at: &Place) -> Result<Place> {
        let (file, stat) = source.open_regular(OFlags::RDONLY)?;
        let t = crate::system::local_time(super::now());
        let (year, month, day) = (t.tm_year + 1900, t.tm_mon + 1, t.tm_mday);
        let stamp = format!(
            "{year}-{month:02}-{day:02}@{:02}:{:02}:{:02}",
            t.tm_hour, t.tm_min, t.tm_sec
        );
        let mut place = at.clone();
        // One agent serves many calls, so its process id alone is not unique.
        for number in std::process::id().. {
            place.name.clone_from(&at.name);
            place.name.push(format!(".{number}.{stamp}~"));
            if place.stat()?.is_none() {
                break;
            }
        }
        let mut draft = Draft::new(&place, self.scratch.parent())?;
        self.fill(&draft.file, &mut &file)?;
        attributes::dress(
            at,
            &draft.file,
            Some((&stat, Some(&file))),
            &attributes::NONE,
        )?;
        let old = file.metadata()?;
        draft.file.set_times(
            FileTimes::new()
                .set_accessed(old.accessed()?)
                .set_modified(old.modified()?),
        )?;
        draft.file.sync_all()?;
        draft.publish()??;
        Ok(place)
    }
}

fn content_diff(at: &Place, old: Option<&Old>, content: &Content) -> serde_json::Value {
    let before = old.map_or(Side::Absent, |old| {
        Side::of(old.stat.st_size as u64, || {
            rewound(old.file.as_ref().ok_or(Errno::ACCESS)?)
        })
    });
    diff::content(
        &at.path(),
        &before,
        &Side::of(content.size(), || content.open()),
    )
}
