//! Actions that only look at variables, or set them.

use std::sync::Arc;

use wexec_template::ops;
use wexec_vars::{Key, Map, Origin, Value};

use super::{Answer, Builtin, Job, Perform, Take};
use crate::reply::{Fault, Reply};
use crate::task::Given;
use crate::variables::Lesson;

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

fn debug(job: &Job, mut args: Map) -> Answer {
    if args.take_number("verbosity")?.unwrap_or(0.0)
        > job.variables.world().settings.verbosity.into()
    {
        return Ok(Reply::unchanged()
            .with("skipped", true)
            .with("skipped_reason", "Verbosity threshold not met."));
    }
    let reply = match (args.shift_remove("msg"), args.take("var")) {
        (Some(_), Some(_)) => return Err(Fault::new("debug: give `msg` or `var`, not both")),
        (message, None) => {
            Reply::unchanged().with("msg", message.unwrap_or_else(|| "Hello world!".into()))
        }
        (None, Some(Value::Text(expression)))
            if expression.origin() == Origin::User || is_path(&expression) =>
        {
            Reply::unchanged().with(
                &expression,
                job.variables
                    .world()
                    .templar
                    .evaluate(&expression, job.variables)?,
            )
        }
        (None, Some(_)) => {
            return Err(Fault::new(
                "debug: `var` must be an expression that the playbook spells out; leave out the braces, or use `msg`",
            ));
        }
    };
    Ok(Reply {
        is_for_display: true,
        ..reply
    })
}

/// A name with attributes and indices, which can do nothing but be looked up.
fn is_path(expression: &str) -> bool {
    expression
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "_.[]'".contains(c))
}

fn fail(_: &Job, mut args: Map) -> Answer {
    Ok(Reply::failed(
        args.take("msg")
            .unwrap_or_else(|| "Failed as requested from task".into()),
    ))
}

fn assert(job: &Job, mut args: Map) -> Answer {
    let place = job
        .task
        .arguments
        .named
        .get("that")
        .and_then(|given| given.place.clone());
    let mut that = args
        .take("that")
        .ok_or_else(|| Fault::new("assert: missing required argument `that`"))?;
    if that
        .as_str()
        .is_some_and(|text| text.starts_with("{{") && text.trim_end().ends_with("}}"))
    {
        that = job.variables.render(&Given {
            value: that,
            place: place.clone(),
        })?;
    }
    let conditions: Vec<_> = that
        .each()
        .iter()
        .map(|value| Given {
            value: value.clone(),
            place: place.clone(),
        })
        .collect();
    let reply = match job.variables.first_false(&conditions)? {
        None => Reply::unchanged().with(
            "msg",
            args.take("success_msg")
                .unwrap_or_else(|| "All assertions passed".into()),
        ),
        Some(false_one) => {
            let message = args.take("fail_msg").or_else(|| args.take("msg"));
            let reply = Reply::failed(message.unwrap_or_else(|| "Assertion failed".into()));
            reply
                .with("assertion", ops::text(&false_one.value)?)
                .with("evaluated_to", false)
        }
    };
    Ok(Reply {
        is_for_display: !args.take_switch("quiet", false)?,
        ..reply
    })
}

fn set_fact(_: &Job, mut args: Map) -> Answer {
    let is_cacheable = args.take_switch("cacheable", false)?;
    if args.is_empty() {
        return Err(Fault::new("set_fact: give at least one name and value"));
    }
    args.keys().try_for_each(require_name)?;
    let facts = Arc::new(args.clone());
    let mut reply = Reply::unchanged().with("ansible_facts", Value::Map(facts.clone()));
    reply
        .lessons
        .extend(is_cacheable.then_some(Lesson::Facts(facts)));
    reply.lessons.push(Lesson::Set(args));
    Ok(reply)
}

pub(crate) fn require_name(name: &Key) -> Result<(), Fault> {
    let is_name = |name: &str| {
        name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    };
    match name {
        Key::Text(name) if is_name(name) => Ok(()),
        _ => Err(Fault::new(format!(
            "'{name}' cannot name a variable; use letters, digits and underscores, and no digit first"
        ))),
    }
}
