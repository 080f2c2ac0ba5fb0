//! Bringing a systemd unit into line, for `systemd_service` and `service`.

mod properties;
mod systemctl;

use wexec_sdk::process::{self, Command};
use wexec_sdk::{Map, Outcome, Result, Value, bail, files, task};

use systemctl::Systemctl;

#[derive(wexec_sdk::Args)]
#[args(
    one_of = ["state", "enabled", "masked", "daemon_reload", "daemon_reexec"],
    required_if(name = "state", needs = ["name"]),
    required_if(name = "enabled", needs = ["name"]),
    required_if(name = "masked", needs = ["name"])
)]
pub struct UnitArgs {
    /// The service, or another unit with its suffix, such as `backup.timer`.
    #[arg(alias = ["service", "unit"])]
    pub name: Option<String>,
    /// `restarted` and `reloaded` always act, and start what is not running.
    pub state: Option<State>,
    /// Whether it starts at boot.
    pub enabled: Option<bool>,
    /// Whether systemd must refuse to start it.
    masked: Option<bool>,
    /// Have systemd read its unit files again, before anything else.
    #[arg(alias = "daemon-reload")]
    daemon_reload: bool,
    /// Have systemd execute itself again, before anything else.
    #[arg(alias = "daemon-reexec")]
    daemon_reexec: bool,
    /// Replace links that are in the way of enabling or masking.
    force: bool,
    /// Queue the start or stop, and do not wait for it.
    no_block: bool,
    /// Whose units: the system's, this user's, or the defaults of all users.
    #[arg(default = "system")]
    scope: Scope,
}

#[derive(wexec_sdk::Args, Clone, Copy, PartialEq)]
pub enum State {
    Reloaded,
    Restarted,
    Started,
    Stopped,
}

#[derive(wexec_sdk::Args, Clone, Copy, PartialEq)]
enum Scope {
    System,
    User,
    Global,
}

impl State {
    /// Returns the command to give a service, if it needs one.
    pub fn verb(self, is_running: bool) -> Option<&'static str> {
        match (self, is_running) {
            (State::Started, true) | (State::Stopped, false) => None,
            (State::Stopped, true) => Some("stop"),
            (_, false) => Some("start"),
            (State::Restarted, true) => Some("restart"),
            (State::Reloaded, true) => Some("reload"),
        }
    }

    /// The result's `state`.
    pub fn afterwards(self) -> &'static str {
        match self {
            State::Stopped => "stopped",
            _ => "started",
        }
    }
}

/// Whether systemd is the running init. Needs `read = ["/run/systemd/system"]`.
pub fn is_running() -> Result<bool> {
    files::exists("/run/systemd/system")
}

/// Whether a tool such as `hostnamectl` reaches its service. Without D-Bus it does not.
pub fn answers(tool: &str) -> Result<bool> {
    Ok(is_running()?
        && process::which(tool)?.is_some()
        && Command::new(tool).arg("status").output()?.success())
}

/// Roles look for these words in `msg`.
pub fn missing<T>(name: &str) -> Result<T> {
    bail!("Could not find the requested service {name}: host")
}

impl UnitArgs {
    /// The name, unless systemctl would take it for a pattern.
    pub fn checked_name(&self) -> Result<Option<&str>> {
        match self.name.as_deref() {
            Some(name) if name.is_empty() || name.contains(['*', '?', '[']) => {
                bail!("`name` must be one service, without wildcards, not {name:?}")
            }
            name => Ok(name),
        }
    }

