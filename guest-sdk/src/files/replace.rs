//! Replacing a file atomically.

use std::path::{Path, PathBuf};

use super::host::{self, Content, Expectation};
use super::{Attributes, Reader};
use crate::path::{bytes, from_bytes};
use crate::{Error, ErrorKind, Outcome, Result};

/// The most tries after a conflict. Each means that another writer succeeded, so only one that
/// never stops reaches this.
const MAX_CONFLICTS: u32 = 10_000;

/// How to replace or create one file. The file keeps its attributes unless others are given.
///
/// ```no_run
/// use wexec_sdk::files::Replace;
///
/// # fn main() -> wexec_sdk::Result<()> {
/// let replaced = Replace::new("/etc/app/key").mode(0o600).parents(true).write("secret")?;
///
/// let hosts = Replace::new("/etc/hosts").follow(false).in_place_fallback(true);
/// hosts.edit(|old| Ok(old.map(<[u8]>::to_ascii_lowercase)))?;
/// # Ok(())
/// # }
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct Replace {
    pub(crate) path: PathBuf,
    pub(crate) options: host::ReplaceOptions,
}

/// The result of replacing a file.
///
/// ```no_run
/// use wexec_sdk::files::Replace;
///
/// let replaced = Replace::new("/etc/app.conf").backup(true).copy("/usr/share/app/app.conf")?;
/// let must_restart = replaced.content_changed;
/// let outcome = wexec_sdk::Outcome::from(replaced);
/// # Ok::<(), wexec_sdk::Error>(())
/// ```
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Replaced {
    /// Whether the file is new or has other bytes.
    pub content_changed: bool,
    /// Whether its mode, owner, group or label changed.
    pub attributes_changed: bool,
    /// The path of the copy of the old content.
    pub backup: Option<PathBuf>,
}

impl Replace {
    /// Follows a link at `path`, and makes no parents and no backup.
    pub fn new(path: impl AsRef<Path>) -> Replace {
        Replace {
            path: path.as_ref().to_owned(),
            options: host::ReplaceOptions {
                attributes: Attributes::default(),
                follow: true,
                parents: false,
                backup: false,
                in_place_fallback: false,
            },
        }
    }

    /// The attributes that the file has from its first moment.
    pub fn attributes(mut self, attributes: Attributes) -> Replace {
        self.options.attributes = attributes;
        self
    }

    /// The file's permission bits.
    pub fn mode(mut self, mode: u32) -> Replace {
        self.options.attributes.mode = Some(mode);
        self
    }

    /// Whether to replace what a link at the path points to, rather than the link.
    pub fn follow(mut self, follow: bool) -> Replace {
        self.options.follow = follow;
        self
    }

    /// Whether to make missing parent folders.
    pub fn parents(mut self, parents: bool) -> Replace {
        self.options.parents = parents;
        self
    }

    /// Whether to keep the old content beside the file.
    pub fn backup(mut self, backup: bool) -> Replace {
        self.options.backup = backup;
        self
    }

    /// Whether to overwrite the file in place where it cannot be replaced atomically, as on a
    /// bind mount.
    pub fn in_place_fallback(mut self, allowed: bool) -> Replace {
        self.options.in_place_fallback = allowed;
        self
    }

    /// Gives the file these bytes.
    pub fn write(&self, content: impl Into<Vec<u8>>) -> Result<Replaced> {
        self.replace(Content::Bytes(content.into()), Expectation::Anything)
    }

    /// Gives the file the bytes of another file on the target.
    pub fn copy(&self, from: impl AsRef<Path>) -> Result<Replaced> {
        self.replace(Content::File(bytes(&from).to_vec()), Expectation::Anything)
    }

    /// Gives the file what `change` makes of its bytes. `change` gets `None` for a missing file,
    /// and returns `None` to leave the file and its attributes alone. It runs again if someone else
    /// alters the file meanwhile.
    pub fn edit(
        &self,
        mut change: impl FnMut(Option<&[u8]>) -> Result<Option<Vec<u8>>>,
    ) -> Result<Replaced> {
        for _ in 0..MAX_CONFLICTS {
            let mut reader = match Reader::open(&self.path) {
                Err(error) if error.kind() == ErrorKind::NotFound => None,
                opened => Some(opened?),
            };
            let old = reader.as_mut().map(Reader::read_all).transpose()?;
            let Some(new) = change(old.as_deref())? else {
                return Ok(Replaced::default());
            };
            let expect = match &reader {
                Some(reader) => Expectation::Unchanged(&reader.0),
                None => Expectation::Absent,
            };
            match self.replace(Content::Bytes(new), expect) {
                Err(error) if error.kind() == ErrorKind::Conflict => {}
                done => return done,
            }
        }
        crate::bail!(
            "{} keeps changing; stop what else writes to it",
            self.path.display()
        )
    }

    fn replace(&self, content: Content, expect: Expectation<'_>) -> Result<Replaced> {
        host::replace(bytes(&self.path), &content, &expect, &self.options)
            .map(Replaced::from_host)
            .map_err(Error::from_host)
    }
}

impl Replaced {
    /// Whether anything changed.
    pub fn changed(&self) -> bool {
        self.content_changed || self.attributes_changed
    }

    pub(crate) fn from_host(replaced: host::Replaced) -> Replaced {
        Replaced {
            content_changed: replaced.content_changed,
            attributes_changed: replaced.attributes_changed,
            backup: replaced.backup.map(from_bytes),
        }
    }
}

/// Reports `changed`, and `backup_file` if there is one.
impl From<Replaced> for Outcome {
    fn from(replaced: Replaced) -> Outcome {
        let outcome = Outcome::new(replaced.changed());
        match replaced.backup {
            Some(path) => outcome.with("backup_file", crate::raw_bytes::decode_path(&path)),
            None => outcome,
        }
    }
}
