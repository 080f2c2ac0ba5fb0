//! Keeping an archive's entries from climbing out through its own links.
//!
//! As with tar, a link that could lead out is made last, so nothing is written through it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};

use wexec_sdk::files::{self, Attributes, Metadata, Time};
use wexec_sdk::{Result, bail, task};

/// The device and inode of the folder that a path leads to. A link that is made later may give the
/// path another meaning.
pub type Identity = Option<(u64, u64)>;

pub fn identity(folder: &Path) -> Identity {
    let found = files::stat(folder).ok()??;
    Some((found.device, found.inode))
}

#[derive(Clone)]
pub struct Link {
    pub text: PathBuf,
    pub attributes: Attributes,
    pub modified: Option<Time>,
}

impl Link {
    pub fn may_lead_out(&self) -> bool {
        let climbs = |part| matches!(part, Component::RootDir | Component::ParentDir);
        self.text.components().any(climbs)
    }
}

/// The links that are still to be made, each with the folder that is to hold it.
#[derive(Default)]
pub struct Delayed {
    links: BTreeMap<PathBuf, (Link, Identity)>,
    folders: BTreeSet<Identity>,
}

impl Delayed {
    pub fn add(&mut self, path: PathBuf, link: Link) -> Result<()> {
        let folder = path.parent().and_then(identity);
        if folder.is_none() && !task::check_mode() {
            bail!("{} lies behind a link that leads nowhere", path.display());
        }
        self.folders.insert(folder);
        self.links.insert(path, (link, folder));
        Ok(())
    }

    /// A folder that is to hold a link only looks empty. If a link took its place, a second run
    /// would take that for the operator's, and write through it.
    pub fn refuse_removing(&self, path: &Path, found: &Metadata) -> Result<()> {
        if self.folders.contains(&Some((found.device, found.inode))) {
            bail!(
                "{} is both a folder with entries and something else",
                path.display()
            );
        }
        Ok(())
    }

    pub fn get(&self, path: &Path) -> Option<&Link> {
        self.links.get(path).map(|(link, _)| link)
    }

    /// A later entry of the same name takes the link's place.
    pub fn cancel(&mut self, path: &Path) {
        self.links.remove(path);
    }

    pub fn refuse_below(&self, path: &Path) -> Result<()> {
        match (path.ancestors().skip(1)).find(|above| self.links.contains_key(*above)) {
            Some(link) => bail!(
                "{} lies behind the archive's own link {}, which may lead out",
                path.display(),
                link.display()
            ),
            None => Ok(()),
        }
    }

    pub fn take_all(&mut self) -> impl Iterator<Item = (PathBuf, (Link, Identity))> + use<> {
        std::mem::take(&mut self.links).into_iter()
    }
}

/// Fails if one of the archive's links has given `path` another folder than the one it had.
pub fn require_folder(path: &Path, folder: Identity) -> Result<()> {
    if path.parent().and_then(identity) != folder {
        bail!(
            "{} lies behind one of the archive's own links, which may lead out",
            path.display()
        );
    }
    Ok(())
}
