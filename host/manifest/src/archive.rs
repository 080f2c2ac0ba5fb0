//! The generated archive of built-in components.

use serde::{Deserialize, Serialize};

use crate::Digest;

/// Borrows from the encoded bytes, so that opening it copies and inflates nothing.
#[derive(Debug, Serialize, Deserialize)]
pub struct Archive<'a> {
    pub format: u32,
    /// Of the sources that the components were built from.
    pub sources: Digest,
    #[serde(borrow)]
    pub entries: Vec<Entry<'a>>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Entry<'a> {
    pub name: &'a str,
    /// Of the component before compression.
    pub digest: Digest,
    /// As JSON.
    pub manifest: &'a str,
    #[serde(with = "serde_bytes")]
    pub gzip: &'a [u8],
}

impl<'a> Archive<'a> {
    pub const FORMAT: u32 = 1;

    pub fn encode(&self) -> Vec<u8> {
        postcard::to_stdvec(self).expect("plain data can be encoded")
    }

    /// `None` unless the bytes are an archive of this format.
    pub fn decode(bytes: &'a [u8]) -> Option<Archive<'a>> {
        let archive: Archive = postcard::from_bytes(bytes).ok()?;
        (archive.format == Self::FORMAT).then_some(archive)
    }
}
