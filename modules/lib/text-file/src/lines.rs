//! A file's bytes as lines.

use std::ops::Range;

use memchr::memmem::Finder;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

#[derive(Clone, Copy)]
pub struct Line<'a> {
    pub start: usize,
    /// The line's bytes, with its ending if it has one.
    pub bytes: &'a [u8],
}

/// Returns the offset at which the first line starts.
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

/// The line that holds the byte at `offset`. At the end of the text it may be empty.
pub fn line_at(text: &[u8], offset: usize) -> Line<'_> {
    let start = memchr::memrchr(b'\n', &text[..offset]).map_or(start(text), |newline| newline + 1);
    let end = memchr::memchr(b'\n', &text[offset..]).map_or(text.len(), |at| offset + at + 1);
    Line {
        start,
        bytes: &text[start..end],
    }
}

/// The lines in which `needle` starts. Skipping to them is far quicker than looking at each line.
pub fn lines_with<'t>(text: &'t [u8], needle: &[u8]) -> impl Iterator<Item = Line<'t>> {
    let finder = Finder::new(needle);
    let mut from = start(text);
    std::iter::from_fn(move || {
        let rest = Some(&text[from..]).filter(|rest| !rest.is_empty())?;
        let line = line_at(text, from + finder.find(rest)?);
        from = line.end();
        Some(line)
    })
}

/// `text` with whole lines in place of `range`. A last line before them is given its ending.
pub fn splice(text: &[u8], range: Range<usize>, new: &[u8]) -> Vec<u8> {
    let before = &text[..range.start];
    let lacks_ending = before.len() > start(text) && !before.ends_with(b"\n");
    let ending = if lacks_ending {
        usual_ending(text)
    } else {
        b""
    };
    [before, ending, new, &text[range.end..]].concat()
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

    pub fn content(self) -> &'a [u8] {
        without_ending(self.bytes)
    }

    pub fn ending(self) -> Option<&'static [u8]> {
        [&b"\r\n"[..], b"\n"]
            .into_iter()
            .find(|ending| self.bytes.ends_with(ending))
    }
}
