//! Finding a program, starting it and waiting for it. Every program of a call starts in `spawn`.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::Access;
use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags, Signal, kill_process_group, pidfd_open};
use wexec_manifest::raw_bytes;
use wexec_wire::{Limits, Stream};

use super::Local;
use super::capture::Capture;
use crate::bindings::process::Output;
use crate::bindings::{ErrorKind, HostError, Result};
use crate::call::{Activity, Control, TICK};
use crate::targets::{DEFAULT_PATH, Program, Search, Spawner, require_folder};

const SBIN_PATH: &str = "/usr/local/sbin:/usr/sbin:/sbin";
/// The time between asking a program to end and killing it.
const TIME_TO_END: Duration = Duration::from_secs(1);
/// After a program exits, its children's output is awaited until they are silent for this long.
const SILENCE_AFTER_EXIT: Duration = Duration::from_secs(1);
/// The longest wait for that silence. A daemon that never falls silent would otherwise hold the
/// task for ever, as it does in Ansible.
const MAX_OUTPUT_AFTER_EXIT: Duration = Duration::from_secs(30);

/// The time between looks for an exit, which kernels before 5.3 cannot signal through `poll`.
const EXIT_INTERVAL: Duration = Duration::from_millis(2);

static HAS_TERMINAL: LazyLock<bool> = LazyLock::new(|| File::open("/dev/tty").is_ok());

impl Spawner for Local {
    fn which(&self, program: &str, search: &Search) -> Option<PathBuf> {
        locate(program.as_ref(), search).filter(|path| is_executable(path))
    }

    fn run(&self, program: Program, on_start: &dyn Fn(Option<u32>)) -> Result<Output> {
        let child = spawn(&program)?;
        on_start(Some(child.id()));
        wait(child, &program)
    }
}

/// Returns the file that a program's name means. The variables that a module sets have no say.
fn locate(program: &OsStr, search: &Search) -> Option<PathBuf> {
    if program.as_bytes().contains(&b'/') {
        if search.starts_from_cwd {
            return Some(program.into());
        }
        return std::path::absolute(program).ok();
    }
    let path = search.environment.get("PATH");
    let folders = path.as_deref().unwrap_or(DEFAULT_PATH).split(':');
    (folders.chain(SBIN_PATH.split(':')))
        .filter_map(|folder| std::path::absolute(Path::new(folder).join(program)).ok())
        .find(|candidate| is_executable(candidate))
}

fn is_executable(path: &Path) -> bool {
    rustix::fs::access(path, Access::EXEC_OK).is_ok() && path.is_file()
}

fn spawn(program: &Program) -> Result<Child> {
    let (name, args) = program.argv.split_first().ok_or(Errno::NOENT)?;
    let mut command = Command::new(locate(name, &program.search).ok_or(Errno::NOENT)?);
    command.arg0(name).args(args);
    for (name, value) in &program.search.environment.task {
        command.env(name, OsStr::from_bytes(&raw_bytes::encode(value)));
    }
    command.envs(program.env.iter().map(|(name, value)| (name, value)));
    if let Some(cwd) = program.cwd {
        require_folder(cwd, Ok(cwd.to_owned()))?;
        command.current_dir(cwd);
    }
    command.stdin(match program.stdin {
        [] => Stdio::null(),
        _ => Stdio::piped(),
    });
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    Ok(detach(&mut command).spawn()?)
}

/// Gives a program a group of its own, which lets us end all that it starts and keeps Ctrl-C from
/// it.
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
fn wait(mut child: Child, program: &Program) -> Result<Output> {
    let Program { control, live, .. } = *program;
    let before = control.enter(Activity::Program);
    let capture = |pipe: Option<OwnedFd>, stream| Capture::new(pipe, stream, control, live);
    let mut pipes = Pipes {
        stdin: child.stdin.take().map(OwnedFd::from),
        input: program.stdin,
        outputs: [
            capture(child.stdout.take().map(OwnedFd::from), Stream::Stdout),
            capture(child.stderr.take().map(OwnedFd::from), Stream::Stderr),
        ],
    };
    let status = supervise(&mut child, &mut pipes, program.time_limit, control)
        .and_then(|status| await_late_output(&mut pipes, control).map(|()| status));
    if status.is_err() {
        end(child);
    }
    control.enter(before);
    let status = status?;

    let [(stdout, stdout_cut), (stderr, stderr_cut)] = pipes.outputs.map(|mut output| {
        // All that the program itself wrote is in the pipe, however busy the machine was.
        output.read_available();
        if let Some(pipe) = output.pipe.take() {
            discard_until_closed(pipe);
        }
        output.finish()
    });
    Ok(Output {
        status: (status.code()).unwrap_or_else(|| -status.signal().unwrap_or(0)),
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

    let exit = pidfd_open(Pid::from_child(child), PidfdFlags::empty()).ok();
    let pause = if exit.is_some() { TICK } else { EXIT_INTERVAL };
    if let Some(stdin) = &pipes.stdin {
        rustix::io::ioctl_fionbio(stdin, true)?;
    }
    loop {
        pipes.pump(exit.as_ref(), pause)?;
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        control.let_programs_proceed()?;
        if let Some(limit) = limit.filter(|limit| started.elapsed() > *limit) {
            let what = Limits::broken("host_call", &format!("it did not finish in {limit:?}"));
            return Err(HostError::new(ErrorKind::TimedOut, what));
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
        control.let_programs_proceed()?;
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

/// Has `cat` hold a pipe for as long as a daemon does, since one that writes to a closed pipe is
/// killed.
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
        let pipes = self.outputs.iter().flat_map(|output| &output.pipe);
        let readable = pipes.chain(exit);
        let mut watched: Vec<_> = readable
            .map(|fd| (fd, PollFlags::IN))
            .chain(self.stdin.iter().map(|fd| (fd, PollFlags::OUT)))
            .map(|(fd, flags)| PollFd::from_borrowed_fd(fd.as_fd(), flags))
            .collect();
        let ready = match poll(&mut watched, pause.try_into().ok().as_ref()) {
            Err(Errno::INTR) => return Ok(false),
            other => other?,
        };
        let are_ready: Vec<_> = watched.iter().map(|fd| !fd.revents().is_empty()).collect();
        let open = self.outputs.iter_mut().filter(|it| it.pipe.is_some());
        for (output, is_ready) in open.zip(are_ready) {
            if is_ready {
                output.read();
            } else if ready == 0 {
                output.show_partial_line();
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
