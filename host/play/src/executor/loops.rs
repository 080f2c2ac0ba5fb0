//! A task on one host, once or for each item of its loop.

use std::sync::Arc;
use std::time::Duration;

use wexec_template::{Context, ops};
use wexec_vars::{Map, Value};

use super::task::{JudgedResult, TaskExecutor, final_if_interrupted};
use crate::actions::{may_have_secrets, seconds};
use crate::model::{Loop, Task, TaskError, TaskErrorKind, TaskResult};
use crate::python::UNSANDBOXED;
use crate::report::{Event, Status};
use crate::variables::TaskVars;

/// The items of a loop, and the names under which a turn sees them.
pub struct Items {
    pub values: Arc<Vec<Value>>,
    name: String,
    index_name: Option<String>,
    is_extended: bool,
    lists_all: bool,
}

impl Items {
    /// `values` is what the task's loop has given.
    pub fn new(task: &Task, values: Value, variables: &TaskVars) -> Result<Items, TaskError> {
        let Value::List(values) = values else {
            let why = format!(
                "a loop needs a list, not {}; for a lookup, use query() in place of lookup()",
                values.type_name()
            );
            return Err(TaskError::new(why)
                .at((task.keywords.loop_.as_ref()).and_then(|it| it.terms.place.as_ref())));
        };
        let control = &task.keywords.loop_control;
        let text = |given: &Option<_>| {
            variables.typed(given.as_ref(), "a loop's variable needs a name", |name| {
                Some(name.as_str()?.to_owned())
            })
        };
        let bool_keyword = |given: &Option<_>| {
            variables.typed(given.as_ref(), "this must be true or false", Value::to_bool)
        };
        Ok(Items {
            values,
            name: text(&control.loop_var)?.unwrap_or_else(|| "item".to_owned()),
            index_name: text(&control.index_var)?,
            is_extended: bool_keyword(&control.extended)?.unwrap_or(false),
            lists_all: bool_keyword(&control.extended_allitems)?.unwrap_or(true),
        })
    }

    /// The loop's variables for one turn.
    pub fn variables(&self, index: usize) -> Map {
        let mut all = vec![
            (&*self.name, self.values[index].clone()),
            ("ansible_loop_var", self.name.as_str().into()),
        ];
        if let Some(name) = &self.index_name {
            all.extend([
                (&**name, index.into()),
                ("ansible_index_var", name.as_str().into()),
            ]);
        }
        let map = |entries: Vec<(&str, Value)>| {
            entries
                .into_iter()
                .map(|(name, value)| (name.into(), value))
                .collect::<Map>()
        };
        if self.is_extended {
            let length = self.values.len();
            let mut about = vec![
                ("index", (index + 1).into()),
                ("index0", index.into()),
                ("first", (index == 0).into()),
                ("last", (index + 1 == length).into()),
                ("length", length.into()),
                ("revindex", (length - index).into()),
                ("revindex0", (length - index - 1).into()),
            ];
            about.extend(
                self.lists_all
                    .then(|| ("allitems", Value::List(self.values.clone()))),
            );
            about.extend(
                self.values
                    .get(index + 1)
                    .map(|next| ("nextitem", next.clone())),
            );
            about.extend(
                index
                    .checked_sub(1)
                    .map(|previous| ("previtem", self.values[previous].clone())),
            );
            all.push(("ansible_loop", map(about).into()));
        }
        map(all)
    }
}

