//! A task on one host, once or for each item of its loop.

use std::sync::Arc;
use std::time::Duration;

use wexec_template::{Context, ops};
use wexec_vars::{Map, Value};

use super::turn::{Assignment, Verdict, final_if_interrupted};
use crate::actions::seconds;
use crate::ansible::UNSANDBOXED;
use crate::reply::{Fault, FaultKind, Reply};
use crate::task::Loop;
use crate::variables::TaskVars;
use crate::{Event, Status, Task};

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
    pub fn new(task: &Task, values: Value, variables: &TaskVars) -> Result<Items, Fault> {
        let Value::List(values) = values else {
            let why = format!(
                "a loop needs a list, not {}; for a lookup, use query() in place of lookup()",
                values.type_name()
            );
            return Err(Fault::new(why)
                .at((task.own.repeat.as_ref()).and_then(|it| it.terms.place.as_ref())));
        };
        let control = &task.own.loop_control;
        let text = |given: &Option<_>| {
            variables.typed(given.as_ref(), "a loop's variable needs a name", |name| {
                Some(name.as_str()?.to_owned())
            })
        };
        let switch = |given: &Option<_>| {
            variables.typed(given.as_ref(), "this must be true or false", Value::to_bool)
        };
        Ok(Items {
            values,
            name: text(&control.loop_var)?.unwrap_or_else(|| "item".to_owned()),
            index_name: text(&control.index_var)?,
            is_extended: switch(&control.extended)?.unwrap_or(false),
            lists_all: switch(&control.extended_allitems)?.unwrap_or(true),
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

impl Assignment<'_> {
    pub async fn run(&self, mut variables: TaskVars) -> Verdict {
        let Some(repeat) = &self.task.own.repeat else {
            self.foresee(&variables, None);
            return self.turn(&mut variables).await;
        };
        let looped = match self.items(repeat, &variables) {
            Ok(items) => Box::pin(self.each(&items, variables.clone())).await,
            Err(fault) => Err(fault),
        };
        looped.unwrap_or_else(|fault| self.without_loop(&variables, fault))
    }

    /// A loop over what is undefined is no error if the task is skipped anyway.
    pub fn without_loop(&self, variables: &TaskVars, fault: Fault) -> Verdict {
        let reply = self
            .skip(variables)
            .ok()
            .flatten()
            .unwrap_or_else(|| final_if_interrupted(fault).into());
        let mut verdict = Verdict {
            reply,
            ..self.unjudged(variables)
        };
        self.decide_if_ignored(variables, &mut verdict);
        verdict
    }

    pub fn items(&self, repeat: &Loop, variables: &TaskVars) -> Result<Items, Fault> {
        let values = match &repeat.lookup {
            None => variables.render(&repeat.terms)?,
            Some(lookup) => self
                .look_up(lookup, &repeat.terms.value, variables)
                .map_err(|error| Fault::from(error).at(repeat.terms.place.as_ref()))?,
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
        let mut context = Context::new(&self.engine.world.templar, &variables);
        let terms = context.render_leniently(terms)?.defined()?;
        let terms = terms.each().to_vec();
        ops::plain(&context.lookup(lookup, terms.into())?.into())
    }

    pub fn label(&self, variables: &TaskVars, item: &Value, no_log: bool) -> Result<String, Fault> {
        let label = self
            .task
            .own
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

    pub fn breaks(&self, variables: &TaskVars) -> Result<bool, Fault> {
        let conditions = &self.task.own.loop_control.break_when;
        Ok(!conditions.is_empty() && variables.first_false(conditions)?.is_none())
    }

    async fn each(&self, items: &Items, mut variables: TaskVars) -> Result<Verdict, Fault> {
        let (own, engine) = (&self.task.own, self.engine);
        let pause = variables.typed(
            own.loop_control.pause.as_ref(),
            "pause must be a number of seconds",
            seconds,
        )?;
        if crate::secret_arguments::may_have_secrets(self.task) {
            let mut variables = variables.clone();
            for item in items.values.iter() {
                variables.set_local(&items.name, item.clone());
                engine.keep_secret_arguments(self.task, &variables, &|word| word == items.name);
            }
        }
        let mut whole = Verdict {
            is_ignored: true,
            ..Verdict::default()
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
            self.foresee(&variables, Some((items, index)));
            let of_turn = items.variables(index);
            Arc::make_mut(&mut variables.locals).extend(of_turn.clone());
            let mut verdict = self.turn(&mut variables).await;
            if verdict.reply.fault == Some(FaultKind::NotStarted) {
                if index == 0 {
                    return Ok(verdict);
                }
                verdict.reply.fault = Some(FaultKind::Lacking);
            }
            for (_, lesson) in &verdict.taught.lessons {
                variables.preview(lesson);
            }
            whole.taught.append(std::mem::take(&mut verdict.taught));
            verdict.reply.result.extend(of_turn);
            let mut result = verdict.registered();
            own.register
                .iter()
                .for_each(|name| variables.set_local(name, result.clone()));
            let label = self
                .label(&variables, item, verdict.no_log)
                .unwrap_or_else(|fault| {
                    if matches!(verdict.reply.status(), Status::Ok | Status::Changed) {
                        verdict.reply.fault = Some(fault.kind);
                        verdict.reply.set("failed", true);
                        verdict.reply.set(
                            "msg",
                            format!("the label cannot be rendered: {}", fault.message),
                        );
                        self.decide_if_ignored(&variables, &mut verdict);
                        result = verdict.registered();
                    }
                    "(no label)".to_owned()
                });
            let outcome = verdict.outcome(engine, self.task);
            let status = outcome.status;
            is_unsandboxed |= result.get(UNSANDBOXED).is_some();
            if keeps_results || status == Status::Skipped {
                shown.push(outcome.result.clone());
                registered.push(result);
            }
            engine.tell(Event::ItemFinished {
                task: self.heading.clone(),
                host: variables.name.clone().unwrap_or_default(),
                label,
                outcome,
            });

            statuses.push(status);
            changed |= verdict.reply.is("changed");
            warnings.extend(
                verdict
                    .reply
                    .result
                    .get("warnings")
                    .and_then(Value::as_list)
                    .into_iter()
                    .flatten()
                    .cloned(),
            );
            whole.no_log |= verdict.no_log;
            whole.notify.append(&mut verdict.notify);
            whole.is_ignored &=
                verdict.is_ignored || !matches!(status, Status::Failed | Status::Unreachable);
            let is_final = !matches!(verdict.reply.fault, None | Some(FaultKind::Failed));
            if is_final && whole.reply.fault != Some(FaultKind::OutcomeUnknown) {
                whole.reply.fault = verdict.reply.fault;
            }
            if (is_final && !verdict.is_ignored) || self.breaks(&variables)? {
                break;
            }
        }

        let reply = &mut whole.reply;
        reply.result = Reply::of_loop(&statuses, changed).result;
        if is_unsandboxed {
            reply.set(UNSANDBOXED, true);
        }
        reply
            .result
            .extend((!warnings.is_empty()).then(|| ("warnings".into(), warnings.into())));
        whole.is_ignored &= matches!(reply.status(), Status::Failed | Status::Unreachable);
        whole.looped = Some(reply.clone().with("results", registered).result.into());
        reply.set("results", shown);
        Ok(whole)
    }
}
