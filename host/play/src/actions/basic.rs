//! Actions that only look at variables, or set them.

use std::sync::Arc;

use wexec_template::ops;
use wexec_vars::{Key, Map, Origin, Value};

use super::job::TaskContext;
use super::{ActionResult, Builtin, Perform, Take};
use crate::model::{Spanned, TaskError, TaskResult};
use crate::variables::VarUpdate;

pub static DEBUG: Builtin =
    Builtin::new("debug", &["msg", "var", "verbosity"], Perform::Now(debug));
pub static FAIL: Builtin = Builtin::new("fail", &["msg"], Perform::Now(fail));
pub static SET_FACT: Builtin = Builtin {
    parameters: None,
    ..Builtin::new("set_fact", &[], Perform::Now(set_fact))
};
pub static ASSERT: Builtin = Builtin {
    unrendered: &["that"],
    ..Builtin::new(
        "assert",
        &["that", "fail_msg", "msg", "success_msg", "quiet"],
        Perform::Now(assert),
    )
};

fn debug(cx: &TaskContext, mut args: Map) -> ActionResult {
    if args.take_number("verbosity")?.unwrap_or(0.0)
        > cx.variables.state().settings.verbosity.into()
    {
        return Ok(TaskResult::unchanged()
            .with("skipped", true)
            .with("skipped_reason", "Verbosity threshold not met."));
    }
    let result = match (args.shift_remove("msg"), args.take("var")) {
        (Some(_), Some(_)) => return Err(TaskError::new("debug: give `msg` or `var`, not both")),
        (message, None) => {
            TaskResult::unchanged().with("msg", message.unwrap_or_else(|| "Hello world!".into()))
        }
        (None, Some(Value::Text(expression)))
            if expression.origin() == Origin::User || is_path(&expression) =>
        {
            TaskResult::unchanged().with(
                &expression,
                cx.variables
                    .state()
                    .templar
                    .evaluate(&expression, cx.variables)?,
            )
        }
        (None, Some(_)) => {
            return Err(TaskError::new(
                "debug: `var` must be an expression that the playbook spells out; leave out the braces, or use `msg`",
            ));
        }
    };
    Ok(TaskResult {
        is_for_display: true,
        ..result
    })
}

/// A name with attributes and indices, which can do nothing but be looked up.
fn is_path(expression: &str) -> bool {
    expression
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "_.[]'".contains(c))
}

fn fail(_: &TaskContext, mut args: Map) -> ActionResult {
    Ok(TaskResult::failed(
        args.take("msg")
            .unwrap_or_else(|| "Failed as requested from task".into()),
    ))
}

fn assert(cx: &TaskContext, mut args: Map) -> ActionResult {
    let place = cx
        .task
        .arguments
        .named
        .get("that")
        .and_then(|given| given.place.clone());
    let mut that = args
        .take("that")
        .ok_or_else(|| TaskError::new("assert: missing required argument `that`"))?;
    if that
        .as_str()
        .is_some_and(|text| text.starts_with("{{") && text.trim_end().ends_with("}}"))
    {
        that = cx.variables.render(&Spanned {
            value: that,
            place: place.clone(),
        })?;
    }
    let conditions: Vec<_> = that
        .each()
        .iter()
        .map(|value| Spanned {
            value: value.clone(),
            place: place.clone(),
        })
        .collect();
    let result = match cx.variables.first_false(&conditions)? {
        None => TaskResult::unchanged().with(
            "msg",
            args.take("success_msg")
                .unwrap_or_else(|| "All assertions passed".into()),
        ),
        Some(false_one) => {
            let message = args.take("fail_msg").or_else(|| args.take("msg"));
            let result = TaskResult::failed(message.unwrap_or_else(|| "Assertion failed".into()));
            result
                .with("assertion", ops::text(&false_one.value)?)
                .with("evaluated_to", false)
        }
    };
    Ok(TaskResult {
        is_for_display: !args.take_bool("quiet", false)?,
        ..result
    })
}

fn set_fact(_: &TaskContext, mut args: Map) -> ActionResult {
    let is_cacheable = args.take_bool("cacheable", false)?;
    if args.is_empty() {
        return Err(TaskError::new("set_fact: give at least one name and value"));
    }
    args.keys().try_for_each(require_name)?;
    let facts = Arc::new(args.clone());
    let mut result = TaskResult::unchanged().with("ansible_facts", Value::Map(facts.clone()));
    result
        .updates
        .extend(is_cacheable.then_some(VarUpdate::Facts(facts)));
    result.updates.push(VarUpdate::Set(args));
    Ok(result)
}

pub(crate) fn require_name(name: &Key) -> Result<(), TaskError> {
    let is_name = |name: &str| {
        name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    };
    match name {
        Key::Text(name) if is_name(name) => Ok(()),
        _ => Err(TaskError::new(format!(
            "'{name}' cannot name a variable; use letters, digits and underscores, and no digit first"
        ))),
    }
}
