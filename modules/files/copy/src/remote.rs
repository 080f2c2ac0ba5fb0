//! Copying with `remote_src`, where a copy takes after its source.

use std::path::Path;

use file_attributes::{Mode, SET_GROUP_ID, describe, ends_in_slash, text};
use wexec_sdk::files::{self, Algorithm, Attributes, Kind, Metadata};
use wexec_sdk::{ErrorKind, Outcome, Result, bail, system, task};

use crate::Job;

/// Returns the attributes for the copy of one file. As in Ansible, one that replaces another gets
/// the mode of its source and the owner of a new file.
pub fn attributes(
    job: &Job,
    path: &Path,
    follow: bool,
    source: &Metadata,
    checksum: &str,
) -> Result<Attributes> {
    let is_same = || files::digest(path, Algorithm::Sha1).is_ok_and(|old| old == checksum);
    let is_replaced = files::metadata(path, follow)?
        .is_some_and(|old| !(old.is_file() && old.size == source.size && is_same()));
    if !is_replaced {
        return job.wanted.for_file(path, follow);
    }
    let me = system::whoami();
    // Overwriting another user's file in place cannot give it a new owner or mode.
    if job.args.file.unsafe_writes && me.effective_user != 0 {
        return job.wanted.for_file(path, follow);
    }
    let real = follow.then(|| files::canonicalize(path)).transpose()?;
    let above = real.as_deref().and_then(Path::parent);
    // The folder lies outside `dest`, so only the `link` grant can look at it.
    let folder = files::stat_link_target(above.unwrap_or(".".as_ref()), path)?;
    let handed_down = folder.filter(|folder| folder.mode & SET_GROUP_ID != 0);
    Ok(job.wanted.for_copy_of(&Metadata {
        owner: me.effective_user,
        group: handed_down.map_or(me.effective_group, |folder| folder.group),
        ..*source
    }))
}

pub fn keep_times(path: &Path, follow: bool, source: &Metadata) -> Result<()> {
    if task::check_mode() {
        return Ok(());
    }
    match files::set_times(path, follow, Some(source.accessed), Some(source.modified)) {
        // Only its owner may set the times of a file that was overwritten in place.
        Err(error) if error.kind() == ErrorKind::Permission => Ok(()),
        other => other.map(drop),
    }
}

/// `owner` and `group` are for all that is in the folder, and `mode` is for the folder alone.
pub fn folder(job: &Job, src: &Path, found: &Metadata) -> Result<Outcome> {
    let (top, dest) = (crate::folder::destination(job, src)?, &job.args.dest);
    let named = match (job.dest_is_folder()?, top == *dest) {
        (true, true) => dest.join(""),
        (true, false) => top.clone(),
        (false, _) => dest.clone(),
    };
    let outcome = |changed| {
        Outcome::new(changed)
            .with("dest", text(&named))
            .with("src", text(src))
            .with_all(describe(&named, false))
    };
    if !job.args.force && files::exists(&named)? {
        return Ok(outcome(false));
    }
    let copy = Tree {
        job,
        follows_links: job.args.local_follow == Some(true),
    };
    copy.check(src, found, &mut Vec::new())?;
    refuse_copy_into_itself(src, &top)?;

    let mut changed = if ends_in_slash(dest) {
        files::create_dir_all(dest, &job.folders.for_new_dir())?
    } else {
        top != *dest && files::create_dir_all(dest, &Attributes::default())?
    };
    changed |= copy.folder(src, found, &top)?;
    changed |= give_away(job, &top)?;
    if let Some(current) = files::stat(&named)? {
        let mut wanted = job.wanted.clone();
        if job.preserve_mode {
            wanted.mode = Some(Mode::Exact(found.mode));
        }
        changed |= wanted.apply(&named, true, &current)?;
    }
    Ok(outcome(changed))
}

fn refuse_copy_into_itself(src: &Path, top: &Path) -> Result<()> {
    let from = files::canonicalize(src)?;
    // A path through a missing folder and `..` leads nowhere yet.
    if files::canonicalize(top).is_ok_and(|to| to != from && to.starts_with(&from)) {
        bail!("cannot copy the folder {} into itself", src.display());
    }
    Ok(())
}

/// Gives `owner` and `group` to a folder and all below it, following no link.
fn give_away(job: &Job, top: &Path) -> Result<bool> {
    let owners = job.wanted.only_owners();
    let found = if owners.is_empty() {
        None
    } else {
        files::stat(top)?
    };
    let (mut changed, mut pending) = (false, Vec::from_iter(found.map(|it| (top.to_owned(), it))));
    while let Some((path, found)) = pending.pop() {
        changed |= owners.apply(&path, path == top, &found)?;
        if found.is_dir() {
            let entries = files::read_dir(&path)?.into_iter();
            pending.extend(entries.map(|entry| (path.join(entry.name), entry.metadata)));
        }
    }
    Ok(changed)
}

