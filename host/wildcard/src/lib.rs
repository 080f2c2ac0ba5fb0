//! Shell patterns as `fnmatch` reads them: `*` also matches `/` and a leading dot.

#![forbid(unsafe_code)]
#![warn(missing_docs)]

use glob::Pattern;

/// A pattern with `*`, `?`, `[a-c]` and `[!a-c]`.
pub enum Wildcard {
    /// A well-formed pattern.
    Pattern(Pattern),
    /// A malformed pattern, such as `a[`, which matches only itself.
    Literal(String),
}

impl Wildcard {
    /// Reads a pattern. Several stars in a row mean the same as one.
    pub fn new(text: &str) -> Wildcard {
        let mut single = text.to_owned();
        while single.contains("**") {
            single = single.replace("**", "*");
        }
        Pattern::new(&single).map_or(Wildcard::Literal(single), Wildcard::Pattern)
    }

    /// Returns whether the whole name matches.
    pub fn matches(&self, name: &str) -> bool {
        match self {
            Wildcard::Pattern(pattern) => pattern.matches(name),
            Wildcard::Literal(text) => text == name,
        }
    }
}
