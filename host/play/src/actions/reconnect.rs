//! `wait_for_connection`, and the trying again that `reboot` shares with it.

use std::time::{Duration, Instant};

use wexec_client::Call;
use wexec_vars::Map;

use super::{Answer, Builtin, Job, Perform, Take};
use crate::Status;
use crate::reply::{Fault, FaultKind, Reply};

pub static WAIT_FOR_CONNECTION: Builtin = Builtin::new(
    "wait_for_connection",
    &["connect_timeout", "delay", "sleep", "timeout"],
    Perform::Later(|job, args| Box::pin(wait_for_connection(job, args))),
);

/// How to keep trying.
#[derive(Clone, Copy)]
pub(super) struct Patience {
    pub total: Duration,
    /// For the first attempt.
    pub attempt: Duration,
    pub pause: Duration,
}

async fn wait_for_connection(job: &Job<'_>, mut args: Map) -> Answer {
    let delay = take_time(&mut args, "delay", 0)?;
    let patience = Patience {
        total: take_time(&mut args, "timeout", 600)?,
        attempt: take_time(&mut args, "connect_timeout", 5)?,
        pause: take_time(&mut args, "sleep", 1)?,
    };
    if job.is_check()? {
        return Ok(Reply::unchanged().with("skipped", true));
    }
    let start = Instant::now();
    sleep(job, delay).await?;
    let ping = builtin_call(job, "ping", Map::new())?;
    let reply = match keep_trying(job, &ping, patience, |_| Ok(())).await? {
        Ok(()) => Reply::unchanged(),
        Err(why) => Reply::failed(format!("timed out waiting for the connection: {why}")),
    };
    Ok(reply.with("elapsed", start.elapsed().as_secs() as usize))
}

pub(super) fn take_time(args: &mut Map, name: &str, default: u32) -> Result<Duration, Fault> {
    let seconds = args.take_number(name)?.unwrap_or(default.into());
    Ok(Duration::from_secs_f64(seconds))
}

pub(super) async fn sleep(job: &Job<'_>, time: Duration) -> Result<(), Fault> {
    job.engine.unless_stopped(tokio::time::sleep(time)).await
}

pub(super) fn builtin_call(job: &Job<'_>, name: &str, arguments: Map) -> Result<Call, Fault> {
    let module = job.engine.client.module(&format!("ansible.builtin.{name}"));
    job.prepare(&module.map_err(Fault::lacking)?, &arguments)
}

/// What a failed call has to say.
pub(super) fn complaint(reply: &Reply) -> String {
    let parts = ["msg", "stderr"]
        .into_iter()
        .filter_map(|key| reply.result.get(key));
    let parts: Vec<_> = parts
        .map(ToString::to_string)
        .filter(|text| !text.is_empty())
        .collect();
    parts.join(": ")
}

/// Makes a call until it succeeds and `accepts` agrees. The inner error is the last reason against.
pub(super) async fn keep_trying(
    job: &Job<'_>,
    call: &Call,
    patience: Patience,
    accepts: impl Fn(&Reply) -> Result<(), String>,
) -> Result<Result<(), String>, Fault> {
    let total = job
        .limits()?
        .timeout
        .map_or(patience.total, |limit| limit.min(patience.total));
    let (start, host) = (Instant::now(), job.target()?);
    let left = || total.saturating_sub(start.elapsed());
    let mut attempt = patience.attempt;
    loop {
        let limit = attempt.min(left()).max(Duration::from_secs(1));
        let why = match tokio::time::timeout(limit, job.send(call)).await {
            Ok(Ok(reply)) if reply.status() == Status::Failed => complaint(&reply),
            Ok(Ok(reply)) => match accepts(&reply) {
                Ok(()) => return Ok(Ok(())),
                Err(why) => why,
            },
            Ok(Err(fault)) if matches!(fault.kind, FaultKind::Lacking | FaultKind::NotStarted) => {
                return Err(fault);
            }
            Ok(Err(fault)) => fault.message,
            Err(_) => {
                // The peer may have gone without closing. Or the link is slow, and needs longer.
                host.disconnect();
                attempt = limit * 2;
                format!("no answer within {limit:.0?}")
            }
        };
        sleep(
            job,
            patience.pause.max(Duration::from_millis(100)).min(left()),
        )
        .await?;
        if left().is_zero() {
            return Ok(Err(why));
        }
    }
}
