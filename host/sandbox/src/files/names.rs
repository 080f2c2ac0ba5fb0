//! Making, moving and removing names: folders and links.

use std::path::Path;

use rustix::fs::{self, AtFlags, FileType, Mode, Stat};
use rustix::io::Errno;

use super::attributes::{self, Difference};
use super::draft::Temporary;
use super::scratch::ENTRY_COST;
use super::walk::{Place, is_same_file, kind_of, open_folder, require_regular};
use super::{Granted, Need, tree};
use crate::bindings::files::Attributes;
use crate::bindings::types::ErrorKind;
use crate::fault::{Fault, Result};
use crate::record::Change;
use crate::state::State;

impl State {
    pub(super) fn create_folder(&mut self, path: &Path, wanted: &Attributes) -> Result<bool> {
        self.create_folders_on_the_way(path, wanted)?;
        let mut at = self.paths.resolve(path, Need::Write, true)?;
        match self.present(&at)?.as_ref().map(kind_of) {
            Some(FileType::Directory) => return Ok(false),
            Some(_) => return Err(Errno::EXIST.into()),
            None => {}
        }
        self.create_parents(&mut at, wanted)?;
        self.make_folder(&at, wanted)
    }

    /// Makes the folders that a granted path leaves by `..`, as `mkdir -p` does.
    pub(super) fn create_folders_on_the_way(
        &mut self,
        path: &Path,
        wanted: &Attributes,
    ) -> Result<()> {
        for mut folder in self.paths.take_missing_on_the_way(path) {
            self.create_parents(&mut folder, wanted)?;
            self.make_folder(&folder, wanted)?;
        }
        Ok(())
    }

    pub(super) fn create_parents(&mut self, at: &mut Granted, wanted: &Attributes) -> Result<()> {
        let mut parent = at.clone();
        parent.place.missing.clear();
        for name in at.missing.clone() {
            parent.place.name = name.clone();
            self.make_folder(&parent, wanted)?;
            if self.pretends(at) {
                parent.place.missing.push(name);
            } else {
                parent.place = parent.child(&open_folder(&parent.folder, &name)?.into(), name);
            }
        }
        parent.place.name.clone_from(&at.name);
        *at = parent;
        Ok(())
    }

    pub(super) fn require_parents(&self, at: &Granted) -> Result<()> {
        let parent = at.parent_path();
        if at.missing.is_empty() || self.control.record.lock().is_pretended(&parent) {
            Ok(())
        } else {
            Err(Fault::new(
                ErrorKind::NotFound,
                format!("the folder {} does not exist", parent.display()),
            ))
        }
    }

    fn make_folder(&mut self, at: &Granted, wanted: &Attributes) -> Result<bool> {
        if self.pretends(at) {
            self.note(at, Change::CreateDirectory, None);
        } else {
            if at.in_scratch {
                self.charge_scratch(ENTRY_COST)?;
            }
            // It is never more open than it is meant to be.
            let mode = Mode::from_raw_mode(wanted.mode.map_or(0o777, |mode| mode & 0o777));
            match fs::mkdirat(&at.folder, &at.name, mode) {
                // Another call was quicker.
                Err(Errno::EXIST) if open_folder(&at.folder, &at.name).is_ok() => return Ok(false),
                other => other?,
            }
            self.note(at, Change::CreateDirectory, None);
            attributes::apply(at, wanted)?;
        }
        self.note_difference(at, Difference::of("state", "absent", "directory"));
        Ok(true)
    }

    pub(super) fn create_symlink(&mut self, text: &Path, path: &Path) -> Result<bool> {
        let at = self.paths.resolve(path, Need::Write, false)?;
        let old = self.present(&at)?;
        let old_text = old.and_then(|_| at.link_text().ok());
        if old_text
            .as_ref()
            .is_some_and(|old| old.as_os_str() == text.as_os_str())
        {
            return Ok(false);
        }
        self.paths.permit_link(&at, text, &self.control)?;
        self.put_link(&at, old.as_ref(), text, |place| {
            fs::symlinkat(text, &place.folder, &place.name)
        })?;
        let mut difference = Difference::of("state", state_of(old.as_ref()), "link");
        difference.compare(
            "src",
            old_text.unwrap_or_default().to_string_lossy(),
            Some(text.to_string_lossy()),
        );
        self.note_difference(&at, difference);
        Ok(true)
    }

    pub(super) fn create_hard_link(&mut self, existing: &Path, path: &Path) -> Result<bool> {
        let at = self.paths.resolve(path, Need::Write, false)?;
        let source = self.paths.resolve_link_source(existing)?;
        require_same_side(&source, &at)?;
        let old = self.present(&at)?;
        match self.present(&source)? {
            Some(file) if old.is_some_and(|old| is_same_file(&old, &file)) => return Ok(false),
            Some(file) => require_regular(&file)?,
            None if self.control.record.lock().is_pretended(&source.path()) => {}
            None => return Err(Errno::NOENT.into()),
        }
        self.put_link(&at, old.as_ref(), &source.path(), |place| {
            fs::linkat(
                &source.folder,
                &source.name,
                &place.folder,
                &place.name,
                AtFlags::empty(),
            )
        })?;
        self.note_difference(&at, Difference::of("state", state_of(old.as_ref()), "hard"));
        Ok(true)
    }

