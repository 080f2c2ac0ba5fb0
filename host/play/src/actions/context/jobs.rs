//! The keywords `async` and `poll`.

use std::time::Duration;

use wexec_client::{Call, Host, JobQuery};
use wexec_vars::Value;

use super::TaskContext;
use crate::actions::ActionResult;
use crate::model::{Keyword, Result, TaskError, TaskErrorKind, seconds};

/// How long after a job's timeout its result is still awaited.
const GRACE: Duration = Duration::from_secs(30);
const BETWEEN_LOGINS: Duration = Duration::from_secs(1);

impl TaskContext<'_> {
    /// Returns the task's `async`, unless it is absent or zero.
    pub(super) fn async_limit(&self) -> Result<Option<Duration>> {
        let given = self.task.keywords.run_async.as_ref();
        let allowed =
            (self.variables).typed(given, "async must be a number of seconds", seconds)?;
        Ok(allowed
            .filter(|seconds| *seconds > 0.0)
            .map(Duration::from_secs_f64))
    }

    /// Returns the folder that is chosen for jobs' files, unless it is Ansible's default.
    fn async_dir(&self) -> Result<Option<String>> {
        let chosen = self.setting_or("ansible_async_dir", &self.settings().config.async_dir)?;
        Ok(chosen
            .map(|it| it.to_string())
            .filter(|it| it != "~/.ansible_async"))
    }

    /// Starts the call as a job that may take `allowed`, and waits for it unless `poll` is zero.
    pub(super) async fn run_as_job(
        &self,
        host: &Host,
        call: &Call,
        mut allowed: Duration,
    ) -> ActionResult {
        let poll = &self.task.keywords.poll;
        let poll = (self.variables).typed(poll, "poll must be a number of seconds", seconds)?;
        let waits = poll != Some(0.0);
        if let Some(timeout @ 1..) = self.variables.number(Keyword::Timeout)?
            && waits
        {
            allowed = allowed.min(Duration::from_secs(timeout.into()));
        }
        let started = self
            .dispatch(
                host,
                &call.clone().as_job(allowed).job_folder(self.async_dir()?),
            )
            .await?;
        match started.data.get("ansible_job_id").map(Value::to_string) {
            Some(id) if waits => self.wait_for_job(&id, allowed).await,
            _ => Ok(started),
        }
    }

    async fn wait_for_job(&self, id: &str, allowed: Duration) -> ActionResult {
        let mut trouble = "the target did not answer".to_owned();
        let wait = async {
            loop {
                match self.ask_about(id, JobQuery::Wait).await {
                    Err(error) if error.kind == TaskErrorKind::Unreachable => {
                        trouble = error.to_string()
                    }
                    Ok(result) if !result.is("finished") && !result.is("failed") => {}
                    finished => return finished,
                }
                tokio::time::sleep(BETWEEN_LOGINS).await;
            }
        };
        let wait = tokio::time::timeout(allowed + GRACE, wait);
        let waited = self.services.stop.unless_raised(wait).await;
        let unknown = |why: String| {
            let why = format!("outcome unknown: {why}; async_status can ask about the job {id}");
            TaskError::new(why).with_kind(TaskErrorKind::OutcomeUnknown)
        };
        let mut result = match waited {
            Ok(Ok(Ok(result))) => result,
            Ok(Ok(Err(error))) | Err(error) => return Err(unknown(error.to_string())),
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

    /// Asks the host about a job.
    pub async fn ask_about(&self, id: &str, query: JobQuery) -> ActionResult {
        let host = self.connected().await?;
        let limits = &self.settings().limits;
        let mut result = self.receive(host.job_in(self.async_dir()?, id, query, limits).await?);
        for stream in ["stdout", "stderr"] {
            result.data.entry(stream.into()).or_insert("".into());
        }
        result.split_lines();
        Ok(result)
    }
}
