//! Reading in chunks, so that a long read shows progress and can be stopped.

use std::fs::File;
use std::io::{self, Read, Seek};

use sha2::Digest;
use wexec_wire::CHUNK;

use crate::bindings::Result;
use crate::call::Control;

/// Passes all of `reader` to `sink`, in chunks.
pub fn copy_chunks(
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
    copy_chunks(control, reader, &mut |chunk| {
        hasher.update(chunk);
        Ok(())
    })?;
    Ok(hasher.finalize().to_vec())
}

/// Reads all of `reader`, which is expected to hold `size` bytes.
pub fn read_all(control: &Control, reader: &mut dyn Read, size: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(size as usize);
    copy_chunks(control, reader, &mut |chunk| {
        bytes.extend_from_slice(chunk);
        Ok(())
    })?;
    Ok(bytes)
}

pub fn rewound(mut file: &File) -> io::Result<&File> {
    file.rewind().map(|()| file)
}
