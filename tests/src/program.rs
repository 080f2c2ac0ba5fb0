//! Running programs in a lab: to the end, in the background, or on a terminal.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, mpsc};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use rustix::process::{Pid, Signal};
use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};
use rustix::termios::{Winsize, tcsetwinsize};

use crate::{Lab, Output, PATIENCE, holds_within};

/// A program that has not started yet.
#[must_use]
pub struct Program<'lab> {
    lab: &'lab Lab,
    command: Command,
    terminal: bool,
    timeout: Duration,
}

impl<'lab> Program<'lab> {
    pub(crate) fn new(lab: &'lab Lab, command: Command) -> Self {
        Program {
            lab,
            command,
            terminal: false,
            timeout: PATIENCE,
        }
    }

    pub fn arg(self, argument: impl AsRef<OsStr>) -> Self {
        self.args([argument])
    }

    pub fn args(mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(arguments);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn env_remove(mut self, name: &str) -> Self {
        self.command.env_remove(name);
        self
    }

    pub fn current_dir(mut self, folder: impl AsRef<Path>) -> Self {
        self.command.current_dir(folder);
        self
    }

    /// The limit of each wait for this program.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// Gives it a terminal of 100 by 40. All that it prints then counts as stdout.
    pub fn on_terminal(mut self) -> Self {
        self.terminal = true;
        self.env("TERM", "xterm-256color")
    }

    #[track_caller]
    pub fn run(self) -> Output {
        self.spawn().wait()
    }

    /// How long it takes to succeed. Unlike `run`, this does not poll.
    pub fn time(mut self) -> anyhow::Result<Duration> {
        let command = &mut self.command;
        let name = command.get_program().display().to_string();
        command
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let (began, child) = self.lab.inside(|| (Instant::now(), command.spawn()));
        let (child, (sender, ended)) = (child.context(name.clone())?, mpsc::channel());
        thread::spawn(move || sender.send((child.wait_with_output(), began.elapsed())));
        let (output, time) = ended.recv_timeout(self.timeout).context(name.clone())?;
        let output = output?;
        let said = [output.stdout, output.stderr].concat();
        let end = String::from_utf8_lossy(&said[said.len().saturating_sub(2000)..]);
        ensure!(
            output.status.success(),
            "{name} failed ({}): {end}",
            output.status
        );
        Ok(time)
    }

    pub fn spawn(self) -> Running {
        let Program {
            lab,
            mut command,
            terminal,
            timeout,
        } = self;
        let words = [command.get_program()]
            .into_iter()
            .chain(command.get_args());
        let name = words
            .map(OsStr::to_string_lossy)
            .collect::<Vec<_>>()
            .join(" ");
        let master = connect(&mut command, terminal);
        let child = lab.inside(move || command.spawn());
        Running::watch(child, master, name, timeout)
    }
}

/// Gives the command a session of its own, and pipes or a terminal. Returns the terminal's master.
fn connect(command: &mut Command, terminal: bool) -> Option<File> {
    let detach = move || {
        rustix::process::setsid()?;
        if terminal {
            rustix::process::ioctl_tiocsctty(rustix::stdio::stdin())?;
        }
        // A shell's background jobs ignore the first, and `nohup` the second.
        for signal in [libc::SIGINT, libc::SIGHUP] {
            // SAFETY: this installs no handler.
            unsafe { libc::signal(signal, libc::SIG_DFL) };
        }
        Ok(())
    };
    // SAFETY: `detach` makes only system calls.
    unsafe { command.pre_exec(detach) };
    if !terminal {
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        return None;
    }
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let master = openpt(flags).expect("a terminal is free");
    unlockpt(&master).expect("it can be unlocked");
    let size = Winsize {
        ws_row: 40,
        ws_col: 100,
        ws_xpixel: 0,
        ws_ypixel: 0,
    };
    tcsetwinsize(&master, size).expect("it can be sized");
    let slave = || ioctl_tiocgptpeer(&master, flags).expect("its other end opens");
    command.stdin(slave()).stdout(slave()).stderr(slave());
    Some(master.into())
}

/// A program in the background. Dropping it kills it.
pub struct Running {
    child: Child,
    name: String,
    timeout: Duration,
    stdin: Option<File>,
    stdout: Capture,
    stderr: Capture,
}

impl Running {
    pub(crate) fn outside(mut command: Command, name: &str) -> Running {
        connect(&mut command, false);
        Running::watch(command.spawn(), None, name.to_owned(), PATIENCE)
    }

