//! Making, moving and removing names: folders and links.

use std::path::Path;

use rustix::fs::{FileType, Stat};
use rustix::io::Errno;

use super::{Difference, Files, Granted, Mutation, Need};
use crate::bindings::files::Attributes;
use crate::bindings::{ErrorKind, HostError, Result, denied};
use crate::disk::tree;
use crate::disk::walk::{is_same_file, kind_of, open_folder, require_regular};

impl Files<'_> {
    pub(super) fn create_folder(&mut self, path: &Path, wanted: &Attributes) -> Result<bool> {
        self.create_folders_on_the_way(path, wanted)?;
        let mut at = self.resolve(path, Need::Write, true)?;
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
        for mut folder in self.state.paths.take_missing_on_the_way(path) {
            self.create_parents(&mut folder, wanted)?;
            self.make_folder(&folder, wanted)?;
        }
        Ok(())
    }

    pub(super) fn create_parents(&mut self, at: &mut Granted, wanted: &Attributes) -> Result<()> {
        let mut parent = at.clone();
        parent.location.missing.clear();
        for name in at.missing.clone() {
            parent.location.name = name.clone();
            self.make_folder(&parent, wanted)?;
            if self.is_dry_run(at) {
                parent.location.missing.push(name);
            } else {
                parent.location = parent.child(&open_folder(&parent.folder, &name)?.into(), name);
            }
        }
        parent.location.name.clone_from(&at.name);
        *at = parent;
        Ok(())
    }

    pub(super) fn require_parents(&self, at: &Granted) -> Result<()> {
        let parent = at.parent_path();
        if at.missing.is_empty() || self.state.dry_run.has_created(&parent) {
            return Ok(());
        }
        let message = format!("the folder {} does not exist", parent.display());
        Err(HostError::new(ErrorKind::NotFound, message))
    }

    fn make_folder(&mut self, at: &Granted, wanted: &Attributes) -> Result<bool> {
        let difference = Difference::of("state", "absent", "directory");
        let applied = self.apply(at, Mutation::CreateFolder(wanted), difference)?;
        Ok(!applied.was_done_already)
    }

    pub(super) fn create_symlink(&mut self, text: &Path, path: &Path) -> Result<bool> {
        let at = self.resolve(path, Need::Write, false)?;
        let old = self.present(&at)?;
        let old_text = old.and_then(|_| at.link_text().ok());
        if old_text.as_deref().map(Path::as_os_str) == Some(text.as_os_str()) {
            return Ok(false);
        }
        self.permit_link(&at, text)?;
        self.require_room_for_link(&at, old.as_ref())?;
        let mut difference = Difference::of("state", state_of(old.as_ref()), "link");
        let [before, after] =
            [&old_text.unwrap_or_default(), text].map(|it| it.display().to_string());
        difference.compare("src", before, Some(after));
        self.apply(&at, Mutation::Symlink(text), difference)?;
        Ok(true)
    }

    pub(super) fn create_hard_link(&mut self, existing: &Path, path: &Path) -> Result<bool> {
        let at = self.resolve(path, Need::Write, false)?;
        let source = self.state.paths.resolve_link_source(existing)?;
        require_same_side(&source, &at)?;
        let old = self.present(&at)?;
        match self.present(&source)? {
            Some(file) if old.is_some_and(|old| is_same_file(&old, &file)) => return Ok(false),
            Some(file) => require_regular(&file)?,
            None if self.state.dry_run.has_created(&source.path()) => {}
            None => return Err(Errno::NOENT.into()),
        }
        self.require_room_for_link(&at, old.as_ref())?;
        let difference = Difference::of("state", state_of(old.as_ref()), "hard");
        self.apply(&at, Mutation::HardLink(&source), difference)?;
        Ok(true)
    }

    fn require_room_for_link(&self, at: &Granted, old: Option<&Stat>) -> Result<()> {
        if old.map(kind_of) == Some(FileType::Directory) {
            return Err(Errno::ISDIR.into());
        }
        self.require_parents(at)
    }

    pub(super) fn rename_path(&mut self, old: &Path, new: &Path) -> Result<bool> {
        let from = self.resolve(old, Need::Write, false)?;
        let to = self.resolve(new, Need::Write, false)?;
        require_same_side(&from, &to)?;
        let (from_path, moved) = (from.path(), self.present(&from)?);
        if moved.is_none() && !self.state.dry_run.has_created(&from_path) {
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

        let [before, after] = [from_path, to.path()].map(|path| path.display().to_string());
        let difference = Difference::of("path", &before, &after);
        self.apply(&to, Mutation::Rename(&from), difference)?;
        Ok(true)
    }

    /// Checks that a folder may be moved or removed, and notes that grants below it may be void.
    fn displace_folder(&mut self, at: &Granted) -> Result<()> {
        let path = at.path();
        if self.state.scratch.is_kept_below(&path) {
            let path = path.display();
            return Err(denied!("{path} holds wexec's own folder, which is in use"));
        }
        self.state.paths.has_displaced_folder |= !at.in_scratch;
        Ok(())
    }

    /// Checks each link that a rename would move, since it is a new link where it lands.
    fn permit_moved_links(&self, from: &Granted, to: &Granted) -> Result<()> {
        let from_path = from.path();
        tree::descend(from, 0, &mut |location, kind, _| {
            self.call.control.progress()?;
            if kind == FileType::Symlink {
                let (mut landing, path) = (to.clone(), location.path());
                for name in path.strip_prefix(&from_path).into_iter().flatten() {
                    let parent = std::mem::replace(&mut landing.location.name, name.to_owned());
                    landing.location.missing.push(parent);
                }
                self.permit_link(&landing, &location.link_text()?)?;
            }
            Ok(())
        })
    }

    pub(super) fn remove_path(&mut self, path: &Path, recursive: bool) -> Result<bool> {
        let at = match self.resolve(path, Need::Write, false) {
            Err(error) if error.is(ErrorKind::NotADirectory) => return Ok(false),
            other => other?,
        };
        let old = self.present(&at)?;
        let is_folder = old.as_ref().map(kind_of) == Some(FileType::Directory);
        if old.is_none() && !self.state.dry_run.has_created(&at.path()) {
            return Ok(false);
        }
        if at.name == "." {
            return Err(HostError::invalid("it is the root of the file system"));
        }
        if is_folder {
            self.displace_folder(&at)?;
        }
        let has_content =
            is_folder && tree::children(&at).is_ok_and(|mut children| children.next().is_some());
        let mutation = match (has_content, recursive) {
            (true, false) => return Err(Errno::NOTEMPTY.into()),
            (true, true) => Mutation::RemoveTree,
            (false, _) => Mutation::Remove(old.as_ref().map_or(FileType::Unknown, kind_of)),
        };

        let difference = Difference::of("state", state_of(old.as_ref()), "absent");
        self.apply(&at, mutation, difference)?;
        Ok(true)
    }
}

/// Refuses to join the scratch folder with the outside. A file that is in both could be changed
/// without a record.
fn require_same_side(a: &Granted, b: &Granted) -> Result<()> {
    if a.in_scratch == b.in_scratch {
        return Ok(());
    }
    let [a, b] = [a, b].map(|at| at.path().display().to_string());
    Err(denied!(
        "only one of {a} and {b} is in the scratch folder; copy the content instead"
    ))
}

fn state_of(stat: Option<&Stat>) -> &'static str {
    match stat.map(kind_of) {
        None => "absent",
        Some(FileType::Directory) => "directory",
        Some(FileType::Symlink) => "link",
        Some(_) => "file",
    }
}
