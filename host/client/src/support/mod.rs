//! Small helpers that know nothing of modules, hosts or calls.

mod cause;
mod files;
mod timing;

pub use self::cause::{Cause, Excerpt, excerpt};
pub use self::files::*;
pub use self::timing::{Phase, Stopwatch};

/// Starts `work` at once, on a thread where it may block.
pub fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> impl Future<Output = T> {
    let task = tokio::task::spawn_blocking(work);
    async {
        task.await
            .unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
    }
}
