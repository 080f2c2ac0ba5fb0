//! Reading a file in pieces.

use std::io;
use std::path::Path;

use super::{Metadata, host};
use crate::path::bytes;
use crate::{Error, Result};

const PIECE: u64 = 1 << 20;

/// A regular file, open for reading. Wrap it in a [`std::io::BufReader`] to read lines.
///
/// ```no_run
/// use std::io::{BufRead, BufReader};
/// use wexec_sdk::files::Reader;
///
/// let mut log = Reader::open("/var/log/app.log")?;
/// let lines = if log.metadata().size < 1 << 20 {
///     String::from_utf8_lossy(&log.read_all()?).lines().count()
/// } else {
///     BufReader::new(log).lines().count()
/// };
/// # Ok::<(), wexec_sdk::Error>(())
/// ```
#[derive(Debug)]
pub struct Reader(pub(super) host::Reader);

impl Reader {
    /// Follows links.
    pub fn open(path: impl AsRef<Path>) -> Result<Reader> {
        host::Reader::open(bytes(&path))
            .map(Reader)
            .map_err(Error::from_host)
    }

    /// Returns the metadata of the open file.
    pub fn metadata(&self) -> Metadata {
        self.0.metadata()
    }

    /// Reads the rest of the file.
    pub fn read_all(&mut self) -> Result<Vec<u8>> {
        let size = self.metadata().size;
        // Files in /proc claim to be empty, so the size only suggests how much to ask for.
        let most = size.clamp(1 << 12, PIECE);
        let mut all = self.0.read(most).map_err(Error::from_host)?;
        let rest = size.saturating_sub(all.len() as u64);
        all.try_reserve_exact(rest.try_into().unwrap_or(usize::MAX))
            .map_err(|_| {
                Error::new(format!(
                    "a file of {size} bytes does not fit in the module's memory"
                ))
            })?;
        loop {
            match self.0.read(most).map_err(Error::from_host)? {
                piece if piece.is_empty() => return Ok(all),
                piece => all.extend_from_slice(&piece),
            }
        }
    }
}

impl io::Read for Reader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let piece = self
            .0
            .read(buffer.len() as u64)
            .map_err(|error| io::Error::other(error.message))?;
        buffer[..piece.len()].copy_from_slice(&piece);
        Ok(piece.len())
    }
}
