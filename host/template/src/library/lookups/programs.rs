//! Lookups that run a command on the controller.

use std::process::{Command, Stdio};

use super::{each_text, split_lines, terms};
use crate::files::os_text;
use crate::{Args, Context, Error, Result, fail, ops};
use wexec_vars::{Value, program, raw_bytes};

pub fn pipe(cx: &mut Context, args: Args) -> Result<Vec<Value>> {
    each_text(&terms(args, [])?.0, |line| {
        let text = String::from_utf8(output(cx, line)?)
            .map_err(|_| Error::new("the command's output is not UTF-8; pipe it through base64"))?;
        Ok(text.trim_end().into())
    })
}

pub fn lines(cx: &mut Context, args: Args) -> Result<Vec<Value>> {
    let mut lines = Vec::new();
    for term in terms(args, [])?.0 {
        let output = output(cx, &ops::text(&term)?)?;
        lines.extend(split_lines(&raw_bytes::decode(&output)));
    }
    Ok(lines)
}

fn output(cx: &mut Context, line: &str) -> Result<Vec<u8>> {
    if !cx.templar().may_start_programs() {
        return fail("a syntax check starts no program");
    }
    let folder = cx
        .variable("playbook_dir")
        .map_or(".".to_owned(), |folder| folder.to_string());
    let mut command = Command::new("/bin/sh");
    command
        .arg("-c")
        .arg(os_text(line))
        .current_dir(os_text(&folder));
    let ran = program::output(command.stdin(Stdio::null()).stderr(Stdio::piped()), None)
        .map_err(|error| Error::new(format!("the command did not finish: {error}")))?;
    if !ran.status.success() {
        // Ansible does not show the command's standard error, which may hold a secret.
        let is_verbose = matches!(cx.variable("ansible_verbosity"), Some(Value::Int(1..)));
        let said = match String::from_utf8_lossy(&ran.stderr).trim() {
            "" => String::new(),
            said if is_verbose => format!(": {said}"),
            _ => "; -v shows what it said".to_owned(),
        };
        let status = ran.status;
        return fail(format!("the command ended with {status}{said}"));
    }
    Ok(ran.stdout)
}
