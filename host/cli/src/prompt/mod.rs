//! Questions for the operator, asked on the controlling terminal.

pub mod approval;

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result, ensure};
use console::Term;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::termios::{LocalModes, OptionalActions, tcgetattr, tcsetattr};
use wexec_client::Prompter;
use wexec_vars::interrupt;

use crate::display::{StatusLine, printable};

/// The time after which an open question checks again whether it is still wanted.
const POLL_INTERVAL: Timespec = Timespec {
    tv_sec: 0,
    tv_nsec: 50_000_000,
};

/// The terminal at which the operator answers questions.
pub struct Terminal {
    status_line: StatusLine,
    stopped: AtomicBool,
}

impl Terminal {
    /// Returns the terminal, or `None` if standard input is not one.
    pub fn if_attended(status_line: StatusLine) -> Option<Arc<Self>> {
        let terminal = Self {
            status_line,
            stopped: AtomicBool::new(false),
        };
        io::stdin().is_terminal().then(|| Arc::new(terminal))
    }

    /// Withdraws any open question, which gives the terminal its echo back.
    pub fn stop_asking(&self) {
        self.stopped.store(true, Ordering::Relaxed);
    }

    /// Asks a question that only `y` or `yes` confirms.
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
        interrupt::with_cleanup(|| self.ask_on_tty(question, echo))
    }

    fn ask_on_tty(&self, question: &str, echo: bool) -> io::Result<String> {
        self.status_line.suspend(|| {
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
            match poll(&mut [PollFd::new(tty, PollFlags::IN)], Some(&POLL_INTERVAL)) {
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

/// Asks for a password or a text before a run has started.
pub fn ask(question: &str, echo: bool) -> Result<String> {
    if !echo && let Some(terminal) = Terminal::if_attended(StatusLine::new(false)) {
        return terminal.secret(question).context("nothing was typed");
    }
    // Standard input may be the text to encrypt, while the operator is still at the terminal.
    let stderr = Term::stderr();
    ensure!(stderr.is_term(), "there is no terminal to ask on");
    stderr.write_str(&printable(question))?;
    Ok(if echo {
        io::stdin().lines().next().context("nothing was typed")??
    } else {
        stderr.read_secure_line()?
    })
}
