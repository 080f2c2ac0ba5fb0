//! Refusing, before any host is touched, a run that is sure to reach what wexec lacks.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use wexec_inventory::HostId;
use wexec_template::{
    self as template, FileSyntax, Needs, Unsupported, Variable, Variables, find_file,
};
use wexec_vars::{Key, Value};

use super::blocker::{Blocker, Line, line_of};
use super::certain::{MAX_ITEMS, ReachedTask, Visit};
use super::known::Known;
use super::templates::first_line_with;
use super::{Checker, chosen_module};
use crate::actions::{check_parameter, is_refused, refuse_other_fact_modules};
use crate::connection::route;
use crate::model::*;
use crate::variables::{PlayOptions, TaskVars};

/// How many variables within variables are looked into.
const MAX_DEPTH: usize = 32;

impl Checker {
    /// Fails with all that wexec lacks and that these playbooks are sure to reach, each with its
    /// place. It reaches no host, and runs no lookup that could have an effect.
    pub fn preflight(&self, playbooks: &[Playbook]) -> Result<(), Error> {
        self.note_overrides();
        let mut check = Preflight {
            checker: self,
            found: BTreeSet::new(),
            suspects: HashMap::new(),
            routes: HashSet::new(),
        };
        self.visit_certain(playbooks, &mut |visit| match visit {
            Visit::Play(play, variables) => {
                check.routes.clear();
                check.suspects.clear();
                let is_literal = (play.strategy.iter()).all(|it| !it.value.has_template());
                if is_literal && let Err(error) = PlayOptions::strategy(play, variables) {
                    check.found.insert(Blocker::of(error, None));
                }
            }
            Visit::Task(reached) => check.task(&reached),
        });
        if check.found.is_empty() {
            return Ok(());
        }

        let helper = &self.state.helper;
        let mut places = BTreeMap::<String, String>::new();
        for blocker in check.found {
            let message = match &blocker.plugin {
                Some((kind, name)) => match helper.require(kind, name) {
                    // It has just been approved, and may have hidden what else its task lacks.
                    Ok(()) => return self.preflight(playbooks),
                    Err(why) => why.to_string(),
                },
                None => blocker.message,
            };
            let at = (blocker.line).map(|(path, line)| format!("\n  at {}:{line}", path.display()));
            places.entry(message).or_default().extend(at);
        }
        let all = places
            .into_iter()
            .map(|(message, places)| message + &places);
        Err(Error::Blocked(all.map(|it| self.mask(&it)).collect()))
    }
}

