//! Going through plays and their tasks, and noting what is found.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use wexec_client::manifest::PluginName;
use wexec_vars::Map;
use wexec_vars::yaml::Span;

use super::blocker::{Blocker, line_of};
use super::includes::Includes;
use super::plugins::Plugins;
use super::{Checker, Finding, Topic};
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
    plugins: Plugins<'a>,
    found: BTreeSet<(Topic, Blocker)>,
    /// Whether something has been found since this was last cleared.
    pub has_found: bool,
    /// The tasks that were seen, by file, line and column.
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

impl<'a> Scan<'a> {
    pub fn of<'p>(
        checker: &'a Checker,
        plays: impl IntoIterator<Item = &'p Play>,
        is_thorough: bool,
    ) -> Scan<'a> {
        let mut scan = Scan {
            checker,
            is_thorough,
            variables: TaskVars::of_run(&checker.state),
            plugins: Plugins::new(checker),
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

    /// Returns what was found, sorted and masked.
    pub fn into_findings(mut self) -> Vec<Finding> {
        self.plugins.forget();
        let findings = self.found.into_iter().map(|(topic, blocker)| {
            let (message, plugin) = blocker.explain(&mut self.plugins);
            Finding {
                topic,
                message: self.checker.mask(&message),
                place: blocker.line,
                plugin,
            }
        });
        BTreeSet::from_iter(findings).into_iter().collect()
    }

    pub fn note(&mut self, topic: Topic, message: impl ToString, place: Option<&Span>) {
        self.add(topic, Blocker::of(message, line_of(place)));
    }

    pub fn add(&mut self, topic: Topic, blocker: Blocker) {
        self.found.insert((topic, blocker));
        self.has_found = true;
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
        if task.spec().is_templated() && !self.has_found {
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
        for name in task.spec().hands_over_to {
            actions.extend(self.checker.resolver.in_libraries(name).ok().flatten());
        }
        let mut needs = Vec::new();
        for action in actions {
            match action {
                Action::Module(module, _) if !is_built_in(&module) => {
                    let key = (module.name().to_owned(), module.digest().to_string());
                    needs.push((key, Approvable::Component(module)));
                }
                Action::Python(module) => match self.checker.resolver.package(&module) {
                    Ok(package) => {
                        let code = package.code.clone();
                        let key = (code.name.clone(), code.digest.to_string());
                        needs.push((key, Approvable::Python(code)));
                    }
                    Err(error) => self.note(Topic::Module, error, task.place()),
                },
                _ => {}
            }
        }
        needs
    }

    /// Notes a task for which Ansible would run the repository's action plugin in place of the
    /// module.
    fn own_action_plugin(&mut self, task: &Task) {
        let name = &task.action_name;
        let is_short = !PluginName::new(name).without_legacy().contains('.');
        if is_short && !self.has_found && self.plugins.find("action", name).is_some() {
            self.add(Topic::Module, Blocker::in_action(name, task));
        }
    }

    fn action(&mut self, task: &Task) {
        let place = task.place();
        if let Err(error) = task.refuse_keywords() {
            self.note(Topic::Other, error, None);
        }
        if let Action::Unsupported(error) = &task.action {
            return self.add(Topic::Module, Blocker::in_action(error, task));
        }
        for (name, given) in &task.arguments.named {
            let checked = check_parameter(&task.action, name, &given.value);
            if let Err(why) = checked.and_then(|()| task.spec().check_value(name, &given.value)) {
                self.note(Topic::Parameter, why, given.place.as_ref().or(place));
            }
        }
    }
}
