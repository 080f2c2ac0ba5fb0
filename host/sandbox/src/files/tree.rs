//! Listing and removing folders, through handles.

use std::ffi::OsString;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStringExt;
use std::sync::Arc;

use rustix::fs::{AtFlags, Dir, FileType, OFlags};
use rustix::io::Errno;

use super::attributes;
use super::walk::{Place, kind_of};
use crate::bindings::types::ErrorKind;
use crate::fault::{Fault, Result};

/// Each level holds a handle and a stack frame.
const MAX_DEPTH: usize = 512;

/// The entries of the folder at `place`, sorted by name.
pub fn children(place: &Place) -> Result<impl Iterator<Item = Place>> {
    let folder: Arc<OwnedFd> = place.open(OFlags::RDONLY | OFlags::DIRECTORY)?.into();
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
        .map(move |name| place.child(&folder, name)))
}

/// Calls `visit` on `place` and all below it, with the kind of each, following no link. A folder
/// is visited before its content with `true`, and after it with `false`.
pub fn descend(
    place: &Place,
    depth: usize,
    visit: &mut dyn FnMut(&Place, FileType, bool) -> Result<()>,
) -> Result<()> {
    let Some(kind) = place.stat()?.as_ref().map(kind_of) else {
        return Ok(());
    };
    if kind == FileType::Directory {
        if depth > MAX_DEPTH {
            return Err(Fault::new(
                ErrorKind::TooLarge,
                format!("it is more than {MAX_DEPTH} folders deep"),
            ));
        }
        visit(place, kind, true)?;
        match children(place) {
            // Another call may be removing the same tree.
            Err(fault) if fault.is(ErrorKind::NotFound) => return Ok(()),
            children => children?.try_for_each(|child| descend(&child, depth + 1, visit))?,
        }
    }
    visit(place, kind, false)
}

/// With `force`, folders are first made accessible.
pub fn remove(place: &Place, force: bool, progress: &dyn Fn() -> Result<()>) -> Result<()> {
    descend(place, 0, &mut |place, kind, entering| {
        progress()?;
        match entering {
            true if force => attributes::set_mode(place, 0o700),
            true => Ok(()),
            false => unlink(place, kind),
        }
    })
}

pub fn unlink(place: &Place, kind: FileType) -> Result<()> {
    let flags = match kind {
        FileType::Directory => AtFlags::REMOVEDIR,
        _ => AtFlags::empty(),
    };
    match rustix::fs::unlinkat(&place.folder, &place.name, flags) {
        Ok(()) | Err(Errno::NOENT) => Ok(()),
        Err(errno) => Err(errno.into()),
    }
}
