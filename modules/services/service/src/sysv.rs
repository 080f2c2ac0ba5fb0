//! Scripts in `/etc/init.d`, and their links in the runlevels.

use systemd_units::State;
use wexec_sdk::process::{self, Command};
use wexec_sdk::{Outcome, Result, bail, files, task};

use crate::Args;

const STOPPED: [&str; 5] = [
    "stop",
    "inactive",
    "is dead",
    "dead but",
    "could not access pid file",
];

struct Script<'a> {
    name: &'a str,
    path: String,
    args: &'a Args,
}

pub fn apply(args: &Args) -> Result<Outcome> {
    let Some(name) = args.unit.checked_name()? else {
        bail!("give `name`, with `state` or `enabled`");
    };
    if name.contains('/') || name.starts_with(['-', '.']) {
        bail!("`name` must be the name of a script in /etc/init.d, not {name:?}");
    }
    let path = format!("/etc/init.d/{name}");
    // The script may be a link that leads out of the grant.
    if files::lstat(&path)?.is_none() {
        return systemd_units::missing(name);
    }
    let Some(words) = shlex::split(args.arguments.as_deref().unwrap_or_default()) else {
        bail!("`arguments` has a quotation that is not closed");
    };
    let script = Script { name, path, args };
    let mut changed = false;
    if let Some(enabled) = args.unit.enabled {
        changed |= script.set_enabled(enabled)?;
    }
    if let Some(state) = args.unit.state {
        changed |= script.set_state(state, &words)?;
    }
    let mut outcome = Outcome::new(changed).with("name", name);
    if let Some(enabled) = args.unit.enabled {
        outcome = outcome.with("enabled", enabled);
    }
    if let Some(state) = args.unit.state {
        outcome = outcome.with("state", state.afterwards());
    }
    Ok(outcome)
}

impl Script<'_> {
    /// Whether a runlevel has a link such as `S01name`, with this first letter.
    fn has_link(&self, letter: char) -> Result<bool> {
        for level in "S2345".chars() {
            let folder = format!("/etc/rc{level}.d");
            if !files::exists(&folder)? {
                continue;
            }
            let is_ours = |entry: &files::Entry| {
                let link = entry.name.to_string_lossy();
                link.starts_with(letter) && link.get(3..) == Some(self.name)
            };
            if files::read_dir(&folder)?.iter().any(is_ours) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn set_enabled(&self, wanted: bool) -> Result<bool> {
        let name = self.name;
        if files::exists("/etc/runlevels")? {
            bail!("`enabled` is not supported under OpenRC; run rc-update with `command`");
        }
        if self.has_link('S')? == wanted {
            return Ok(false);
        }
        if task::check_mode() {
            return Ok(true);
        }
        let (program, word) = if process::which("update-rc.d")?.is_some() {
            let word = if !wanted {
                "disable"
            } else if self.has_link('K')? {
                "enable"
            } else {
                "defaults"
            };
            ("update-rc.d", word)
        } else if process::which("chkconfig")?.is_some() {
            ("chkconfig", if wanted { "on" } else { "off" })
        } else {
            bail!("`enabled` needs update-rc.d or chkconfig, and neither is installed");
        };
        Command::new(program).args([name, word]).run()?;
        if self.has_link('S')? != wanted {
            bail!(
                "`{program} {name} {word}` had no effect; see Default-Start in {}",
                self.path
            );
        }
        Ok(true)
    }

    /// Returns whether the service runs, or `None` if its script cannot tell.
    fn is_running(&self) -> Result<Option<bool>> {
        if let Some(pattern) = &self.args.pattern {
            let listing = Command::new("ps").arg("auxww").run()?;
            // On a local run, the controller's own command line has the pattern.
            let is_service = |line: &str| line.contains(pattern) && !line.contains("pattern=");
            return Ok(Some(listing.stdout_text().lines().any(is_service)));
        }
        let status = Command::new(&self.path).arg("status").output()?;
        let said = (status.stdout_text() + status.stderr_text()).to_lowercase();
        let about = said.replace(&self.name.to_lowercase(), "");
        let has_any = |signs: &[&str]| signs.iter().any(|sign| about.contains(sign));
        // Some scripts always exit with 0. In a long answer, one word may be about something else.
        let says_stopped = has_any(&["not running", "is stopped"])
            || about.lines().count() == 1 && has_any(&STOPPED);
        Ok((!said.contains("usage:")).then_some(status.success() && !says_stopped))
    }

    fn set_state(&self, wanted: State, words: &[String]) -> Result<bool> {
        let is_running = self.is_running()?.unwrap_or_else(|| {
            task::warn(format!(
                "{} has no `status`, so this task always acts; give `pattern`",
                self.path
            ));
            wanted != State::Started
        });
        let Some(verb) = wanted.verb(is_running) else {
            return Ok(false);
        };
        if task::check_mode() {
            return Ok(true);
        }
        let tell = |verb| Command::new(&self.path).arg(verb).args(words).run();
        if wanted != State::Restarted {
            return tell(verb).map(|_| true);
        }
        // Stopping may fail for a service that is not running. Starting decides.
        Command::new(&self.path).arg("stop").args(words).output()?;
        if let Some(seconds) = self.args.sleep {
            // Time in a program does not count towards the call's deadline.
            Command::new("sleep").arg(seconds.to_string()).run()?;
        }
        tell("start")?;
        Ok(true)
    }
}
