//! `fail`: fails with a message.

use super::*;

pub struct Plugin;

impl ActionPlugin for Plugin {
    fn spec(&self) -> ActionSpec {
        ActionSpec::action("fail", &["msg"])
    }

    fn prepare<'a>(&self, _: &'a TaskContext, mut args: Map) -> PrepareResult<'a> {
        let message = args.take("msg");
        let message = message.unwrap_or_else(|| "Failed as requested from task".into());
        Ok(Prepared::Done(TaskResult::failed(message)))
    }
}
