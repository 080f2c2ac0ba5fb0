//! Starting a program and waiting for it.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags, Signal, kill_process_group, pidfd_open};
use wexec_wire::{Limits, Stream};

use super::capture::Capture;
use crate::bindings::process::Output;
use crate::bindings::types::ErrorKind;
use crate::control::Activity;
use crate::fault::{Fault, Result};
use crate::watchdog::TICK;
use crate::{Control, Controller};

/// Between asking a program to end and killing it.
const TIME_TO_END: Duration = Duration::from_secs(1);
/// After a program exits, its children's output is awaited until they are silent for this long.
const SILENCE_AFTER_EXIT: Duration = Duration::from_secs(1);
/// A daemon that never falls silent would otherwise hold the task for ever, as it does in Ansible.
const MAX_OUTPUT_AFTER_EXIT: Duration = Duration::from_secs(30);

static HAS_TERMINAL: LazyLock<bool> = LazyLock::new(|| File::open("/dev/tty").is_ok());

pub fn spawn(mut command: Command, has_input: bool) -> io::Result<Child> {
    let stdin = if has_input {
        Stdio::piped()
    } else {
        Stdio::null()
    };
    command
        .stdin(stdin)
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    detach(&mut command).spawn()
}

/// A group of its own lets us end all that a program starts, and keeps Ctrl-C from it.
fn detach(command: &mut Command) -> &mut Command {
    if !*HAS_TERMINAL {
        return command.process_group(0);
    }
    // A background group that prompts on the terminal would be suspended for ever. Leaving the
    // session needs a full fork, which is slower, so it is done only here.
    // SAFETY: `setsid` is async-signal-safe.
    unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) }
}

/// Returns soon after the program itself exits, though a daemon may hold its output open.
pub fn wait(
    mut child: Child,
    input: &[u8],
    limit: Option<Duration>,
    control: &Control,
    live: Option<&dyn Controller>,
) -> Result<Output> {
    let before = control.enter(Activity::Program);
    let capture = |pipe: Option<OwnedFd>, stream| Capture::new(pipe, stream, control, live);
    let mut pipes = Pipes {
        stdin: child.stdin.take().map(OwnedFd::from),
        input,
        outputs: [
            capture(child.stdout.take().map(OwnedFd::from), Stream::Stdout),
            capture(child.stderr.take().map(OwnedFd::from), Stream::Stderr),
        ],
    };
    let status = supervise(&mut child, &mut pipes, limit, control)
        .and_then(|status| await_late_output(&mut pipes, control).map(|()| status));
    if status.is_err() {
        end(child);
    }
    control.enter(before);
    let status = status?;

    let [(stdout, stdout_cut), (stderr, stderr_cut)] = pipes.outputs.map(|mut output| {
        // All that the program itself wrote is in the pipe, however busy the machine was.
        output.read_available();
        output
            .pipe
            .take()
            .into_iter()
            .for_each(discard_until_closed);
        output.finish()
    });
    Ok(Output {
        status: status
            .code()
            .unwrap_or_else(|| -status.signal().unwrap_or(0)),
        stdout,
        stderr,
        cut: stdout_cut || stderr_cut,
    })
}

fn supervise(
    child: &mut Child,
    pipes: &mut Pipes,
    limit: Option<Duration>,
    control: &Control,
) -> Result<ExitStatus> {
    let started = Instant::now();
    // Kernels before 5.3 cannot signal an exit through `poll`, so we look often.
    let exit = pidfd_open(Pid::from_child(child), PidfdFlags::empty()).ok();
    let pause = if exit.is_some() {
        TICK
    } else {
        Duration::from_millis(2)
    };
    if let Some(stdin) = &pipes.stdin {
        rustix::io::ioctl_fionbio(stdin, true)?;
    }
    loop {
        pipes.pump(exit.as_ref(), pause)?;
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        if control.must_end_programs() {
            control.proceed()?;
        }
        if let Some(limit) = limit.filter(|limit| started.elapsed() > *limit) {
            let what = Limits::broken("host_call", &format!("it did not finish in {limit:?}"));
            return Err(Fault::new(ErrorKind::TimedOut, what));
        }
    }
}

fn await_late_output(pipes: &mut Pipes, control: &Control) -> Result<()> {
    pipes.stdin = None;
    let exited = Instant::now();
    let mut heard = exited;
    while pipes.outputs.iter().any(|output| output.pipe.is_some())
        && heard.elapsed() < SILENCE_AFTER_EXIT
    {
        if control.must_end_programs() {
            control.proceed()?;
        }
        if exited.elapsed() > MAX_OUTPUT_AFTER_EXIT {
            control.record.lock().warnings.push(format!(
                "a process that the program left behind was still printing after {MAX_OUTPUT_AFTER_EXIT:?}, and the rest of its output is not kept; redirect that output, or wait for the process"
            ));
            break;
        }
        if pipes.pump(None, TICK)? {
            heard = Instant::now();
        }
    }
    Ok(())
}

/// Ends the program's whole group.
fn end(mut child: Child) {
    let group = Pid::from_child(&child);
    let asked = Instant::now();
    let _ = kill_process_group(group, Signal::TERM);
    while asked.elapsed() < TIME_TO_END {
        let _ = child.try_wait();
        if rustix::process::test_kill_process_group(group).is_err() {
            return;
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    let _ = kill_process_group(group, Signal::KILL);
    reap_later(child);
}

/// A daemon that writes to a closed pipe is killed, so `cat` holds it for as long as the daemon does.
fn discard_until_closed(pipe: OwnedFd) {
    let mut cat = Command::new("cat");
    cat.stdin(pipe)
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .current_dir("/");
    if let Ok(child) = detach(&mut cat).spawn() {
        reap_later(child);
    }
}

fn reap_later(mut child: Child) {
    drop(std::thread::Builder::new().spawn(move || child.wait()));
}

struct Pipes<'a> {
    stdin: Option<OwnedFd>,
    input: &'a [u8],
    outputs: [Capture<'a>; 2],
}

impl Pipes<'_> {
    /// Waits up to `pause` for a pipe or for `exit`, and moves what can be moved. Says whether
    /// anything was ready.
    fn pump(&mut self, exit: Option<&OwnedFd>, pause: Duration) -> io::Result<bool> {
        let readable = self
            .outputs
            .iter()
            .filter_map(|output| output.pipe.as_ref())
            .chain(exit);
        let mut watched: Vec<_> = readable
            .map(|fd| (fd, PollFlags::IN))
            .chain(self.stdin.iter().map(|fd| (fd, PollFlags::OUT)))
            .map(|(fd, flags)| PollFd::from_borrowed_fd(fd.as_fd(), flags))
            .collect();
        let ready = match poll(&mut watched, pause.try_into().ok().as_ref()) {
            Err(Errno::INTR) => return Ok(false),
            other => other?,
        };
        let hung_up_or_full: Vec<_> = watched.iter().map(|fd| !fd.revents().is_empty()).collect();
        let open = self
            .outputs
            .iter_mut()
            .filter(|output| output.pipe.is_some());
        for (output, is_ready) in open.zip(hung_up_or_full) {
            match is_ready {
                true => output.read(),
                false if ready == 0 => output.show_partial_line(),
                false => {}
            }
        }
        if let Some(stdin) = &self.stdin {
            match rustix::io::write(stdin, self.input) {
                Ok(written) => self.input = &self.input[written..],
                Err(Errno::AGAIN | Errno::INTR) => {}
                // A program need not read its input.
                Err(_) => self.input = &[],
            }
            self.stdin.take_if(|_| self.input.is_empty());
        }
        Ok(ready > 0)
    }
}
