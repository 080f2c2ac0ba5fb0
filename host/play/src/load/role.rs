//! Finding a role, and reading it with its dependencies.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use wexec_vars::yaml::{Node, Place};
use wexec_vars::{Key, Map, Value};

use super::keywords::vars_keyword;
use super::tasks::TaskKind;
use super::{Parser, entries, list, one_or_many, spanned, with_extension};
use crate::actions::Take;
use crate::model::{
    Action, Arguments, Error, Handler, Role, RoleUse, Scope, Spanned, Step, Task, TaskError,
    TaskKeywords,
};

const PARTS: [&str; 4] = ["tasks", "vars", "defaults", "handlers"];

/// One use of a role, as `roles`, a dependency, an import or an include asks for it.
#[derive(Debug, Default)]
pub(crate) struct RoleRequest {
    pub name: String,
    /// The file to read in each of `PARTS`, if it is not `main`.
    from: [Option<String>; 4],
    /// What makes this use differ from another of the same role.
    distinction: String,
    /// These rank as the role's own `vars`.
    vars: Map,
    /// `None` leaves it to the role's `meta`.
    allows_duplicates: Option<bool>,
    is_private: bool,
    is_included: bool,
    is_dependency: bool,
    skips_validation: bool,
}

impl RoleRequest {
    /// From the arguments of `import_role` or `include_role`.
    pub fn from_arguments(arguments: &mut Map, is_static: bool) -> Result<RoleRequest, TaskError> {
        let name = arguments
            .take_text("name")
            .or_else(|| arguments.take_text("role"));
        Ok(RoleRequest {
            name: name.ok_or_else(|| TaskError::new("`name` must say which role"))?,
            from: PARTS.map(|part| arguments.take_text(&format!("{part}_from"))),
            allows_duplicates: Some(arguments.take_bool("allow_duplicates", true)?),
            is_private: !arguments.take_bool("public", is_static)?,
            is_included: !is_static,
            skips_validation: !arguments.take_bool("rolespec_validate", true)?,
            ..RoleRequest::default()
        })
    }
}

