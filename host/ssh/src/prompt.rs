//! Questions for the person who runs the program.

use std::sync::Arc;

use tokio::sync::Mutex;

/// Something that answers the questions that a login may raise. The methods may block: they are
/// called on a blocking thread, one question at a time. By default each refuses.
pub trait Prompter: Send + Sync {
    /// Returns whether to trust, and record, the key of a host that is not yet known.
    fn accept_host_key(&self, _host: &str, _algorithm: &str, _fingerprint: &str) -> bool {
        false
    }

    /// Returns a passphrase, a password or the answer to a server's question, read without echo.
    fn secret(&self, _prompt: &str) -> Option<String> {
        None
    }
}

/// The queue in front of a [`Prompter`].
pub(crate) struct Prompts(Arc<Mutex<Arc<dyn Prompter>>>);

impl Prompts {
    pub fn new(prompter: Arc<dyn Prompter>) -> Self {
        Self(Arc::new(Mutex::new(prompter)))
    }

    /// Asks on a blocking thread, after all earlier questions. If the prompter panics, the answer
    /// is the default, which is a refusal.
    pub async fn ask<T: Default + Send + 'static>(
        &self,
        question: impl FnOnce(&dyn Prompter) -> T + Send + 'static,
    ) -> T {
        // The thread owns the guard, so that it lasts even if the login is cancelled.
        let prompter = self.0.clone().lock_owned().await;
        let answer = tokio::task::spawn_blocking(move || question(&**prompter));
        answer.await.unwrap_or_default()
    }
}
