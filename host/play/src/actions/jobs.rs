//! `async`, `poll` and `async_status`.

use std::time::Duration;

use wexec_client::{Call, Host, JobQuery};
use wexec_vars::{Feature, Map, Value};

use super::job::TaskContext;
use super::{ActionResult, Builtin, Perform, Take, seconds};
use crate::connection::refuse_settings;
use crate::model::{Keyword, TaskError, TaskErrorKind, TaskResult};
use crate::variables::TaskVars;

/// How long after a job's timeout its result is still awaited.
const GRACE: Duration = Duration::from_secs(30);
const BETWEEN_LOGINS: Duration = Duration::from_secs(1);
/// The actions of the engine that come down to one module's work.
const MAY_BE_JOBS: [&str; 4] = ["setup", "gather_facts", "package", "service"];

pub static ASYNC_STATUS: Builtin = Builtin::new(
    "async_status",
    &["jid", "mode"],
    Perform::Later(|cx, args| Box::pin(async_status(cx, args))),
);

async fn async_status(cx: &TaskContext<'_>, mut args: Map) -> ActionResult {
    let id = args
        .take_text("jid")
        .ok_or_else(|| TaskError::new("async_status: missing required argument `jid`"))?;
    let query = match args.take_text("mode").as_deref() {
        None | Some("status") => JobQuery::Look,
        Some("cleanup") => JobQuery::Remove,
        Some(other) => {
            return Err(TaskError::new(format!(
                "async_status: `mode` must be status or cleanup, not '{other}'"
            )));
        }
    };
    cx.refuse_async_dir()?;
    cx.ask_about(&id, query).await
}

pub(crate) fn refuse_async_dir(variables: &TaskVars) -> Result<(), TaskError> {
    if variables.setting("ansible_async_dir")?.is_none() {
        return refuse_settings(variables, Feature::Async);
    }
    let why = "ansible_async_dir is not supported, since jobs are kept in the user's private folder; remove it";
    Err(TaskError::unsupported(why))
}

impl TaskContext<'_> {
    /// The task's `async`, unless it is absent or zero.
    fn time_allowed(&self) -> Result<Option<Duration>, TaskError> {
        let given = self.task.keywords.run_async.as_ref();
        let allowed =
            (self.variables).typed(given, "async must be a number of seconds", seconds)?;
        Ok(allowed
            .filter(|seconds| *seconds > 0.0)
            .map(Duration::from_secs_f64))
    }

    pub(super) fn refuse_async(&self, action: &Builtin) -> Result<(), TaskError> {
        if MAY_BE_JOBS.contains(&action.name) || self.time_allowed()?.is_none() {
            return Ok(());
        }
        let why = format!("{} does not support async", action.name);
        Err(TaskError::new(why).at(self.task.keywords.place.as_ref()))
    }

    fn refuse_async_dir(&self) -> Result<(), TaskError> {
        refuse_async_dir(self.delegate.unwrap_or(self.variables))
            .map_err(|error| error.at(self.task.keywords.place.as_ref()))
    }

    /// Makes the call: as a job, if the task has `async`.
    pub(super) async fn call_on(
        &self,
        host: &Host,
        call: &Call,
        on_event: impl FnMut(wexec_client::Event) + Send,
    ) -> ActionResult {
        let Some(mut allowed) = self.time_allowed()? else {
            return Ok(self.receive(host.call_with(call, on_event).await?));
        };
        self.refuse_async_dir()?;
        let poll = self.task.keywords.poll.as_ref();
        let poll = (self.variables).typed(poll, "poll must be a number of seconds", seconds)?;
        let waits = poll != Some(0.0);
        if let Some(timeout @ 1..) = self.variables.number(Keyword::Timeout)?.filter(|_| waits) {
            allowed = allowed.min(Duration::from_secs(timeout.into()));
        }
        let call = call.clone().as_job(allowed);
        let started = self.receive(host.call_with(&call, on_event).await?);
        match started.data.get("ansible_job_id").map(Value::to_string) {
            Some(id) if waits => Box::pin(self.wait_for_job(&id, allowed)).await,
            _ => Ok(started),
        }
    }

    async fn wait_for_job(&self, id: &str, allowed: Duration) -> ActionResult {
        let mut trouble = "the target did not answer".to_owned();
        let wait = async {
            loop {
                match self.ask_about(id, JobQuery::Wait).await {
                    Err(error) if error.kind == TaskErrorKind::Unreachable => {
                        trouble = error.message
                    }
                    Ok(result) if !result.is("finished") && !result.is("failed") => {}
                    finished => return finished,
                }
                tokio::time::sleep(BETWEEN_LOGINS).await;
            }
        };
        let waited = (self.engine)
            .unless_stopped(tokio::time::timeout(allowed + GRACE, wait))
            .await;
        let unknown = |why: String| TaskError {
            kind: TaskErrorKind::OutcomeUnknown,
            message: format!("outcome unknown: {why}; async_status can ask about the job {id}"),
        };
        let mut result = match waited {
            Ok(Ok(Ok(result))) => result,
            Ok(Ok(Err(error))) | Err(error) => return Err(unknown(error.message)),
            Ok(Err(_)) => return Err(unknown(trouble)),
        };
        // If this fails, the file expires.
        let _ = tokio::time::timeout(GRACE, self.ask_about(id, JobQuery::Remove)).await;
        if result.is("failed") && result.is("timedout") {
            let seconds = allowed.as_secs_f64();
            let why = format!("async task did not complete within the requested time - {seconds}s");
            result.set("msg", why);
        }
        Ok(result)
    }

    async fn ask_about(&self, id: &str, query: JobQuery) -> ActionResult {
        let host = self.connected().await?;
        let limits = &self.variables.state().settings.limits;
        let mut result = self.receive(host.job(id, query, limits).await?);
        for stream in ["stdout", "stderr"] {
            result.data.entry(stream.into()).or_insert("".into());
        }
        result.split_lines();
        Ok(result)
    }

    pub(super) fn receive(&self, report: wexec_client::Report) -> TaskResult {
        self.engine.keep_secrets_in(self.task, &report);
        report.into()
    }
}
