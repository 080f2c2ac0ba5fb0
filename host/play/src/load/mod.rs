//! From YAML to plays, roles and tasks.

mod keywords;
mod paths;
mod play;
mod role;
mod tasks;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use wexec_client::manifest::nearest;
use wexec_vars::yaml::{Node, Place};
use wexec_vars::{Map, Value};

use self::play::read_playbook;
pub(crate) use self::role::RoleRequest;
pub(crate) use self::tasks::TaskKind;
use crate::engine::Engine;
use crate::model::{Error, Playbook, RoleContributions, Scope, Spanned, TaskError};
use crate::report::Event;
use crate::variables::TaskVars;

/// Files within files, by import, include or dependency. A recursive include may be meant.
const MAX_NESTING: usize = 100;
/// Tasks that one reading may give, since a few files that each import the next twice give millions.
const MAX_TASKS: usize = 1_000_000;

pub(crate) struct Parser<'a> {
    pub engine: &'a Engine,
    /// What the names of imported files and roles may use: no host's variables.
    pub variables: TaskVars,
    pub contributions: RoleContributions,
    /// The folder of the play's file.
    pub folder: Arc<Path>,
    tasks_read: usize,
}

impl Engine {
    /// Reads a playbook, and all that it imports. `path` may also be the full name of a collection's.
    pub fn load(&self, path: &Path) -> Result<Playbook, Error> {
        let mut plays = Vec::new();
        let mut scope = Scope::default();
        let name = path.to_str().filter(|_| !path.exists());
        let in_collection = name.and_then(|name| {
            let parser = Parser::new(self, TaskVars::of_run(&self.state), Path::new(".").into());
            parser.collection_playbook(name, &mut scope)
        });
        let path = in_collection.as_deref().unwrap_or(path);
        read_playbook(self, path, &scope, &mut plays)?;
        self.pass_on_warnings();
        Ok(Playbook {
            path: path.to_owned(),
            plays,
        })
    }
}

impl<'a> Parser<'a> {
    pub fn new(engine: &'a Engine, variables: TaskVars, folder: Arc<Path>) -> Parser<'a> {
        Parser {
            engine,
            variables,
            contributions: RoleContributions::default(),
            folder,
            tasks_read: 0,
        }
    }

    /// Renders what must be known before any host is.
    fn render(&self, given: &Spanned, scope: &Scope) -> Result<Value, Error> {
        if !given.value.has_template() {
            return Ok(given.value.clone());
        }
        let variables = self.variables.clone().in_scope(&Arc::new(scope.clone()));
        variables.render(given).map_err(|error| {
            let advice = "tags and the names in an import are rendered before any host is known; for a host's variables, use an include";
            Error::Syntax(format!("{}\n{advice}", error.message))
        })
    }

    /// Counts a task or a role against `MAX_TASKS`.
    fn count(&mut self, place: Option<&Place>) -> Result<(), Error> {
        self.tasks_read += 1;
        if self.tasks_read <= MAX_TASKS {
            return Ok(());
        }
        let why = format!("the imports add up to more than {MAX_TASKS} tasks and roles");
        Err(Error::Syntax(TaskError::new(why).at(place).message))
    }

    /// For a keyword that Ansible takes in this place, and does nothing with.
    fn warn_of_no_effect(&self, name: &str, what: &str, place: &Place) {
        let why = TaskError::new(format!("`{name}` has no effect on {what}; remove it"));
        self.engine
            .emit(Event::Warning(why.at(Some(place)).message));
    }

    /// Where a collection such as `acme.tools` may be installed.
    fn collection_folders(&self, collection: &str, scope: &Scope) -> Vec<PathBuf> {
        let first_playbook = scope.files.first().and_then(|file| file.parent());
        let beside = [first_playbook.unwrap_or(&self.folder), &self.folder]
            .map(|folder| folder.join("collections"));
        let configured = &self.engine.state.settings.config.collections_path;
        let below = |root: &PathBuf| {
            if root.ends_with("ansible_collections") {
                root.join(collection.replace('.', "/"))
            } else {
                root.join("ansible_collections")
                    .join(collection.replace('.', "/"))
            }
        };
        let mut folders = Vec::from_iter(beside.iter().chain(configured).map(below));
        // It may have come with Ansible itself.
        if !folders.iter().any(|folder| folder.is_dir()) {
            folders.extend(self.engine.library.borrow().python.collection(collection));
        }
        folders
    }

    fn variables_file(&self, path: &Path) -> Result<Map, Error> {
        mapping(&self.engine.state.loader.node(path)?, "a file of variables")
    }
}

fn spanned(node: &Node) -> Spanned {
    Spanned {
        value: node.to_value(),
        place: Some(node.place.clone()),
    }
}

/// A list's items, or a single value. Null is none.
fn one_or_many(node: &Node) -> &[Node] {
    match node.as_list() {
        Some(items) => items,
        None if node.is_null() => &[],
        None => std::slice::from_ref(node),
    }
}

fn list<'n>(node: &'n Node, what: &str) -> Result<&'n [Node], Error> {
    let wrong = || {
        Error::syntax(
            &node.place,
            format!("{what} must be a list, each item starting with `- `"),
        )
    };
    node.as_list()
        .or(node.is_null().then_some(&[]))
        .ok_or_else(wrong)
}