/// A template, of any of the three kinds.
#[derive(Clone, Copy)]
enum Source<'a> {
    Value(&'a Value),
    Condition(&'a Value),
    File(&'a Path, &'a str, &'a FileSyntax),
}

struct Preflight<'a> {
    checker: &'a Checker,
    found: BTreeSet<Blocker>,
    /// The variables looked at in this play, and whether each leads to anything unsupported.
    suspects: HashMap<Arc<str>, bool>,
    /// The keywords and variables with which every host of this play can be reached.
    routes: HashSet<String>,
}

impl Preflight<'_> {
    /// Checks one task. Its conditions and loop are evaluated only if it has something unsupported.
    fn task(&mut self, reached: &ReachedTask) {
        let mut found = self.routes(reached);
        let first = reached.variables(reached.hosts[0]);
        let known = Known::new(&first, reached.changes());
        if self.is_suspect(reached.task, &known) || self.has_suspect_template(reached, &known) {
            for host in reached.hosts {
                found.append(&mut self.on_host(reached, *host));
                if !found.is_empty() {
                    break;
                }
            }
        }
        if !found.is_empty() && reached.is_sure() {
            self.found.extend(found);
        }
    }

    fn is_suspect(&mut self, task: &Task, known: &Known) -> bool {
        let (own, scope) = (&task.keywords, &task.scope);
        let conditions = (scope.when.iter().chain(&own.changed_when))
            .chain(own.failed_when.iter().chain(&own.until))
            .map(|given| Source::Condition(&given.value));
        let values = (own.loop_.iter().map(|loop_| &loop_.terms))
            .map(|given| Source::Value(&given.value))
            .chain(rendered(task).map(|(source, _)| source));
        let is_refused = |(name, Spanned { value, .. }): (&Key, &Spanned)| {
            let is_refused = |check: fn(&Value) -> Result<()>| {
                let rendered = value.has_template().then(|| known.render(value)).flatten();
                check(rendered.as_ref().unwrap_or(value)).is_err()
            };
            check_parameter(&task.action, name, value).is_err()
                || task.spec().restriction(name).is_some_and(is_refused)
        };
        let chosen = chosen_module(task, &self.checker.resolver);
        matches!(
            chosen.as_ref().unwrap_or(&task.action),
            Action::Unsupported(_)
        ) || unready_action(task, known).is_some()
            || task.arguments.named.iter().any(is_refused)
            || self.loop_lookup(task).is_some()
            || conditions
                .chain(values)
                .any(|source| self.may_be_unsupported(source, known, 0))
            || task.refuse_keywords().is_err()
    }

    /// Returns whether a template file, as the first host would find it, may use anything
    /// unsupported.
    fn has_suspect_template(&mut self, reached: &ReachedTask, known: &Known) -> bool {
        let task = reached.task;
        let mut is_suspect = |known: &Known| {
            let (path, text, syntax) = self.template_file(task, known)?;
            Some(self.may_be_unsupported(Source::File(&path, &text, &syntax), known, 0))
        };
        is_suspect(known).unwrap_or_else(|| {
            let may_be_by_item =
                task.spec().reads == Some(InputFile::Template) && task.keywords.loop_.is_some();
            let certain_items =
                may_be_by_item.then(|| reached.certain_items(reached.hosts[0], MAX_ITEMS));
            let mut certain_items = certain_items.iter().flatten();
            certain_items.any(|item_vars| {
                is_suspect(&Known::new(item_vars, reached.changes())) == Some(true)
            })
        })
    }

    fn on_host(&mut self, reached: &ReachedTask, host: HostId) -> Vec<Blocker> {
        let (task, changes) = (reached.task, reached.changes());
        let mut found = Vec::new();
        let variables = reached.variables(host);
        let known = Known::new(&variables, changes);
        // A loop that cannot be made is no error if the task is skipped anyway.
        if let Some(loop_) = &task.keywords.loop_
            && (task.scope.when.iter()).all(|given| known.holds(given) == Some(true))
        {
            let line = line_of(loop_.terms.place.as_ref());
            found.extend((self.loop_lookup(task)).map(|it| Blocker::in_template(it, line.clone())));
            found.append(&mut self.blockers(Source::Value(&loop_.terms.value), &known, &line));
        }
        if let Some(variables) = reached.first_item(host) {
            found.append(&mut self.conditions(&task.scope.when, &Known::new(&variables, changes)));
        }
        for variables in reached.certain_items(host, MAX_ITEMS) {
            let known = Known::new(&variables, changes);
            found.append(&mut action_blockers(reached, &known));
            if let Some(Action::Unsupported(error)) = chosen_module(task, &self.checker.resolver) {
                found.push(Blocker::in_action(error, task));
            }
            for (source, given) in rendered(task) {
                found.append(&mut self.blockers(source, &known, &line_of(given.place.as_ref())));
            }
            if let Some((path, text, syntax)) = self.template_file(task, &known) {
                let line = line_of(task.place());
                let source = Source::File(&path, &text, &syntax);
                found.append(&mut self.blockers(source, &known, &line));
            }
            // In check mode the task may be skipped, and then it is not judged.
            let is_check = self.checker.state.settings.check
                || task.scope.innermost(Keyword::CheckMode).is_some();
            let own = &task.keywords;
            for conditions in [&own.changed_when, &own.failed_when, &own.until] {
                if let (Some(given), false) = (conditions.first(), is_check) {
                    let (source, line) = (Source::Condition(&given.value), given.place.as_ref());
                    found.extend(self.certain_blockers(source, None, &line_of(line), 0));
                }
            }
        }
        found
    }

    /// Checks the first condition that may not hold, since those after it may never be evaluated.
    fn conditions(&mut self, conditions: &[Spanned], known: &Known) -> Vec<Blocker> {
        let first = conditions.iter().find(|it| known.holds(it) != Some(true));
        first.map_or_else(Vec::new, |given| {
            let line = line_of(given.place.as_ref());
            self.blockers(Source::Condition(&given.value), known, &line)
        })
    }

    fn loop_lookup(&self, task: &Task) -> Option<Unsupported> {
        let name = task.keywords.loop_.as_ref()?.lookup.as_ref()?;
        let call = Value::user_text(&format!("{{{{ q({name:?}) }}}}"));
        self.checker.state.templar.check(&call).ok()?.pop()
    }

    fn template_file(&self, task: &Task, known: &Known) -> Option<(PathBuf, String, FileSyntax)> {
        let is_template = task.spec().reads == Some(InputFile::Template);
        (is_template && task.arguments.whole.is_empty()).then_some(())?;
        let mut syntax = FileSyntax::default();
        for (name, given) in &task.arguments.named {
            let name = name.to_string();
            if name.ends_with("_string") {
                syntax.set(&name, &known.render(&given.value)?).ok()?;
            }
        }
        let name = known.render(task.arguments.get("src")?)?.to_string();
        let path = find_file(&known.variables.search_path(), "templates", &name).ok()?;
        let text = self.read(&path, known)?;
        Some((path, text, syntax))
    }

    /// Reads a template if it is a plain file, since anything else could block.
    fn read(&self, path: &Path, known: &Known) -> Option<String> {
        let templar = &self.checker.state.templar;
        (path.is_file() && !known.changes.may_have_written(path))
            .then(|| templar.read(path).ok())?
    }

    fn included(&self, name: &str, by: Source, known: &Known) -> Option<(PathBuf, String)> {
        let Source::File(by, ..) = by else {
            return None;
        };
        let search_path = known.variables.search_path();
        let path = find_file(&search_path, "templates", name).ok();
        let path = path.unwrap_or_else(|| by.with_file_name(name));
        let text = self.read(&path, known)?;
        Some((path, text))
    }

    /// Returns what a template uses. One that does not parse uses nothing, since Ansible fails it too.
    fn needs(&self, source: Source) -> Needs {
        let templar = &self.checker.state.templar;
        let needs = match source {
            Source::Value(value) => templar.needs(value),
            Source::Condition(condition) => templar.needs_of_condition(condition),
            Source::File(_, text, syntax) => templar.needs_of_file(text, syntax),
        };
        needs.unwrap_or_default()
    }

    /// Returns whether any branch of the template, or of the variables and files that it uses,
    /// lacks anything.
    fn may_be_unsupported(&mut self, source: Source, known: &Known, depth: usize) -> bool {
        let needs = self.needs(source);
        if !needs.unsupported.is_empty() || depth == MAX_DEPTH {
            return !needs.unsupported.is_empty();
        }
        for (name, _) in needs.variables {
            if !self.suspects.contains_key(&name) {
                self.suspects.insert(name.clone(), false);
                let is_suspect = written(&name, known).is_some_and(|value| {
                    self.may_be_unsupported(Source::Value(&value), known, depth + 1)
                });
                self.suspects.insert(name.clone(), is_suspect);
            }
            if self.suspects[&name] {
                return true;
            }
        }
        needs.files.into_iter().any(|(name, _)| {
            let (Source::File(.., syntax), Some((path, text))) =
                (source, self.included(&name, source, known))
            else {
                return false;
            };
            // No variable has a slash in its name.
            let key = Arc::<str>::from(format!("/{}", path.display()));
            if !self.suspects.contains_key(&key) {
                self.suspects.insert(key.clone(), false);
                let is_suspect =
                    self.may_be_unsupported(Source::File(&path, &text, syntax), known, depth + 1);
                self.suspects.insert(key.clone(), is_suspect);
            }
            self.suspects[&key]
        })
    }

    /// Returns what every rendering lacks, or else what the rendering with the known variables
    /// does.
    fn blockers(&mut self, source: Source, known: &Known, line: &Line) -> Vec<Blocker> {
        if !self.may_be_unsupported(source, known, 0) {
            return Vec::new();
        }
        let found = self.certain_blockers(source, Some(known), line, 0);
        if !found.is_empty() {
            return found;
        }
        let templar = &self.checker.state.templar;
        let rendering = known.sure(|known| match source {
            Source::Value(value) => templar.render(value, known).map(drop),
            Source::Condition(condition) => templar.holds(condition, known).map(drop),
            Source::File(path, text, syntax) => {
                templar.render_file(path, text, syntax, known).map(drop)
            }
        });
        let error = rendering
            .and_then(Result::err)
            .filter(template::Error::is_unsupported);
        Vec::from_iter(error.map(|error| Blocker::of(error, line.clone())))
    }

    /// Returns what every rendering of the template lacks. Without `known`, variables are not
    /// followed.
    fn certain_blockers(
        &self,
        source: Source,
        known: Option<&Known>,
        line: &Line,
        depth: usize,
    ) -> Vec<Blocker> {
        let needs = self.needs(source);
        let at = |lacking: &Unsupported| match source {
            Source::File(path, text, _) => {
                Some((path.into(), first_line_with(text, &lacking.name)))
            }
            _ => line.clone(),
        };
        let blocker = |lacking| Blocker::in_template(Unsupported::clone(&lacking), at(&lacking));
        let found = Vec::from_iter(sure(needs.unsupported).map(blocker));
        let (Some(known), [], ..MAX_DEPTH) = (known, &found[..], depth) else {
            return found;
        };
        // Only the first suspect is followed, so that variables which use each other take no time.
        let is_suspect = |name: &Arc<str>| self.suspects.get(name) == Some(&true);
        let value = sure(needs.variables).filter(is_suspect).find_map(|name| {
            // The entries of a list or a mapping are rendered only if they are used.
            written(&name, known).filter(|value| matches!(value, Value::Text(_)))
        });
        if let Some(value) = value {
            return self.certain_blockers(Source::Value(&value), Some(known), line, depth + 1);
        }
        let mut files = sure(needs.files).filter_map(|name| self.included(&name, source, known));
        let file = files.find(|(path, _)| is_suspect(&format!("/{}", path.display()).into()));
        match (source, file) {
            (Source::File(.., syntax), Some((path, text))) => {
                let source = Source::File(&path, &text, syntax);
                self.certain_blockers(source, Some(known), line, depth + 1)
            }
            _ => found,
        }
    }

    /// Checks the connections and the ways to become. Few tasks differ from
    /// their play in these, so each combination is checked once.
    fn routes(&mut self, reached: &ReachedTask) -> Vec<Blocker> {
        let (task, changes) = (reached.task, reached.changes());
        let needs_host = !task.action.is_plugin() || task.spec().needs_route;
        if !needs_host || changes.everything || changes.groups {
            return Vec::new();
        }
        let gathers = task.gathers_facts;
        let steers = |name: &Key| matches!(name, Key::Text(name) if is_connection_variable(name) || &**name == "ansible_facts_modules");
        let scope = &task.scope;
        let keywords = scope.keywords.iter().filter(|(keyword, _)| {
            use Keyword::{Become, BecomeMethod, BecomeUser, Connection, DelegateTo, RemoteUser};
            matches!(
                keyword,
                Become | BecomeMethod | BecomeUser | Connection | DelegateTo | RemoteUser
            )
        });
        let keywords = Vec::from_iter(keywords.map(|(keyword, given)| (keyword, &given.value)));
        let own = scope.vars.iter().chain(&*scope.params);
        let own = Vec::from_iter(own.filter(|(name, _)| steers(name)));
        let key = format!("{:?}", (gathers, keywords, own));
        if self.routes.contains(&key) {
            return Vec::new();
        }
        if (changes.names.iter()).any(|name| steers(&Key::Text(name.clone()))) {
            return Vec::new();
        }
        let mut tracker = changes.tracker();
        let try_route = |variables: &TaskVars| -> Result<()> {
            let delegate = variables.delegate()?;
            let worker = delegate.as_ref().unwrap_or(variables);
            route(worker, variables)?;
            if gathers {
                refuse_other_fact_modules(variables)?;
            }
            Ok(())
        };
        let mut is_fine = true;
        for host in reached.hosts {
            // A doubt about one host is none about the next.
            if !tracker.is_untainted() {
                tracker = changes.tracker();
            }
            if let Err(error) = try_route(&reached.variables(*host).tracked_by(&tracker))
                && error.kind == TaskErrorKind::Unsupported
            {
                is_fine = false;
                if tracker.is_untainted() && !reached.certain_items(*host, 1).is_empty() {
                    let message = format!("{}: {error}", self.checker.state.name(*host));
                    return vec![Blocker::of(message, line_of(task.place()))];
                }
            }
        }
        self.routes.extend(is_fine.then_some(key));
        Vec::new()
    }
}