    /// A parameter that was given and that only systemd can honour.
    pub fn needs_systemd(&self) -> Option<&'static str> {
        let given = [
            ("masked", self.masked.is_some()),
            ("daemon_reload", self.daemon_reload),
            ("daemon_reexec", self.daemon_reexec),
            ("force", self.force),
            ("no_block", self.no_block),
            ("scope", self.scope != Scope::System),
        ];
        given.iter().find(|(_, is)| *is).map(|(name, _)| *name)
    }

    pub fn apply(&self) -> Result<Outcome> {
        let name = self.checked_name()?;
        let systemctl = Systemctl::new(self)?;
        for (verb, is_wanted) in [
            ("daemon-reload", self.daemon_reload),
            ("daemon-reexec", self.daemon_reexec),
        ] {
            if is_wanted {
                systemctl.change(verb, None)?;
            }
        }
        let mut keys = Map::new();
        keys.insert("name".into(), name.into());
        keys.insert("status".into(), Map::new().into());
        let changed = match name {
            Some(name) => self.converge(&Unit::find(&systemctl, name)?, &mut keys)?,
            None => false,
        };
        Ok(Outcome::new(changed).with_all(keys))
    }

    fn converge(&self, unit: &Unit, keys: &mut Map) -> Result<bool> {
        keys.insert("status".into(), unit.properties.clone().into());
        let mut changed = false;
        if self.masked == Some(false) {
            changed |= unit.set_masked(false)?;
        }
        if (self.enabled.is_some() || self.state.is_some()) && !unit.exists()? {
            return missing(unit.name);
        }
        if let Some(enabled) = self.enabled {
            changed |= unit.set_enabled(enabled)?;
            keys.insert("enabled".into(), enabled.into());
        }
        if self.masked == Some(true) {
            changed |= unit.set_masked(true)?;
        }
        if let Some(state) = self.state {
            changed |= unit.set_state(state)?;
            keys.insert("state".into(), state.afterwards().into());
        }
        Ok(changed)
    }
}

struct Unit<'a> {
    systemctl: &'a Systemctl,
    name: &'a str,
    /// The unit's properties, which are empty if no manager answered.
    properties: Map,
    /// Why none answered, unless it is in a chroot and none is meant to.
    failure: Option<String>,
}

impl<'a> Unit<'a> {
    fn find(systemctl: &'a Systemctl, name: &'a str) -> Result<Unit<'a>> {
        let shown = systemctl.ask("show", name)?;
        Ok(Unit {
            systemctl,
            name,
            properties: properties::parse(&shown.stdout_text()),
            failure: (!shown.success()).then(|| shown.stderr_text().trim().to_owned()),
        })
    }

    fn property(&self, name: &str) -> Option<&str> {
        self.properties.get(name).and_then(Value::as_str)
    }

    /// systemctl enables a unit only by its own name, not by an alias.
    fn id(&self) -> &str {
        self.property("Id").unwrap_or(self.name)
    }

    fn file_state(&self, name: &str) -> Result<String> {
        let answer = self.systemctl.ask("is-enabled", name)?;
        let text = answer.stdout_text();
        Ok(text.lines().last().unwrap_or_default().trim().to_owned())
    }

    fn exists(&self) -> Result<bool> {
        let is_loaded = self.property("LoadState").is_some_and(|s| s != "not-found");
        Ok(is_loaded || !matches!(&*self.file_state(self.name)?, "" | "not-found"))
    }

    fn set_masked(&self, wanted: bool) -> Result<bool> {
        let differs = (self.file_state(self.name)? == "masked") != wanted;
        if differs {
            let verb = if wanted { "mask" } else { "unmask" };
            self.systemctl.change(verb, Some(self.name))?;
        }
        Ok(differs)
    }

    fn set_enabled(&self, wanted: bool) -> Result<bool> {
        let verb = if wanted { "enable" } else { "disable" };
        let change = || self.systemctl.change(verb, Some(self.id()));
        match &*self.file_state(self.id())? {
            // These have no links to make or remove.
            "static" | "generated" | "transient" => Ok(false),
            // Whether these have all their links shows only by trying.
            "indirect" | "alias" => Ok(change()?.map_or(wanted, |said| said.contains("/systemd/"))),
            state if (state == "enabled") == wanted => Ok(false),
            _ => change().map(|_| true),
        }
    }

    fn set_state(&self, wanted: State) -> Result<bool> {
        let name = self.name;
        if let Some(why) = &self.failure {
            bail!("Service is in unknown state: systemctl cannot show {name}: {why}");
        }
        let is_running = match self.property("ActiveState") {
            Some("active" | "activating" | "reloading" | "refreshing") => true,
            Some("deactivating") => wanted == State::Stopped,
            Some(_) => false,
            None => {
                task::warn(format!(
                    "this is a chroot or systemd is offline, so {name} is not started or stopped"
                ));
                return Ok(false);
            }
        };
        let verb = wanted.verb(is_running);
        if let Some(verb) = verb {
            self.systemctl.change(verb, Some(name))?;
        }
        Ok(verb.is_some())
    }
}
