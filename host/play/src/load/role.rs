//! Finding a role, and reading it with its dependencies.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use wexec_vars::yaml::{Node, Span};
use wexec_vars::{Map, Value};

use super::keywords::vars_keyword;
use super::tasks::TaskKind;
use super::{Parser, entries, list, one_or_many, spanned, with_extension};
use crate::model::*;

const PARTS: [&str; 4] = ["tasks", "vars", "defaults", "handlers"];

/// One use of a role, as `roles`, a dependency, an import or an include asks for it.
#[derive(Debug, Default)]
pub(crate) struct RoleRequest {
    pub name: String,
    /// The file to read in each of `PARTS`, if it is not `main`.
    from: [Option<String>; 4],
    /// What makes this use differ from another of the same role.
    distinction: String,
    /// The variables of this use, which rank as the role's own `vars`.
    vars: Map,
    /// Whether the role may run again, or `None` to leave that to its `meta`.
    allows_duplicates: Option<bool>,
    /// Whether the rest of the play sees its variables, or `None` to leave that to the settings.
    is_public: Option<bool>,
    is_included: bool,
    is_dependency: bool,
    skips_validation: bool,
}

impl RoleRequest {
    /// Takes the request out of the arguments of `import_role` or `include_role`.
    pub fn from_arguments(arguments: &mut Map, is_static: bool) -> Result<RoleRequest> {
        let name = arguments
            .take_text("name")
            .or_else(|| arguments.take_text("role"));
        Ok(RoleRequest {
            name: name.ok_or_else(|| TaskError::new("`name` must say which role"))?,
            from: PARTS.map(|part| arguments.take_text(&format!("{part}_from"))),
            allows_duplicates: Some(arguments.take_bool("allow_duplicates", true)?),
            is_public: match arguments.get("public") {
                None | Some(Value::Null) if is_static => None,
                _ => Some(arguments.take_bool("public", false)?),
            },
            is_included: !is_static,
            skips_validation: !arguments.take_bool("rolespec_validate", true)?,
            ..RoleRequest::default()
        })
    }
}

