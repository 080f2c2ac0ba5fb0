//! Waiting on an API server, which may be away for a while, as during an upgrade.

use std::cell::Cell;
use std::time::{Duration, Instant};

use wexec_sdk::Result;
use wexec_sdk::api::Client;
use wexec_sdk::wait::{self, Seen};

/// The time that a request gets however little is left of a wait, so that the last check counts
/// too.
const MIN_REQUEST_TIME: Duration = Duration::from_secs(5);
const MAX_REQUEST_TIME: Duration = Duration::from_secs(60);

thread_local! {
    /// The start and the timeout of the wait that is under way.
    static WAIT: Cell<Option<(Instant, Duration)>> = const { Cell::new(None) };
}

/// Waits as [`wait::until`] does, but a check that the server does not answer only means "not yet".
pub fn until<T>(
    what: &str,
    timeout: Duration,
    mut look: impl FnMut() -> Result<Seen<T>>,
) -> Result<T> {
    let outer = WAIT.replace(Some((Instant::now(), timeout)));
    let waited = wait::until(what, timeout, || match look() {
        Err(error) if error.is_temporary() => Ok(Seen::NotYet(error.to_string())),
        other => other,
    });
    WAIT.set(outer);
    waited
}

/// A client that a silent server cannot hold long past the end of the wait that is under way.
pub(crate) fn bounded(api: &Client) -> Client {
    let Some((start, timeout)) = WAIT.get() else {
        return api.clone();
    };
    let left = timeout.saturating_sub(start.elapsed());
    let allowed = left.clamp(MIN_REQUEST_TIME, MAX_REQUEST_TIME);
    (api.clone()).configure(|request| request.total_timeout(allowed))
}
