//! Keeping an archive's entries from climbing out through its own links.
//!
//! As with tar, a link that could lead out is made last, so nothing is written through it.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use wexec_sdk::files::{self, Attributes, Time};
use wexec_sdk::{Result, bail};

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
pub struct Delayed(BTreeMap<PathBuf, (Link, Identity)>);

impl Delayed {
    pub fn add(&mut self, path: PathBuf, link: Link) {
        let folder = path.parent().and_then(identity);
        self.0.insert(path, (link, folder));
    }

    pub fn get(&self, path: &Path) -> Option<&Link> {
        self.0.get(path).map(|(link, _)| link)
    }

    /// A later entry of the same name takes the link's place.
    pub fn cancel(&mut self, path: &Path) {
        self.0.remove(path);
    }

    pub fn refuse_below(&self, path: &Path) -> Result<()> {
        match (path.ancestors().skip(1)).find(|above| self.0.contains_key(*above)) {
            Some(link) => bail!(
                "{} lies behind the archive's own link {}, which may lead out",
                path.display(),
                link.display()
            ),
            None => Ok(()),
        }
    }

    pub fn make_all(self, mut make: impl FnMut(&Path, &Link) -> Result<()>) -> Result<()> {
        for (path, (link, folder)) in &self.0 {
            if folder.is_some() && path.parent().and_then(identity) != *folder {
                bail!(
                    "{} lies behind one of the archive's own links, which may lead out",
                    path.display()
                );
            }
            make(path, link)?;
        }
        Ok(())
    }
}
