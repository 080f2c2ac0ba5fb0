//! How a template file marks its Jinja, and what it does with line ends.

use std::sync::{Arc, LazyLock};

use crate::{Error, Result, fail};
use wexec_vars::escapes::{Octal, decode};
use wexec_vars::{Value, ini_value};

/// The settings of the `template` module, and of a `#jinja2:` header.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct FileSyntax {
    pub(super) block: [String; 2],
    pub(super) variable: [String; 2],
    pub(super) comment: [String; 2],
    pub(super) line_statement: String,
    pub(super) line_comment: String,
    pub(super) trim_blocks: bool,
    pub(super) lstrip_blocks: bool,
    pub(super) keep_trailing_newline: bool,
    pub(crate) newline: String,
    is_newline_given: bool,
}

impl Default for FileSyntax {
    fn default() -> FileSyntax {
        FileSyntax {
            block: ["{%", "%}"].map(String::from),
            variable: ["{{", "}}"].map(String::from),
            comment: ["{#", "#}"].map(String::from),
            line_statement: String::new(),
            line_comment: String::new(),
            trim_blocks: true,
            lstrip_blocks: false,
            keep_trailing_newline: false,
            newline: "\n".to_owned(),
            is_newline_given: false,
        }
    }
}

impl FileSyntax {
    /// Returns the default settings, which all templates outside files share.
    pub(crate) fn standard() -> &'static Arc<FileSyntax> {
        static STANDARD: LazyLock<Arc<FileSyntax>> = LazyLock::new(Arc::default);
        &STANDARD
    }

    /// Changes a setting, such as `trim_blocks`. Returns false if there is none of this name.
    pub fn set(&mut self, name: &str, value: &Value) -> Result<bool> {
        let to_bool = || {
            value
                .to_bool()
                .ok_or_else(|| Error::new(format!("{name} must be true or false")))
        };
        let text = value.to_string();
        match name {
            "block_start_string" => self.block[0] = text,
            "block_end_string" => self.block[1] = text,
            "variable_start_string" => self.variable[0] = text,
            "variable_end_string" => self.variable[1] = text,
            "comment_start_string" => self.comment[0] = text,
            "comment_end_string" => self.comment[1] = text,
            "line_statement_prefix" if *value == Value::Null => self.line_statement.clear(),
            "line_statement_prefix" => self.line_statement = text,
            "line_comment_prefix" if *value == Value::Null => self.line_comment.clear(),
            "line_comment_prefix" => self.line_comment = text,
            "trim_blocks" => self.trim_blocks = to_bool()?,
            "lstrip_blocks" => self.lstrip_blocks = to_bool()?,
            "keep_trailing_newline" => self.keep_trailing_newline = to_bool()?,
            "newline_sequence" => {
                self.is_newline_given = true;
                self.newline = decode(&text, Octal::Keep);
                if !matches!(&*self.newline, "\n" | "\r" | "\r\n") {
                    return fail(r"newline_sequence must be \n, \r or \r\n");
                }
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Applies a first line such as `#jinja2: lstrip_blocks: True`, and returns the rest.
    pub(crate) fn with_header<'a>(
        self: &Arc<Self>,
        source: &'a str,
    ) -> Result<(Arc<Self>, &'a str)> {
        let Some(rest) = source
            .trim_start_matches('\u{feff}')
            .strip_prefix("#jinja2:")
        else {
            return Ok((self.clone(), source));
        };
        let mut syntax = Self::clone(self);
        let Some((header, body)) = rest.split_once('\n') else {
            return fail("the #jinja2: header needs a line end after it");
        };
        for pair in header.split(',').filter(|pair| !pair.trim().is_empty()) {
            let (name, value) = pair.split_once(':').unwrap_or((pair, ""));
            if !syntax.set(name.trim(), &ini_value(value.trim()))? {
                return fail(format!(
                    "the #jinja2: header has no setting '{}'",
                    name.trim()
                ));
            }
        }
        Ok((syntax.into(), body))
    }

    /// Returns whether a file has no markup, and so keeps its own line ends.
    pub(crate) fn leaves_alone(&self, source: &str) -> bool {
        let starts = [&self.block, &self.variable, &self.comment].map(|[start, _]| &**start);
        let others = [&*self.line_statement, &self.line_comment, "#jinja2:"];
        let mut marks = starts.into_iter().chain(others);
        !self.is_newline_given && !marks.any(|mark| !mark.is_empty() && source.contains(mark))
    }
}
