//! Reading a file's bytes.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use rustix::fs::{OFlags, Stat};
use sha2::Digest;
use wasmtime::component::Resource;
use wexec_wire::CHUNK;

use super::{Need, as_path, metadata};
use crate::Control;
use crate::bindings::files::{Algorithm, HostReader, Metadata};
use crate::control::Stop;
use crate::fault::Result;
use crate::state::{Cargo, State};

/// One read gives no more, so that the host never holds a copy of a large file.
const MAX_READ_BYTES: u64 = 8 << 20;

/// Holding the file open keeps its inode number from being reused, so that `stat` identifies it.
pub struct OpenFile {
    file: File,
    pub stat: Stat,
}

/// Differs whenever the file was replaced, written to or given other attributes.
pub fn version(stat: &Stat) -> impl PartialEq + use<> {
    let times = (
        stat.st_mtime,
        stat.st_mtime_nsec,
        stat.st_ctime,
        stat.st_ctime_nsec,
    );
    (
        stat.st_dev,
        stat.st_ino,
        stat.st_size,
        stat.st_mode,
        stat.st_uid,
        stat.st_gid,
        times,
    )
}

/// Passes all of `reader` to `sink`, in chunks.
pub fn pour(
    control: &Control,
    reader: &mut dyn Read,
    sink: &mut dyn FnMut(&[u8]) -> Result<()>,
) -> Result<()> {
    // Most files are small, and clearing a large buffer would cost more than reading them.
    let mut buffer = vec![0; 4096];
    loop {
        let length = match reader.read(&mut buffer) {
            Ok(0) => return Ok(()),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            other => other?,
        };
        sink(&buffer[..length])?;
        control.progress()?;
        if length == buffer.len() {
            buffer.resize(CHUNK, 0);
        }
    }
}

pub fn digest<D: Digest>(control: &Control, reader: &mut dyn Read) -> Result<Vec<u8>> {
    let mut hasher = D::new();
    pour(control, reader, &mut |chunk| {
        hasher.update(chunk);
        Ok(())
    })?;
    Ok(hasher.finalize().to_vec())
}

impl State {
    pub fn open_regular(&mut self, path: &Path) -> Result<(File, Stat)> {
        self.paths
            .resolve(path, Need::Read, true)?
            .open_regular(OFlags::RDONLY)
    }

    /// A module could make new files to move without end, so those count toward its deadline.
    pub fn start_moving_file(&mut self, stat: &Stat) {
        if stat.st_ctime <= super::now() - self.control.age().as_secs() as i64 {
            self.start_moving(Cargo::File {
                device: stat.st_dev,
                inode: stat.st_ino,
            });
        }
    }

    pub(super) fn digest_of(&mut self, path: &Path, algorithm: Algorithm) -> Result<String> {
        let (mut file, stat) = self.open_regular(path)?;
        self.start_moving_file(&stat);
        let digest = match algorithm {
            Algorithm::Md5 => digest::<md5::Md5>,
            Algorithm::Sha1 => digest::<sha1::Sha1>,
            Algorithm::Sha224 => digest::<sha2::Sha224>,
            Algorithm::Sha256 => digest::<sha2::Sha256>,
            Algorithm::Sha384 => digest::<sha2::Sha384>,
            Algorithm::Sha512 => digest::<sha2::Sha512>,
        };
        digest(&self.control, &mut file).map(hex::encode)
    }

    pub(super) fn open_file(&self, reader: &Resource<OpenFile>) -> Result<&OpenFile> {
        let stale = |_| Stop::Failed("used a handle that it had closed".to_owned()).into();
        self.table.get(reader).map_err(stale)
    }
}

impl HostReader for State {
    fn open(&mut self, path: Vec<u8>) -> Result<Resource<OpenFile>> {
        let path = as_path(&path);
        self.host_call("read", path.display(), |state| {
            let (file, stat) = state.open_regular(path)?;
            let full = |_| Stop::too_many_handles(&state.control.limits).into();
            state.table.push(OpenFile { file, stat }).map_err(full)
        })
    }

    fn metadata(&mut self, reader: Resource<OpenFile>) -> wasmtime::Result<Metadata> {
        Ok(metadata(&self.table.get(&reader)?.stat))
    }

    fn read(&mut self, reader: Resource<OpenFile>, most: u64) -> Result<Vec<u8>> {
        self.host_call("read", "a file", |state| {
            let open = state.open_file(&reader)?;
            let most = most.min(MAX_READ_BYTES);
            let mut bytes = Vec::with_capacity(most.min(open.stat.st_size as u64) as usize);
            (&open.file).take(most).read_to_end(&mut bytes)?;
            Ok(bytes)
        })
    }

    fn drop(&mut self, reader: Resource<OpenFile>) -> wasmtime::Result<()> {
        self.table.delete(reader)?;
        Ok(())
    }
}
