//! The variables of one task on one host, in Ansible's order of precedence.
//!
//! Nothing is merged for a task. Each name is looked for, layer by layer, when a template reads it.

use std::path::PathBuf;
use std::sync::Arc;

use indexmap::IndexSet;
use wexec_inventory::HostId;
use wexec_template::{Variable, Variables};
use wexec_vars::{Key, Map, Value};

use super::magic::MAGIC_NAMES;
use super::play::PlayVars;
use super::precedence::{ABOVE_FACTS, BELOW_FACTS, FACTS};
use super::state::{Preview, RunState};
use super::tracker::ReadTracker;
use crate::model::*;

/// The variables of one task on one host. They are cheap to clone.
#[derive(Clone)]
pub(crate) struct TaskVars {
    pub(super) state: Arc<RunState>,
    pub play: Option<Arc<PlayVars>>,
    /// The play's `vars_files`, which can differ by host.
    pub files: Arc<[Arc<Map>]>,
    pub scope: Option<Arc<Scope>>,
    /// The host, which is `None` also for a delegate that is not in the inventory.
    pub host: Option<HostId>,
    pub name: Option<Arc<str>>,
    /// The loop's variables, and the result while it is being judged.
    pub locals: Arc<Map>,
    pub(super) preview: Option<Arc<Preview>>,
    /// Whether a fact counts only where nothing else is set, so that no target can change a route.
    distrusts_facts: bool,
    tracker: Option<Arc<ReadTracker>>,
    wants_hints: bool,
}

pub(super) fn into_value(variable: Variable) -> Value {
    let (Variable::Written(value) | Variable::Data(value)) = variable;
    value
}

impl TaskVars {
    pub fn of_run(state: &Arc<RunState>) -> TaskVars {
        TaskVars {
            state: state.clone(),
            play: None,
            files: Arc::default(),
            scope: None,
            host: None,
            name: None,
            locals: Arc::default(),
            preview: None,
            distrusts_facts: false,
            tracker: None,
            wants_hints: true,
        }
    }

    pub fn for_host(self, host: HostId) -> TaskVars {
        TaskVars {
            host: Some(host),
            name: Some(self.state.name(host)),
            preview: None,
            ..self
        }
    }

    /// Returns the same task's variables on another host, which need not be in the inventory.
    pub fn for_name(&self, name: &str) -> TaskVars {
        let is_controller = matches!(name, "127.0.0.1" | "::1");
        let inventory = self.state.inventory();
        let listed = inventory.find(name);
        match listed.or_else(|| is_controller.then(|| inventory.find("localhost"))?) {
            Some(host) => self.clone().for_host(host),
            None => TaskVars {
                host: None,
                name: Some(name.into()),
                preview: None,
                ..self.clone()
            },
        }
    }

    /// Returns the variables of the host that `delegate_to` names, if it names one.
    pub fn delegate(&self) -> Result<Option<TaskVars>> {
        let name = self.text(Keyword::DelegateTo)?;
        let given = (self.scope.as_ref()).and_then(|scope| scope.innermost(Keyword::DelegateTo));
        if let (None, Some(given)) = (&name, given)
            && given.value.has_template()
            && self.render(given)? != Value::Omit
        {
            let why = "delegate_to names no host; for the task's own, let it give `omit`";
            return Err(TaskError::new(why).at(given.place.as_ref()));
        }
        let Some(name) = name else { return Ok(None) };
        let mut delegate = self.for_name(&name);
        if let Some(own) = &self.name {
            delegate.set_local("inventory_hostname", own.clone().into());
        }
        if delegate.host.is_none() {
            let mut inventory = self.state.inventory.write();
            (inventory.load_host_vars(&name, &self.state.loader)).map_err(TaskError::caused_by)?;
        }
        Ok(Some(delegate))
    }

    pub fn in_scope(self, scope: &Arc<Scope>) -> TaskVars {
        TaskVars {
            scope: Some(scope.clone()),
            ..self
        }
    }

    /// Returns the same variables for rendering ahead of time, with `tracker` watching what is
    /// read.
    pub fn tracked_by(&self, tracker: &Arc<ReadTracker>) -> TaskVars {
        TaskVars {
            tracker: Some(tracker.clone()),
            ..self.clone()
        }
    }

    /// Returns the same variables for renderings whose errors nobody reads.
    pub fn without_hints(self) -> TaskVars {
        TaskVars {
            wants_hints: false,
            ..self
        }
    }

    pub fn tracker(&self) -> Option<&ReadTracker> {
        self.tracker.as_deref()
    }

    /// Adds the variables of a loop's item.
    pub fn set_locals(&mut self, values: impl IntoIterator<Item = (Key, Value)>) {
        Arc::make_mut(&mut self.locals).extend(values);
    }

    pub fn set_local(&mut self, name: &str, value: Value) {
        Arc::make_mut(&mut self.locals).insert(name.into(), value);
    }

    /// Shows an update to the task that made it, before it is applied to any host.
    pub fn preview(&mut self, update: &VarUpdate) {
        fn of(preview: &mut Option<Arc<Preview>>) -> &mut Preview {
            Arc::make_mut(preview.get_or_insert_default())
        }
        match update {
            // These win even over a variable that outranks them later.
            VarUpdate::Set(values) => Arc::make_mut(&mut self.locals).extend(values.clone()),
            VarUpdate::Included(values) => of(&mut self.preview).included.extend(values.clone()),
            VarUpdate::Facts(facts) => of(&mut self.preview).facts.add(facts),
        }
    }

    pub fn state(&self) -> &Arc<RunState> {
        &self.state
    }

    pub fn settings(&self) -> &Settings {
        &self.state.settings
    }

