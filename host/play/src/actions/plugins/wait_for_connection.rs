//! `wait_for_connection`: waits until the host runs a module.

use std::time::Instant;

use super::*;
use crate::actions::retry::{RetryPolicy, keep_trying};

pub struct Plugin;

impl ActionPlugin for Plugin {
    fn spec(&self) -> ActionSpec {
        let parameters = &["connect_timeout", "delay", "sleep", "timeout"];
        ActionSpec::action("wait_for_connection", parameters)
    }

    fn prepare<'a>(&self, cx: &'a TaskContext, args: Map) -> PrepareResult<'a> {
        Prepared::steps(wait_for_connection(cx, args))
    }
}

async fn wait_for_connection(cx: &TaskContext<'_>, mut args: Map) -> ActionResult {
    let delay = args.take_duration("delay", 0)?;
    let policy = RetryPolicy {
        total: args.take_duration("timeout", 600)?,
        attempt: args.take_duration("connect_timeout", 5)?,
        pause: args.take_duration("sleep", 1)?,
    };
    if cx.is_check()? {
        return Ok(TaskResult::unchanged().with("skipped", true));
    }
    let start = Instant::now();
    cx.sleep(delay).await?;
    let ping = cx.built_in_call("ping", &Map::new())?;
    let result = match keep_trying(cx, &ping, policy, |_| Ok(())).await? {
        Ok(()) => TaskResult::unchanged(),
        Err(why) => TaskResult::failed(format!("timed out waiting for the connection: {why}")),
    };
    Ok(result.with("elapsed", start.elapsed().as_secs() as usize))
}
