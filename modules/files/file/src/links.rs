//! `state=link` and `state=hard`.

use std::path::Path;

use file_attributes::{describe, state_name, text};
use wexec_sdk::files::{self, Metadata};
use wexec_sdk::{Error, ErrorKind, Outcome, Result, bail, task};

use crate::Goal;

pub fn symbolic(
    goal: &Goal,
    current: Option<Metadata>,
    src: Option<&Path>,
    force: bool,
) -> Result<Outcome> {
    let path = &goal.path;
    let is_link = current.is_some_and(|found| found.is_symlink());
    let old = is_link.then(|| files::read_link(path)).transpose()?;
    let Some(target) = src.or(old.as_deref()) else {
        bail!("src is required for creating new symlinks");
    };
    if src.is_some() && !force && files::stat_link_target(target, path)?.is_none() {
        let sought = path.parent().unwrap_or(path).join(target);
        let why = format!(
            "src file does not exist, use 'force=yes' if you really want to create the link: {}",
            sought.display()
        );
        return Err(Error::new(why).with("src", text(target)));
    }
    if let Some(found) = current
        && !is_link
    {
        if !force {
            bail!(
                "refusing to convert from {} to symlink for {}",
                state_name(&found),
                path.display()
            );
        }
        if found.is_dir() && !files::read_dir(path)?.is_empty() {
            bail!(
                "the directory {} is not empty, refusing to convert it",
                path.display()
            );
        }
    }

    // As paths, `a/` and `a` would be equal.
    let differs = old
        .as_ref()
        .is_none_or(|old| old.as_os_str() != target.as_os_str());
    if differs {
        if current.is_some_and(|found| found.is_dir()) {
            files::remove(path)?;
            if task::check_mode() {
                return Ok(report(true, path, Some(target)));
            }
        }
        files::symlink(target, path)?;
    }
    finish(goal, differs, Some(target))
}

pub fn hard(
    mut goal: Goal,
    mut current: Option<Metadata>,
    src: Option<&Path>,
    force: bool,
) -> Result<Outcome> {
    let Some(src) = src else {
        if current.is_none_or(|found| state_name(&found) != "hard") {
            bail!("src is required for creating new hardlinks");
        }
        return finish(&goal, false, None);
    };
    if let Some(name) = src.file_name()
        && current.is_some_and(|found| found.is_dir())
    {
        goal.path.push(name);
        current = files::lstat(&goal.path)?;
    }
    let path = &goal.path;
    let failure = |why: &str| {
        Error::new(why)
            .with("dest", text(path))
            .with("src", text(src))
    };
    let source = files::stat(src)?.ok_or_else(|| failure("src does not exist"))?;

    // Another name of a symbolic link is, in effect, a link with the same text.
    if !goal.follow
        && current.is_none_or(|found| found.is_symlink() || force && !found.is_dir())
        && let Ok(link) = files::read_link(src)
    {
        return finish(&goal, files::symlink(link, path)?, Some(src));
    }
    let differs = match current {
        // Ansible is content with a symbolic link that has `src` as its text.
        Some(found) if found.is_symlink() => files::read_link(path)?.as_os_str() != src.as_os_str(),
        Some(found) => (found.device, found.inode) != (source.device, source.inode),
        None => true,
    };
    if differs {
        let is_in_the_way = |found: &Metadata| found.is_dir() || !(force || found.is_symlink());
        if let Some(found) = current.filter(is_in_the_way) {
            return Err(failure(&match state_name(&found) {
                "hard" => "Cannot link, different hard link exists at destination".to_owned(),
                state => format!("Cannot link, {state} exists at destination"),
            }));
        }
        match files::hard_link(src, path) {
            Err(error) if force && error.kind() == ErrorKind::AlreadyExists => {
                files::remove(path)?;
                if !task::check_mode() {
                    files::hard_link(src, path)?;
                }
            }
            linked => drop(linked?),
        }
    }
    finish(&goal, differs, Some(src))
}

/// Sets the attributes of a link that is in place.
fn finish(goal: &Goal, is_new: bool, src: Option<&Path>) -> Result<Outcome> {
    let path = &goal.path;
    if goal.is_empty() || (is_new && task::check_mode()) {
        return Ok(report(is_new, path, src));
    }
    Ok(match files::metadata(path, goal.follow)? {
        Some(found) => report(goal.apply(path, goal.follow, &found)? || is_new, path, src),
        None => report(is_new, path, src)
            .warn("the link leads nowhere, so no attributes were set; give follow=false to set the link's own"),
    })
}

fn report(changed: bool, path: &Path, src: Option<&Path>) -> Outcome {
    let outcome = Outcome::new(changed).with("dest", text(path));
    let outcome = outcome.with("src", src.map(text));
    match files::stat(path) {
        Ok(None) => outcome,
        _ => outcome.with_all(describe(path, false)),
    }
}
