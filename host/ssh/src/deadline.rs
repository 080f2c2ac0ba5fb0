//! The connect timeout, whose clock stops while a person is being asked.

use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep};

/// A time limit whose clock can be paused.
#[derive(Clone)]
pub struct Deadline {
    /// The start, which each pause moves forward. It is `None` during a pause.
    started: watch::Sender<Option<Instant>>,
    limit: Duration,
}

impl Deadline {
    pub fn after(limit: Duration) -> Self {
        let started = watch::Sender::new(Some(Instant::now()));
        Self { started, limit }
    }

    /// Runs `work` off the clock.
    pub async fn paused<T>(&self, work: impl Future<Output = T>) -> T {
        let started = self.started.send_replace(None);
        let pause = Instant::now();
        let outcome = work.await;
        self.started
            .send_replace(started.map(|at| at + pause.elapsed()));
        outcome
    }

    /// Returns a receiver whose `has_changed` tells whether the clock was stopped since this call.
    pub fn watch(&self) -> watch::Receiver<Option<Instant>> {
        self.started.subscribe()
    }

    pub async fn expired(&self) {
        let mut changes = self.watch();
        loop {
            let started = *changes.borrow_and_update();
            let left = started.map_or(Duration::MAX, |at| self.limit.saturating_sub(at.elapsed()));
            tokio::select! {
                biased;
                _ = changes.changed() => {}
                () = sleep(left) => return,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn time_in_a_prompt_does_not_count() {
        let deadline = Deadline::after(Duration::from_millis(5));
        tokio::select! {
            biased;
            () = deadline.paused(sleep(Duration::from_millis(30))) => {}
            () = deadline.expired() => panic!("expired during the prompt"),
        }
        deadline.expired().await;
    }
}
