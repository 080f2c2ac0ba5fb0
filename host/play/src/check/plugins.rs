//! Refusing the Python plugins that Ansible would run. They are read, and never run.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use wexec_client::manifest::PluginName;
use wexec_template::Templar;
use wexec_vars::{Config, FactCaching, Value};

use super::scan::Scan;
use super::{Checker, Finding, Topic};
use crate::model::{Error, Playbook, TaskError};
use crate::python::PluginFile;

const MAX_REDIRECTS: usize = 8;

impl Checker {
    /// Fails if the playbooks and roles that have been read bring a plugin that Ansible runs unasked.
    /// From now on, a name that one of their plugins takes over fails where it is used.
    pub fn check_plugins(&self) -> Result<(), Error> {
        self.note_overrides();
        let found = refuse(&self.unasked_plugins(&[]));
        found.map_err(|lines| Error::Unsupported(TaskError::unsupported(lines.join("\n"))))
    }

    /// Fails as [`Checker::check_plugins`] does, and also if a template of these playbooks, or of
    /// the inventory, uses a name that a plugin takes over.
    pub fn refuse_plugins(&self, playbooks: &[Playbook]) -> Result<(), Error> {
        let files = self.note_overrides();
        let mut found = self.unasked_plugins(playbooks);
        if !files.is_empty() {
            let all =
                (playbooks.iter()).flat_map(|it| Scan::of(self, &it.plays, true).into_findings());
            found.extend(all.filter(|it| it.plugin.as_ref().is_some_and(|it| files.contains(it))));
            found.extend(self.override_in_variables());
        }
        refuse(&found).map_err(Error::Blocked)
    }

    /// Returns the plugins that Ansible would run though no task names them.
    pub fn unasked_plugins(&self, playbooks: &[Playbook]) -> Vec<Finding> {
        let config = &self.state.settings.config;
        let is_strategy = |name: &str| {
            let mut plays = playbooks.iter().flat_map(|playbook| &playbook.plays);
            plays.any(|play| match &play.strategy {
                Some(given) => given.value.has_template() || is(&given.value.to_string(), name),
                None => is(config.strategy.as_deref().unwrap_or("linear"), name),
            })
        };
        let runs = |plugin: &&PluginFile| match (&*plugin.kind, &*plugin.name) {
            ("vars", _) | ("action", "normal") | ("shell", "sh") => true,
            ("strategy", name @ ("linear" | "free" | "host_pinned")) => is_strategy(name),
            ("cache", "memory") => config.fact_caching == FactCaching::Memory,
            ("cache", "jsonfile") => config.fact_caching == FactCaching::JsonFile,
            _ => reads_sources(plugin, config),
        };
        let finding = |plugin: &PluginFile| Finding {
            topic: Topic::Other,
            message: not_run(plugin, "keep this play on Ansible, with wexec.core.run"),
            place: None,
            plugin: Some(plugin.path.clone()),
        };
        let python = self.resolver.python();
        Vec::from_iter(python.plugins.iter().filter(runs).map(finding))
    }

    /// Returns the files that take over a filter, test or lookup.
    fn note_overrides(&self) -> Vec<PathBuf> {
        let mut files = Vec::new();
        for PluginFile { kind, name, path } in &self.resolver.python().plugins {
            let is_in_templates = Templar::has(kind, name);
            if is_in_templates || matches!(&**kind, "connection" | "become") {
                self.state.templar.add_override(kind, name, path);
            }
            files.extend(is_in_templates.then(|| path.clone()));
        }
        files
    }

