//! Locks that hold between calls, in any process.

use std::os::fd::OwnedFd;
use std::path::Path;
use std::time::Duration;

use rustix::fs::{self, FlockOperation, Mode, OFlags};
use rustix::io::Errno;

use super::walk::Location;
use crate::bindings::Result;
use crate::call::Control;

/// An exclusive lock, held until it is dropped.
pub struct Lock(Option<OwnedFd>);

impl Lock {
    /// Keeps every wexec from replacing a file in the location's folder.
    pub fn folder(location: &Location, control: &Control) -> Result<Lock> {
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
        // A folder that cannot be read, or is on some network file systems, cannot be locked.
        match fs::openat(&location.folder, ".", flags, Mode::empty()) {
            Ok(folder) => Lock::wait_for(folder, control),
            Err(_) => Ok(Lock(None)),
        }
    }

    /// Locks a file, which is made if needed.
    pub fn file(path: &Path, control: &Control) -> Result<Lock> {
        let flags = OFlags::RDWR | OFlags::CREATE | OFlags::CLOEXEC;
        Lock::wait_for(fs::open(path, flags, Mode::RUSR | Mode::WUSR)?, control)
    }

    fn wait_for(handle: OwnedFd, control: &Control) -> Result<Lock> {
        let mut pause = Duration::from_micros(50);
        while let Err(Errno::WOULDBLOCK | Errno::INTR) =
            fs::flock(&handle, FlockOperation::NonBlockingLockExclusive)
        {
            control.proceed()?;
            std::thread::sleep(pause);
            pause = (pause * 2).min(Duration::from_millis(20));
        }
        Ok(Lock(Some(handle)))
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough while a child that another call is starting shares the handle.
        if let Some(handle) = &self.0 {
            let _ = fs::flock(handle, FlockOperation::Unlock);
        }
    }
}
