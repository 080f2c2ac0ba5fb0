//! The one way in which a call changes a file.
//!
//! The other files of this capability look and compare, and then describe the change as a
//! [`Mutation`]. [`Files::apply`] alone decides whether it happens, and records its [`Effect`]
//! and its diff.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use rustix::fs::{self, AtFlags, FileType, IFlags, Mode};
use rustix::io::Errno;

use super::commit::Replacement;
use super::{Difference, Files, Granted};
use crate::bindings::Result;
use crate::bindings::files::{Attributes, Time};
use crate::call::{Effect, Written};
use crate::disk::walk::{open_folder, version};
use crate::disk::{ENTRY_COST, Location, Temporary, attributes, tree};

/// A change at one location, which the call's grants allow.
#[derive(Clone, Copy)]
pub enum Mutation<'a> {
    Write(&'a Replacement<'a>),
    CreateFolder(&'a Attributes),
    SetAttributes(&'a Attributes),
    /// Sets the times of access and of modification.
    SetTimes(Option<Time>, Option<Time>),
    SetFlags(u32),
    /// Makes a symbolic link with this text.
    Symlink(&'a Path),
    /// Makes another name for this file.
    HardLink(&'a Location),
    /// Moves this file or folder here.
    Rename(&'a Location),
    /// Removes a file or an empty folder, of this kind.
    Remove(FileType),
    RemoveTree,
}

/// The outcome of a [`Mutation`].
#[derive(Default)]
pub struct Applied {
    /// Whether there was nothing to do, because another call had just made the folder.
    pub was_done_already: bool,
    /// The copy that was kept of a replaced file.
    pub backup: Option<PathBuf>,
}

/// The paths that check mode would have made and removed, so that later changes can build on them.
#[derive(Default)]
pub struct DryRun {
    created: HashSet<PathBuf>,
    removed: HashSet<PathBuf>,
}

impl DryRun {
    pub fn has_created(&self, path: &Path) -> bool {
        path.ancestors().any(|path| self.created.contains(path))
    }

    pub fn has_removed(&self, path: &Path) -> bool {
        !self.removed.is_empty() && path.ancestors().any(|path| self.removed.contains(path))
    }

    fn remove(&mut self, path: PathBuf) {
        self.created.remove(&path);
        self.removed.insert(path);
    }

    fn simulate(&mut self, path: PathBuf, mutation: Mutation) {
        match mutation {
            Mutation::SetAttributes(_) | Mutation::SetTimes(..) | Mutation::SetFlags(_) => return,
            Mutation::Remove(_) | Mutation::RemoveTree => return self.remove(path),
            Mutation::Rename(from) => self.remove(from.path()),
            _ => {}
        }
        self.created.insert(path);
    }
}

impl Mutation<'_> {
    fn effect(self, at: &Location, backup: Option<&Path>) -> Effect {
        let text = |path: &Path| path.to_string_lossy().into_owned();
        let (path, backup) = (text(&at.path()), backup.map(text));
        let link = |path, target| Effect::Link { path, target };
        match self {
            Mutation::Write(_) => Effect::Write(Written { path, backup }),
            Mutation::CreateFolder(_) => Effect::Mkdir { path },
            Mutation::SetAttributes(_) | Mutation::SetTimes(..) | Mutation::SetFlags(_) => {
                Effect::Attributes { path }
            }
            Mutation::Symlink(target) => link(path, text(target)),
            Mutation::HardLink(file) => link(path, text(&file.path())),
            Mutation::Rename(old) => {
                let from = text(&old.path());
                Effect::Rename { path, from }
            }
            Mutation::Remove(_) | Mutation::RemoveTree => Effect::Remove { path },
        }
    }

    /// Returns what it takes from the limit `scratch`, if it happens there.
    fn scratch_cost(self) -> u64 {
        match self {
            Mutation::Write(new) => ENTRY_COST.max(new.content.size()),
            Mutation::CreateFolder(_) | Mutation::Symlink(_) | Mutation::HardLink(_) => ENTRY_COST,
            _ => 0,
        }
    }
}

impl Files<'_> {
    /// Makes a change, or in check mode only records it. The scratch folder is the call's own, so
    /// a change there always happens and is never an effect.
    pub(super) fn apply(
        &mut self,
        at: &Granted,
        mutation: Mutation,
        difference: Difference,
    ) -> Result<Applied> {
        if at.in_scratch {
            self.charge_scratch(mutation.scratch_cost())?;
            return self.perform(at, mutation, &|_| {});
        }
        let (call, mut applied) = (self.call, Applied::default());
        let record = |backup: Option<&Path>| call.record().effect(mutation.effect(at, backup));
        if call.check {
            record(None);
            self.state.dry_run.simulate(at.path(), mutation);
        } else {
            applied = self.perform(at, mutation, &record)?;
        }
        if call.diff && !applied.was_done_already {
            difference.record(at, &mut call.record());
        }
        Ok(applied)
    }

    /// Whether a change here is only recorded.
    pub(super) fn is_dry_run(&self, at: &Granted) -> bool {
        self.call.check && !at.in_scratch
    }

    /// Changes the disk. `record` is called once something may have changed, even if the rest fails.
    fn perform(
        &self,
        at: &Granted,
        mutation: Mutation,
        record: &dyn Fn(Option<&Path>),
    ) -> Result<Applied> {
        let link = |create: &dyn Fn(&Location) -> rustix::io::Result<()>| {
            let (mut link, ()) = Temporary::beside(at, self.state.scratch.parent(), create)?;
            Result::Ok(link.rename_to(&at.name)?)
        };
        // The owner may have changed although the mode then could not.
        let alter = |change: &dyn Fn() -> Result<()>| {
            let before = at.stat()?.as_ref().map(version);
            let outcome = change();
            if outcome.is_err() && at.stat()?.as_ref().map(version) != before {
                record(None);
            }
            outcome
        };
        let mut applied = Applied::default();
        match mutation {
            Mutation::Write(new) => applied.backup = self.commit(at, new)?,
            Mutation::CreateFolder(wanted) => {
                // It is never more open than it is meant to be.
                let mode = Mode::from_raw_mode(wanted.mode.map_or(0o777, |mode| mode & 0o777));
                match fs::mkdirat(&at.folder, &at.name, mode) {
                    Err(Errno::EXIST) if open_folder(&at.folder, &at.name).is_ok() => {
                        applied.was_done_already = true
                    }
                    made => {
                        made?;
                        record(None);
                        attributes::set(at, wanted)?;
                    }
                }
                return Ok(applied);
            }
            Mutation::SetAttributes(wanted) => alter(&|| attributes::set(at, wanted))?,
            Mutation::SetTimes(accessed, modified) => {
                alter(&|| attributes::set_times(at, accessed, modified))?
            }
            Mutation::SetFlags(bits) => alter(&|| {
                let file = attributes::open_for_flags(at)?;
                Ok(fs::ioctl_setflags(file, IFlags::from_bits_retain(bits))?)
            })?,
            Mutation::Symlink(text) => link(&|new| fs::symlinkat(text, &new.folder, &new.name))?,
            Mutation::HardLink(file) => link(&|new| {
                let flags = AtFlags::empty();
                fs::linkat(&file.folder, &file.name, &new.folder, &new.name, flags)
            })?,
            Mutation::Rename(old) => fs::renameat(&old.folder, &old.name, &at.folder, &at.name)?,
            Mutation::Remove(kind) => tree::unlink(at, kind)?,
            Mutation::RemoveTree => {
                // Some of it may be gone although the rest cannot be removed.
                record(None);
                tree::remove(at, false, &|| Ok(self.call.control.progress()?))?;
                return Ok(applied);
            }
        }
        record(applied.backup.as_deref());
        Ok(applied)
    }
}
