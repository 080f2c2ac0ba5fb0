//! Keeps from libyaml-safer the input that it cannot report on, or would panic on.
//!
//! A reader refuses a [`forbidden_character`]. Then it reads the copy [`with_spaced_commas`], if
//! there is one, and refuses an event that [`is_tag_before_comma`]. After that the text is safe.

#![forbid(unsafe_code)]
#![warn(missing_docs)]

use std::io::{Chain, Read};

use libyaml_safer::{Encoding, Event, EventData, ScalarStyle};

/// The line break that is added at the end, where the parser needs one. It survives in a block
/// scalar as it is, so it can be taken off again.
pub const LAST_BREAK: &str = "\u{2029}";

/// A parser of text in memory.
pub type Parser<'a> = libyaml_safer::Parser<Chain<&'a [u8], &'a [u8]>>;

/// Returns a parser of `text`, followed by [`LAST_BREAK`] unless it ends in a newline.
pub fn parser(text: &str) -> Parser<'_> {
    let ending = if text.ends_with('\n') { "" } else { LAST_BREAK };
    let mut parser = Parser::new();
    parser.set_input(text.as_bytes().chain(ending.as_bytes()));
    parser.set_encoding(Encoding::Utf8);
    parser
}

/// Returns the offset of the first character that YAML does not allow, and a message. The parser
/// would refuse the same characters, but not say where.
pub fn forbidden_character(text: &str) -> Option<(usize, String)> {
    let is_allowed = |c: char| {
        matches!(c, '\t' | '\n' | '\r' | '\u{85}')
            || !(c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'))
    };
    let (at, found) = text.char_indices().find(|(_, c)| !is_allowed(*c))?;
    let why = format!(
        "YAML does not allow the character U+{:04X}; remove it, and save the file as UTF-8",
        u32::from(found)
    );
    Some((at, why))
}

/// Returns the text with a space before each comma that may end a tag, as in `[all,!web,db]`, on
/// which the parser panics. Reading that copy first tells whether one does.
pub fn with_spaced_commas(text: &str) -> Option<String> {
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

/// Returns whether this event of `text` is a tag with nothing but a space and a comma after it.
pub fn is_tag_before_comma(event: &Event, text: &str) -> bool {
    let is_bare_tag = matches!(
        &event.data,
        EventData::Scalar { tag: Some(_), value, style: ScalarStyle::Plain, .. } if value.is_empty()
    );
    let rest = text.get(event.end_mark.index as usize..);
    is_bare_tag && rest.is_some_and(|rest| rest.starts_with(" ,"))
}
