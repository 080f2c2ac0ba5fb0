//! Waiting on an API server, which may be away for a while, as during an upgrade.

use std::time::Duration;

use wexec_sdk::Result;
use wexec_sdk::wait::{self, Seen};

/// As [`wait::until`], but a look that the server does not answer is only "not yet".
pub fn until<T>(
    what: &str,
    timeout: Duration,
    mut look: impl FnMut() -> Result<Seen<T>>,
) -> Result<T> {
    wait::until(what, timeout, || match look() {
        Err(error) if error.is_temporary() => Ok(Seen::NotYet(error.to_string())),
        other => other,
    })
}