fn sure<T>(all: Vec<(T, bool)>) -> impl Iterator<Item = T> {
    (all.into_iter()).filter_map(|(part, is_sure)| is_sure.then_some(part))
}

fn written(name: &str, known: &Known) -> Option<Value> {
    match known.get(name)? {
        Variable::Written(value) => Some(value),
        Variable::Data(_) => None,
    }
}

/// Returns the templates that are rendered whenever the task runs.
fn rendered(task: &Task) -> impl Iterator<Item = (Source<'_>, &Spanned)> {
    let (spec, scope) = (task.spec(), &task.scope);
    // Below its `verbosity`, `debug` evaluates nothing.
    let evaluates = !spec.is_debug || task.arguments.get("verbosity").is_none();
    let named = task
        .arguments
        .named
        .iter()
        .filter_map(move |(name, given)| {
            let is_expression = evaluates && is_among(spec.expressions, name);
            let source = match (is_expression, is_among(spec.unrendered, name)) {
                // Only the first of several conditions is sure to be evaluated.
                (true, true) => Source::Condition(given.value.each().first()?),
                (true, false) => Source::Condition(&given.value),
                (false, true) => return None,
                (false, false) => Source::Value(&given.value),
            };
            Some((source, given))
        });
    let mut others = Vec::from_iter(&task.arguments.whole);
    if !task.is_include() {
        others.extend((scope.notify.iter()).chain(scope.innermost(Keyword::DelegateTo)));
    }
    if !task.action.is_plugin() {
        others.extend(&scope.environment);
    }
    named.chain(others.into_iter().map(|it| (Source::Value(&it.value), it)))
}

