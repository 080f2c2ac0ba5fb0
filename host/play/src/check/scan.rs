//! Going through plays and their tasks, and noting what is found.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use wexec_vars::Map;
use wexec_vars::yaml::Span;

use super::blocker::{Blocker, Line, line_of};
use super::includes::Includes;
use super::plugins::Named;
use super::{Checker, Finding, Need, Topic, chosen_module};
use crate::actions::check_parameter;
use crate::model::{Action, Play, RoleContributions, Step, Task, is_built_in};
use crate::resolve::Approvable;
use crate::variables::{PlayVars, TaskVars};

pub(super) struct Scan<'a> {
    pub checker: &'a Checker,
    /// Whether it reads templates, and follows the includes that they name.
    pub is_thorough: bool,
    /// The variables of the play that is being scanned.
    pub variables: TaskVars,
    /// The plugins that wexec lacks or that are not ready, each with its places.
    pub plugins: BTreeMap<Named, BTreeSet<(PathBuf, usize)>>,
    found: BTreeSet<(Topic, Blocker)>,
    /// What has been found since this was last cleared.
    pub recent: Found,
    /// The tasks that were seen, by file, line and column.
    pub tasks: BTreeMap<(PathBuf, usize, usize), Seen>,
    pub unfollowed: BTreeSet<(PathBuf, usize)>,
    /// The files and folders that have been searched for variables.
    pub files: HashSet<PathBuf>,
    /// What was found in each template file.
    pub templates: HashMap<PathBuf, Found>,
    pub included: HashSet<String>,
    pub included_tasks: Vec<Arc<Task>>,
}

/// What a part of a playbook holds.
#[derive(Clone, Default)]
pub(super) struct Found {
    pub is_wrong: bool,
    pub plugins: BTreeSet<Named>,
}

impl Found {
    pub fn add(&mut self, more: &Found) {
        self.is_wrong |= more.is_wrong;
        self.plugins.extend(more.plugins.iter().cloned());
    }
}

/// What holds for a task, by any of the ways that lead to it.
#[derive(Default)]
pub(super) struct Seen {
    pub found: Found,
    /// The modules that are not built in, by name and digest.
    pub needs: BTreeMap<(String, String), Approvable>,
}

impl<'a> Scan<'a> {
    pub fn of<'p>(
        checker: &'a Checker,
        plays: impl IntoIterator<Item = &'p Play>,
        is_thorough: bool,
    ) -> Scan<'a> {
        checker.note_overrides();
        let mut scan = Scan {
            checker,
            is_thorough,
            variables: TaskVars::of_run(&checker.state).without_hints(),
            plugins: BTreeMap::new(),
            found: BTreeSet::new(),
            recent: Found::default(),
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

    /// Returns what was found, sorted and masked.
    pub fn into_findings(self) -> Vec<Finding> {
        let findings = self.found.into_iter().map(|(topic, blocker)| Finding {
            topic,
            message: self.checker.mask(&blocker.message),
            place: blocker.line,
            plugin: None,
        });
        BTreeSet::from_iter(findings).into_iter().collect()
    }

    pub fn note(&mut self, topic: Topic, message: impl ToString, place: Option<&Span>) {
        self.add(topic, Blocker::of(message, line_of(place)));
    }

    pub fn add(&mut self, topic: Topic, blocker: Blocker) {
        self.found.insert((topic, blocker));
        self.recent.is_wrong = true;
    }

    /// Notes the use of a plugin that is not built in.
    pub fn uses(&mut self, plugin: Named, line: Line) {
        self.recent.plugins.insert(plugin.clone());
        self.plugins.entry(plugin).or_default().extend(line);
    }

    fn play(&mut self, play: &Play) {
        self.checker.state.set_playbook_dir(&play.folder);
        self.variables.play = Some(Arc::new(PlayVars::new(play, Map::new())));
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
            self.steps(std::slice::from_ref(&handler.step), includes);
        }
        if self.is_thorough {
            for role in &contributions.roles {
                self.variables_in(&role.path.join("defaults"));
                self.variables_in(&role.path.join("vars"));
            }
        }
    }

    pub fn steps(&mut self, steps: &[Step], includes: &mut Includes) {
        Step::walk(steps, &mut |task, around| {
            if self.is_thorough {
                self.variables_of(task);
            }
            self.recent = Found::default();
            self.action(task);
            if self.is_thorough {
                self.templates_of(task);
                self.count(task);
            }
            includes.extend(around.map(|around| (task.clone(), around.clone())));
        });
    }

    /// Counts the task, with what has been found since `recent` was cleared.
    pub fn count(&mut self, task: &Task) {
        let Some(place) = &task.keywords.place else {
            return;
        };
        if task.spec().is_templated() && !self.recent.is_wrong {
            return self.unfollowed.extend(line_of(Some(place)));
        }
        let needs = self.needs_of(task);
        let key = (place.path().to_owned(), place.line(), place.column());
        let seen = self.tasks.entry(key).or_default();
        seen.found.add(&self.recent);
        let keyed = needs
            .into_iter()
            .map(Need::of)
            .map(|it| ((it.name, it.digest), it.code));
        seen.needs.extend(keyed);
    }

    fn needs_of(&mut self, task: &Task) -> Vec<Approvable> {
        let mut actions = vec![task.action.clone()];
        actions.extend(chosen_module(task, &self.checker.resolver));
        for name in task.spec().hands_over_to {
            actions.extend(self.checker.resolver.in_libraries(name).ok().flatten());
        }
        // An action plugin mostly calls the module of its own name, if there is one.
        if let Action::PythonPlugin(..) = &task.action
            && let module @ Action::Python(_) = self
                .checker
                .resolver
                .module(&task.action_name, &task.scope.collections)
            && let Action::Python(python) = &module
            && self.checker.resolver.package(python).is_ok()
        {
            actions.push(module);
        }
        let mut needs = Vec::new();
        for action in actions {
            match action {
                Action::Module(module, _) if !is_built_in(&module) => {
                    needs.push(Approvable::Component(module));
                }
                Action::Python(module) => match self.checker.resolver.package(&module) {
                    Ok(package) => needs.push(Approvable::Python(package.code.clone())),
                    Err(error) => self.note(Topic::Module, error, task.place()),
                },
                _ => {}
            }
        }
        needs
    }

    fn action(&mut self, task: &Task) {
        let place = task.place();
        if let Err(error) = task.refuse_keywords() {
            self.note(Topic::Other, error, None);
        }
        if let Action::PythonPlugin(name, _) = &task.action {
            self.uses(("action", name.to_string()), line_of(place));
        }
        let chosen = chosen_module(task, &self.checker.resolver);
        if let Action::Unsupported(error) = chosen.as_ref().unwrap_or(&task.action) {
            return self.add(Topic::Module, Blocker::in_action(error, task));
        }
        for (name, given) in &task.arguments.named {
            // What may be omitted is wrong only on some hosts, if any.
            if given.value.has_template()
                && given.value.as_str().is_some_and(|it| it.contains("omit"))
            {
                continue;
            }
            let checked = check_parameter(&task.action, name, &given.value);
            if let Err(why) = checked.and_then(|()| task.spec().check_value(name, &given.value)) {
                self.note(Topic::Parameter, why, given.place.as_ref().or(place));
            }
        }
    }
}
