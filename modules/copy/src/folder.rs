//! Copying a folder.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use file_attributes::{SET_GROUP_ID, Wanted, describe, ends_in_slash, text};
use wexec_sdk::files::{self, Kind, Metadata};
use wexec_sdk::transfer::Item;
use wexec_sdk::{Outcome, Result, bail};

use crate::{Job, Origin};

pub fn from_controller(job: &Job, src: &Path, items: &[Item]) -> Result<Outcome> {
    let top = destination(job, src)?;
    let mut changed = files::create_dir_all(&top, &job.folders.for_new_dir())?;
    let follow_links = job.args.local_follow.unwrap_or(true);
    let mut kept_links = BTreeSet::new();
    for item in items {
        if item
            .name
            .ancestors()
            .any(|above| kept_links.contains(above))
        {
            continue;
        }
        let path = top.join(&item.name);
        changed |= match &item.link {
            Some(target) if !follow_links || item.kind == Kind::Symlink => {
                kept_links.insert(item.name.as_path());
                link(job, target, &path)?
            }
            _ if item.kind == Kind::Directory => folder(&path, &job.folders, &job.folders)?,
            _ => file(job, Origin::Controller(item), &path, &job.wanted)?,
        };
    }
    Ok(Outcome::new(changed)
        .with("dest", text(&job.args.dest.join("")))
        .with("src", text(src)))
}

/// New copies keep their source's mode, and `mode` is for `dest` itself.
pub fn on_target(job: &Job, src: &Path, found: &Metadata) -> Result<Outcome> {
    let (top, dest) = (destination(job, src)?, &job.args.dest);
    let (from, to) = (files::canonicalize(src)?, files::canonicalize(&top)?);
    if to != from && to.starts_with(&from) {
        bail!("cannot copy the folder {} into itself", src.display());
    }
    let mut changed = top != *dest && files::create_dir_all(dest, &job.folders.for_new_dir())?;
    changed |= tree(job, src, found, &top, &mut Vec::new())?;
    if let Some(current) = files::stat(dest)? {
        changed |= job.wanted.apply(dest, true, &current)?;
    }
    let outcome = Outcome::new(changed)
        .with("dest", text(&top))
        .with("src", text(src));
    Ok(outcome.with_all(describe(&top, false)))
}

fn destination(job: &Job, src: &Path) -> Result<PathBuf> {
    if job
        .args
        .checksum
        .as_ref()
        .is_some_and(|checksum| !checksum.is_empty())
    {
        bail!(
            "`checksum` is for one file, but {} is a folder",
            src.display()
        );
    }
    let only_content = ends_in_slash(src) || src.as_os_str().as_encoded_bytes().ends_with(b"/.");
    Ok(match src.file_name() {
        Some(name) if !only_content => job.args.dest.join(name),
        _ => job.args.dest.clone(),
    })
}

fn tree(
    job: &Job,
    from: &Path,
    found: &Metadata,
    to: &Path,
    above: &mut Vec<(u64, u64)>,
) -> Result<bool> {
    if above.contains(&(found.device, found.inode)) {
        bail!(
            "the link {} leads to a folder above it; give local_follow=false",
            from.display()
        );
    }
    above.push((found.device, found.inode));
    let owned = job.wanted.with_mode(None);
    // A read-only folder gets its mode only once it is filled.
    let is_new = files::stat(to)?.is_none();
    let mut changed = folder(to, &owned, &owned)?;
    if is_new && let Some(made) = files::stat(to)? {
        // Until then it also hands down the group that it has inherited.
        let mode = found.mode | 0o700 | made.mode & SET_GROUP_ID;
        job.keeping(mode).apply(to, true, &made)?;
    }
    for entry in files::read_dir(from)? {
        let (from, to) = (from.join(&entry.name), to.join(&entry.name));
        let found = match entry.metadata.is_symlink() && job.args.local_follow == Some(true) {
            true => files::stat(&from)?.unwrap_or(entry.metadata),
            false => entry.metadata,
        };
        let origin = Origin::Target {
            path: &from,
            mode: found.mode,
        };
        changed |= match found.kind {
            Kind::Directory => tree(job, &from, &found, &to, above)?,
            Kind::Symlink => link(job, &files::read_link(&from)?, &to)?,
            _ if !is_new && files::lstat(&to)?.is_some() => file(job, origin, &to, &owned)?,
            _ => file(job, origin, &to, &job.keeping(found.mode))?,
        };
    }
    if is_new && let Some(made) = files::stat(to)? {
        let wanted = if job.folders.mode.is_some() {
            &job.folders
        } else {
            &job.keeping(found.mode)
        };
        wanted.apply(to, true, &made)?;
    }
    above.pop();
    Ok(changed)
}

fn folder(path: &Path, if_new: &Wanted, if_there: &Wanted) -> Result<bool> {
    match files::stat(path)? {
        Some(found) if found.is_dir() => if_there.apply(path, true, &found),
        Some(_) => bail!("{} is in the way of a folder", path.display()),
        None => {
            Ok(files::create_dir_all(path, &if_new.for_new_dir())? | if_new.finish(path, true)?)
        }
    }
}

fn file(job: &Job, origin: Origin, path: &Path, wanted: &Wanted) -> Result<bool> {
    Ok(job
        .put(origin, path, wanted)?
        .is_some_and(|placed| placed.changed()))
}

fn link(job: &Job, target: &Path, path: &Path) -> Result<bool> {
    if !job.args.force && files::lstat(path)?.is_some() {
        return Ok(false);
    }
    let changed = files::symlink(target, path)?;
    match files::lstat(path)?.filter(Metadata::is_symlink) {
        Some(found) => Ok(job.wanted.apply(path, false, &found)? || changed),
        None => Ok(changed),
    }
}
