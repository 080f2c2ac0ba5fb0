//! A file that a target sends to a controller path which the call named.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::support::{folder_of, not_regular, persist, temporary_file};

/// A file that is being received. It leaves nothing behind unless it is completed.
pub struct IncomingFile {
    temporary: NamedTempFile,
    path: PathBuf,
}

impl IncomingFile {
    pub fn begin(path: &Path) -> io::Result<IncomingFile> {
        let path = path.canonicalize().or_else(|_| {
            // A link that leads nowhere yet is written through too.
            let text = fs::read_link(path).map(|text| path.with_file_name(text));
            std::path::absolute(text.as_deref().unwrap_or(path))
        })?;
        fs::create_dir_all(folder_of(&path))?;
        if fs::metadata(&path).is_ok_and(|old| !old.is_file()) {
            return Err(not_regular());
        }
        let temporary = temporary_file(&path, 0o666)?;
        Ok(IncomingFile { temporary, path })
    }

    pub fn write(mut self, bytes: &[u8]) -> io::Result<IncomingFile> {
        self.temporary.as_file_mut().write_all(bytes).map(|()| self)
    }

    pub fn complete(self) -> io::Result<()> {
        persist(self.temporary, &self.path)
    }
}
