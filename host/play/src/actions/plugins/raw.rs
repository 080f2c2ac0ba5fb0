//! `raw`: a line for the login's own shell.

use super::*;
use crate::actions::context::not_utf8;

pub struct Plugin;

impl ActionPlugin for Plugin {
    fn spec(&self) -> ActionSpec {
        ActionSpec {
            free_form: Some("cmd"),
            is_command: true,
            ignores_unknown: true,
            ..ActionSpec::action("raw", &["cmd", "executable"])
        }
    }

    fn prepare<'a>(&self, cx: &'a TaskContext, args: Map) -> PrepareResult<'a> {
        Prepared::steps(raw(cx, args))
    }
}

async fn raw(cx: &TaskContext<'_>, mut args: Map) -> ActionResult {
    let line = args.take_text("cmd").filter(|line| !line.trim().is_empty());
    let line = line.ok_or_else(|| TaskError::new("raw: give a command"))?;
    if wexec_vars::raw_bytes::are_in(&line) {
        return Err(not_utf8("raw", "cmd"));
    }
    let shell = args.take_text("executable").filter(|path| !path.is_empty());
    if cx.is_check()? {
        return Ok(TaskResult::unchanged().with("skipped", true));
    }

    if !cx.task().scope.environment.is_empty() {
        let warning = "raw does not use `environment`; set the variables in its command";
        cx.reporter().warn(warning);
    }
    let (host, limits) = (cx.target()?, cx.limits()?);
    // A command line may do anything, so it takes the same slot as `shell`.
    let _slot = cx.slot(true).await?;
    let report = host.raw(&line, shell.as_deref(), &limits, cx.event_sink());
    let mut result = TaskResult::from(report.await?);
    let use_tty = cx.target_variables().setting("ansible_ssh_use_tty")?;
    let use_tty = use_tty.and_then(|it| it.to_bool());
    if host.is_remote() && use_tty.unwrap_or(cx.settings().config.use_tty) {
        as_from_terminal(&mut result);
    }
    Ok(result)
}

/// Moves all output to `stdout`, where playbooks look for it since Ansible gives the line a
/// terminal.
fn as_from_terminal(result: &mut TaskResult) {
    let mut all = String::new();
    for (stream, lines) in STREAMS {
        let Some(text) = result.data.get(stream).and_then(Value::as_str) else {
            return;
        };
        all += &text.replace('\n', "\r\n");
        result.data.shift_remove(lines);
    }
    result.set("stdout", all);
    result.set("stderr", "");
    result.is_cut = [result.is_cut.contains(&true), false];
    result.split_lines();
}
