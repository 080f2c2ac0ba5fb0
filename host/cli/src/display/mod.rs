//! Showing a run. A thread of its own does the writing, so a slow reader stalls no host.

mod diff;
mod escape;
mod json;
mod log;
mod status;
mod text;

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use console::{Style, style};
use wexec_client::{Event as News, Level};
use wexec_play::{Event, Observer};
use wexec_vars::Config;

pub use self::escape::{one_line, printable};
pub use self::status::StatusLine;
use self::status::Tally;
use crate::flags::OutputFlags;
use crate::prompt::Terminal;

/// Bytes of live news that may wait for a slow reader. Results always wait.
const MAX_BACKLOG: usize = 16 << 20;
const REDRAW: Duration = Duration::from_millis(200);

/// Writes to standard output, outside a run. A reader that went away is no error.
pub fn print(text: &str) -> io::Result<()> {
    match io::stdout().write_all(printable(text).as_bytes()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written,
    }
}

pub fn error(message: &str) {
    notice("error:", Style::new().red(), message);
}

pub fn warning(message: &str) {
    notice("warning:", Style::new().magenta(), message);
}

fn notice(label: &str, colour: Style, message: &str) {
    let label = colour.bold().for_stderr().apply_to(label);
    // There is nowhere left to report a failure to write here.
    let _ = io::stderr().write_all(format!("{label} {}\n", printable(message)).as_bytes());
}

/// How a run is shown.
#[derive(Clone)]
pub struct Look {
    pub json: bool,
    pub verbose: u8,
    log_path: Option<PathBuf>,
}

impl Look {
    pub fn new(flags: OutputFlags, config: &Config) -> Look {
        if config.nocolor || config.force_color {
            console::set_colors_enabled(config.force_color);
            console::set_colors_enabled_stderr(config.force_color);
        }
        Look {
            json: flags.json,
            verbose: flags.verbose.max(config.verbosity),
            log_path: config.log_path.clone(),
        }
    }
}

enum Message {
    Event(Event),
    Warning(String),
    End,
}

/// The engine's end of the display.
pub struct Display {
    messages: Sender<Message>,
    backlog: Arc<Backlog>,
    terminal: Option<Arc<Terminal>>,
}

/// The thread that writes.
pub struct Printer {
    messages: Sender<Message>,
    thread: JoinHandle<io::Result<()>>,
}

#[derive(Default)]
struct Backlog {
    bytes: AtomicUsize,
    dropped: AtomicUsize,
}

impl Display {
    pub fn start(flags: Look) -> io::Result<(Arc<Self>, Printer)> {
        let (messages, inbox) = mpsc::channel();
        let status_line = StatusLine::new(!flags.json);
        let display = Self {
            messages: messages.clone(),
            backlog: Arc::default(),
            terminal: Terminal::if_attended(status_line.clone()),
        };
        let screen = Screen {
            log: log::Log::open(flags.log_path.as_deref()),
            flags,
            backlog: display.backlog.clone(),
            status_line,
            tally: Tally::default(),
            written: Ok(()),
        };
        let thread = thread::Builder::new().spawn(move || screen.serve(&inbox))?;
        Ok((Arc::new(display), Printer { messages, thread }))
    }

    /// `None` unless somebody is there to answer questions.
    pub fn terminal(&self) -> Option<Arc<Terminal>> {
        self.terminal.clone()
    }

    pub fn warn(&self, message: &str) {
        let _ = self.messages.send(Message::Warning(message.into()));
    }
}

impl Observer for Display {
    fn observe(&self, event: Event) {
        let weight = weight(&event);
        if weight > 0 && self.backlog.bytes.load(Relaxed) > MAX_BACKLOG {
            self.backlog.dropped.fetch_add(1, Relaxed);
        } else {
            self.backlog.bytes.fetch_add(weight, Relaxed);
            let _ = self.messages.send(Message::Event(event));
        }
    }
}

/// What an event adds to the backlog: nothing, unless a target can send its kind without end.
fn weight(event: &Event) -> usize {
    match event {
        Event::Progress {
            news:
                News::Output { text, .. }
                | News::Log { message: text, .. }
                | News::Started { program: text },
            ..
        } => size_of::<Message>() + text.len(),
        _ => 0,
    }
}

impl Printer {
    /// Waits until everything is written. A reader that went away is no error.
    pub fn finish(self) -> io::Result<()> {
        let _ = self.messages.send(Message::End);
        match self.thread.join() {
            Ok(Err(error)) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            Ok(written) => written,
            Err(panic) => std::panic::resume_unwind(panic),
        }
    }
}

struct Screen {
    flags: Look,
    log: log::Log,
    backlog: Arc<Backlog>,
    status_line: StatusLine,
    tally: Tally,
    written: io::Result<()>,
}

impl Screen {
    fn serve(mut self, inbox: &Receiver<Message>) -> io::Result<()> {
        loop {
            match inbox.recv_timeout(REDRAW) {
                Ok(Message::Event(event)) => {
                    self.backlog.bytes.fetch_sub(weight(&event), Relaxed);
                    self.tally.count(&event);
                    self.show(event);
                }
                Ok(Message::Warning(message)) => self.warn(&message),
                Ok(Message::End) | Err(RecvTimeoutError::Disconnected) => break,
                Err(RecvTimeoutError::Timeout) => {}
            }
            if self.flags.verbose > 0 && !self.flags.json {
                let reminders = self.tally.reminders();
                self.write(reminders.map(|lines| style(lines).dim().to_string()));
            }
            self.status_line.draw(&self.tally);
        }
        self.status_line.remove();
        let dropped = self.backlog.dropped.load(Relaxed);
        if dropped > 0 && self.flags.verbose > 0 {
            warning(&format!(
                "{dropped} live messages came faster than they were read, and were left out"
            ));
        }
        self.written
    }

    fn show(&mut self, event: Event) {
        let Look { json, verbose, .. } = self.flags;
        let lines = match event {
            Event::TaskStarted { .. } => None,
            Event::Progress { task, host, news } if json && verbose > 0 => {
                json::news(&host, &task, &news)
            }
            Event::Progress {
                host,
                news:
                    News::Log {
                        level: Level::Warning,
                        message,
                    },
                ..
            } => {
                return self.warn(&format!("{host}: {message}"));
            }
            Event::Progress { host, news, .. } => {
                text::news(&host, &news, self.tally.age(&host), verbose)
                    .map(|lines| style(lines).dim().to_string())
            }
            Event::HostFinished {
                task,
                host,
                outcome,
            } if json => Some(json::result(&host, &task, outcome)),
            Event::HostFinished {
                task,
                host,
                outcome,
            } => {
                for message in text::warnings(&outcome) {
                    self.warn(&format!("{host}: {message}"));
                }
                Some(text::result(&host, &task, outcome, verbose > 0))
            }
            Event::Warning(message) => return self.warn(&message),
            _ => None,
        };
        self.write(lines);
    }

    fn write(&mut self, lines: Option<String>) {
        if let Some(lines) = lines.filter(|_| self.written.is_ok()) {
            self.log.add(&lines);
            let write = || io::stdout().write_all((lines + "\n").as_bytes());
            self.written = self.status_line.aside(write);
        }
    }

    fn warn(&self, message: &str) {
        self.log.add(&format!("warning: {}", printable(message)));
        self.status_line.aside(|| warning(message));
    }
}
