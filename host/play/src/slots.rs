//! How many logins and calls go at once.

use std::num::NonZeroUsize;

use tokio::sync::{Semaphore, SemaphorePermit};
use wexec_client::Call;

/// Logins, and calls that start no program and make no request.
const QUIET: usize = 64;
/// Calls that could restart a service, which should not hit a whole fleet at once.
const DISRUPTIVE: usize = 5;

/// Logins have slots of their own, so a host that does not answer keeps no call waiting.
pub(crate) struct Slots {
    logins: Semaphore,
    calls: Semaphore,
    disruptive_calls: Option<Semaphore>,
}

impl Slots {
    pub fn new(forks: Option<NonZeroUsize>) -> Self {
        let width = forks.map_or(QUIET, |forks| forks.get().min(Semaphore::MAX_PERMITS));
        Self {
            logins: Semaphore::new(width),
            calls: Semaphore::new(width),
            disruptive_calls: forks.is_none().then(|| Semaphore::new(DISRUPTIVE)),
        }
    }

    pub async fn login(&self) -> SemaphorePermit<'_> {
        take(&self.logins).await
    }

    pub async fn call(&self, call: &Call) -> SemaphorePermit<'_> {
        let disruptive = self
            .disruptive_calls
            .as_ref()
            .filter(|_| call.may_disrupt());
        take(disruptive.unwrap_or(&self.calls)).await
    }
}

async fn take(slots: &Semaphore) -> SemaphorePermit<'_> {
    slots.acquire().await.expect("slots are never closed")
}
