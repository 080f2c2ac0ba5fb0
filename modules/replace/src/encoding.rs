//! Between a file's bytes and text, without losing a byte.

use wexec_sdk::{Error, Result, bail};

/// A byte that is not UTF-8 stands in the text as this private-use character plus its value.
const RAW_BYTES: u32 = 0x10_ff00;

#[derive(Clone, Copy)]
pub enum Encoding {
    Utf8,
    Latin1,
}

impl Encoding {
    pub fn named(name: &str) -> Result<Encoding> {
        Ok(match &*name.to_ascii_lowercase().replace(['-', '_'], "") {
            "utf8" | "utf8sig" | "ascii" | "usascii" => Encoding::Utf8,
            "latin1" | "iso88591" => Encoding::Latin1,
            _ => bail!("the `encoding` {name} is not supported; give utf-8 or latin-1"),
        })
    }

    pub fn decode(self, bytes: &[u8]) -> String {
        if let Encoding::Latin1 = self {
            return bytes.iter().copied().map(char::from).collect();
        }
        let raw = |byte: &u8| char::from_u32(RAW_BYTES + u32::from(*byte));
        let mut text = String::with_capacity(bytes.len());
        for chunk in bytes.utf8_chunks() {
            for (plain, reserved) in pieces(chunk.valid()) {
                text += plain;
                text.extend(
                    reserved
                        .iter()
                        .flat_map(|c| c.to_string().into_bytes())
                        .filter_map(|byte| raw(&byte)),
                );
            }
            text.extend(chunk.invalid().iter().filter_map(raw));
        }
        text
    }

    pub fn encode(self, text: &str, bytes: &mut Vec<u8>) -> Result<()> {
        match self {
            Encoding::Latin1 => {
                for c in text.chars() {
                    let lacking = |_| {
                        Error::new(format!(
                            "latin-1 has no `{c}`; change `replace` or `encoding`"
                        ))
                    };
                    bytes.push(u8::try_from(c).map_err(lacking)?);
                }
            }
            Encoding::Utf8 => {
                for (plain, reserved) in pieces(text) {
                    bytes.extend_from_slice(plain.as_bytes());
                    bytes.extend(reserved.map(|c| u32::from(c).to_le_bytes()[0]));
                }
            }
        }
        Ok(())
    }
}

/// Runs of ordinary text, each with the reserved character that ends it.
fn pieces(text: &str) -> impl Iterator<Item = (&str, Option<char>)> {
    let is_reserved = |c: char| u32::from(c) >= RAW_BYTES;
    text.split_inclusive(is_reserved).map(move |piece| {
        let plain = piece.strip_suffix(is_reserved).unwrap_or(piece);
        (plain, piece[plain.len()..].chars().next())
    })
}
