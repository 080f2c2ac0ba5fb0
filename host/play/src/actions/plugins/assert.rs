//! `assert`: fails unless all of its conditions hold.

use wexec_template::ops;

use super::*;

pub struct Plugin;

impl ActionPlugin for Plugin {
    fn spec(&self) -> ActionSpec {
        let parameters = &["that", "fail_msg", "msg", "success_msg", "quiet"];
        ActionSpec {
            unrendered: &["that"],
            expressions: &["that"],
            ..ActionSpec::action("assert", parameters)
        }
    }

    fn prepare<'a>(&self, cx: &'a TaskContext, mut args: Map) -> PrepareResult<'a> {
        let place = (cx.task().arguments.named.get("that")).and_then(|it| it.place.as_ref());
        let Some(mut that) = args.take("that") else {
            fail!("assert: missing required argument `that`");
        };
        if (that.as_str()).is_some_and(|it| it.starts_with("{{") && it.trim_end().ends_with("}}")) {
            that = cx.variables().render(&Spanned::new(that, place))?;
        }
        let conditions = that.each().iter().map(|it| Spanned::new(it.clone(), place));
        let mut result = match cx.variables().first_false(&Vec::from_iter(conditions))? {
            None => {
                let message = args.take("success_msg");
                let message = message.unwrap_or_else(|| "All assertions passed".into());
                TaskResult::unchanged().with("msg", message)
            }
            Some(unmet) => {
                let message = args.take("fail_msg").or_else(|| args.take("msg"));
                TaskResult::failed(message.unwrap_or_else(|| "Assertion failed".into()))
                    .with("assertion", ops::text(&unmet.value)?)
                    .with("evaluated_to", false)
            }
        };
        result.is_for_display = !args.take_bool("quiet", false)?;
        Ok(Prepared::Done(result))
    }
}
