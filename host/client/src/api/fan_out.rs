//! The same work on many hosts, a bounded number at a time.

use std::pin::Pin;
use std::task::{Context, Poll};

use futures::future::BoxFuture;
use futures::{Stream, StreamExt};
use tokio::task::JoinSet;

use super::Host;
use crate::module::{Call, FanOutTarget};
use crate::outcome::{CallError, Error, Report};

type Work<T> = Box<dyn FnMut(Host) -> BoxFuture<'static, Result<T, Error>> + Send>;

/// Each host with its outcome, in the order in which they finish. It is also a [`Stream`].
///
/// A host starts only while you wait for the next outcome, so to stop at a failure, stop asking.
/// Hosts that have started go on meanwhile. Dropping it cancels their calls.
#[must_use = "no host starts until an outcome is asked for"]
pub struct FanOut<T = Report> {
    waiting: std::vec::IntoIter<Host>,
    running: JoinSet<(Host, Result<T, Error>)>,
    bound: usize,
    work: Work<T>,
}

impl FanOutTarget for Host {
    type Outcomes = FanOut;

    fn call_all(hosts: Vec<Host>, call: Call, bound: usize) -> FanOut {
        fan_out(hosts, bound, move |host| {
            let call = call.clone();
            async move { host.call(&call).await }
        })
    }
}

/// Works like [`Call::fan_out`], for any work: several calls, arguments that differ by host, or
/// events. With a `bound` of 0, every host fails.
pub fn fan_out<T, F>(
    hosts: impl IntoIterator<Item = Host>,
    bound: usize,
    mut work: impl FnMut(Host) -> F + Send + 'static,
) -> FanOut<T>
where
    F: Future<Output = Result<T, Error>> + Send + 'static,
{
    FanOut {
        waiting: Vec::from_iter(hosts).into_iter(),
        running: JoinSet::new(),
        bound,
        work: Box::new(move |host| Box::pin(work(host))),
    }
}

impl<T: Send + 'static> FanOut<T> {
    /// Returns the next outcome, or `None` after the last. No outcome is lost if this future is
    /// dropped.
    pub async fn next(&mut self) -> Option<(Host, Result<T, Error>)> {
        StreamExt::next(self).await
    }

    /// Starts no more hosts, and returns those that have not started. The others still give their
    /// outcomes.
    pub fn stop(&mut self) -> Vec<Host> {
        self.waiting.by_ref().collect()
    }
}

impl<T: Send + 'static> Stream for FanOut<T> {
    type Item = (Host, Result<T, Error>);

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context) -> Poll<Option<Self::Item>> {
        let this = self.get_mut();
        if this.bound == 0 {
            let error = CallError::ZeroBound.into();
            return Poll::Ready(this.waiting.next().map(|host| (host, Err(error))));
        }
        // Each host gets a task of its own, so that a slow reader cannot time a login out.
        for host in (this.waiting.by_ref()).take(this.bound - this.running.len()) {
            let work = (this.work)(host.clone());
            this.running.spawn(async move { (host, work.await) });
        }
        this.running.poll_join_next(cx).map(|joined| match joined? {
            Ok(outcome) => Some(outcome),
            Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
            // The runtime is shutting down.
            Err(_) => None,
        })
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let left = self.waiting.len() + self.running.len();
        (left, Some(left))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::Client;
    use crate::route::Route;

    fn hosts() -> [Host; 4] {
        let client = Client::default();
        ["a", "b", "c", "d"].map(|name| client.host(name, Route::local()))
    }

    #[tokio::test]
    async fn a_slow_host_holds_up_no_other() {
        let mut outcomes = fan_out(hosts(), 2, |host| async move {
            if host.name() == "a" {
                std::future::pending::<()>().await;
            }
            Ok(())
        });
        for name in ["b", "c", "d"] {
            assert_eq!(outcomes.next().await.unwrap().0.name(), name);
        }
        assert_eq!(outcomes.size_hint(), (1, Some(1)));
    }

    #[tokio::test]
    async fn stopping_lets_started_hosts_finish_and_returns_the_rest() {
        let mut outcomes = fan_out(hosts(), 2, |_| async { Ok(()) });
        outcomes.next().await.unwrap().1.unwrap();
        let unstarted = outcomes.stop();
        assert_eq!(Vec::from_iter(unstarted.iter().map(Host::name)), ["c", "d"]);
        assert_eq!(outcomes.count().await, 1);
    }

    #[tokio::test]
    async fn dropping_it_drops_the_work_of_every_started_host() {
        let (started, mut starts) = tokio::sync::mpsc::unbounded_channel();
        let mut outcomes = fan_out(hosts(), 2, move |_| {
            let started = started.clone();
            async move {
                started.send(()).unwrap();
                std::future::pending::<Result<(), Error>>().await
            }
        });
        tokio::select! {
            _ = outcomes.next() => panic!("no host finishes"),
            _ = async { (starts.recv().await, starts.recv().await) } => drop(outcomes),
        }
        assert_eq!(starts.recv().await, None);
    }

    #[tokio::test]
    async fn a_bound_of_zero_fails_every_host() {
        let outcomes: Vec<_> = fan_out(hosts(), 0, |_| async { Ok(()) }).collect().await;
        let failed = outcomes.iter().filter(|(_, outcome)| outcome.is_err());
        assert_eq!(failed.count(), 4);
    }
}
