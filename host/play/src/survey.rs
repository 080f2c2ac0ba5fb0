//! What can be told of a playbook without running it.

use std::collections::{BTreeSet, HashSet, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use wexec_vars::template::{self, FileSyntax, Lacking, find_file};
use wexec_vars::yaml::{Node, Place};
use wexec_vars::{Key, Loader, Value};

use crate::parse::Parser;
use crate::playbook::{Gathered, Play, Step};
use crate::run::{Manner, check_meta};
use crate::task::{Action, Given, Scope};
use crate::variables::{PlayVars, TaskVars};
use crate::{Engine, Error, Playbook, Task};

/// What a [`Finding`] is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Topic {
    Module,
    Parameter,
    Filter,
    Test,
    Lookup,
    Other,
}

/// Something that fails if a run gets to it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Finding {
    pub topic: Topic,
    pub message: String,
    /// The file, and the line in it.
    pub place: Option<(PathBuf, usize)>,
}

/// A play as it is listed.
pub struct Outline {
    /// As written.
    pub name: String,
    pub patterns: Vec<String>,
    pub tags: BTreeSet<Arc<str>>,
    /// The name and tags of each task that the tags select, but for `rescue` and `always`.
    pub tasks: Vec<(String, BTreeSet<Arc<str>>)>,
}

impl Playbook {
    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl Engine {
    /// Keeps lookups from starting programs. Call it before loading a playbook that is only checked.
    pub fn forbid_programs(&self) {
        self.world.templar.forbid_programs();
    }

    /// The modules and parameters that wexec lacks, in order. Literal includes are followed.
    pub fn lacking_modules(&self, playbook: &Playbook) -> Vec<Finding> {
        let mut found = self.findings(playbook, false);
        found.retain(|finding| matches!(finding.topic, Topic::Module | Topic::Parameter));
        found
    }

    /// Those, and all that is wrong in templates, variables and includes. It reaches no host.
    pub fn survey(&self, playbook: &Playbook) -> Vec<Finding> {
        self.findings(playbook, true)
    }

    /// Tells the observer of something found, in order with the events of the run.
    pub fn warn(&self, message: String) {
        self.tell(crate::Event::Warning(message));
    }

    fn findings(&self, playbook: &Playbook, reads_templates: bool) -> Vec<Finding> {
        let mut survey = Survey::new(self, reads_templates);
        playbook.plays.iter().for_each(|play| survey.play(play));
        survey.found.into_iter().collect()
    }

    /// Every task of the play, with its handlers and what its literal includes hold.
    pub(crate) fn known_tasks(&self, play: &Play) -> Vec<Arc<Task>> {
        let mut survey = Survey::new(self, false);
        survey.play(play);
        let own = (play.sections.iter()).flat_map(|steps| play.gathered.with_tasks_of(steps));
        (own.chain([play.setup.clone()]).chain(survey.included_tasks)).collect()
    }

    pub fn outline(&self, playbook: &Playbook) -> Vec<Outline> {
        let outline = |play: &Play| {
            let patterns: Vec<_> = (each(&play.hosts.value).iter())
                .map(|pattern| self.mask(&pattern.to_string()))
                .collect();
            let name = play.name.as_ref();
            let mut outline = Outline {
                name: name.map_or(patterns.join(","), |name| {
                    self.mask(&name.value.to_string())
                }),
                patterns,
                tags: play.scope.tags.iter().cloned().collect(),
                tasks: Vec::new(),
            };
            for steps in &play.sections {
                self.list(steps, &mut outline);
            }
            outline
        };
        playbook.plays.iter().map(outline).collect()
    }

    fn list(&self, steps: &[Step], outline: &mut Outline) {
        for step in steps {
            match step {
                Step::Block(block) => self.list(&block.body, outline),
                Step::Role(role) => self.list(&role.steps, outline),
                Step::Task(task) | Step::Include(task, _) => {
                    if self.world.settings.selects(&task.scope.tags) {
                        let name = self.mask(&task.title(task.own.name.as_ref()));
                        let tags = task.scope.tags.iter().cloned().collect();
                        outline.tasks.push((name, tags));
                    }
                }
            }
        }
    }

    /// For each play, the hosts that its pattern, the limit and the slice select now.
    pub fn hosts_by_play(&self, playbook: &Playbook) -> Result<Vec<Vec<Arc<str>>>, Error> {
        let names = |play| {
            let (_, hosts) = self.hosts_of(play, &self.enter(play, Default::default())?)?;
            Ok(hosts.iter().map(|host| self.world.name(*host)).collect())
        };
        playbook.plays.iter().map(names).collect()
    }

    /// The name in `start_at_task`, if every host went to the end without meeting that task.
    pub fn missed_start(&self) -> Option<&str> {
        let is_missed = !self.has_reached_start.get() && !self.is_stopped();
        (self.world.settings.start_at_task.as_deref()).filter(|_| is_missed)
    }
}

fn each(value: &Value) -> &[Value] {
    value.as_list().unwrap_or(std::slice::from_ref(value))
}

struct Survey<'a> {
    engine: &'a Engine,
    reads_templates: bool,
    /// Of the play at hand.
    variables: TaskVars,
    found: BTreeSet<Finding>,
    /// The files and folders that have been searched for templates.
    files: HashSet<PathBuf>,
    included: HashSet<String>,
    included_tasks: Vec<Arc<Task>>,
}

