//! `action: "{{ name }} …"`: a module that is not known until the task runs.

use wexec_vars::Value;
use wexec_vars::yaml::Place;

use super::{Answer, Builtin, Job, Perform, Take};
use crate::Task;
use crate::arguments::{Arguments, RAW_PARAMS};
use crate::reply::Fault;
use crate::task::{Action, Given};

const NAME: &str = "_module";

static CHOSEN: Builtin = Builtin {
    parameters: None,
    free_form: Some(RAW_PARAMS),
    ..Builtin::new(
        "action",
        &[],
        Perform::Later(|job, arguments| Box::pin(perform(job, arguments))),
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
        self.named.insert(NAME.into(), Given { value, place });
        Action::Builtin(&CHOSEN)
    }
}

async fn perform(job: &Job<'_>, mut rendered: wexec_vars::Map) -> Answer {
    let place = job.task.own.place.as_ref();
    let name = rendered.take_text(NAME).unwrap_or_default();
    // The name may be a fact, and no target may pick a file of the controller's.
    let is_name = |character: char| character.is_ascii_alphanumeric() || "_.".contains(character);
    if !name.chars().all(is_name) || name.ends_with(".wasm") {
        let why = format!(
            "the template must give only a module's name, not {}",
            Value::from(name).repr()
        );
        return Err(Fault::new(why).at(place));
    }
    let action = job.engine.action_among(&name, &job.task.scope.collections);
    if matches!(action, Action::Builtin(builtin) if !builtin.unrendered.is_empty()) {
        return Err(Fault::new(format!("{name} cannot be named by a template")).at(place));
    }
    job.hand_over(&name, action, rendered).await
}

impl Job<'_> {
    /// Goes on as a task of `action`, with these arguments over its `module_defaults`.
    pub(super) async fn hand_over(
        &self,
        name: &str,
        action: Action,
        given: wexec_vars::Map,
    ) -> Answer {
        let task = &self.successor(name, action, given)?;
        Job { task, ..*self }.perform().await
    }

    pub(super) fn successor(
        &self,
        name: &str,
        action: Action,
        given: wexec_vars::Map,
    ) -> Result<Task, Fault> {
        let place = self.task.own.place.as_ref();
        let mut arguments = Arguments::default();
        for (key, value) in given {
            let set = arguments.set(name, &action, key, value, place);
            set.map_err(|why| Fault::new(why).at(place))?;
        }
        let (own, scope) = (self.task.own.clone(), self.task.scope.clone());
        Ok(Task::of(name, action, arguments, own, scope))
    }
}
