//! The live count of hosts at the foot of a terminal.

use std::collections::BTreeSet;
use std::io::{self, IsTerminal};
use std::sync::Arc;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use wexec_client::Event as News;
use wexec_play::{Event, Status};

use super::printable;

/// More than fits on one line.
const MAX_NAMES: usize = 20;
const MAX_OUTPUT: usize = 200;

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
                .set_message(printable(&tally.activity()).replace('\t', " "));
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
                if let News::Output { text, .. } = news
                    && let Some(line) = text.rsplit(['\n', '\r']).find(|line| !line.is_empty())
                {
                    let line = line.chars().take(MAX_OUTPUT).collect();
                    self.last_output = Some((host.clone(), line));
                }
            }
            Event::HostFinished { host, outcome, .. } => {
                self.waiting.remove(host);
                self.last_output.take_if(|(source, _)| source == host);
                let troubled = matches!(outcome.status, Status::Failed | Status::Unreachable);
                self.troubled += usize::from(troubled);
            }
        }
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
        match &self.last_output {
            Some((host, line)) => format!("{host}: {line}"),
            None if names.is_empty() => String::new(),
            None => format!("waiting for {}", names.join(", ")),
        }
    }
}