impl Parser<'_> {
    /// An item of `roles` or of `dependencies`.
    pub(super) fn listed_role(
        &mut self,
        node: &Node,
        outer: &Scope,
        needed_by: Option<&RoleRequest>,
    ) -> Result<Vec<Step>, Error> {
        let mut scope = outer.clone();
        let mut request = RoleRequest {
            is_private: needed_by.is_some_and(|role| role.is_private),
            is_dependency: needed_by.is_some(),
            ..RoleRequest::default()
        };
        // Without a name it is a line for ansible-galaxy; with one, `version` is a parameter.
        let is_named = node.as_map().is_none() || node.get("role").or(node.get("name")).is_some();
        let name = match node.as_map() {
            None => node,
            Some(_) => {
                let mut distinctions = Vec::new();
                for (key, _, value) in entries(node, "a role")? {
                    match key {
                        "role" | "name" => continue,
                        "src" | "version" | "scm" if !is_named => continue,
                        "vars" => request.vars = vars_keyword(value)?,
                        "when" | "tags" => _ = self.inherit(&mut scope, key, value)?,
                        // No other keyword makes it another use of the role.
                        _ if self.inherit(&mut scope, key, value)? => continue,
                        _ => drop(
                            Arc::make_mut(&mut scope.params).insert(key.into(), value.to_value()),
                        ),
                    }
                    distinctions.push(format!("{key}={}", value.to_value().repr()));
                }
                distinctions.sort();
                request.distinction = distinctions.join(" ");
                let name = ["role", "name", "src"]
                    .into_iter()
                    .find_map(|key| node.get(key));
                name.ok_or_else(|| Error::syntax(&node.place, "`role` must say which role"))?
            }
        };
        request.name = self.render(&spanned(name), &scope)?.to_string();
        if !is_named {
            let last = request.name.rsplit('/').next().unwrap_or_default();
            request.name = last
                .trim_end_matches(".git")
                .trim_end_matches(".tar.gz")
                .to_owned();
        }
        self.role(&request, &scope, Some(&node.place))
    }

    /// The steps of the role's dependencies, and then its own.
    pub fn role(
        &mut self,
        request: &RoleRequest,
        outer: &Scope,
        place: Option<&Place>,
    ) -> Result<Vec<Step>, Error> {
        self.count(place)?;
        let missing = |why: String| Error::Missing(TaskError::new(why).at(place).message);
        let (path, collection) = self.find_role(&request.name, outer).map_err(missing)?;
        self.engine.library.borrow_mut().add_beside(&path);
        let mut files = [None, None, None, None];
        for ((file, part), from) in files.iter_mut().zip(PARTS).zip(&request.from) {
            *file = with_extension(path.join(part).join(from.as_deref().unwrap_or("main")));
            if let (None, Some(from)) = (&file, from) {
                return Err(missing(format!(
                    "the role '{}' has no {part}/{from}",
                    request.name
                )));
            }
        }
        let [tasks, vars, defaults, handlers] = files;
        let (own_vars, own_defaults) = (
            self.variables_in(vars.as_deref())?,
            self.variables_in(defaults.as_deref())?,
        );
        let meta_file = with_extension(path.join("meta/main"));
        let meta = meta_file
            .as_ref()
            .map(|file| self.engine.state.loader.node(file))
            .transpose()?;
        let of_meta = |key| meta.as_ref().and_then(|meta| meta.get(key));

        // A role sees the variables of its dependencies, and they see its own.
        let make_role = |below: &[Arc<Role>]| {
            let mut role = Role {
                name: request
                    .name
                    .rsplit(if collection.is_some() { '.' } else { '\0' })
                    .next()
                    .unwrap_or_default()
                    .into(),
                collection: collection.clone(),
                path: path.as_path().into(),
                defaults: (outer.role.iter().flat_map(|role| role.defaults.clone()))
                    .chain(below.iter().flat_map(|role| role.own_defaults.clone()))
                    .chain(own_defaults.clone())
                    .collect(),
                vars: (outer.role.iter().flat_map(|role| role.vars.clone()))
                    .chain(below.iter().flat_map(|role| role.own_vars.clone()))
                    .chain(own_vars.clone())
                    .collect(),
                own_defaults: own_defaults.clone(),
                own_vars: own_vars.clone(),
                is_dependency: request.is_dependency,
                outer_files: outer.files.len(),
                parent: outer.role.clone(),
            };
            role.vars.extend(request.vars.clone());
            Arc::new(role)
        };
        let mut scope = Scope {
            role: Some(make_role(&[])),
            ..outer.clone()
        };
        scope.collections = collection
            .iter()
            .cloned()
            .chain(
                of_meta("collections")
                    .into_iter()
                    .flat_map(one_or_many)
                    .filter_map(Node::as_str)
                    .map(Arc::from),
            )
            .collect();
        if request.is_included {
            scope.static_from = scope.files.len();
        }
        let (mut steps, known_roles) = (Vec::new(), self.contributions.roles.len());
        if let Some((dependencies, file)) = of_meta("dependencies").zip(meta_file.as_deref()) {
            let within = scope.entering(file, true, place)?;
            for dependency in list(dependencies, "`dependencies`")? {
                steps.append(&mut self.listed_role(dependency, &within, Some(request))?);
            }
        }
        let role = make_role(&self.contributions.roles[known_roles..]);
        scope.role = Some(role.clone());
        self.contributions.roles.push(role);
        if !request.is_private {
            self.export(own_defaults, own_vars);
        }

        if let Some(file) = handlers {
            let of_handlers = Scope {
                notify: Vec::new(),
                ..scope.entering(&file, false, place)?
            };
            let found = self.file(of_handlers, TaskKind::Handler)?;
            self.add_handlers(&found)?;
        }
        let mut own_steps = Vec::new();
        if !request.skips_validation {
            own_steps.extend(self.validation(request, &path, of_meta("argument_specs"), &scope)?);
        }
        if let Some(file) = tasks {
            own_steps.append(&mut self.file(scope.entering(&file, true, place)?, TaskKind::Task)?);
        }
        let by_meta = || {
            of_meta("allow_duplicates")
                .and_then(|allows| allows.to_value().to_bool())
                .unwrap_or(false)
        };
        steps.push(Step::Role(Arc::new(RoleUse {
            identity: format!(
                "{} {:?} {} {}",
                path.display(),
                request.from,
                request.is_included,
                request.distinction
            ),
            allows_duplicates: request.allows_duplicates.unwrap_or_else(by_meta),
            steps: own_steps,
        })));
        Ok(steps)
    }

    fn export(&mut self, defaults: Map, vars: Map) {
        if let Some(play) = &self.variables.play {
            play.role_defaults.write().extend(defaults.clone());
            play.role_vars.write().extend(vars.clone());
        }
        self.contributions.defaults.extend(defaults);
        self.contributions.vars.extend(vars);
    }

    pub(super) fn add_handlers(&mut self, steps: &[Step]) -> Result<(), Error> {
        for step in steps {
            let (task, around) = match step {
                Step::Task(task) => (task, &task.scope),
                Step::Include(task, around) => (task, around),
                // As in Ansible, each task of a block is a handler of its own.
                Step::Block(block) if block.rescue.is_empty() && block.always.is_empty() => {
                    self.add_handlers(&block.body)?;
                    continue;
                }
                _ => {
                    let mut place = None;
                    Step::walk(std::slice::from_ref(step), &mut |task, _| {
                        place = place.or(task.keywords.place.as_ref())
                    });
                    let why = "a handler cannot be a role, or have `rescue` or `always`; put those in a file, and use include_tasks";
                    return Err(Error::Syntax(TaskError::new(why).at(place).message));
                }
            };
            self.contributions.handlers.push(Handler {
                task: task.clone(),
                around: around.clone(),
            });
        }
        Ok(())
    }

    /// The task that checks a role's variables against its `argument_specs`, if it has any.
    fn validation(
        &self,
        request: &RoleRequest,
        path: &Path,
        in_meta: Option<&Node>,
        scope: &Scope,
    ) -> Result<Option<Step>, Error> {
        let own_file = with_extension(path.join("meta/argument_specs"))
            .map(|file| self.engine.state.loader.node(&file))
            .transpose()?;
        let entry = request.from[0].as_deref().unwrap_or("main");
        let specs = own_file
            .as_ref()
            .and_then(|file| file.get("argument_specs"))
            .or(in_meta);
        let Some(spec) = specs.and_then(|specs| specs.get(entry)) else {
            return Ok(None);
        };
        let mut name = format!("Validating arguments against arg spec '{entry}'");
        name.extend(
            spec.get("short_description")
                .and_then(Node::as_str)
                .map(|about| format!(" - {about}")),
        );
        let options = spec.get("options").map_or_else(
            || Spanned {
                value: Map::new().into(),
                place: None,
            },
            spanned,
        );
        let arguments = Arguments {
            named: [(Key::from("argument_spec"), options)].into(),
            ..Arguments::default()
        };
        let own = TaskKeywords {
            name: Some(name.into()),
            place: Some(spec.place.clone()),
            ..TaskKeywords::default()
        };
        let mut scope = scope.clone();
        scope.tags.push("always".into());
        let action = "ansible.builtin.validate_argument_spec";
        Ok(Some(Step::Task(Arc::new(Task::of(
            action,
            Action::find(&self.engine.client, action),
            arguments,
            own,
            Arc::new(scope),
        )))))
    }

    /// A file of variables, or all the files below a folder.
    fn variables_in(&self, path: Option<&Path>) -> Result<Map, Error> {
        let Some(path) = path else {
            return Ok(Map::new());
        };
        let Ok(children) = std::fs::read_dir(path) else {
            return self.variables_file(path);
        };
        let is_read = |path: &PathBuf| {
            let is_hidden = path
                .file_name()
                .is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
            !is_hidden
                && path.extension().is_none_or(|extension| {
                    ["yml", "yaml", "json"]
                        .iter()
                        .any(|known| extension == *known)
                })
        };
        let mut children: Vec<_> = children
            .flatten()
            .map(|child| child.path())
            .filter(is_read)
            .collect();
        children.sort();
        let mut all = Map::new();
        for child in children {
            all.extend(self.variables_in(Some(&child))?);
        }
        Ok(all)
    }

    /// The role's folder and its collection.
    fn find_role(&self, name: &str, scope: &Scope) -> Result<(PathBuf, Option<Arc<str>>), String> {
        let config = &self.engine.state.settings.config;
        let qualified = name
            .rsplit_once('.')
            .filter(|(collection, _)| collection.matches('.').count() == 1 && !name.contains('/'));
        let collections = qualified.map_or_else(
            || {
                scope
                    .collections
                    .iter()
                    .map(|collection| (&**collection, name))
                    .collect()
            },
            |one| vec![one],
        );
        let mut candidates = Vec::new();
        for (collection, role) in collections {
            let folders = self.collection_folders(collection, scope).into_iter();
            candidates.extend(
                folders
                    .map(|folder| (folder.join("roles").join(role), Some(Arc::from(collection)))),
            );
        }
        let siblings = scope
            .role
            .as_ref()
            .and_then(|role| role.path.parent())
            .map(PathBuf::from);
        let folders = [self.folder.join("roles")]
            .into_iter()
            .chain(config.roles_path.clone())
            .chain(siblings);
        candidates.extend(
            folders
                .chain([self.folder.to_path_buf(), ".".into()])
                .map(|folder| (folder.join(name), None)),
        );
        match candidates
            .iter()
            .find(|(path, _)| !name.is_empty() && path.is_dir())
        {
            Some((path, collection)) => Ok((
                path.canonicalize()
                    .ok()
                    .filter(|_| name.contains(".."))
                    .unwrap_or_else(|| absolute(path)),
                collection.clone(),
            )),
            None => {
                let tried: Vec<_> = candidates
                    .iter()
                    .map(|(path, _)| path.display().to_string())
                    .collect();
                Err(format!(
                    "there is no role {}; install it with ansible-galaxy, or put it at one of {}",
                    Value::from(name).repr(),
                    tried.join(", ")
                ))
            }
        }
    }
}

fn absolute(path: &Path) -> PathBuf {
    std::path::absolute(path).unwrap_or_else(|_| path.to_owned())
}
