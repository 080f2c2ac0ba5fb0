//! How many logins and calls go at once.

use std::num::NonZeroUsize;
use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

pub(crate) type Slot = OwnedSemaphorePermit;

/// Logins, and calls that start no program and make no request.
const QUIET: usize = 64;
/// Calls that could restart a service, which should not hit a whole fleet at once.
const DISRUPTIVE: usize = 5;

/// Logins have slots of their own, so a host that does not answer keeps no call waiting.
pub(crate) struct Slots {
    logins: Arc<Semaphore>,
    calls: Arc<Semaphore>,
    disruptive_calls: Option<Arc<Semaphore>>,
}

impl Slots {
    pub fn new(forks: Option<NonZeroUsize>) -> Self {
        let width = forks.map_or(QUIET, |forks| forks.get().min(Semaphore::MAX_PERMITS));
        Self {
            logins: Semaphore::new(width).into(),
            calls: Semaphore::new(width).into(),
            disruptive_calls: forks.is_none().then(|| Semaphore::new(DISRUPTIVE).into()),
        }
    }

    pub async fn login(&self) -> Slot {
        take(&self.logins).await
    }

    pub async fn call(&self, may_disrupt: bool) -> Slot {
        let disruptive = self.disruptive_calls.as_ref().filter(|_| may_disrupt);
        take(disruptive.unwrap_or(&self.calls)).await
    }
}

async fn take(slots: &Arc<Semaphore>) -> Slot {
    slots
        .clone()
        .acquire_owned()
        .await
        .expect("slots are never closed")
}
