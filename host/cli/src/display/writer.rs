//! The thread that turns events into lines, and writes them.

use std::collections::{HashMap, HashSet};
use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use console::style;
use wexec_client::manifest::without_logins;
use wexec_client::{Event as CallEvent, Level};
use wexec_play::{Event, Summary, TaskInfo};

use super::log_file::Log;
use super::play::{PlayFormatter, by_task};
use super::progress::Progress;
use super::{
    Backlog, DisplayOptions, Message, StatusLine, ad_hoc, json, printable, profile, warning, weight,
};

const REDRAW: Duration = Duration::from_millis(200);
/// The time for which events may pile up, so that a busy engine need not wake this thread for each.
const BATCH_DELAY: Duration = Duration::from_millis(2);
const MAX_UNWRITTEN: usize = 64 << 10;

pub struct Writer {
    options: DisplayOptions,
    log: Log,
    backlog: Arc<Backlog>,
    status_line: StatusLine,
    progress: Progress,
    formatter: PlayFormatter,
    has_played: bool,
    /// The modules whose compiling was announced. Each waiting host reports it, and once is enough.
    compiling: HashSet<String>,
    /// The warnings that each host's running task has already shown, and that its result will
    /// repeat.
    live_warnings: HashMap<Arc<str>, HashSet<String>>,
    unwritten: String,
    written: io::Result<()>,
}

impl Writer {
    pub(super) fn new(
        options: DisplayOptions,
        backlog: Arc<Backlog>,
        status_line: StatusLine,
    ) -> Writer {
        Writer {
            log: Log::open(options.log_path.as_deref()),
            formatter: PlayFormatter::new(options.clone()),
            options,
            backlog,
            status_line,
            progress: Progress::default(),
            has_played: false,
            compiling: HashSet::new(),
            live_warnings: HashMap::new(),
            unwritten: String::new(),
            written: Ok(()),
        }
    }

    pub(super) fn run(mut self, inbox: &Receiver<Message>) -> io::Result<()> {
        let mut drawn = Instant::now();
        loop {
            let message = inbox.try_recv().or_else(|_| {
                self.flush();
                std::thread::park_timeout(BATCH_DELAY);
                inbox.recv_timeout(REDRAW)
            });
            match message {
                Ok(Message::Event(event)) => {
                    self.backlog.bytes.fetch_sub(weight(&event), Relaxed);
                    self.progress.observe(&event);
                    self.show(event);
                }
                Ok(Message::Recap {
                    summary,
                    all_answered,
                }) => self.recap(summary, all_answered),
                Ok(Message::Profile(report)) => self.write(Some(if self.options.json {
                    profile::format::json(&report)
                } else {
                    profile::format::text(&report)
                })),
                Ok(Message::Flush(_done)) => self.flush(),
                Ok(Message::End) | Err(RecvTimeoutError::Disconnected) => break,
                Err(RecvTimeoutError::Timeout) => {}
            }
            if drawn.elapsed() >= REDRAW {
                drawn = Instant::now();
                self.show_waiting();
            }
        }
        self.status_line.remove();
        self.flush();
        let dropped = self.backlog.dropped.load(Relaxed);
        if dropped > 0 && self.options.verbose > 0 {
            warning(&format!(
                "{dropped} live messages came faster than they were read, and were left out"
            ));
        }
        self.written
    }

    fn is_shown_by_plugin(&self) -> bool {
        self.options.is_shown_by_plugin.load(Relaxed)
    }

    fn show_waiting(&mut self) {
        let (is_verbose, is_play) = (self.options.verbose > 0, self.options.is_play);
        if !self.options.json
            && !self.is_shown_by_plugin()
            && (is_verbose || is_play && !self.status_line.is_shown())
        {
            let reminders = self.progress.reminders(is_play);
            self.write(reminders.map(|lines| style(lines).dim().to_string()));
        }
        self.status_line.draw(&self.progress);
    }

    fn show(&mut self, event: Event) {
        let (json, is_play) = (self.options.json, self.options.is_play);
        let is_verbose = self.options.verbose > 0;
        match &event {
            Event::PlayStarted { .. } => self.has_played = is_play,
            Event::HostFinished { host, outcome, .. } if !json => {
                let shown = self.live_warnings.remove(host).unwrap_or_default();
                let new = ad_hoc::warnings(outcome).filter(|text| !shown.contains(text));
                new.for_each(|text| self.warn(&format!("{host}: {text}")));
            }
            _ => {}
        }
        let lines = match event {
            Event::Warning(message) => return self.warn(&message),
            Event::Progress { task, host, event } => match event {
                _ if json && is_verbose => json::call_event(&host, &task, &event),
                CallEvent::Compiling { module, bytes } if !self.status_line.is_shown() => {
                    if self.compiling.insert(module.clone()) {
                        self.flush();
                        super::note_compiling(&module, bytes);
                    }
                    return;
                }
                CallEvent::Log {
                    level: Level::Warning,
                    message,
                } => {
                    self.warn(&format!("{host}: {message}"));
                    if !json {
                        self.live_warnings.entry(host).or_default().insert(message);
                    }
                    return;
                }
                _ => return self.show_call_event(&task, &host, &event),
            },
            Event::HostFinished {
                task,
                host,
                outcome,
            } if json => Some(json::result(&host, &task, outcome)),
            _ if json && is_play && is_verbose => json::event(&event),
            _ if json => None,
            Event::Notice(text) => Some(printable(&text)),
            _ if self.is_shown_by_plugin() => None,
            _ if is_play => self.formatter.format(&event),
            Event::HostFinished {
                task,
                host,
                outcome,
            } => Some(ad_hoc::result(&host, &task, outcome, &self.options)),
            _ => None,
        };
        self.write(lines);
    }

    fn show_call_event(&mut self, task: &Arc<TaskInfo>, host: &str, event: &CallEvent) {
        let lines = ad_hoc::call_event(host, event, self.progress.age(host), self.options.verbose);
        let lines = lines.map(|lines| match style(lines).dim().to_string() {
            lines if self.options.is_play => self.formatter.under_banner(task, lines),
            lines => lines,
        });
        self.write(lines);
    }

    fn recap(&mut self, mut summary: Summary, all_answered: bool) {
        if !all_answered {
            let unanswered = self.progress.unanswered(summary.not_started);
            for line in by_task("no answer, so the outcome is unknown", &unanswered) {
                self.warn(&line);
            }
            summary.unknown_outcomes.extend(unanswered);
        }
        self.write((self.has_played && !self.is_shown_by_plugin()).then(|| {
            if self.options.json {
                json::recap(&summary)
            } else {
                self.formatter.recap(&summary)
            }
        }));
    }

    fn write(&mut self, lines: Option<String>) {
        if let Some(lines) = lines {
            self.unwritten.extend([&lines, "\n"]);
            if self.unwritten.len() > MAX_UNWRITTEN {
                self.flush();
            }
        }
    }

    fn flush(&mut self) {
        if self.unwritten.is_empty() {
            return;
        }
        self.log.add(&self.unwritten);
        if self.written.is_ok() {
            let write = || io::stdout().write_all(self.unwritten.as_bytes());
            self.written = self.status_line.suspend(write);
        }
        self.unwritten.clear();
    }

    fn warn(&mut self, message: &str) {
        self.flush();
        (self.log).add(&format!("warning: {}", printable(&without_logins(message))));
        self.status_line.suspend(|| warning(message));
    }
}
