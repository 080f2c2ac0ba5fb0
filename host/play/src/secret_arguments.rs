//! Learning a task's secret arguments before its call is made.
//!
//! A name, a loop item or a source excerpt can be shown first, or with no call at all.

use wexec_client::Secrets;
use wexec_client::manifest::{Object, Type};
use wexec_vars::Value;

use crate::reply::Fault;
use crate::task::Action;
use crate::variables::TaskVars;
use crate::{Engine, Task};

impl Engine {
    /// Takes the secrets that the task spells out, and those that come from a variable which
    /// `is_shown`. No other template is rendered, since a lookup can have effects.
    pub(crate) fn keep_secret_arguments(
        &self,
        task: &Task,
        variables: &TaskVars,
        is_shown: &dyn Fn(&str) -> bool,
    ) {
        let Some(object) = with_secrets(task) else {
            return;
        };
        let mut search = Search {
            variables,
            is_shown,
            found: Secrets::default(),
        };
        let whole = task.arguments.whole.iter().map(|given| given.value.clone());
        for arguments in whole.chain([task.arguments.unrendered().into()]) {
            search.walk(&arguments, Some(object));
        }
        self.keep_secret(&search.found);
    }

    /// Makes the fault of a task with secret parameters fit to show. Its source excerpt goes: the
    /// file may spell a secret in pieces or with escapes, which no mask would match.
    pub(crate) fn guard_fault(&self, task: &Task, variables: &TaskVars, mut fault: Fault) -> Fault {
        // Only a Python module itself knows which of its parameters are secret.
        if with_secrets(task).is_some() || matches!(task.action, Action::Python(_)) {
            self.keep_secret_arguments(task, variables, &|_| true);
            let is_excerpt = |line: &str| {
                let margin = |c: char| c == ' ' || c.is_ascii_digit();
                line.starts_with("  ") && line.trim_start_matches(margin).starts_with('|')
            };
            let lines = fault.message.lines().filter(|line| !is_excerpt(line));
            fault.message = lines.collect::<Vec<_>>().join("\n");
        }
        fault
    }
}

/// The task's parameters, if one is secret.
pub(crate) fn with_secrets(task: &Task) -> Option<&Object> {
    match &task.action {
        Action::Module(module) => Some(&module.manifest().args).filter(|args| has_secret(args)),
        _ => None,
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
    /// Without an `object` to pick from, all of `value` is secret.
    fn walk(&mut self, value: &Value, object: Option<&Object>) {
        match (value, object) {
            (Value::List(items), _) => items.iter().for_each(|item| self.walk(item, object)),
            (Value::Map(map), None) => map.values().for_each(|item| self.walk(item, None)),
            (Value::Map(map), Some(object)) => {
                for (name, item) in map.iter() {
                    match object.answering_to(&name.to_string()) {
                        Some(field) if field.secret => self.walk(item, None),
                        Some(field) if inner(&field.kind).is_some_and(has_secret) => {
                            self.walk(item, inner(&field.kind));
                        }
                        _ => {}
                    }
                }
            }
            (Value::Text(text), _) if value.has_template() => {
                let mut words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
                let is_shown = |word: &str| !word.is_empty() && (self.is_shown)(word);
                let looks_up = ["lookup(", "query(", "q("].map(|call| text.contains(call));
                if !looks_up.contains(&true)
                    && words.any(is_shown)
                    && let Ok(rendered) =
                        (self.variables.world().templar).render(value, self.variables)
                    && !rendered.has_template()
                {
                    self.walk(&rendered, object);
                }
            }
            (Value::Text(_) | Value::Int(_) | Value::Float(_), None) => {
                self.found.add(&value.to_string());
            }
            _ => {}
        }
    }
}
