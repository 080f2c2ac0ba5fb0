//! Tasks, and what they inherit from the blocks, roles and play around them.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use tokio::sync::Semaphore;
use wexec_client::{Client, Module, ModuleError};
use wexec_vars::yaml::Place;
use wexec_vars::{Map, Value};

use super::arguments::Arguments;
use super::error::Error;
use super::result::TaskError;
use super::role::Role;
use crate::actions::{Builtin, short_name};
use crate::python::PythonModule;
use crate::variables::TaskVars;

/// A value as the user wrote it, and where.
#[derive(Debug, Clone)]
pub(crate) struct Spanned {
    pub value: Value,
    pub place: Option<Place>,
}

/// Keywords whose innermost value holds.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Keyword {
    AnyErrorsFatal,
    Become,
    BecomeExe,
    BecomeFlags,
    BecomeMethod,
    BecomeUser,
    CheckMode,
    Connection,
    Debugger,
    DelegateFacts,
    DelegateTo,
    Diff,
    IgnoreErrors,
    IgnoreUnreachable,
    NoLog,
    Port,
    RemoteUser,
    RunOnce,
    Throttle,
    Timeout,
}

impl Keyword {
    pub const ALL: [(&str, Keyword); 20] = [
        ("any_errors_fatal", Keyword::AnyErrorsFatal),
        ("become", Keyword::Become),
        ("become_exe", Keyword::BecomeExe),
        ("become_flags", Keyword::BecomeFlags),
        ("become_method", Keyword::BecomeMethod),
        ("become_user", Keyword::BecomeUser),
        ("check_mode", Keyword::CheckMode),
        ("connection", Keyword::Connection),
        ("debugger", Keyword::Debugger),
        ("delegate_facts", Keyword::DelegateFacts),
        ("delegate_to", Keyword::DelegateTo),
        ("diff", Keyword::Diff),
        ("ignore_errors", Keyword::IgnoreErrors),
        ("ignore_unreachable", Keyword::IgnoreUnreachable),
        ("no_log", Keyword::NoLog),
        ("port", Keyword::Port),
        ("remote_user", Keyword::RemoteUser),
        ("run_once", Keyword::RunOnce),
        ("throttle", Keyword::Throttle),
        ("timeout", Keyword::Timeout),
    ];

    pub fn name(self) -> &'static str {
        Self::ALL[self as usize].0
    }
}

/// All that a task has from itself and from what encloses it. Lists have the outermost first.
#[derive(Clone, Default)]
pub(crate) struct Scope {
    /// Innermost last. There are seldom more than three.
    pub keywords: Vec<(Keyword, Spanned)>,
    pub when: Vec<Spanned>,
    pub tags: Vec<Arc<str>>,
    pub notify: Vec<Spanned>,
    pub environment: Vec<Spanned>,
    pub module_defaults: Vec<Spanned>,
    /// Where those name a group whose members are not known.
    pub unknown_group: Option<Place>,
    pub collections: Vec<Arc<str>>,
    /// Of blocks, imports and the task.
    pub vars: Arc<Map>,
    /// Parameters of roles and includes, which rank above facts that were set.
    pub params: Arc<Map>,
    pub role: Option<Arc<Role>>,
    /// The files that led here, the task's own last.
    pub files: Vec<Arc<Path>>,
    /// From here on, each of those was imported by the one before, so none may come twice.
    pub static_from: usize,
}

impl Scope {
    /// The values that were given for a keyword, innermost first.
    pub fn values_of(&self, keyword: Keyword) -> impl Iterator<Item = &Spanned> {
        let all = self.keywords.iter().rev();
        all.filter(move |(known, _)| *known == keyword)
            .map(|(_, given)| given)
    }
}

#[derive(Clone)]
pub(crate) enum Action {
    Module(Module),
    Builtin(&'static Builtin),
    /// One of Ansible's, which runs outside the sandbox.
    Python(PythonModule),
    Unsupported(ModuleError),
}

#[derive(Clone)]
pub(crate) struct Loop {
    /// The `items` of `with_items`. `None` for `loop`.
    pub lookup: Option<Arc<str>>,
    pub terms: Spanned,
}

#[derive(Clone, Default)]
pub(crate) struct LoopControl {
    pub loop_var: Option<Spanned>,
    pub index_var: Option<Spanned>,
    pub label: Option<Spanned>,
    pub pause: Option<Spanned>,
    pub extended: Option<Spanned>,
    pub extended_allitems: Option<Spanned>,
    pub break_when: Vec<Spanned>,
}

/// The keywords that only a task has.
#[derive(Clone, Default)]
pub(crate) struct TaskKeywords {
    pub name: Option<Value>,
    pub place: Option<Place>,
    pub loop_: Option<Loop>,
    pub loop_control: LoopControl,
    pub register: Option<Arc<str>>,
    pub changed_when: Vec<Spanned>,
    pub failed_when: Vec<Spanned>,
    pub until: Vec<Spanned>,
    pub retries: Option<Spanned>,
    pub delay: Option<Spanned>,
    pub run_async: Option<Spanned>,
    pub poll: Option<Spanned>,
    pub listen: Vec<Value>,
    pub is_handler: bool,
    /// The keywords that an include hands down.
    pub apply: Option<wexec_vars::yaml::Node>,
}

/// One step of a play.
pub struct Task {
    /// As written.
    pub(crate) action_name: Arc<str>,
    pub(crate) action: Action,
    pub(crate) arguments: Arguments,
    pub(crate) keywords: TaskKeywords,
    pub(crate) scope: Arc<Scope>,
    /// For `throttle`, which holds across hosts that run freely.
    pub(crate) throttle_permits: OnceLock<Option<Semaphore>>,
}

impl Task {
    /// A task from a module's name or path, and arguments as `key=value` text or a JSON object.
    pub fn new(client: &Client, module: &str, arguments: &str) -> Result<Task, Error> {
        Task::alone(module, Action::find(client, module), arguments)
    }