    /// Returns the first use of an overridden name in the inventory or the extra variables.
    fn override_in_variables(&self) -> Option<Finding> {
        let (templar, inventory) = (&self.state.templar, self.state.inventory());
        let check = |name: &dyn std::fmt::Display, value: &Value| {
            let mut lacking = templar.check(value).into_iter().flatten();
            let why = lacking.find_map(|it| templar.overridden(it.kind, &it.name))?;
            Some(Finding {
                topic: Topic::Other,
                message: format!("in the variable {name}, {why}"),
                place: None,
                plugin: None,
            })
        };
        let of_host = |host| {
            let mut names = inventory.var_names(host).into_iter();
            names.find_map(|name| check(&name, inventory.var(host, &name)?))
        };
        let mut extra = self.state.settings.extra_vars.iter();
        (extra.find_map(|(name, value)| check(name, value)))
            .or_else(|| inventory.hosts().find_map(of_host))
    }
}

/// Fails if Ansible would run a plugin to list the hosts, or their variables if those are wanted.
pub(crate) fn check_inventory_plugins(
    plugins: &[PluginFile],
    config: &Config,
    with_vars: bool,
) -> Result<(), Error> {
    let runs = |it: &&PluginFile| (with_vars && it.kind == "vars") || reads_sources(it, config);
    let Some(plugin) = plugins.iter().find(runs) else {
        return Ok(());
    };
    let why = not_run(plugin, "use ansible-inventory");
    Err(Error::Unsupported(TaskError::unsupported(why)))
}

/// Returns whether a setting's word chooses the user's own plugin of this name.
fn is(written: &str, name: &str) -> bool {
    PluginName::new(written).without_legacy() == name
}

fn reads_sources(plugin: &PluginFile, config: &Config) -> bool {
    let mut enabled = config.inventory_config.plugins.iter();
    plugin.kind == "inventory" && enabled.any(|it| is(it, &plugin.name))
}

fn not_run(PluginFile { kind, name, path }: &PluginFile, instead: &str) -> String {
    format!(
        "Ansible would run the {kind} plugin '{name}', and wexec does not: {}\n\
         remove it if the run does not need it; or {instead}",
        path.display()
    )
}

fn refuse(found: &[Finding]) -> Result<(), Vec<String>> {
    let line = |finding: &Finding| match &finding.place {
        Some((file, line)) => format!("{}\n  at {}:{line}", finding.message, file.display()),
        None => finding.message.clone(),
    };
    if found.is_empty() {
        return Ok(());
    }
    Err(found.iter().map(line).collect())
}

/// Finds the plugin behind a name that wexec lacks.
pub(super) struct Plugins<'a> {
    checker: &'a Checker,
    known: HashMap<(&'static str, String), Option<PathBuf>>,
}

