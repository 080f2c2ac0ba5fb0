//! What a task does. Every action, and every built-in module that needs special treatment, is an
//! [`ActionPlugin`] in a file of `plugins`, and sees the run through a [`TaskContext`].

mod approval;
mod context;
mod plugins;
mod refusals;
mod registry;
mod retry;
mod secrets;
mod services;
mod specs;
mod vaulted;

use futures::future::LocalBoxFuture;
use serde_json::Value as Json;
use wexec_client::Call;
use wexec_vars::{Map, Value};

use self::context::SourceOptions;
pub(crate) use self::context::{SentAhead, TaskContext};
pub use self::registry::ActionDoc;
pub(crate) use self::registry::{ActionRegistry, check_parameter, is_refused};
pub(crate) use self::secrets::may_have_secrets;
pub(crate) use self::services::{Services, refuse_other_fact_modules};
use crate::model::{Action, ActionSpec, Result, TaskResult};

/// How an action ended, before `changed_when` and `failed_when` are applied.
pub(crate) type ActionResult = Result<TaskResult>;

/// What [`ActionPlugin::prepare`] returns.
pub(crate) type PrepareResult<'a> = Result<Prepared<'a>>;

/// What is left to do for a task whose arguments have been worked out.
pub(crate) enum Prepared<'a> {
    /// Nothing, since the action has run on the controller.
    Done(TaskResult),
    /// One call, whose result is the task's. Only this can be sent ahead.
    Call(Box<Call>),
    /// Work that waits, such as several calls. None of it starts until the future is polled.
    Steps(LocalBoxFuture<'a, ActionResult>),
}

impl<'a> Prepared<'a> {
    pub fn call(call: Call) -> PrepareResult<'a> {
        Ok(Prepared::Call(Box::new(call)))
    }

    pub fn steps(work: impl Future<Output = ActionResult> + 'a) -> PrepareResult<'a> {
        Ok(Prepared::Steps(Box::pin(work)))
    }
}

/// An action, or the special treatment of a built-in module. The defaults are those of an ordinary
/// module, which is called with the task's arguments.
pub(crate) trait ActionPlugin {
    /// Describes the plugin. It is asked once, when the plugin is registered.
    fn spec(&self) -> ActionSpec;

    /// Renders the task's arguments over its `module_defaults`.
    fn arguments(&self, cx: &TaskContext, defaults: Map) -> Result<Map> {
        cx.variables().render_arguments(cx.task(), defaults)
    }

    /// Turns the rendered arguments into a result, a call or further steps.
    fn prepare<'a>(&self, cx: &'a TaskContext, args: Map) -> PrepareResult<'a> {
        match &cx.task().action {
            Action::Python(module) => Prepared::steps(cx.call_python(module, args)),
            Action::PythonPlugin(name, _) => Prepared::steps(cx.run_python_action(name, args)),
            _ => Prepared::call(cx.module_call(&args, SourceOptions::default())?),
        }
    }

    /// Returns the JSON in which the module gets an argument, if that is not the usual one.
    fn encode(&self, _name: &str, _value: &Value, _args: &Map) -> Result<Option<Json>> {
        Ok(None)
    }

    /// Returns whether these arguments rule out a diff, where [`ActionSpec::hides_diff`] does not.
    fn hides_diff(&self, _args: &Map) -> bool {
        false
    }
}

/// A spec alone is the plugin of a module that needs no code.
impl ActionPlugin for ActionSpec {
    fn spec(&self) -> ActionSpec {
        self.clone()
    }
}
