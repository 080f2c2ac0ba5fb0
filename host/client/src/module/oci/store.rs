//! What has been pulled, by digest. Nothing expires, since a pinned module must work offline.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use wexec_common::{private_folder, private_folder_at};
use wexec_manifest::Digest;

use crate::outcome::error::reason;

/// The bytes that have this digest: from the disk if they are whole, or else from `fetch`.
pub fn get(
    digest: Digest,
    fetch: impl FnOnce() -> Result<Vec<u8>, String>,
) -> Result<Vec<u8>, String> {
    let unusable = |error| format!("it cannot be kept on this machine: {}", reason(&error));
    let folder = folder().map_err(unusable)?;
    let path = folder.join(digest.hex());
    if let Ok(bytes) = std::fs::read(&path)
        && Digest::of(&bytes) == digest
    {
        return Ok(bytes);
    }
    let bytes = fetch()?;
    if Digest::of(&bytes) != digest {
        return Err(format!(
            "what the registry sent for {digest} has another digest"
        ));
    }
    keep(&folder, &path, &bytes).map_err(unusable)?;
    Ok(bytes)
}

fn folder() -> io::Result<PathBuf> {
    let folder = private_folder()?.join("pulled");
    private_folder_at(&folder).map(|()| folder)
}

fn keep(folder: &Path, path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    draft.write_all(bytes)?;
    draft.as_file().sync_all()?;
    Ok(draft.persist(path).map(drop)?)
}
