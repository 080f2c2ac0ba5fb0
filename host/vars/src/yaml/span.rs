//! Positions in files, and the errors that point at them.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// How many characters an excerpt shows on each side of its caret.
const REACH: usize = 100;

pub(crate) struct Source {
    path: PathBuf,
    /// The file's text, unless it must not be shown.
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

    pub fn place(self: &Arc<Self>, line: usize, column: usize) -> Span {
        Span {
            source: self.clone(),
            line: line as u32,
            column: column as u32,
        }
    }

    /// Returns the place that follows the start of a text.
    pub fn place_after(self: &Arc<Self>, start: &str) -> Span {
        let last = start.rsplit('\n').next().unwrap_or_default();
        self.place(start.matches('\n').count() + 1, last.chars().count() + 1)
    }
}

/// A place in a file. It is displayed as `file:line:column`, counting from 1.
#[derive(Clone)]
pub struct Span {
    source: Arc<Source>,
    line: u32,
    column: u32,
}

impl Span {
    /// Returns the place of something that is in no file, such as a flag.
    pub fn named(name: &str) -> Self {
        Self::of_line(Path::new(name), 1)
    }

    /// Returns the start of a line, in a file whose text is not kept for an excerpt.
    pub fn of_line(path: &Path, line: usize) -> Self {
        Source::hidden(path).place(line, 1)
    }

    /// Returns the file's path.
    pub fn path(&self) -> &Path {
        &self.source.path
    }

    /// Returns the line, counting from 1.
    pub fn line(&self) -> usize {
        self.line as usize
    }

    /// Returns the column, counting from 1.
    pub fn column(&self) -> usize {
        self.column as usize
    }

    /// Returns the source line and a line with a caret, or nothing for a vaulted file.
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

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.path().display(), self.line, self.column)
    }
}

/// Two spans are equal if they are at one place of one reading of a file.
impl PartialEq for Span {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.source, &other.source)
            && (self.line, self.column) == (other.line, other.column)
    }
}

impl fmt::Debug for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Text that cannot be read. `problem` quotes none of it, as it may come from a vault.
#[derive(Debug, Clone, thiserror::Error)]
pub struct SyntaxError {
    /// Where the mistake is.
    pub place: Span,
    /// What is wrong, and what to do about it.
    pub problem: String,
}

impl fmt::Display for SyntaxError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let message = format!("{}: {}\n{}", self.place, self.problem, self.place.excerpt());
        f.write_str(message.trim_end())
    }
}
