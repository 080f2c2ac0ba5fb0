//! Showing a run. A thread of its own does the writing, so a slow reader stalls no host.

mod diff;
mod escape;
mod json;
mod log;
mod play;
mod profile;
mod screen;
mod status;
mod tally;
mod text;

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, Sender};
use std::thread::{self, JoinHandle};

use console::Style;
use wexec_client::Event as News;
use wexec_client::manifest::without_logins;
use wexec_play::{Event, Observer, Summary};
use wexec_vars::Config;

pub use self::escape::{one_line, printable};
use self::screen::Screen;
pub use self::status::StatusLine;
use crate::flags::OutputFlags;
use crate::profile::{Profile, Report};
use crate::prompt::Terminal;

/// Bytes of live news that may wait for a slow reader. Results always wait.
const MAX_BACKLOG: usize = 16 << 20;

/// Writes to standard output, outside a run. A reader that went away is no error.
pub fn print(text: &str) -> io::Result<()> {
    match io::stdout().write_all(printable(text).as_bytes()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written,
    }
}

fn compiling(module: &str, bytes: u64) -> String {
    format!(
        "compiling {module} ({}), which happens once",
        indicatif::HumanBytes(bytes)
    )
}

/// Tells of a wait for the compiler, on standard error.
fn note_compiling(module: &str, bytes: u64) {
    notice("note:", Style::new().cyan(), &compiling(module, bytes));
}

/// Outside a run: does work that starts by compiling, and shows that if `news` says it takes long.
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub fn while_compiling<T>(news: Option<News>, work: impl FnOnce() -> T) -> T {
    let Some(News::Compiling { module, bytes }) = news else {
        return work();
    };
    let _timer = status::timer(compiling(&module, bytes)).or_else(|| {
        note_compiling(&module, bytes);
        None
    });
    work()
}

pub fn error(message: &str) {
    notice("error:", Style::new().red(), message);
}

pub fn warning(message: &str) {
    notice("warning:", Style::new().magenta(), message);
}

fn notice(label: &str, colour: Style, message: &str) {
    let label = colour.bold().for_stderr().apply_to(label);
    let message = printable(&without_logins(message));
    // There is nowhere left to report a failure to write here.
    let _ = io::stderr().write_all(format!("{label} {message}\n").as_bytes());
}

/// How a run is shown.
#[derive(Clone)]
pub struct Look {
    pub json: bool,
    pub verbose: u8,
    /// Whether it has the lines of a playbook, and not those of a single task.
    pub is_play: bool,
    pub profile: Option<Arc<Profile>>,
    shows_ok: bool,
    shows_skipped: bool,
    diffs: diff::Extent,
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
            is_play: false,
            profile: flags.profile.then(Profile::start),
            shows_ok: config.display_ok_hosts,
            shows_skipped: config.display_skipped_hosts,
            diffs: diff::Extent {
                context: config.diff_context,
                max_size: config.max_diff_size,
            },
            log_path: config.log_path.clone(),
        }
    }
}

enum Message {
    Event(Event),
    Warning(String),
    Recap {
        summary: Summary,
        all_answered: bool,
    },
    Profile(Box<Report>),
    /// Is dropped once all before it is written.
    Flush(Sender<()>),
    End,
}

/// The engine's end of the display.
pub struct Display {
    messages: Sender<Message>,
    backlog: Arc<Backlog>,
    terminal: Option<Arc<Terminal>>,
    profile: Option<Arc<Profile>>,
    is_json: bool,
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
            profile: flags.profile.clone(),
            is_json: flags.json,
        };
        let screen = Screen::new(flags, display.backlog.clone(), status_line);
        let thread = thread::Builder::new().spawn(move || screen.serve(&inbox))?;
        Ok((Arc::new(display), Printer { messages, thread }))
    }

    /// `None` unless somebody is there to answer questions.
    pub fn terminal(&self) -> Option<Arc<Terminal>> {
        self.terminal.clone()
    }

    /// Without `all_answered`, the outcome is unknown on each host that is still at a task.
    pub fn recap(&self, summary: Summary, all_answered: bool, mask: impl Fn(&str) -> String) {
        let _ = self.messages.send(Message::Recap {
            summary,
            all_answered,
        });
        if let Some(profile) = &self.profile {
            let _ = (self.messages).send(Message::Profile(profile.report(mask).into()));
        }
    }

    pub fn warn(&self, message: &str) {
        let _ = self.messages.send(Message::Warning(message.into()));
    }
}

impl Observer for Display {
    fn observe(&self, event: Event) {
        if let Some(profile) = &self.profile {
            profile.observe(&event);
        }
        let weight = weight(&event);
        if weight > 0 && self.backlog.bytes.load(Relaxed) > MAX_BACKLOG {
            self.backlog.dropped.fetch_add(1, Relaxed);
        } else {
            self.backlog.bytes.fetch_add(weight, Relaxed);
            let _ = self.messages.send(Message::Event(event));
        }
    }

    fn ask(&self, question: &str, echo: bool) -> Option<String> {
        let terminal = self.terminal.as_ref()?;
        let (done, written) = mpsc::channel();
        let _ = self.messages.send(Message::Flush(done));
        let _ = written.recv();
        terminal.ask(question, echo).ok()
    }

    fn reads_loop_results(&self) -> bool {
        self.is_json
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
        self.thread.thread().unpark();
        match self.thread.join() {
            Ok(Err(error)) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            Ok(written) => written,
            Err(panic) => std::panic::resume_unwind(panic),
        }
    }
}
