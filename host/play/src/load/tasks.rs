//! Lists of tasks: tasks, blocks and imports.

use std::sync::Arc;

use wexec_client::manifest::{PluginName, nearest};
use wexec_vars::yaml::{Node, Span};
use wexec_vars::{Map, Value};

use super::keywords::{inherited_names, vars_keyword};
use super::role::RoleRequest;
use super::{Parser, entries, list, one_or_many, refuse_other_keywords, spanned, unknown_keyword};
use crate::model::*;

const OWN: [&str; 15] = [
    "name",
    "action",
    "local_action",
    "args",
    "loop",
    "loop_control",
    "register",
    "changed_when",
    "failed_when",
    "until",
    "retries",
    "delay",
    "async",
    "poll",
    "listen",
];
/// The keywords that an include may have. It hands down only its variables.
const INCLUDE_KEYWORDS: [&str; 16] = [
    "name",
    "action",
    "args",
    "collections",
    "debugger",
    "ignore_errors",
    "listen",
    "loop",
    "loop_control",
    "no_log",
    "register",
    "run_once",
    "tags",
    "timeout",
    "vars",
    "when",
];
const CONTROLS: [&str; 7] = [
    "loop_var",
    "index_var",
    "label",
    "pause",
    "extended",
    "extended_allitems",
    "break_when",
];

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum TaskKind {
    Task,
    Handler,
}

type Entry<'n> = (&'n str, &'n Span, &'n Node);

