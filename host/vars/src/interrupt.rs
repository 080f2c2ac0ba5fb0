//! Telling code that blocks a thread that the program was interrupted.
//!
//! A signal is for the whole process, and so is this. Whoever handles signals raises it.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::RwLock;

/// How long blocking code may go without calling [`check`].
pub const INTERVAL: Duration = Duration::from_millis(50);

static IS_RAISED: AtomicBool = AtomicBool::new(false);
static CLEANUPS: RwLock<()> = RwLock::new(());

/// Ends the programs and requests of lookups and scripts, and lets no more start.
pub fn raise() {
    IS_RAISED.store(true, Ordering::SeqCst);
}

/// Returns whether the program has been interrupted.
pub fn is_raised() -> bool {
    IS_RAISED.load(Ordering::SeqCst)
}

/// Fails once the interrupt is raised.
pub fn check() -> io::Result<()> {
    if is_raised() {
        return Err(io::Error::new(
            io::ErrorKind::Interrupted,
            "the run was interrupted",
        ));
    }
    Ok(())
}

/// Runs work that must clean up before the process exits, such as by ending a child.
pub fn with_cleanup<T>(work: impl FnOnce() -> T) -> T {
    let _pending = CLEANUPS.read_recursive();
    work()
}

/// Waits until no work of [`with_cleanup`] is left.
pub fn wait_for_cleanups(limit: Duration) {
    drop(CLEANUPS.try_write_for(limit));
}
