//! All output of the program.
//!
//! During a run, [`Display`] observes the engine and sends its events to a thread of their own
//! (`writer`), so that a slow reader stalls no host. That thread formats them with `play`, `ad_hoc`
//! or `json`. All text that a target may have written passes through `escape`.

mod ad_hoc;
mod diff;
mod escape;
mod json;
mod log_file;
mod play;
pub mod profile;
mod progress;
mod status_line;
mod writer;

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, Sender};
use std::thread::{self, JoinHandle};

use console::Style;
use wexec_client::Event as CallEvent;
use wexec_client::manifest::without_logins;
use wexec_play::{Event, Observer, Summary};
use wexec_vars::yaml::{self, DumpOptions};
use wexec_vars::{Config, Origin, ResultFormat, Value};

pub use self::escape::{one_line, printable};
use self::profile::{Profile, Report};
pub use self::status_line::StatusLine;
use self::writer::Writer;
use crate::flags::OutputFlags;
use crate::prompt::Terminal;

/// The bytes of live output that may wait for a slow reader. More is dropped, but a result never
/// is.
const MAX_BACKLOG: usize = 16 << 20;

/// Writes to standard output, outside a run. A reader that went away is no error.
pub fn print(text: &str) -> io::Result<()> {
    match io::stdout().write_all(printable(text).as_bytes()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written,
    }
}

/// Returns a count with its noun, such as `1 task` or `2 tasks`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Returns a place as `at FILE:LINE`.
pub fn at((path, line): &(PathBuf, usize)) -> String {
    one_line(&format!("at {}:{line}", path.display()))
}

fn compiling(module: &str, bytes: u64) -> String {
    format!(
        "compiling {module} ({}), which happens once",
        indicatif::HumanBytes(bytes)
    )
}

/// Says on standard error that the run waits for the compiler.
fn note_compiling(module: &str, bytes: u64) {
    notice("note:", Style::new().cyan(), &compiling(module, bytes));
}

/// Does work that starts by compiling, outside a run. If there is an event, which means that it
/// takes long, the wait is shown.
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub fn while_compiling<T>(event: Option<CallEvent>, work: impl FnOnce() -> T) -> T {
    let Some(CallEvent::Compiling { module, bytes }) = event else {
        return work();
    };
    let timer = status_line::timer(compiling(&module, bytes));
    if timer.is_none() {
        note_compiling(&module, bytes);
    }
    work()
}

pub fn error(message: &str) {
    notice("error:", Style::new().red(), message);
}

pub fn warnings(messages: &[String]) {
    messages.iter().for_each(|message| warning(message));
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

/// The options for how a run is shown.
#[derive(Clone)]
pub struct DisplayOptions {
    pub json: bool,
    pub verbose: u8,
    /// Whether the output has the form of `ansible-playbook`, and not that of a single task.
    pub is_play: bool,
    /// Whether a callback plugin shows the run, so that only what it prints is written.
    pub is_shown_by_plugin: Arc<AtomicBool>,
    pub profile: Option<Arc<Profile>>,
    result_format: ResultFormat,
    shows_ok: bool,
    shows_skipped: bool,
    diffs: diff::DiffLimits,
    log_path: Option<PathBuf>,
}

impl DisplayOptions {
    pub fn new(flags: OutputFlags, config: &Config) -> DisplayOptions {
        if config.nocolor || config.force_color {
            console::set_colors_enabled(config.force_color);
            console::set_colors_enabled_stderr(config.force_color);
        }
        DisplayOptions {
            json: flags.json,
            verbose: flags.verbose.max(config.verbosity),
            is_play: false,
            is_shown_by_plugin: Arc::default(),
            profile: flags.profile.then(Profile::start),
            result_format: config.result_format,
            shows_ok: config.display_ok_hosts,
            shows_skipped: config.display_skipped_hosts,
            diffs: diff::DiffLimits {
                context: config.diff_context,
                max_size: config.max_diff_size,
            },
            log_path: config.log_path.clone(),
        }
    }

    /// Returns what follows `=>` in a result's line. `as_json` is used unless YAML is wanted.
    fn show(&self, result: wexec_client::Map, as_json: fn(serde_json::Value) -> String) -> String {
        if self.result_format == ResultFormat::Json || result.is_empty() {
            return format!(" {}", as_json(result.into()));
        }
        let options = DumpOptions {
            flow_style: Some(false),
            width: 10_000,
            allow_unicode: true,
            prefers_literal: true,
            ..DumpOptions::default()
        };
        let text = yaml::dump(&Value::from_json(&result.into(), Origin::Data), options);
        text.trim_end_matches("...\n")
            .lines()
            .map(|line| format!("\n    {line}"))
            .collect()
    }
}

enum Message {
    Event(Event),
    Recap {
        summary: Summary,
        all_answered: bool,
    },
    Profile(Box<Report>),
    /// A request to write all that came before. Dropping the sender is the answer.
    Flush(Sender<()>),
    End,
}

/// The observer that passes the engine's events to the writing thread.
pub struct Display {
    messages: Sender<Message>,
    backlog: Arc<Backlog>,
    terminal: Option<Arc<Terminal>>,
    profile: Option<Arc<Profile>>,
    is_json: bool,
}

/// The handle of the writing thread.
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
    pub fn start(options: DisplayOptions) -> io::Result<(Arc<Self>, Printer)> {
        let (messages, inbox) = mpsc::channel();
        let status_line = StatusLine::new(!options.json);
        let display = Self {
            messages: messages.clone(),
            backlog: Arc::default(),
            terminal: Terminal::if_attended(status_line.clone()),
            profile: options.profile.clone(),
            is_json: options.json,
        };
        let writer = Writer::new(options, display.backlog.clone(), status_line);
        let thread = thread::Builder::new().spawn(move || writer.run(&inbox))?;
        Ok((Arc::new(display), Printer { messages, thread }))
    }

    /// Returns the terminal, if somebody is there to answer questions.
    pub fn terminal(&self) -> Option<Arc<Terminal>> {
        self.terminal.clone()
    }

    /// Shows the recap and the profile. Unless `all_answered`, the outcome is unknown on each host
    /// that is still at a task.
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
        self.observe(Event::Warning(message.into()));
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

    /// Takes the answer from standard input if there is no terminal, as Ansible does.
    fn ask_step(&self, question: &str) -> Option<String> {
        if self.terminal.is_some() {
            return self.ask(question, true);
        }
        self.observe(Event::Notice(question.to_owned()));
        io::stdin().lines().next()?.ok()
    }

    fn reads_loop_results(&self) -> bool {
        self.is_json
    }
}

/// The observer of a command that runs no task.
pub struct Warnings;

impl Observer for Warnings {
    fn observe(&self, event: Event) {
        if let Event::Warning(text) | Event::Notice(text) = event {
            warning(&text);
        }
    }
}

/// Returns the bytes that an event adds to the backlog. Only the kinds that a target can send
/// without end count.
fn weight(event: &Event) -> usize {
    match event {
        Event::Progress {
            event:
                CallEvent::Output { text, .. }
                | CallEvent::Log { message: text, .. }
                | CallEvent::Started { program: text },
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
