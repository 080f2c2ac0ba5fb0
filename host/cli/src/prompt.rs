//! Questions for the operator, asked on the controlling terminal.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::termios::{LocalModes, OptionalActions, tcgetattr, tcsetattr};
use wexec_client::Prompter;
use wexec_vars::interrupt;

use crate::display::{StatusLine, printable};

/// How often an open question looks whether it is still wanted.
const GLANCE: Timespec = Timespec {
    tv_sec: 0,
    tv_nsec: 50_000_000,
};

pub struct Terminal {
    status_line: StatusLine,
    stopped: AtomicBool,
}

impl Terminal {
    /// `None` unless standard input is a terminal.
    pub fn if_attended(status_line: StatusLine) -> Option<Arc<Self>> {
        let stopped = AtomicBool::new(false);
        (io::stdin().is_terminal()).then(|| {
            Arc::new(Self {
                status_line,
                stopped,
            })
        })
    }

    /// Withdraws any open question, which gives the terminal its echo back.
    pub fn stop_asking(&self) {
        self.stopped.store(true, Ordering::Relaxed);
    }

    /// Anything but yes is no.
    pub fn confirm(&self, question: &str) -> bool {
        let answer = self.ask(question, true).unwrap_or_default();
        matches!(answer.trim().to_lowercase().as_str(), "y" | "yes")
    }

    fn is_wanted(&self) -> io::Result<()> {
        if self.stopped.load(Ordering::Relaxed) {
            Err(io::ErrorKind::Interrupted.into())
        } else {
            interrupt::check()
        }
    }

    pub fn ask(&self, question: &str, echo: bool) -> io::Result<String> {
        interrupt::with_cleanup(|| self.ask_aside(question, echo))
    }

    fn ask_aside(&self, question: &str, echo: bool) -> io::Result<String> {
        self.status_line.aside(|| {
            self.is_wanted()?;
            let mut tty = File::options().read(true).write(true).open("/dev/tty")?;
            let before = tcgetattr(&tty)?;
            let mut during = before.clone();
            during.local_modes.set(LocalModes::ECHO, echo);
            during.local_modes |= LocalModes::ICANON | LocalModes::ECHONL;
            tcsetattr(&tty, OptionalActions::Now, &during)?;
            let answer =
                (tty.write_all(printable(question).as_bytes())).and_then(|()| self.read_line(&tty));
            tcsetattr(&tty, OptionalActions::Now, &before)?;
            if answer.is_err() {
                writeln!(tty)?;
            }
            answer
        })
    }

    fn read_line(&self, mut tty: &File) -> io::Result<String> {
        loop {
            self.is_wanted()?;
            match poll(&mut [PollFd::new(tty, PollFlags::IN)], Some(&GLANCE)) {
                Ok(0) | Err(Errno::INTR) => {}
                Ok(_) => break,
                Err(error) => return Err(error.into()),
            }
        }
        // A terminal hands over one line a read, of at most this length.
        let mut line = [0; 4096];
        let length = tty.read(&mut line)?;
        let line = line[..length].strip_suffix(b"\n");
        Ok(String::from_utf8_lossy(line.ok_or(io::ErrorKind::UnexpectedEof)?).into())
    }
}

impl Prompter for Terminal {
    fn accept_host_key(&self, host: &str, algorithm: &str, fingerprint: &str) -> bool {
        let mut question = format!(
            "{host} is not a known host. Its {algorithm} key is {fingerprint}.\n\
             Trust it and add it to known_hosts (yes/no)? "
        );
        while let Ok(answer) = self.ask(&question, true) {
            match answer.trim().to_lowercase().as_str() {
                "yes" => return true,
                "no" | "n" | "" => break,
                _ => question = "Type yes or no: ".into(),
            }
        }
        false
    }

    fn secret(&self, prompt: &str) -> Option<String> {
        self.ask(prompt, false).ok()
    }
}
