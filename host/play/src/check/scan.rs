//! Going through plays and their tasks, and noting what is found.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use wexec_vars::yaml::Place;
use wexec_vars::{Key, Value};

use super::includes::Includes;
use super::plugins::Plugins;
use super::{Finding, Topic};
use crate::actions::{
    PACKAGE_MANAGERS, WITH_REFUSED_VALUES, check_encoding, check_manager, is_for_engine,
    refused_value,
};
use crate::engine::Engine;
use crate::executor::check_meta;
use crate::model::{Action, Play, RoleContributions, Step, Task};
use crate::resolve::Approvable;
use crate::variables::{PlayVars, TaskVars};

pub(super) struct Scan<'a> {
    pub engine: &'a Engine,
    /// Whether it reads templates, and follows the includes that they name.
    pub is_thorough: bool,
    /// Of the play at hand.
    pub variables: TaskVars,
    plugins: Plugins<'a>,
    /// Each with the kind and name of the plugin that would explain it.
    found: BTreeSet<(Finding, Option<(&'static str, String)>)>,
    /// Whether something has been found since this was last cleared.
    pub has_found: bool,
    /// By file, line and column.
    pub tasks: BTreeMap<(PathBuf, usize, usize), Seen>,
    pub unfollowed: BTreeSet<(PathBuf, usize)>,
    /// The files and folders that have been searched for variables.
    pub files: HashSet<PathBuf>,
    /// Whether each template file has a finding.
    pub templates: HashMap<PathBuf, bool>,
    pub included: HashSet<String>,
    pub included_tasks: Vec<Arc<Task>>,
}

/// What holds for a task, by any of the ways that lead to it.
#[derive(Default)]
pub(super) struct Seen {
    pub has_finding: bool,
    /// The modules that are not built in, by name and digest.
    pub needs: BTreeMap<(String, String), Approvable>,
}

pub(super) fn line_of(place: Option<&Place>) -> Option<(PathBuf, usize)> {
    place.map(|place| (place.path().to_owned(), place.line()))
}

impl<'a> Scan<'a> {
    pub fn of<'p>(
        engine: &'a Engine,
        plays: impl IntoIterator<Item = &'p Play>,
        is_thorough: bool,
    ) -> Scan<'a> {
        let mut scan = Scan {
            engine,
            is_thorough,
            variables: TaskVars::of_run(&engine.state),
            plugins: Plugins::new(engine),
            found: BTreeSet::new(),
            has_found: false,
            tasks: BTreeMap::new(),
            unfollowed: BTreeSet::new(),
            files: HashSet::new(),
            templates: HashMap::new(),
            included: HashSet::new(),
            included_tasks: Vec::new(),
        };
        plays.into_iter().for_each(|play| scan.play(play));
        scan
    }

    /// Plugins are looked for last, since any role may hold those of another.
    pub fn into_findings(mut self) -> Vec<Finding> {
        let mut findings = BTreeSet::new();
        self.plugins.forget();
        for (mut finding, wanted) in self.found {
            if let Some((kind, name)) = wanted
                && let Some((message, path)) = self.plugins.explain(kind, &name)
            {
                finding.message = self.engine.mask(&message);
                finding.plugin = path;
            }
            findings.insert(finding);
        }
        findings.into_iter().collect()
    }

    pub fn note(&mut self, topic: Topic, message: impl ToString, place: Option<&Place>) {
        self.note_unsupported(topic, &message.to_string(), line_of(place), None);
    }

    pub fn note_unsupported(
        &mut self,
        topic: Topic,
        message: &str,
        place: Option<(PathBuf, usize)>,
        plugin: Option<(&'static str, String)>,
    ) {
        let finding = Finding {
            topic,
            message: self.engine.mask(message),
            place,
            plugin: None,
        };
        self.found.insert((finding, plugin));
        self.has_found = true;
    }

    fn play(&mut self, play: &Play) {
        self.engine.set_playbook_dir(&play.folder);
        self.variables.play = Some(Arc::new(PlayVars {
            vars: play.vars.clone(),
            role_defaults: play.contributions.defaults.clone().into(),
            role_vars: play.contributions.vars.clone().into(),
            ..PlayVars::default()
        }));
        if self.is_thorough {
            self.keywords_of(play);
        }
        let mut includes = Includes::new();
        for steps in &play.sections {
            self.steps(steps, &mut includes);
        }
        self.contributions(&play.contributions, &mut includes);
        while let Some((task, around)) = includes.pop_front() {
            self.follow(play, &task, &around, &mut includes);
        }
    }

    pub fn contributions(&mut self, contributions: &RoleContributions, includes: &mut Includes) {
        for handler in &contributions.handlers {
            self.steps(&[handler.step()], includes);
        }
        let is_thorough = self.is_thorough;
        for role in contributions.roles.iter().filter(|_| is_thorough) {
            self.variables_in(&role.path.join("defaults"));
            self.variables_in(&role.path.join("vars"));
        }
    }

    pub fn steps(&mut self, steps: &[Step], includes: &mut Includes) {
        Step::walk(steps, &mut |task, around| {
            if self.is_thorough {
                self.variables_of(task);
            }
            self.has_found = false;
            self.action(task);
            if self.is_thorough {
                self.own_action_plugin(task);
                self.templates_of(task);
                self.count(task);
            }
            includes.extend(around.map(|around| (task.clone(), around.clone())));
        });
    }

    /// Counts the task, with what has been found since `has_found` was cleared.
    pub fn count(&mut self, task: &Task) {
        let Some(place) = &task.keywords.place else {
            return;
        };
        if task.is_chosen_late() && !self.has_found {
            return self.unfollowed.extend(line_of(Some(place)));
        }
        let needs = self.needs_of(task);
        let key = (place.path().to_owned(), place.line(), place.column());
        let seen = self.tasks.entry(key).or_default();
        seen.has_finding |= self.has_found;
        seen.needs.extend(needs);
    }

    fn needs_of(&mut self, task: &Task) -> Vec<((String, String), Approvable)> {
        let mut actions = vec![task.action.clone()];
        if (task.builtin()).is_some_and(|builtin| builtin.name == "package") {
            let places = &self.engine.library.borrow().python;
            let own = PACKAGE_MANAGERS.map(|name| places.in_libraries(name).ok().flatten());
            actions.extend(own.into_iter().flatten());
        }
        let mut needs = Vec::new();
        for action in actions {
            match action {
                Action::Module(module) if module.path().is_some() => {
                    let key = (module.name().to_owned(), module.digest().to_string());
                    needs.push((key, Approvable::Component(module)));
                }
                Action::Python(module) => match self.engine.package(&module) {
                    Ok(package) => {
                        let code = package.code.clone();
                        let key = (code.name.clone(), code.digest.to_string());
                        needs.push((key, Approvable::Python(code)));
                    }
                    Err(error) => self.note(Topic::Module, error, task.keywords.place.as_ref()),
                },
                _ => {}
            }
        }
        needs
    }

    /// Ansible would run the repository's plugin in place of the module.
    fn own_action_plugin(&mut self, task: &Task) {
        let name = &task.action_name;
        let is_short = !name.trim_start_matches("ansible.legacy.").contains('.');
        if is_short && !self.has_found && self.plugins.find("action", name).is_some() {
            let (place, plugin) = (
                line_of(task.keywords.place.as_ref()),
                ("action", name.to_string()),
            );
            self.note_unsupported(Topic::Module, name, place, Some(plugin));
        }
    }

    fn action(&mut self, task: &Task) {
        let place = task.keywords.place.as_ref();
        if let Err(error) = task.refuse_keywords() {
            self.note(Topic::Other, error.message, None);
        }
        if let Action::Unsupported(error) = &task.action {
            let plugin = Some(("action", task.action_name.to_string()));
            return self.note_unsupported(
                Topic::Module,
                &error.to_string(),
                line_of(place),
                plugin,
            );
        }
        for (name, given) in &task.arguments.named {
            let why = refusal(&task.action, name, &given.value);
            if let Some(why) = why.or_else(|| unsupported_value(task, name, &given.value)) {
                self.note(Topic::Parameter, why, given.place.as_ref().or(place));
            }
        }
    }
}