impl Parser<'_> {
    pub fn file(&mut self, scope: Scope, kind: TaskKind) -> Result<Vec<Step>, Error> {
        let path = scope.files.last().expect("the scope has entered the file");
        let node = self.reader.state.loader.node(path)?;
        self.steps(&node, &Arc::new(scope), kind)
    }

    pub(super) fn steps(
        &mut self,
        node: &Node,
        scope: &Arc<Scope>,
        kind: TaskKind,
    ) -> Result<Vec<Step>, Error> {
        let mut steps = Vec::new();
        for node in list(node, "a list of tasks")? {
            self.count(Some(&node.place))?;
            let mut entries = entries(node, "a task")?;
            // Tags may be templates that use these.
            entries.sort_by_key(|(name, ..)| *name != "vars");
            if (entries.iter()).any(|(name, ..)| matches!(*name, "block" | "rescue" | "always")) {
                steps.push(Step::Block(self.block(node, &entries, scope, kind)?.into()))
            } else {
                steps.append(&mut self.task(node, &entries, scope, kind)?)
            }
        }
        Ok(steps)
    }

    fn block(
        &mut self,
        node: &Node,
        entries: &[Entry],
        outer: &Scope,
        kind: TaskKind,
    ) -> Result<Block, Error> {
        const PARTS: [&str; 3] = ["block", "rescue", "always"];
        let mut scope = outer.clone();
        for (name, place, value) in entries {
            if *name != "name" && !PARTS.contains(name) && !self.inherit(&mut scope, name, value)? {
                let known = inherited_names().chain(PARTS);
                return Err(unknown_keyword(name, place, "a block", known));
            }
        }
        if node.get("block").is_none() {
            let why = "`rescue` and `always` need a `block` beside them";
            return Err(Error::syntax(&node.place, why));
        }
        let scope = Arc::new(scope);
        let mut part = |name| {
            node.get(name)
                .map_or(Ok(Vec::new()), |part| self.steps(part, &scope, kind))
        };
        Ok(Block {
            body: part("block")?,
            rescue: part("rescue")?,
            always: part("always")?,
        })
    }

    fn task(
        &mut self,
        node: &Node,
        entries: &[Entry],
        outer: &Arc<Scope>,
        kind: TaskKind,
    ) -> Result<Vec<Step>, Error> {
        let mut scope = (**outer).clone();
        let mut own = TaskKeywords {
            place: Some(node.place.clone()),
            is_handler: kind == TaskKind::Handler,
            ..TaskKeywords::default()
        };
        let mut actions = Vec::new();
        for entry @ (name, _, value) in entries {
            let is_action = matches!(*name, "action" | "local_action");
            if is_action
                || !(self.inherit(&mut scope, name, value)? || task_keyword(&mut own, entry)?)
            {
                actions.push(entry);
            }
        }
        let task = match actions[..] {
            [action] => self.task_of_action(action, node.get("args"), own, scope)?,
            [] => {
                let why = "this task names no module; check the indentation";
                return Err(Error::syntax(&node.place, why));
            }
            [first, second, ..] => {
                let is_module = |name| {
                    let action = self.reader.resolver.action(name, &scope.collections);
                    !matches!(action, Action::Unsupported(_))
                };
                let is_near_keyword = |name| nearest(name, inherited_names().chain(OWN)).is_some();
                let unknown = actions.iter().filter(|(name, ..)| !is_module(name));
                if let Some((name, place, _)) = unknown.max_by_key(|it| is_near_keyword(it.0)) {
                    let known = inherited_names().chain(OWN);
                    return Err(unknown_keyword(name, place, "a task", known));
                }
                let (one, other) = (first.0, second.0);
                let why = format!("a task has one module, and this has both `{one}` and `{other}`");
                return Err(Error::syntax(second.1, why));
            }
        };

        let Some(control) = task.spec().control else {
            return Ok(vec![Step::Task(Arc::new(task))]);
        };
        for (key, given) in &task.arguments.named {
            let place = given.place.as_ref().or(task.place());
            (task.spec().check_parameter(key)).map_err(|error| Error::Syntax(error.at(place)))?;
        }
        match control {
            Control::Meta => Ok(vec![Step::Meta(Arc::new(task))]),
            Control::Include(_) => {
                include_step(task, node, entries, actions[0].0, outer).map(|it| vec![it])
            }
            Control::Import(content) => {
                let is_used = |name| ["name", "action", "args", "loop"].contains(name);
                for (name, place, _) in entries {
                    if OWN.contains(name) && !is_used(name) {
                        self.warn_of_no_effect(name, "an import", place);
                    }
                }
                self.import(&task, content, &node.place, kind)
            }
        }
    }

    /// Makes a task from the entry that names its action, and from the keyword `args`.
    fn task_of_action(
        &self,
        (key, place, node): &Entry,
        args: Option<&Node>,
        own: TaskKeywords,
        mut scope: Scope,
    ) -> Result<Task, Error> {
        let wrong = |error: TaskError| Error::Syntax(error.at(Some(&node.place)));
        let is_spelled_out = matches!(*key, "action" | "local_action");
        if *key == "local_action" {
            let localhost = Spanned::new("localhost", None);
            scope.keywords.push((Keyword::DelegateTo, localhost));
        }
        let line = if is_spelled_out {
            let line = node.get("module").unwrap_or(node).as_str();
            let unnamed = || Error::syntax(&node.place, format!("`{key}` must name a module"));
            line.ok_or_else(unnamed)?.trim_start()
        } else {
            key
        };
        let is_templated = is_spelled_out && line.starts_with("{{") && line.contains("}}");
        let from = is_templated.then(|| line.find("}}")).flatten().unwrap_or(0);
        let (name, rest) = match line[from..].find(char::is_whitespace) {
            Some(gap) if is_spelled_out => line.split_at(from + gap),
            _ => (line, ""),
        };
        if PluginName::new(name).short() == "include" {
            let why = "`include` is gone; use `include_tasks` or `import_tasks`";
            return Err(Error::syntax(place, why));
        }
        let mut wanted = name.to_owned();
        if name.ends_with(".wasm")
            && let Some(path) = self.find_beside(&scope, name, "library")
        {
            wanted = path.to_string_lossy().into_owned();
        }
        let action = if is_templated {
            Action::Plugin(ActionSpec::templated().into())
        } else {
            self.reader.resolver.action(&wanted, &scope.collections)
        };
        let mut task = Task::new(name, action, own, Arc::new(scope));
        if is_templated {
            let template = Spanned::new(Value::user_text(name), Some(&node.place));
            (task.arguments.named).insert(ActionSpec::TEMPLATED_NAME.into(), template);
        }
        match args {
            Some(args) if args.as_str().is_some() => task.arguments.whole.push(spanned(args)),
            Some(args) => task.add_arguments(args).map_err(wrong)?,
            None => {}
        }
        if is_spelled_out {
            let text = Value::user_text(rest.trim_start());
            task.add_text(&text, Some(&node.place)).map_err(wrong)?;
        }
        if !is_spelled_out || node.as_map().is_some() {
            task.add_arguments(node).map_err(wrong)?;
        }
        if is_spelled_out && node.as_map().is_some() {
            task.arguments.named.shift_remove("module");
            if let (Some(_), Some(inner)) =
                (task.arguments.named.shift_remove("args"), node.get("args"))
            {
                task.add_arguments(inner).map_err(wrong)?;
            }
        }
        Ok(task)
    }

    fn import(
        &mut self,
        task: &Task,
        content: Content,
        place: &Span,
        kind: TaskKind,
    ) -> Result<Vec<Step>, Error> {
        if task.keywords.loop_.is_some() {
            let why = "an import cannot loop; use include_tasks or include_role";
            return Err(Error::syntax(place, why));
        }
        let render = |(key, given): (&wexec_vars::Key, _)| {
            Ok((key.clone(), self.render(given, &task.scope)?))
        };
        let arguments: Result<Map, Error> = task.arguments.named.iter().map(render).collect();
        let mut arguments = arguments?;
        arguments.retain(|_, value| *value != Value::Omit);
        if !task.arguments.whole.is_empty() {
            let why = "write an import's arguments one by one";
            return Err(Error::syntax(place, why));
        }
        if arguments.contains_key("apply") {
            let why = "an import hands down its own keywords, so it takes no `apply`";
            return Err(Error::syntax(place, why));
        }
        if content == Content::Role {
            let request = RoleRequest::from_arguments(&mut arguments, true)
                .map_err(|error| Error::Syntax(error.at(Some(place))))?;
            return self.role(&request, &task.scope, Some(place));
        }
        let name = arguments
            .get("file")
            .ok_or_else(|| Error::syntax(place, "import_tasks needs the name of a file"))?;
        let path = self.find_tasks(&task.scope, &name.to_string(), None, Some(place))?;
        self.file(task.scope.entering(&path, true, Some(place))?, kind)
    }

    /// Applies the `apply` of an include.
    pub fn apply(&self, scope: &mut Scope, node: &Node) -> Result<(), Error> {
        for (name, place, value) in entries(node, "`apply`")? {
            if !self.inherit(scope, name, value)? {
                return Err(unknown_keyword(name, place, "`apply`", inherited_names()));
            }
        }
        Ok(())
    }
}

