//! Why a value cannot be worked out.
//!
//! Such an error is also a value, [`Value::Undefined`], since it matters only if somebody uses it.
//! That is why it lives beside [`Value`] and not with the templates.

use std::error::Error;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use crate::yaml::Span;
use crate::{Loader, Value, Variables};

/// How many characters of a template file's line a message quotes.
const MAX_QUOTED: usize = 200;

/// The kinds of [`EvalError`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum EvalErrorKind {
    /// A variable, an attribute or an item does not exist. Only this kind gives way to `default`.
    Undefined,
    /// A template does not parse.
    Syntax,
    /// Ansible has what is asked for, and wexec does not.
    Unsupported,
    /// Something volatile is used where [`Variables::allows_volatile`] forbids it.
    Premature,
    /// An operator, a filter, a test or a lookup failed.
    Failed,
}

/// An error in parsing or rendering a template. Cloning one is cheap.
#[derive(Debug, Clone, PartialEq)]
pub struct EvalError(Arc<Undefined>);

/// The parts of an [`EvalError`], as [`Value::Undefined`] holds them. They are joined into a
/// message only when it is shown.
#[derive(Debug, Clone)]
pub struct Undefined {
    kind: EvalErrorKind,
    problem: Problem,
    /// What was being done, innermost first, such as "the filter 'int' failed".
    contexts: Vec<String>,
    /// Where the innermost variable was written whose template has the error.
    span: Option<Arc<Span>>,
    /// The lines of template files that were being rendered, innermost first.
    lines: Vec<FileLine>,
}

#[derive(Debug, Clone)]
enum Problem {
    Message(String),
    /// A message about a line of the template's own text.
    AtLine(String, usize),
    /// The name of an undefined variable, and the nearest name that is defined.
    Name(Arc<str>, Option<Arc<str>>),
    Source(Arc<dyn Error + Send + Sync>),
}

#[derive(Debug, Clone)]
struct FileLine {
    path: Arc<Path>,
    number: usize,
    /// The line's text, unless the file is a vault.
    quoted: Option<String>,
}

impl EvalError {
    fn of(kind: EvalErrorKind, problem: Problem) -> Self {
        EvalError(Arc::new(Undefined {
            kind,
            problem,
            contexts: Vec::new(),
            span: None,
            lines: Vec::new(),
        }))
    }

    /// Returns an error of the kind [`EvalErrorKind::Failed`].
    pub fn new(message: impl Into<String>) -> Self {
        Self::of(EvalErrorKind::Failed, Problem::Message(message.into()))
    }

    /// Returns a failure that shows as `source` does, and keeps it for [`EvalError::get_ref`].
    pub fn caused_by(source: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        Self::of(EvalErrorKind::Failed, Problem::Source(source.into().into()))
    }

    /// Returns an error for something that Ansible has and wexec does not.
    pub fn unsupported(message: impl Into<String>) -> Self {
        Self::of(EvalErrorKind::Unsupported, Problem::Message(message.into()))
    }

    /// Returns an error for a mistake on this line of a template.
    pub fn syntax(message: String, line: usize) -> Self {
        Self::of(EvalErrorKind::Syntax, Problem::AtLine(message, line))
    }

    /// Returns an error of the kind [`EvalErrorKind::Premature`].
    pub fn premature() -> Self {
        let message = "this cannot be rendered ahead of its time".to_owned();
        Self::of(EvalErrorKind::Premature, Problem::Message(message))
    }

    /// Returns the error for a variable that nobody defined.
    pub fn undefined_variable(name: Arc<str>) -> Self {
        Self::of(EvalErrorKind::Undefined, Problem::Name(name, None))
    }

    /// Returns what kind of error this is.
    pub fn kind(&self) -> EvalErrorKind {
        self.0.kind
    }

    /// Returns whether the kind is [`EvalErrorKind::Undefined`].
    pub fn is_undefined(&self) -> bool {
        self.kind() == EvalErrorKind::Undefined
    }

    /// Returns whether the kind is [`EvalErrorKind::Unsupported`].
    pub fn is_unsupported(&self) -> bool {
        self.kind() == EvalErrorKind::Unsupported
    }

    /// Returns the name of the variable that nobody defined, if that is the cause.
    pub fn undefined_name(&self) -> Option<&str> {
        match &self.0.problem {
            Problem::Name(name, _) => Some(name),
            _ => None,
        }
    }

    /// Returns where the variable was written whose template has the error, if one has.
    pub fn span(&self) -> Option<&Span> {
        self.0.span.as_deref()
    }

    /// Returns the line of a syntax error, or else that of the template file being rendered.
    pub fn line(&self) -> Option<usize> {
        match self.0.problem {
            Problem::AtLine(_, line) => Some(line),
            _ => self.0.lines.first().map(|line| line.number),
        }
    }

