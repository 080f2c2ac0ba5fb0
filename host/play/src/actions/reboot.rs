//! `reboot`: restarts a host, and waits until it answers with another boot id.

use std::time::{Duration, Instant};

use wexec_vars::Map;

use super::job::TaskContext;
use super::reconnect::{RetryPolicy, builtin_call, failure_text, keep_trying, sleep, take_time};
use super::{ActionResult, Builtin, Perform, Take};
use crate::model::{TaskError, TaskErrorKind, TaskResult};
use crate::report::Status;

const SEARCH_PATHS: [&str; 5] = ["/sbin", "/bin", "/usr/sbin", "/usr/bin", "/usr/local/sbin"];
const BOOT_ID: &str = "cat /proc/sys/kernel/random/boot_id";
/// A machine that goes down at once may never answer the command.
const MAX_COMMAND_TIME: Duration = Duration::from_secs(60);

pub static REBOOT: Builtin = Builtin::new(
    "reboot",
    &[
        "boot_time_command",
        "connect_timeout",
        "msg",
        "post_reboot_delay",
        "pre_reboot_delay",
        "reboot_command",
        "reboot_timeout",
        "search_paths",
        "test_command",
    ],
    Perform::Later(|cx, args| Box::pin(reboot(cx, args))),
);

async fn reboot(cx: &TaskContext<'_>, mut args: Map) -> ActionResult {
    let shell = |line: String| builtin_call(cx, "shell", Map::from([("cmd".into(), line.into())]));
    let read_id = shell(
        args.take_text("boot_time_command")
            .unwrap_or(BOOT_ID.into()),
    )?;
    let test = shell(args.take_text("test_command").unwrap_or("whoami".into()))?;
    let restart = shell(command(&mut args)?)?;
    let settling = take_time(&mut args, "post_reboot_delay", 0)?;
    let policy = RetryPolicy {
        total: take_time(&mut args, "reboot_timeout", 600)?,
        attempt: take_time(&mut args, "connect_timeout", 10)?,
        pause: Duration::from_secs(1),
    };
    let host = cx.target()?;
    if !host.is_remote() {
        return Err(TaskError::new(
            "reboot: without SSH this would restart the controller",
        ));
    }
    let done = |result: TaskResult, rebooted: bool, elapsed: Duration| {
        let result = result.with("changed", rebooted).with("rebooted", rebooted);
        Ok(result.with("elapsed", elapsed.as_secs() as usize))
    };
    if cx.is_check()? {
        return done(TaskResult::default(), true, Duration::ZERO);
    }

    let before = cx.send(&read_id).await?;
    if before.status() == Status::Failed || id(&before).is_empty() {
        let why = format!(
            "boot_time_command gave no boot id: {}",
            failure_text(&before)
        );
        return done(TaskResult::failed(why), false, Duration::ZERO);
    }
    let start = Instant::now();
    match tokio::time::timeout(MAX_COMMAND_TIME, cx.send(&restart)).await {
        Ok(Ok(result)) if is_refusal(&result) => {
            let why = format!("the reboot command failed: {}", failure_text(&result));
            return done(TaskResult::failed(why), false, start.elapsed());
        }
        Ok(Err(error)) if error.kind != TaskErrorKind::OutcomeUnknown => return Err(error),
        _ => host.disconnect(),
    }
    sleep(cx, settling).await?;

    let is_new = |result: &TaskResult| match id(result) {
        now if now.is_empty() || now == id(&before) => Err("the boot id has not changed".into()),
        _ => Ok(()),
    };
    let result = match keep_trying(cx, &read_id, policy, is_new).await? {
        Err(why) => TaskResult::failed(format!("timed out waiting for the reboot: {why}")),
        Ok(()) => match keep_trying(cx, &test, policy, |_| Ok(())).await? {
            Err(why) => TaskResult::failed(format!("timed out waiting for test_command: {why}")),
            Ok(()) => TaskResult::default(),
        },
    };
    done(result, true, start.elapsed())
}

fn id(result: &TaskResult) -> String {
    let stdout = result.data.get("stdout");
    stdout.map(ToString::to_string).unwrap_or_default()
}

/// A command that a signal ended may be the shutdown's own victim.
fn is_refusal(result: &TaskResult) -> bool {
    let code = result
        .data
        .get("rc")
        .and_then(|rc| rc.to_string().parse::<i32>().ok());
    result.status() == Status::Failed && code.is_none_or(|code| (1..=128).contains(&code))
}

/// A shell line that becomes the first of the programs that is in the search paths.
fn command(args: &mut Map) -> Result<String, TaskError> {
    let quote = |text: &str| {
        shlex::try_quote(text)
            .map(String::from)
            .map_err(TaskError::new)
    };
    let minutes = take_time(args, "pre_reboot_delay", 0)?.as_secs() / 60;
    let message = args
        .take_text("msg")
        .unwrap_or("Reboot initiated by wexec".into());
    // A leading space keeps the message from being an option.
    let space = if message.starts_with('-') { " " } else { "" };
    let usual = format!("-r {minutes} {}", quote(&format!("{space}{message}"))?);
    let own = args.take_text("reboot_command").unwrap_or_default();
    let programs = match own.trim() {
        "" if minutes > 0 => vec![("shutdown", &*usual)],
        "" => vec![("shutdown", &*usual), ("reboot", "")],
        own => vec![own.split_once(char::is_whitespace).unwrap_or((own, ""))],
    };
    let folders = match args.get("search_paths") {
        None | Some(wexec_vars::Value::Null) => SEARCH_PATHS.map(String::from).into(),
        Some(_) => args.take_texts("search_paths"),
    };
    let mut script = String::new();
    for (program, words) in &programs {
        let paths = if program.starts_with('/') {
            vec![program.to_string()]
        } else {
            Vec::from_iter(folders.iter().map(|folder| format!("{folder}/{program}")))
        };
        for path in paths {
            let path = quote(&path)?;
            script += &format!("if [ -x {path} ]; then\n{path} {words}\nexit\nfi\n");
        }
    }
    let missing = format!(
        "there is no {} in search_paths: {}",
        programs[0].0,
        folders.join(", ")
    );
    Ok(format!(
        "{script}printf %s {} >&2; exit 127",
        quote(&missing)?
    ))
}
