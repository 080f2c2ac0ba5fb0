//! Listing and removing folders, through handles.

use std::ffi::OsString;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStringExt;
use std::sync::Arc;

use rustix::fs::{AtFlags, Dir, FileType, OFlags};
use rustix::io::Errno;

use super::attributes;
use super::walk::{Location, kind_of};
use crate::bindings::{ErrorKind, HostError, Result};

/// The deepest tree that is walked, since each level holds a handle and a stack frame.
const MAX_DEPTH: usize = 512;

/// Returns the entries of a folder, sorted by name.
pub fn children(location: &Location) -> Result<impl Iterator<Item = Location>> {
    let folder: Arc<OwnedFd> = location.open(OFlags::RDONLY | OFlags::DIRECTORY)?.into();
    let mut names = Vec::new();
    for entry in Dir::new(folder.try_clone()?)? {
        let name = entry?.file_name().to_bytes().to_vec();
        if name != b"." && name != b".." {
            names.push(OsString::from_vec(name));
        }
    }
    names.sort_unstable();
    Ok(names
        .into_iter()
        .map(move |name| location.child(&folder, name)))
}

/// Calls `visit` on `location` and all below it, with the kind of each, following no link. A folder
/// is visited before its content with `true`, and after it with `false`.
pub fn descend(
    location: &Location,
    depth: usize,
    visit: &mut dyn FnMut(&Location, FileType, bool) -> Result<()>,
) -> Result<()> {
    let Some(kind) = location.stat()?.as_ref().map(kind_of) else {
        return Ok(());
    };
    if kind == FileType::Directory {
        if depth > MAX_DEPTH {
            let why = format!("it is more than {MAX_DEPTH} folders deep");
            return Err(HostError::new(ErrorKind::TooLarge, why));
        }
        visit(location, kind, true)?;
        match children(location) {
            // Another call may be removing the same tree.
            Err(error) if error.is(ErrorKind::NotFound) => return Ok(()),
            children => children?.try_for_each(|child| descend(&child, depth + 1, visit))?,
        }
    }
    visit(location, kind, false)
}

/// Removes a file or a whole tree. With `force`, folders are first made accessible.
pub fn remove(location: &Location, force: bool, progress: &dyn Fn() -> Result<()>) -> Result<()> {
    descend(location, 0, &mut |location, kind, entering| {
        progress()?;
        match (entering, force) {
            (true, true) => attributes::set_mode(location, 0o700),
            (true, false) => Ok(()),
            (false, _) => unlink(location, kind),
        }
    })
}

pub fn unlink(location: &Location, kind: FileType) -> Result<()> {
    let flags = match kind {
        FileType::Directory => AtFlags::REMOVEDIR,
        _ => AtFlags::empty(),
    };
    match rustix::fs::unlinkat(&location.folder, &location.name, flags) {
        Ok(()) | Err(Errno::NOENT) => Ok(()),
        Err(errno) => Err(errno.into()),
    }
}
