//! A file's bytes as lines.

use std::borrow::Cow;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

#[derive(Clone, Copy)]
pub struct Line<'a> {
    pub start: usize,
    /// With its ending, if it has one.
    pub bytes: &'a [u8],
}

/// Where the first line starts.
pub fn start(text: &[u8]) -> usize {
    if text.starts_with(BYTE_ORDER_MARK) {
        BYTE_ORDER_MARK.len()
    } else {
        0
    }
}

pub fn lines(text: &[u8]) -> impl Iterator<Item = Line<'_>> {
    let mut start = start(text);
    std::iter::from_fn(move || {
        let rest = Some(&text[start..]).filter(|rest| !rest.is_empty())?;
        let length = memchr::memchr(b'\n', rest).map_or(rest.len(), |newline| newline + 1);
        let line = Line {
            start,
            bytes: &rest[..length],
        };
        start += length;
        Some(line)
    })
}

/// How the file's first line ends.
pub fn usual_ending(text: &[u8]) -> &'static [u8] {
    lines(text).next().and_then(Line::ending).unwrap_or(b"\n")
}

pub fn without_ending(mut line: &[u8]) -> &[u8] {
    while let [rest @ .., b'\r' | b'\n'] = line {
        line = rest;
    }
    line
}

impl<'a> Line<'a> {
    pub fn end(self) -> usize {
        self.start + self.bytes.len()
    }

    pub fn ending(self) -> Option<&'static [u8]> {
        [&b"\r\n"[..], b"\n"]
            .into_iter()
            .find(|ending| self.bytes.ends_with(ending))
    }

    /// As it would be in a file with Unix line endings.
    pub fn as_unix(self) -> Cow<'a, [u8]> {
        match self.bytes {
            [content @ .., b'\r', b'\n'] => [content, b"\n"].concat().into(),
            other => other.into(),
        }
    }
}
