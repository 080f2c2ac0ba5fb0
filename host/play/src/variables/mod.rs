//! The variables of one task on one host, in Ansible's order of precedence.
//!
//! Nothing is merged for a task. Each name is looked for, layer by layer, when a template reads it.

mod fact_cache;
mod magic;
mod play_options;
mod state;
mod tracker;

use std::path::PathBuf;
use std::sync::Arc;

use indexmap::IndexSet;
use parking_lot::RwLock;
use wexec_inventory::HostId;
use wexec_template::{Variable, Variables};
use wexec_vars::{Map, Value};

use self::magic::MAGIC_NAMES;
pub(crate) use self::play_options::PlayOptions;
use self::state::Preview;
pub(crate) use self::state::{FACTS_GATHERED, InventoryUpdate, RunState, VarUpdate};
pub(crate) use self::tracker::ReadTracker;
use crate::connection::is_connection_variable;
use crate::model::{Keyword, Role, Scope, Spanned, TaskError};

/// What a play adds for all of its hosts.
#[derive(Default)]
pub(crate) struct PlayVars {
    pub magic: RwLock<Map>,
    /// `vars`, and then `vars_prompt`.
    pub vars: Map,
    /// What the play's roles show to each other. Including a role in public adds to them.
    pub role_defaults: RwLock<Map>,
    pub role_vars: RwLock<Map>,
}

/// Cheap to clone.
#[derive(Clone)]
pub(crate) struct TaskVars {
    state: Arc<RunState>,
    pub play: Option<Arc<PlayVars>>,
    /// The play's `vars_files`, which can differ by host.
    pub files: Arc<[Arc<Map>]>,
    pub scope: Option<Arc<Scope>>,
    /// `None` also for a delegate that is not in the inventory.
    pub host: Option<HostId>,
    pub name: Option<Arc<str>>,
    /// The loop's variables, and the result while it is being judged.
    pub locals: Arc<Map>,
    preview: Option<Arc<Preview>>,
    /// Whether a fact counts only where nothing else is set, so that no target can steer a route.
    distrusts_facts: bool,
    tracker: Option<Arc<ReadTracker>>,
}

