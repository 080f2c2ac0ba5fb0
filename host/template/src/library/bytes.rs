//! Converting between text and bytes, in Python's encodings.

use wexec_manifest::raw_bytes;

use super::given::*;
use super::{Args, Method, Result};
use crate::{Error, ops};
use wexec_vars::Value;

/// The encodings of text that wexec has.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Encoding {
    /// UTF-8.
    Utf8,
    /// UTF-8 with a byte order mark.
    Utf8Sig,
    /// UTF-16 with a byte order mark, which is little-endian unless the mark says otherwise.
    Utf16,
    /// Little-endian UTF-16.
    Utf16Le,
    /// Big-endian UTF-16.
    Utf16Be,
    /// ISO 8859-1.
    Latin1,
    /// ASCII.
    Ascii,
}

/// Python's `errors`: what to do with what an encoding cannot hold.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Errors {
    /// Fails.
    Strict,
    /// Leaves it out.
    Ignore,
    /// Puts `?` or U+FFFD in its place.
    Replace,
    /// Bytes pass through text unchanged, as with `surrogateescape`.
    Escape,
}

impl Encoding {
    /// Returns the encoding that Python knows by this name.
    pub fn named(name: &str) -> Result<Encoding> {
        Ok(match &*name.to_lowercase().replace(['-', '_'], "") {
            "utf8" => Encoding::Utf8,
            "utf8sig" => Encoding::Utf8Sig,
            "utf16" => Encoding::Utf16,
            "utf16le" => Encoding::Utf16Le,
            "utf16be" => Encoding::Utf16Be,
            "latin1" | "iso88591" => Encoding::Latin1,
            "ascii" | "usascii" => Encoding::Ascii,
            _ => {
                return Err(Error::unsupported(format!(
                    "the encoding '{name}' is not supported; use utf-8, utf-8-sig, utf-16, utf-16-le, utf-16-be, latin-1 or ascii"
                )));
            }
        })
    }

    /// Returns the text's bytes in this encoding.
    pub fn encode(self, text: &str, errors: Errors) -> Result<Vec<u8>> {
        use Encoding::*;
        if (self, errors) == (Utf8, Errors::Escape) {
            return Ok(raw_bytes::encode(text).into());
        }
        let mut bytes = Vec::with_capacity(text.len());
        if matches!(self, Utf8Sig | Utf16) {
            self.push('\u{feff}', &mut bytes);
        }
        for (at, c) in text.char_indices() {
            match (raw_bytes::byte_of(c), errors) {
                (None, _) if self.push(c, &mut bytes) => {}
                (Some(byte), Errors::Escape) if !matches!(self, Utf16 | Utf16Le | Utf16Be) => {
                    bytes.push(byte)
                }
                (_, Errors::Ignore) => {}
                (_, Errors::Replace) => _ = self.push('?', &mut bytes),
                _ => {
                    let line = text[..at].matches('\n').count() + 1;
                    return fail(format!(
                        "line {line} has a character that the encoding lacks"
                    ));
                }
            }
        }
        Ok(bytes)
    }

    /// Returns whether the encoding has the character.
    fn push(self, c: char, bytes: &mut Vec<u8>) -> bool {
        use Encoding::*;
        let mut units = [0; 2];
        let units = c.encode_utf16(&mut units).iter().copied();
        match (self, u8::try_from(c)) {
            (Utf8 | Utf8Sig, _) => bytes.extend(c.encode_utf8(&mut [0; 4]).as_bytes()),
            (Utf16 | Utf16Le, _) => bytes.extend(units.flat_map(u16::to_le_bytes)),
            (Utf16Be, _) => bytes.extend(units.flat_map(u16::to_be_bytes)),
            (Latin1, Ok(byte)) | (Ascii, Ok(byte @ ..0x80)) => bytes.push(byte),
            _ => return false,
        }
        true
    }

    /// Returns the text that the bytes stand for in this encoding.
    pub fn decode(self, bytes: &[u8], errors: Errors) -> Result<String> {
        use Encoding::*;
        let invalid = |bytes: &[u8]| match errors {
            _ if bytes.is_empty() => Ok(String::new()),
            Errors::Ignore => Ok(String::new()),
            Errors::Replace => Ok(char::REPLACEMENT_CHARACTER.into()),
            Errors::Escape if matches!(self, Utf8 | Ascii) => Ok(raw_bytes::decode(bytes).into()),
            _ => fail("the bytes are not text in this encoding"),
        };
        let wide = |unit: fn([u8; 2]) -> u16| {
            let (units, odd) = bytes.as_chunks();
            let chars = char::decode_utf16(units.iter().copied().map(unit));
            let chars = chars.map(|c| c.map_or_else(|_| invalid(&[0xff]), |c| Ok(c.into())));
            chars.chain([invalid(odd)]).collect()
        };
        match (self, bytes) {
            (Utf8Sig, [0xef, 0xbb, 0xbf, rest @ ..] | rest) => Utf8.decode(rest, errors),
            (Utf16, [0xfe, 0xff, rest @ ..]) => Utf16Be.decode(rest, errors),
            (Utf16, [0xff, 0xfe, rest @ ..] | rest) => Utf16Le.decode(rest, errors),
            (Utf16Le, _) => wide(u16::from_le_bytes),
            (Utf16Be, _) => wide(u16::from_be_bytes),
            (Latin1, _) => Ok(bytes.iter().copied().map(char::from).collect()),
            (Ascii, _) => (bytes.iter())
                .map(|byte| match byte {
                    ..0x80 => Ok(char::from(*byte).into()),
                    _ => invalid(&[*byte]),
                })
                .collect(),
            (Utf8, _) if errors == Errors::Escape => Ok(raw_bytes::decode(bytes).into()),
            (Utf8, _) => (bytes.utf8_chunks())
                .map(|chunk| Ok(chunk.valid().to_owned() + &invalid(chunk.invalid())?))
                .collect(),
        }
    }
}

pub fn method(name: &str) -> Option<Method> {
    Some(match name {
        "hex" => |bytes, args| bare(args, hex::encode(content(bytes)?)),
        "decode" => |bytes, args| {
            let (encoding, errors) = options(args)?;
            encoding.decode(&content(bytes)?, errors).map(Value::from)
        },
        _ => return None,
    })
}

pub fn encode(text: &Value, args: Args) -> Result<Value> {
    let (encoding, errors) = options(args)?;
    let bytes = encoding.encode(string(text)?, errors)?;
    fits(1, bytes.len()).map(|()| Value::Bytes(bytes.into()))
}

/// Returns bytes as they are, and anything else as its text in UTF-8.
pub fn content(value: &Value) -> Result<Vec<u8>> {
    match value {
        Value::Bytes(bytes) => Ok(bytes.to_vec()),
        other => Ok(raw_bytes::encode(&ops::text(other)?).into()),
    }
}

fn options(args: Args) -> Result<(Encoding, Errors)> {
    let [encoding, errors] = args.bind(["encoding", "errors"])?;
    let errors = match &*errors.text_or("strict")? {
        "strict" => Errors::Strict,
        "ignore" => Errors::Ignore,
        "replace" => Errors::Replace,
        "surrogateescape" => Errors::Escape,
        other => {
            return unsupported(format!(
                "errors='{other}' is not supported; use strict, ignore, replace or surrogateescape"
            ));
        }
    };
    Ok((Encoding::named(&encoding.text_or("utf-8")?)?, errors))
}
