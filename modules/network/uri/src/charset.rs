//! An answer's body as text.

use wexec_sdk::http::Response;
use wexec_sdk::{Error, Result};

/// The characters of Windows-1252 from 0x80 to 0x9f, where it differs from Latin-1.
const WINDOWS_1252: &str = "€\u{81}‚ƒ„…†‡ˆ‰Š‹Œ\u{8d}Ž\u{8f}\u{90}‘’“”•–—˜™š›œ\u{9d}žŸ";

/// Fails rather than replace a byte.
pub fn decode(response: &Response) -> Result<String> {
    let kind = response.header("content-type").unwrap_or_default();
    let kind = kind.to_lowercase();
    let named = kind.split_once("charset=").map(|(_, rest)| rest);
    let name = named.and_then(|rest| rest.split([';', ',']).next());
    let name = name.unwrap_or("utf-8").trim_matches(['"', ' ']);
    let body = &response.body[..];
    let text = match &*name.replace(['-', '_'], "") {
        "utf8" | "ascii" | "usascii" | "" => String::from_utf8(body.into()).ok(),
        "iso88591" | "latin1" => Some(body.iter().copied().map(char::from).collect()),
        "windows1252" | "cp1252" => body.iter().map(|byte| windows_1252(*byte)).collect(),
        "utf16" => match body {
            [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
            [0xff, 0xfe, rest @ ..] | rest => utf16(rest, u16::from_le_bytes),
        },
        "utf16le" => utf16(body, u16::from_le_bytes),
        "utf16be" => utf16(body, u16::from_be_bytes),
        _ => String::from_utf8(body.into())
            .ok()
            .filter(|text| text.is_ascii()),
    };
    text.ok_or_else(|| {
        Error::new(format!(
            "the answer cannot be read as text in {name}; save it with get_url"
        ))
    })
}

fn windows_1252(byte: u8) -> Option<char> {
    match byte {
        0x80..=0x9f => WINDOWS_1252.chars().nth(usize::from(byte - 0x80)),
        _ => Some(byte.into()),
    }
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Option<String> {
    let (pairs, []) = bytes.as_chunks() else {
        return None;
    };
    String::from_utf16(&Vec::from_iter(pairs.iter().copied().map(unit))).ok()
}
