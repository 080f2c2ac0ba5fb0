//! What a task does: call a module, or one of the actions that the engine has itself.

mod argument_spec;
mod basic;
mod catalog;
mod chosen;
mod clean;
mod controller_files;
mod defaults;
mod environment;
mod form_files;
mod include_vars;
mod inventory;
mod job;
mod jobs;
mod module_json;
mod package;
mod pause;
mod python;
mod raw;
mod reboot;
mod reconnect;
mod refusals;
mod registered_diff;
mod secrets;
mod stats;
mod template;
mod vaulted;

use futures::future::LocalBoxFuture;
use wexec_client::Call;
use wexec_client::manifest::nearest;
use wexec_vars::{Map, Value};

use self::argument_spec::VALIDATE_ARGUMENT_SPEC;
pub(crate) use self::basic::require_name;
use self::basic::{ASSERT, DEBUG, FAIL, SET_FACT};
pub use self::catalog::ActionDoc;
pub(crate) use self::defaults::collection_of_group;
use self::include_vars::INCLUDE_VARS;
use self::inventory::{ADD_HOST, GROUP_BY};
pub(crate) use self::job::TaskContext;
use self::jobs::ASYNC_STATUS;
pub(crate) use self::jobs::refuse_async_dir;
use self::package::PACKAGE;
pub(crate) use self::package::{PACKAGE_MANAGERS, check_manager};
use self::pause::PAUSE;
use self::raw::RAW;
use self::reboot::REBOOT;
use self::reconnect::WAIT_FOR_CONNECTION;
pub(crate) use self::refusals::{WITH_REFUSED_VALUES, refused_value};
pub(crate) use self::secrets::may_have_secrets;
use self::stats::SET_STATS;
use self::template::TEMPLATE;
pub(crate) use self::template::check_encoding;
use crate::executor::{IMPORT_ROLE, IMPORT_TASKS, INCLUDE_ROLE, INCLUDE_TASKS, META};
use crate::model::{TaskError, TaskResult};
use crate::variables::TaskVars;

pub(crate) type ActionResult = Result<TaskResult, TaskError>;

/// An action of the engine.
pub(crate) struct Builtin {
    pub name: &'static str,
    /// `None` if any name will do.
    pub parameters: Option<&'static [&'static str]>,
    /// The parameter that takes text which is not `key=value`.
    pub free_form: Option<&'static str>,
    /// Parameters that the action gets as they were written.
    pub unrendered: &'static [&'static str],
    /// Whether it runs on the first host only, for all.
    pub runs_once: bool,
    pub perform: Perform,
    /// The one call that it would make, if that can be known ahead.
    pub look_ahead: Option<fn(&TaskContext, Map) -> Option<Call>>,
}

pub(crate) enum Perform {
    Now(fn(&TaskContext, Map) -> ActionResult),
    Later(for<'a> fn(&'a TaskContext<'a>, Map) -> LocalBoxFuture<'a, ActionResult>),
    /// It steers the play, so whoever runs the steps performs it.
    Steer,
}

static BUILTINS: &[&Builtin] = &[
    &VALIDATE_ARGUMENT_SPEC,
    &ASSERT,
    &DEBUG,
    &FAIL,
    &SET_FACT,
    &INCLUDE_VARS,
    &ADD_HOST,
    &GROUP_BY,
    &ASYNC_STATUS,
    &PACKAGE,
    &PAUSE,
    &RAW,
    &REBOOT,
    &WAIT_FOR_CONNECTION,
    &SET_STATS,
    &TEMPLATE,
    &IMPORT_ROLE,
    &IMPORT_TASKS,
    &INCLUDE_ROLE,
    &INCLUDE_TASKS,
    &META,
];

