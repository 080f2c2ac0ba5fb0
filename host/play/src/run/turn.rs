//! One turn of a task on one host: its condition, its attempts, and the judging of each.

use std::sync::Arc;
use std::time::Duration;

use wexec_inventory::HostId;
use wexec_vars::{Map, Value};

use super::foresee::Outlook;
use super::lessons::Taught;
use crate::actions::{Job, seconds};
use crate::reply::{Fault, FaultKind, Reply};
use crate::task::Keyword;
use crate::variables::TaskVars;
use crate::{Engine, Event, Heading, Outcome, Status, Task};

/// A task on one host.
#[derive(Clone, Copy)]
pub struct Assignment<'a> {
    pub engine: &'a Engine,
    pub task: &'a Task,
    pub heading: &'a Arc<Heading>,
    pub host: HostId,
    pub audience: Audience<'a>,
    pub outlook: Option<Outlook<'a>>,
}

/// A task's own host or, under `run_once`, the others too.
#[derive(Clone, Copy)]
pub struct Audience<'a> {
    /// They learn what the task teaches.
    pub learners: &'a [HostId],
    /// They fail if it does.
    pub dependents: &'a [HostId],
}

impl<'a> Audience<'a> {
    pub fn of(hosts: &'a [HostId]) -> Self {
        Audience {
            learners: hosts,
            dependents: hosts,
        }
    }
}

/// How a turn, or a whole loop, ended.
#[derive(Default)]
pub struct Verdict {
    pub reply: Reply,
    pub delegate: Option<Arc<str>>,
    pub no_log: bool,
    pub is_ignored: bool,
    /// The handlers that are due if the task changed something.
    pub notify: Vec<String>,
    /// For a loop: the result with `results` as templates see them.
    pub looped: Option<Value>,
    /// It counts only if the task succeeds.
    pub taught: Taught,
    /// The rendered arguments, if a `rescue` may ask for them.
    pub arguments: Option<Map>,
}

impl Verdict {
    pub fn registered(&self) -> Value {
        self.looped
            .clone()
            .unwrap_or_else(|| self.reply.registered())
    }

    pub fn outcome(&self, engine: &Engine, task: &Task) -> Outcome {
        Outcome {
            status: self.reply.status(),
            delegate: (self.delegate.as_ref()).map(|name| engine.mask(name).into()),
            is_ignored: self.is_ignored,
            is_for_display: self.reply.is_for_display,
            has_items: self.looped.is_some(),
            has_included: false,
            result: self.reply.result.clone().into(),
            secrets: engine.secrets_of(task),
            no_log: self.no_log,
        }
    }
}

/// An attempt has been made, so the task must be reported, and as one that did not succeed.
fn interrupted(fault: Fault) -> Fault {
    Fault::lacking(fault.message)
}

/// An interrupt fails every lookup that waits. Such a failure ends a loop, and is neither ignored
/// nor rescued.
pub(super) fn final_if_interrupted(fault: Fault) -> Fault {
    if fault.kind == FaultKind::Failed && wexec_vars::interrupt::is_raised() {
        return interrupted(fault);
    }
    fault
}

impl<'a> Assignment<'a> {
    /// For a task that steers the play, so teaches only its own host and is not sent ahead.
    pub fn steering(
        engine: &'a Engine,
        task: &'a Task,
        heading: &'a Arc<Heading>,
        host: &'a HostId,
    ) -> Self {
        Assignment {
            engine,
            task,
            heading,
            host: *host,
            audience: Audience::of(std::slice::from_ref(host)),
            outlook: None,
        }
    }

    pub async fn turn(&self, variables: &mut TaskVars) -> Verdict {
        let mut verdict = self.unjudged(variables);
        verdict.reply = match self.attempts(variables, &mut verdict).await {
            Ok(reply) => reply,
            Err(fault) => {
                final_if_interrupted(self.engine.guard_fault(self.task, variables, fault)).into()
            }
        };
        verdict.no_log |= verdict.reply.no_log;
        self.decide_if_ignored(variables, &mut verdict);
        verdict
    }

    pub fn is_rescuable(&self) -> bool {
        (self.outlook).is_some_and(|outlook| outlook.within.is_rescuable())
    }

    pub fn unjudged(&self, variables: &TaskVars) -> Verdict {
        Verdict {
            no_log: variables.no_log(),
            ..Verdict::default()
        }
    }

    pub fn decide_if_ignored(&self, variables: &TaskVars, verdict: &mut Verdict) {
        use FaultKind::{Lacking, NotStarted};
        let keyword = match verdict.reply.status() {
            _ if matches!(verdict.reply.fault, Some(Lacking | NotStarted)) => return,
            Status::Failed => Keyword::IgnoreErrors,
            Status::Unreachable => Keyword::IgnoreUnreachable,
            _ => return,
        };
        match variables.switch(keyword) {
            Ok(is_ignored) => verdict.is_ignored = is_ignored.unwrap_or(false),
            Err(fault) => verdict.reply.set("ignore_errors_failure", fault.message),
        }
    }

    /// The reply for a task whose `when` does not hold.
    pub fn skip(&self, variables: &TaskVars) -> Result<Option<Reply>, Fault> {
        let unmet = variables.first_false(&self.task.scope.when)?;
        let skipped = |condition: &Value| {
            let condition = condition
                .as_str()
                .map_or_else(|| condition.clone(), Value::from);
            Reply::skipped("Conditional result was False").with("false_condition", condition)
        };
        Ok(unmet.map(|given| skipped(&given.value)))
    }

