//! Messages as length-prefixed frames.

use std::io::{self, Read};

use serde::Serialize;
use serde::de::DeserializeOwned;

/// The size of the largest frame, whatever the limits of a call.
pub const MAX_FRAME: usize = 1 << 30;

/// Why a frame could not be read.
#[derive(Debug, thiserror::Error)]
pub enum FrameError {
    /// The header claims too many bytes.
    #[error("a frame of {length} bytes, over the limit of {limit}")]
    Oversized {
        /// The bytes claimed.
        length: usize,
        /// The bytes allowed.
        limit: usize,
    },
    /// The body is not exactly one message.
    #[error("a malformed frame")]
    Malformed,
    /// The channel failed or ended.
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Returns a whole frame, with its length.
pub fn encode(message: &impl Serialize) -> Vec<u8> {
    let mut frame = postcard::to_extend(message, vec![0; 4]).expect("plain data can be encoded");
    let length = u32::try_from(frame.len() - 4).unwrap_or(u32::MAX);
    frame[..4].copy_from_slice(&length.to_le_bytes());
    frame
}

/// Returns the length that a frame's header states, unless it is over `limit`.
pub fn body_length(header: [u8; 4], limit: usize) -> Result<usize, FrameError> {
    match u32::from_le_bytes(header) as usize {
        length if length > limit => Err(FrameError::Oversized { length, limit }),
        length => Ok(length),
    }
}

/// Returns the message in a frame's body.
pub fn decode<T: DeserializeOwned>(body: &[u8]) -> Result<T, FrameError> {
    match postcard::take_from_bytes(body) {
        Ok((message, [])) => Ok(message),
        _ => Err(FrameError::Malformed),
    }
}

/// Waits for the next message. Memory grows with the bytes that arrive, not with the length claimed.
pub fn read_frame<T: DeserializeOwned>(input: &mut impl Read) -> Result<T, FrameError> {
    let mut header = [0; 4];
    input.read_exact(&mut header)?;
    let length = body_length(header, MAX_FRAME)?;
    let mut body = Vec::with_capacity(length.min(2 * crate::CHUNK));
    if input.take(length as u64).read_to_end(&mut body)? < length {
        return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into());
    }
    decode(&body)
}
