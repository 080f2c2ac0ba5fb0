//! `action: "{{ name }} …"`: a module that is not known until the task runs.

use wexec_vars::Value;
use wexec_vars::yaml::Place;

use super::job::TaskContext;
use super::{ActionResult, Builtin, Perform, Take};
use crate::model::{Action, Arguments, RAW_PARAMS, Spanned, Task, TaskError};

const NAME: &str = "_module";

static CHOSEN: Builtin = Builtin {
    parameters: None,
    free_form: Some(RAW_PARAMS),
    ..Builtin::new(
        "action",
        &[],
        Perform::Later(|cx, arguments| Box::pin(perform(cx, arguments))),
    )
};

impl Task {
    pub(crate) fn is_chosen_late(&self) -> bool {
        (self.builtin()).is_some_and(|builtin| builtin.name == CHOSEN.name)
    }
}

impl Arguments {
    /// Keeps the template of a module's name, for the action that is returned.
    pub fn choose_late(&mut self, name: &str, place: &Place) -> Action {
        let (value, place) = (Value::user_text(name), Some(place.clone()));
        self.named.insert(NAME.into(), Spanned { value, place });
        Action::Builtin(&CHOSEN)
    }
}

async fn perform(cx: &TaskContext<'_>, mut rendered: wexec_vars::Map) -> ActionResult {
    let place = cx.task.keywords.place.as_ref();
    let name = rendered.take_text(NAME).unwrap_or_default();
    // The name may be a fact, and no target may pick a file of the controller's.
    let is_name = |character: char| character.is_ascii_alphanumeric() || "_.".contains(character);
    if !name.chars().all(is_name) || name.ends_with(".wasm") {
        let why = format!(
            "the template must give only a module's name, not {}",
            Value::from(name).repr()
        );
        return Err(TaskError::new(why).at(place));
    }
    let action = cx.engine.action_among(&name, &cx.task.scope.collections);
    if matches!(action, Action::Builtin(builtin) if !builtin.unrendered.is_empty()) {
        return Err(TaskError::new(format!("{name} cannot be named by a template")).at(place));
    }
    cx.hand_over(&name, action, rendered).await
}

impl TaskContext<'_> {
    /// Goes on as a task of `action`, with these arguments over its `module_defaults`.
    pub(super) async fn hand_over(
        &self,
        name: &str,
        action: Action,
        given: wexec_vars::Map,
    ) -> ActionResult {
        let task = &self.successor(name, action, given)?;
        TaskContext { task, ..*self }.perform().await
    }

    pub(super) fn successor(
        &self,
        name: &str,
        action: Action,
        given: wexec_vars::Map,
    ) -> Result<Task, TaskError> {
        let place = self.task.keywords.place.as_ref();
        let mut arguments = Arguments::default();
        for (key, value) in given {
            let set = arguments.set(name, &action, key, value, place);
            set.map_err(|why| TaskError::new(why).at(place))?;
        }
        let (own, scope) = (self.task.keywords.clone(), self.task.scope.clone());
        Ok(Task::of(name, action, arguments, own, scope))
    }
}
