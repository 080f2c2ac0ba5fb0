//! The templates of plays, tasks, variables and files, and what they name.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use wexec_template::{self as template, FileSyntax, Unsupported, find_file};
use wexec_vars::yaml::{Node, Span};
use wexec_vars::{Key, Loader, Value};

use super::blocker::{Blocker, Line, line_of};
use super::includes::plain_items;
use super::scan::Scan;
use super::{Topic, literal};
use crate::model::{InputFile, Play, Scope, Spanned, Task, is_among, plain_text};
use crate::variables::PlayOptions;

impl Scan<'_> {
    pub fn keywords_of(&mut self, play: &Play) {
        let options = [
            &play.strategy,
            &play.gather_facts,
            &play.max_fail_percentage,
            &play.force_handlers,
        ];
        let options = options.into_iter().flatten();
        if !options.clone().any(|given| given.value.has_template())
            && let Err(error) = PlayOptions::of(play, &self.variables)
        {
            self.note(Topic::Other, error, None);
        }
        let others = [&play.name, &play.serial, &play.order];
        (options.chain(others.into_iter().flatten()))
            .chain([&play.hosts])
            .chain(&play.vars_files)
            .chain(play.prompts.iter().map(|prompt| &prompt.options))
            .for_each(|given| self.given(given));
        self.scope(&play.scope);
        self.vars_in_files_of(&play.scope);
        for name in play.vars_files.iter().flat_map(|names| names.value.each()) {
            self.variables_named(name, &[play.folder.to_path_buf()]);
        }
    }

    pub fn templates_of(&mut self, task: &Task) {
        let (own, control) = (&task.keywords, &task.keywords.loop_control);
        self.scope(&task.scope);
        let single = [&own.retries, &own.delay, &own.run_async, &own.poll];
        (single.into_iter().chain([&control.label, &control.pause]))
            .flatten()
            .chain(&task.arguments.whole)
            .chain(own.loop_.iter().map(|loop_| &loop_.terms))
            .for_each(|given| self.given(given));
        [&own.changed_when, &own.failed_when, &own.until]
            .into_iter()
            .chain([&control.break_when])
            .flatten()
            .for_each(|given| self.conditions(given));
        for (name, given) in &task.arguments.named {
            if is_among(task.spec().expressions, name) {
                self.conditions(given);
            } else {
                self.given(given);
            }
        }
        let lookup = own.loop_.iter().flat_map(|loop_| &loop_.lookup);
        let lookup = lookup.map(|name| Value::user_text(&format!("{{{{ q({name:?}) }}}}")));
        for value in lookup.chain(own.name.clone()) {
            self.value(&value, own.place.as_ref());
        }
        if task.spec().reads == Some(InputFile::Template) {
            self.template_file(task);
        }
    }

    /// Checks the variables that a task brings. A fault in one fails whichever task uses it.
    pub fn variables_of(&mut self, task: &Task) {
        self.vars_in_files_of(&task.scope);
        if task.spec().reads == Some(InputFile::Vars)
            && let Some(name) = task.arguments.get("file")
        {
            self.variables_named(name, &self.search_path(task));
        }
    }

    fn search_path(&self, task: &Task) -> Vec<PathBuf> {
        self.variables.clone().in_scope(&task.scope).search_path()
    }

    fn scope(&mut self, scope: &Scope) {
        scope.when.iter().for_each(|given| self.conditions(given));
        (scope.keywords.iter().map(|(_, given)| given))
            .chain(&scope.notify)
            .chain(&scope.environment)
            .chain(&scope.module_defaults)
            .for_each(|given| self.given(given));
    }

    /// Checks the `vars` in the files of a scope, since parsed variables have lost their places.
    fn vars_in_files_of(&mut self, scope: &Scope) {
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

    /// Returns a file's content the first time that it is asked for, if it can be opened and
    /// parsed.
    fn unread(&mut self, path: &Path) -> Option<Node> {
        if !self.files.insert(path.to_owned()) {
            return None;
        }
        match self.checker.state.loader.node(path) {
            Ok(node) => return Some(Node::clone(&node)),
            Err(error) if error.is_syntax() => self.note(Topic::Other, error, None),
            Err(_) => {}
        }
        None
    }

    fn variables_named(&mut self, name: &Value, folders: &[PathBuf]) {
        let path = plain_text(name).and_then(|name| find_file(folders, "vars", name).ok());
        if let Some(node) = path.and_then(|path| self.unread(&path)) {
            self.node(&node);
        }
    }

    /// Checks every file of the folder, since a host's facts may pick any of them.
    pub fn variables_in(&mut self, folder: &Path) {
        if !self.files.insert(folder.to_owned()) {
            return;
        }
        for entry in folder.read_dir().into_iter().flatten().flatten() {
            let path = entry.path();
            let extension = path.extension().and_then(|extension| extension.to_str());
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                self.variables_in(&path);
            } else if (matches!(extension, Some("yml" | "yaml" | "json"))
                || extension.is_none()
                    && folder
                        .iter()
                        .any(|it| it == "group_vars" || it == "host_vars")
                    && !entry.file_name().to_string_lossy().starts_with('.'))
                && let Some(node) = self.unread(&path)
            {
                self.node(&node);
            }
        }
    }

    fn template_file(&mut self, task: &Task) {
        let is_delimiter = |name: &Key| name.to_string().ends_with("_string");
        let has_own_delimiters = task.arguments.named.keys().any(is_delimiter);
        let (Some(source), false) = (task.arguments.get("src"), has_own_delimiters) else {
            return;
        };
        let folders = self.search_path(task);
        let Some(name) = literal(task, "src") else {
            // No host need come to such a name, so a file that is not there is no finding.
            let variables = self.variables.clone().in_scope(&task.scope);
            for variables in plain_items(task, &variables) {
                let name = variables.render_value(source).ok();
                let path =
                    name.and_then(|it| find_file(&folders, "templates", &it.to_string()).ok());
                path.into_iter()
                    .for_each(|path| self.template_at(&path, task.place()));
            }
            return;
        };
        match find_file(&folders, "templates", name) {
            Ok(path) => self.template_at(&path, task.place()),
            Err(_) if Path::new(name).is_relative() => {
                let why = format!("there is no template named '{name}'");
                self.note(Topic::Other, why, task.place());
            }
            // An earlier task may make a file outside the playbook's folders.
            Err(_) => {}
        }
    }

    fn template_at(&mut self, path: &Path, used_at: Option<&Span>) {
        if !self.templates.contains_key(path) && path.is_file() {
            let before = std::mem::take(&mut self.recent);
            self.read_template(path, used_at);
            let found = std::mem::replace(&mut self.recent, before);
            self.templates.insert(path.to_owned(), found);
        }
        self.templates
            .get(path)
            .inspect(|found| self.recent.add(found));
    }

    fn read_template(&mut self, path: &Path, used_at: Option<&Span>) {
        let templar = &self.checker.state.templar;
        let source = match templar.read(path) {
            Ok(source) => source,
            Err(_) if Loader::is_vault(path) => return,
            Err(error) => return self.note(Topic::Other, error, used_at),
        };
        match templar.check_file(&source, &FileSyntax::default()) {
            Ok(all) => BTreeSet::from_iter(all).into_iter().for_each(|lacking| {
                let line = first_line_with(&source, &lacking.name);
                self.note_unsupported(lacking, Some((path.to_owned(), line)));
            }),
            Err(error) => {
                let why = format!("in {}, {error}", path.display());
                self.note(Topic::Other, why, used_at);
            }
        }
    }

    fn note_unsupported(&mut self, lacking: Unsupported, line: Line) {
        match lacking.kind {
            Unsupported::ARGUMENT => self.add(Topic::Filter, Blocker::of(lacking, line)),
            kind => self.uses((kind, lacking.name), line),
        }
    }

    pub fn node(&mut self, node: &Node) {
        match (node.as_list(), node.as_map()) {
            (Some(items), _) => items.iter().for_each(|item| self.node(item)),
            (_, Some(entries)) => entries.iter().for_each(|(_, value)| self.node(value)),
            _ => self.value(&node.to_value(), Some(&node.place)),
        }
    }

    fn given(&mut self, given: &Spanned) {
        self.value(&given.value, given.place.as_ref());
    }

    fn value(&mut self, value: &Value, place: Option<&Span>) {
        self.checked(self.checker.state.templar.check(value), place);
    }

    fn conditions(&mut self, given: &Spanned) {
        for condition in given.value.each() {
            let checked = self.checker.state.templar.check_condition(condition);
            self.checked(checked, given.place.as_ref());
        }
    }

    fn checked(&mut self, checked: template::Result<Vec<Unsupported>>, place: Option<&Span>) {
        match checked {
            Ok(all) => (all.into_iter()).for_each(|it| self.note_unsupported(it, line_of(place))),
            Err(error) => self.note(Topic::Other, error, place),
        }
    }
}

pub(super) fn first_line_with(source: &str, name: &str) -> usize {
    let is_apart = |c: char| !c.is_alphanumeric() && !"_.".contains(c);
    let has_name = |line: &str| line.split(is_apart).any(|word| word == name);
    let is_code = |line: &str| line.contains("{{") || line.contains("{%");
    let in_code = source
        .lines()
        .position(|line| is_code(line) && has_name(line));
    let line = in_code.or_else(|| source.lines().position(|line| line.contains(name)));
    line.unwrap_or(0) + 1
}
