//! Running a lookup's command or a user's script on the controller, so that it can be interrupted.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Output, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::process::{self, Pid, Signal};

use crate::interrupt::{self, INTERVAL};

const MAX_OUTPUT: usize = 256 << 20;
/// How long a program has between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_secs(1);

/// Works as [`Command::output`], but captures standard error only if the command asks for that. An
/// interrupt, the timeout or too much output ends the program and all that it started.
pub fn output(command: &mut Command, timeout: Option<Duration>) -> io::Result<Output> {
    // Only the terminal's own process group may ask for a passphrase there.
    let has_own_group = File::open("/dev/tty").is_err();
    if has_own_group {
        command.process_group(0);
    }
    let deadline = timeout.map(|timeout| Instant::now() + timeout);
    let output = interrupt::with_cleanup(|| {
        interrupt::check()?;
        let mut child = command.stdout(Stdio::piped()).spawn()?;
        collect(&mut child, deadline).inspect_err(|_| end(&mut child, has_own_group))
    })?;
    // Ctrl-C may have reached the program first, and that must not pass for its own failure.
    if !has_own_group && output.status.code().is_none_or(|code| code == 130) {
        sleep(4 * INTERVAL);
    }
    interrupt::check().map(|()| output)
}

fn collect(child: &mut Child, deadline: Option<Instant>) -> io::Result<Output> {
    let proceed = || {
        if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            return Err(io::ErrorKind::TimedOut.into());
        }
        interrupt::check()
    };
    let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
    let pipes = [
        (child.stdout.take().map(OwnedFd::from), &mut stdout),
        (child.stderr.take().map(OwnedFd::from), &mut stderr),
    ];
    let pipes = (pipes.into_iter()).filter_map(|(pipe, bytes)| Some((File::from(pipe?), bytes)));
    let mut pipes = Vec::from_iter(pipes);
    let interval = Timespec::try_from(INTERVAL).expect("it is short");
    let mut buffer = vec![0; 64 << 10];
    let mut has_output = true;
    while !pipes.is_empty() {
        proceed()?;
        // A daemon that it started, such as `ssh -f`, may keep standard error open for ever.
        let is_over = !has_output && child.try_wait()?.is_some();
        let watched = (pipes.iter()).map(|(pipe, _)| PollFd::new(pipe, PollFlags::IN));
        let mut watched = Vec::from_iter(watched);
        match poll(&mut watched, Some(&interval)) {
            Ok(_) | Err(Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
        let Some(ready) = watched.iter().position(|pipe| !pipe.revents().is_empty()) else {
            if is_over {
                break;
            }
            continue;
        };
        let (pipe, bytes) = &mut pipes[ready];
        match pipe.read(&mut buffer)? {
            0 => {
                has_output &= ready != 0;
                pipes.remove(ready);
            }
            length if bytes.len() + length > MAX_OUTPUT => {
                let why = format!("it printed more than {} MiB", MAX_OUTPUT >> 20);
                return Err(io::Error::other(why));
            }
            length => bytes.extend_from_slice(&buffer[..length]),
        }
    }
    // A program that has closed its output is nearly always about to exit.
    let mut pause = Duration::from_micros(20);
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(Output {
                status,
                stdout,
                stderr,
            });
        }
        proceed()?;
        sleep(pause);
        pause = INTERVAL.min(2 * pause);
    }
}

fn end(child: &mut Child, has_own_group: bool) {
    let leader = Pid::from_child(child);
    let members = if has_own_group {
        Vec::new()
    } else {
        family(leader)
    };
    // A signal fails only for what has ended already.
    let send = |signal| {
        if has_own_group {
            let _ = process::kill_process_group(leader, signal);
        }
        for member in &members {
            let _ = process::kill_process(*member, signal);
        }
    };
    let is_any_left = || {
        has_own_group && process::test_kill_process_group(leader).is_ok()
            || (members.iter()).any(|member| process::test_kill_process(*member).is_ok())
    };
    send(Signal::TERM);
    let deadline = Instant::now() + GRACE;
    while Instant::now() < deadline {
        if !matches!(child.try_wait(), Ok(None)) && !is_any_left() {
            return;
        }
        sleep(Duration::from_millis(5));
    }
    send(Signal::KILL);
    // A program that runs as another user may not be killed, so it is not waited for.
    if child.kill().is_ok() {
        let _ = child.wait();
    }
}

/// Kills a process that is not this one's child, and all that it has started.
pub fn kill_with_descendants(pid: i32) {
    for member in Pid::from_raw(pid).into_iter().flat_map(family) {
        // This fails only for what has ended already.
        let _ = process::kill_process(member, Signal::KILL);
    }
}

/// Returns the process and, where /proc tells of them, its descendants.
fn family(first: Pid) -> Vec<Pid> {
    let pid = |text: &str| Pid::from_raw(text.parse().ok()?);
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let with_parents = Vec::from_iter(entries.filter_map(|entry| {
        let own = pid(entry.file_name().to_str()?)?;
        let stat = fs::read_to_string(entry.path().join("stat")).ok()?;
        Some((own, pid(stat.rsplit_once(") ")?.1.split(' ').nth(1)?)?))
    }));
    let mut family = vec![first];
    let mut next = 0;
    while let Some(member) = family.get(next).copied() {
        let children = with_parents.iter().filter(|(_, parent)| *parent == member);
        family.extend(children.map(|(own, _)| *own));
        next += 1;
    }
    family
}
