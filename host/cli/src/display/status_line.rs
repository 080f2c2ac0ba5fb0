//! The live count of hosts at the foot of a terminal.

use std::io::{self, IsTerminal, Write};
use std::sync::Arc;

use console::{Term, style, truncate_str};
use indicatif::{ProgressBar, ProgressStyle};
use parking_lot::{Mutex, MutexGuard};

use super::one_line;
use super::progress::Progress;

/// The sequence that erases from the start of the cursor's line to the end of the screen.
const ERASE: &str = "\r\x1b[J";
const BACK_UP: &str = "\x1b[A\r";

/// Shows the message with its age until the bar is dropped. Returns `None` without a terminal.
pub(super) fn timer(message: String) -> Option<ProgressBar> {
    let style = ProgressStyle::with_template("{elapsed:.bold} {wide_msg:.dim}");
    let bar = ProgressBar::new_spinner().with_style(style.expect("the template is valid"));
    (!bar.is_hidden()).then(|| {
        bar.enable_steady_tick(std::time::Duration::from_millis(200));
        bar.with_message(message)
    })
}

/// The line that is on the screen. It holds `None` if a line is never shown.
///
/// The line is drawn below the cursor. With the cursor at its end, as a progress bar has it, the
/// echo of Enter or Ctrl-C would push a program's output into the scrollback.
#[derive(Clone)]
pub struct StatusLine(Option<Arc<Mutex<String>>>);

impl StatusLine {
    /// Makes a line that shows only if it is wanted, the results go to a terminal, and `WEXEC_LOG`
    /// does not write there too.
    pub fn new(wanted: bool) -> Self {
        let is_dumb = || std::env::var_os("TERM").is_some_and(|name| name == "dumb");
        let shows = wanted && io::stdout().is_terminal() && io::stderr().is_terminal();
        Self((shows && !is_dumb() && crate::logging::setting().is_none()).then(Arc::default))
    }

    /// Runs `work` with the line out of the way and the terminal to itself.
    pub fn suspend<T>(&self, work: impl FnOnce() -> T) -> T {
        let line = self.line();
        let shown = line.as_deref().filter(|line| !line.is_empty());
        let Some(shown) = shown else { return work() };
        put("");
        let done = work();
        put(shown);
        done
    }

    pub(super) fn is_shown(&self) -> bool {
        self.0.is_some()
    }

    pub(super) fn draw(&self, progress: &Progress) {
        if !self.is_shown() {
            return;
        }
        let counts = progress.counts();
        if counts.is_empty() {
            return self.remove();
        }
        let activity = one_line(&progress.activity()).replace('\t', " ");
        let (counts, activity) = (style(counts).bold(), style(activity).dim());
        let line = format!("{} {}", counts.for_stderr(), activity.for_stderr());
        let width = usize::from(Term::stderr().size().1).saturating_sub(1);
        self.set(&truncate_str(&line, width, ""));
    }

    pub(super) fn remove(&self) {
        self.set("");
    }

    fn set(&self, new: &str) {
        if let Some(mut line) = self.line()
            && !(line.is_empty() && new.is_empty())
        {
            new.clone_into(&mut line);
            put(new);
        }
    }

    fn line(&self) -> Option<MutexGuard<'_, String>> {
        Some(self.0.as_ref()?.lock())
    }
}

fn put(line: &str) {
    let text = match line {
        "" => ERASE.to_owned(),
        line => format!("{ERASE}\n{line}{BACK_UP}"),
    };
    // A terminal that has gone needs no status.
    let _ = io::stderr().write_all(text.as_bytes());
}
