//! What has been pulled, by digest. Nothing expires, since a pinned module must work offline.

use std::io;

use wexec_manifest::Digest;

use super::RegistryError;
use crate::support::{private_subfolder, replace};

/// Returns the bytes that have this digest: from the disk if they are whole, or else from `fetch`.
pub fn get(
    digest: Digest,
    fetch: impl FnOnce() -> Result<Vec<u8>, RegistryError>,
) -> Result<Vec<u8>, RegistryError> {
    let unusable = |error: io::Error| RegistryError::Store(error.into());
    let folder = private_subfolder("pulled").map_err(unusable)?;
    let path = folder.join(digest.hex());
    if let Ok(bytes) = std::fs::read(&path)
        && Digest::of(&bytes) == digest
    {
        return Ok(bytes);
    }
    let bytes = fetch()?;
    if Digest::of(&bytes) != digest {
        return Err(RegistryError::WrongContent(digest));
    }
    replace(&path, &bytes, 0o600).map_err(unusable)?;
    Ok(bytes)
}