    async fn attempts(
        &self,
        variables: &mut TaskVars,
        verdict: &mut Verdict,
    ) -> Result<Reply, Fault> {
        if let Some(skipped) = self.skip(variables)? {
            return Ok(skipped);
        }
        self.task.refuse_keywords()?;
        let own = &self.task.own;
        let delegate = variables.delegate()?;
        verdict.delegate = delegate.as_ref().and_then(|delegate| delegate.name.clone());
        let whole = |value: &Value| {
            value
                .to_string()
                .trim()
                .parse::<i64>()
                .ok()
                .map(|count| count.clamp(0, u32::MAX.into()) as u32)
        };
        let retries = variables.typed(
            own.retries.as_ref(),
            "retries must be a whole number",
            whole,
        )?;
        // With no retries, `until` is not even asked.
        let retries = retries
            .or((!own.until.is_empty()).then_some(3))
            .filter(|retries| *retries > 0);

        // If any turn of a loop changes something, every turn notifies.
        verdict.notify = self.task.notified(variables)?;
        let Assignment {
            engine,
            task,
            heading,
            host,
            ..
        } = *self;
        let job = Job {
            engine,
            task,
            heading,
            host,
            variables,
            delegate: delegate.as_ref(),
            no_log: verdict.no_log,
        };
        let mut arguments = job.arguments()?;
        verdict.arguments = self.is_rescuable().then(|| arguments.clone());

        let mut attempt = 0;
        let mut reply = loop {
            attempt += 1;
            let arguments = match retries {
                Some(_) => arguments.clone(),
                None => std::mem::take(&mut arguments),
            };
            let mut reply = match job.perform_with(arguments).await {
                Err(fault) if fault.kind == FaultKind::WrongArgument => {
                    Reply::failed(engine.guard_fault(task, variables, fault).message)
                }
                Err(fault) if fault.kind == FaultKind::NotStarted && attempt > 1 => {
                    return Err(interrupted(fault));
                }
                reply => reply?,
            };
            if retries.is_some() {
                reply.set("attempts", attempt as usize);
            }
            let judged = self.judge(variables, &mut reply);
            let Some(retries) = retries.filter(|_| reply.fault.is_none()) else {
                break reply;
            };
            let is_met = if own.until.is_empty() {
                !reply.is("failed")
            } else {
                judged.first_false(&own.until)?.is_none()
            };
            if is_met {
                break reply;
            }
            if attempt > retries {
                break (reply.with("attempts", retries as usize)).with("failed", true);
            }
            let host = variables.name.clone().unwrap_or_default();
            engine.tell(Event::Retrying {
                task: heading.clone(),
                host,
                retries_left: retries - attempt + 1,
            });
            let delay = variables.typed(
                own.delay.as_ref(),
                "delay must be a number of seconds",
                seconds,
            )?;
            engine
                .unless_stopped(tokio::time::sleep(Duration::from_secs_f64(
                    delay.unwrap_or(5.0),
                )))
                .await
                .map_err(interrupted)?;
        };

        if !reply.additions.is_empty() && reply.status() == Status::Failed {
            reply.set("changed", false);
        }
        let owner = match delegate.filter(|_| !reply.lessons.is_empty()) {
            Some(delegate) if variables.switch(Keyword::DelegateFacts)? == Some(true) => {
                delegate.name
            }
            _ => None,
        };
        let lessons = reply.lessons.drain(..);
        verdict.taught = Taught {
            lessons: lessons.map(|lesson| (owner.clone(), lesson)).collect(),
            additions: std::mem::take(&mut reply.additions),
        };
        Ok(reply)
    }

    /// Applies `changed_when` and `failed_when`. Returns the variables with the result among them.
    fn judge(&self, variables: &TaskVars, reply: &mut Reply) -> TaskVars {
        let own = &self.task.own;
        let mut judged = variables.clone();
        if own.changed_when.is_empty() && own.failed_when.is_empty() && own.until.is_empty() {
            return judged;
        }
        (reply.lessons.iter()).for_each(|lesson| judged.preview(lesson));
        let register = |judged: &mut TaskVars, reply: &Reply| {
            own.register
                .iter()
                .for_each(|name| judged.set_local(name, reply.registered()))
        };
        register(&mut judged, reply);
        for (key, conditions) in [("changed", &own.changed_when), ("failed", &own.failed_when)] {
            if conditions.is_empty() || reply.is("skipped") {
                continue;
            }
            match judged.first_false(conditions) {
                Ok(unmet) => {
                    reply.set(key, unmet.is_none());
                    if key == "failed" {
                        reply.set("failed_when_result", unmet.is_none());
                        if unmet.is_none() && !reply.result.contains_key("msg") {
                            reply.set("msg", "the condition of failed_when holds");
                        }
                    }
                    register(&mut judged, reply);
                }
                Err(fault) => {
                    reply.fault = Some(fault.kind);
                    reply.set("failed", true);
                    reply.set(&format!("{key}_when_result"), fault.message.as_str());
                    reply.set(
                        "msg",
                        format!("{key}_when cannot be evaluated: {}", fault.message),
                    );
                    break;
                }
            }
        }
        judged
    }
}
