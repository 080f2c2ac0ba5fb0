//! The live count of hosts at the foot of a terminal.

use std::io::{self, IsTerminal};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use super::one_line;
use super::tally::Tally;

/// Shows the message with its age until it is dropped. `None` without a terminal.
pub(super) fn timer(message: String) -> Option<ProgressBar> {
    let style = ProgressStyle::with_template("{elapsed:.bold} {wide_msg:.dim}");
    let bar = ProgressBar::new_spinner().with_style(style.expect("the template is valid"));
    (!bar.is_hidden()).then(|| {
        bar.enable_steady_tick(std::time::Duration::from_millis(200));
        bar.with_message(message)
    })
}

#[derive(Clone)]
pub struct StatusLine(ProgressBar);

impl StatusLine {
    /// The line shows only if it is wanted and the results go to a terminal.
    pub fn new(wanted: bool) -> Self {
        if !wanted || !io::stdout().is_terminal() {
            return Self(ProgressBar::hidden());
        }
        let style = ProgressStyle::with_template("{prefix:.bold} {wide_msg:.dim}");
        let bar = ProgressBar::with_draw_target(None, ProgressDrawTarget::stderr());
        Self(bar.with_style(style.expect("the template is valid")))
    }

    /// Runs `work` with the line out of the way and the terminal to itself.
    pub fn aside<T>(&self, work: impl FnOnce() -> T) -> T {
        self.0.suspend(work)
    }

    pub(super) fn is_shown(&self) -> bool {
        !self.0.is_hidden()
    }

    pub(super) fn draw(&self, tally: &Tally) {
        if self.is_shown() {
            self.0.set_prefix(tally.counts());
            self.0
                .set_message(one_line(&tally.activity()).replace('\t', " "));
        }
    }

    pub(super) fn remove(&self) {
        self.0.finish_and_clear();
    }
}
