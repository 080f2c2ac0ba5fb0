//! Lookups that run a command on the controller.

use std::process::{Command, Stdio};

use super::{each_text, terms};
use crate::Value;
use crate::template::{Args, Context, Error, Result, ops};

pub fn pipe(cx: &mut Context, args: Args) -> Result<Vec<Value>> {
    each_text(&terms(args, [])?.0, |line| {
        Ok(output(cx, line)?.trim_end().into())
    })
}

pub fn lines(cx: &mut Context, args: Args) -> Result<Vec<Value>> {
    let mut lines = Vec::new();
    for term in terms(args, [])?.0 {
        lines.extend(output(cx, &ops::text(&term)?)?.lines().map(Value::from));
    }
    Ok(lines)
}

fn output(cx: &mut Context, line: &str) -> Result<String> {
    if !cx.templar().may_start_programs() {
        return Err(Error::new("a syntax check starts no program"));
    }
    let folder = cx
        .variable("playbook_dir")
        .map_or(".".to_owned(), |folder| folder.to_string());
    let ran = Command::new("/bin/sh")
        .args(["-c", line])
        .current_dir(folder)
        .stdin(Stdio::null())
        .output();
    let ran = ran.map_err(|error| Error::new(format!("cannot start the shell: {error}")))?;
    if !ran.status.success() {
        let said = String::from_utf8_lossy(&ran.stderr);
        return Err(Error::new(format!(
            "the command ended with {}: {}",
            ran.status,
            said.trim()
        )));
    }
    Ok(String::from_utf8_lossy(&ran.stdout).into_owned())
}
