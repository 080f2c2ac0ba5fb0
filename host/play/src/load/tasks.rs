//! Lists of tasks: tasks, blocks and imports.

use std::sync::Arc;

use wexec_client::manifest::nearest;
use wexec_vars::Value;
use wexec_vars::yaml::{Node, Place};

use super::keywords::{inherited_names, vars_keyword};
use super::role::RoleRequest;
use super::{Parser, entries, list, one_or_many, refuse_other_keywords, spanned, unknown_keyword};
use crate::actions::{Perform, require_name, short_name};
use crate::model::{
    Action, Arguments, Block, Error, Keyword, Loop, LoopControl, Scope, Spanned, Step, Task,
    TaskKeywords,
};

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
/// All that an include may have. It hands down only its variables.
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

type Entry<'n> = (&'n str, &'n Place, &'n Node);

impl Parser<'_> {
    pub fn file(&mut self, scope: Scope, kind: TaskKind) -> Result<Vec<Step>, Error> {
        let node = self
            .engine
            .state
            .loader
            .node(scope.files.last().expect("the scope has entered the file"))?;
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
            if entries
                .iter()
                .any(|(name, ..)| matches!(*name, "block" | "rescue" | "always"))
            {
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
                return Err(unknown_keyword(
                    name,
                    place,
                    "a block",
                    inherited_names().chain(PARTS),
                ));
            }
        }
        if node.get("block").is_none() {
            return Err(Error::syntax(
                &node.place,
                "`rescue` and `always` need a `block` beside them",
            ));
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
        let (name, action, arguments) = match actions[..] {
            [action] => self.action(action, node.get("args"), &mut scope)?,
            [] => {
                return Err(Error::syntax(
                    &node.place,
                    "this task names no module; check the indentation",
                ));
            }
            [first, second, ..] => {
                let is_module = |name| {
                    let action = self.engine.action_among(name, &scope.collections);
                    !matches!(action, Action::Unsupported(_))
                };
                let is_near_keyword = |name| nearest(name, inherited_names().chain(OWN)).is_some();
                return Err(
                    match actions
                        .iter()
                        .filter(|(name, ..)| !is_module(name))
                        .max_by_key(|(name, ..)| is_near_keyword(name))
                    {
                        Some((name, place, _)) => {
                            unknown_keyword(name, place, "a task", inherited_names().chain(OWN))
                        }
                        None => Error::syntax(
                            second.1,
                            format!(
                                "a task has one module, and this has both `{}` and `{}`",
                                first.0, second.0
                            ),
                        ),
                    },
                );
            }
        };
        let task = Task::of(&name, action, arguments, own, Arc::new(scope));
        if task
            .builtin()
            .is_none_or(|builtin| !matches!(builtin.perform, Perform::Steer))
        {
            return Ok(vec![Step::Task(Arc::new(task))]);
        }
        for (key, given) in &task.arguments.named {
            let known = task
                .builtin()
                .map_or(Ok(()), |builtin| builtin.check(&key.to_string()));
            known.map_err(|why| Error::syntax(given.place.as_ref().unwrap_or(&node.place), why))?;
        }
        if task.is_include() {
            let is_loop = |name: &str| name.starts_with("with_");
            if let Some((name, place, _)) = entries.iter().find(|(name, ..)| {
                !INCLUDE_KEYWORDS.contains(name) && !is_loop(name) && *name != actions[0].0
            }) {
                return Err(Error::syntax(
                    place,
                    format!(
                        "an include cannot have `{name}`; put it under `apply`, or on a block around the include"
                    ),
                ));
            }
            let mut task = task;
            let mut around = (**outer).clone();
            let own_variables = node
                .get("vars")
                .map(vars_keyword)
                .transpose()?
                .unwrap_or_default();
            Arc::make_mut(&mut around.params).extend(own_variables);
            around.keywords.extend(
                task.scope
                    .values_of(Keyword::NoLog)
                    .next()
                    .map(|no_log| (Keyword::NoLog, no_log.clone())),
            );
            around.collections.clone_from(&task.scope.collections);
            Arc::make_mut(&mut task.scope).params = around.params.clone();
            task.keywords.apply = node
                .get(actions[0].0)
                .and_then(|arguments| arguments.get("apply"))
                .or_else(|| node.get("args")?.get("apply"))
                .cloned();
            return Ok(vec![Step::Include(Arc::new(task), Arc::new(around))]);
        }
        match task.short_name() {
            "import_tasks" | "import_role" => {
                let is_used = |name| ["name", "action", "args", "loop"].contains(name);
                for (name, place, _) in entries {
                    if OWN.contains(name) && !is_used(name) {
                        self.warn_of_no_effect(name, "an import", place);
                    }
                }
                self.import(&task, &node.place, kind)
            }
            _ => Ok(vec![Step::Task(Arc::new(task))]),
        }
    }

    fn action(
        &self,
        (key, place, node): &Entry,
        args: Option<&Node>,
        scope: &mut Scope,
    ) -> Result<(String, Action, Arguments), Error> {
        let wrong = |why: String| Error::syntax(&node.place, why);
        let is_spelled_out = matches!(*key, "action" | "local_action");
        if *key == "local_action" {
            scope.keywords.push((
                Keyword::DelegateTo,
                Spanned {
                    value: "localhost".into(),
                    place: None,
                },
            ));
        }
        let line = if is_spelled_out {
            node.get("module")
                .unwrap_or(node)
                .as_str()
                .ok_or_else(|| wrong(format!("`{key}` must name a module")))?
                .trim_start()
        } else {
            key
        };
        let template_end = line
            .find("}}")
            .filter(|_| is_spelled_out && line.starts_with("{{"));
        let from = template_end.unwrap_or(0);
        let (name, rest) = match line[from..].find(char::is_whitespace) {
            Some(gap) if is_spelled_out => line.split_at(from + gap),
            _ => (line, ""),
        };
        if short_name(name) == "include" {
            return Err(Error::syntax(
                place,
                "`include` is gone; use `include_tasks` or `import_tasks`",
            ));
        }
        let beside = name
            .ends_with(".wasm")
            .then(|| self.find_beside(scope, name, "library"))
            .flatten();
        let mut arguments = Arguments::default();
        let action = match template_end {
            Some(_) => arguments.choose_late(name, &node.place),
            None => self.engine.action_among(
                &beside.map_or(name.to_owned(), |path| path.to_string_lossy().into_owned()),
                &scope.collections,
            ),
        };
        match args {
            Some(args) if args.as_str().is_some() => arguments.whole.push(spanned(args)),
            Some(args) => arguments.add(name, &action, args).map_err(wrong)?,
            None => {}
        }
        if !is_spelled_out {
            arguments.add(name, &action, node).map_err(wrong)?;
        } else {
            arguments
                .add_text(
                    name,
                    &action,
                    &Value::user_text(rest.trim_start()),
                    Some(&node.place),
                )
                .map_err(wrong)?;
            if node.as_map().is_some() {
                arguments.add(name, &action, node).map_err(wrong)?;
                arguments.named.shift_remove("module");
                if let (Some(_), Some(inner)) =
                    (arguments.named.shift_remove("args"), node.get("args"))
                {
                    arguments.add(name, &action, inner).map_err(wrong)?;
                }
            }
        }
        Ok((name.to_owned(), action, arguments))
    }

    fn import(&mut self, task: &Task, place: &Place, kind: TaskKind) -> Result<Vec<Step>, Error> {
        if task.keywords.loop_.is_some() {
            return Err(Error::syntax(
                place,
                "an import cannot loop; use include_tasks or include_role",
            ));
        }
        let render = |(key, given): (&wexec_vars::Key, _)| {
            Ok((key.clone(), self.render(given, &task.scope)?))
        };
        let mut arguments: wexec_vars::Map = task
            .arguments
            .named
            .iter()
            .map(render)
            .collect::<Result<_, Error>>()?;
        arguments.retain(|_, value| *value != Value::Omit);
        if !task.arguments.whole.is_empty() {
            return Err(Error::syntax(
                place,
                "write an import's arguments one by one",
            ));
        }
        if arguments.contains_key("apply") {
            return Err(Error::syntax(
                place,
                "an import hands down its own keywords, so it takes no `apply`",
            ));
        }
        if task.short_name() == "import_role" {
            let request = RoleRequest::from_arguments(&mut arguments, true)
                .map_err(|error| Error::syntax(place, error.message))?;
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
                .map_err(|error| Error::syntax(&node.place, error.message))?;
            own.register = Some(variable.into());
        }
        _ if *name == "loop" || name.starts_with("with_") => {
            let loop_ = Loop {
                lookup: name.strip_prefix("with_").map(Arc::from),
                terms: spanned(node),
            };
            if node.is_null() || own.loop_.replace(loop_).is_some() {
                return Err(Error::syntax(
                    place,
                    "a task takes one loop, with something to loop over",
                ));
            }
        }
        _ => return Ok(false),
    }
    Ok(true)
}

fn loop_control(node: &Node) -> Result<LoopControl, Error> {
    refuse_other_keywords(node, "`loop_control`", &CONTROLS)?;
    let [
        loop_var,
        index_var,
        label,
        pause,
        extended,
        extended_allitems,
        _,
    ] = CONTROLS.map(|name| node.get(name).map(spanned));
    let break_when = node
        .get("break_when")
        .into_iter()
        .flat_map(one_or_many)
        .map(spanned)
        .collect();
    Ok(LoopControl {
        loop_var,
        index_var,
        label,
        pause,
        extended,
        extended_allitems,
        break_when,
    })
}
