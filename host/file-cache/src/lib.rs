//! Values that are read from files, and read again when those change. A check costs a `stat` a file.
//!
//! A [`FileCache`] holds the values. While one is read, its [`Stamps`] note each file's
//! [`FileVersion`], and the value lasts for as long as all of those stay the same.

#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod version;

use std::collections::HashMap;
use std::convert::Infallible;
use std::hash::Hash;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

pub use version::FileVersion;

/// Returns `None` for what is missing, and for a pipe or a device, which cannot be read twice.
fn version_of(path: &Path) -> Option<FileVersion> {
    let file = path.metadata().ok()?;
    (file.is_file() || file.is_dir()).then(|| FileVersion::of(&file))
}

/// The files and folders that a value was read from, as they were then.
#[derive(Debug, Clone, Default)]
pub struct Stamps {
    files: Vec<(PathBuf, Option<FileVersion>)>,
    /// Whether a file was so new that a further write might not show.
    has_recent: bool,
}

impl Stamps {
    /// Notes a path that is about to be read. It need not exist.
    pub fn add(&mut self, path: &Path) {
        let stamp = version_of(path);
        self.has_recent |= stamp.as_ref().is_some_and(FileVersion::is_recent);
        self.files.push((path.to_owned(), stamp));
    }

    /// Returns whether reading the files again is sure to give the same value.
    pub fn are_current(&self) -> bool {
        !self.has_recent && self.look_unchanged()
    }

    /// Runs a write that the value already accounts for, so that it causes no new reading.
    pub fn excuse<T>(&mut self, write: impl FnOnce() -> T) -> T {
        let was_unchanged = self.look_unchanged();
        let written = write();
        if was_unchanged {
            self.has_recent = false;
            for (path, stamp) in &mut self.files {
                *stamp = version_of(path);
            }
        }
        written
    }

    fn look_unchanged(&self) -> bool {
        (self.files.iter()).all(|(path, stamp)| version_of(path) == *stamp)
    }
}

type Slot<V> = Arc<Mutex<Option<(Stamps, V)>>>;

/// A map whose values last as long as their files. The values of different keys are read side by side.
pub struct FileCache<K, V>(Mutex<HashMap<K, Slot<V>>>);

impl<K, V> Default for FileCache<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash, V: Clone> FileCache<K, V> {
    /// Returns the value of `key`, from `read` if it is new or out of date.
    ///
    /// `read` must note each path before it reads it. It is given the old value, if there is one.
    pub fn get(&self, key: K, read: impl FnOnce(&mut Stamps, Option<V>) -> V) -> V {
        let Ok(value) = self.try_get(key, |stamps, old| Ok::<_, Infallible>(read(stamps, old)));
        value
    }

    /// Works like [`FileCache::get`], for a `read` that can fail. An error is not kept.
    pub fn try_get<E>(
        &self,
        key: K,
        read: impl FnOnce(&mut Stamps, Option<V>) -> Result<V, E>,
    ) -> Result<V, E> {
        let slot = self.0.lock().entry(key).or_default().clone();
        let mut slot = slot.lock();
        if let Some((_, value)) = slot.as_ref().filter(|(stamps, _)| stamps.are_current()) {
            return Ok(value.clone());
        }
        let mut stamps = Stamps::default();
        let value = read(&mut stamps, slot.take().map(|(_, old)| old))?;
        *slot = Some((stamps, value.clone()));
        Ok(value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_write_is_seen_and_a_file_at_rest_is_not_read() {
        let folder = tempfile::tempdir().unwrap();
        let (path, cache) = (folder.path().join("f"), FileCache::default());
        let get = || {
            cache.get((), |stamps, _| {
                stamps.add(&path);
                Arc::new(std::fs::read(&path).ok())
            })
        };
        assert_eq!(*get(), None);
        for byte in 0..=u8::MAX {
            std::fs::write(&path, [byte]).unwrap();
            assert_eq!(*get(), Some(vec![byte]));
        }
        while version_of(&path).unwrap().is_recent() {
            std::thread::yield_now();
        }
        assert!(Arc::ptr_eq(&get(), &get()));
    }
}
