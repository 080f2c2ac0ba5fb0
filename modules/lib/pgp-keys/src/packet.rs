//! The packets of RFC 9580.

use sha2::{Digest, Sha256};

pub const SIGNATURE: u8 = 2;
pub const PUBLIC_KEY: u8 = 6;
pub const TRUST: u8 = 12;
pub const PUBLIC_SUBKEY: u8 = 14;

const SIGNED_AT: u8 = 2;
const KEY_LIFETIME: u8 = 9;

pub struct Packet<'a> {
    pub tag: u8,
    pub whole: &'a [u8],
    body: &'a [u8],
}

impl<'a> Packet<'a> {
    pub fn take(rest: &mut &'a [u8]) -> Option<Packet<'a>> {
        let start = *rest;
        let first = *rest.split_off_first()?;
        let (tag, length) = match first >> 6 {
            3 => (first & 63, length(rest)?),
            2 if first & 3 != 3 => ((first >> 2) & 15, number(rest, 1 << (first & 3))?),
            _ => return None,
        };
        let body = rest.split_off(..length as usize)?;
        let whole = &start[..start.len() - rest.len()];
        Some(Packet { tag, whole, body })
    }

    pub fn version(&self) -> Option<u8> {
        self.body.first().copied()
    }

    /// A key of a version that is not 4, 5 or 6 gets one that is ours alone, so it can be passed on.
    pub fn fingerprint(&self) -> Option<Vec<u8>> {
        let length = u32::try_from(self.body.len()).ok()?.to_be_bytes();
        let hashed = |mark: u8, length: &[u8]| [&[mark][..], length, self.body].concat();
        Some(match self.version()? {
            4 => sha1_smol::Sha1::from(hashed(0x99, &length[2..]))
                .digest()
                .bytes()
                .to_vec(),
            5 => Sha256::digest(hashed(0x9a, &length)).to_vec(),
            _ => Sha256::digest(hashed(0x9b, &length)).to_vec(),
        })
    }

    pub fn created(&self) -> Option<i64> {
        number(&mut self.body.get(1..)?, 4).map(i64::from)
    }

    /// Returns the time and the lifetime (0 for none) of a signature by which the key with this id
    /// certifies itself.
    pub fn self_signature(&self, id: &[u8]) -> Option<(i64, i64)> {
        // From version 6, only a signature on the key itself states its lifetime.
        let (mut rest, size_bytes) = match self.body {
            [4 | 5, 0x10..=0x13 | 0x1f, _, _, rest @ ..] => (rest, 2),
            [6, 0x1f, _, _, rest @ ..] => (rest, 4),
            _ => return None,
        };
        self.body.windows(id.len()).find(|window| *window == id)?;
        let size = number(&mut rest, size_bytes)?;
        let mut hashed = rest.get(..size as usize)?;
        let (mut signed, mut lifetime) = (0, 0);
        while !hashed.is_empty() {
            let size = length(&mut hashed)?;
            let mut field = hashed.split_off(..size as usize)?;
            match field.split_off_first()? & 0x7f {
                SIGNED_AT => signed = number(&mut field, 4)?,
                KEY_LIFETIME => lifetime = number(&mut field, 4)?,
                _ => {}
            }
        }
        Some((signed.into(), lifetime.into()))
    }
}

fn number(rest: &mut &[u8], size: usize) -> Option<u32> {
    let bytes = rest.split_off(..size)?.iter();
    Some(bytes.fold(0, |number, byte| (number << 8) | u32::from(*byte)))
}

fn length(rest: &mut &[u8]) -> Option<u32> {
    match number(rest, 1)? {
        short @ ..192 => Some(short),
        255 => number(rest, 4),
        high => Some(((high - 192) << 8) + number(rest, 1)? + 192),
    }
}
