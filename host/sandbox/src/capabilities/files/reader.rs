//! The handles through which a module reads files.

use std::io::Read;

use wasmtime::component::Resource;

use super::Files;
use crate::bindings::files::{HostReader, Metadata};
use crate::bindings::{OpenFile, Result, Stop};
use crate::disk::attributes::metadata;

/// The most that one read gives, so that the host never holds a copy of a large file.
const MAX_READ_BYTES: u64 = 8 << 20;

impl HostReader for Files<'_> {
    fn open(&mut self, path: Vec<u8>) -> Result<Resource<OpenFile>> {
        self.on_path("read", &path, |files, path| {
            let (file, stat) = files.open_regular(path)?;
            let full = |_| Stop::too_many_handles(&files.call.control.limits).into();
            files.table.push(OpenFile { file, stat }).map_err(full)
        })
    }

    fn metadata(&mut self, reader: Resource<OpenFile>) -> wasmtime::Result<Metadata> {
        Ok(metadata(&self.table.get(&reader)?.stat))
    }

    fn read(&mut self, reader: Resource<OpenFile>, max: u64) -> Result<Vec<u8>> {
        self.call.host_call("read", "a file", || {
            let open = self.table.get(&reader).or(Err(Stop::ClosedHandle))?;
            let max = max.min(MAX_READ_BYTES);
            let mut bytes = Vec::with_capacity(max.min(open.stat.st_size as u64) as usize);
            (&open.file).take(max).read_to_end(&mut bytes)?;
            Ok(bytes)
        })
    }

    fn drop(&mut self, reader: Resource<OpenFile>) -> wasmtime::Result<()> {
        self.table.delete(reader)?;
        Ok(())
    }
}
