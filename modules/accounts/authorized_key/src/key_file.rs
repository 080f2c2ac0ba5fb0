//! Writing, perhaps as root, in a folder where another user can plant links.

use std::path::{Path, PathBuf};

use wexec_sdk::files::{self, Attributes, Metadata, Reader, Replace};
use wexec_sdk::system::{self, User};
use wexec_sdk::{ErrorKind, Result, bail};

pub struct KeyFile<'a> {
    pub path: &'a Path,
    pub user: &'a User,
    pub follow: bool,
    pub manage_dir: bool,
}

impl KeyFile<'_> {
    /// `change` gives `None` to leave the file alone. Returns whether it changed.
    pub fn edit(&self, change: impl Fn(&[u8]) -> Option<Vec<u8>>) -> Result<bool> {
        let link = if !self.follow && text_file::is_link_to_replace(self.path)? {
            files::lstat(self.path)?
        } else {
            None
        };
        if !self.follow {
            self.refuse_planted_folders(link.is_some())?;
        }
        let prepared = |old: &[u8]| {
            let new = change(old);
            if new.is_some() && self.manage_dir {
                self.keep_folder()?;
            }
            Ok(new)
        };
        let replace = Replace::new(self.path)
            .attributes(self.private(0o600))
            .follow(self.follow)
            .parents(true);
        match link {
            None => Ok(replace
                .edit(|old| prepared(old.unwrap_or_default()))?
                .changed()),
            Some(link) => {
                let new = prepared(&self.read_through(&link)?)?;
                Ok(new.map(|new| replace.write(new)).transpose()?.is_some())
            }
        }
    }

    fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(self.path)
    }

    fn private(&self, mode: u32) -> Attributes {
        Attributes {
            mode: Some(mode),
            owner: Some(self.user.id),
            group: Some(self.user.group),
            label: None,
        }
    }

    fn keep_folder(&self) -> Result<()> {
        let (folder, private) = (self.folder(), self.private(0o700));
        match files::stat(folder)? {
            None => files::create_dir_all(folder, &private),
            Some(found)
                if (found.mode, found.owner, found.group)
                    == (0o700, self.user.id, self.user.group) =>
            {
                return Ok(());
            }
            Some(found) if found.owner != self.user.id && self.is_shared(folder)? => bail!(
                "`manage_dir` would close {} to all but {}, though it holds other files; give manage_dir=false",
                folder.display(),
                self.user.name
            ),
            Some(_) => files::set_attributes(
                folder,
                self.follow || files::lstat(folder)?.as_ref().is_some_and(is_trusted),
                &private,
            ),
        }
        .map(drop)
    }

    /// Whether the folder is not a `.ssh`, and holds more than the key file.
    fn is_shared(&self, folder: &Path) -> Result<bool> {
        let is_other = |entry: &files::Entry| !self.path.ends_with(&entry.name);
        Ok(!folder.ends_with(".ssh") && files::read_dir(folder)?.iter().any(is_other))
    }

    fn refuse_planted_folders(&self, ends_in_link: bool) -> Result<()> {
        let mut real = PathBuf::new();
        for name in self.folder().components() {
            real.push(name);
            match files::lstat(&real)?.filter(Metadata::is_symlink) {
                Some(link) if !is_trusted(&link) => return refuse(&real),
                Some(_) => real = files::canonicalize(&real)?,
                None => {}
            }
        }
        // The grant holds the file's folder open, so this sees a link that has since been removed.
        if !ends_in_link
            && self.path.is_absolute()
            && files::canonicalize(self.path)?.parent() != Some(&real)
        {
            return refuse(self.folder());
        }
        Ok(())
    }

    /// Reads the file behind a link. Its content ends up in the user's file, so it must not be
    /// someone else's secret.
    fn read_through(&self, link: &Metadata) -> Result<Vec<u8>> {
        let mut reader = match Reader::open(self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            opened => opened?,
        };
        if !is_trusted(link) && reader.metadata().owner != self.user.id {
            refuse(self.path)?;
        }
        reader.read_all()
    }
}

fn is_trusted(link: &Metadata) -> bool {
    link.is_symlink() && [0, system::whoami().user].contains(&link.owner)
}

fn refuse(link: &Path) -> Result<()> {
    bail!(
        "{} is a link that another user controls; remove it, or give follow=true if you trust it",
        link.display()
    )
}
