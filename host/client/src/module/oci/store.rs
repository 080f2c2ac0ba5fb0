//! What has been pulled, by digest. Nothing expires, since a pinned module must work offline.

use std::io::{self};
use std::path::PathBuf;

use wexec_common::{private_folder, private_folder_at};
use wexec_manifest::Digest;

use super::RegistryError;
use crate::support::replace;

/// Returns the bytes that have this digest: from the disk if they are whole, or else from `fetch`.
pub fn get(
    digest: Digest,
    fetch: impl FnOnce() -> Result<Vec<u8>, RegistryError>,
) -> Result<Vec<u8>, RegistryError> {
    let unusable = |error: io::Error| RegistryError::Store(error.into());
    let folder = folder().map_err(unusable)?;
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

fn folder() -> io::Result<PathBuf> {
    let folder = private_folder()?.join("pulled");
    private_folder_at(&folder).map(|()| folder)
}
