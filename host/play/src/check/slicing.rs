//! Running one slice of the hosts, and refusing what several controllers would multiply.

use std::collections::BTreeSet;
use std::sync::Arc;

use wexec_inventory::{HostId, Slice};
use wexec_vars::Value;
use wexec_vars::yaml::Place;

use crate::engine::Engine;
use crate::model::{Error, Keyword, Play, Playbook, Spanned, Task};
use crate::variables::RunState;

impl RunState {
    /// Only the slice that has added a host knows of it, so that slice runs it.
    pub fn is_in_slice(&self, host: HostId, name: &str) -> bool {
        let slice = self.settings.slice;
        host.index() >= self.first_added || slice.is_none_or(|slice| slice.holds(name))
    }

    /// An error if `add_host`, run for the host `by`, could have a host run twice or never.
    pub fn check_addition(&self, by: HostId, name: &str) -> Result<(), String> {
        let Some(slice) = self.settings.slice else {
            return Ok(());
        };
        let is_only_adder = by.index() >= self.first_added || Slice::is_local(&self.name(by));
        match self.inventory().find(name) {
            Some(host) if !self.is_in_slice(host, name) => Err(format!(
                "add_host: {name} is in slice {}, which would not hear of this change; make it in the inventory",
                slice.of(name)
            )),
            None if !is_only_adder => Err(format!(
                "add_host: other slices could add and run {name} too; add new hosts in a play on localhost"
            )),
            _ => Ok(()),
        }
    }
}

impl Engine {
    /// An error lists what every slice would apply on its own, as far as that is known before the
    /// run. [`Engine::play`] checks this too, but only for its own playbook.
    pub fn check_slicing(&self, playbook: &Playbook) -> Result<(), Error> {
        let mut uses = Uses::default();
        for play in playbook.plays.iter().filter(|_| self.guards_slices()) {
            uses.in_play(play);
            uses.in_tasks(self, play, &self.known_tasks(play));
        }
        uses.refuse()
    }

    /// The same for the tasks that an include has just read.
    pub(crate) fn check_included(&self, play: &Play, tasks: &[Arc<Task>]) -> Result<(), Error> {
        let mut uses = Uses::default();
        uses.in_tasks(self, play, tasks);
        uses.refuse()
    }

    pub(crate) fn guards_slices(&self) -> bool {
        self.state.settings.slice.is_some() && !self.state.settings.per_slice
    }
}

/// What spans hosts, each with its place.
#[derive(Default)]
struct Uses(BTreeSet<String>);

impl Uses {
    fn in_play(&mut self, play: &Play) {
        for (name, given, idle) in [
            ("serial", &play.serial, ["0", "100%"]),
            (
                "max_fail_percentage",
                &play.max_fail_percentage,
                ["100", "100%"],
            ),
        ] {
            if let Some(given) = given
                && !idle.contains(&&*given.value.to_string())
            {
                self.note(name, given.place.as_ref());
            }
        }
    }

    fn in_tasks(&mut self, engine: &Engine, play: &Play, tasks: &[Arc<Task>]) {
        let settings = &engine.state.settings;
        let patterns = play.hosts.value.each();
        let is_local = (patterns.iter()).all(|name| name.as_str().is_some_and(Slice::is_local));
        let is_due =
            |task: &&Arc<Task>| task.keywords.is_handler || settings.selects(&task.scope.tags);
        for task in tasks.iter().filter(is_due) {
            for keyword in [Keyword::RunOnce, Keyword::Throttle, Keyword::AnyErrorsFatal] {
                // A template counts, since it may be true for a host of another slice.
                match innermost(task, keyword) {
                    Some(given) if given.value.to_bool() == Some(false) => {}
                    Some(given) => self.note(keyword.name(), given.place.as_ref()),
                    None if keyword == Keyword::AnyErrorsFatal => self.in_config(&settings.config),
                    None => {}
                }
            }
            if task.short_name() == "add_host" && !is_local {
                self.note("add_host", task.keywords.place.as_ref());
            }
        }
    }

    fn in_config(&mut self, config: &wexec_vars::Config) {
        if config.any_errors_fatal {
            let origin = config.any_errors_fatal_origin.as_deref();
            let origin = origin.unwrap_or("the configuration");
            self.0.insert(format!("`any_errors_fatal` from {origin}"));
        }
    }

    fn note(&mut self, name: &str, place: Option<&Place>) {
        let at = place.map(|place| format!(" at {}:{}", place.path().display(), place.line()));
        self.0.insert(format!("`{name}`{}", at.unwrap_or_default()));
    }

    fn refuse(self) -> Result<(), Error> {
        if self.0.is_empty() {
            Ok(())
        } else {
            Err(Error::SpansSlices(Vec::from_iter(self.0)))
        }
    }
}

fn innermost(task: &Task, keyword: Keyword) -> Option<&Spanned> {
    (task.scope.values_of(keyword)).find(|given| given.value != Value::Null)
}
