//! A file that a target sends to a controller path which the call named.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

/// Leaves nothing behind unless it is completed.
pub struct Incoming {
    draft: NamedTempFile,
    path: PathBuf,
}

impl Incoming {
    pub fn begin(path: &Path) -> io::Result<Incoming> {
        let path = path.canonicalize().or_else(|_| {
            // A link that leads nowhere yet is written through too.
            let text = fs::read_link(path).map(|text| path.with_file_name(text));
            std::path::absolute(text.as_deref().unwrap_or(path))
        })?;
        let folder = path.parent().unwrap_or(&path);
        fs::create_dir_all(folder)?;
        let old = fs::metadata(&path).ok();
        if old.as_ref().is_some_and(|old| !old.is_file()) {
            return Err(io::Error::other("it is not a regular file"));
        }
        let old = old.map(|old| old.permissions());
        let draft = tempfile::Builder::new()
            .prefix(&format!("{}-draft-", wexec_wire::PRIVATE_NAME))
            .permissions(old.clone().unwrap_or(Permissions::from_mode(0o666)))
            .tempfile_in(folder)?;
        if let Some(permissions) = old {
            draft.as_file().set_permissions(permissions)?;
        }
        Ok(Incoming { draft, path })
    }

    pub fn write(mut self, bytes: &[u8]) -> io::Result<Incoming> {
        self.draft.write_all(bytes).map(|()| self)
    }

    pub fn complete(self) -> io::Result<()> {
        self.draft.as_file().sync_all()?;
        self.draft.persist(self.path)?;
        Ok(())
    }
}
