//! Whether anything could read the `mimetype` or `charset` of a `stat`, for which a target must
//! start `file`.
//!
//! This searches the text of all that the run can render. In any doubt, the type is asked for.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use wexec_template::find_file;
use wexec_vars::{Loader, Value};

use super::scan::Scan;
use super::{Checker, literal};
use crate::model::{InputFile, Play, Step, Task, plain_text};
use crate::variables::TaskVars;

/// The most text that is searched. More would cost more than it saves.
const MAX_BYTES: usize = 4 << 20;

/// What may follow a result's `stat` and give away the type: its keys, and a mapping's methods.
const REVEALING_KEYS: [&str; 7] = [
    "mimetype", "charset", "items", "keys", "values", "get", "copy",
];

impl Checker {
    /// Returns the names that `stat` registers and whose type nothing reads. `None` in doubt.
    pub(crate) fn unread_mime_types(&self, plays: &[&Play]) -> Option<HashSet<Arc<str>>> {
        let is_stat = |task: &Task| task.spec().reports_mime_type;
        let mut may_have_stat = false;
        for steps in plays.iter().flat_map(|play| &play.sections) {
            Step::walk(steps, &mut |task, around| {
                may_have_stat |= around.is_some() || is_stat(task);
            });
        }
        if !may_have_stat {
            return None;
        }
        let (mut names, mut files) = (HashSet::new(), BTreeSet::new());
        for play in plays {
            let scan = Scan::of(self, [*play], false);
            if !scan.unfollowed.is_empty() {
                return None;
            }
            for task in play.tasks().into_iter().chain(scan.included_tasks) {
                if is_stat(&task) {
                    names.extend(task.keywords.register.clone());
                }
                self.add_files_of_task(&task, &mut files)?;
            }
            add_files_of_play(play, &mut files)?;
        }
        if names.is_empty() {
            return None;
        }
        let settings = &self.state.settings;
        for source in settings.inventory_sources.iter().map(Path::new) {
            files.insert(source.to_owned());
            files.extend(source.parent().into_iter().flat_map(variable_folders));
        }
        let mut text = Value::from(settings.extra_vars.clone()).repr();
        let walk = |top| walkdir::WalkDir::new(top).follow_links(true);
        for entry in files.iter().flat_map(walk) {
            match entry {
                Ok(file) if file.file_type().is_file() => {
                    text += &text_of(file.path(), &self.state.loader)?
                }
                _ => {}
            }
            if text.len() > MAX_BYTES {
                return None;
            }
        }
        if reads_unnamed(&text) {
            return None;
        }
        let has_hostvars = around(&text, "hostvars").next().is_some();
        names.retain(|name| !may_read_type(&text, name, has_hostvars));
        Some(names)
    }

    fn add_files_of_task(&self, task: &Task, files: &mut BTreeSet<PathBuf>) -> Option<()> {
        files.extend(task.scope.files.iter().map(|file| file.to_path_buf()));
        for role in task.scope.role.iter().flat_map(|role| role.lineage()) {
            files.extend(role_folders(&role.path));
        }
        let name = match task.spec().reads {
            _ if task.spec().is_templated() => return None,
            Some(InputFile::Template) => literal(task, "src"),
            Some(InputFile::Vars) => literal(task, "file"),
            None => return Some(()),
        };
        let kind = task.spec().search_folder();
        let variables = TaskVars::of_run(&self.state).in_scope(&task.scope);
        files.insert(find_file(&variables.search_path(), kind, name?).ok()?);
        Some(())
    }
}

/// Returns a file's text. A vault that the run has not opened gives `None`, lest a password be
/// asked for.
fn text_of(file: &Path, loader: &Loader) -> Option<String> {
    (file.metadata().ok()?.len() <= MAX_BYTES as u64).then_some(())?;
    if Loader::is_vault(file) {
        let by_full_path = || loader.already_read(&std::path::absolute(file).ok()?);
        let node = loader.already_read(file).or_else(by_full_path)?;
        return Some(format!("\n{}", node.to_value().repr()));
    }
    let bytes = std::fs::read(file).ok()?;
    Some(format!("\n{}", String::from_utf8_lossy(&bytes)))
}

