//! `action: "{{ name }} …"`: a module that is not known until the task runs.

use super::*;

pub struct Plugin;

impl ActionPlugin for Plugin {
    fn spec(&self) -> ActionSpec {
        ActionSpec::templated()
    }

    fn prepare<'a>(&self, cx: &'a TaskContext, mut args: Map) -> PrepareResult<'a> {
        let name = args.take_text(ActionSpec::TEMPLATED_NAME);
        let (task, name) = (cx.task(), name.unwrap_or_default());
        // The name may be a fact, and no target may pick a file of the controller's.
        let is_in_name = |c: char| c.is_ascii_alphanumeric() || "_.".contains(c);
        if !name.chars().all(is_in_name) || name.ends_with(".wasm") {
            let name = Value::from(name).repr();
            let why = format!("the template must give only a module's name, not {name}");
            return Err(task.error(why));
        }
        let action = cx.resolver().action(&name, &task.scope.collections);
        if !action.spec().unrendered.is_empty() {
            return Err(task.error(format!("{name} cannot be named by a template")));
        }
        cx.hand_over(&name, action, args)
    }
}
