//! Playbook files and their plays.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use wexec_client::manifest::PluginName;
use wexec_vars::Map;
use wexec_vars::yaml::Node;

use super::keywords::{inherited_names, vars_keyword};
use super::tasks::TaskKind;
use super::{
    Parser, Reader, entries, list, one_or_many, refuse_other_keywords, spanned, unknown_keyword,
    with_extension,
};
use crate::model::{Error, Keyword, Play, Playbook, Prompt, Scope, Task, TaskError, TaskKeywords};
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

/// Adds a file's plays to `playbook`. `outer` has what the `import_playbook` lines before hand down.
pub fn read_playbook(
    reader: &Reader,
    path: &Path,
    node: &Node,
    outer: &Scope,
    playbook: &mut Playbook,
) -> Result<(), Error> {
    let outer = outer.entering(path, true, None)?;
    let folder = outer.files.last().and_then(|file| file.parent());
    let folder = Arc::<Path>::from(folder.unwrap_or(path));
    if node.is_null() {
        let why = format!("{} is empty; a playbook is a list of plays", path.display());
        return Err(Error::Syntax(TaskError::new(why)));
    }
    (reader.resolver.index.write()).add_playbook_folder(&folder);
    for node in list(node, "a playbook")? {
        reader.state.set_playbook_dir(&folder);
        let mut parser = Parser::new(reader, TaskVars::of_run(&reader.state), folder.clone());
        let entries = entries(node, "a play")?;
        let Some((_, _, file)) = entries
            .iter()
            .find(|(name, ..)| PluginName::new(name).short() == "import_playbook")
        else {
            playbook.plays.push(parser.play(node, &outer)?);
            playbook.missing_roles.append(&mut parser.missing_roles);
            continue;
        };
        let mut scope = outer.clone();
        for (name, place, value) in &entries {
            match PluginName::new(name).short() {
                "import_playbook" | "name" => {}
                "when" | "tags" | "vars" => drop(parser.inherit(&mut scope, name, value)?),
                _ if inherited_names().any(|known| known == *name) => {
                    parser.warn_of_no_effect(name, "import_playbook", place)
                }
                _ => {
                    let known = ["when", "tags", "vars"].into_iter();
                    return Err(unknown_keyword(name, place, "import_playbook", known));
                }
            }
        }
        let name = parser.render(&spanned(file), &scope)?.to_string();
        let in_collection = parser.collection_playbook(name.trim(), &mut scope);
        let imported = in_collection.unwrap_or_else(|| folder.join(name.trim()));
        if !imported.is_file() {
            let why = format!("there is no playbook {}", imported.display());
            return Err(Error::Missing(TaskError::new(why).at(Some(&file.place))));
        }
        read_playbook(
            reader,
            &imported,
            &reader.state.loader.node(&imported)?,
            &scope,
            playbook,
        )?;
    }
    Ok(())
}

impl Parser<'_> {
    /// Returns the file that a name such as `acme.tools.setup` stands for. Its collection becomes
    /// the scope's.
    pub(super) fn collection_playbook(&self, name: &str, scope: &mut Scope) -> Option<PathBuf> {
        if name.contains('/') {
            return None;
        }
        let (end, _) = name.match_indices('.').nth(1)?;
        let (collection, below) = (&name[..end], name[end + 1..].replace('.', "/"));
        let mut folders = self.collection_folders(collection, scope).into_iter();
        let path =
            folders.find_map(|folder| with_extension(folder.join("playbooks").join(&below)))?;
        scope.collections = [Arc::from(collection)].into_iter().collect();
        Some(path)
    }

    fn play(&mut self, node: &Node, outer: &Scope) -> Result<Play, Error> {
        let part = |name| node.get(name).filter(|part| !part.is_null());
        let each = |name| part(name).into_iter().flat_map(one_or_many);
        let mut vars = part("vars").map_or(Ok(Map::new()), vars_keyword)?;
        vars.extend((*outer.vars).clone());
        let vars_files = Vec::from_iter(each("vars_files").map(spanned));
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
        for role in part("roles").map_or(Ok(&[][..]), |roles| list(roles, "`roles`"))? {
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
            prompts: each("vars_prompt").map(prompt).collect::<Result<_, _>>()?,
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
        let action = self.reader.resolver.action("setup", &[]);
        let mut task = Task::new("gather_facts", action, own, Arc::new(scope));
        for name in ["gather_subset", "gather_timeout", "fact_path"] {
            if let Some(value) = play.get(name).filter(|value| !value.is_null()) {
                task.arguments.named.insert(name.into(), spanned(value));
            }
        }
        task
    }
}

fn prompt(node: &Node) -> Result<Prompt, Error> {
    refuse_other_keywords(node, "a prompt", &PROMPT_KEYWORDS)?;
    let name = node.get("name").and_then(Node::as_str);
    let name = name.ok_or_else(|| Error::syntax(&node.place, "a prompt needs a `name`"))?;
    Ok(Prompt {
        name: name.to_owned(),
        options: spanned(node),
    })
}
