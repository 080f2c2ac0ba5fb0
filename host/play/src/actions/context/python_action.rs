//! A task whose action is one of Ansible's plugins, in Python.

use std::sync::Arc;

use wexec_client::manifest::PluginName;
use wexec_vars::{Map, Value};

use super::TaskContext;
use crate::actions::ActionResult;
use crate::model::*;
use crate::plugins::{Request, describe_task, suspended, the_variables};
use crate::python::UNSANDBOXED;
use crate::variables::TaskVars;

/// The fields of Ansible's `PlayContext`, each with the variable and the keyword that set it.
const PLAY_CONTEXT: [(&str, &str, Option<Keyword>); 7] = [
    (
        "connection",
        "ansible_connection",
        Some(Keyword::Connection),
    ),
    ("remote_addr", "ansible_host", None),
    ("port", "ansible_port", None),
    ("remote_user", "ansible_user", Some(Keyword::RemoteUser)),
    ("become", "ansible_become", Some(Keyword::Become)),
    (
        "become_user",
        "ansible_become_user",
        Some(Keyword::BecomeUser),
    ),
    (
        "become_method",
        "ansible_become_method",
        Some(Keyword::BecomeMethod),
    ),
];

impl TaskContext<'_> {
    /// Runs the plugin on the controller. What it asks of the host goes over the task's route.
    pub async fn run_python_action(&self, name: &str, arguments: Map) -> ActionResult {
        let helper = &self.state().helper;
        helper.require("action", name)?;
        let context = self.play_context()?;
        let environment = self.environment()?.into_iter();
        let environment = Map::from_iter(environment.map(|(name, it)| ((*name).into(), it.into())));
        let delegate = self.delegate.and_then(|it| it.name.clone());
        let mut keywords = map_of([
            ("args", arguments.into()),
            ("environment", vec![environment.into()].into()),
            ("delegate_to", delegate.map(Value::from).unwrap_or_default()),
            (
                "async_val",
                self.async_limit()?
                    .map_or(0, |it| it.as_secs() as usize)
                    .into(),
            ),
        ]);
        for (name, keyword) in [
            ("ignore_errors", Keyword::IgnoreErrors),
            ("run_once", Keyword::RunOnce),
        ] {
            // A keyword that needs the task's result has no value yet.
            let value = self.variables.bool_keyword(keyword).ok().flatten();
            keywords.extend(value.map(|it| (name.into(), it.into())));
        }
        let shared = [
            "connection",
            "remote_user",
            "become",
            "become_user",
            "become_method",
            "check_mode",
            "diff",
            "no_log",
        ];
        keywords.extend(
            context
                .clone()
                .into_iter()
                .filter(|(key, _)| is_among(&shared, key)),
        );
        let search_path = self
            .variables
            .search_path()
            .iter()
            .map(Value::from_os)
            .collect();
        let arguments = [
            name.into(),
            describe_task(self.task, self.info, keywords, search_path),
            context.into(),
            the_variables(),
            Value::from_os(self.variables.playbook_dir()),
        ];
        let answer = |question: &str, arguments: &[Value]| match (question, arguments) {
            ("module", [name, Value::Map(arguments), Value::Map(keywords)]) => {
                let call = self.run_module(name.to_string(), (**arguments).clone(), keywords);
                Ok(suspended(call)?.registered())
            }
            _ => {
                self.target()?.disconnect();
                Ok(Value::Null)
            }
        };
        let request = Request::new("action", arguments).with_variables(self.variables);
        let failed = |error: TaskError| match error.kind {
            TaskErrorKind::Failed => self
                .task
                .error(format!("the action '{name}' failed: {error}")),
            _ => error,
        };
        let result = helper.call(request.answering(&answer)).map_err(failed)?;
        let result = self.state().templar.render(&result, self.variables)?;
        result_of(name, &result).map(|result| self.finish(result))
    }

    /// Returns how the host that does the work is reached, as Ansible's `PlayContext` has it.
    pub fn play_context(&self) -> Result<Map> {
        let (target, defaults) = (self.target_variables(), &self.settings().connection);
        let mut context = map_of([
            ("connection", defaults.connection.name().into()),
            (
                "remote_addr",
                target.name.clone().unwrap_or_default().into(),
            ),
            (
                "remote_user",
                defaults
                    .user
                    .as_deref()
                    .map(Value::from)
                    .unwrap_or_default(),
            ),
            ("become", defaults.becomes.into()),
            ("check_mode", self.is_check()?.into()),
            ("diff", (self.is_diff()? && !self.no_log).into()),
            ("no_log", self.no_log.into()),
        ]);
        for (field, variable, keyword) in PLAY_CONTEXT {
            let of_keyword = keyword.map(|it| self.variables.text(it)).transpose()?;
            let value = target
                .setting(variable)?
                .or(of_keyword.flatten().map(Value::from));
            let value = value.map(|it| match field {
                "become" => (it.to_bool() == Some(true)).into(),
                _ => it,
            });
            context.extend(value.map(|value| (field.into(), value)));
        }
        Ok(context)
    }

    /// Runs a module for the plugin, with the `keywords` that it has chosen.
    async fn run_module(&self, name: String, mut arguments: Map, keywords: &Map) -> ActionResult {
        let mut keywords = keywords.clone();
        let action = self.resolver().module(&name, &self.task.scope.collections);
        if let (Action::Module(module, _), true) =
            (&action, keywords.take_bool("ignores_unknown", false)?)
        {
            arguments.retain(|key, _| {
                module
                    .manifest()
                    .args
                    .answering_to(&key.to_string())
                    .is_some()
            });
        }
        let mut scope = Scope::clone(&self.task.scope);
        let mut given = |name| Spanned::new(keywords.take(name).unwrap_or_default(), None);
        scope
            .keywords
            .push((Keyword::CheckMode, given("check_mode")));
        scope.keywords.push((Keyword::Diff, given("diff")));
        scope.environment = vec![given("environment")];
        scope.module_defaults.clear();
        if !keywords.take_bool("become", true)? {
            Arc::make_mut(&mut scope.params).insert("ansible_become".into(), false.into());
        }
        let mut task = Task::new(&name, action, self.task.keywords.clone(), scope.into());
        if !keywords.take_bool("async", false)? {
            task.keywords.run_async = None;
        }
        // What the plugin passes is final, so none of it may be rendered.
        for (key, value) in arguments {
            task.set_argument(key, as_data(&value), None)?;
        }
        let in_scope = |variables: &TaskVars| variables.clone().in_scope(&task.scope);
        let (variables, delegate) = (in_scope(self.variables), self.delegate.map(in_scope));
        let cx = TaskContext {
            variables: &variables,
            delegate: delegate.as_ref(),
            ..self.for_task(&task)
        };
        match Box::pin(cx.run(cx.arguments()?)).await {
            Err(error) if error.kind == TaskErrorKind::WrongArgument => {
                Ok(TaskResult::failed(error.to_string()))
            }
            result => result,
        }
    }
}

