//! Splitting `key=value` text, as in `-a 'path=/etc/motd line="a b"'`.

use crate::escapes::{self, Octal};
use crate::{Map, Value};

/// The keys that `command` and `shell` take out of a command line. `warn` is there to be refused.
pub const COMMAND_KEYS: [&str; 8] = [
    "chdir",
    "creates",
    "executable",
    "removes",
    "stdin",
    "stdin_add_newline",
    "strip_empty_ends",
    "warn",
];

/// Text that was split.
#[derive(Debug, Default, PartialEq)]
pub struct Pairs {
    /// The pairs. Every value is text, to which the module's manifest gives a type.
    pub named: Map,
    /// The other words, with their quotes and spacing.
    pub free_form: String,
}

/// A quote or a template block that never ends. The text is left out, as it may hold a secret.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("the {opening} at character {position} is never closed")]
pub struct SplitError {
    opening: &'static str,
    position: usize,
}

impl SplitError {
    /// Returns whether it is a quote that is never closed.
    pub fn is_of_quote(&self) -> bool {
        !self.opening.starts_with('{')
    }
}

/// Splits text that the user wrote. A pair whose key `is_key` rejects stays in the free-form text.
pub fn split_pairs(text: &str, is_key: impl Fn(&str) -> bool) -> Result<Pairs, SplitError> {
    let mut pairs = Pairs::default();
    let last_comment_end = text.rfind("#}");
    // The space that goes before the next free-form word.
    let mut gap = String::new();
    let mut at = gap_end(text, 0);
    while at < text.len() {
        let end = word_end(text, at, last_comment_end)?;
        let next = gap_end(text, end);
        let (word, after) = (&text[at..end], &text[end..next]);
        at = next;
        if word.trim_end_matches('\r') == "\\" {
            // A continued line keeps its indentation, of which the gap is one space.
            gap += after
                .strip_prefix("\n ")
                .filter(|it| !it.contains('\n'))
                .unwrap_or_default();
            continue;
        }
        let decoded = escapes::decode(word, Octal::Keep);
        match pair(&decoded) {
            Some((key, value)) if is_key(key) => {
                pairs.named.insert(key.into(), Value::user_text(value));
                // Taking a pair out must not join two lines of a script.
                if after.contains('\n') || after.is_empty() {
                    after.clone_into(&mut gap);
                }
            }
            other => {
                if !pairs.free_form.is_empty() {
                    pairs.free_form += &gap;
                }
                match other {
                    Some(_) => pairs.free_form += word,
                    None => pairs.free_form += &word.replace("\\=", "="),
                }
                after.clone_into(&mut gap);
            }
        }
    }
    if pairs.free_form.trim().is_empty() {
        pairs.free_form.clear();
    } else {
        pairs.free_form += &gap;
    }
    Ok(pairs)
}

fn gap_end(text: &str, start: usize) -> usize {
    text.len() - text[start..].trim_start_matches([' ', '\n']).len()
}

/// Returns where a word ends: at a space or a newline outside quotes and template blocks.
fn word_end(text: &str, start: usize, comment_end: Option<usize>) -> Result<usize, SplitError> {
    let bytes = text.as_bytes();
    let mut quote: Option<(&str, usize)> = None;
    let mut blocks: Vec<(&str, usize)> = Vec::new();
    let mut at = start;
    while at < bytes.len() {
        let escaped = at > start && bytes[at - 1] == b'\\';
        let block = blocks.last().map(|(opening, _)| *opening);
        let depth = blocks.len();
        match (&bytes[at..], block) {
            ([b' ' | b'\n', ..], None) if quote.is_none() => break,
            ([mark @ (b'"' | b'\''), ..], _) if !escaped => {
                let mark = if *mark == b'"' { "\"" } else { "'" };
                quote = match quote {
                    None => Some((mark, at)),
                    open => open.filter(|(opening, _)| *opening != mark),
                };
            }
            // This is a brace before `{% endraw %}`, since no expression starts with `%`.
            ([b'{', b'{', b'%', ..], _) => {}
            ([b'{', b'{', ..], _) => blocks.push(("{{", at)),
            ([b'{', b'%', ..], _) => blocks.push(("{%", at)),
            ([b'{', b'#', ..], None) if comment_end > Some(at + 1) => blocks.push(("{#", at)),
            ([b'}', b'}', ..], Some("{{"))
            | ([b'%', b'}', ..], Some("{%"))
            | ([b'#', b'}', ..], Some("{#")) => blocks.truncate(depth - 1),
            _ => {}
        }
        at += if blocks.len() == depth { 1 } else { 2 };
    }
    match quote.or(blocks.pop()) {
        None => Ok(at),
        Some((opening, at)) => Err(SplitError {
            opening,
            position: text[..at].chars().count() + 1,
        }),
    }
}

fn pair(word: &str) -> Option<(&str, &str)> {
    let (at, _) =
        (word.match_indices('=')).find(|&(at, _)| at > 0 && !word[..at].ends_with('\\'))?;
    let value = word[at + 1..].trim();
    let unquoted = ['"', '\''].into_iter().find_map(|quote| {
        let inner = value.strip_prefix(quote)?.strip_suffix(quote)?;
        (!inner.ends_with('\\')).then_some(inner)
    });
    Some((word[..at].trim(), unquoted.unwrap_or(value)))
}
