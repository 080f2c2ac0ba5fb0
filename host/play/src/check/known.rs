//! What is known of a task's variables before the run, given what the tasks before it may do.

use std::cell::Cell;
use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use wexec_client::manifest::PluginName;
use wexec_template::{Variable, Variables};
use wexec_vars::{Key, Value};

use crate::model::{Sets, Spanned, Task, words_in};
use crate::variables::{ReadTracker, TaskVars};

/// The beginnings of the names that `setup` gives its facts.
static FACT_PREFIXES: [&str; 6] = [
    "ansible_",
    "discovered_interpreter",
    "facter_",
    "gather_subset",
    "module_setup",
    "ohai_",
];

/// What the tasks so far may have changed.
#[derive(Default)]
pub(super) struct Changes {
    pub names: HashSet<Arc<str>>,
    /// Whether any variable that a fact outranks may have changed.
    facts: bool,
    pub groups: bool,
    /// Whether collections may have been installed.
    pub collections: bool,
    /// The names of files, without their folders, that may have been written.
    files: HashSet<String>,
    /// Whether the groups, or any variable that `set_fact` outranks, may have changed.
    pub everything: bool,
}

impl Changes {
    pub fn add(&mut self, task: &Task) {
        self.names.extend(task.keywords.register.clone());
        self.groups |= task.spec().changes_groups();
        self.everything |= task.may_be_meta(|it| it == crate::model::MetaAction::RefreshInventory);
        let line = task.arguments.get("cmd").or(task.arguments.get("argv"));
        let mut words = line.into_iter().flat_map(words_in);
        let paths = ["dest", "path"].map(|name| task.arguments.get(name).and_then(Value::as_str));
        let in_line = words
            .clone()
            .flat_map(|it| it.split([' ', '\n', '>', ';', '=', '\'', '"']));
        let paths = paths.into_iter().flatten().chain(in_line);
        let names = paths.filter_map(|path| path.rsplit('/').next());
        self.files.extend(names.map(str::to_owned));
        self.collections |= task.action_name.contains("ansible_galaxy")
            || words.any(|word| word.contains("ansible-galaxy"));
        self.facts |= task.action.may_return_facts();
        self.everything |= task.spec().sets == Sets::AnyVariable;
        if task.spec().sets == Sets::NamedVariables {
            let names = Vec::from_iter(task.arguments.named.keys().map(Key::to_string));
            let defaults = (task.scope.module_defaults.iter()).flat_map(|it| it.value.each());
            let is_own =
                |name: &Key| PluginName::new(&name.to_string()).short() == task.spec().name;
            self.everything |= !task.arguments.whole.is_empty()
                || names.iter().any(|name| name.contains("{{"))
                || (defaults.filter_map(Value::as_map)).any(|entries| entries.keys().any(is_own));
            self.names.extend(names.into_iter().map(Arc::from));
        }
    }

    /// Returns whether a file of the controller's may have other content by now. A target could
    /// have it under any path, so only names are compared.
    pub fn may_have_written(&self, file: &Path) -> bool {
        let name = file.file_name().and_then(|name| name.to_str());
        name.is_some_and(|name| self.files.contains(name))
    }

    /// Returns a tracker that notices when a template reads what has been set, or what may be a
    /// fact.
    pub fn tracker(&self) -> Arc<ReadTracker> {
        let prefixes: &[&str] = if self.facts { &[""] } else { &FACT_PREFIXES };
        Arc::new(ReadTracker::awaiting(self.names.clone(), prefixes))
    }

    /// Returns whether the variable will have the value that it has now.
    pub fn leaves_unchanged(&self, name: &str, variables: &TaskVars) -> bool {
        let is_of_run = name.starts_with("ansible_play_") || name.ends_with("role_names");
        match name {
            "hostvars" | "vars" | "play_hosts" | "ansible_delegated_vars" => false,
            "ansible_failed_task" | "ansible_failed_result" => false,
            "groups" | "group_names" => !self.groups && !self.everything,
            _ if is_of_run => false,
            _ if variables.outranks_set_facts(name) => true,
            _ if self.everything || self.names.contains(name) => false,
            _ if variables.outranks_facts(name) => true,
            _ => {
                !self.facts && !self.groups && !FACT_PREFIXES.iter().any(|it| name.starts_with(it))
            }
        }
    }
}

/// A task's variables, without those that may change before the task runs.
pub(super) struct Known<'a> {
    pub variables: &'a TaskVars,
    pub changes: &'a Changes,
    has_met_unknown: Cell<bool>,
}

impl<'a> Known<'a> {
    pub fn new(variables: &'a TaskVars, changes: &'a Changes) -> Known<'a> {
        Known {
            variables,
            changes,
            has_met_unknown: Cell::new(false),
        }
    }

    /// Returns the result of `work`, unless it has read anything that may change.
    pub fn sure<T>(&self, work: impl FnOnce(&dyn Variables) -> T) -> Option<T> {
        self.has_met_unknown.set(false);
        let result = work(self);
        (!self.has_met_unknown.get()).then_some(result)
    }

    pub fn render(&self, value: &Value) -> Option<Value> {
        let templar = &self.variables.state().templar;
        self.sure(|known| templar.render(value, known))?.ok()
    }

    pub fn holds(&self, condition: &Spanned) -> Option<bool> {
        let templar = &self.variables.state().templar;
        self.sure(|known| templar.holds(&condition.value, known))?
            .ok()
    }
}

impl Variables for Known<'_> {
    fn get(&self, name: &str) -> Option<Variable> {
        if self.changes.leaves_unchanged(name, self.variables) {
            return self.variables.get(name);
        }
        self.has_met_unknown.set(true);
        None
    }

    fn names(&self) -> Vec<Arc<str>> {
        self.has_met_unknown.set(true);
        Vec::new()
    }

    fn allows_volatile(&self) -> bool {
        self.has_met_unknown.set(true);
        false
    }
}