type Includes = VecDeque<(Arc<Task>, Arc<Scope>)>;

impl<'a> Survey<'a> {
    fn new(engine: &'a Engine, reads_templates: bool) -> Survey<'a> {
        Survey {
            engine,
            reads_templates,
            variables: TaskVars::of_run(&engine.world),
            found: BTreeSet::new(),
            files: HashSet::new(),
            included: HashSet::new(),
            included_tasks: Vec::new(),
        }
    }

    fn note(&mut self, topic: Topic, message: impl ToString, place: Option<&Place>) {
        let place = place.map(|place| (place.path().to_owned(), place.line()));
        self.note_at(topic, &message.to_string(), place);
    }

    fn note_at(&mut self, topic: Topic, message: &str, place: Option<(PathBuf, usize)>) {
        self.found.insert(Finding {
            topic,
            message: self.engine.mask(message),
            place,
        });
    }

    fn play(&mut self, play: &Play) {
        self.engine.set_playbook_dir(&play.folder);
        self.variables.play = Some(Arc::new(PlayVars {
            vars: play.vars.clone(),
            ..PlayVars::default()
        }));
        if self.reads_templates {
            self.keywords_of(play);
        }
        let mut includes = Includes::new();
        for steps in &play.sections {
            self.steps(steps, &mut includes);
        }
        self.gathered(&play.gathered, &mut includes);
        while let Some((task, around)) = includes.pop_front() {
            self.follow(play, &task, &around, &mut includes);
        }
    }

    fn keywords_of(&mut self, play: &Play) {
        let manner = [
            &play.strategy,
            &play.gather_facts,
            &play.max_fail_percentage,
            &play.force_handlers,
        ];
        let manner = manner.into_iter().flatten();
        if !manner.clone().any(|given| given.value.has_template())
            && let Err(fault) = Manner::of(play, &self.variables)
        {
            self.note(Topic::Other, fault.message, None);
        }
        let others = [&play.name, &play.serial, &play.order];
        (manner.chain(others.into_iter().flatten()))
            .chain([&play.hosts])
            .chain(&play.vars_files)
            .chain(play.prompts.iter().map(|prompt| &prompt.options))
            .for_each(|given| self.given(given));
        self.scope(&play.scope);
        for name in play.vars_files.iter().flat_map(|names| each(&names.value)) {
            self.variables_named(name, &[play.folder.to_path_buf()]);
        }
    }

    fn gathered(&mut self, gathered: &Gathered, includes: &mut Includes) {
        for handler in &gathered.handlers {
            self.steps(&[handler.step()], includes);
        }
        let reads_templates = self.reads_templates;
        for role in gathered.roles.iter().filter(|_| reads_templates) {
            self.variables_in(&role.path.join("defaults"));
            self.variables_in(&role.path.join("vars"));
        }
    }

    fn steps(&mut self, steps: &[Step], includes: &mut Includes) {
        Step::walk(steps, &mut |task, around| {
            self.action(task);
            if self.reads_templates {
                self.templates_of(task);
            }
            includes.extend(around.map(|around| (task.clone(), around.clone())));
        });
    }

    fn follow(&mut self, play: &Play, task: &Task, around: &Scope, includes: &mut Includes) {
        let mut arguments = task.arguments.unrendered();
        arguments.shift_remove("apply");
        if !task.arguments.whole.is_empty() || arguments.values().any(Value::has_template) {
            return;
        }
        let of_role = (task.short_name() == "include_role").then(|| format!("{arguments:?}"));
        let mut parser = Parser::new(self.engine, self.variables.clone(), play.folder.clone());
        match parser.included(task, &mut arguments, around.clone()) {
            Ok((path, steps)) => {
                (self.included_tasks).extend(parser.gathered.with_tasks_of(&steps));
                if self.included.insert(of_role.unwrap_or(path)) {
                    self.steps(&steps, includes);
                    self.gathered(&parser.gathered, includes);
                }
            }
            // When the include is reached, there is a host whose variables may name the import.
            Err(Error::Syntax(why)) if why.contains("before any host is known") => {}
            Err(error) => self.note(Topic::Other, error, None),
        }
    }

    fn action(&mut self, task: &Task) {
        let place = task.own.place.as_ref();
        if let Action::Lacking(error) = &task.action {
            return self.note(Topic::Module, error, place);
        }
        for (name, given) in &task.arguments.named {
            if let Some(why) = refusal(&task.action, name, &given.value) {
                self.note(Topic::Parameter, why, given.place.as_ref().or(place));
            }
        }
        if task.short_name() == "meta"
            && let Some(kind) = literal(task, "free_form")
            && let Err(why) = check_meta(kind)
        {
            self.note(Topic::Parameter, why, place);
        }
    }

    fn templates_of(&mut self, task: &Task) {
        let (own, control) = (&task.own, &task.own.loop_control);
        self.scope(&task.scope);
        let single = [&own.retries, &own.delay, &own.run_async, &own.poll];
        (single.into_iter().chain([&control.label, &control.pause]))
            .flatten()
            .chain(&task.arguments.whole)
            .chain(own.repeat.iter().map(|repeat| &repeat.terms))
            .for_each(|given| self.given(given));
        [&own.changed_when, &own.failed_when, &own.until]
            .into_iter()
            .chain([&control.break_when])
            .flatten()
            .for_each(|given| self.conditions(given));
        for (name, given) in &task.arguments.named {
            match (task.short_name(), &*name.to_string()) {
                ("assert", "that") | ("debug", "var") => self.conditions(given),
                _ => self.given(given),
            }
        }
        let lookup = own.repeat.iter().flat_map(|repeat| &repeat.lookup);
        let lookup = lookup.map(|name| Value::user_text(&format!("{{{{ q({name:?}) }}}}")));
        for value in lookup.chain(own.name.clone()) {
            self.value(&value, own.place.as_ref());
        }
        let folders = || self.variables.clone().in_scope(&task.scope).search_path();
        match task.short_name() {
            "template" => self.template_file(task, &folders()),
            "include_vars" => {
                let folders = folders();
                let names = ["file", "free_form"].map(|name| task.arguments.get(name));
                for name in names.into_iter().flatten() {
                    self.variables_named(name, &folders);
                }
            }
            _ => {}
        }
    }

    fn scope(&mut self, scope: &Scope) {
        scope.when.iter().for_each(|given| self.conditions(given));
        (scope.keywords.iter().map(|(_, given)| given))
            .chain(&scope.notify)
            .chain(&scope.environment)
            .chain(&scope.module_defaults)
            .for_each(|given| self.given(given));
        // Parsed variables have lost their places, so they are taken from the files.
        for file in &scope.files {
            if let Some(node) = self.unread(file) {
                self.vars_below(&node);
            }
        }
    }

    fn vars_below(&mut self, steps: &Node) {
        let steps = steps.as_list().into_iter().flatten();
        for (key, node) in steps.filter_map(Node::as_map).flatten() {
            match key.as_str().unwrap_or_default() {
                "vars" | "roles" => self.node(node),
                "pre_tasks" | "tasks" | "post_tasks" | "handlers" | "block" | "rescue"
                | "always" => self.vars_below(node),
                _ => {}
            }
        }
    }

    /// `None` also for a file that does not parse, or is a vault that cannot be opened.
    fn unread(&mut self, path: &Path) -> Option<Node> {
        if !self.files.insert(path.to_owned()) {
            return None;
        }
        match self.engine.world.loader.node(path) {
            Ok(node) => return Some(Node::clone(&node)),
            Err(error) if error.is_syntax() => self.note(Topic::Other, error, None),
            Err(_) => {}
        }
        None
    }

    fn variables_named(&mut self, name: &Value, folders: &[PathBuf]) {
        let name = name.as_str().filter(|_| !name.has_template());
        let path = name.and_then(|name| find_file(folders, "vars", name).ok());
        if let Some(node) = path.and_then(|path| self.unread(&path)) {
            self.node(&node);
        }
    }

    /// Every file of the folder, since a host's facts may pick any of them.
    fn variables_in(&mut self, folder: &Path) {
        if !self.files.insert(folder.to_owned()) {
            return;
        }
        for entry in folder.read_dir().into_iter().flatten().flatten() {
            let path = entry.path();
            let extension = path.extension().and_then(|extension| extension.to_str());
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                self.variables_in(&path);
            } else if matches!(extension, Some("yml" | "yaml" | "json"))
                && let Some(node) = self.unread(&path)
            {
                self.node(&node);
            }
        }
    }