fn unready_action(task: &Task, known: &Known) -> Option<Blocker> {
    let Action::PythonPlugin(name, _) = &task.action else {
        return None;
    };
    let is_ready = known.variables.state().helper.is_ready("action", name);
    (!is_ready)
        .then(|| Blocker::in_plugin(("action", name.to_string()), name, line_of(task.place())))
}

/// Returns what the task's module or action lacks.
fn action_blockers(reached: &ReachedTask, known: &Known) -> Vec<Blocker> {
    let task = reached.task;
    let place = task.place();
    if let Action::Unsupported(error) = &task.action {
        // A file that is included is read only then, when its collection may have been installed.
        if reached.changes().collections && task.scope.static_from > 0 {
            return Vec::new();
        }
        return vec![Blocker::in_action(error, task)];
    }
    if let Some(blocker) = unready_action(task, known) {
        return vec![blocker];
    }
    // A name that Ansible does not know either is an ordinary failure, which a playbook may expect.
    let may_be_expected = reached.is_rescuable
        || !task.keywords.failed_when.is_empty()
        || task.scope.innermost(Keyword::IgnoreErrors).is_some();
    let mut found = Vec::from_iter(task.refuse_keywords().err().map(|it| Blocker::of(it, None)));
    for (name, given) in &task.arguments.named {
        // What cannot be rendered yet is looked at as it is written.
        let value = known.render(&given.value);
        // Only a template that stands alone can give `omit` or null.
        let is_whole = |text: &str| text.trim().starts_with('{') && text.trim().ends_with('}');
        if value == Some(Value::Omit)
            || (value.is_none() && given.value.as_str().is_some_and(is_whole))
        {
            continue;
        }
        let value = value.as_ref().unwrap_or(&given.value);
        let is_unsupported =
            matches!(&task.action, Action::Module(it, _) if is_refused(it, name, value));
        let mut checked = Ok(());
        if is_unsupported || !may_be_expected {
            checked = check_parameter(&task.action, name, value);
        }
        let why = (checked.and_then(|()| task.spec().check_value(name, value))).err();
        found.extend(why.map(|why| Blocker::of(why, line_of(given.place.as_ref().or(place)))));
    }
    found
}
