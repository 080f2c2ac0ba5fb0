//! The call's private folder, made when first asked for.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use rustix::fs::OFlags;
use wexec_wire::Limits;

use super::Need;
use super::note::Note;
use super::walk::{Place, open_folder};
use crate::bindings::types::ErrorKind;
use crate::control::Stop;
use crate::fault::{Fault, Result};
use crate::state::State;

/// What even an empty file or folder is taken to cost.
pub const ENTRY_COST: u64 = 4096;

#[derive(Default)]
pub struct Scratch {
    parent: PathBuf,
    made: Option<(Note, Place)>,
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

    /// The agent's private folder.
    pub fn parent(&self) -> &Path {
        &self.parent
    }

    pub fn is_kept_below(&self, folder: &Path) -> bool {
        let parent = self.parent.canonicalize();
        parent.is_ok_and(|parent| parent.starts_with(folder))
    }

    /// A program may outlive a killed agent, and still need the folder.
    pub fn lend_to(&self, program: u32) {
        if let Some((note, _)) = &self.made {
            note.lend_to(program);
        }
    }

    pub fn remove(&mut self) {
        if let Some((_note, place)) = self.made.take() {
            let _ = super::tree::remove(&place, true, &|| Ok(()));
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
    match super::tree::remove(&place_of(path)?, true, &|| Ok(())) {
        Err(Fault::Error(error)) if error.kind != ErrorKind::NotFound => {
            Err(io::Error::other(error.message))
        }
        _ => Ok(()),
    }
}

fn place_of(path: &Path) -> io::Result<Place> {
    let folder_path = path.parent().unwrap_or(path).canonicalize()?;
    Ok(Place {
        folder: open_folder(rustix::fs::CWD, folder_path.as_ref())?.into(),
        folder_path,
        missing: Vec::new(),
        name: path.file_name().unwrap_or_default().to_owned(),
        owners: Default::default(),
    })
}

impl State {
    pub(super) fn scratch_path(&mut self) -> Result<PathBuf> {
        if let Some((_, place)) = &self.scratch.made {
            return Ok(place.path());
        }
        let folder_path = self.scratch.parent.canonicalize()?;
        let create = |path: &Path| {
            let made = (Note::of(path, &folder_path), place_of(path)?);
            std::fs::create_dir(path).map(|()| made)
        };
        let (note, mut place) = tempfile::Builder::new()
            .prefix("scratch-")
            .disable_cleanup(true)
            .make_in(&folder_path, create)?
            .into_parts()
            .0;
        if let Some(rehearsal) = self.environment.rehearsal() {
            place.owners = rehearsal.stage.top.owners.clone();
        }
        self.control.scratch.get_or_init(|| place.path());
        self.paths.add_scratch(place.clone());
        Ok(self.scratch.made.insert((note, place)).1.path())
    }

    pub fn charge_scratch(&mut self, bytes: u64) -> Result<()> {
        self.scratch.written = self.scratch.written.saturating_add(bytes);
        let limit = self.control.limits.scratch;
        if self.scratch.written > limit {
            let what = format!(
                "wrote more than {} to its scratch folder",
                Limits::show_size(limit)
            );
            return Err(Stop::limit("scratch", what).into());
        }
        Ok(())
    }

    pub(super) fn append_to_scratch(&mut self, path: &Path, bytes: &[u8]) -> Result<()> {
        let mut file = self.open_in_scratch(path)?;
        self.charge_scratch((bytes.len() as u64).saturating_sub(ENTRY_COST))?;
        Ok(file.write_all(bytes)?)
    }

    /// For appending. The caller charges what it writes.
    pub fn open_in_scratch(&mut self, path: &Path) -> Result<std::fs::File> {
        let at = self.paths.resolve(path, Need::Write, false)?;
        if !at.in_scratch {
            let why =
                "only files in the scratch folder can be appended to; others are replaced whole";
            return Err(Fault::new(ErrorKind::Invalid, why));
        }
        self.charge_scratch(ENTRY_COST)?;
        let file = at.open(OFlags::WRONLY | OFlags::CREATE | OFlags::APPEND)?;
        Ok(file.into())
    }
}
