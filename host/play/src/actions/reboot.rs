//! `reboot`: restarts a host, and waits until it answers with another boot id.

use std::time::{Duration, Instant};

use wexec_vars::Map;

use super::reconnect::{Patience, builtin_call, complaint, keep_trying, sleep, take_time};
use super::{Answer, Builtin, Job, Perform, Take};
use crate::Status;
use crate::reply::{Fault, FaultKind, Reply};

const SEARCH_PATHS: [&str; 5] = ["/sbin", "/bin", "/usr/sbin", "/usr/bin", "/usr/local/sbin"];
const BOOT_ID: &str = "cat /proc/sys/kernel/random/boot_id";
/// A machine that goes down at once may never answer the command.
const LONGEST_COMMAND: Duration = Duration::from_secs(60);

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
    Perform::Later(|job, args| Box::pin(reboot(job, args))),
);

async fn reboot(job: &Job<'_>, mut args: Map) -> Answer {
    let shell = |line: String| builtin_call(job, "shell", Map::from([("cmd".into(), line.into())]));
    let read_id = shell(
        args.take_text("boot_time_command")
            .unwrap_or(BOOT_ID.into()),
    )?;
    let test = shell(args.take_text("test_command").unwrap_or("whoami".into()))?;
    let restart = shell(command(&mut args)?)?;
    let settling = take_time(&mut args, "post_reboot_delay", 0)?;
    let patience = Patience {
        total: take_time(&mut args, "reboot_timeout", 600)?,
        attempt: take_time(&mut args, "connect_timeout", 10)?,
        pause: Duration::from_secs(1),
    };
    let host = job.target()?;
    if !host.is_remote() {
        return Err(Fault::new(
            "reboot: without SSH this would restart the controller",
        ));
    }
    let done = |reply: Reply, rebooted: bool, elapsed: Duration| {
        let reply = reply.with("changed", rebooted).with("rebooted", rebooted);
        Ok(reply.with("elapsed", elapsed.as_secs() as usize))
    };
    if job.is_check()? {
        return done(Reply::default(), true, Duration::ZERO);
    }

    let before = job.send(&read_id).await?;
    if before.status() == Status::Failed || id(&before).is_empty() {
        let why = format!("boot_time_command gave no boot id: {}", complaint(&before));
        return done(Reply::failed(why), false, Duration::ZERO);
    }
    let start = Instant::now();
    match tokio::time::timeout(LONGEST_COMMAND, job.send(&restart)).await {
        Ok(Ok(reply)) if is_refusal(&reply) => {
            let why = format!("the reboot command failed: {}", complaint(&reply));
            return done(Reply::failed(why), false, start.elapsed());
        }
        Ok(Err(fault)) if fault.kind != FaultKind::OutcomeUnknown => return Err(fault),
        _ => host.disconnect(),
    }
    sleep(job, settling).await?;

    let is_new = |reply: &Reply| match id(reply) {
        now if now.is_empty() || now == id(&before) => Err("the boot id has not changed".into()),
        _ => Ok(()),
    };
    let reply = match keep_trying(job, &read_id, patience, is_new).await? {
        Err(why) => Reply::failed(format!("timed out waiting for the reboot: {why}")),
        Ok(()) => match keep_trying(job, &test, patience, |_| Ok(())).await? {
            Err(why) => Reply::failed(format!("timed out waiting for test_command: {why}")),
            Ok(()) => Reply::default(),
        },
    };
    done(reply, true, start.elapsed())
}

fn id(reply: &Reply) -> String {
    let stdout = reply.result.get("stdout");
    stdout.map(ToString::to_string).unwrap_or_default()
}

/// A command that a signal ended may be the shutdown's own victim.
fn is_refusal(reply: &Reply) -> bool {
    let code = reply
        .result
        .get("rc")
        .and_then(|rc| rc.to_string().parse::<i32>().ok());
    reply.status() == Status::Failed && code.is_none_or(|code| (1..=128).contains(&code))
}

/// A shell line that becomes the first of the programs that is in the search paths.
fn command(args: &mut Map) -> Result<String, Fault> {
    let quote = |text: &str| shlex::try_quote(text).map(String::from).map_err(Fault::new);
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