/// Whether [`lacking_value`] can refuse any value of this parameter.
pub(super) fn has_refused_values(task: &Task, name: &Key) -> bool {
    let is_it = |(action, parameter): &(&str, &str)| {
        *action == task.short_name() && matches!(name, Key::Text(name) if **name == **parameter)
    };
    let of_engine = [
        ("meta", "free_form"),
        ("package", "use"),
        ("template", "output_encoding"),
    ];
    of_engine.iter().chain(&WITH_REFUSED_VALUES).any(is_it)
}

/// Why the task's action does not take this value of a parameter that it has.
pub(super) fn unsupported_value(task: &Task, name: &Key, value: &Value) -> Option<String> {
    if let Action::Module(module) = &task.action {
        return refused_value(module, name, value);
    }
    let text = value.as_str().filter(|_| !value.has_template())?;
    match (task.builtin()?.name, &*name.to_string()) {
        ("meta", "free_form") => check_meta(text).err(),
        ("package", "use") if text != "auto" => check_manager(value).err().map(|it| it.message),
        ("template", "output_encoding") => check_encoding(text).err().map(|it| it.message),
        _ => None,
    }
}

/// Why an action does not take this parameter.
pub(super) fn refusal(action: &Action, name: &Key, value: &Value) -> Option<String> {
    match action {
        Action::Builtin(builtin) => builtin.check(&name.to_string()).err(),
        Action::Module(module) if !is_for_engine(module, name) => {
            let (name, args) = (name.to_string(), &module.manifest().args);
            let is_refused = args.refused.iter().any(|refused| refused.name == name);
            if args.answering_to(&name).is_some() || (is_refused && *value == Value::Null) {
                return None;
            }
            // Names are checked before all else, so this is the error about the name.
            let alone = [(name, true.into())].into_iter().collect();
            module.call(alone).err().map(|error| error.to_string())
        }
        _ => None,
    }
}
