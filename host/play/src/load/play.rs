//! Playbook files and their plays.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use wexec_vars::yaml::Node;
use wexec_vars::{Key, Map};

use super::keywords::{inherited_names, vars_keyword};
use super::tasks::TaskKind;
use super::{
    Parser, entries, list, one_or_many, refuse_other_keywords, spanned, unknown_keyword,
    with_extension,
};
use crate::actions::short_name;
use crate::engine::Engine;
use crate::model::{
    Arguments, Error, Keyword, Play, Prompt, Scope, Spanned, Task, TaskError, TaskKeywords,
};
use crate::variables::{PlayVars, TaskVars};

const OWN: [&str; 19] = [
    "name",
    "hosts",
    "vars",
    "vars_files",
    "vars_prompt",
    "gather_facts",
    "gather_subset",
    "gather_timeout",
    "fact_path",
    "serial",
    "order",
    "strategy",
    "max_fail_percentage",
    "force_handlers",
    "pre_tasks",
    "roles",
    "tasks",
    "post_tasks",
    "handlers",
];
const NOT_FOR_PLAYS: [&str; 4] = ["when", "notify", "delegate_to", "delegate_facts"];
const PROMPT_KEYWORDS: [&str; 9] = [
    "name",
    "prompt",
    "default",
    "private",
    "confirm",
    "encrypt",
    "salt_size",
    "salt",
    "unsafe",
];

/// `outer` has what the `import_playbook` lines that led here hand down.
pub fn read_playbook(
    engine: &Engine,
    path: &Path,
    outer: &Scope,
    plays: &mut Vec<Play>,
) -> Result<(), Error> {
    let node = engine.state.loader.node(path)?;
    let outer = outer.entering(path, true, None)?;
    let folder: Arc<Path> = outer
        .files
        .last()
        .and_then(|file| file.parent())
        .unwrap_or(path)
        .into();
    if node.is_null() {
        return Err(Error::Syntax(format!(
            "{} is empty; a playbook is a list of plays",
            path.display()
        )));
    }
    engine.library.borrow_mut().add_playbook_folder(&folder);
    for node in list(&node, "a playbook")? {
        engine.set_playbook_dir(&folder);
        let mut parser = Parser::new(engine, TaskVars::of_run(&engine.state), folder.clone());
        let entries = entries(node, "a play")?;
        let Some((_, _, file)) = entries
            .iter()
            .find(|(name, ..)| short_name(name) == "import_playbook")
        else {
            plays.push(parser.play(node, &outer)?);
            continue;
        };
        let mut scope = outer.clone();
        for (name, place, value) in &entries {
            match short_name(name) {
                "import_playbook" | "name" => {}
                "when" | "tags" | "vars" => drop(parser.inherit(&mut scope, name, value)?),
                _ if inherited_names().any(|known| known == *name) => {
                    parser.warn_of_no_effect(name, "import_playbook", place)
                }
                _ => {
                    return Err(unknown_keyword(
                        name,
                        place,
                        "import_playbook",
                        ["when", "tags", "vars"].into_iter(),
                    ));
                }
            }
        }
        let name = parser.render(&spanned(file), &scope)?.to_string();
        let in_collection = parser.collection_playbook(name.trim(), &mut scope);
        let imported = in_collection.unwrap_or_else(|| folder.join(name.trim()));
        if !imported.is_file() {
            let why = format!("there is no playbook {}", imported.display());
            return Err(Error::Missing(
                TaskError::new(why).at(Some(&file.place)).message,
            ));
        }
        read_playbook(engine, &imported, &scope, plays)?;
    }
    Ok(())
}

