//! Text that keeps bytes that are not UTF-8, as Python's `surrogateescape` does.
//!
//! Put output and names into a result through these functions, not through `from_utf8_lossy`. A
//! playbook can then write the same bytes to a file. Such a byte stands in the text as the
//! private-use character U+10FE00 plus its value.
//!
//! ```
//! use wexec_sdk::raw_bytes;
//!
//! let text = raw_bytes::decode(b"caf\xe9\n");
//! assert_eq!(*raw_bytes::encode(text.trim_end()), *b"caf\xe9");
//! ```

use std::borrow::Cow;
use std::path::Path;

const BASE: u32 = 0x10_fe00;
/// The first byte of each such character in UTF-8.
const LEAD: u8 = 0xf4;

/// The byte that a character stands for, if any.
fn byte_of(c: char) -> Option<u8> {
    let byte = u8::try_from(u32::from(c).checked_sub(BASE)?).ok()?;
    (!byte.is_ascii()).then_some(byte)
}

pub(crate) fn stand_in(byte: u8) -> Option<char> {
    char::from_u32(BASE + u32::from(byte))
}

/// Whether any character stands for a byte.
fn are_in(text: &str) -> bool {
    text.as_bytes().contains(&LEAD) && text.chars().any(|c| byte_of(c).is_some())
}

/// Any bytes as text, from which [`encode`] gives them back.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = str::from_utf8(bytes)
        && !are_in(text)
    {
        return text.into();
    }
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        for c in chunk.valid().chars() {
            match byte_of(c) {
                Some(_) => text.extend(
                    c.to_string()
                        .as_bytes()
                        .iter()
                        .copied()
                        .filter_map(stand_in),
                ),
                None => text.push(c),
            }
        }
        text.extend(chunk.invalid().iter().copied().filter_map(stand_in));
    }
    text.into()
}

/// The bytes that a text stands for.
pub fn encode(text: &str) -> Cow<'_, [u8]> {
    if !are_in(text) {
        return text.as_bytes().into();
    }
    let mut bytes = Vec::with_capacity(text.len());
    for c in text.chars() {
        match byte_of(c) {
            Some(byte) => bytes.push(byte),
            None => bytes.extend(c.encode_utf8(&mut [0; 4]).as_bytes()),
        }
    }
    bytes.into()
}

/// Does what [`decode`] does, for a path or a file's name.
pub fn decode_path(path: &(impl AsRef<Path> + ?Sized)) -> Cow<'_, str> {
    decode(path.as_ref().as_os_str().as_encoded_bytes())
}
