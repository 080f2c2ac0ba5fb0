//! How a call fails.

use std::fmt;

#[doc(inline)]
pub use crate::host::types::ErrorKind;
use crate::{Map, Value, host};

/// A result whose error fails the task.
///
/// ```
/// fn port(text: &str) -> wexec_sdk::Result<u16> {
///     Ok(text.parse()?)
/// }
/// assert!(port("http").is_err());
/// ```
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure: a sentence for the operator, and any further keys of the result.
///
/// `?` converts any standard error.
///
/// ```
/// let error = wexec_sdk::Error::new("the service did not start").with("rc", 3);
/// assert_eq!(error.to_string(), "the service did not start");
/// assert_eq!(error.kind(), wexec_sdk::ErrorKind::Other);
/// assert_eq!(error.context("app").to_string(), "app: the service did not start");
/// ```
#[derive(Debug)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    keys: Map,
    is_temporary: bool,
}

impl Error {
    /// A failure with this `msg`.
    pub fn new(message: impl Into<String>) -> Error {
        Error {
            kind: ErrorKind::Other,
            message: message.into(),
            keys: Map::new(),
            is_temporary: false,
        }
    }

    /// Adds a key to the failed result.
    #[must_use]
    pub fn with(mut self, key: &str, value: impl Into<Value>) -> Error {
        self.keys.insert(key.to_owned(), value.into());
        self
    }

    /// Adds several keys to the failed result.
    #[must_use]
    pub fn with_all(mut self, mut keys: Map) -> Error {
        self.keys.append(&mut keys);
        self
    }

    /// Puts a few words and a colon before the message.
    #[must_use]
    pub fn context(mut self, words: impl fmt::Display) -> Error {
        self.message = format!("{words}: {}", self.message);
        self
    }

    /// Why the host refused. `Other` for the module's own errors.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Whether an [`api`](crate::api) call got no answer, or one that the server is busy or broken.
    /// A wait may go on after such an error.
    pub fn is_temporary(&self) -> bool {
        self.is_temporary
    }

    pub(crate) fn temporary_if(mut self, is_temporary: bool) -> Error {
        self.is_temporary = is_temporary;
        self
    }

    pub(crate) fn of_kind(kind: ErrorKind, message: String) -> Error {
        Error {
            kind,
            ..Error::new(message)
        }
    }

    pub(crate) fn from_host(error: host::types::Error) -> Error {
        Error::of_kind(error.kind, error.message)
    }

    pub(crate) fn into_result(self) -> Map {
        let message = self.message.clone();
        self.with("failed", true).with("msg", message).keys
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl<E: std::error::Error> From<E> for Error {
    fn from(error: E) -> Error {
        Error::new(error.to_string())
    }
}

/// Returns an [`Error`] with a formatted message.
///
/// ```
/// fn check(port: u16) -> wexec_sdk::Result<()> {
///     if port < 1024 {
///         wexec_sdk::bail!("port {port} is reserved");
///     }
///     Ok(())
/// }
/// assert_eq!(check(80).unwrap_err().to_string(), "port 80 is reserved");
/// ```
#[macro_export]
macro_rules! bail {
    ($($message:tt)+) => {
        return ::core::result::Result::Err($crate::Error::new(::std::format!($($message)+)))
    };
}
