//! Finding sections and options in an INI file's bytes.

use std::ops::Range;

use text_file::{Line, lines};

/// One option, with the lines that continue its value.
pub struct Entry<'a> {
    pub range: Range<usize>,
    pub is_active: bool,
    /// The value, or `None` if the line has no `=`.
    pub value: Option<&'a [u8]>,
}

/// The lines of each section with this name, header first. `None` names those before any header.
pub fn sections<'a>(text: &'a [u8], name: Option<&str>) -> Vec<Vec<Line<'a>>> {
    let mut is_inside = name.is_none();
    let mut found = if is_inside {
        vec![Vec::new()]
    } else {
        Vec::new()
    };
    for line in lines(text) {
        if let Some(header) = line.bytes.strip_prefix(b"[") {
            let rest = name.and_then(|name| {
                header
                    .trim_ascii_start()
                    .strip_prefix(name.trim().as_bytes())
            });
            is_inside = rest.is_some_and(|rest| rest.trim_ascii_start().starts_with(b"]"));
            found.extend(is_inside.then(Vec::new));
        }
        if let Some(section) = found.last_mut()
            && is_inside
        {
            section.push(line);
        }
    }
    found
}

pub fn is_blank_or_comment(line: Line) -> bool {
    matches!(line.bytes.trim_ascii_start(), [] | [b'#' | b';', ..])
}

/// Returns the entries of a section that set `option`. Indented lines count as a value's
/// continuation only if that makes it one of `known`, since many files indent their options.
pub fn entries<'a>(
    text: &'a [u8],
    section: &[Line<'a>],
    option: &str,
    known: &[String],
) -> Vec<Entry<'a>> {
    let entry = |line: &Line<'a>| {
        let (is_active, rest) = match line.content().trim_ascii_start() {
            [b'#' | b';', rest @ ..] => (false, rest.trim_ascii_start()),
            rest => (true, rest),
        };
        let value = match rest.strip_prefix(option.as_bytes())?.trim_ascii_start() {
            [] => None,
            [b'=', value @ ..] => Some(value.trim_ascii_start()),
            _ => return None,
        };
        let start = line.start + line.content().len() - value.map_or(0, <[u8]>::len);
        let continued = known
            .iter()
            .filter(|known| known.contains('\n'))
            .find_map(|known| {
                let known = known.trim_start_matches([' ', '\t']).as_bytes();
                let last = text[start..]
                    .starts_with(known)
                    .then(|| text_file::line_at(text, start + known.len()))?;
                (last.start + last.content().len() == start + known.len())
                    .then(|| (&text[start..][..known.len()], last.end()))
            });
        let (value, end) = continued.map_or((value, line.end()), |(value, end)| (Some(value), end));
        Some(Entry {
            range: line.start..end,
            is_active,
            value,
        })
    };
    let mut found: Vec<_> = section.iter().filter_map(entry).collect();
    found.dedup_by(|next, previous| next.range.start < previous.range.end);
    found
}

impl Entry<'_> {
    pub fn has(&self, value: &str) -> bool {
        self.value.unwrap_or_default() == value.trim_start_matches([' ', '\t']).as_bytes()
    }
}