/// A mapping's entries, with keys as text.
fn entries<'n>(node: &'n Node, what: &str) -> Result<Vec<(&'n str, &'n Place, &'n Node)>, Error> {
    let entries = node.as_map().ok_or_else(|| {
        Error::syntax(
            &node.place,
            format!("{what} must be a mapping, such as `name: value`"),
        )
    })?;
    let entry = |(key, value): &'n (Node, Node)| {
        let name = key
            .as_str()
            .ok_or_else(|| Error::syntax(&key.place, "this key must be text"))?;
        Ok((name, &key.place, value))
    };
    entries.iter().map(entry).collect()
}

fn mapping(node: &Node, what: &str) -> Result<Map, Error> {
    match node.to_value() {
        Value::Map(map) => Ok(Arc::unwrap_or_clone(map)),
        Value::Null => Ok(Map::new()),
        _ => Err(Error::syntax(
            &node.place,
            format!("{what} must be a mapping, such as `name: value`"),
        )),
    }
}

fn refuse_other_keywords(node: &Node, what: &str, known: &[&str]) -> Result<(), Error> {
    let entries = entries(node, what)?;
    match entries.iter().find(|(name, ..)| !known.contains(name)) {
        Some((name, place, _)) => Err(unknown_keyword(name, place, what, known.iter().copied())),
        None => Ok(()),
    }
}

fn unknown_keyword<'k>(
    name: &str,
    place: &Place,
    what: &str,
    known: impl Iterator<Item = &'k str>,
) -> Error {
    let hint = nearest(name, known).map(|near| format!("; did you mean `{near}`?"));
    Error::syntax(
        place,
        format!(
            "`{name}` is not a keyword of {what}{}",
            hint.unwrap_or_default()
        ),
    )
}

impl Scope {
    /// The scope of a file that this one brings in.
    pub(crate) fn entering(
        &self,
        path: &Path,
        is_static: bool,
        place: Option<&Place>,
    ) -> Result<Scope, Error> {
        let path: Arc<Path> = std::fs::canonicalize(path.with_file_name("."))
            .map_or_else(
                |_| path.to_owned(),
                |folder| folder.join(path.file_name().unwrap_or_default()),
            )
            .into();
        let mut scope = self.clone();
        scope.static_from = if is_static {
            self.static_from
        } else {
            self.files.len()
        };
        let problem = if scope.files[scope.static_from..].contains(&path) {
            format!(
                "{} imports or depends on itself; use an include with a condition if that is meant",
                path.display()
            )
        } else if scope.files.len() == MAX_NESTING {
            format!(
                "includes are nested more than {MAX_NESTING} deep; {} probably includes itself without end",
                path.display()
            )
        } else {
            scope.files.push(path);
            return Ok(scope);
        };
        Err(Error::Syntax(TaskError::new(problem).at(place).message))
    }
}

/// The first of `name.yml`, `name.yaml`, `name.json` and `name` that exists.
fn with_extension(path: PathBuf) -> Option<PathBuf> {
    let extended = |extension: &str| {
        let mut name = path.clone().into_os_string();
        name.push(extension);
        PathBuf::from(name)
    };
    [".yml", ".yaml", ".json", ""]
        .into_iter()
        .map(extended)
        .find(|path| path.exists())
}
