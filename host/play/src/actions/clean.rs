//! What `wexec clean` does on each host. No playbook can name it.

use wexec_client::Cleaned;
use wexec_vars::Value;

use super::{Answer, Builtin, Job, Perform};
use crate::Task;
use crate::reply::Reply;
use crate::task::Action;

static CLEAN: Builtin = Builtin::new("clean", &[], Perform::Later(|job, _| Box::pin(clean(job))));

impl Task {
    /// Removes what wexec has left on a host, as [`wexec_client::Host::clean`] does.
    pub fn clean() -> Task {
        let (arguments, own, scope) = Default::default();
        Task::of(CLEAN.name, Action::Builtin(&CLEAN), arguments, own, scope)
    }
}

async fn clean(job: &Job<'_>) -> Answer {
    let (engine, host) = (job.engine, job.target()?);
    let _slot = engine.unless_stopped(engine.slots.call(false)).await?;
    let Cleaned {
        removed,
        in_use,
        errors,
    } = host.clean().await?;
    let list = |paths: Vec<String>| Vec::from_iter(paths.iter().map(|path| Value::from(&**path)));
    let reply = if errors.is_empty() {
        Reply::default()
    } else {
        Reply::failed(errors.join("; "))
    };
    Ok((reply.with("changed", !removed.is_empty()))
        .with("removed", list(removed))
        .with("in_use", list(in_use)))
}