impl<'a> Plugins<'a> {
    pub fn new(checker: &'a Checker) -> Plugins<'a> {
        checker.note_overrides();
        let known = HashMap::new();
        Plugins { checker, known }
    }

    /// Forgets what was found, since more roles may have been read.
    pub fn forget(&mut self) {
        self.known.clear();
    }

    /// Finds a plugin's file. `kind` is `action`, `filter`, `test` or `lookup`.
    pub fn find(&mut self, kind: &'static str, name: &str) -> Option<PathBuf> {
        let key = (kind, name.to_owned());
        if !self.known.contains_key(&key) {
            self.known.insert(key.clone(), self.search(kind, name));
        }
        self.known[&key].clone()
    }

    fn search(&self, kind: &str, name: &str) -> Option<PathBuf> {
        let short = PluginName::new(name).without_legacy();
        let is_it = |plugin: &&PluginFile| plugin.kind == kind && plugin.name == short;
        if let Some(own) = self.checker.resolver.python().plugins.iter().find(is_it) {
            return Some(own.path.clone());
        }
        let mut name = name.to_owned();
        for _ in 0..MAX_REDIRECTS {
            let short = name.rsplit('.').next()?;
            let folders = self.folders(kind, &name);
            let found = folders.iter().find_map(|folder| match kind {
                "filter" | "test" => file_that_lists(folder, short),
                _ => Some(folder.join(format!("{short}.py"))).filter(|path| path.is_file()),
            });
            // An action's redirects were followed when its module was looked for.
            if found.is_some() || kind == "action" {
                return found;
            }
            name = self.redirect(kind, &name)?;
        }
        None
    }

    fn folders(&self, kind: &str, name: &str) -> Vec<PathBuf> {
        if !(name.chars()).all(|c| c.is_alphanumeric() || "_.".contains(c)) {
            return Vec::new();
        }
        let places = &self.checker.resolver.python();
        match Vec::from_iter(PluginName::new(name).without_legacy().split('.'))[..] {
            [namespace, collection, ref below @ .., _] => {
                let collection = places.collection(&format!("{namespace}.{collection}"));
                let within = |it: PathBuf| it.join("plugins").join(kind).join(below.join("/"));
                Vec::from_iter(collection.map(within))
            }
            [_] => {
                let configured = self.checker.state.settings.config.plugin_folders.get(kind);
                (places.beside.iter())
                    .map(|folder| folder.join(format!("{kind}_plugins")))
                    .chain(configured.into_iter().flatten().cloned())
                    .collect()
            }
            _ => Vec::new(),
        }
    }

    fn redirect(&self, kind: &str, name: &str) -> Option<String> {
        let (collection, short) = name.rsplit_once('.').unwrap_or(("ansible.builtin", name));
        let runtime = self.checker.resolver.python().runtime(collection);
        let route = &runtime.ok()?["plugin_routing"][kind][short];
        route["redirect"].as_str().map(str::to_owned)
    }

    /// Returns what to say of a name that wexec lacks, and its file. `None` if no plugin can
    /// explain it.
    pub fn explain(&mut self, kind: &'static str, name: &str) -> Option<(String, Option<PathBuf>)> {
        let path = self.find(kind, name);
        if let Some(why) = self.checker.state.templar.overridden(kind, name) {
            return Some((why, path));
        }
        let what = match (&path, kind) {
            (Some(path), _) => {
                let path = path.display();
                format!("the {kind} '{name}' is a Python plugin, which wexec does not run: {path}")
            }
            // A plugin may work out its names when it runs.
            (None, "filter" | "test") => {
                let folders = (self.folders(kind, name).into_iter()).filter(|it| it.is_dir());
                let folders = Vec::from_iter(folders.map(|it| it.display().to_string()));
                let folders = Some(folders.join(", ")).filter(|all| !all.is_empty())?;
                format!(
                    "wexec has no {kind} named '{name}', and does not run the Python plugins in {folders}"
                )
            }
            (None, _) => return None,
        };
        let instead = match kind {
            "action" => "do its work with other tasks",
            "lookup" => "use another lookup, such as `pipe`, or a task on localhost",
            "test" => "write the condition with the built-in tests",
            _ => "use the built-in filters, or a task on localhost",
        };
        let or = "or keep this play on Ansible, with wexec.core.run";
        Some((format!("{what}\n{instead}; {or}"), path))
    }
}

/// Finds the file that provides a filter or test. One file may hold many, as the keys of a mapping.
fn file_that_lists(folder: &Path, name: &str) -> Option<PathBuf> {
    let files = folder.read_dir().ok()?.flatten().map(|entry| entry.path());
    let mut files = Vec::from_iter(files.filter(|path| path.extension() == Some("py".as_ref())));
    files.sort();
    let read = |path: &Path| {
        let bytes = std::fs::read(path).unwrap_or_default();
        String::from_utf8_lossy(&bytes).replace('"', "'")
    };
    let has = |path: &&PathBuf, key: &str| read(path).contains(key);
    let named = files
        .iter()
        .find(|path| path.file_stem() == Some(name.as_ref()));
    let keys = [
        format!("'{name}':"),
        format!("def {name}("),
        format!("{name}={name}"),
    ];
    let listing = || (keys.iter()).find_map(|key| files.iter().find(|path| has(path, key)));
    named.or_else(listing).cloned()
}
