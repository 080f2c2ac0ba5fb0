//! A task on one host, once or for each item of its loop.

use std::time::Duration;

use wexec_vars::Value;

use super::results::JudgedResult;
use super::task::{TaskExecutor, final_if_interrupted};
use crate::actions::may_have_secrets;
use crate::model::{Result, Status, TaskError, TaskErrorKind, TaskResult, seconds};
use crate::python::UNSANDBOXED;
use crate::report::Event;
use crate::variables::{Items, TaskVars};

impl TaskExecutor<'_> {
    pub async fn run(&self, mut variables: TaskVars) -> JudgedResult {
        if self.task.keywords.loop_.is_none() {
            self.look_ahead(&variables, None);
            return self.run_item(&mut variables).await;
        }
        let looped = Box::pin(self.run_loop(variables.clone())).await;
        looped.unwrap_or_else(|error| self.without_loop(&variables, error))
    }

    /// Returns the result of a task whose loop cannot be expanded. That is no error if it is
    /// skipped anyway.
    pub fn without_loop(&self, variables: &TaskVars, error: TaskError) -> JudgedResult {
        let skipped = self.skip(variables).ok().flatten();
        let result = skipped.unwrap_or_else(|| final_if_interrupted(error).into());
        let mut judged = JudgedResult::new(result, variables);
        self.decide_if_ignored(variables, &mut judged);
        judged
    }

    /// Returns the masked text under which an item is shown.
    pub fn label(&self, variables: &TaskVars, item: &Value, no_log: bool) -> Result<String> {
        let text = match &self.task.keywords.loop_control.label {
            _ if no_log => return Ok("(censored due to no_log)".to_owned()),
            Some(label) => variables.render(label)?.to_string(),
            None => item.to_string(),
        };
        let secrets = self.executor.reporter.secrets_of(self.task);
        Ok(secrets.mask(&text).into_owned())
    }

    pub fn breaks(&self, variables: &TaskVars) -> Result<bool> {
        let conditions = &self.task.keywords.loop_control.break_when;
        Ok(!conditions.is_empty() && variables.first_false(conditions)?.is_none())
    }

    async fn run_loop(&self, mut variables: TaskVars) -> Result<JudgedResult> {
        let items = &Items::expand(self.task, &variables)?.expect("the task has a loop");
        let (own, executor) = (&self.task.keywords, self.executor);
        let expected = "pause must be a number of seconds";
        let pause = variables.typed(&own.loop_control.pause, expected, seconds)?;
        if may_have_secrets(self.task) {
            let mut variables = variables.clone();
            for item in items.values.iter() {
                variables.set_local(&items.name, item.clone());
                let is_item = |word: &str| word == items.name;
                (executor.services).keep_secret_arguments(self.task, &variables, &is_item);
            }
        }
        let mut whole = JudgedResult {
            is_ignored: true,
            ..JudgedResult::default()
        };
        let (mut shown, mut registered, mut statuses) = (Vec::new(), Vec::new(), Vec::new());
        let (mut changed, mut is_unsandboxed, mut warnings) = (false, false, Vec::new());
        // Where `set_fact` grows a list, the results together are the square of its size.
        let keeps_results = own.register.is_some()
            || executor.reporter.observer.reads_loop_results()
            || self.is_rescuable();
        for (index, item) in items.values.iter().enumerate() {
            if let (Some(pause), 1..) = (pause, index) {
                // After an interrupt the item does not start, and those before it are still reported.
                let _ = (executor.services.stop.sleep(Duration::from_secs_f64(pause))).await;
            }
            self.look_ahead(&variables, Some((items, index)));
            let item_vars = items.variables(index);
            variables.set_locals(item_vars.clone());
            let mut judged = self.run_item(&mut variables).await;
            if judged.result.error == Some(TaskErrorKind::NotStarted) {
                if index == 0 {
                    return Ok(judged);
                }
                judged.result.error = Some(TaskErrorKind::Unsupported);
            }
            for (_, update) in &judged.effects.updates {
                variables.preview(update);
            }
            whole.effects.append(std::mem::take(&mut judged.effects));
            judged.result.data.extend(item_vars);
            let mut result = judged.registered();
            own.register
                .iter()
                .for_each(|name| variables.set_local(name, result.clone()));
            let label = self
                .label(&variables, item, judged.no_log)
                .unwrap_or_else(|error| {
                    if matches!(judged.result.status(), Status::Ok | Status::Changed) {
                        judged.result.fail(&error, "the label cannot be rendered");
                        self.decide_if_ignored(&variables, &mut judged);
                        result = judged.registered();
                    }
                    "(no label)".to_owned()
                });
            let outcome = judged.masked(executor, self.task);
            let status = outcome.status;
            is_unsandboxed |= result.get(UNSANDBOXED).is_some();
            if keeps_results || status == Status::Skipped {
                shown.push(outcome.result.clone());
                registered.push(result);
            }
            executor.emit(Event::ItemFinished {
                task: self.info.clone(),
                host: variables.name.clone().unwrap_or_default(),
                label,
                outcome,
            });

            statuses.push(status);
            changed |= judged.result.is("changed");
            if let Some(Value::List(more)) = judged.result.data.get("warnings") {
                warnings.extend(more.iter().cloned());
            }
            whole.no_log |= judged.no_log;
            whole.notify.append(&mut judged.notify);
            whole.is_ignored &=
                judged.is_ignored || !matches!(status, Status::Failed | Status::Unreachable);
            let is_final = !matches!(judged.result.error, None | Some(TaskErrorKind::Failed));
            if is_final && whole.result.error != Some(TaskErrorKind::OutcomeUnknown) {
                whole.result.error = judged.result.error;
            }
            if (is_final && !judged.is_ignored) || self.breaks(&variables)? {
                break;
            }
        }

        let result = &mut whole.result;
        result.data = TaskResult::of_loop(&statuses, changed).data;
        if is_unsandboxed {
            result.set(UNSANDBOXED, true);
        }
        if !warnings.is_empty() {
            result.set("warnings", warnings);
        }
        whole.is_ignored &= matches!(result.status(), Status::Failed | Status::Unreachable);
        whole.looped = Some(result.clone().with("results", registered).data.into());
        result.set("results", shown);
        Ok(whole)
    }
}
