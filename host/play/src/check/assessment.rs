//! Summing up a thorough scan: what would fail, how the tasks would run, and what needs approval.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use wexec_client::{ModuleError, Unsandboxed};

use super::plugins::Named;
use super::scan::Scan;
use super::{Checker, Finding, Topic};
use crate::model::Playbook;
use crate::resolve::Approvable;

/// Tasks as they are written: each counts once, however often it is reached.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct TaskCounts {
    /// The tasks that call a component or one of the engine's actions.
    pub sandboxed: usize,
    /// The tasks that call a Python module or plugin.
    pub python: usize,
    /// The tasks with a [`Finding`] in their module, keywords, arguments or template file.
    pub cannot_run: usize,
}

/// A module that is not built in, or a folder of plugins, and where it is used.
#[derive(Clone)]
pub struct Need {
    /// The name of the module or the folder.
    pub name: String,
    /// The digest of its code.
    pub digest: String,
    /// The code that is to be approved.
    pub code: Approvable,
    /// One for each task that calls the module, or each use of a plugin.
    pub places: Vec<(PathBuf, usize)>,
}

/// All that [`Checker::assess`] can tell.
#[derive(Clone, Default)]
pub struct Assessment {
    /// What would fail, sorted.
    pub findings: Vec<Finding>,
    /// How the tasks would run.
    pub tasks: TaskCounts,
    /// The modules and folders of plugins that need approval, sorted by name.
    pub needs: Vec<Need>,
    /// The includes and `action`s whose names are known only during a run.
    pub unfollowed: BTreeSet<(PathBuf, usize)>,
}

impl Checker {
    /// Returns all that is wrong in modules, templates, variables and includes, and how the tasks
    /// would run.
    pub fn assess(&self, playbooks: &[Playbook]) -> Assessment {
        self.state.helper.survey();
        let plays = playbooks.iter().flat_map(|playbook| &playbook.plays);
        let mut scan = Scan::of(self, plays, true);
        scan.inventory();
        for missing in playbooks
            .iter()
            .flat_map(|playbook| &playbook.missing_roles)
        {
            scan.note(Topic::Other, missing, None);
        }
        for plugin in self.unasked_plugins() {
            scan.plugins.entry(plugin).or_default();
        }
        let mut needs = BTreeMap::new();
        let mut add_need =
            |code: Approvable, places: &mut dyn Iterator<Item = (PathBuf, usize)>| {
                let need = Need::of(code);
                let need = needs
                    .entry((need.name.clone(), need.digest.clone()))
                    .or_insert(need);
                need.places.extend(places);
            };

        // Only now is every role known, any of which may hold the plugins of another.
        let (mut lacking, mut findings) = (BTreeSet::new(), BTreeSet::new());
        for (plugin, lines) in std::mem::take(&mut scan.plugins) {
            match self.code_for(&plugin) {
                Ok(all) => (all.into_iter())
                    .for_each(|it| add_need(Approvable::Python(it), &mut lines.iter().cloned())),
                // A run goes on without such a callback.
                Err(why) if plugin.0 == "callback" => {
                    self.warn(format!("a callback would be skipped: {why}"))
                }
                Err(why) => {
                    let lines = lines.iter().cloned().map(Some);
                    for place in lines.clone().chain((lines.len() == 0).then_some(None)) {
                        findings.insert(Finding {
                            topic: Topic::of(plugin.0),
                            message: self.mask(&why),
                            place,
                            plugin: self.state.helper.find(plugin.0, &plugin.1),
                        });
                    }
                    lacking.insert(plugin);
                }
            }
        }

        let mut tasks = TaskCounts::default();
        for ((path, line, _), seen) in std::mem::take(&mut scan.tasks) {
            let is_python = (seen.needs.values()).any(|code| matches!(code, Approvable::Python(_)));
            match seen.found.is_wrong || !seen.found.plugins.is_disjoint(&lacking) {
                true => tasks.cannot_run += 1,
                false if is_python || !seen.found.plugins.is_empty() => tasks.python += 1,
                false => tasks.sandboxed += 1,
            }
            for code in seen.needs.into_values() {
                add_need(code, &mut [(path.clone(), line)].into_iter());
            }
        }
        let unfollowed = std::mem::take(&mut scan.unfollowed);
        findings.extend(scan.into_findings());
        Assessment {
            tasks,
            needs: needs.into_values().collect(),
            unfollowed,
            findings: findings.into_iter().collect(),
        }
    }

    /// Returns a folder of plugins as it is approved.
    pub fn plugin_code(&self, folder: &std::path::Path) -> Result<Unsandboxed, ModuleError> {
        Ok(self.state.helper.code(folder)?.code.clone())
    }

    /// Returns all that must be approved to run a plugin, or why it cannot run even then.
    fn code_for(&self, (kind, name): &Named) -> Result<Vec<Unsandboxed>, String> {
        let python = self.resolver.python();
        let folders = self.state.helper.folders_for(kind, name);
        let folders = folders.ok_or_else(|| python.why_no_plugin(kind, name))?;
        let found = python.installation_for_plugins();
        found.map_err(|why| format!("the {kind} plugin '{name}' cannot run: {why}"))?;
        let all = folders
            .iter()
            .flat_map(|folder| python.with_dependencies(folder));
        all.map(|folder| self.plugin_code(&folder).map_err(|why| why.to_string()))
            .collect()
    }
}

impl Need {
    pub(super) fn of(code: Approvable) -> Need {
        let (name, digest) = match &code {
            Approvable::Component(module) => {
                (module.name().to_owned(), module.digest().to_string())
            }
            Approvable::Python(code) => (code.name.clone(), code.digest.to_string()),
            Approvable::BuiltIn => Default::default(),
        };
        Need {
            name,
            digest,
            code,
            places: Vec::new(),
        }
    }
}
