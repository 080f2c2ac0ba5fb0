//! Interrupting a run.

use std::time::Duration;

use tokio::sync::watch;

use crate::model::{Result, TaskError};

/// Tells the run to start nothing new. Its clones share one state, also across threads.
#[derive(Clone, Default)]
pub(crate) struct StopSignal(watch::Sender<bool>);

impl StopSignal {
    pub fn raise(&self) {
        self.0.send_replace(true);
    }

    pub fn is_raised(&self) -> bool {
        *self.0.borrow()
    }

    /// Awaits `work`, and gives it up if the signal is raised first.
    pub async fn unless_raised<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        let mut stopped = self.0.subscribe();
        tokio::select! {
            biased;
            _ = stopped.wait_for(|stopped| *stopped) => Err(TaskError::not_started()),
            done = work => Ok(done),
        }
    }

    pub async fn sleep(&self, time: Duration) -> Result<()> {
        self.unless_raised(tokio::time::sleep(time)).await
    }
}
