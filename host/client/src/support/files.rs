//! Opening and replacing files on the controller's disk.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;
use wexec_common::{private_folder, private_folder_at};

/// Returns a folder of wexec's cache, which is made if need be.
pub fn private_subfolder(name: &str) -> io::Result<PathBuf> {
    let folder = private_folder()?.join(name);
    private_folder_at(&folder).map(|()| folder)
}

/// Opens a file to read, and refuses anything else. Opening a FIFO the usual way would wait.
pub fn open_regular(path: &Path) -> io::Result<File> {
    let flags = rustix::fs::OFlags::NONBLOCK.bits() as i32;
    let file = File::options().read(true).custom_flags(flags).open(path)?;
    if !file.metadata()?.is_file() {
        return Err(not_regular());
    }
    Ok(file)
}

/// Returns the error for a folder, a device or the like in place of a file.
pub fn not_regular() -> io::Error {
    io::Error::other("it is not a regular file")
}

/// Returns the folder that holds `path`, which is `.` for a bare name.
pub fn folder_of(path: &Path) -> &Path {
    let folder = path.parent().filter(|folder| *folder != Path::new(""));
    folder.unwrap_or(Path::new("."))
}

/// Makes the file that is to replace `path`, with the old one's permissions or else with `mode`.
pub fn temporary_file(path: &Path, mode: u32) -> io::Result<NamedTempFile> {
    let old = fs::metadata(path).ok().map(|old| old.permissions());
    let mut options = File::options();
    // Nobody may open it before it has the old permissions, which may be narrower.
    let mode = if old.is_some() { 0o600 } else { mode };
    options.write(true).create_new(true).mode(mode);
    // `tempfile_in` would hide the system's error inside one that names the temporary file.
    let temporary = tempfile::Builder::new()
        .prefix(&format!("{}-draft-", wexec_wire::PRIVATE_NAME))
        .make_in(folder_of(path), |path| options.open(path))?;
    if let Some(old) = old {
        temporary.as_file().set_permissions(old)?;
    }
    Ok(temporary)
}

/// Puts a [`temporary_file`] in the place of `path`, once its content is on the disk.
pub fn persist(temporary: NamedTempFile, path: &Path) -> io::Result<()> {
    temporary.as_file().sync_all()?;
    Ok(temporary.persist(path).map(drop)?)
}

/// Writes a file, which is the old one or the new one whenever this is cut short.
pub fn replace(path: &Path, bytes: &[u8], mode: u32) -> io::Result<()> {
    let temporary = temporary_file(path, mode)?;
    temporary.as_file().write_all(bytes)?;
    persist(temporary, path)
}
