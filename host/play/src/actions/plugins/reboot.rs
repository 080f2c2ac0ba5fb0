//! `reboot`: restarts a host, and waits until it answers with another boot id.

use std::time::{Duration, Instant};

use super::*;
use crate::actions::retry::{RetryPolicy, failure_text, keep_trying};

pub struct Plugin;

impl ActionPlugin for Plugin {
    fn spec(&self) -> ActionSpec {
        ActionSpec {
            needs_route: true,
            ..ActionSpec::action("reboot", PARAMETERS)
        }
    }

    fn prepare<'a>(&self, cx: &'a TaskContext, args: Map) -> PrepareResult<'a> {
        Prepared::steps(reboot(cx, args))
    }
}

const PARAMETERS: &[&str] = &[
    "boot_time_command",
    "connect_timeout",
    "msg",
    "post_reboot_delay",
    "pre_reboot_delay",
    "reboot_command",
    "reboot_timeout",
    "search_paths",
    "test_command",
];
const SEARCH_PATHS: [&str; 5] = ["/sbin", "/bin", "/usr/sbin", "/usr/bin", "/usr/local/sbin"];
const BOOT_ID: &str = "cat /proc/sys/kernel/random/boot_id";
/// The time that the reboot command may take. A machine that goes down at once never answers it.
const MAX_COMMAND_TIME: Duration = Duration::from_secs(60);

async fn reboot(cx: &TaskContext<'_>, mut args: Map) -> ActionResult {
    let shell = |line: String| cx.built_in_call("shell", &Map::from([("cmd".into(), line.into())]));
    let boot_time_command = args.take_text("boot_time_command");
    let read_id = shell(boot_time_command.unwrap_or(BOOT_ID.into()))?;
    let test = shell(args.take_text("test_command").unwrap_or("whoami".into()))?;
    let restart = shell(command(&mut args)?)?;
    let settling = args.take_duration("post_reboot_delay", 0)?;
    let policy = RetryPolicy {
        total: args.take_duration("reboot_timeout", 600)?,
        attempt: args.take_duration("connect_timeout", 10)?,
        pause: Duration::from_secs(1),
    };
    let host = cx.target()?;
    if !host.is_remote() {
        fail!("reboot: without SSH this would restart the controller");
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
        let why = failure_text(&before);
        let why = format!("boot_time_command gave no boot id: {why}");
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
    cx.sleep(settling).await?;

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

/// Returns whether the reboot command has failed. A signal may come from the shutdown itself.
fn is_refusal(result: &TaskResult) -> bool {
    let code = (result.data.get("rc")).and_then(|rc| rc.to_string().parse::<i32>().ok());
    result.status() == Status::Failed && code.is_none_or(|code| (1..=128).contains(&code))
}

/// Returns a shell line that becomes the first of the programs that is in the search paths.
fn command(args: &mut Map) -> Result<String> {
    let quote =
        |text: &str| (shlex::try_quote(text).map(String::from)).map_err(TaskError::caused_by);
    let minutes = args.take_duration("pre_reboot_delay", 0)?.as_secs() / 60;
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
        None | Some(Value::Null) => SEARCH_PATHS.map(String::from).into(),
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
    let (program, folders) = (programs[0].0, folders.join(", "));
    let missing = quote(&format!("there is no {program} in search_paths: {folders}"))?;
    Ok(format!("{script}printf %s {missing} >&2; exit 127"))
}
