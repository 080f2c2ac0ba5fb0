//! Text that also holds bytes that are not UTF-8, as Python's `surrogateescape` makes it.
//!
//! A Rust string cannot hold a lone surrogate, so such a byte stands as the private-use character
//! U+10FE00 plus its value. Modules spell it the same way, in `wexec_sdk::raw_bytes`.

use std::borrow::Cow;

const BASE: u32 = 0x10_fe00;
/// The first byte, in UTF-8, of every character that stands for a byte.
const LEAD: u8 = 0xf4;

/// Returns the byte that a character stands for, if any.
pub fn byte_of(c: char) -> Option<u8> {
    let byte = u8::try_from(u32::from(c).checked_sub(BASE)?).ok()?;
    (!byte.is_ascii()).then_some(byte)
}

/// Whether any character stands for a byte.
pub fn are_in(text: &str) -> bool {
    text.as_bytes().contains(&LEAD) && text.chars().any(|c| byte_of(c).is_some())
}

/// Turns any bytes into a text, from which [`encode`] gives them back.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = str::from_utf8(bytes)
        && !are_in(text)
    {
        return text.into();
    }
    let escaped = |byte: &u8| char::from_u32(BASE + u32::from(*byte));
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        for c in chunk.valid().chars() {
            match byte_of(c) {
                Some(_) => text.extend(c.to_string().as_bytes().iter().filter_map(escaped)),
                None => text.push(c),
            }
        }
        text.extend(chunk.invalid().iter().filter_map(escaped));
    }
    text.into()
}

/// Escapes a text in which each character means itself, such as one that the user wrote. A
/// character that would stand for a byte becomes its own four bytes.
pub fn literal(text: &str) -> Cow<'_, str> {
    if are_in(text) {
        decode(text.as_bytes())
    } else {
        text.into()
    }
}

/// Returns the bytes that a text stands for.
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

#[cfg(test)]
mod tests {
    #[test]
    fn any_bytes_come_back() {
        let stand_in = super::decode(b"\xff").into_owned();
        for bytes in [
            b"caf\xe9 \xc3\xa9\xc3",
            stand_in.as_bytes(),
            b"\xf4\x8f\xba",
        ] {
            assert_eq!(super::encode(&super::decode(bytes)), bytes);
        }
    }
}
