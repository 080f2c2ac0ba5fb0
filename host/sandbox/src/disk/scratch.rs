//! The call's private folder, made when first asked for.

use std::io;
use std::path::{Path, PathBuf};

use super::Owners;
use super::note::Note;
use super::walk::{Location, open_folder};
use crate::bindings::{ErrorKind, HostError, Result, Stop};

/// What even an empty file or folder is taken to cost.
pub const ENTRY_COST: u64 = 4096;

#[derive(Default)]
pub struct Scratch {
    parent: PathBuf,
    made: Option<(Note, Location)>,
    written: u64,
}

impl Scratch {
    pub fn new(parent: PathBuf) -> Scratch {
        Scratch {
            parent,
            made: None,
            written: 0,
        }
    }

    /// Returns the agent's private folder.
    pub fn parent(&self) -> &Path {
        &self.parent
    }

    /// Returns the folder, if it has been made.
    pub fn location(&self) -> Option<&Location> {
        Some(&self.made.as_ref()?.1)
    }

    pub fn make(&mut self, owners: Owners) -> Result<&Location> {
        let parent = self.parent.canonicalize()?;
        let create = |path: &Path| {
            let made = (Note::of(path, &parent), location_of(path)?);
            std::fs::create_dir(path).map(|()| made)
        };
        let mut builder = tempfile::Builder::new();
        builder.prefix("scratch-").disable_cleanup(true);
        let (note, location) = builder.make_in(&parent, create)?.into_parts().0;
        Ok(&self.made.insert((note, Location { owners, ..location })).1)
    }

    /// Counts bytes that are about to be written, and stops the call if they pass the limit.
    pub fn charge(&mut self, bytes: u64, limit: u64) -> Result<()> {
        self.written = self.written.saturating_add(bytes);
        if self.written > limit {
            let of = " to its scratch folder";
            return Err(Stop::oversized("scratch", "wrote more than", limit, of).into());
        }
        Ok(())
    }

    /// Whether the agent's private folder is inside `folder`.
    pub fn is_kept_below(&self, folder: &Path) -> bool {
        let parent = self.parent.canonicalize();
        parent.is_ok_and(|parent| parent.starts_with(folder))
    }

    /// Keeps the folder for a program, which may outlive a killed agent and still need it.
    pub fn lend_to(&self, program: u32) {
        if let Some((note, _)) = &self.made {
            note.lend_to(program);
        }
    }

    pub fn remove(&mut self) {
        if let Some((_note, location)) = self.made.take() {
            let _ = super::tree::remove(&location, true, &|| Ok(()));
        }
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        self.remove();
    }
}

/// Removes a file or folder of wexec's own, whatever modes a module has set in it.
pub fn remove_tree(path: &Path) -> io::Result<()> {
    match super::tree::remove(&location_of(path)?, true, &|| Ok(())) {
        Err(HostError::Error(error)) if error.kind != ErrorKind::NotFound => {
            Err(io::Error::other(error.message))
        }
        _ => Ok(()),
    }
}

fn location_of(path: &Path) -> io::Result<Location> {
    let folder_path = path.parent().unwrap_or(path).canonicalize()?;
    Ok(Location {
        folder: open_folder(rustix::fs::CWD, folder_path.as_ref())?.into(),
        folder_path,
        missing: Vec::new(),
        name: path.file_name().unwrap_or_default().to_owned(),
        owners: Default::default(),
    })
}
