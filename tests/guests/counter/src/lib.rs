use std::sync::atomic::{AtomicU32, Ordering};

use wexec_sdk::Outcome;

static CALLS: AtomicU32 = AtomicU32::new(0);

/// Count the calls that this instance has served.
#[wexec_sdk::module]
fn counter() -> wexec_sdk::Result<Outcome> {
    let count = CALLS.fetch_add(1, Ordering::SeqCst) + 1;
    Ok(Outcome::unchanged().with("count", count))
}
