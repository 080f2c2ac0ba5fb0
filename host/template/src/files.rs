//! Finding the controller's files.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use wexec_vars::raw_bytes;

use crate::{Result, fail};

/// A variable that names the folder, such as `vars`, in which `first_found` looks first.
pub const FILE_KIND: &str = "wexec_file_kind";

/// Looks in `kind` (such as `files`) below each folder, and then in the folder itself.
pub fn find_file(folders: &[PathBuf], kind: &str, name: &str) -> Result<PathBuf> {
    let (mut candidates, name) = (file_candidates(folders, kind, name), at_home(name));
    match candidates.iter().position(|path| path.exists()) {
        Some(index) if !name.as_os_str().is_empty() => {
            refuse_special_file(candidates.swap_remove(index))
        }
        _ if name.is_absolute() => fail(format!(
            "there is no file {} on the controller",
            name.display()
        )),
        _ => {
            let tried: Vec<_> = candidates
                .iter()
                .map(|path| path.display().to_string())
                .collect();
            fail(format!(
                "there is no file '{}' on the controller; tried {}",
                name.display(),
                tried.join(", ")
            ))
        }
    }
}

/// Refuses a FIFO or a device, whose reading may never end. The process's own input is allowed,
/// since the operator gives it.
fn refuse_special_file(path: PathBuf) -> Result<PathBuf> {
    let is_own = |start: &&str| path.starts_with(start);
    if path.is_file() || path.is_dir() || ["/dev/null", "/dev/stdin", "/dev/fd"].iter().any(is_own)
    {
        return Ok(path);
    }
    fail(format!(
        "{} on the controller is a FIFO, a socket or a device, not a regular file",
        path.display()
    ))
}

/// Returns where [`find_file`] looks, in order.
pub fn file_candidates(folders: &[PathBuf], kind: &str, name: &str) -> Vec<PathBuf> {
    let name = at_home(name);
    let places = |folder: &PathBuf| [folder.join(kind).join(&name), folder.join(&name)];
    let mut candidates = Vec::from_iter(folders.iter().flat_map(places));
    candidates.dedup();
    candidates
}

pub(crate) fn at_home(name: &str) -> PathBuf {
    wexec_manifest::expand_home(os_text(name))
}

/// Returns a name or a command as the system takes it, with any bytes that are not UTF-8.
pub(crate) fn os_text(text: &str) -> OsString {
    OsString::from_vec(raw_bytes::encode(text).into())
}
