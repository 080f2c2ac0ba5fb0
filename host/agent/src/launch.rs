//! Starting a hop's program, with a terminal of its own if it may need one.

use std::fs::{File, OpenOptions};
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use rustix::io::ioctl_fionbio;
use rustix::pty::{OpenptFlags, openpt, ptsname, unlockpt};
use rustix::termios::{InputModes, LocalModes, tcgetattr};
use wexec_wire::{Launch, Terminal};

/// A running program, and our ends of its outputs, which never block.
pub struct Launched {
    pub child: Child,
    pub stdout: File,
    pub stderr: Option<File>,
    pub terminal: Option<Pty>,
}

/// A pseudo-terminal. Dropping it hangs up.
pub struct Pty {
    pub master: File,
    /// The program's end. Holding it keeps the master readable while the program does not.
    slave: File,
}

impl Pty {
    fn open() -> io::Result<Pty> {
        let master = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC)?;
        unlockpt(&master)?;
        let slave = OpenOptions::new()
            .read(true)
            .write(true)
            .custom_flags(libc::O_NOCTTY)
            .open(&*ptsname(&master, Vec::new())?.to_string_lossy())?;
        let master = unblocked(master)?;
        Ok(Pty { master, slave })
    }

    pub fn mode(&self) -> Mode {
        match tcgetattr(&self.master) {
            Ok(modes) if modes.local_modes.contains(LocalModes::ECHO) => Mode::Echoing,
            Ok(modes) if modes.input_modes.contains(InputModes::ICRNL) => Mode::Hidden,
            Ok(_) => Mode::Raw,
            Err(_) => Mode::Echoing,
        }
    }
}

/// What a terminal does with its input.
#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Echoing,
    /// Whatever its words, a password prompt turns echo off.
    Hidden,
    /// sudo's `use_pty` passes all on to another terminal, whose mode we cannot see.
    Raw,
}

/// Starts a program, and returns its stdin apart from the rest.
pub fn launch(launch: &Launch) -> io::Result<(File, Launched)> {
    let terminal = match (launch.terminal, &launch.password) {
        (Terminal::None, _) => None,
        // Only `requiretty` would miss it, and sudo says so itself.
        (Terminal::Controlling, None) => Pty::open().ok(),
        _ => Some(Pty::open().map_err(|error| {
            let why = wexec_sandbox::reason(&error);
            io::Error::other(format!("no terminal can be opened for it: {why}"))
        })?),
    };
    let mut command = Command::new(&launch.program);
    command.args(&launch.args);
    let (stdin, stdout): (OwnedFd, OwnedFd) = match &terminal {
        Some(Pty { slave, .. }) if launch.terminal == Terminal::OnStdin => {
            let (ours, theirs) = UnixStream::pair()?;
            command.stdin(slave.try_clone()?).stderr(slave.try_clone()?);
            command.stdout(OwnedFd::from(theirs));
            (ours.try_clone()?.into(), ours.into())
        }
        _ => {
            let ((their_input, stdin), (stdout, their_output)) = (io::pipe()?, io::pipe()?);
            command.stdin(their_input).stdout(their_output);
            command.stderr(Stdio::piped());
            (stdin.into(), stdout.into())
        }
    };
    let slave = terminal.as_ref().map(|pty| pty.slave.as_raw_fd());
    // A session of its own keeps the program from any terminal of ours.
    // SAFETY: both calls are async-signal-safe, and the slave stays open until `spawn` returns.
    unsafe {
        command.pre_exec(move || {
            rustix::process::setsid()?;
            if let Some(slave) = slave {
                rustix::process::ioctl_tiocsctty(BorrowedFd::borrow_raw(slave))?;
            }
            Ok(())
        })
    };
    let (stdin, stdout) = (unblocked(stdin)?, unblocked(stdout)?);
    let mut child = command.spawn()?;
    let stderr = child.stderr.take().map(unblocked).transpose()?;
    let launched = Launched {
        child,
        stdout,
        stderr,
        terminal,
    };
    Ok((stdin, launched))
}

fn unblocked(descriptor: impl Into<OwnedFd>) -> io::Result<File> {
    let descriptor = descriptor.into();
    ioctl_fionbio(&descriptor, true)?;
    Ok(descriptor.into())
}
