//! The package lists, and the downloaded packages.

use apt_system::command;
use wexec_sdk::files::{self, Time};
use wexec_sdk::{Outcome, Result, bail, task};

use crate::Args;

const LISTS: &str = "/var/lib/apt/lists";
const STAMP: &str = "/var/lib/apt/periodic/update-success-stamp";

pub struct Lists {
    pub is_updated: bool,
    /// The time at which the lists were fetched, in seconds since the epoch.
    pub time: i64,
}

impl Lists {
    /// The result for packages that the lists do not have.
    pub fn lack(&self, names: &[String]) -> Result<Outcome> {
        let lack = format!("No package matching '{}' is available", names.join("', '"));
        if task::check_mode() && self.is_updated {
            let warning = format!("{lack} yet; check mode does not update the cache");
            return Ok(Outcome::new(true).warn(warning));
        }
        bail!("{lack}");
    }
}

pub fn refresh(args: &Args) -> Result<Lists> {
    let before = fetched()?;
    let valid_for = i64::from(args.cache_valid_time);
    let is_due = match valid_for {
        0 => args.update_cache == Some(true),
        // Images are often made with the lists deleted, which leaves their folder looking new.
        _ => before.seconds + valid_for < Time::now().seconds || !holds(LISTS, "_")?,
    };
    if !is_due || task::check_mode() {
        return Ok(Lists {
            is_updated: is_due,
            time: before.seconds,
        });
    }
    args.retries.update_lists(args.lock_patience())?;
    let after = fetched()?;
    Ok(Lists {
        is_updated: after != before,
        time: after.seconds,
    })
}

fn fetched() -> Result<Time> {
    let found = files::stat(STAMP)?.or(files::stat(LISTS)?);
    let never = Time {
        seconds: 0,
        nanoseconds: 0,
    };
    Ok(found.map_or(never, |found| found.modified))
}

pub fn clean(args: &Args) -> Result<()> {
    if !task::check_mode() {
        args.finish("apt-get clean", command("apt-get").arg("clean"))?;
    }
    Ok(())
}

/// Whether the folder has a name with `part` in it.
fn holds(folder: &str, part: &str) -> Result<bool> {
    let has_part = |entry: &files::Entry| entry.name.to_string_lossy().contains(part);
    Ok(files::exists(folder)? && files::read_dir(folder)?.iter().any(has_part))
}
