//! What `wexec clean` does on each host. No playbook can name it.

use wexec_client::Cleaned;

use super::*;

pub struct Plugin;

impl ActionPlugin for Plugin {
    fn spec(&self) -> ActionSpec {
        ActionSpec::clean()
    }

    fn prepare<'a>(&self, cx: &'a TaskContext, _: Map) -> PrepareResult<'a> {
        Prepared::steps(clean(cx))
    }
}

async fn clean(cx: &TaskContext<'_>) -> ActionResult {
    let (host, _slot) = (cx.target()?, cx.slot(false).await?);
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
