//! How many logins and calls go at once.

use std::num::NonZeroUsize;
use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

pub(crate) type Slot = OwnedSemaphorePermit;

/// The default limit for logins, and for calls that start no program and make no request.
const QUIET: usize = 64;
/// The default limit for calls that could restart a service, which must not hit a fleet at once.
const DISRUPTIVE: usize = 5;

/// The limits of `forks`. Logins have their own, so that a silent host keeps no call waiting.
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
        match &self.disruptive_calls {
            Some(slots) if may_disrupt => take(slots).await,
            _ => take(&self.calls).await,
        }
    }
}

async fn take(slots: &Arc<Semaphore>) -> Slot {
    let slot = slots.clone().acquire_owned().await;
    slot.expect("slots are never closed")
}
