//! Sources that stay in the agent's cache, each in a folder that is named by its digest.

use std::fs::{self, DirBuilder};
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use sha1::{Digest, Sha1};
use wexec_common::cache;
use wexec_wire::Item;

use crate::bindings::{HostError, Result};
use crate::call::Control;
use crate::capabilities::files::Content;
use crate::disk::{copy_chunks, draft_in_cache};

/// The start of the name of each folder that holds a kept source.
pub const KEPT: &str = "kept-";

/// Returns the item's file in `cache`. Calls that arrive together each publish the same bytes.
pub fn keep(cache: &Path, item: &Item, content: &Content, control: &Control) -> Result<PathBuf> {
    let folder = std::path::absolute(cache)?.join(format!("{KEPT}{}", hex::encode(item.sha1)));
    let path = folder.join("source");
    if fs::metadata(&path).is_ok_and(|found| found.len() == item.size) {
        let _ = cache::renew(&folder);
        return Ok(path);
    }
    let (_note, mut draft) = draft_in_cache(cache)?;
    let mut hasher = Sha1::new();
    copy_chunks(control, &mut content.open()?, &mut |chunk| {
        hasher.update(chunk);
        Ok(draft.write_all(chunk)?)
    })?;
    if hasher.finalize()[..] != item.sha1 {
        let why = "what arrived does not have the digest that was announced";
        return Err(HostError::other(why));
    }
    draft.as_file().sync_data()?;
    (DirBuilder::new().recursive(true).mode(0o700)).create(&folder)?;
    draft.persist(&path).map_err(|failed| failed.error)?;
    Ok(path)
}