    /// Returns the error that was given to [`EvalError::caused_by`].
    pub fn get_ref(&self) -> Option<&(dyn Error + Send + Sync + 'static)> {
        match &self.0.problem {
            Problem::Source(source) => Some(&**source),
            _ => None,
        }
    }

    /// Adds what was being done, unless the error is that something is undefined.
    pub fn within(mut self, context: impl fmt::Display) -> Self {
        if !self.is_undefined() {
            self.parts().contexts.push(context.to_string());
        }
        self
    }

    /// Adds the line that was being rendered of the file at `path`, whose text is `source`.
    pub fn at_line(mut self, path: &Arc<Path>, number: usize, source: &str) -> Self {
        let line = source.lines().nth(number.saturating_sub(1));
        let quote = || wexec_manifest::shortened(line.unwrap_or("").trim(), MAX_QUOTED).to_string();
        self.parts().lines.push(FileLine {
            quoted: (!Loader::is_vault(path)).then(quote),
            path: path.clone(),
            number,
        });
        self
    }

    /// Adds where the template was written that has the error, unless an inner one has it.
    pub fn in_variable(mut self, span: Option<&Arc<Span>>) -> Self {
        if self.0.span.is_none() && span.is_some() {
            self.parts().span = span.cloned();
        }
        self
    }

    /// Forgets the span if it is within `value`, whose place the caller knows and shows itself.
    pub fn without_span_in(mut self, value: &Value) -> Self {
        let has_span =
            |part: &Value| matches!(part, Value::Text(text) if text.span() == self.0.span.as_ref());
        if self.0.span.is_some() && value.any_part(&has_span) {
            self.parts().span = None;
        }
        self
    }

    /// Adds the defined variable whose name is nearest to that of an undefined one.
    pub fn with_hint(mut self, variables: &dyn Variables) -> Self {
        if let Problem::Name(wanted, None) = self.0.problem.clone()
            && variables.wants_hints()
        {
            let names = variables.names();
            let others = names.iter().filter(|name| **name != wanted);
            let near = wexec_manifest::nearest(&wanted, others.map(|name| &**name));
            self.parts().problem = Problem::Name(wanted, near.map(Arc::from));
        }
        self
    }

    fn parts(&mut self) -> &mut Undefined {
        Arc::make_mut(&mut self.0)
    }
}

impl Undefined {
    /// Writes the message, with the variable's place if `span` is given.
    fn write(&self, span: Option<&Span>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for context in self.contexts.iter().rev() {
            write!(f, "{context}: ")?;
        }
        match &self.problem {
            Problem::Message(message) | Problem::AtLine(message, _) => f.write_str(message)?,
            Problem::Name(name, None) => write!(f, "'{name}' is undefined")?,
            Problem::Name(name, Some(near)) => {
                write!(f, "'{name}' is undefined; did you mean '{near}'?")?
            }
            Problem::Source(source) => write!(f, "{source}")?,
        }
        if let Some(span) = span {
            let (path, line) = (span.path().display(), span.line());
            write!(f, "\n  in a variable written at {path}:{line}")?;
        }
        for line in &self.lines {
            write!(f, "\n  in {}:{}", line.path.display(), line.number)?;
            if let Some(quoted) = &line.quoted {
                write!(f, ": {quoted}")?;
            }
        }
        Ok(())
    }
}

impl fmt::Display for Undefined {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write(None, f)
    }
}

/// Two errors are equal if they are of one kind and say the same.
impl PartialEq for Undefined {
    fn eq(&self, other: &Self) -> bool {
        self.kind == other.kind && self.to_string() == other.to_string()
    }
}

impl fmt::Display for EvalError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let span = if self.is_undefined() {
            self.span()
        } else {
            None
        };
        self.0.write(span, f)
    }
}

/// The message holds that of the wrapped error, so the chain goes on with that error's source.
impl Error for EvalError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.get_ref()?.source()
    }
}

impl From<EvalError> for String {
    fn from(error: EvalError) -> String {
        error.to_string()
    }
}

impl From<EvalError> for Value {
    fn from(error: EvalError) -> Value {
        Value::Undefined(error.0)
    }
}

impl Value {
    /// Returns a value that does not exist, for the reason in `message`.
    pub fn undefined(message: impl Into<String>) -> Self {
        EvalError::of(EvalErrorKind::Undefined, Problem::Message(message.into())).into()
    }

    /// Returns the value, or the error that it stands for.
    pub fn defined(self) -> Result<Value, EvalError> {
        match self {
            Value::Undefined(why) => Err(EvalError(why)),
            other => Ok(other),
        }
    }

    /// Returns whether there is a value. One that exists and cannot be worked out is an error.
    pub fn is_defined(&self) -> Result<bool, EvalError> {
        match self {
            Value::Undefined(why) if why.kind == EvalErrorKind::Undefined => Ok(false),
            Value::Undefined(why) => Err(EvalError(why.clone())),
            _ => Ok(true),
        }
    }
}
