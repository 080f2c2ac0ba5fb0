//! Why a template cannot be rendered.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use crate::{Undefined, Value, Variables};

type Result<T> = std::result::Result<T, EvalError>;

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub struct EvalError(Arc<Undefined>);

/// The kinds of [`EvalError`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum EvalErrorKind {
    /// A variable, an attribute or an item does not exist.
    Undefined,
    /// Ansible has what is asked for, and wexec does not.
    Unsupported,
    /// An operator, a filter, a test or a lookup failed.
    Failed,
}

impl EvalError {
    pub fn new(message: impl Into<String>) -> EvalError {
        EvalError(Arc::new(Undefined {
            message: message.into(),
            variable: None,
            is_failure: true,
            is_lacking: false,
        }))
    }

    /// For something that Ansible has and wexec does not.
    pub fn lacking(message: impl Into<String>) -> EvalError {
        let mut error = EvalError::new(message);
        Arc::make_mut(&mut error.0).is_lacking = true;
        error
    }

    /// Returns what kind of error this is.
    pub fn kind(&self) -> EvalErrorKind {
        match (self.0.is_failure, self.0.is_lacking) {
            (false, _) => EvalErrorKind::Undefined,
            (_, true) => EvalErrorKind::Unsupported,
            _ => EvalErrorKind::Failed,
        }
    }

    /// Returns the name of the variable that nobody defined, if that is the cause.
    pub fn undefined_name(&self) -> Option<&str> {
        self.0.variable.as_deref()
    }

    /// Returns an error for something that Ansible has and wexec does not.
    pub fn unsupported(message: impl Into<String>) -> EvalError {
        EvalError::lacking(message)
    }

    /// Whether the kind is [`EvalErrorKind::Unsupported`].
    pub fn is_unsupported(&self) -> bool {
        self.0.is_lacking
    }

    /// Whether it was made by [`EvalError::lacking`].
    pub fn is_lacking(&self) -> bool {
        self.0.is_lacking
    }

    /// Whether the cause is a value that is not defined.
    pub fn is_undefined(&self) -> bool {
        !self.0.is_failure
    }

    /// Says where a failure happened. That something is undefined needs no such help.
    pub fn within(self, what: impl fmt::Display) -> EvalError {
        if self.is_undefined() {
            self
        } else {
            self.reworded(|message| format!("{what}: {message}"))
        }
    }

    pub fn at_line(self, path: &Path, line: usize, source: &str) -> EvalError {
        if crate::Loader::is_vault(path) {
            return self.reworded(|message| format!("{message}\n  in {}:{line}", path.display()));
        }
        let text = source
            .lines()
            .nth(line.saturating_sub(1))
            .unwrap_or_default()
            .trim();
        let text = wexec_manifest::shortened(text, 200);
        self.reworded(|message| format!("{message}\n  in {}:{line}: {text}", path.display()))
    }

    /// Names the defined variable that is nearest to an undefined one.
    pub fn with_hint(self, variables: &dyn Variables) -> EvalError {
        let Some(wanted) = self.0.variable.clone() else {
            return self;
        };
        let names = variables.names();
        let others = names
            .iter()
            .filter(|name| **name != wanted)
            .map(|name| &**name);
        match wexec_manifest::nearest(&wanted, others) {
            Some(near) if !self.0.message.contains("; did you mean") => self.reworded(|message| {
                message.replacen(
                    " is undefined",
                    &format!(" is undefined; did you mean '{near}'?"),
                    1,
                )
            }),
            _ => self,
        }
    }

    fn reworded(mut self, reword: impl FnOnce(&str) -> String) -> EvalError {
        let inner = Arc::make_mut(&mut self.0);
        inner.message = reword(&inner.message);
        self
    }
}

impl fmt::Display for EvalError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

/// An error becomes a value when it may never be looked at.
impl From<EvalError> for Value {
    fn from(error: EvalError) -> Value {
        Value::Undefined(error.0)
    }
}

impl Value {
    /// The value, unless it is undefined.
    pub fn defined(self) -> Result<Value> {
        match self {
            Value::Undefined(why) => Err(EvalError(why)),
            other => Ok(other),
        }
    }

    /// Whether there is a value. One that exists and cannot be worked out is an error.
    pub fn is_defined(&self) -> Result<bool> {
        match self {
            Value::Undefined(why) if why.is_failure => Err(EvalError(why.clone())),
            other => Ok(!matches!(other, Value::Undefined(_))),
        }
    }
}
