//! What /etc/shadow says of an account: the password and the dates.

use wexec_sdk::process::Command;
use wexec_sdk::{Result, bail, files, task};

use crate::args::{Args, UpdatePassword};
use crate::change;

const SECONDS_A_DAY: f64 = 86_400.0;
/// The number that chage takes for an empty field.
const NEVER: i64 = -1;
/// The length of a DES hash, the one kind that has no `$`.
const DES_LENGTH: usize = 13;

pub fn check_password(args: &Args) -> Result<()> {
    let password = args.password.as_deref().unwrap_or_default();
    if password.contains([':', '\n', '\r', '\0']) {
        bail!("`password` holds a colon or a line break, so it is no hash; use `password_hash`");
    }
    let bare = password.trim_start_matches(['!', '*']);
    if !bare.is_empty() && !bare.starts_with('$') && bare.len() != DES_LENGTH {
        task::warn("`password` does not look like a hash; use the `password_hash` filter");
    }
    Ok(())
}

pub fn update(args: &Args, is_new: bool) -> Result<bool> {
    let expiry = args.expires.map(|at| (at / SECONDS_A_DAY).floor() as i64);
    let ages = [
        ("-m", 3, args.password_expire_min),
        ("-M", 4, args.password_expire_max),
        ("-W", 5, args.password_expire_warn),
        ("-I", 6, args.password_expire_account_disable),
        ("-E", 7, expiry),
    ];
    let may_set = is_new || args.update_password == UpdatePassword::Always;
    let password = if may_set {
        args.password.as_deref()
    } else {
        None
    };
    // Only root may read the file.
    if password.is_none() && args.password_lock.is_none() && ages.iter().all(|a| a.2.is_none()) {
        return Ok(false);
    }
    let entry = entry(&args.name)?;

    let differing = ages.into_iter().filter_map(|(option, field, wanted)| {
        let current = entry.get(field).and_then(|days| days.parse().ok());
        let wanted = wanted?.max(NEVER);
        (wanted != current.unwrap_or(NEVER)).then(|| [option.to_owned(), wanted.to_string()])
    });
    let options: Vec<_> = differing.flatten().collect();
    let aged = !options.is_empty()
        && change(Command::new("chage").args(options).args(["--", &args.name]))?;
    let current = entry.get(1).map_or("", String::as_str);
    Ok(update_password(args, password, current, is_new)? || aged)
}

fn update_password(
    args: &Args,
    password: Option<&str>,
    current: &str,
    is_new: bool,
) -> Result<bool> {
    let is_locked = current.starts_with('!');
    let bare = current.trim_start_matches('!');
    // With no hash, the lock is all that stands between no login and login without a password.
    let differs = |new: &&str| match new.trim_start_matches('!') {
        _ if is_new => true,
        "" if bare.is_empty() => !new.is_empty() && !is_locked,
        hash => hash != bare,
    };
    if let Some(new) = password.filter(differs) {
        let locks = args.password_lock == Some(true) && !new.starts_with('!');
        let line = format!("{}:{}{new}\n", args.name, if locks { "!" } else { "" });
        return change(Command::new("chpasswd").arg("-e").stdin(line));
    }
    let option = match args.password_lock {
        Some(true) if !is_locked => "-L",
        Some(false) if is_locked && !bare.is_empty() => "-U",
        _ => return Ok(false),
    };
    change(Command::new("usermod").args([option, "--", &args.name]))
}

/// The fields of the user's line; none if there is no such line.
fn entry(name: &str) -> Result<Vec<String>> {
    let content = files::read("/etc/shadow")?;
    let text = String::from_utf8_lossy(&content);
    let line = text
        .lines()
        .find(|line| line.split(':').next() == Some(name));
    let fields = line.into_iter().flat_map(|line| line.split(':'));
    Ok(fields.map(str::to_owned).collect())
}