impl Builtin {
    pub const fn new(
        name: &'static str,
        parameters: &'static [&'static str],
        perform: Perform,
    ) -> Builtin {
        Builtin {
            name,
            parameters: Some(parameters),
            free_form: None,
            unrendered: &[],
            runs_once: false,
            perform,
            look_ahead: None,
        }
    }

    pub fn named(name: &str) -> Option<&'static Builtin> {
        let name = short_name(name);
        BUILTINS
            .iter()
            .copied()
            .find(|builtin| builtin.name == name)
    }

    pub fn names<'a>() -> impl Iterator<Item = &'a str> {
        BUILTINS.iter().map(|builtin| builtin.name)
    }

    fn check_all(&self, arguments: &Map) -> Result<(), String> {
        (arguments.keys()).try_for_each(|key| self.check(&key.to_string()))
    }

    /// Refuses a parameter that the action does not have.
    pub fn check(&self, parameter: &str) -> Result<(), String> {
        match self.parameters {
            Some(known) if !known.contains(&parameter) => {
                let hint = match nearest(parameter, known.iter().copied()) {
                    Some(near) => format!("did you mean `{near}`?"),
                    None => format!("it takes {}", known.join(", ")),
                };
                Err(format!(
                    "{}: unknown argument `{parameter}`; {hint}",
                    self.name
                ))
            }
            _ => Ok(()),
        }
    }
}

/// Without `ansible.builtin.` or `ansible.legacy.`.
pub(crate) fn short_name(name: &str) -> &str {
    let collections = ["ansible.builtin.", "ansible.legacy."];
    collections
        .iter()
        .find_map(|prefix| name.strip_prefix(prefix))
        .unwrap_or(name)
}

/// Takes an action's arguments apart. One that is null counts as not given.
pub(crate) trait Take {
    fn take(&mut self, name: &str) -> Option<Value>;

    fn take_text(&mut self, name: &str) -> Option<String> {
        self.take(name).map(|value| value.to_string())
    }

    fn take_bool(&mut self, name: &str, default: bool) -> Result<bool, TaskError> {
        let wrong = |value: &Value| {
            TaskError::new(format!(
                "`{name}` must be true or false, not {}",
                value.repr()
            ))
        };
        self.take(name).map_or(Ok(default), |value| {
            value.to_bool().ok_or_else(|| wrong(&value))
        })
    }

    fn take_number(&mut self, name: &str) -> Result<Option<f64>, TaskError> {
        let convert = |value: Value| {
            seconds(&value).ok_or_else(|| {
                TaskError::new(format!("`{name}` must be a number, not {}", value.repr()))
            })
        };
        self.take(name).map(convert).transpose()
    }

    /// A list, or text with commas.
    fn take_texts(&mut self, name: &str) -> Vec<String> {
        match self.take(name) {
            Some(Value::List(items)) => items.iter().map(Value::to_string).collect(),
            Some(text) => text
                .to_string()
                .split(',')
                .map(|part| part.trim().to_owned())
                .filter(|part| !part.is_empty())
                .collect(),
            None => Vec::new(),
        }
    }
}

impl Take for Map {
    fn take(&mut self, name: &str) -> Option<Value> {
        self.shift_remove(name)
            .filter(|value| *value != Value::Null)
    }
}

/// A number that a `Duration` can hold as seconds.
pub(crate) fn seconds(value: &Value) -> Option<f64> {
    value
        .to_string()
        .trim()
        .parse()
        .ok()
        .filter(|seconds| (0.0..1e9).contains(seconds))
}

/// For `gather_facts`, which here is always `setup`.
pub(crate) fn refuse_other_fact_modules(variables: &TaskVars) -> Result<(), TaskError> {
    let modules = variables.setting("ansible_facts_modules")?;
    let names = Vec::from_iter(modules.iter().flat_map(Value::each).map(Value::to_string));
    let mut names = names
        .iter()
        .flat_map(|names| names.split(','))
        .map(str::trim);
    match names.find(|name| !matches!(short_name(name), "smart" | "setup")) {
        None => Ok(()),
        Some(name) => Err(TaskError::unsupported(format!(
            "ansible_facts_modules is not supported; run {name} as a task of its own"
        ))),
    }
}

/// Whether the argument asks for something that Ansible's module has and this one lacks.
pub(crate) fn is_refused(
    module: &wexec_client::Module,
    name: &wexec_vars::Key,
    value: &Value,
) -> bool {
    let mut refused = module.manifest().args.refused.iter();
    *value != Value::Null && refused.any(|refused| *name == refused.name.as_str().into())
}

/// Whether the engine takes this argument for itself, before the module sees the rest.
pub(crate) fn is_for_engine(module: &wexec_client::Module, name: &wexec_vars::Key) -> bool {
    let own: &[&str] = match module.name() {
        "assemble" | "copy" | "script" => &["decrypt"],
        "unarchive" => &["copy", "decrypt"],
        _ => &[],
    };
    module.path().is_none() && own.iter().any(|own| *name == (*own).into())
}