    fn template_file(&mut self, task: &Task, folders: &[PathBuf]) {
        let is_delimiter = |name: &Key| name.to_string().ends_with("_string");
        let Some(name) = literal(task, "src") else {
            return;
        };
        let path = match find_file(folders, "templates", name) {
            _ if task.arguments.named.keys().any(is_delimiter) => return,
            Ok(path) if self.files.insert(path.clone()) => path,
            Err(_) if Path::new(name).is_relative() => {
                let why = format!("there is no template named '{name}'");
                return self.note(Topic::Other, why, task.own.place.as_ref());
            }
            // An earlier task may make a file outside the playbook's folders.
            _ => return,
        };
        let templar = &self.engine.world.templar;
        let source = match templar.read(&path) {
            Ok(source) => source,
            Err(_) if Loader::is_vault(&path) => return,
            Err(error) => return self.note(Topic::Other, error, task.own.place.as_ref()),
        };
        match templar.check_file(&source, &FileSyntax::default()) {
            Ok(all) => BTreeSet::from_iter(all).iter().for_each(|lacking| {
                let place = (path.clone(), first_line_with(&source, &lacking.name));
                self.note_at(topic(lacking), &lacking.to_string(), Some(place));
            }),
            Err(error) => {
                let why = format!("in {}, {error}", path.display());
                self.note(Topic::Other, why, task.own.place.as_ref());
            }
        }
    }