impl TaskExecutor<'_> {
    pub async fn run(&self, mut variables: TaskVars) -> JudgedResult {
        let Some(loop_) = &self.task.keywords.loop_ else {
            self.look_ahead(&variables, None);
            return self.run_item(&mut variables).await;
        };
        let looped = match self.items(loop_, &variables) {
            Ok(items) => Box::pin(self.each(&items, variables.clone())).await,
            Err(error) => Err(error),
        };
        looped.unwrap_or_else(|error| self.without_loop(&variables, error))
    }

    /// A loop over what is undefined is no error if the task is skipped anyway.
    pub fn without_loop(&self, variables: &TaskVars, error: TaskError) -> JudgedResult {
        let result = self
            .skip(variables)
            .ok()
            .flatten()
            .unwrap_or_else(|| final_if_interrupted(error).into());
        let mut judged = JudgedResult {
            result,
            ..self.blank_result(variables)
        };
        self.decide_if_ignored(variables, &mut judged);
        judged
    }

    pub fn items(&self, loop_: &Loop, variables: &TaskVars) -> Result<Items, TaskError> {
        let values = match &loop_.lookup {
            None => variables.render(&loop_.terms)?,
            Some(lookup) => self
                .look_up(lookup, &loop_.terms.value, variables)
                .map_err(|error| TaskError::from(error).at(loop_.terms.place.as_ref()))?,
        };
        Items::new(self.task, values, variables)
    }

    fn look_up(
        &self,
        lookup: &str,
        terms: &Value,
        variables: &TaskVars,
    ) -> wexec_template::Result<Value> {
        let mut variables = variables.clone();
        variables.set_local(wexec_template::FILE_KIND, self.task.file_kind().into());
        let mut context = Context::new(&self.engine.state.templar, &variables);
        let terms = context.render_leniently(terms)?.defined()?;
        let terms = terms.each().to_vec();
        ops::plain(&context.lookup(lookup, terms.into())?.into())
    }

    pub fn label(
        &self,
        variables: &TaskVars,
        item: &Value,
        no_log: bool,
    ) -> Result<String, TaskError> {
        let label = self
            .task
            .keywords
            .loop_control
            .label
            .as_ref()
            .filter(|_| !no_log)
            .map(|label| variables.render(label))
            .transpose()?;
        Ok(if no_log {
            "(censored due to no_log)".to_owned()
        } else {
            let secrets = self.engine.secrets_of(self.task);
            secrets
                .mask(&label.as_ref().unwrap_or(item).to_string())
                .into_owned()
        })
    }

    pub fn breaks(&self, variables: &TaskVars) -> Result<bool, TaskError> {
        let conditions = &self.task.keywords.loop_control.break_when;
        Ok(!conditions.is_empty() && variables.first_false(conditions)?.is_none())
    }

    async fn each(
        &self,
        items: &Items,
        mut variables: TaskVars,
    ) -> Result<JudgedResult, TaskError> {
        let (own, engine) = (&self.task.keywords, self.engine);
        let pause = variables.typed(
            own.loop_control.pause.as_ref(),
            "pause must be a number of seconds",
            seconds,
        )?;
        if may_have_secrets(self.task) {
            let mut variables = variables.clone();
            for item in items.values.iter() {
                variables.set_local(&items.name, item.clone());
                engine.keep_secret_arguments(self.task, &variables, &|word| word == items.name);
            }
        }
        let mut whole = JudgedResult {
            is_ignored: true,
            ..JudgedResult::default()
        };
        let (mut shown, mut registered, mut statuses) = (Vec::new(), Vec::new(), Vec::new());
        let (mut changed, mut is_unsandboxed, mut warnings) = (false, false, Vec::new());
        // Where `set_fact` grows a list, the results together are the square of its size.
        let keeps_results =
            own.register.is_some() || engine.observer.reads_loop_results() || self.is_rescuable();
        for (index, item) in items.values.iter().enumerate() {
            if let Some(pause) = pause.filter(|_| index > 0) {
                // After an interrupt the item does not start, and those before it are still reported.
                let pause = tokio::time::sleep(Duration::from_secs_f64(pause));
                let _ = engine.unless_stopped(pause).await;
            }
            self.look_ahead(&variables, Some((items, index)));
            let item_vars = items.variables(index);
            Arc::make_mut(&mut variables.locals).extend(item_vars.clone());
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
                        judged.result.error = Some(error.kind);
                        judged.result.set("failed", true);
                        judged.result.set(
                            "msg",
                            format!("the label cannot be rendered: {}", error.message),
                        );
                        self.decide_if_ignored(&variables, &mut judged);
                        result = judged.registered();
                    }
                    "(no label)".to_owned()
                });
            let outcome = judged.masked(engine, self.task);
            let status = outcome.status;
            is_unsandboxed |= result.get(UNSANDBOXED).is_some();
            if keeps_results || status == Status::Skipped {
                shown.push(outcome.result.clone());
                registered.push(result);
            }
            engine.emit(Event::ItemFinished {
                task: self.info.clone(),
                host: variables.name.clone().unwrap_or_default(),
                label,
                outcome,
            });

            statuses.push(status);
            changed |= judged.result.is("changed");
            warnings.extend(
                judged
                    .result
                    .data
                    .get("warnings")
                    .and_then(Value::as_list)
                    .into_iter()
                    .flatten()
                    .cloned(),
            );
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
        result
            .data
            .extend((!warnings.is_empty()).then(|| ("warnings".into(), warnings.into())));
        whole.is_ignored &= matches!(result.status(), Status::Failed | Status::Unreachable);
        whole.looped = Some(result.clone().with("results", registered).data.into());
        result.set("results", shown);
        Ok(whole)
    }
}