fn add_files_of_play(play: &Play, files: &mut BTreeSet<PathBuf>) -> Option<()> {
    files.extend(play.scope.files.iter().map(|file| file.to_path_buf()));
    files.extend(variable_folders(&play.folder));
    files.extend((play.contributions.roles.iter()).flat_map(|role| role_folders(&role.path)));
    for name in play.vars_files.iter().flat_map(|names| names.value.each()) {
        let name = plain_text(name)?;
        files.insert(find_file(&[play.folder.to_path_buf()], "vars", name).ok()?);
    }
    Some(())
}

fn variable_folders(beside: &Path) -> [PathBuf; 2] {
    ["group_vars", "host_vars"].map(|name| beside.join(name))
}

fn role_folders(role: &Path) -> [PathBuf; 3] {
    ["defaults", "vars", "meta"].map(|name| role.join(name))
}

fn is_in_name(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

/// Returns the text before and after each place where `word` stands alone.
fn around<'t>(text: &'t str, word: &'t str) -> impl Iterator<Item = (&'t str, &'t str)> {
    let places = text.match_indices(word);
    places
        .map(move |(at, _)| (&text[..at], &text[at + word.len()..]))
        .filter(|(before, after)| !before.ends_with(is_in_name) && !after.starts_with(is_in_name))
}

/// Returns whether a template could reach a variable without naming it, or render a file that was
/// not searched.
fn reads_unnamed(text: &str) -> bool {
    let has = |word| around(text, word).next().is_some();
    let starts_statement = |it: &str| it.trim_end_matches([' ', '\n', '-', '+']).ends_with('%');
    ["with_template", "with_vars", "ansible_failed_result"]
        .into_iter()
        .any(has)
        || around(text, "hostvars").any(|(_, after)| !names_variable_of_host(after))
        || around(text, "vars").any(|(_, after)| !after.starts_with([':', '/']))
        || around(text, "template").any(|(_, after)| after.starts_with(['\'', '"', '\\']))
        || ["include", "import", "from", "extends"]
            .into_iter()
            .any(|word| around(text, word).any(|(before, _)| starts_statement(before)))
}

/// Returns whether what follows `hostvars` picks a host, and then a variable by its literal name.
fn names_variable_of_host(after: &str) -> bool {
    let after_key = |text| {
        let (_, rest) = key(text).filter(|(key, _)| !REVEALING_KEYS.contains(key))?;
        Some(rest)
    };
    let mut depth = 0;
    let closes = |letter: char| {
        depth += i32::from(letter == '[') - i32::from(letter == ']');
        depth == 0
    };
    let after_host = if after.starts_with('[') {
        after.split_once(closes).map(|(_, rest)| rest)
    } else {
        after_key(after)
    };
    after_host.and_then(after_key).is_some()
}

/// Returns whether the name is used other than to register it, test it or take a harmless key of
/// it.
fn may_read_type(text: &str, name: &str, has_hostvars: bool) -> bool {
    around(text, name).any(|(before, after)| {
        let is_harmless = match key(after) {
            Some(("stat", rest)) => {
                key(rest).is_some_and(|(key, _)| !REVEALING_KEYS.contains(&key))
            }
            Some((key, _)) => matches!(key, "changed" | "failed" | "skipped" | "msg"),
            None => before.ends_with("register: ") || after.starts_with(" is "),
        };
        // After a dot it is an attribute or the end of a file's name, unless it is a host's variable.
        !is_harmless && (has_hostvars || !before.ends_with('.'))
    })
}

/// Returns the key of a leading `.key` or `['key']`, and the text after it.
fn key(text: &str) -> Option<(&str, &str)> {
    let (start, end) = [(".", ""), ("['", "']"), ("[\"", "\"]")]
        .into_iter()
        .find(|(start, _)| text.starts_with(start))?;
    let text = &text[start.len()..];
    let (key, rest) = text.split_at(text.find(|it| !is_in_name(it)).unwrap_or(text.len()));
    (!key.is_empty()).then_some((key, rest.strip_prefix(end)?))
}
