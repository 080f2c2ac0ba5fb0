//! From YAML to plays, roles and tasks.

mod keywords;
mod paths;
mod play;
mod role;
mod tasks;

use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use wexec_client::manifest::nearest;
use wexec_vars::yaml::{Node, Span};
use wexec_vars::{Map, Value};

use self::play::read_playbook;
use self::role::RoleRequest;
use self::tasks::TaskKind;
use crate::model::*;
use crate::python::collection_below;
use crate::report::Reporter;
use crate::resolve::Resolver;
use crate::variables::{RunState, TaskVars};

/// The most tasks of one reading. A few files that each import the next twice give millions.
const MAX_TASKS: usize = 1_000_000;

/// The state of reading one play, or one include.
struct Parser<'a> {
    reader: &'a Reader,
    /// What the names of imported files and roles may use: no host's variables.
    pub variables: TaskVars,
    pub contributions: RoleContributions,
    /// The folder of the play's file.
    pub folder: Arc<Path>,
    tasks_read: usize,
    /// The roles that were not found, and so left out.
    pub missing_roles: Vec<TaskError>,
}

/// Reads playbooks, and the files that their includes name. It needs no host and no connection.
pub(crate) struct Reader {
    pub state: Arc<RunState>,
    pub resolver: Rc<Resolver>,
    pub reporter: Arc<Reporter>,
}

/// What an include has read.
pub(crate) struct Included {
    /// The path of the file, or the name of the role.
    pub name: String,
    pub steps: Vec<Step>,
    pub contributions: RoleContributions,
}

impl Reader {
    /// Reads a playbook, and all that it imports. `path` may also be the full name of a collection's.
    pub fn playbook(&self, path: &Path) -> Result<Playbook, Error> {
        let mut scope = Scope::default();
        let mut path = path.to_owned();
        if !path.exists()
            && let Some(name) = path.to_str()
        {
            let parser = Parser::new(self, TaskVars::of_run(&self.state), Path::new(".").into());
            path = parser.collection_playbook(name, &mut scope).unwrap_or(path);
        }
        self.plays(&path, &self.state.loader.node(&path)?, &scope)
    }

    /// Reads a playbook that has been parsed.
    pub fn plays(&self, path: &Path, node: &Node, scope: &Scope) -> Result<Playbook, Error> {
        let mut playbook = Playbook {
            path: path.to_owned(),
            plays: Vec::new(),
            missing_roles: Vec::new(),
        };
        read_playbook(self, path, node, scope, &mut playbook)?;
        self.reporter.warn_all(self.state.take_warnings());
        Ok(playbook)
    }

    /// Reads what an include names, for running and checking alike. `arguments` are rendered, and
    /// `scope` is the one around the include, with the variables of its loop's item.
    pub fn include(
        &self,
        play: &Play,
        task: &Task,
        mut arguments: Map,
        mut scope: Scope,
        variables: TaskVars,
    ) -> Result<Included, Error> {
        let mut parser = Parser::new(self, variables, play.folder.clone());
        let place = task.place();
        if let Some(apply) = &task.keywords.apply {
            parser.apply(&mut scope, apply)?;
        }
        let (name, steps) = if task.includes_role() {
            let request = RoleRequest::from_arguments(&mut arguments, false);
            let request = request.map_err(|error| Error::Missing(error.at(place)))?;
            (request.name.clone(), parser.role(&request, &scope, place)?)
        } else {
            let unnamed = || Error::Missing(task.error("include_tasks needs the name of a file"));
            let name = arguments.take_text("file").ok_or_else(unnamed)?;
            let (kind, folder) = if task.keywords.is_handler {
                (TaskKind::Handler, "handlers")
            } else {
                (TaskKind::Task, "tasks")
            };
            let path = parser.find_tasks(&scope, &name, Some(folder), place)?;
            let steps = parser.file(scope.entering(&path, false, place)?, kind)?;
            (path.display().to_string(), steps)
        };
        if let Some(missing) = parser.missing_roles.into_iter().next() {
            return Err(Error::Missing(missing));
        }
        Ok(Included {
            name,
            steps,
            contributions: parser.contributions,
        })
    }
}

