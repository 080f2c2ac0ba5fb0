//! The call itself. Needs no grant.
//!
//! ```no_run
//! use wexec_sdk::task;
//!
//! if !task::check_mode() {
//!     task::info("restarting");
//! }
//! ```

use std::time::Duration;

use crate::host::task::{self as host, Level};
use crate::{Error, Result};

/// Whether changes are only recorded. The host sees to that for files; a module asks so that it
/// can predict what a program would do.
///
/// ```no_run
/// # use wexec_sdk::task;
/// let verb = if task::check_mode() { "would restart" } else { "restarted" };
/// ```
pub fn check_mode() -> bool {
    host::check_mode()
}

/// Whether the operator asked for diffs. The host makes those of files by itself.
///
/// ```no_run
/// # use wexec_sdk::task;
/// let diff = task::diff_mode().then(|| wexec_sdk::json!({"before": "off\n", "after": "on\n"}));
/// ```
pub fn diff_mode() -> bool {
    host::diff_mode()
}

/// The time until the call's deadline.
///
/// ```no_run
/// # use wexec_sdk::task;
/// let timeout = task::time_left() / 2;
/// ```
pub fn time_left() -> Duration {
    Duration::from_millis(host::time_left())
}

/// Logs a detail for someone who is looking for a fault.
///
/// ```no_run
/// # use wexec_sdk::task;
/// task::debug("the cache is fresh");
/// ```
pub fn debug(message: impl AsRef<str>) {
    host::log(Level::Debug, message.as_ref());
}

/// Logs progress.
///
/// ```no_run
/// # use wexec_sdk::task;
/// task::info("migrating the database");
/// ```
pub fn info(message: impl AsRef<str>) {
    host::log(Level::Info, message.as_ref());
}

/// Logs a warning, which is also listed in the result's `warnings`.
///
/// ```no_run
/// # use wexec_sdk::task;
/// task::warn("the certificate expires in a week");
/// ```
pub fn warn(message: impl AsRef<str>) {
    host::log(Level::Warning, message.as_ref());
}

/// Waits until no other call of this module, by this user on this machine, has the turn, and keeps
/// it to the end of the call. It is for reading and then writing what has no lock of its own, such
/// as a crontab. [`files::edit`](crate::files::edit) needs none.
///
/// ```no_run
/// # fn edit() -> wexec_sdk::Result<()> {
/// wexec_sdk::task::take_turn()?;
/// # Ok(())
/// # }
/// ```
pub fn take_turn() -> Result<()> {
    host::take_turn().map_err(Error::from_host)
}

/// Has this text masked wherever it would be shown from now on, like a secret argument. It is for
/// what the module reads or is given by a server, such as a token.
///
/// ```no_run
/// # use wexec_sdk::task;
/// let token = wexec_sdk::files::read_to_string("/etc/app/token")?;
/// task::keep_secret(token.trim());
/// # Ok::<(), wexec_sdk::Error>(())
/// ```
pub fn keep_secret(text: &str) {
    host::keep_secret(text);
}
