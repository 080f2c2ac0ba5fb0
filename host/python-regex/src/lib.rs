//! Python's regular expressions, on fancy-regex.
//!
//! A pattern is translated where the two syntaxes differ, and searched with Python's rules for `$`
//! and for empty matches. [`LinePattern`] searches the bytes of a file's lines. `TextPattern`,
//! behind the feature `text`, searches Unicode text.

#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod syntax;
mod template;
#[cfg(feature = "text")]
mod text;

use std::fmt;
use std::ops::Range;

use fancy_regex::{BytesMode, Expr, RegexBuilder};

#[cfg(feature = "text")]
pub use text::{Match, TextPattern};

/// What is wrong with a pattern or a replacement, or why a search was given up.
#[derive(Debug)]
pub struct Error {
    kind: ErrorKind,
    /// The pattern or the replacement.
    text: String,
    why: String,
}

/// The kinds of [`Error`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    /// The pattern is not valid.
    Pattern,
    /// The replacement is not valid.
    Replacement,
    /// The search took too many steps.
    GaveUp,
}

impl Error {
    fn new(kind: ErrorKind, text: &str, why: impl ToString) -> Error {
        let (text, why) = (text.to_owned(), why.to_string());
        Error { kind, text, why }
    }

    /// Returns what kind of error this is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

/// A pattern to search single lines with. A line includes its newline.
/// It works on bytes: `\w`, `\d`, `\s` and case are ASCII.
pub struct LinePattern {
    regex: fancy_regex::Regex,
    text: String,
    required: String,
}

/// A group's name, and what it matched.
pub type Group<'p, 't> = (Option<&'p str>, Option<&'t [u8]>);

impl LinePattern {
    /// Compiles a pattern.
    pub fn new(text: &str) -> Result<LinePattern, Error> {
        let invalid = |why: String| Error::new(ErrorKind::Pattern, text, why);
        let translated = syntax::translate(text, "(?m:$)", true).map_err(invalid)?;
        // A search steps back at each byte of a file, and the call's limits bound it.
        let regex = RegexBuilder::new(&translated)
            .backtrack_limit(usize::MAX)
            .bytes_mode(BytesMode::Ascii)
            .build();
        Ok(LinePattern {
            regex: regex.map_err(|why| invalid(why.to_string()))?,
            text: text.to_owned(),
            required: longest_literal(&translated).unwrap_or_default(),
        })
    }

    /// Returns text that every match contains. It may be empty.
    pub fn required_text(&self) -> &[u8] {
        self.required.as_bytes()
    }

    /// Returns where the first match is.
    pub fn find(&self, text: &[u8]) -> Result<Option<Range<usize>>, Error> {
        let found = self.regex.find(text).map_err(|why| self.gave_up(&why))?;
        Ok(found.map(|found| found.start()..found.end()))
    }

    /// Returns whether the pattern matches anywhere in the line.
    pub fn is_match(&self, line: &[u8]) -> Result<bool, Error> {
        self.regex.is_match(line).map_err(|why| self.gave_up(&why))
    }

    /// Returns `template` with `\1` and `\g<name>` filled in from the first match in `line`.
    pub fn expand(&self, line: &[u8], template: &str) -> Result<Option<Vec<u8>>, Error> {
        let Some(captures) = self
            .regex
            .captures(line)
            .map_err(|why| self.gave_up(&why))?
        else {
            return Ok(None);
        };
        let group = |name: &str| {
            let named = || {
                self.regex
                    .capture_names()
                    .position(|known| known == Some(name))
            };
            let index = name
                .parse()
                .ok()
                .or_else(named)
                .filter(|index| *index < captures.len())?;
            Some(
                captures
                    .get(index)
                    .map_or(&[][..], |found| &line[found.start()..found.end()]),
            )
        };
        let invalid = |why| Error::new(ErrorKind::Replacement, template, why);
        template::expand(template, group).map(Some).map_err(invalid)
    }

    /// Returns each group of the first match. One that took no part has no text.
    pub fn groups<'a>(&self, text: &'a [u8]) -> Result<Vec<Group<'_, 'a>>, Error> {
        let captures = self
            .regex
            .captures(text)
            .map_err(|why| self.gave_up(&why))?;
        let Some(captures) = captures else {
            return Ok(Vec::new());
        };
        let names = self.regex.capture_names().enumerate().skip(1);
        let bytes = |index| {
            captures
                .get(index)
                .map(|found| &text[found.start()..found.end()])
        };
        Ok(names.map(|(index, name)| (name, bytes(index))).collect())
    }