/// Returns false if the entry is not one of the keywords that only a task has.
fn task_keyword(own: &mut TaskKeywords, (name, place, node): &Entry) -> Result<bool, Error> {
    let each = || one_or_many(node).iter().map(spanned).collect();
    let unless_null = || (!node.is_null()).then(|| spanned(node));
    match *name {
        "args" => {}
        "loop" | "loop_control" | "register" if node.is_null() => {}
        "name" => own.name = unless_null().map(|name| name.value),
        "changed_when" => own.changed_when = each(),
        "failed_when" => own.failed_when = each(),
        "until" => own.until = each(),
        "retries" => own.retries = unless_null(),
        "delay" => own.delay = unless_null(),
        "async" => own.run_async = unless_null(),
        "poll" => own.poll = unless_null(),
        "listen" if own.is_handler => {
            own.listen = one_or_many(node).iter().map(Node::to_value).collect()
        }
        "listen" => return Err(Error::syntax(place, "only a handler can `listen`")),
        "loop_control" => own.loop_control = loop_control(node)?,
        "register" => {
            let variable = node.as_str().unwrap_or_default();
            require_name(&variable.into())
                .map_err(|error| Error::Syntax(error.at(Some(&node.place))))?;
            own.register = Some(variable.into());
        }
        _ if *name == "loop" || name.starts_with("with_") => {
            let loop_ = Loop {
                lookup: name.strip_prefix("with_").map(Arc::from),
                terms: spanned(node),
            };
            if node.is_null() || own.loop_.replace(loop_).is_some() {
                let why = "a task takes one loop, with something to loop over";
                return Err(Error::syntax(place, why));
            }
        }
        _ => return Ok(false),
    }
    Ok(true)
}

fn loop_control(node: &Node) -> Result<LoopControl, Error> {
    refuse_other_keywords(node, "`loop_control`", &CONTROLS)?;
    let given = |name| node.get(name).map(spanned);
    let conditions = node.get("break_when").into_iter().flat_map(one_or_many);
    Ok(LoopControl {
        loop_var: given("loop_var"),
        index_var: given("index_var"),
        label: given("label"),
        pause: given("pause"),
        extended: given("extended"),
        extended_allitems: given("extended_allitems"),
        break_when: conditions.map(spanned).collect(),
    })
}

/// Makes the step of an include. `action_key` is the key of `node` that names the action.
fn include_step(
    mut task: Task,
    node: &Node,
    entries: &[Entry],
    action_key: &str,
    outer: &Scope,
) -> Result<Step, Error> {
    for (name, place, _) in entries {
        if !INCLUDE_KEYWORDS.contains(name) && !name.starts_with("with_") && *name != action_key {
            let why = format!(
                "an include cannot have `{name}`; put it under `apply`, or on a block around the include"
            );
            return Err(Error::syntax(place, why));
        }
    }
    let mut around = outer.clone();
    if let Some(vars) = node.get("vars") {
        Arc::make_mut(&mut around.params).extend(vars_keyword(vars)?);
    }
    if let Some(no_log) = task.scope.innermost(Keyword::NoLog) {
        around.keywords.push((Keyword::NoLog, no_log.clone()));
    }
    around.collections.clone_from(&task.scope.collections);
    Arc::make_mut(&mut task.scope).params = around.params.clone();
    let apply_in = |key| node.get(key)?.get("apply");
    task.keywords.apply = apply_in(action_key).or_else(|| apply_in("args")).cloned();
    Ok(Step::Include(Arc::new(task), Arc::new(around)))
}
