//! Learning a task's secret arguments before its call is made.
//!
//! A name, a loop item or a source excerpt can be shown first, or with no call at all.

use std::sync::Arc;

use wexec_client::manifest::{Object, Type};
use wexec_client::{Report, Secrets, Status};
use wexec_vars::Value;

use crate::engine::Engine;
use crate::model::{Action, Task, TaskError};
use crate::python::NoLog;
use crate::variables::TaskVars;

const MAX_PLAIN_WORD: usize = 10;
/// As long as `!` and `!!`, the passwords that lock an account.
const MAX_SIGN: usize = 2;

impl Engine {
    /// Masks the secrets of a task's arguments from now on. One like `admin` is masked only in that
    /// task, since stars in every later name and path would garble them and give it away.
    pub(crate) fn keep_secrets_of(&self, task: &Task, secrets: &Secrets) {
        let (words, rest) = secrets.partition(|text| is_word(text) || text.len() <= MAX_SIGN);
        self.keep_secret(&rest);
        if !words.is_empty() {
            let mut by_task = self.secret_words.borrow_mut();
            by_task.entry(key(task)).or_default().extend(&words);
        }
    }

    /// The same for a call's answer. A word in a result that later tasks can show stays masked.
    pub(crate) fn keep_secrets_in(&self, task: &Task, report: &Report) {
        self.keep_secrets_of(task, &report.secrets);
        let is_kept = task.keywords.register.is_some()
            || report.status == Status::Failed
            || report.result.contains_key("ansible_facts");
        let (words, _) = report.secrets.partition(is_word);
        if is_kept && !words.is_empty() {
            let result = serde_json::Value::from(report.clone().into_unmasked()).to_string();
            self.keep_secret(&words.partition(|word| result.contains(word)).0);
        }
    }

    /// All that is masked in the task's results.
    pub(crate) fn secrets_of(&self, task: &Task) -> Arc<Secrets> {
        let (mut secrets, by_task) = (self.secrets(), self.secret_words.borrow());
        if !by_task.is_empty()
            && let Some(words) = by_task.get(&key(task))
        {
            Arc::make_mut(&mut secrets).extend(words);
        }
        secrets
    }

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
            Action::Module(module) => Parameters::Declared(&module.manifest().args),
            Action::Python(module) if let Ok(packed) = self.package(module) => {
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
            search.walk(&arguments, Some(parameters));
        }
        self.keep_secrets_of(task, &search.found);
    }

    /// Makes the fault of a task with secret parameters fit to show. Its source excerpt goes: the
    /// file may spell a secret in pieces or with escapes, which no mask would match.
    pub(crate) fn redact_error(
        &self,
        task: &Task,
        variables: &TaskVars,
        mut error: TaskError,
    ) -> TaskError {
        if may_have_secrets(task) {
            self.keep_secret_arguments(task, variables, &|_| true);
            let is_excerpt = |line: &str| {
                let margin = |c: char| c == ' ' || c.is_ascii_digit();
                line.starts_with("  ") && line.trim_start_matches(margin).starts_with('|')
            };
            let lines = error.message.lines().filter(|line| !is_excerpt(line));
            error.message = lines.collect::<Vec<_>>().join("\n");
        }
        error
    }
}

fn is_word(text: &str) -> bool {
    let mut letters = text.chars();
    (MAX_SIGN + 1..=MAX_PLAIN_WORD).contains(&text.len())
        && letters.next().is_some_and(char::is_alphabetic)
        && letters.all(char::is_lowercase)
}

/// A task that hands over to another, as `package` does, gives it the same place.
fn key(task: &Task) -> Option<String> {
    task.keywords.place.as_ref().map(ToString::to_string)
}

pub(crate) fn may_have_secrets(task: &Task) -> bool {
    match &task.action {
        Action::Module(module) => has_secret(&module.manifest().args),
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

    /// The parameters within this one, if any is secret.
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
    /// Without `parameters` to pick from, all of `value` is secret.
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
                    && let Ok(rendered) =
                        (self.variables.state().templar).render(value, self.variables)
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