    fn gave_up(&self, why: &fancy_regex::Error) -> Error {
        Error::new(ErrorKind::GaveUp, &self.text, why)
    }
}

fn longest_literal(pattern: &str) -> Option<String> {
    fn collect(part: &Expr, runs: &mut String) {
        match part {
            Expr::Concat(parts) => parts.iter().for_each(|part| collect(part, runs)),
            Expr::Group(inner) => collect(inner, runs),
            Expr::Literal { val, casei: false } if val.is_ascii() => *runs += val,
            _ => runs.push('\n'),
        }
    }
    let mut runs = String::new();
    collect(&Expr::parse_tree(pattern).ok()?.expr, &mut runs);
    runs.split('\n')
        .max_by_key(|run| run.len())
        .map(str::to_owned)
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Error { kind, text, why } = self;
        match kind {
            ErrorKind::Pattern => write!(f, "the regular expression `{text}` is not valid: {why}"),
            ErrorKind::Replacement => write!(f, "the replacement `{text}` is not valid: {why}"),
            ErrorKind::GaveUp => write!(f, "searching for `{text}` failed: {why}"),
        }
    }
}

impl std::error::Error for Error {}

#[cfg(test)]
mod tests {
    use super::LinePattern;

    #[test]
    fn matches_as_python_does() {
        for (pattern, line, expected) in [
            ("^a$", &b"a\n"[..], true),
            ("^$", b"a\n", false),
            ("^$", b"\n", true),
            (r"a\Z", b"a\n", false),
            (r"^a\s", b"a\n", true),
            (r"\<a\>", b"<a>\n", true),
            (r"[[$]x", b"[x\n", true),
            (r"[]a]", b"]\n", true),
            (r"[^]a]b", b"]b\n", false),
            (r"[a&&b]", b"&\n", true),
            (r"[\w.-]+=", b"a-=\n", true),
            (r"x{ y}", b"x{ y}\n", true),
            (r"^a{,2}b", b"aab\n", true),
            (r"(?i)^PORT\b", b"port 1\n", true),
            (r"(?i)(?<!#)PORT\b", b"port 1\n", true),
            (r"^(?!#)(\w)\1", b"aa\n", true),
            (r"(?P<x>a)(?P=x)(b)\2", b"aabb\n", true),
            (r"^a.b", b"a\xffb\n", true),
            (r"^a[^=]b", b"a\xffb\n", true),
            ("^caf\u{e9}$", "caf\u{e9}\n".as_bytes(), true),
            ("(?i)^CAF\u{e9}(?=$)", "caf\u{e9}\n".as_bytes(), true),
            ("^caf[\u{e9}e]", "caf\u{e9}\n".as_bytes(), true),
            (r"\xe9", b"caf\xe9\n", true),
            (r"a\040b\#", b"a b#\n", true),
        ] {
            let compiled = LinePattern::new(pattern).unwrap_or_else(|error| panic!("{error}"));
            assert_eq!(compiled.is_match(line).unwrap(), expected, "{pattern}");
        }
    }

    #[test]
    fn knows_text_that_every_match_contains() {
        for (pattern, required) in [
            (r"^#?\s*(Port) \d", "Port "),
            (r"abc?\.", "ab"),
            ("ab|cd", ""),
            ("(?i)port", ""),
            ("(?!port)x", "x"),
        ] {
            let compiled = LinePattern::new(pattern).unwrap();
            assert_eq!(compiled.required_text(), required.as_bytes(), "{pattern}");
        }
    }

    #[test]
    fn refuses_what_python_refuses() {
        for pattern in ["(", "[a", r"\h", "a\\", "*a"] {
            assert!(LinePattern::new(pattern).is_err(), "{pattern}");
        }
    }

    #[test]
    fn fills_in_groups() {
        let pattern = LinePattern::new(r"(?P<key>\w+)=(x)?(.*)$").unwrap();
        let expand = |template| pattern.expand(b"a=b\n", template);
        assert_eq!(
            expand(r"\g<key>\2\t\g<3>0\.\\\101").unwrap().unwrap(),
            b"a\tb0\\.\\A"
        );
        assert!(expand(r"\4").is_err());
        assert!(expand(r"\q").is_err());
    }
}
