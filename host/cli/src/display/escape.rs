//! Keeping text from acting on the terminal that shows it.

use std::fmt::Write;

/// Spells control characters, newline and tab aside, as `\u001b`. JSON stays the same JSON.
pub fn printable(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for c in text.chars() {
        let reorders = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if reorders || (c.is_control() && c != '\n' && c != '\t') {
            let _ = write!(out, "\\u{:04x}", u32::from(c));
        } else {
            out.push(c);
        }
    }
    out
}

/// For a name that must not pass for a line of ours.
pub fn one_line(text: &str) -> String {
    printable(text).replace('\n', "\\u000a")
}
