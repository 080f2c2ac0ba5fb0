//! Repeating a call until a host is back, for `reboot` and `wait_for_connection`.

use std::time::{Duration, Instant};

use wexec_client::Call;
use wexec_vars::Value;

use super::context::TaskContext;
use crate::model::{Result, Status, TaskErrorKind, TaskResult};

/// How to keep trying.
#[derive(Clone, Copy)]
pub(super) struct RetryPolicy {
    pub total: Duration,
    /// The time that the first attempt may take. It doubles after each one that gets no answer.
    pub attempt: Duration,
    pub pause: Duration,
}

/// Returns what a failed call has to say.
pub(super) fn failure_text(result: &TaskResult) -> String {
    let parts = ["msg", "stderr"]
        .into_iter()
        .filter_map(|key| result.data.get(key));
    let parts = Vec::from_iter(parts.map(Value::to_string).filter(|it| !it.is_empty()));
    parts.join(": ")
}

/// Makes a call until it succeeds and `accepts` agrees. The inner error is the last reason against.
pub(super) async fn keep_trying(
    cx: &TaskContext<'_>,
    call: &Call,
    policy: RetryPolicy,
    accepts: impl Fn(&TaskResult) -> Result<(), String>,
) -> Result<Result<(), String>> {
    let total = policy
        .total
        .min(cx.limits()?.timeout.unwrap_or(Duration::MAX));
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
            Ok(Err(error)) => error.to_string(),
            Err(_) => {
                // The peer may have gone without closing. Or the link is slow, and needs longer.
                host.disconnect();
                attempt = limit * 2;
                format!("no answer within {limit:.0?}")
            }
        };
        cx.sleep(policy.pause.max(Duration::from_millis(100)).min(left()))
            .await?;
        if left().is_zero() {
            return Ok(Err(why));
        }
    }
}
