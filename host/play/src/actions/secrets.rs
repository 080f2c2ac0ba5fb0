//! Finding a task's secret arguments before its call is made.
//!
//! A name, a loop item or a source excerpt can be shown first, or with no call at all.

use wexec_client::Secrets;
use wexec_client::manifest::{Object, Type};
use wexec_vars::Value;

use super::services::Services;
use crate::model::{Action, Task, TaskError};
use crate::python::NoLog;
use crate::variables::TaskVars;

impl Services {
    /// Takes the secrets that the task spells out, and those that come from a variable which
    /// `is_shown`. No other template is rendered, since a lookup can have effects.
    pub(crate) fn keep_secret_arguments(
        &self,
        task: &Task,
        variables: &TaskVars,
        is_shown: &dyn Fn(&str) -> bool,
    ) {
        let package;
        let parameters = match &task.action {
            _ if !may_have_secrets(task) => return,
            Action::Module(module, _) => Parameters::Declared(&module.manifest().args),
            Action::Python(module) if let Ok(packed) = self.resolver.package(module) => {
                package = packed;
                Parameters::Python(package.no_log())
            }
            _ => return,
        };
        let mut search = Search {
            variables,
            is_shown,
            found: Secrets::default(),
        };
        let whole = task.arguments.whole.iter().map(|given| given.value.clone());
        for arguments in whole.chain([task.arguments.unrendered().into()]) {
            (self.state.helper).paused(|| search.walk(&arguments, Some(parameters)));
        }
        self.reporter.keep_secrets_of(task, &search.found);
    }

    /// Makes the error of a task with secret parameters fit to show. It loses its excerpt, since
    /// the file may spell a secret in pieces or with escapes, which no mask would match.
    pub(crate) fn redact_error(
        &self,
        task: &Task,
        variables: &TaskVars,
        error: TaskError,
    ) -> TaskError {
        if !may_have_secrets(task) {
            return error;
        }
        self.keep_secret_arguments(task, variables, &|_| true);
        error.without_excerpts()
    }
}

pub(crate) fn may_have_secrets(task: &Task) -> bool {
    match &task.action {
        Action::Module(module, _) => has_secret(&module.manifest().args),
        // It may work out its parameters as it runs.
        Action::Python(_) => true,
        _ => false,
    }
}

#[derive(Clone, Copy)]
enum Parameters<'a> {
    Declared(&'a Object),
    Python(&'a NoLog),
}

impl Parameters<'_> {
    fn is_secret(self, name: &str) -> bool {
        match self {
            Self::Declared(object) => object.answering_to(name).is_some_and(|field| field.secret),
            Self::Python(no_log) => no_log.secret.contains(name),
        }
    }

    /// Returns the parameters within this one, if any is secret.
    fn within(self, name: &str) -> Option<Self> {
        match self {
            Self::Declared(object) => inner(&object.answering_to(name)?.kind)
                .filter(|inner| has_secret(inner))
                .map(Self::Declared),
            Self::Python(no_log) => no_log.holders.contains(name).then_some(self),
        }
    }
}

fn has_secret(object: &Object) -> bool {
    (object.fields.iter()).any(|field| field.secret || inner(&field.kind).is_some_and(has_secret))
}

fn inner(kind: &Type) -> Option<&Object> {
    match kind {
        Type::Object(object) => Some(object),
        Type::List(element) => inner(element),
        _ => None,
    }
}

struct Search<'a> {
    variables: &'a TaskVars,
    is_shown: &'a dyn Fn(&str) -> bool,
    found: Secrets,
}

impl Search<'_> {
    /// Collects the secret parameters in `value`. Without `parameters`, all of it is secret.
    fn walk(&mut self, value: &Value, parameters: Option<Parameters>) {
        match (value, parameters) {
            (Value::List(items), _) => items.iter().for_each(|item| self.walk(item, parameters)),
            (Value::Map(map), None) => map.values().for_each(|item| self.walk(item, None)),
            (Value::Map(map), Some(parameters)) => {
                for (name, item) in map.iter() {
                    let name = name.to_string();
                    if parameters.is_secret(&name) {
                        self.walk(item, None);
                    } else if let Some(within) = parameters.within(&name) {
                        self.walk(item, Some(within));
                    }
                }
            }
            (Value::Text(text), _) if value.has_template() => {
                let mut words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
                let is_shown = |word: &str| !word.is_empty() && (self.is_shown)(word);
                let looks_up = ["lookup(", "query(", "q("].map(|call| text.contains(call));
                if !looks_up.contains(&true)
                    && words.any(is_shown)
                    && let Ok(rendered) = self.variables.render_value(value)
                    && !rendered.has_template()
                {
                    self.walk(&rendered, parameters);
                }
            }
            (Value::Text(_) | Value::Int(_) | Value::Float(_), None) => {
                self.found.add(&value.to_string());
            }
            _ => {}
        }
    }
}
