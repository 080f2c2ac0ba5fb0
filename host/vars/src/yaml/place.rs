//! Positions in files, and the errors that point at them.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// How many characters an excerpt shows on each side of its caret.
const REACH: usize = 100;

pub(crate) struct Source {
    path: PathBuf,
    /// `None` if it must not be shown.
    text: Option<Box<str>>,
}

impl Source {
    pub fn shown(path: &Path, text: &str) -> Arc<Self> {
        Arc::new(Self {
            path: path.into(),
            text: Some(crate::loader::without_bom(text).into()),
        })
    }

    pub fn hidden(path: &Path) -> Arc<Self> {
        Arc::new(Self {
            path: path.into(),
            text: None,
        })
    }

    pub fn place(self: &Arc<Self>, line: usize, column: usize) -> Place {
        Place {
            source: self.clone(),
            line: line as u32,
            column: column as u32,
        }
    }

    /// The place that follows the start of a text.
    pub fn place_after(self: &Arc<Self>, start: &str) -> Place {
        let last = start.rsplit('\n').next().unwrap_or_default();
        self.place(start.matches('\n').count() + 1, last.chars().count() + 1)
    }
}

/// Displayed as `file:line:column`, counting from 1.
#[derive(Clone)]
pub struct Place {
    source: Arc<Source>,
    line: u32,
    column: u32,
}

impl Place {
    /// The place of something that is in no file, such as a flag.
    pub fn named(name: &str) -> Self {
        Source::hidden(Path::new(name)).place(1, 1)
    }

    pub fn path(&self) -> &Path {
        &self.source.path
    }

    pub fn line(&self) -> usize {
        self.line as usize
    }

    pub fn column(&self) -> usize {
        self.column as usize
    }

    /// The source line, and a line with a caret. Empty for a vaulted file.
    pub fn excerpt(&self) -> String {
        let text = self.source.text.as_deref().unwrap_or_default();
        let Some(line) = text.lines().nth(self.line() - 1) else {
            return String::new();
        };
        let skipped = self.column().saturating_sub(REACH);
        let shown: String = (line.chars().skip(skipped).take(2 * REACH))
            .map(|c| if c.is_control() { ' ' } else { c })
            .collect();
        let (number, caret) = (self.line.to_string(), self.column() - skipped);
        let margin = " ".repeat(number.len());
        format!("  {number} | {shown}\n  {margin} | {:>caret$}", '^')
    }

    pub(crate) fn error(&self, problem: impl Into<String>) -> SyntaxError {
        SyntaxError {
            place: self.clone(),
            problem: problem.into(),
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.path().display(), self.line, self.column)
    }
}

impl fmt::Debug for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Text that cannot be read. `problem` quotes none of it, as it may come from a vault.
#[derive(Debug, Clone, thiserror::Error)]
pub struct SyntaxError {
    pub place: Place,
    pub problem: String,
}

impl fmt::Display for SyntaxError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let message = format!("{}: {}\n{}", self.place, self.problem, self.place.excerpt());
        f.write_str(message.trim_end())
    }
}
