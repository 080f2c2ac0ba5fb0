//! The Python plugins that a run brings along: settling their approval, and refusing the kinds that
//! wexec does not run.

use std::path::PathBuf;
use std::sync::Arc;

use wexec_client::manifest::PluginName;
use wexec_template::{PluginKind, Templar};
use wexec_vars::{FactCaching, Value};

use super::scan::Scan;
use super::{Checker, Finding, Topic};
use crate::model::{Error, Playbook, TaskError};
use crate::plugins::{Callbacks, VarsPlugins, has_vars_plugins};
use crate::python::PluginFile;

/// The kinds of plugin that wexec runs, and the fragments of their manuals, which hold options.
const KINDS: [&str; 9] = [
    "action",
    "cache",
    "callback",
    "doc_fragment",
    "filter",
    "inventory",
    "lookup",
    "test",
    "vars",
];

/// A plugin's kind, and its name as it was written.
pub(super) type Named = (&'static str, String);

impl Checker {
    /// Takes up the plugins of the playbooks and roles that have been read. It fails for one that
    /// Ansible runs unasked, and that wexec cannot run or that lacks approval.
    pub fn check_plugins(&self) -> Result<(), Error> {
        self.note_overrides();
        let found = refuse(&self.unsupported_plugins(&[]));
        found.map_err(|lines| Error::Unsupported(TaskError::unsupported(lines.join("\n"))))?;
        self.start_unasked().map_err(Error::Unsupported)
    }

    /// Fails as [`Checker::check_plugins`] does, and also if a template of these playbooks, or of
    /// the inventory, uses a name that a plugin takes over without approval.
    pub fn refuse_plugins(&self, playbooks: &[Playbook]) -> Result<(), Error> {
        let mut found = self.unsupported_plugins(playbooks);
        let overrides = self.note_overrides();
        let is_ready = |(kind, name): &Named| self.state.helper.is_ready(kind, name);
        let mut refusals = Vec::from_iter(self.start_unasked().err().map(|it| it.to_string()));
        if !overrides.iter().all(is_ready) {
            let plays = playbooks.iter().flat_map(|playbook| &playbook.plays);
            let mut used = Vec::from_iter(Scan::of(self, plays, true).plugins.into_keys());
            used.extend(self.lacking_in_variables());
            for (kind, name) in used {
                let short = PluginName::new(&name).without_legacy().to_owned();
                if overrides.contains(&(kind, short)) {
                    refusals.extend(
                        self.state
                            .helper
                            .require(kind, &name)
                            .err()
                            .map(|it| it.to_string()),
                    );
                }
            }
        }
        refusals.dedup();
        found.extend(refusals.into_iter().map(|message| finding(message, None)));
        refuse(&found).map_err(Error::Blocked)
    }

    /// Returns the plugins that Ansible would run though no task names them, and wexec does not.
    pub fn unsupported_plugins(&self, playbooks: &[Playbook]) -> Vec<Finding> {
        let config = &self.state.settings.config;
        let is_strategy = |name: &str| {
            let mut plays = playbooks.iter().flat_map(|playbook| &playbook.plays);
            plays.any(|play| match &play.strategy {
                Some(given) => given.value.has_template() || is(&given.value.to_string(), name),
                None => is(config.strategy.as_deref().unwrap_or("linear"), name),
            })
        };
        let runs = |plugin: &&PluginFile| match (&*plugin.kind, &*plugin.name) {
            ("action", "normal") | ("shell", "sh") => true,
            ("strategy", name @ ("linear" | "free" | "host_pinned")) => is_strategy(name),
            ("cache", "memory") => config.fact_caching == FactCaching::Memory,
            ("cache", "jsonfile") => config.fact_caching == FactCaching::JsonFile,
            _ => false,
        };
        let not_run = |PluginFile { kind, name, path }: &PluginFile| {
            let message = format!(
                "Ansible would run the {kind} plugin '{name}', and wexec does not: {}\n\
                 remove it if the run does not need it; or keep this play on Ansible, with wexec.core.run",
                path.display()
            );
            finding(message, Some(path.clone()))
        };
        let python = self.resolver.python();
        Vec::from_iter(python.plugins.iter().filter(runs).map(not_run))
    }

    /// Returns the folders of the repository's own plugins, whether or not a task is seen to use them.
    pub fn plugin_folders(&self) -> Vec<PathBuf> {
        let python = self.resolver.python();
        let folders = python
            .plugin_folders
            .iter()
            .filter(|it| KINDS.contains(&&*it.kind));
        folders.map(|folder| folder.path.clone()).collect()
    }

    /// Returns the vars, cache and callback plugins that a run would use.
    pub(super) fn unasked_plugins(&self) -> Vec<Named> {
        let (config, python) = (&self.state.settings.config, self.resolver.python());
        let mut all = Vec::new();
        if has_vars_plugins(&python, config) {
            all.extend(VarsPlugins::names(&python, config).map(|name| ("vars", name.clone())));
        }
        if let FactCaching::Plugin(name) = &config.fact_caching {
            all.push(("cache", name.clone()));
        }
        let callbacks = Callbacks::names(&self.state.helper, config).into_iter();
        all.extend(callbacks.map(|name| ("callback", name)));
        all
    }

    /// Makes sure of the cache plugin, and hands any new vars plugins to the inventory.
    fn start_unasked(&self) -> Result<(), TaskError> {
        let (config, helper) = (&self.state.settings.config, &self.state.helper);
        if let FactCaching::Plugin(name) = &config.fact_caching {
            helper.require("cache", name)?;
        }
        let python = self.resolver.python();
        let count = VarsPlugins::names(&python, config).count();
        if self.vars_plugins.get() != Some(count) && has_vars_plugins(&python, config) {
            let plugins = Arc::new(VarsPlugins::new(helper, config)?);
            self.state.inventory.write().set_vars_source(plugins);
        }
        self.vars_plugins.set(Some(count));
        Ok(())
    }

    /// Takes built-in names away where the repository has a plugin of that name. Returns those of
    /// filters, tests and lookups.
    pub(super) fn note_overrides(&self) -> Vec<Named> {
        let mut names = Vec::new();
        for PluginFile { kind, name, path } in &self.resolver.python().plugins {
            let in_templates = PluginKind::named(kind).filter(|_| Templar::has(kind, name));
            if in_templates.is_some() || matches!(&**kind, "connection" | "become") {
                self.state.templar.add_override(kind, name, path);
            }
            names.extend(in_templates.map(|kind| (kind.as_str(), name.clone())));
        }
        names
    }

    /// Returns the plugins that the inventory and the extra variables use, and that are not ready.
    fn lacking_in_variables(&self) -> Vec<Named> {
        let (templar, inventory) = (&self.state.templar, self.state.inventory());
        let mut lacking = std::collections::BTreeSet::new();
        let mut check = |value: &Value| {
            lacking.extend(
                templar
                    .check(value)
                    .into_iter()
                    .flatten()
                    .map(|it| (it.kind, it.name)),
            );
        };
        self.state.settings.extra_vars.values().for_each(&mut check);
        for host in inventory.hosts() {
            let names = inventory.var_names(host);
            (names.iter().filter_map(|name| inventory.var(host, name))).for_each(&mut check);
        }
        lacking.into_iter().collect()
    }
}

/// Returns whether a setting's word chooses the user's own plugin of this name.
fn is(written: &str, name: &str) -> bool {
    PluginName::new(written).without_legacy() == name
}

fn finding(message: String, plugin: Option<PathBuf>) -> Finding {
    Finding {
        topic: Topic::Other,
        message,
        place: None,
        plugin,
    }
}

fn refuse(found: &[Finding]) -> Result<(), Vec<String>> {
    if found.is_empty() {
        return Ok(());
    }
    Err(found.iter().map(|it| it.message.clone()).collect())
}
