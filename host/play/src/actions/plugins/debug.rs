//! `debug`: shows a message, or the value of an expression.

use wexec_vars::Origin;

use super::*;

pub struct Plugin;

impl ActionPlugin for Plugin {
    fn spec(&self) -> ActionSpec {
        ActionSpec {
            expressions: &["var"],
            is_debug: true,
            ..ActionSpec::action("debug", &["msg", "var", "verbosity"])
        }
    }

    fn prepare<'a>(&self, cx: &'a TaskContext, mut args: Map) -> PrepareResult<'a> {
        if args.take_number("verbosity")?.unwrap_or(0.0) > cx.settings().verbosity.into() {
            let skipped = TaskResult::unchanged().with("skipped", true);
            return Ok(Prepared::Done(
                skipped.with("skipped_reason", "Verbosity threshold not met."),
            ));
        }
        let mut result = TaskResult::unchanged();
        match (args.shift_remove("msg"), args.take("var")) {
            (Some(_), Some(_)) => fail!("debug: give `msg` or `var`, not both"),
            (message, None) => result.set("msg", message.unwrap_or_else(|| "Hello world!".into())),
            (None, Some(Value::Text(code))) if code.origin() == Origin::User || is_path(&code) => {
                result.set(&code, cx.state().templar.evaluate(&code, cx.variables())?);
            }
            (None, Some(_)) => fail!(
                "debug: `var` must be an expression that the playbook spells out; leave out the braces, or use `msg`"
            ),
        }
        result.is_for_display = true;
        Ok(Prepared::Done(result))
    }
}

/// Returns whether this is a name with attributes and indices, which can do nothing but be looked up.
fn is_path(expression: &str) -> bool {
    (expression.chars()).all(|c| c.is_ascii_alphanumeric() || "_.[]'".contains(c))
}
