//! `async_status`: asks about a job that `async` has started, or removes its file.

use wexec_client::JobQuery;

use super::*;

pub struct Plugin;

impl ActionPlugin for Plugin {
    fn spec(&self) -> ActionSpec {
        ActionSpec {
            needs_route: true,
            ..ActionSpec::action("async_status", &["jid", "mode"])
        }
    }

    fn prepare<'a>(&self, cx: &'a TaskContext, args: Map) -> PrepareResult<'a> {
        Prepared::steps(async_status(cx, args))
    }
}

async fn async_status(cx: &TaskContext<'_>, mut args: Map) -> ActionResult {
    let id = args
        .take_text("jid")
        .ok_or_else(|| TaskError::new("async_status: missing required argument `jid`"))?;
    let query = match args.take_text("mode").as_deref() {
        None | Some("status") => JobQuery::Look,
        Some("cleanup") => JobQuery::Remove,
        Some(other) => {
            fail!("async_status: `mode` must be status or cleanup, not '{other}'");
        }
    };
    cx.ask_about(&id, query).await
}