    pub fn playbook_dir(&self) -> PathBuf {
        let folder = self.magic("playbook_dir");
        folder.map_or_else(|| ".".into(), |folder| folder.to_string().into())
    }

    /// Returns the task's role and those around it, the task's own folder, and the playbook's.
    pub fn search_path(&self) -> Vec<PathBuf> {
        let scope = self.scope.as_deref();
        let role = scope.and_then(|scope| scope.role.as_deref());
        let roles = role.into_iter().flat_map(Role::lineage);
        let own = scope.and_then(|scope| scope.files.last()?.parent());
        let folders = roles.map(|role| &*role.path).chain(own).map(PathBuf::from);
        let folders = folders.chain([self.playbook_dir()]);
        folders.collect::<IndexSet<_>>().into_iter().collect()
    }

    /// Returns a connection variable, rendered. No fact can be one.
    pub fn setting(&self, name: &str) -> Result<Option<Value>> {
        let value = match self.in_layers(&[ABOVE_FACTS, BELOW_FACTS], name) {
            None => return Ok(None),
            Some(Variable::Data(value)) => value,
            Some(Variable::Written(value)) if !value.has_template() => value,
            Some(Variable::Written(value)) => {
                let mut wary = TaskVars {
                    distrusts_facts: true,
                    ..self.clone()
                };
                // A delegate has the name of the task's host. In its own address, that would lead
                // to another machine.
                if self.locals.contains_key("inventory_hostname") && self.is_from_inventory(name) {
                    Arc::make_mut(&mut wary.locals).shift_remove("inventory_hostname");
                }
                let rendered = self.state.templar.render(&value, &wary);
                rendered.map_err(|error| {
                    TaskError::new(format!("{name} cannot be rendered: {error}"))
                })?
            }
        };
        // Every variable of a host whose files cannot be opened is undefined, and says why.
        Ok(Some(value.defined()?).filter(|value| {
            !matches!(value, Value::Null | Value::Omit) && value.as_str() != Some("")
        }))
    }

    fn is_from_inventory(&self, name: &str) -> bool {
        let inventory = self.state.inventory();
        let listed = self.host.filter(|host| !inventory.is_implicit(*host));
        listed.is_some_and(|host| inventory.var(host, name).is_some()) && !self.outranks_facts(name)
    }

    pub(super) fn ranked(&self, name: &str) -> Option<Variable> {
        if self.distrusts_facts {
            (self.in_layers(&[ABOVE_FACTS, BELOW_FACTS], name))
                .or_else(|| self.in_layers(&[FACTS], name))
        } else {
            self.in_layers(&[ABOVE_FACTS, FACTS, BELOW_FACTS], name)
        }
    }

    /// Returns whether the variable has a value that no `set_fact`, `register` or `include_vars`
    /// can change.
    pub fn outranks_set_facts(&self, name: &str) -> bool {
        self.state.settings.extra_vars.contains_key(name)
            || (self.scope.as_ref()).is_some_and(|scope| scope.params.contains_key(name))
            || self.locals.contains_key(name)
            || (name != "ansible_facts" && self.magic(name).is_some())
    }

    /// Returns whether the variable has a value that no fact can change.
    pub fn outranks_facts(&self, name: &str) -> bool {
        self.above_facts(name).is_some()
    }

    pub(super) fn above_facts(&self, name: &str) -> Option<Variable> {
        self.in_layers(&[ABOVE_FACTS], name)
    }
}

impl Variables for TaskVars {
    fn get(&self, name: &str) -> Option<Variable> {
        if (self.tracker.as_ref()).is_some_and(|tracker| !tracker.allows(name)) {
            return None;
        }
        let own = Map::get(&self.locals, name)
            .cloned()
            .or_else(|| self.magic(name));
        own.map(Variable::Data)
            .or_else(|| self.ranked(name))
            .or_else(|| self.fallback(name).map(Variable::Written))
    }

    fn allows_volatile(&self) -> bool {
        self.tracker.as_deref().map(ReadTracker::taint).is_none()
    }

    fn wants_hints(&self) -> bool {
        self.wants_hints
    }

    fn names(&self) -> Vec<Arc<str>> {
        self.tracker.iter().for_each(|tracker| tracker.taint());
        let mut names: IndexSet<Arc<str>> = IndexSet::new();
        if let Some(host) = self.host {
            names.extend(self.state.inventory().var_names(host));
        }
        let mut add = |map: &Map| names.extend(map.names());
        if let Some(play) = &self.play {
            [&play.role_defaults, &play.role_vars, &play.magic]
                .into_iter()
                .for_each(|map| add(&map.read_recursive()));
            add(&play.vars);
        }
        self.files.iter().for_each(|file| add(file));
        if let Some(scope) = &self.scope {
            if let Some(role) = &scope.role {
                add(&role.defaults);
                add(&role.vars);
            }
            [&scope.vars, &scope.params]
                .into_iter()
                .for_each(|map| add(map));
        }
        if let Some(host) = self.host {
            self.state.with_facts(host, |facts| add(&facts.long));
        }
        if let Some(preview) = &self.preview {
            add(&preview.included);
            add(&preview.facts.long);
        }
        let all_host_vars = self.state.host_vars.read_recursive();
        if let Some(host_vars) = self.host.and_then(|host| all_host_vars.get(host.index())) {
            [&host_vars.included, &host_vars.set]
                .into_iter()
                .for_each(&mut add);
        }
        add(&self.state.settings.extra_vars);
        add(&self.state.magic.read_recursive());
        add(&self.locals);
        names.extend(MAGIC_NAMES.map(Arc::from));
        names.retain(|name| Variables::get(self, name).is_some());
        names.into_iter().collect()
    }
}
