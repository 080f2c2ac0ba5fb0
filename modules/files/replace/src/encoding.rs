//! Between a file's bytes and text, without losing a byte.

use wexec_sdk::{Error, Result, bail, raw_bytes};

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
        match self {
            Encoding::Latin1 => bytes.iter().copied().map(char::from).collect(),
            Encoding::Utf8 => raw_bytes::decode(bytes).into(),
        }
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
            Encoding::Utf8 => bytes.extend_from_slice(&raw_bytes::encode(text)),
        }
        Ok(())
    }
}