    fn node(&mut self, node: &Node) {
        match (node.as_list(), node.as_map()) {
            (Some(items), _) => items.iter().for_each(|item| self.node(item)),
            (_, Some(entries)) => entries.iter().for_each(|(_, value)| self.node(value)),
            _ => self.value(&node.to_value(), Some(&node.place)),
        }
    }

    fn given(&mut self, given: &Given) {
        self.value(&given.value, given.place.as_ref());
    }

    fn value(&mut self, value: &Value, place: Option<&Place>) {
        self.checked(self.engine.world.templar.check(value), place);
    }

    fn conditions(&mut self, given: &Given) {
        for condition in each(&given.value) {
            let checked = self.engine.world.templar.check_condition(condition);
            self.checked(checked, given.place.as_ref());
        }
    }

    fn checked(&mut self, checked: template::Result<Vec<Lacking>>, place: Option<&Place>) {
        match checked {
            Ok(all) => (all.iter()).for_each(|lacking| self.note(topic(lacking), lacking, place)),
            Err(error) => self.note(Topic::Other, error, place),
        }
    }
}

fn topic(lacking: &Lacking) -> Topic {
    match lacking.kind {
        "filter" => Topic::Filter,
        "test" => Topic::Test,
        "lookup" => Topic::Lookup,
        _ => Topic::Other,
    }
}

fn literal<'t>(task: &'t Task, name: &str) -> Option<&'t str> {
    let value = task.arguments.get(name)?;
    value.as_str().filter(|_| !value.has_template())
}

/// Why an action does not take this parameter.
fn refusal(action: &Action, name: &Key, value: &Value) -> Option<String> {
    match action {
        Action::Builtin(builtin) => builtin.check(&name.to_string()).err(),
        Action::Module(module) if !crate::actions::is_for_engine(module, name) => {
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

fn first_line_with(source: &str, name: &str) -> usize {
    let is_apart = |c: char| !c.is_alphanumeric() && !"_.".contains(c);
    let has_name = |line: &str| line.split(is_apart).any(|word| word == name);
    let is_code = |line: &str| line.contains("{{") || line.contains("{%");
    let in_code = source
        .lines()
        .position(|line| is_code(line) && has_name(line));
    let line = in_code.or_else(|| source.lines().position(|line| line.contains(name)));
    line.unwrap_or(0) + 1
}
