//! `wait_for_connection`, and the trying again that `reboot` shares with it.

use std::time::{Duration, Instant};

use wexec_client::Call;
use wexec_vars::Map;

use super::job::TaskContext;
use super::{ActionResult, Builtin, Perform, Take};
use crate::model::{TaskError, TaskErrorKind, TaskResult};
use crate::report::Status;

pub static WAIT_FOR_CONNECTION: Builtin = Builtin::new(
    "wait_for_connection",
    &["connect_timeout", "delay", "sleep", "timeout"],
    Perform::Later(|cx, args| Box::pin(wait_for_connection(cx, args))),
);

/// How to keep trying.
#[derive(Clone, Copy)]
pub(super) struct RetryPolicy {
    pub total: Duration,
    /// For the first attempt.
    pub attempt: Duration,
    pub pause: Duration,
}

async fn wait_for_connection(cx: &TaskContext<'_>, mut args: Map) -> ActionResult {
    let delay = take_time(&mut args, "delay", 0)?;
    let policy = RetryPolicy {
        total: take_time(&mut args, "timeout", 600)?,
        attempt: take_time(&mut args, "connect_timeout", 5)?,
        pause: take_time(&mut args, "sleep", 1)?,
    };
    if cx.is_check()? {
        return Ok(TaskResult::unchanged().with("skipped", true));
    }
    let start = Instant::now();
    sleep(cx, delay).await?;
    let ping = builtin_call(cx, "ping", Map::new())?;
    let result = match keep_trying(cx, &ping, policy, |_| Ok(())).await? {
        Ok(()) => TaskResult::unchanged(),
        Err(why) => TaskResult::failed(format!("timed out waiting for the connection: {why}")),
    };
    Ok(result.with("elapsed", start.elapsed().as_secs() as usize))
}

pub(super) fn take_time(args: &mut Map, name: &str, default: u32) -> Result<Duration, TaskError> {
    let seconds = args.take_number(name)?.unwrap_or(default.into());
    Ok(Duration::from_secs_f64(seconds))
}

pub(super) async fn sleep(cx: &TaskContext<'_>, time: Duration) -> Result<(), TaskError> {
    cx.engine.unless_stopped(tokio::time::sleep(time)).await
}

pub(super) fn builtin_call(
    cx: &TaskContext<'_>,
    name: &str,
    arguments: Map,
) -> Result<Call, TaskError> {
    let module = cx.engine.client.module(&format!("ansible.builtin.{name}"));
    cx.prepare(&module.map_err(TaskError::unsupported)?, &arguments)
}

/// What a failed call has to say.
pub(super) fn failure_text(result: &TaskResult) -> String {
    let parts = ["msg", "stderr"]
        .into_iter()
        .filter_map(|key| result.data.get(key));
    let parts: Vec<_> = parts
        .map(ToString::to_string)
        .filter(|text| !text.is_empty())
        .collect();
    parts.join(": ")
}

/// Makes a call until it succeeds and `accepts` agrees. The inner error is the last reason against.
pub(super) async fn keep_trying(
    cx: &TaskContext<'_>,
    call: &Call,
    policy: RetryPolicy,
    accepts: impl Fn(&TaskResult) -> Result<(), String>,
) -> Result<Result<(), String>, TaskError> {
    let total = cx
        .limits()?
        .timeout
        .map_or(policy.total, |limit| limit.min(policy.total));
    let (start, host) = (Instant::now(), cx.target()?);
    let left = || total.saturating_sub(start.elapsed());
    let mut attempt = policy.attempt;
    loop {
        let limit = attempt.min(left()).max(Duration::from_secs(1));
        let why = match tokio::time::timeout(limit, cx.send(call)).await {
            Ok(Ok(result)) if result.status() == Status::Failed => failure_text(&result),
            Ok(Ok(result)) => match accepts(&result) {
                Ok(()) => return Ok(Ok(())),
                Err(why) => why,
            },
            Ok(Err(error))
                if matches!(
                    error.kind,
                    TaskErrorKind::Unsupported | TaskErrorKind::NotStarted
                ) =>
            {
                return Err(error);
            }
            Ok(Err(error)) => error.message,
            Err(_) => {
                // The peer may have gone without closing. Or the link is slow, and needs longer.
                host.disconnect();
                attempt = limit * 2;
                format!("no answer within {limit:.0?}")
            }
        };
        sleep(cx, policy.pause.max(Duration::from_millis(100)).min(left())).await?;
        if left().is_zero() {
            return Ok(Err(why));
        }
    }
}
