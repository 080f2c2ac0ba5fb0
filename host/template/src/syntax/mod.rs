//! From a template's text to its syntax tree.
//!
//! The [`lexer`] cuts the text into tokens and applies whitespace control, [`limits`] refuses what
//! would be nested too deeply, and the [`parser`] builds the [`tree`]. Nothing here depends on
//! variables or on which plugins exist, so a tree can be cached by its text.

pub mod file_syntax;
mod lexer;
mod limits;
mod literals;
mod parser;
pub mod tree;

use std::sync::Arc;

use self::file_syntax::FileSyntax;
pub use self::lexer::is_space;
use self::tree::Template;
use crate::{Error, Result};

/// Where a template's text stands, which decides how it is read.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Dialect {
    /// A value in a playbook. Between `{{` and `}}`, a backslash is only a backslash.
    Inline,
    /// A condition, with no braces.
    Expression,
    /// A template file, with the settings that hold unless its header changes them.
    File(Arc<FileSyntax>),
}

/// A mistake in a template's text.
struct SyntaxError {
    line: usize,
    problem: String,
}

type Parsed<T> = std::result::Result<T, SyntaxError>;

fn mistake<T>(line: usize, problem: impl Into<String>) -> Parsed<T> {
    let problem = problem.into();
    Err(SyntaxError { line, problem })
}

/// Parses a template, in time that is proportional to its length.
pub fn parse(source: &str, dialect: &Dialect) -> Result<Template> {
    let (syntax, body) = match dialect {
        Dialect::File(syntax) => syntax.with_header(source)?,
        Dialect::Inline => FileSyntax::standard().with_header(source)?,
        Dialect::Expression => (FileSyntax::standard().clone(), source),
    };
    let first_line = if body.len() < source.len() { 2 } else { 1 };
    let body = body.replace("\r\n", "\n").replace('\r', "\n");
    // Jinja drops the final newline. Rendering puts it back where Ansible does.
    let body = match body.strip_suffix('\n') {
        Some(shorter) if !syntax.keep_trailing_newline => shorter,
        _ => &body,
    };
    let is_expression = *dialect == Dialect::Expression;
    let parsed = lexer::tokenize(body, first_line, &syntax, is_expression).and_then(|tokens| {
        limits::check(&tokens)?;
        parser::parse(&tokens, dialect, &syntax)
    });
    parsed.map_err(|SyntaxError { line, mut problem }| {
        if is_expression && body.contains("{{") {
            problem += "; a condition is an expression already, so leave out the braces";
        }
        let message = if first_line > 1 || body.trim_end().contains('\n') {
            format!("syntax error in template at line {line}: {problem}")
        } else {
            format!("syntax error in template: {problem}")
        };
        Error::syntax(message, line)
    })
}
