//! The reasons for which a line is not carried out.

pub type Parsed<T> = Result<T, Refusal>;

/// The reason why a line is not carried out. It may name a key, but never shows a value, which
/// may be a secret.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Refusal {
    /// The value of this key lacks this form.
    #[error("`{0}` must be {1}")]
    Wrong(String, String),
    #[error("`{0}` is missing")]
    Missing(String),
    /// The line breaks some other rule of the protocol, as the message says.
    #[error("{0}")]
    Invalid(String),
    #[error(
        "too many calls are in flight while a question is open; answer it, and send this again"
    )]
    Busy,
}

/// Makes a [`Refusal::Invalid`] from the arguments of `format!`.
macro_rules! invalid {
    ($($message:tt)*) => { $crate::refusal::Refusal::Invalid(format!($($message)*)) };
}
pub(crate) use invalid;