    pub(crate) fn alone(module: &str, action: Action, arguments: &str) -> Result<Task, Error> {
        let action = match action {
            Action::Unsupported(error) => return Err(error.into()),
            found => found,
        };
        let arguments =
            Arguments::from_command_line(module, &action, arguments).map_err(Error::Arguments)?;
        Ok(Task::of(
            module,
            action,
            arguments,
            TaskKeywords::default(),
            Arc::default(),
        ))
    }

    pub(crate) fn of(
        name: &str,
        action: Action,
        arguments: Arguments,
        keywords: TaskKeywords,
        scope: Arc<Scope>,
    ) -> Task {
        Task {
            action_name: name.into(),
            action,
            arguments,
            keywords,
            scope,
            throttle_permits: OnceLock::new(),
        }
    }

    pub(crate) fn builtin(&self) -> Option<&'static Builtin> {
        match self.action {
            Action::Builtin(builtin) => Some(builtin),
            _ => None,
        }
    }

    pub(crate) fn is_include(&self) -> bool {
        self.builtin()
            .is_some_and(|builtin| matches!(builtin.name, "include_tasks" | "include_role"))
    }

    /// The name of the module or action, without its collection.
    pub(crate) fn short_name(&self) -> &str {
        match &self.action {
            Action::Module(module) => module.name(),
            Action::Builtin(builtin) => builtin.name,
            // In full, lest it pass for a module that the engine treats specially.
            Action::Python(module) => module.name(),
            Action::Unsupported(_) => &self.action_name,
        }
    }
}

impl Action {
    pub fn find(client: &Client, name: &str) -> Action {
        if let Some(builtin) = Builtin::named(name) {
            return Action::Builtin(builtin);
        }
        match client.module(name) {
            Ok(module) => Action::Module(module),
            Err(ModuleError::Unknown { name, nearest }) => {
                let action =
                    || wexec_client::manifest::nearest(&name, Builtin::names()).map(str::to_owned);
                Action::Unsupported(ModuleError::Unknown {
                    nearest: nearest.or_else(action),
                    name,
                })
            }
            Err(other) => Action::Unsupported(other),
        }
    }
}

impl Task {
    /// As it is shown, given its name: `web : Install nginx`.
    pub(crate) fn title(&self, name: Option<&Value>) -> String {
        let unnamed = || match self.arguments.get("name") {
            Some(role) if self.short_name() == "include_role" => {
                format!("{} : {role}", self.action_name)
            }
            _ => self.action_name.to_string(),
        };
        let name = name.map_or_else(unnamed, Value::to_string);
        match &self.scope.role {
            Some(role) => format!("{} : {name}", role.full_name()),
            None => name,
        }
    }

    /// A name that cannot be rendered stays as it was written.
    pub(crate) fn rendered_title(&self, variables: &TaskVars) -> String {
        let name = self.keywords.name.as_ref().map(|name| {
            if !name.has_template() || variables.no_log() {
                return name.clone();
            }
            let rendered = variables.state().templar.render(name, variables);
            rendered.unwrap_or_else(|_| name.clone())
        });
        self.title(name.as_ref())
    }

    /// The names in `notify`, rendered.
    pub(crate) fn notified(&self, variables: &TaskVars) -> Result<Vec<String>, TaskError> {
        let mut all = Vec::new();
        for given in &self.scope.notify {
            let names = variables.render(given)?;
            let names = (names.each().iter()).filter(|it| !matches!(it, Value::Null | Value::Omit));
            all.extend(names.map(Value::to_string));
        }
        Ok(all)
    }

    /// Fails if the task has, or inherits, a keyword that wexec cannot honour.
    pub(crate) fn refuse_keywords(&self) -> Result<(), TaskError> {
        if let Some(place) = &self.scope.unknown_group {
            let why = "wexec has no such group of modules, nor has an installed collection; name each module";
            return Err(TaskError::unsupported(why).at(Some(place)));
        }
        match self.scope.values_of(Keyword::Debugger).next() {
            Some(given) if given.value.as_str() != Some("never") => Err(TaskError::unsupported(
                "`debugger` is not supported; remove it",
            )
            .at(given.place.as_ref())),
            _ => Ok(()),
        }
    }

    /// Whether it is `gather_facts`, written or implied, and not a plain `setup`.
    pub(crate) fn gathers_facts(&self) -> bool {
        short_name(&self.action_name) == "gather_facts"
    }

    /// What a `meta` task does, as it is written.
    pub(crate) fn meta(&self) -> Option<&Value> {
        let is_meta = self.builtin().is_some_and(|builtin| builtin.name == "meta");
        self.arguments.get("free_form").filter(|_| is_meta)
    }

    pub(crate) fn changes_groups(&self) -> bool {
        (self.builtin()).is_some_and(|builtin| matches!(builtin.name, "add_host" | "group_by"))
    }

    /// The folder of a role in which this task's files are looked for.
    pub(crate) fn file_kind(&self) -> &'static str {
        match self.short_name() {
            "template" => "templates",
            "include_vars" => "vars",
            "include_tasks" => "tasks",
            _ => "files",
        }
    }
}
