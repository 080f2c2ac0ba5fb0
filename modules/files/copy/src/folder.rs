//! Copying a folder of the controller's.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use file_attributes::{Wanted, ends_in_slash, text, unless_private};
use wexec_sdk::files::{self, Kind, Metadata};
use wexec_sdk::transfer::Item;
use wexec_sdk::{Outcome, Result, bail, task};

use crate::{Job, Origin};

pub fn from_controller(job: &Job, src: &Path, items: &[Item]) -> Result<Outcome> {
    let top = destination(job, src)?;
    let follow_links = job.args.local_follow.unwrap_or(true);
    let (mut links, mut copies) = (BTreeMap::new(), Vec::new());
    for item in items {
        if item.name.ancestors().any(|above| links.contains_key(above)) {
            continue;
        }
        match &item.link {
            Some(target) if !follow_links || item.kind == Kind::Symlink => {
                links.insert(item.name.as_path(), target);
            }
            _ => copies.push(item),
        }
    }
    // Ansible heeds links at the destination only if the source holds no folder.
    let is_flat = copies.iter().all(|item| item.kind != Kind::Directory);
    let job = &Job {
        follow: job.follow && is_flat,
        ..job.clone()
    };
    let mut changed = !items.is_empty() && files::create_dir_all(&top, &job.folders.for_new_dir())?;
    if let [only] = copies[..]
        && is_flat
        && links.is_empty()
    {
        let (path, src) = (top.join(&only.name), src.join(&only.name));
        return job.put_and_report(Origin::Controller(only), &path, Some(&src), &only.sha1);
    }
    for item in copies {
        let path = top.join(&item.name);
        changed |= unless_private(match item.kind {
            Kind::Directory => folder(&path, &job.folders),
            _ => (job.put(Origin::Controller(item), &path))
                .map(|placed| placed.is_some_and(|placed| placed.changed())),
        })?;
    }
    for (name, target) in links {
        changed |= unless_private(link(job, target, &top.join(name), is_flat))?;
    }
    Ok(Outcome::new(changed)
        .with("dest", text(&job.args.dest.join("")))
        .with("src", text(src)))
}

/// The folder that gets the content of `src`.
pub fn destination(job: &Job, src: &Path) -> Result<PathBuf> {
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

fn folder(path: &Path, wanted: &Wanted) -> Result<bool> {
    match files::stat(path)? {
        Some(found) if found.is_dir() => wanted.apply(path, true, &found),
        Some(_) => bail!("{} is in the way of a folder", path.display()),
        None => {
            Ok(files::create_dir_all(path, &wanted.for_new_dir())? | wanted.finish(path, true)?)
        }
    }
}

/// Makes a link. With `follow`, the link's target gets the attributes.
fn link(job: &Job, target: &Path, path: &Path, follow: bool) -> Result<bool> {
    let old = files::lstat(path)?.filter(|old| !old.is_symlink());
    if old.is_some() && !job.args.force {
        return Ok(false);
    }
    if old.as_ref().is_some_and(Metadata::is_dir) {
        files::remove(path)?;
    }
    let changed = files::symlink(target, path)?;
    if job.wanted.is_empty() || changed && task::check_mode() {
        return Ok(changed);
    }
    // A link that loops leads nowhere. One to /dev/null masks a unit, and must not alter the device.
    let found = files::metadata(path, follow).ok().flatten();
    match found.filter(|found| matches!(found.kind, Kind::File | Kind::Directory | Kind::Symlink)) {
        Some(found) => Ok(job.wanted.apply(path, follow, &found)? || changed),
        None => Ok(changed),
    }
}