impl<'a> Parser<'a> {
    pub fn new(reader: &'a Reader, variables: TaskVars, folder: Arc<Path>) -> Parser<'a> {
        Parser {
            reader,
            variables,
            contributions: RoleContributions::default(),
            folder,
            tasks_read: 0,
            missing_roles: Vec::new(),
        }
    }

    /// Renders what must be known before any host is.
    fn render(&self, given: &Spanned, scope: &Scope) -> Result<Value, Error> {
        if !given.value.has_template() {
            return Ok(given.value.clone());
        }
        let variables = self.variables.clone().in_scope(&Arc::new(scope.clone()));
        let needs_host =
            |error: TaskError| Error::Syntax(error.with_kind(TaskErrorKind::NeedsHost));
        variables.render(given).map_err(needs_host)
    }

    /// Counts a task or a role against `MAX_TASKS`.
    fn count(&mut self, place: Option<&Span>) -> Result<(), Error> {
        self.tasks_read += 1;
        if self.tasks_read <= MAX_TASKS {
            return Ok(());
        }
        let why = format!("the imports add up to more than {MAX_TASKS} tasks and roles");
        Err(Error::Syntax(TaskError::new(why).at(place)))
    }

    /// Warns of a keyword that Ansible takes in this place, and does nothing with.
    fn warn_of_no_effect(&self, name: &str, what: &str, place: &Span) {
        let why = TaskError::new(format!("`{name}` has no effect on {what}; remove it"));
        self.reader.reporter.warn(why.at(Some(place)).to_string());
    }

    /// Returns where a collection such as `acme.tools` may be installed.
    fn collection_folders(&self, collection: &str, scope: &Scope) -> Vec<PathBuf> {
        let first_playbook = scope.files.first().and_then(|file| file.parent());
        let beside = [first_playbook.unwrap_or(&self.folder), &self.folder]
            .map(|folder| folder.join("collections"));
        let configured = &self.reader.state.settings.config.collections_path;
        let below = |root: &PathBuf| collection_below(root, collection);
        let mut folders = Vec::from_iter(beside.iter().chain(configured).map(below));
        // It may have come with Ansible itself.
        if !folders.iter().any(|folder| folder.is_dir()) {
            folders.extend(self.reader.resolver.python().collection(collection));
        }
        folders
    }

    fn variables_file(&self, path: &Path) -> Result<Map, Error> {
        mapping(&self.reader.state.loader.node(path)?, "a file of variables")
    }
}

fn spanned(node: &Node) -> Spanned {
    Spanned::new(node.to_value(), Some(&node.place))
}

/// Returns a list's items, or a single value. Null is none.
fn one_or_many(node: &Node) -> &[Node] {
    match node.as_list() {
        Some(items) => items,
        None if node.is_null() => &[],
        None => std::slice::from_ref(node),
    }
}

fn list<'n>(node: &'n Node, what: &str) -> Result<&'n [Node], Error> {
    let why = || format!("{what} must be a list, each item starting with `- `");
    let wrong = || Error::syntax(&node.place, why());
    node.as_list()
        .or(node.is_null().then_some(&[]))
        .ok_or_else(wrong)
}

/// Returns a mapping's entries, with keys as text.
fn entries<'n>(node: &'n Node, what: &str) -> Result<Vec<(&'n str, &'n Span, &'n Node)>, Error> {
    let entries = node.as_map().ok_or_else(|| not_a_mapping(node, what))?;
    let entry = |(key, value): &'n (Node, Node)| match key.as_str() {
        Some(name) => Ok((name, &key.place, value)),
        None => Err(Error::syntax(&key.place, "this key must be text")),
    };
    entries.iter().map(entry).collect()
}

fn mapping(node: &Node, what: &str) -> Result<Map, Error> {
    match node.to_value() {
        Value::Map(map) => Ok(Arc::unwrap_or_clone(map)),
        Value::Null => Ok(Map::new()),
        _ => Err(not_a_mapping(node, what)),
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
    place: &Span,
    what: &str,
    known: impl Iterator<Item = &'k str>,
) -> Error {
    let hint = nearest(name, known).map(|near| format!("; did you mean `{near}`?"));
    let hint = hint.unwrap_or_default();
    Error::syntax(place, format!("`{name}` is not a keyword of {what}{hint}"))
}

/// Returns the first of `name.yml`, `name.yaml`, `name.json` and `name` that exists.
pub(crate) fn with_extension(path: PathBuf) -> Option<PathBuf> {
    let extended = |extension: &str| {
        let mut name = path.clone().into_os_string();
        name.push(extension);
        PathBuf::from(name)
    };
    let mut candidates = [".yml", ".yaml", ".json", ""].into_iter().map(extended);
    candidates.find(|path| path.exists())
}

fn not_a_mapping(node: &Node, what: &str) -> Error {
    let why = format!("{what} must be a mapping, such as `name: value`");
    Error::syntax(&node.place, why)
}
