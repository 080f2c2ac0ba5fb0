//! Keeping text from acting on the terminal that shows it.

use std::fmt::Write;

/// Spells control characters, newline and tab aside, as `\u001b`. JSON stays the same JSON.
pub fn printable(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    let mut rest = text;
    loop {
        let is_plain = |byte: &u8| matches!(byte, b' '..=b'~' | b'\n');
        let (plain, other) = rest.split_at(rest.bytes().take_while(is_plain).count());
        out.push_str(plain);
        let Some(c) = other.chars().next() else {
            return out;
        };
        rest = &other[c.len_utf8()..];
        let reorders = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if reorders || (c.is_control() && c != '\t') {
            let _ = write!(out, "\\u{:04x}", u32::from(c));
        } else {
            out.push(c);
        }
    }
}

/// Escapes as [`printable`] does, and newlines too, so that a name cannot pass for a line of
/// wexec's own.
pub fn one_line(text: &str) -> String {
    printable(text).replace('\n', "\\u000a")
}
