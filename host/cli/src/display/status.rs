//! The live count of hosts at the foot of a terminal.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, IsTerminal};
use std::sync::Arc;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use wexec_client::Event as News;
use wexec_play::{Event, Status};

use super::one_line;

/// More than fits on one line.
const MAX_NAMES: usize = 20;
const MAX_OUTPUT: usize = 200;
const REMINDER_INTERVAL: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct StatusLine(ProgressBar);

impl StatusLine {
    /// The line shows only if it is wanted and the results go to a terminal.
    pub fn new(wanted: bool) -> Self {
        if !wanted || !io::stdout().is_terminal() {
            return Self(ProgressBar::hidden());
        }
        let style = ProgressStyle::with_template("{prefix:.bold} {elapsed} {wide_msg:.dim}");
        let bar = ProgressBar::with_draw_target(None, ProgressDrawTarget::stderr());
        Self(bar.with_style(style.expect("the template is valid")))
    }

    /// Runs `work` with the line out of the way and the terminal to itself.
    pub fn aside<T>(&self, work: impl FnOnce() -> T) -> T {
        self.0.suspend(work)
    }

    pub(super) fn draw(&self, tally: &Tally) {
        if tally.total > 0 && !self.0.is_hidden() {
            self.0.set_prefix(tally.counts());
            self.0
                .set_message(one_line(&tally.activity()).replace('\t', " "));
        }
    }

    pub(super) fn remove(&self) {
        self.0.finish_and_clear();
    }
}

/// How far a task has come.
#[derive(Default)]
pub(super) struct Tally {
    total: usize,
    troubled: usize,
    waiting: BTreeSet<Arc<str>>,
    last_output: Option<(Arc<str>, String)>,
    /// The last program that each unfinished host started.
    programs: BTreeMap<Arc<str>, Program>,
    reminded: Option<Instant>,
}

struct Program {
    line: String,
    started: Instant,
}

impl Tally {
    pub fn count(&mut self, event: &Event) {
        match event {
            Event::TaskStarted { hosts, .. } => {
                *self = Self {
                    total: hosts.len(),
                    waiting: hosts.iter().cloned().collect(),
                    ..Self::default()
                };
            }
            Event::Progress { host, news, .. } => {
                if let News::Started { program } = news {
                    let line = program.chars().take(MAX_OUTPUT).collect();
                    let started = Instant::now();
                    self.programs
                        .insert(host.clone(), Program { line, started });
                    self.last_output.take_if(|(source, _)| source == host);
                }
                if let News::Output { text, .. } = news
                    && let Some(line) = text.rsplit(['\n', '\r']).find(|line| !line.is_empty())
                {
                    let line = line.chars().take(MAX_OUTPUT).collect();
                    self.last_output = Some((host.clone(), line));
                }
            }
            Event::HostFinished { host, outcome, .. } => {
                self.waiting.remove(host);
                self.programs.remove(host);
                self.last_output.take_if(|(source, _)| source == host);
                let troubled = matches!(outcome.status, Status::Failed | Status::Unreachable);
                self.troubled += usize::from(troubled);
            }
            _ => {}
        }
    }

    /// How long ago the host started its last program.
    pub fn age(&self, host: &str) -> Duration {
        let program = self.programs.get(host);
        program.map_or(Duration::ZERO, |program| program.started.elapsed())
    }

    /// Now and then, a line for each program that takes long.
    pub fn reminders(&mut self) -> Option<String> {
        if self.reminded.get_or_insert_with(Instant::now).elapsed() < REMINDER_INTERVAL {
            return None;
        }
        self.reminded = Some(Instant::now());
        let lines: Vec<_> = (self.programs.iter())
            .filter(|(_, program)| program.started.elapsed() > REMINDER_INTERVAL / 2)
            .map(|(host, Program { line, started })| {
                let age = started.elapsed().as_secs();
                one_line(&format!("{host} | running for {age}s: {line}"))
            })
            .collect();
        (!lines.is_empty()).then(|| lines.join("\n"))
    }

    fn counts(&self) -> String {
        let done = format!("{}/{} hosts", self.total - self.waiting.len(), self.total);
        match self.troubled {
            0 => done,
            count => format!("{done}, {count} failed"),
        }
    }

    fn activity(&self) -> String {
        let names: Vec<_> = self.waiting.iter().take(MAX_NAMES).cloned().collect();
        let oldest = self
            .programs
            .iter()
            .min_by_key(|(_, program)| program.started);
        let output = self.last_output.as_ref().map(|(host, line)| (host, line));
        match output.or(oldest.map(|(host, program)| (host, &program.line))) {
            Some((host, line)) => format!("{host}: {line} ({}s)", self.age(host).as_secs()),
            None if names.is_empty() => String::new(),
            None => format!("waiting for {}", names.join(", ")),
        }
    }
}
