//! Values that are read from files, and read again when those change. A check costs a `stat` a file.

use std::collections::HashMap;
use std::convert::Infallible;
use std::hash::Hash;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use parking_lot::Mutex;

/// File times move in steps, and two writes within one step can leave the same times.
const CLOCK_STEP: Duration = Duration::from_millis(20);
/// The step of a file system that keeps no fractions of a second.
const COARSE_CLOCK_STEP: Duration = Duration::from_secs(2);

#[derive(Debug, Clone, PartialEq)]
struct Stamp {
    inode: (u64, u64),
    size: u64,
    modified: (i64, i64),
    changed: Duration,
}

impl Stamp {
    /// `None` for what is missing, and for a pipe or a device, which cannot be read twice.
    fn of(path: &Path) -> Option<Self> {
        let file = path.metadata().ok()?;
        (file.is_file() || file.is_dir()).then(|| Self {
            inode: (file.dev(), file.ino()),
            size: file.size(),
            modified: (file.mtime(), file.mtime_nsec()),
            changed: Duration::new(file.ctime().unsigned_abs(), file.ctime_nsec() as u32),
        })
    }

    fn is_recent(&self) -> bool {
        let is_coarse = self.changed.subsec_nanos() == 0;
        let step = if is_coarse {
            COARSE_CLOCK_STEP
        } else {
            CLOCK_STEP
        };
        (UNIX_EPOCH.elapsed().unwrap_or_default()).abs_diff(self.changed) < step
    }
}

/// The files and folders that a value was read from, as they were then.
#[derive(Debug, Clone, Default)]
pub struct Stamps {
    files: Vec<(PathBuf, Option<Stamp>)>,
    /// Whether one was so new that a further write might not show.
    has_recent: bool,
}

impl Stamps {
    /// Notes a path that is about to be read. It need not exist.
    pub fn add(&mut self, path: &Path) {
        let stamp = Stamp::of(path);
        self.has_recent |= stamp.as_ref().is_some_and(Stamp::is_recent);
        self.files.push((path.to_owned(), stamp));
    }

    /// Whether reading the files again is sure to give the same.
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
                *stamp = Stamp::of(path);
            }
        }
        written
    }

    fn look_unchanged(&self) -> bool {
        (self.files.iter()).all(|(path, stamp)| Stamp::of(path) == *stamp)
    }
}

type Slot<V> = Arc<Mutex<Option<(Stamps, V)>>>;

/// A map whose values last as long as their files. Those of different keys are read side by side.
pub struct FileCache<K, V>(Mutex<HashMap<K, Slot<V>>>);

impl<K, V> Default for FileCache<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash, V: Clone> FileCache<K, V> {
    /// `read` notes each path before it reads it, and is given the value that has gone out of date.
    pub fn get(&self, key: K, read: impl FnOnce(&mut Stamps, Option<V>) -> V) -> V {
        let Ok(value) = self.try_get(key, |stamps, old| Ok::<_, Infallible>(read(stamps, old)));
        value
    }

    /// As [`FileCache::get`]. An error is not kept.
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
        while Stamp::of(&path).unwrap().is_recent() {
            std::thread::sleep(CLOCK_STEP);
        }
        assert!(Arc::ptr_eq(&get(), &get()));
    }
}
