//! Waiting for a condition.
//!
//! ```no_run
//! use std::time::Duration;
//! use wexec_sdk::wait::{self, Seen};
//!
//! # fn finish(api: &wexec_sdk::api::Client) -> wexec_sdk::Result<()> {
//! wait::until("job 7 to finish", Duration::from_secs(60), || {
//!     let job = api.get("/jobs/7").send()?;
//!     Ok(if job["state"] == "done" {
//!         Seen::Ready(())
//!     } else {
//!         Seen::NotYet(format!("state {}", job["state"]))
//!     })
//! })
//! # }
//! ```

use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::{Error, ErrorKind, Result, task};

const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// The time kept back for the last check, and for reporting it before the host ends the call.
const MARGIN: Duration = Duration::from_secs(1);

/// The result of one check.
///
/// ```
/// use wexec_sdk::wait::Seen;
///
/// let look = |ready: u32| match ready {
///     3 => Seen::Ready(()),
///     _ => Seen::NotYet(format!("{ready} of 3 ready")),
/// };
/// assert_eq!(look(3), Seen::Ready(()));
/// ```
#[derive(Debug, Clone, PartialEq)]
pub enum Seen<T> {
    /// The wait is over.
    Ready(T),
    /// The wait goes on. The text says in a few words what was found instead.
    NotYet(String),
}

/// Looks at once, and then after pauses that grow to two seconds, until `timeout` or shortly before
/// the call's deadline. Then it fails with "timed out after 60 s waiting for `what`; last seen: ...".
/// An error from `look` ends the wait.
///
/// ```no_run
/// use wexec_sdk::wait::{self, Seen};
///
/// let look = || {
///     let is_up = wexec_sdk::files::exists("/run/app.pid")?;
///     Ok(if is_up { Seen::Ready(()) } else { Seen::NotYet("no pid file".into()) })
/// };
/// wait::until("the app to start", std::time::Duration::from_secs(30), look)?;
/// # Ok::<(), wexec_sdk::Error>(())
/// ```
pub fn until<T>(
    what: &str,
    timeout: Duration,
    mut look: impl FnMut() -> Result<Seen<T>>,
) -> Result<T> {
    let (start, mut pause, mut last) = (Instant::now(), FIRST_PAUSE, String::new());
    loop {
        let seen = match look() {
            Ok(Seen::Ready(found)) => return Ok(found),
            Ok(Seen::NotYet(seen)) => seen,
            Err(error) if error.kind() == ErrorKind::TimedOut => {
                return Err(error.context(format_args!("while waiting for {what}")));
            }
            Err(error) => return Err(error),
        };
        let waited = start.elapsed();
        let left = (timeout.saturating_sub(waited)).min(task::time_left().saturating_sub(MARGIN));
        if left.is_zero() {
            let seconds = (waited.as_millis() + 500) / 1000;
            let message =
                format!("timed out after {seconds} s waiting for {what}; last seen: {seen}");
            return Err(Error::of_kind(ErrorKind::TimedOut, message));
        }
        if seen != last {
            task::info(format!("waiting for {what}: {seen}"));
            last = seen;
        }
        sleep(pause.min(left));
        pause = (pause * 3 / 2).min(LONGEST_PAUSE);
    }
}