fn into_value(variable: Variable) -> Value {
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

    /// The same task's variables on another host, which need not be in the inventory.
    pub fn for_name(&self, name: &str) -> TaskVars {
        let is_controller = matches!(name, "127.0.0.1" | "::1");
        let inventory = self.state.inventory();
        match inventory
            .find(name)
            .or_else(|| inventory.find("localhost").filter(|_| is_controller))
        {
            Some(host) => self.clone().for_host(host),
            None => TaskVars {
                host: None,
                name: Some(name.into()),
                preview: None,
                ..self.clone()
            },
        }
    }

    /// The variables of the host that `delegate_to` names, if it names one.
    pub fn delegate(&self) -> Result<Option<TaskVars>, TaskError> {
        let name = self.text(Keyword::DelegateTo)?;
        let given =
            (self.scope.as_ref()).and_then(|scope| scope.values_of(Keyword::DelegateTo).next());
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
            (inventory.load_host_vars(&name, &self.state.loader)).map_err(TaskError::new)?;
        }
        Ok(Some(delegate))
    }

    pub fn in_scope(self, scope: &Arc<Scope>) -> TaskVars {
        TaskVars {
            scope: Some(scope.clone()),
            ..self
        }
    }

    /// For rendering ahead of time.
    pub fn tracked_by(&self, tracker: &Arc<ReadTracker>) -> TaskVars {
        TaskVars {
            tracker: Some(tracker.clone()),
            ..self.clone()
        }
    }

    pub fn tracker(&self) -> Option<&ReadTracker> {
        self.tracker.as_deref()
    }

    pub fn set_local(&mut self, name: &str, value: Value) {
        Arc::make_mut(&mut self.locals).insert(name.into(), value);
    }

    /// Shows what a task has found out to the task itself, before any host has learnt it.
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

    pub fn set_play_magic(&self, name: &str, value: impl Into<Value>) {
        if let Some(play) = &self.play {
            play.magic.write().insert(name.into(), value.into());
        }
    }

    /// Sets `ansible_play_hosts`, unless an earlier batch has done so at this version of the roster.
    pub fn list_play_hosts(&self, version: Option<u64>, names: impl FnOnce() -> Value) {
        let Some(play) = &self.play else { return };
        let mut listed = self.state.hosts_listed.lock();
        if version.is_none() || version != listed.1 || listed.0.as_ptr() != Arc::as_ptr(play) {
            *listed = (Arc::downgrade(play), version);
            self.set_play_magic("ansible_play_hosts", names());
        }
    }

    /// Adds roles to the lists of the play's roles, which are emptied first if `is_anew`.
    pub fn name_roles(&self, roles: &[Arc<Role>], is_anew: bool) {
        let Some(play) = &self.play else { return };
        let mut magic = play.magic.write();
        let lists = [
            ("role_names", Some(true)),
            ("ansible_play_role_names", Some(true)),
            ("ansible_dependent_role_names", Some(false)),
            ("ansible_role_names", None),
        ];
        for (list, is_top) in lists {
            let known = magic.entry(list.into()).or_default();
            let mut names = match std::mem::take(known) {
                Value::List(names) if !is_anew => Arc::unwrap_or_clone(names),
                _ => Vec::new(),
            };
            let added = roles
                .iter()
                .filter(|role| is_top.is_none_or(|is_top| role.is_dependency != is_top));
            for name in added.map(|role| Value::from(role.full_name())) {
                // The play's own roles are listed once for each use.
                if is_top == Some(true) || !names.contains(&name) {
                    names.push(name);
                }
            }
            *known = names.into();
        }
    }

    pub fn state(&self) -> &Arc<RunState> {
        &self.state
    }

    pub fn playbook_dir(&self) -> PathBuf {
        let folder = self.magic("playbook_dir");
        folder.map_or_else(|| ".".into(), |folder| folder.to_string().into())
    }

    /// The task's role and those around it, the task's own folder, and the playbook's.
    pub fn search_path(&self) -> Vec<PathBuf> {
        let scope = self.scope.as_deref();
        let roles = scope
            .and_then(|scope| scope.role.as_deref())
            .into_iter()
            .flat_map(|role| role.lineage());
        let own = scope.and_then(|scope| scope.files.last()?.parent());
        let folders = roles
            .map(|role| &*role.path)
            .chain(own)
            .map(PathBuf::from)
            .chain([self.playbook_dir()]);
        folders.collect::<IndexSet<_>>().into_iter().collect()
    }

    pub fn render(&self, given: &Spanned) -> Result<Value, TaskError> {
        let rendered = self.state.templar.render(&given.value, self);
        rendered.map_err(|error| TaskError::from(error).at(given.place.as_ref()))
    }

    /// The first of the conditions that does not hold.
    pub fn first_false<'a>(
        &self,
        conditions: &'a [Spanned],
    ) -> Result<Option<&'a Spanned>, TaskError> {
        for given in conditions {
            let holds = self.state.templar.holds(&given.value, self);
            if !holds.map_err(|error| TaskError::from(error).at(given.place.as_ref()))? {
                return Ok(Some(given));
            }
        }
        Ok(None)
    }

    /// A keyword's rendered value, converted. `expected` says what `convert` takes.
    pub fn typed<T>(
        &self,
        given: Option<&Spanned>,
        expected: &str,
        convert: impl Fn(&Value) -> Option<T>,
    ) -> Result<Option<T>, TaskError> {
        let Some(given) = given else { return Ok(None) };
        match self.render(given)? {
            Value::Omit | Value::Null => Ok(None),
            value => {
                let wrong = || {
                    TaskError::new(format!("{expected}, not {}", value.repr()))
                        .at(given.place.as_ref())
                };
                convert(&value).map(Some).ok_or_else(wrong)
            }
        }
    }

    /// The innermost value of an inherited keyword that is not omitted.
    fn inherited<T>(
        &self,
        keyword: Keyword,
        kind: &str,
        convert: impl Fn(&Value) -> Option<T>,
    ) -> Result<Option<T>, TaskError> {
        let mut given = self.scope.iter().flat_map(|scope| scope.values_of(keyword));
        given
            .find_map(|given| {
                self.typed(
                    Some(given),
                    &format!("{} must be {kind}", keyword.name()),
                    &convert,
                )
                .transpose()
            })
            .transpose()
    }

    pub fn bool_keyword(&self, keyword: Keyword) -> Result<Option<bool>, TaskError> {
        self.inherited(keyword, "true or false", Value::to_bool)
    }

    /// If it cannot be told, hiding is the safe side.
    pub fn no_log(&self) -> bool {
        let default = self.state.settings.config.no_log;
        (self.bool_keyword(Keyword::NoLog)).map_or(true, |no_log| no_log.unwrap_or(default))
    }

    pub fn number(&self, keyword: Keyword) -> Result<Option<u32>, TaskError> {
        self.inherited(keyword, "a whole number", |value| {
            value.to_string().trim().parse().ok()
        })
    }

    pub fn text(&self, keyword: Keyword) -> Result<Option<String>, TaskError> {
        let scalar = |value: &Value| {
            (!matches!(value, Value::List(_) | Value::Map(_))).then(|| value.to_string())
        };
        Ok(self
            .inherited(keyword, "text", scalar)?
            .filter(|text| !text.is_empty()))
    }

    /// A connection variable, rendered. No fact can be one.
    pub fn setting(&self, name: &str) -> Result<Option<Value>, TaskError> {
        let value = match self.above_facts(name).or_else(|| self.below_facts(name)) {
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

    fn ranked(&self, name: &str) -> Option<Variable> {
        self.above_facts(name).or_else(|| {
            if self.distrusts_facts {
                self.below_facts(name).or_else(|| self.fact(name))
            } else {
                self.fact(name).or_else(|| self.below_facts(name))
            }
        })
    }

    /// Whether the variable has a value that no `set_fact`, `register` or `include_vars` can change.
    pub fn outranks_set_facts(&self, name: &str) -> bool {
        self.state.settings.extra_vars.contains_key(name)
            || (self.scope.as_ref()).is_some_and(|scope| scope.params.contains_key(name))
            || self.locals.contains_key(name)
            || (name != "ansible_facts" && self.magic(name).is_some())
    }

    /// Whether the variable has a value that no fact can change.
    pub fn outranks_facts(&self, name: &str) -> bool {
        self.above_facts(name).is_some()
    }

    fn above_facts(&self, name: &str) -> Option<Variable> {
        let written = |map: &Map| map.get(name).cloned().map(Variable::Written);
        let (scope, play) = (self.scope.as_deref(), self.play.as_deref());
        let host_vars = || {
            let all = self.state.host_vars.read_recursive();
            let host_vars = self.host.and_then(|host| all.get(host.index()));
            (host_vars.and_then(|host_vars| host_vars.set.get(name).cloned()))
                .map(Variable::Data)
                .or_else(|| written(&self.preview.as_ref()?.included))
                .or_else(|| written(&host_vars?.included))
        };
        written(&self.state.settings.extra_vars)
            .or_else(|| written(&scope?.params))
            .or_else(host_vars)
            .or_else(|| written(&scope?.vars))
            .or_else(|| written(&scope?.role.as_ref()?.vars))
            .or_else(|| written(&play?.role_vars.read_recursive()))
            .or_else(|| self.files.iter().rev().find_map(|file| written(file)))
            .or_else(|| written(&play?.vars))
    }

    fn fact(&self, name: &str) -> Option<Variable> {
        let is_injected =
            self.state.settings.config.inject_facts_as_vars || name == "ansible_local";
        let previewed = (self.preview.as_ref()).and_then(|it| it.facts.long.get(name).cloned());
        let host_vars = || (self.state).with_facts(self.host?, |it| it.long.get(name).cloned())?;
        let fact = previewed.or_else(host_vars)?;
        (is_injected && !is_connection_variable(name)).then_some(Variable::Data(fact))
    }

    fn below_facts(&self, name: &str) -> Option<Variable> {
        let of_inventory = match (self.host, &self.name) {
            (Some(host), _) => self.state.inventory().var(host, name).cloned(),
            (None, Some(host)) => self.state.inventory().var_of_unlisted(host, name),
            (None, None) => None,
        };
        let found = of_inventory
            .or_else(|| {
                self.scope
                    .as_ref()?
                    .role
                    .as_ref()?
                    .defaults
                    .get(name)
                    .cloned()
            })
            .or_else(|| {
                self.play
                    .as_ref()?
                    .role_defaults
                    .read_recursive()
                    .get(name)
                    .cloned()
            });
        found.map(Variable::Written)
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
            scope
                .role
                .iter()
                .flat_map(|role| [&role.defaults, &role.vars])
                .for_each(&mut add);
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
        [
            &self.state.settings.extra_vars,
            &self.state.magic.read_recursive(),
            &self.locals,
        ]
        .into_iter()
        .for_each(add);
        names.extend(MAGIC_NAMES.map(Arc::from));
        names
            .into_iter()
            .filter(|name| Variables::get(self, name).is_some())
            .collect()
    }
}
