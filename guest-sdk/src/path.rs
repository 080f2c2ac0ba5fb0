//! Paths cross to the host as bytes.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

pub fn bytes(path: &impl AsRef<Path>) -> &[u8] {
    path.as_ref().as_os_str().as_encoded_bytes()
}

pub fn from_bytes(bytes: Vec<u8>) -> PathBuf {
    // SAFETY: only the host supplies these, so this runs on WASI, where any bytes are an OsString.
    unsafe { OsString::from_encoded_bytes_unchecked(bytes) }.into()
}
