//! Why a template cannot be rendered.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use super::Variables;
use crate::{Undefined, Value};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub struct Error(Arc<Undefined>);

impl Error {
    pub fn new(message: impl Into<String>) -> Error {
        Error(Arc::new(Undefined {
            message: message.into(),
            variable: None,
            is_failure: true,
            is_lacking: false,
        }))
    }

    /// For something that Ansible has and wexec does not.
    pub fn lacking(message: impl Into<String>) -> Error {
        let mut error = Error::new(message);
        Arc::make_mut(&mut error.0).is_lacking = true;
        error
    }

    /// Whether it was made by [`Error::lacking`].
    pub fn is_lacking(&self) -> bool {
        self.0.is_lacking
    }

    /// Whether the cause is a value that is not defined.
    pub fn is_undefined(&self) -> bool {
        !self.0.is_failure
    }

    /// Says where a failure happened. That something is undefined needs no such help.
    pub(super) fn within(self, what: impl fmt::Display) -> Error {
        if self.is_undefined() {
            self
        } else {
            self.reworded(|message| format!("{what}: {message}"))
        }
    }

    pub(super) fn at_line(self, path: &Path, line: usize, source: &str) -> Error {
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
    pub(super) fn with_hint(mut self, variables: &dyn Variables) -> Error {
        let Some(wanted) = Arc::make_mut(&mut self.0).variable.take() else {
            return self;
        };
        let names = variables.names();
        let others = names
            .iter()
            .filter(|name| **name != wanted)
            .map(|name| &**name);
        match wexec_manifest::nearest(&wanted, others) {
            Some(near) => self.reworded(|message| {
                message.replacen(
                    " is undefined",
                    &format!(" is undefined; did you mean '{near}'?"),
                    1,
                )
            }),
            None => self,
        }
    }

    fn reworded(mut self, reword: impl FnOnce(&str) -> String) -> Error {
        let inner = Arc::make_mut(&mut self.0);
        inner.message = reword(&inner.message);
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

/// An error becomes a value when it may never be looked at.
impl From<Error> for Value {
    fn from(error: Error) -> Value {
        Value::Undefined(error.0)
    }
}

impl Value {
    /// The value, unless it is undefined.
    pub fn defined(self) -> Result<Value> {
        match self {
            Value::Undefined(why) => Err(Error(why)),
            other => Ok(other),
        }
    }

    /// Whether there is a value. One that exists and cannot be worked out is an error.
    pub fn is_defined(&self) -> Result<bool> {
        match self {
            Value::Undefined(why) if why.is_failure => Err(Error(why.clone())),
            other => Ok(!matches!(other, Value::Undefined(_))),
        }
    }
}