    fn watch(
        child: std::io::Result<Child>,
        master: Option<File>,
        name: String,
        timeout: Duration,
    ) -> Running {
        let mut child = child.unwrap_or_else(|error| panic!("cannot start {name}: {error}"));
        let (stdin, stdout, stderr) = match master {
            Some(master) => {
                let screen = master.try_clone().expect("a descriptor is free");
                (master, Capture::of(screen), Capture::of(std::io::empty()))
            }
            None => (
                OwnedFd::from(child.stdin.take().expect("piped")).into(),
                Capture::of(child.stdout.take().expect("piped")),
                Capture::of(child.stderr.take().expect("piped")),
            ),
        };
        rustix::io::ioctl_fionbio(&stdin, true).expect("stdin can be made non-blocking");
        Running {
            child,
            name,
            timeout,
            stdin: Some(stdin),
            stdout,
            stderr,
        }
    }

    /// The process id as the test sees it, which is not the lab's.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, signal: Signal) {
        rustix::process::kill_process(Pid::from_child(&self.child), signal).expect("it exists");
    }

    /// Writes to its stdin, or types on its terminal.
    #[track_caller]
    pub fn send(&mut self, input: impl AsRef<[u8]>) {
        let (mut stdin, mut rest) = (self.stdin.as_ref().expect("stdin is open"), input.as_ref());
        let sent = holds_within(self.timeout, || {
            while let Ok(count @ 1..) = stdin.write(rest) {
                rest = &rest[count..];
            }
            rest.is_empty()
        });
        assert!(sent, "it does not read its input: {}", self.so_far());
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().expect("it is our child").is_none()
    }

    /// What it has printed until now.
    pub fn so_far(&mut self) -> Output {
        Output {
            command: self.name.clone(),
            status: self.child.try_wait().expect("it is our child"),
            stdout: self.stdout.text(),
            stderr: self.stderr.text(),
        }
    }

    /// Waits until stdout or stderr holds `text`.
    #[track_caller]
    pub fn wait_for(&mut self, text: &str) {
        assert!(self.prints(text), "{text:?} never came: {}", self.so_far());
    }

    pub(crate) fn prints(&mut self, text: &str) -> bool {
        self.comes_to(|output| output.stdout.contains(text) || output.stderr.contains(text))
    }

    /// Whether its output comes to satisfy `holds`, before it ends or the time is up.
    pub fn comes_to(&mut self, holds: impl Fn(&Output) -> bool) -> bool {
        holds_within(self.timeout, || self.is_silent() || holds(&self.so_far()));
        holds(&self.so_far())
    }

    fn is_silent(&self) -> bool {
        self.stdout.reader.is_finished() && self.stderr.reader.is_finished()
    }

    /// Closes a piped stdin, and waits for the end.
    #[track_caller]
    pub fn wait(mut self) -> Output {
        self.stdin = None;
        assert!(
            holds_within(self.timeout, || !self.is_running()),
            "timed out: {}",
            self.so_far()
        );
        // A daemon that it started may keep the pipes open.
        holds_within(Duration::from_secs(3), || self.is_silent());
        self.so_far()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if self.child.kill().is_ok() {
            holds_within(PATIENCE, || !self.is_running());
        }
    }
}

struct Capture {
    bytes: Arc<Mutex<Vec<u8>>>,
    reader: JoinHandle<()>,
}

impl Capture {
    fn of(mut stream: impl Read + Send + 'static) -> Capture {
        let bytes = Arc::new(Mutex::new(Vec::new()));
        let sink = Arc::clone(&bytes);
        let reader = thread::spawn(move || {
            let mut buffer = [0; 1 << 16];
            loop {
                match stream.read(&mut buffer) {
                    Ok(count @ 1..) => sink.lock().unwrap().extend(&buffer[..count]),
                    // A terminal's one descriptor is non-blocking, for the sake of `send`.
                    Err(error) if error.kind() == std::io::ErrorKind::WouldBlock => {
                        thread::sleep(Duration::from_millis(2));
                    }
                    _ => return,
                }
            }
        });
        Capture { bytes, reader }
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes.lock().unwrap()).into_owned()
    }
}
