//! Running one slice of the hosts, and refusing what several controllers would multiply.

use std::collections::BTreeSet;
use std::sync::Arc;

use wexec_inventory::Slice;
use wexec_vars::Value;
use wexec_vars::yaml::Span;

use super::Checker;
use crate::load::Included;
use crate::model::{Error, Keyword, Play, Playbook, Sets, Task};

impl Checker {
    /// Fails with what every slice would apply on its own, as far as that is known before the run.
    /// [`Engine::play`](crate::Engine::play) checks this too, but only for its own playbook.
    pub fn check_slicing(&self, playbook: &Playbook) -> Result<(), Error> {
        let mut uses = Uses::default();
        if self.guards_slices() {
            for play in &playbook.plays {
                uses.in_play(play);
                uses.in_tasks(self, play, &self.known_tasks(play));
            }
        }
        uses.refuse()
    }

    /// Checks the plugins and, under `--slice`, the tasks that an include has just read.
    pub(crate) fn check_included(&self, play: &Play, included: &Included) -> Result<(), Error> {
        self.check_plugins()?;
        let mut uses = Uses::default();
        if self.guards_slices() {
            let tasks = included.contributions.with_tasks_of(&included.steps);
            uses.in_tasks(self, play, &tasks);
        }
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
        // The pattern has no `..`, so a new keyword of plays does not compile until it is listed here.
        let Play {
            serial,
            max_fail_percentage: max_failures,
            name: _,
            hosts: _,
            folder: _,
            vars: _,
            vars_files: _,
            prompts: _,
            gather_facts: _,
            setup: _,
            order: _,
            strategy: _,
            force_handlers: _,
            scope: _,
            sections: _,
            contributions: _,
        } = play;
        for (name, given, idle) in [
            ("serial", serial, ["0", "100%"]),
            ("max_fail_percentage", max_failures, ["100", "100%"]),
        ] {
            if let Some(given) = given
                && !idle.contains(&&*given.value.to_string())
            {
                self.note(name, given.place.as_ref());
            }
        }
    }

    fn in_tasks(&mut self, checker: &Checker, play: &Play, tasks: &[Arc<Task>]) {
        let settings = &checker.state.settings;
        let patterns = play.hosts.value.each();
        let is_local = (patterns.iter()).all(|name| name.as_str().is_some_and(Slice::is_local));
        let is_due =
            |task: &&Arc<Task>| task.keywords.is_handler || settings.selects(&task.scope.tags);
        for task in tasks.iter().filter(is_due) {
            for &(_, keyword) in Keyword::ALL.iter().filter(|(_, it)| !it.allows_slicing()) {
                // A template counts, since it may be true for a host of another slice.
                match (task.scope.values_of(keyword)).find(|given| given.value != Value::Null) {
                    Some(given) if given.value.to_bool() == Some(false) => {}
                    Some(given) => self.note(keyword.name(), given.place.as_ref()),
                    None if keyword == Keyword::AnyErrorsFatal => self.in_config(&settings.config),
                    None => {}
                }
            }
            if task.spec().sets == Sets::HostsAndGroups && !is_local {
                self.note(&task.spec().name, task.place());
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

    fn note(&mut self, name: &str, place: Option<&Span>) {
        let at = place.map(|place| format!(" at {}:{}", place.path().display(), place.line()));
        self.0.insert(format!("`{name}`{}", at.unwrap_or_default()));
    }

    fn refuse(self) -> Result<(), Error> {
        if self.0.is_empty() {
            return Ok(());
        }
        Err(Error::SpansSlices(Vec::from_iter(self.0)))
    }
}