struct Tree<'a> {
    job: &'a Job<'a>,
    follows_links: bool,
}

impl Tree<'_> {
    /// The entries of a source folder, each as it is to be copied.
    fn entries(&self, folder: &Path) -> Result<Vec<files::Entry>> {
        let mut entries = files::read_dir(folder)?;
        for entry in &mut entries {
            if self.follows_links && entry.metadata.is_symlink() {
                entry.metadata = copyable(&folder.join(&entry.name)).unwrap_or(entry.metadata);
            }
        }
        Ok(entries)
    }

    /// Refuses what cannot be copied, before anything is.
    fn check(&self, path: &Path, found: &Metadata, above: &mut Vec<(u64, u64)>) -> Result<()> {
        match found.kind {
            Kind::File | Kind::Symlink => return Ok(()),
            Kind::Directory if above.contains(&(found.device, found.inode)) => bail!(
                "the link {} leads to a folder above it; give local_follow=false",
                path.display()
            ),
            Kind::Directory => {}
            _ => bail!(
                "cannot copy {}: it is a FIFO, a socket or a device, not a regular file",
                path.display()
            ),
        }
        above.push((found.device, found.inode));
        for entry in self.entries(path)? {
            self.check(&path.join(entry.name), &entry.metadata, above)?;
        }
        above.pop();
        Ok(())
    }

    /// A new folder is a faithful copy, times included. One that exists is merged into.
    fn folder(&self, from: &Path, found: &Metadata, to: &Path) -> Result<bool> {
        let is_new = files::create_dir_all(to, &Attributes::default())?;
        // A read-only folder gets its mode only once it is filled.
        if is_new && let Some(made) = files::stat(to)? {
            // Until then it also hands down the group that it has inherited.
            set_mode(to, found.mode | 0o700 | made.mode & SET_GROUP_ID)?;
        }
        let mut changed = is_new;
        for entry in self.entries(from)? {
            let (from, to) = (from.join(&entry.name), to.join(&entry.name));
            let old = if is_new { None } else { files::lstat(&to)? };
            changed |= match old {
                Some(old) => self.merge(&from, &entry.metadata, &to, &old)?,
                None => self.create(&from, &entry.metadata, &to)?,
            };
            if is_new && !entry.metadata.is_dir() {
                keep_times(&to, false, &entry.metadata)?;
            }
        }
        if is_new {
            let given = self.job.folders.for_new_dir().mode;
            set_mode(to, given.unwrap_or(found.mode))?;
            keep_times(to, true, found)?;
        }
        Ok(changed)
    }

    fn create(&self, from: &Path, found: &Metadata, to: &Path) -> Result<bool> {
        match found.kind {
            Kind::Directory => self.folder(from, found, to),
            Kind::Symlink => files::symlink(files::read_link(from)?, to),
            _ => Ok(self.job.replace(to).mode(found.mode).copy(from)?.changed()),
        }
    }

    /// Links are followed on both sides, unless both are links.
    fn merge(&self, from: &Path, found: &Metadata, to: &Path, old: &Metadata) -> Result<bool> {
        if found.is_symlink() && old.is_symlink() {
            return self.create(from, found, to);
        }
        match (copyable(from), copyable(to)) {
            (Some(found), Some(old)) if found.is_dir() && old.is_dir() => {
                self.folder(from, &found, to)
            }
            (Some(found), Some(old)) if found.is_file() && old.is_file() => {
                let digest = |path| files::digest(path, Algorithm::Sha1).ok();
                let is_same = found.size == old.size && digest(from) == digest(to);
                Ok(!is_same && self.create(from, &found, to)?)
            }
            _ => {
                let (from, to) = (from.display(), to.display());
                task::warn(format!("{to} stays, since it is not of the kind of {from}"));
                Ok(false)
            }
        }
    }
}

/// The file or folder that a path leads to, if any.
fn copyable(path: &Path) -> Option<Metadata> {
    (files::stat(path).ok()?).filter(|found| found.is_file() || found.is_dir())
}

fn set_mode(path: &Path, mode: u32) -> Result<bool> {
    let attributes = Attributes {
        mode: Some(mode),
        ..Attributes::default()
    };
    files::set_attributes(path, true, &attributes)
}
