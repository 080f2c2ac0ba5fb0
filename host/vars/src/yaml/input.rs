//! Keeping from the parser the input that it cannot report on, or would panic on.

use std::sync::Arc;

use super::{Source, SyntaxError};

/// The parser needs a line break at the end. This one survives in a block scalar as it is, so it
/// can be taken off again.
pub(super) const LAST_BREAK: &str = "\u{2029}";

/// The parser would refuse the same characters, but not say where.
pub(super) fn check_characters(text: &str, source: &Arc<Source>) -> Result<(), SyntaxError> {
    let is_allowed = |c: char| {
        matches!(c, '\t' | '\n' | '\r' | '\u{85}')
            || !(c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'))
    };
    match text.char_indices().find(|(_, c)| !is_allowed(*c)) {
        None => Ok(()),
        Some((at, found)) => Err(source.place_after(&text[..at]).error(format!(
            "YAML does not allow the character U+{:04X}; remove it, and save the file as UTF-8",
            u32::from(found)
        ))),
    }
}

/// The text with a space before each comma that may end a tag, as in `[all,!web,db]`, on which
/// the parser panics. Reading that copy first tells whether one does.
pub(super) fn with_spaced_commas(text: &str) -> Option<String> {
    let mut spaced = String::new();
    let (mut copied, mut after_mark) = (0, false);
    for (at, byte) in text.bytes().enumerate() {
        match byte {
            b'!' => after_mark = true,
            b' ' | b'\n' => after_mark = false,
            b',' if after_mark => {
                spaced.extend([&text[copied..at], " "]);
                copied = at;
            }
            _ => {}
        }
    }
    (copied > 0).then(|| spaced + &text[copied..])
}