impl Parser<'_> {
    /// Returns an item of `roles` or of `dependencies`.
    pub(super) fn listed_role(
        &mut self,
        node: &Node,
        outer: &Scope,
        needed_by: Option<&RoleRequest>,
    ) -> Result<Vec<Step>, Error> {
        let mut scope = outer.clone();
        let mut request = RoleRequest {
            is_public: needed_by.and_then(|role| role.is_public),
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
            let last = last.trim_end_matches(".git").trim_end_matches(".tar.gz");
            request.name = last.to_owned();
        }
        self.role(&request, &scope, Some(&node.place))
    }

    /// Returns the steps of the role's dependencies, and then its own.
    pub fn role(
        &mut self,
        request: &RoleRequest,
        outer: &Scope,
        place: Option<&Span>,
    ) -> Result<Vec<Step>, Error> {
        self.count(place)?;
        let missing = |why: String| Error::Missing(TaskError::new(why).at(place));
        let (path, collection) = match self.find_role(&request.name, outer) {
            Ok(found) => found,
            Err(error) => {
                self.missing_roles.push(error.at(place));
                return Ok(Vec::new());
            }
        };
        let config = &self.reader.state.settings.config;
        let behaviour = config.hash_behaviour;
        let is_public = request.is_public.unwrap_or(!config.private_role_vars);
        self.reader.resolver.index.write().add_beside(&path);
        let mut files = [None, None, None, None];
        for ((file, part), from) in files.iter_mut().zip(PARTS).zip(&request.from) {
            *file = with_extension(path.join(part).join(from.as_deref().unwrap_or("main")));
            if let (None, Some(from)) = (&file, from) {
                let name = &request.name;
                return Err(missing(format!("the role '{name}' has no {part}/{from}")));
            }
        }
        let [tasks, vars, defaults, handlers] = files;
        let own_vars = self.variables_in(vars.as_deref())?;
        let own_defaults = self.variables_in(defaults.as_deref())?;
        let meta_file = with_extension(path.join("meta/main"));
        let loader = &self.reader.state.loader;
        let meta = meta_file.as_ref().map(|it| loader.node(it)).transpose()?;
        let of_meta = |key| meta.as_ref().and_then(|meta| meta.get(key));

        // A role sees the variables of its dependencies, and they see its own.
        let make_role = |below: &[Arc<Role>]| {
            let role = Role {
                name: match request.name.rsplit_once('.') {
                    Some((_, short)) if collection.is_some() => short.into(),
                    _ => request.name.as_str().into(),
                },
                collection: collection.clone(),
                path: path.as_path().into(),
                defaults: behaviour.combined(
                    (outer.role.iter().map(|role| &role.defaults))
                        .chain(below.iter().map(|role| &role.own_defaults))
                        .chain([&own_defaults]),
                ),
                vars: behaviour.combined(
                    (outer.role.iter().map(|role| &role.vars))
                        .chain(below.iter().map(|role| &role.own_vars))
                        .chain([&own_vars, &request.vars]),
                ),
                own_defaults: own_defaults.clone(),
                own_vars: own_vars.clone(),
                is_dependency: request.is_dependency,
                outer_files: outer.files.len(),
                parent: outer.role.clone(),
            };
            Arc::new(role)
        };
        let mut scope = Scope {
            role: Some(make_role(&[])),
            ..outer.clone()
        };
        let listed = of_meta("collections").into_iter().flat_map(one_or_many);
        let listed = listed.filter_map(Node::as_str).map(Arc::from);
        scope.collections = collection.iter().cloned().chain(listed).collect();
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
        if is_public {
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
        let by_meta =
            || of_meta("allow_duplicates").and_then(|it| it.to_value().to_bool()) == Some(true);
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
        let behaviour = self.reader.state.settings.config.hash_behaviour;
        if let Some(play) = &self.variables.play {
            behaviour.combine(&mut play.role_defaults.write(), defaults.clone());
            behaviour.combine(&mut play.role_vars.write(), vars.clone());
        }
        behaviour.combine(&mut self.contributions.defaults, defaults);
        behaviour.combine(&mut self.contributions.vars, vars);
    }

    pub(super) fn add_handlers(&mut self, steps: &[Step]) -> Result<(), Error> {
        for step in steps {
            match (step, step.task()) {
                (_, Some(task)) => {
                    let (task, step) = (task.clone(), step.clone());
                    self.contributions.handlers.push(Handler { task, step });
                }
                // As in Ansible, each task of a block is a handler of its own.
                (Step::Block(block), _) if block.rescue.is_empty() && block.always.is_empty() => {
                    self.add_handlers(&block.body)?
                }
                _ => {
                    let mut place = None;
                    Step::walk(std::slice::from_ref(step), &mut |task, _| {
                        place = place.or(task.place())
                    });
                    let why = "a handler cannot be a role, or have `rescue` or `always`; put those in a file, and use include_tasks";
                    return Err(Error::Syntax(TaskError::new(why).at(place)));
                }
            }
        }
        Ok(())
    }

    /// Returns the task that checks a role's variables against its `argument_specs`, if it has any.
    fn validation(
        &self,
        request: &RoleRequest,
        path: &Path,
        in_meta: Option<&Node>,
        scope: &Scope,
    ) -> Result<Option<Step>, Error> {
        let own_file = with_extension(path.join("meta/argument_specs"))
            .map(|file| self.reader.state.loader.node(&file))
            .transpose()?;
        let entry = request.from[0].as_deref().unwrap_or("main");
        let specs = (own_file.as_ref().and_then(|it| it.get("argument_specs"))).or(in_meta);
        let Some(spec) = specs.and_then(|specs| specs.get(entry)) else {
            return Ok(None);
        };
        let mut name = format!("Validating arguments against arg spec '{entry}'");
        if let Some(about) = spec.get("short_description").and_then(Node::as_str) {
            name += &format!(" - {about}");
        }
        let options = (spec.get("options")).map_or_else(|| Spanned::new(Map::new(), None), spanned);

        let own = TaskKeywords {
            name: Some(name.into()),
            place: Some(spec.place.clone()),
            ..TaskKeywords::default()
        };
        let mut scope = scope.clone();
        scope.tags.push("always".into());
        let action = "ansible.builtin.validate_argument_spec";
        let plugin = self.reader.resolver.built_in("validate_argument_spec");
        let mut task = Task::new(action, plugin, own, Arc::new(scope));
        task.arguments.named.insert("argument_spec".into(), options);
        Ok(Some(Step::Task(Arc::new(task))))
    }

    /// Returns a file of variables, or all the files below a folder.
    fn variables_in(&self, path: Option<&Path>) -> Result<Map, Error> {
        let Some(path) = path else {
            return Ok(Map::new());
        };
        let Ok(children) = std::fs::read_dir(path) else {
            return self.variables_file(path);
        };
        let is_read = |path: &PathBuf| {
            let name = path.file_name().unwrap_or_default();
            let is_data = |extension| ["yml", "yaml", "json"].iter().any(|it| extension == *it);
            !name.as_encoded_bytes().starts_with(b".") && path.extension().is_none_or(is_data)
        };
        let mut children = Vec::from_iter(children.flatten().map(|it| it.path()).filter(is_read));
        children.sort();
        let mut all = Map::new();
        for child in children {
            let behaviour = self.reader.state.settings.config.hash_behaviour;
            behaviour.combine(&mut all, self.variables_in(Some(&child))?);
        }
        Ok(all)
    }

    /// Returns the role's folder and its collection.
    fn find_role(&self, name: &str, scope: &Scope) -> Result<(PathBuf, Option<Arc<str>>)> {
        let config = &self.reader.state.settings.config;
        let qualified = crate::python::split(name).filter(|_| !name.contains('/'));
        let collections = match qualified {
            Some(one) => vec![one],
            None => scope.collections.iter().map(|it| (&**it, name)).collect(),
        };
        let mut candidates = Vec::new();
        for (collection, role) in collections {
            let folders = self.collection_folders(collection, scope).into_iter();
            let with_role = |folder: PathBuf| {
                folder.join("roles").join(if role.contains('/') {
                    role.to_owned()
                } else {
                    role.replace('.', "/")
                })
            };
            candidates.extend(folders.map(|it| (with_role(it), Some(Arc::from(collection)))));
        }
        let siblings = scope.role.as_ref().and_then(|role| role.path.parent());
        let mut folders = vec![self.folder.join("roles")];
        folders.extend(config.roles_path.clone());
        folders.extend(siblings.map(PathBuf::from));
        folders.extend([self.folder.to_path_buf(), ".".into()]);
        candidates.extend(folders.iter().map(|folder| (folder.join(name), None)));
        let is_role = |(path, _): &&(PathBuf, _)| !name.is_empty() && path.is_dir();
        let Some((path, collection)) = candidates.iter().find(is_role) else {
            let tried = candidates.iter().map(|(path, _)| path.to_string_lossy());
            let (name, tried) = (Value::from(name).repr(), Vec::from_iter(tried).join(", "));
            fail!(
                "there is no role {name}; install it with ansible-galaxy, or put it at one of {tried}"
            );
        };
        let full = match path.canonicalize() {
            Ok(real) if name.contains("..") => real,
            _ => std::path::absolute(path).unwrap_or_else(|_| path.clone()),
        };
        Ok((full, collection.clone()))
    }
}
