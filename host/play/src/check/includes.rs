//! Following includes without a host.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexMap;
use wexec_vars::{Map, Value};

use super::Topic;
use super::blocker::line_of;
use super::scan::Scan;
use crate::model::{Error, Play, Scope, Task, TaskErrorKind};
use crate::variables::TaskVars;

pub(super) type Includes = VecDeque<(Arc<Task>, Arc<Scope>)>;

impl Scan<'_> {
    pub fn follow(&mut self, play: &Play, task: &Task, around: &Scope, includes: &mut Includes) {
        let mut written = task.arguments.unrendered();
        written.shift_remove("apply");
        let mut is_followed = false;
        if task.arguments.whole.is_empty() && !written.values().any(Value::has_template) {
            match self.read(play, task, around, written, includes) {
                Ok(()) => is_followed = true,
                // When the include is reached, there is a host whose variables may name the import.
                Err(Error::Syntax(why)) if why.kind == TaskErrorKind::NeedsHost => {}
                Err(error) => {
                    self.note(Topic::Other, error, None);
                    return self.count(task);
                }
            }
        } else if self.is_thorough {
            // No host need come to a guess, so one that cannot be read is no finding.
            for guess in self.guesses(task, &written) {
                let file = guess.get("file").map(Value::to_string);
                is_followed |= file.is_some_and(|file| self.included.contains(&file))
                    || self.read(play, task, around, guess, includes).is_ok();
            }
        }
        if !is_followed {
            self.unfollowed.extend(line_of(task.place()));
        }
    }

    fn read(
        &mut self,
        play: &Play,
        task: &Task,
        around: &Scope,
        arguments: Map,
        includes: &mut Includes,
    ) -> Result<(), Error> {
        let of_role = task.includes_role().then(|| format!("{arguments:?}"));
        let (scope, variables) = (around.clone(), self.variables.clone());
        let read = (self.checker.reader).include(play, task, arguments, scope, variables)?;
        (self.included_tasks).extend(read.contributions.with_tasks_of(&read.steps));
        if self.included.insert(of_role.unwrap_or(read.name)) {
            self.steps(&read.steps, includes);
            self.contributions(&read.contributions, includes);
        }
        Ok(())
    }

    /// Returns the arguments as they render without a host, and each file that a host could make of
    /// them.
    fn guesses(&self, task: &Task, written: &Map) -> Vec<Map> {
        let variables = self.variables.clone().in_scope(&task.scope);
        let render = |item: TaskVars| item.include_arguments(task).ok();
        let rendered = plain_items(task, &variables).into_iter().filter_map(render);
        let files = (written.get("file").into_iter())
            .flat_map(|name| matching_files(task, &name.to_string(), &variables))
            .map(|path| Map::from([("file".into(), (&*path.to_string_lossy()).into())]));
        let mut distinct = IndexMap::new();
        for guess in rendered.chain(files) {
            distinct.insert(format!("{guess:?}"), guess);
        }
        distinct.into_values().collect()
    }
}

/// Returns the variables of each item of a plain loop that needs no host, or else those of the
/// task.
pub(super) fn plain_items(task: &Task, variables: &TaskVars) -> Vec<TaskVars> {
    let loop_ = (task.keywords.loop_.as_ref())
        .filter(|loop_| matches!(loop_.lookup.as_deref(), None | Some("items" | "list")));
    let Some(Ok(items)) = loop_.map(|loop_| variables.render(&loop_.terms)) else {
        return vec![variables.clone()];
    };
    let name = task.keywords.loop_control.loop_var.as_ref();
    let name = name.map_or("item".to_owned(), |name| name.value.to_string());
    let item_vars = |item: &Value| {
        let mut variables = variables.clone();
        variables.set_local(&name, item.clone());
        variables
    };
    items.each().iter().map(item_vars).collect()
}

/// Returns the files whose names fit, with anything in the place of each `{{ … }}`.
fn matching_files(task: &Task, name: &str, variables: &TaskVars) -> Vec<PathBuf> {
    let role = task.scope.role.as_ref().map(|role| &*role.path);
    let playbook_dir = variables.playbook_dir();
    let escaped = |path: &Path| glob::Pattern::escape(&path.to_string_lossy());
    let mut pieces = name.split("{{");
    let mut pattern = glob::Pattern::escape(pieces.next().unwrap_or_default());
    for piece in pieces {
        let (code, text) = piece.split_once("}}").unwrap_or((piece, ""));
        match (code.trim(), role) {
            ("role_path", Some(role)) => pattern += &escaped(role),
            ("playbook_dir", _) => pattern += &escaped(&playbook_dir),
            _ if pattern.ends_with('*') => {}
            _ => pattern.push('*'),
        }
        pattern += &glob::Pattern::escape(text);
    }
    let lookup = task.keywords.loop_.iter().flat_map(|loop_| {
        let lookup = loop_.lookup.as_deref().unwrap_or_default();
        [lookup.to_owned(), loop_.terms.value.to_string()]
    });
    let is_search = (lookup.chain([name.to_owned()])).any(|code| code.contains("first_found"));
    // Only a role's `tasks` holds nothing but tasks, so elsewhere a name must start with a clue.
    let folders = match (role, &*pattern) {
        (Some(role), "*") if is_search => {
            pattern = "**/*.y*ml".to_owned();
            vec![role.join("tasks")]
        }
        (_, "*") => Vec::new(),
        (None, _) if pattern.starts_with('*') => Vec::new(),
        _ => {
            let own = task.scope.files.last().and_then(|file| file.parent());
            let outer = role.map_or(playbook_dir, |role| role.join("tasks"));
            own.map(PathBuf::from).into_iter().chain([outer]).collect()
        }
    };
    let matches = |folder: &PathBuf| {
        let pattern = Path::new(&escaped(folder)).join(&pattern);
        let paths = glob::glob(&pattern.to_string_lossy()).into_iter().flatten();
        Vec::from_iter(paths.flatten().filter(|path| path.is_file()))
    };
    folders.iter().flat_map(matches).collect()
}
