//! The parts that errors are made of: their causes, and what a target has said.

use std::error::Error;
use std::fmt;
use std::sync::Arc;

use wexec_common::reason;
use wexec_manifest::Secrets;

/// The error that led to another, in a form that can be cloned for every call that it fails.
///
/// It dereferences to that error, which is also what [`Error::source`] returns. A message already
/// includes that of its cause. Two causes are equal if they display alike.
#[derive(Debug, Clone)]
pub struct Cause(Arc<dyn Error + Send + Sync>);

impl Cause {
    /// Keeps only the masked message if it holds a secret, since a source would give that away.
    pub(crate) fn masked(self, secrets: &Secrets) -> Cause {
        match secrets.mask(&self.to_string()) {
            std::borrow::Cow::Borrowed(_) => self,
            std::borrow::Cow::Owned(masked) => masked.into(),
        }
    }
}

impl<E: Into<Box<dyn Error + Send + Sync>>> From<E> for Cause {
    fn from(error: E) -> Cause {
        Cause(error.into().into())
    }
}

impl std::ops::Deref for Cause {
    type Target = dyn Error + Send + Sync;

    fn deref(&self) -> &Self::Target {
        &*self.0
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.downcast_ref() {
            Some(error) => f.write_str(&reason(error)),
            None => self.0.fmt(f),
        }
    }
}

impl PartialEq for Cause {
    fn eq(&self, other: &Cause) -> bool {
        self.to_string() == other.to_string()
    }
}

impl Eq for Cause {}

/// The [`excerpt`] of what a target printed. It displays as the end of a message, or as nothing.
#[derive(Debug, Clone)]
pub struct Excerpt(pub String);

impl Excerpt {
    pub fn of(text: &str) -> Excerpt {
        Excerpt(excerpt(text))
    }
}

impl fmt::Display for Excerpt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.0 {
            "" => Ok(()),
            said => write!(f, "; the target said: {said}"),
        }
    }
}

/// Returns the end of a target's words, as one line that is safe to print.
pub fn excerpt(text: &str) -> String {
    const MAX_BYTES: usize = 500;
    let text = text.trim_end();
    let end = &text[text.ceil_char_boundary(text.len().saturating_sub(MAX_BYTES))..];
    let words: Vec<_> = end
        .split_whitespace()
        .map(|word| word.replace(char::is_control, "?"))
        .collect();
    words.join(" ")
}

#[cfg(test)]
mod tests {
    use std::io;

    use super::*;

    #[test]
    fn masking_drops_a_source_only_if_it_shows_a_secret() {
        let mut secrets = Secrets::default();
        secrets.add("sesame");
        let masked = |text| Cause::from(io::Error::other(text)).masked(&secrets);
        assert!(masked("no luck").is::<io::Error>());
        let cause = masked("sesame is wrong");
        assert_eq!(
            cause.to_string(),
            format!("{} is wrong", wexec_manifest::MASK)
        );
        assert!(!format!("{cause:?}").contains("sesame"));
    }
}