    fn put_link(
        &mut self,
        at: &Granted,
        old: Option<&Stat>,
        target: &Path,
        create: impl FnOnce(&Place) -> rustix::io::Result<()>,
    ) -> Result<()> {
        if old.map(kind_of) == Some(FileType::Directory) {
            return Err(Errno::ISDIR.into());
        }
        self.require_parents(at)?;
        if at.in_scratch {
            self.charge_scratch(ENTRY_COST)?;
        }
        if !self.pretends(at) {
            Temporary::beside(at, self.scratch.parent(), create)?
                .0
                .rename_to(&at.name)?;
        }
        self.note(at, Change::Link, Some(target));
        Ok(())
    }

    pub(super) fn rename_path(&mut self, old: &Path, new: &Path) -> Result<bool> {
        let from = self.paths.resolve(old, Need::Write, false)?;
        let to = self.paths.resolve(new, Need::Write, false)?;
        require_same_side(&from, &to)?;
        let (from_path, moved) = (from.path(), self.present(&from)?);
        if moved.is_none() && !self.control.record.lock().is_pretended(&from_path) {
            return Err(Errno::NOENT.into());
        }
        if from_path == to.path() {
            return Ok(false);
        }
        self.require_parents(&to)?;
        if moved.as_ref().map(kind_of) == Some(FileType::Directory) {
            self.displace_folder(&from)?;
        }
        self.permit_moved_links(&from, &to)?;
        if !self.pretends(&to) {
            fs::renameat(&from.folder, &from.name, &to.folder, &to.name)?;
        } else {
            self.control
                .record
                .lock()
                .pretend_removed(from_path.clone());
        }
        self.note(&to, Change::Rename, Some(&from_path));
        self.note_difference(
            &to,
            Difference::of(
                "path",
                &from_path.to_string_lossy(),
                &to.path().to_string_lossy(),
            ),
        );
        Ok(true)
    }

    /// Comes before a folder is moved or removed.
    fn displace_folder(&mut self, at: &Granted) -> Result<()> {
        let path = at.path();
        if self.scratch.is_kept_below(&path) {
            let message = format!(
                "denied: {} holds wexec's own folder, which is in use",
                path.display()
            );
            return Err(Fault::new(ErrorKind::Denied, message));
        }
        self.paths.has_displaced_folder |= !at.in_scratch;
        Ok(())
    }

    /// A link that is moved is a new link where it lands.
    fn permit_moved_links(&self, from: &Granted, to: &Granted) -> Result<()> {
        let from_path = from.path();
        tree::descend(from, 0, &mut |place, kind, _| {
            self.control.progress()?;
            if kind == FileType::Symlink {
                let mut landing = to.clone();
                for name in place.path().strip_prefix(&from_path).into_iter().flatten() {
                    let parent = std::mem::replace(&mut landing.place.name, name.to_owned());
                    landing.place.missing.push(parent);
                }
                self.paths
                    .permit_link(&landing, &place.link_text()?, &self.control)?;
            }
            Ok(())
        })
    }

    pub(super) fn remove_path(&mut self, path: &Path, recursive: bool) -> Result<bool> {
        let at = match self.paths.resolve(path, Need::Write, false) {
            Err(fault) if fault.is(ErrorKind::NotADirectory) => return Ok(false),
            other => other?,
        };
        let old = self.present(&at)?;
        let is_folder = old.as_ref().map(kind_of) == Some(FileType::Directory);
        if old.is_none() && !self.control.record.lock().is_pretended(&at.path()) {
            return Ok(false);
        }
        if at.name == "." {
            return Err(Fault::new(
                ErrorKind::Invalid,
                "it is the root of the file system",
            ));
        }
        if is_folder {
            self.displace_folder(&at)?;
        }
        if is_folder && tree::children(&at).is_ok_and(|mut children| children.next().is_some()) {
            if !recursive {
                return Err(Errno::NOTEMPTY.into());
            }
            // Some of it may be gone although the rest cannot be removed.
            self.note(&at, Change::Remove, None);
            if !self.pretends(&at) {
                tree::remove(&at, false, &|| Ok(self.control.progress()?))?;
            }
        } else {
            if let Some(old) = old.filter(|_| !self.pretends(&at)) {
                tree::unlink(&at, kind_of(&old))?;
            }
            self.note(&at, Change::Remove, None);
        }
        self.note_difference(
            &at,
            Difference::of("state", state_of(old.as_ref()), "absent"),
        );
        Ok(true)
    }
}

/// A file that is in scratch and outside it at once could be changed without a record.
fn require_same_side(a: &Granted, b: &Granted) -> Result<()> {
    if a.in_scratch == b.in_scratch {
        Ok(())
    } else {
        let (a, b) = (a.path(), b.path());
        let message = format!(
            "denied: only one of {} and {} is in the scratch folder; copy the content instead",
            a.display(),
            b.display()
        );
        Err(Fault::new(ErrorKind::Denied, message))
    }
}

fn state_of(stat: Option<&Stat>) -> &'static str {
    match stat.map(kind_of) {
        None => "absent",
        Some(FileType::Directory) => "directory",
        Some(FileType::Symlink) => "link",
        Some(_) => "file",
    }
}
