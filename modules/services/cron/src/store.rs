//! Where a table is kept: in a file, or by the `crontab` program.

use std::path::{Path, PathBuf};

use wexec_sdk::files::{self, Replace, Time};
use wexec_sdk::process::Command;
use wexec_sdk::{Outcome, Result, bail, json, system, task};

pub enum Store<'a> {
    File(PathBuf),
    /// The crontab of another user, or else the login's own.
    Program(Option<&'a str>),
}

impl<'a> Store<'a> {
    pub fn new(file: Option<&str>, user: Option<&'a str>) -> Result<Store<'a>> {
        let Some(file) = file else {
            // Only root may name a user, even its own.
            let id = user
                .map(system::user_by_name)
                .transpose()?
                .flatten()
                .map(|user| user.id);
            let is_own = id == Some(system::whoami().user);
            return Ok(Store::Program(if is_own { None } else { user }));
        };
        let path = Path::new("/etc/cron.d").join(file);
        if path == Path::new("/etc/crontab") {
            bail!("/etc/crontab is the system's; give `cron_file` a name in /etc/cron.d");
        }
        let name = file.rsplit('/').next().unwrap_or(file);
        if !name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
        {
            task::warn(format!(
                "some crons skip a file named {name}; use only letters, digits, _ and -"
            ));
        }
        Ok(Store::File(path))
    }

    pub fn edit(
        &self,
        backup: bool,
        mut change: impl FnMut(&[u8]) -> Result<Vec<u8>>,
    ) -> Result<Outcome> {
        let mut outcome = Outcome::unchanged();
        let mut changed = |old: &[u8]| -> Result<Option<Vec<u8>>> {
            let mut new = change(old)?;
            outcome = Outcome::new(new != old);
            if new == old {
                return Ok(None);
            }
            // cron rejects a table whose last line has no ending.
            new.extend(
                new.last()
                    .is_some_and(|last| *last != b'\n')
                    .then_some(b'\n'),
            );
            if backup && !task::check_mode() {
                outcome = Outcome::new(true).with("backup_file", back_up(old)?);
            }
            Ok(Some(new))
        };
        match self {
            Store::File(path) => {
                let mut replace = Replace::new(path);
                if !files::exists(path)? {
                    // cron skips a file that others may write.
                    replace = replace.mode(0o644 & !files::umask());
                }
                let mut is_emptied = false;
                replace.edit(|old| {
                    let new = changed(old.unwrap_or_default())?;
                    is_emptied = new.as_ref().is_some_and(|new| new.trim_ascii().is_empty());
                    Ok(new)
                })?;
                if is_emptied && (task::check_mode() || files::read(path)?.trim_ascii().is_empty())
                {
                    files::remove(path)?;
                }
            }
            Store::Program(user) => {
                task::take_turn()?;
                let old = list(*user)?;
                let Some(new) = changed(&old)? else {
                    return Ok(outcome);
                };
                if task::diff_mode() {
                    let [before, after] = [&old, &new].map(|table| String::from_utf8_lossy(table));
                    outcome = outcome.with("diff", json!({"before": before, "after": after}));
                }
                if !task::check_mode() {
                    crontab(*user).arg("-").stdin(new).run()?;
                }
            }
        }
        Ok(outcome)
    }
}

fn crontab(user: Option<&str>) -> Command {
    let mut command = Command::new("crontab");
    command
        .locale("C")
        .args(user.iter().flat_map(|user| ["-u", user]));
    command
}

/// A table that cannot be read must not pass for an empty one, which would then replace it.
fn list(user: Option<&str>) -> Result<Vec<u8>> {
    if user.map(system::user_by_name).transpose()? == Some(None) {
        return Ok(Vec::new());
    }
    let output = crontab(user).arg("-l").output()?;
    let complaint = output.stderr_text();
    let has_none = ["no crontab for", "No such file"]
        .iter()
        .any(|words| complaint.contains(words));
    if !output.success() && !has_none {
        bail!("crontab cannot list the table: {}", complaint.trim());
    }
    Ok(output.stdout)
}

fn back_up(table: &[u8]) -> Result<String> {
    let Some(home) = system::var("HOME")? else {
        bail!("`backup` needs HOME to be set on the target");
    };
    let Time {
        seconds,
        nanoseconds,
    } = Time::now();
    let path = format!("{home}/.crontab-backups/{seconds}.{nanoseconds:09}");
    Replace::new(&path).mode(0o600).parents(true).write(table)?;
    Ok(path)
}