/// Returns a plugin's result as the engine takes it.
fn result_of(name: &str, result: &Value) -> ActionResult {
    let mut data = Arc::unwrap_or_clone(result.as_map().unwrap_or_default());
    if data.contains_key("add_host") || data.contains_key("add_group") {
        let short = PluginName::new(name).short();
        let why = format!("{short} changes the inventory, which only add_host and group_by can do");
        return Err(TaskError::unsupported(why));
    }
    if data.take_bool("unreachable", false)? {
        let why = data.take_text("msg").unwrap_or_default();
        return Err(TaskError::new(why).with_kind(TaskErrorKind::Unreachable));
    }
    let is_for_display = data.take_bool("_ansible_verbose_always", false)?;
    let no_log = data.take_bool("_ansible_no_log", false)?;
    data.retain(|key, _| !key.to_string().starts_with("_ansible_"));
    data.entry("changed".into()).or_insert(false.into());
    let code = data.get("rc").map(Value::to_string);
    if code.is_some_and(|code| code != "0" && code != "None") {
        data.entry("failed".into()).or_insert(true.into());
    }
    let mut result = TaskResult {
        data,
        is_for_display,
        no_log,
        ..TaskResult::default()
    };
    // A result is shown with a list of changes, and registered as the plugin gave it.
    result.registered_diff = result.data.get("diff").cloned();
    if let Some(diff @ Value::Map(_)) = result.data.get_mut("diff") {
        *diff = vec![diff.clone()].into();
    }
    if let Some(Value::Map(facts)) = result.data.get("ansible_facts") {
        result.updates.push(VarUpdate::Facts(facts.clone()));
    }
    Ok(result.with(UNSANDBOXED, true))
}
