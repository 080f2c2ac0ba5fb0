//! What `wexec clean` does on each host. No playbook can name it.

use wexec_client::Cleaned;
use wexec_vars::Value;

use super::job::TaskContext;
use super::{ActionResult, Builtin, Perform};
use crate::model::{Action, Task, TaskResult};

static CLEAN: Builtin = Builtin::new("clean", &[], Perform::Later(|cx, _| Box::pin(clean(cx))));

impl Task {
    /// Removes what wexec has left on a host, as [`wexec_client::Host::clean`] does.
    pub fn clean() -> Task {
        let (arguments, own, scope) = Default::default();
        Task::of(CLEAN.name, Action::Builtin(&CLEAN), arguments, own, scope)
    }
}

async fn clean(cx: &TaskContext<'_>) -> ActionResult {
    let (engine, host) = (cx.engine, cx.target()?);
    let _slot = engine.unless_stopped(engine.slots.call(false)).await?;
    let Cleaned {
        removed,
        in_use,
        errors,
    } = host.clean().await?;
    let list = |paths: Vec<String>| Vec::from_iter(paths.iter().map(|path| Value::from(&**path)));
    let result = if errors.is_empty() {
        TaskResult::default()
    } else {
        TaskResult::failed(errors.join("; "))
    };
    Ok((result.with("changed", !removed.is_empty()))
        .with("removed", list(removed))
        .with("in_use", list(in_use)))
}
