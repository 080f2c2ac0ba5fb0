//! What a call reports.

use crate::{Args, Error, Map, Result, Value};

/// The result of a call that did not fail. The host adds `diff` and `effects`.
///
/// ```
/// use wexec_sdk::Outcome;
///
/// let outcome = Outcome::new(true).msg("user added").with("uid", 1001);
/// assert!(outcome.is_changed());
/// assert!(!Outcome::skipped("there is no such service").is_changed());
///
/// let error = outcome.warn("the home folder is missing").fail("the key was refused");
/// assert_eq!(error.to_string(), "the key was refused");
/// ```
#[derive(Debug, Clone, Default, PartialEq)]
#[must_use]
pub struct Outcome {
    changed: bool,
    keys: Map,
    warnings: Vec<Value>,
}

impl Outcome {
    /// `changed` says whether the call changed the target, or in check mode would have.
    pub fn new(changed: bool) -> Outcome {
        Outcome {
            changed,
            ..Outcome::default()
        }
    }

    /// Reports that nothing had to change.
    pub fn unchanged() -> Outcome {
        Outcome::new(false)
    }

    /// The task was not carried out, for this reason.
    pub fn skipped(why: impl Into<String>) -> Outcome {
        Outcome::unchanged().with("skipped", true).msg(why)
    }

    /// Sets `msg`.
    pub fn msg(self, message: impl Into<String>) -> Outcome {
        self.with("msg", message.into())
    }

    /// Sets a key of the result.
    pub fn with(mut self, key: &str, value: impl Into<Value>) -> Outcome {
        self.keys.insert(key.to_owned(), value.into());
        self
    }

    /// Sets a key whose text later tasks can use, but which is masked wherever it would be shown.
    ///
    /// ```no_run
    /// let outcome = wexec_sdk::Outcome::new(true).with_secret("token", "from the server");
    /// ```
    pub fn with_secret(self, key: &str, secret: impl Into<String>) -> Outcome {
        let secret = secret.into();
        crate::task::keep_secret(&secret);
        self.with(key, secret)
    }

    /// Sets several keys of the result.
    pub fn with_all(mut self, mut keys: Map) -> Outcome {
        self.keys.append(&mut keys);
        self
    }

    /// Adds to `warnings`.
    pub fn warn(mut self, warning: impl Into<String>) -> Outcome {
        self.warnings.push(warning.into().into());
        self
    }

    /// Turns it into a failure that keeps its keys.
    pub fn fail(self, message: impl Into<String>) -> Error {
        Error::new(message).with_all(self.into_result())
    }

    /// Whether it reports a change.
    pub fn is_changed(&self) -> bool {
        self.changed
    }

    fn into_result(mut self) -> Map {
        self.keys.insert("changed".to_owned(), self.changed.into());
        if !self.warnings.is_empty() {
            self.keys
                .insert("warnings".to_owned(), self.warnings.into());
        }
        self.keys
    }
}

impl From<bool> for Outcome {
    fn from(changed: bool) -> Outcome {
        Outcome::new(changed)
    }
}

/// One call, from JSON to JSON.
pub fn run<A: Args>(arguments: &str, module: impl FnOnce(A) -> Result<Outcome>) -> String {
    let call = || module(A::from_map(&mut serde_json::from_str(arguments)?)?);
    let result = match call() {
        Ok(outcome) => outcome.into_result(),
        Err(error) => error.into_result(),
    };
    serde_json::to_string(&result).unwrap_or_default()
}
