//! Small helpers that know nothing of modules, hosts or calls.

mod cause;
mod files;
mod timing;

pub use self::cause::{Cause, Said, excerpt};
pub use self::files::{folder_of, not_regular, open_regular, persist, replace, temporary_file};
pub use self::timing::{Phase, Stopwatch};

/// A prompter that answers every question with no.
pub struct Unattended;

impl wexec_ssh::Prompter for Unattended {}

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
