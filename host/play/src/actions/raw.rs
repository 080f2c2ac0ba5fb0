//! `raw`: a line for the login's own shell.

use wexec_vars::{Map, Value};

use super::job::TaskContext;
use super::module_json::not_utf8;
use super::{ActionResult, Builtin, Perform, Take};
use crate::model::{STREAMS, TaskError, TaskResult};
use crate::report::Event;

pub static RAW: Builtin = Builtin {
    free_form: Some("cmd"),
    ..Builtin::new(
        "raw",
        &["cmd", "executable"],
        Perform::Later(|cx, args| Box::pin(raw(cx, args))),
    )
};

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
    let engine = cx.engine;
    if !cx.task.scope.environment.is_empty() {
        let warning = "raw does not use `environment`; set the variables in its command";
        engine.emit(Event::Warning(warning.into()));
    }
    let (host, limits) = (cx.target()?, cx.limits()?);
    // It waits its turn as `shell` would.
    let like = engine
        .client
        .module("ansible.builtin.shell")
        .map_err(TaskError::unsupported)?;
    let like = like.call(
        [("cmd".to_owned(), line.as_str().into())]
            .into_iter()
            .collect(),
    );
    let like = like.map_err(TaskError::new)?;
    let _slot = engine
        .unless_stopped(engine.slots.call(like.may_disrupt()))
        .await?;
    let report = host.raw(&line, shell.as_deref(), &limits, cx.event_sink());
    let mut result = TaskResult::from(report.await?);
    let use_tty = (cx.delegate.unwrap_or(cx.variables)).setting("ansible_ssh_use_tty")?;
    let use_tty = use_tty.and_then(|it| it.to_bool());
    if host.is_remote() && use_tty.unwrap_or(engine.state.settings.config.use_tty) {
        as_from_terminal(&mut result);
    }
    Ok(result)
}

/// Ansible gives the line a terminal, so playbooks look for all of its output in `stdout`.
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
    result.split_lines();
}
