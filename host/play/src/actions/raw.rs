//! `raw`: a line for the login's own shell.

use wexec_vars::{Map, Value};

use super::{Answer, Builtin, Job, Perform, Take};
use crate::Event;
use crate::reply::{Fault, Reply, STREAMS};

pub static RAW: Builtin = Builtin {
    free_form: Some("cmd"),
    ..Builtin::new(
        "raw",
        &["cmd", "executable"],
        Perform::Later(|job, args| Box::pin(raw(job, args))),
    )
};

async fn raw(job: &Job<'_>, mut args: Map) -> Answer {
    let line = args.take_text("cmd").filter(|line| !line.trim().is_empty());
    let line = line.ok_or_else(|| Fault::new("raw: give a command"))?;
    if wexec_vars::raw_bytes::are_in(&line) {
        return Err(super::module_json::not_utf8("raw", "cmd"));
    }
    let shell = args.take_text("executable").filter(|path| !path.is_empty());
    if job.is_check()? {
        return Ok(Reply::unchanged().with("skipped", true));
    }
    let engine = job.engine;
    if !job.task.scope.environment.is_empty() {
        let warning = "raw does not use `environment`; set the variables in its command";
        engine.tell(Event::Warning(warning.into()));
    }
    let (host, limits) = (job.target()?, job.limits()?);
    // It waits its turn as `shell` would.
    let like = engine
        .client
        .module("ansible.builtin.shell")
        .map_err(Fault::lacking)?;
    let like = like.call(
        [("cmd".to_owned(), line.as_str().into())]
            .into_iter()
            .collect(),
    );
    let like = like.map_err(Fault::new)?;
    let _slot = engine
        .unless_stopped(engine.slots.call(like.may_disrupt()))
        .await?;
    let report = host.raw(&line, shell.as_deref(), &limits, job.teller());
    let mut reply = Reply::from(report.await?);
    let use_tty = (job.delegate.unwrap_or(job.variables)).setting("ansible_ssh_use_tty")?;
    let use_tty = use_tty.and_then(|it| it.to_bool());
    if host.is_remote() && use_tty.unwrap_or(engine.world.settings.config.use_tty) {
        as_from_terminal(&mut reply);
    }
    Ok(reply)
}

/// Ansible gives the line a terminal, so playbooks look for all of its output in `stdout`.
fn as_from_terminal(reply: &mut Reply) {
    let mut all = String::new();
    for (stream, lines) in STREAMS {
        let Some(text) = reply.result.get(stream).and_then(Value::as_str) else {
            return;
        };
        all += &text.replace('\n', "\r\n");
        reply.result.shift_remove(lines);
    }
    reply.set("stdout", all);
    reply.set("stderr", "");
    reply.split_lines();
}