impl Parser<'_> {
    /// The file that a name such as `acme.tools.setup` stands for. Its collection becomes the scope's.
    pub(super) fn collection_playbook(&self, name: &str, scope: &mut Scope) -> Option<PathBuf> {
        let (end, _) = name
            .match_indices('.')
            .nth(1)
            .filter(|_| !name.contains('/'))?;
        let (collection, below) = (&name[..end], name[end + 1..].replace('.', "/"));
        let mut folders = self.collection_folders(collection, scope).into_iter();
        let path =
            folders.find_map(|folder| with_extension(folder.join("playbooks").join(&below)))?;
        scope.collections = [Arc::from(collection)].into_iter().collect();
        Some(path)
    }

    fn play(&mut self, node: &Node, outer: &Scope) -> Result<Play, Error> {
        let part = |name| node.get(name).filter(|part| !part.is_null());
        let mut vars = part("vars")
            .map(vars_keyword)
            .transpose()?
            .unwrap_or_default();
        vars.extend((*outer.vars).clone());
        let vars_files: Vec<_> = part("vars_files")
            .into_iter()
            .flat_map(one_or_many)
            .map(spanned)
            .collect();
        self.variables.play = Some(Arc::new(PlayVars {
            vars: vars.clone(),
            ..PlayVars::default()
        }));
        // An earlier play may still make a file, so one that is missing now is no error yet.
        let files = vars_files
            .iter()
            .filter_map(|names| self.variables.vars_file(names, &self.folder).ok());
        self.variables.files = files.collect();

        let mut scope = Scope {
            vars: Arc::default(),
            ..outer.clone()
        };
        for (name, place, value) in entries(node, "a play")? {
            let name = if name == "user" { "remote_user" } else { name };
            if NOT_FOR_PLAYS.contains(&name)
                || !(OWN.contains(&name) || self.inherit(&mut scope, name, value)?)
            {
                let known = inherited_names()
                    .filter(|name| !NOT_FOR_PLAYS.contains(name))
                    .chain(OWN);
                return Err(unknown_keyword(name, place, "a play", known));
            }
        }
        let scope = Arc::new(scope);
        let hosts =
            part("hosts").ok_or_else(|| Error::syntax(&node.place, "a play needs `hosts`"))?;

        let mut main = Vec::new();
        for role in part("roles")
            .map(|roles| list(roles, "`roles`"))
            .transpose()?
            .unwrap_or_default()
        {
            main.append(&mut self.listed_role(role, &scope, None)?);
        }
        let mut section =
            |name, kind| part(name).map_or(Ok(Vec::new()), |tasks| self.steps(tasks, &scope, kind));
        let before = section("pre_tasks", TaskKind::Task)?;
        main.append(&mut section("tasks", TaskKind::Task)?);
        let after = section("post_tasks", TaskKind::Task)?;
        let handlers = section("handlers", TaskKind::Handler)?;
        self.add_handlers(&handlers)?;

        Ok(Play {
            name: part("name").map(spanned),
            hosts: spanned(hosts),
            folder: self.folder.clone(),
            vars,
            vars_files,
            prompts: part("vars_prompt")
                .into_iter()
                .flat_map(one_or_many)
                .map(prompt)
                .collect::<Result<_, _>>()?,
            gather_facts: part("gather_facts").map(spanned),
            setup: Arc::new(self.setup(node, &scope)),
            serial: part("serial").map(spanned),
            order: part("order").map(spanned),
            strategy: part("strategy").map(spanned),
            max_fail_percentage: part("max_fail_percentage").map(spanned),
            force_handlers: part("force_handlers").map(spanned),
            sections: [before, main, after],
            contributions: std::mem::take(&mut self.contributions),
            scope,
        })
    }

    fn setup(&self, play: &Node, scope: &Scope) -> Task {
        let argument = |name: &str| {
            Some((
                Key::from(name),
                spanned(play.get(name).filter(|value| !value.is_null())?),
            ))
        };
        let named = ["gather_subset", "gather_timeout", "fact_path"]
            .into_iter()
            .filter_map(argument)
            .collect();
        let own = TaskKeywords {
            name: Some("Gathering Facts".into()),
            place: Some(play.place.clone()),
            ..TaskKeywords::default()
        };
        let mut scope = scope.clone();
        if scope.tags.is_empty() {
            scope.tags.push("always".into());
        }
        // Each host has facts of its own.
        (scope.keywords).retain(|(keyword, _)| *keyword != Keyword::RunOnce);
        let action = self.engine.action("setup");
        Task::of(
            "gather_facts",
            action,
            Arguments {
                named,
                ..Arguments::default()
            },
            own,
            Arc::new(scope),
        )
    }
}

fn prompt(node: &Node) -> Result<Prompt, Error> {
    refuse_other_keywords(node, "a prompt", &PROMPT_KEYWORDS)?;
    let name = node
        .get("name")
        .and_then(Node::as_str)
        .ok_or_else(|| Error::syntax(&node.place, "a prompt needs a `name`"))?;
    Ok(Prompt {
        name: name.to_owned(),
        options: spanned(node),
    })
}

impl TaskVars {
    /// An item of `vars_files`: a name, or a list of which the first that exists is read.
    pub(crate) fn vars_file(&self, names: &Spanned, folder: &Path) -> Result<Arc<Map>, TaskError> {
        self.read_vars_file(&self.find_vars_file(names, folder)?)
    }

    pub(crate) fn find_vars_file(
        &self,
        names: &Spanned,
        folder: &Path,
    ) -> Result<PathBuf, TaskError> {
        let rendered = self.render(names)?;
        let folders = [folder.to_owned()];
        let mut candidates = rendered.each().iter();
        let path = candidates
            .find_map(|name| wexec_template::find_file(&folders, "vars", &name.to_string()).ok());
        path.ok_or_else(|| {
            TaskError::new(format!(
                "there is no file of variables named {}",
                rendered.repr()
            ))
            .at(names.place.as_ref())
        })
    }

    pub(crate) fn read_vars_file(&self, path: &Path) -> Result<Arc<Map>, TaskError> {
        match self.state().loader.value(path).map_err(TaskError::new)? {
            wexec_vars::Value::Null => Ok(Arc::default()),
            value => value.as_map().ok_or_else(|| {
                TaskError::new(format!(
                    "{} must hold a mapping of variables",
                    path.display()
                ))
            }),
        }
    }
}
