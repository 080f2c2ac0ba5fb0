//! The home folder of an account that exists without one.

use std::path::Path;

use wexec_sdk::files::{self, Attributes, Replace};
use wexec_sdk::system::User;
use wexec_sdk::{Error, Result, task};

use crate::Args;

pub fn create(args: &Args, user: &User) -> Result<bool> {
    let home = args.home.as_ref().unwrap_or(&user.home);
    if !home.is_absolute() || files::lstat(home)?.is_some() {
        return Ok(false);
    }
    let mode = mode(args)?;
    if task::check_mode() {
        return Ok(true);
    }
    if let Some(parent) = home.parent() {
        files::create_dir_all(parent, &Attributes::default())?;
    }
    // The user gets the folder last, and so cannot plant links in it while it is filled.
    let private = Attributes {
        mode: Some(0o700),
        ..Attributes::default()
    };
    files::create_dir_all(home, &private)?;
    let skeleton = args.skeleton.as_deref().unwrap_or(Path::new("/etc/skel"));
    if files::stat(skeleton)?.is_some_and(|found| found.is_dir()) {
        copy_below(skeleton, home, user)?;
    }
    files::set_attributes(home, false, &owned_by(user, Some(mode)))?;
    Ok(true)
}

pub fn owned_by(user: &User, mode: Option<u32>) -> Attributes {
    Attributes {
        mode,
        owner: Some(user.id),
        group: Some(user.group),
        label: None,
    }
}

fn copy_below(from: &Path, to: &Path, user: &User) -> Result<()> {
    for entry in files::read_dir(from)? {
        let (from, to) = (from.join(&entry.name), to.join(&entry.name));
        let attributes = owned_by(user, Some(entry.metadata.mode));
        if entry.metadata.is_dir() {
            files::create_dir_all(&to, &attributes)?;
            copy_below(&from, &to, user)?;
        } else if entry.metadata.is_symlink() {
            files::symlink(files::read_link(&from)?, &to)?;
            files::set_attributes(&to, false, &owned_by(user, None))?;
        } else if entry.metadata.is_file() {
            Replace::new(&to).attributes(attributes).copy(&from)?;
        }
    }
    Ok(())
}

/// The mode that useradd would give.
fn mode(args: &Args) -> Result<u32> {
    let content = if files::exists("/etc/login.defs")? {
        files::read("/etc/login.defs")?
    } else {
        Vec::new()
    };
    let text = String::from_utf8_lossy(&content);
    let setting = |name: &str| {
        text.lines().rev().find_map(|line| {
            let mut words = line.split_whitespace();
            words.next().filter(|key| *key == name).and(words.next())
        })
    };
    let octal = |text: &str| {
        u32::from_str_radix(text, 8)
            .map_err(|_| Error::new(format!("a home's mode or umask must be octal, not {text}")))
    };
    let umask = args.umask.as_deref().or(setting("UMASK")).unwrap_or("022");
    match setting("HOME_MODE") {
        Some(mode) => octal(mode),
        None => Ok(0o777 & !octal(umask)?),
    }
}
