//! One task of a play.

use std::sync::{Arc, OnceLock};

use tokio::sync::Semaphore;
use wexec_client::manifest::PluginName;
use wexec_vars::Value;
use wexec_vars::yaml::Span;

use super::action::{Action, ActionSpec, Content, Control};
use super::arguments::Arguments;
use super::keywords::{Keyword, TaskKeywords};
use super::meta::MetaAction;
use super::scope::Scope;
use super::task_error::{Result, TaskError};

/// A value as the user wrote it, and where.
#[derive(Debug, Clone)]
pub(crate) struct Spanned {
    pub value: Value,
    pub place: Option<Span>,
}

impl Spanned {
    pub fn new(value: impl Into<Value>, place: Option<&Span>) -> Spanned {
        let (value, place) = (value.into(), place.cloned());
        Spanned { value, place }
    }
}

/// An action with its arguments and keywords, none of them rendered.
pub struct Task {
    /// The name of the module or action, as it was written.
    pub(crate) action_name: Arc<str>,
    pub(crate) action: Action,
    pub(crate) arguments: Arguments,
    pub(crate) keywords: TaskKeywords,
    pub(crate) scope: Arc<Scope>,
    /// Whether it is `gather_facts`, written or implied, and not a plain `setup`.
    pub(crate) gathers_facts: bool,
    /// The permits of `throttle`. They are kept here so that they hold under `free` too.
    pub(crate) throttle_permits: OnceLock<Option<Semaphore>>,
}

impl Task {
    /// Returns the task that removes what wexec has left on a host. See [`wexec_client::Host::clean`].
    pub fn clean() -> Task {
        let action = Action::Plugin(ActionSpec::clean().into());
        Task::new("clean", action, TaskKeywords::default(), Arc::default())
    }

    /// Makes a task that has no arguments yet.
    pub(crate) fn new(name: &str, action: Action, own: TaskKeywords, scope: Arc<Scope>) -> Task {
        Task {
            action_name: name.into(),
            action,
            arguments: Arguments::default(),
            keywords: own,
            scope,
            gathers_facts: is_gather_facts(name),
            throttle_permits: OnceLock::new(),
        }
    }

    pub(crate) fn spec(&self) -> &ActionSpec {
        self.action.spec()
    }

    pub(crate) fn place(&self) -> Option<&Span> {
        self.keywords.place.as_ref()
    }

    /// Returns an ordinary failure that points at this task.
    pub(crate) fn error(&self, message: impl Into<String>) -> TaskError {
        TaskError::new(message).at(self.place())
    }

    pub(crate) fn is_include(&self) -> bool {
        matches!(self.spec().control, Some(Control::Include(_)))
    }

    pub(crate) fn includes_role(&self) -> bool {
        self.spec().control == Some(Control::Include(Content::Role))
    }

    /// Returns the title that is shown for the task if it has this name: `web : Install nginx`.
    pub(crate) fn title(&self, name: Option<&Value>) -> String {
        let name = match (name, self.arguments.get("name")) {
            (Some(name), _) => name.to_string(),
            (None, Some(role)) if self.includes_role() => format!("{} : {role}", self.action_name),
            (None, _) => self.action_name.to_string(),
        };
        match &self.scope.role {
            Some(role) => format!("{} : {name}", role.full_name()),
            None => name,
        }
    }

    /// Fails if the task has, or inherits, a keyword that wexec cannot honour.
    pub(crate) fn refuse_keywords(&self) -> Result<()> {
        if let Some(place) = &self.scope.unknown_group {
            let why = "wexec has no such group of modules, nor has an installed collection; name each module";
            return Err(TaskError::unsupported(why).at(Some(place)));
        }
        match self.scope.innermost(Keyword::Debugger) {
            Some(given) if given.value.as_str() != Some("never") => {
                let why = "`debugger` is not supported; remove it";
                Err(TaskError::unsupported(why).at(given.place.as_ref()))
            }
            _ => Ok(()),
        }
    }

    /// Returns whether all of the task's keywords, own and inherited, let it be sent ahead.
    pub(crate) fn keywords_allow_send_ahead(&self) -> bool {
        self.keywords.allow_send_ahead()
            && self.scope.allows_send_ahead()
            && self.refuse_keywords().is_ok()
    }

    /// Returns the action of a `meta` task, if it is spelled out and known.
    pub(crate) fn meta_action(&self) -> Option<MetaAction> {
        self.meta_argument()?.to_string().trim().parse().ok()
    }

    /// Returns whether this is a `meta` task whose action passes the test, or is a template.
    pub(crate) fn may_be_meta(&self, test: impl Fn(MetaAction) -> bool) -> bool {
        self.meta_argument().is_some_and(Value::has_template)
            || self.meta_action().is_some_and(test)
    }

    fn meta_argument(&self) -> Option<&Value> {
        match self.spec().control {
            Some(Control::Meta) => self.arguments.get(MetaAction::PARAMETER),
            _ => None,
        }
    }
}

/// Returns whether a name is `gather_facts`, which wexec always carries out with `setup`.
pub(crate) fn is_gather_facts(name: &str) -> bool {
    PluginName::new(name).short() == "gather_facts"
}
