//! The point at which a module's call leaves the engine.

use futures::future::LocalBoxFuture;
use wexec_client::{Call, Event as CallEvent, Host, Queue, Report};

/// The answer that a [`Dispatcher`] will give.
pub type Pending<'a, T> = LocalBoxFuture<'a, Result<T, wexec_client::Error>>;

/// The function that takes the events of a login or a call.
pub type OnEvent<'a> = &'a mut (dyn FnMut(CallEvent) + Send);

/// Makes the logins and module calls of an engine. A test gives the engine one that answers from a
/// script. `raw`, `async_status` and `wexec clean` call no module, and use the [`Host`] itself.
pub trait Dispatcher {
    /// Logs in, as [`Host::connect`] does.
    fn connect<'a>(&'a self, host: &'a Host, on_event: OnEvent<'a>) -> Pending<'a, ()>;

    /// Makes one call, as [`Host::call_with`] does.
    fn call<'a>(
        &'a self,
        host: &'a Host,
        call: &'a Call,
        on_event: OnEvent<'a>,
    ) -> Pending<'a, Report>;

    /// Sends calls ahead, as [`Host::queue`] does.
    fn queue<'a>(
        &'a self,
        host: &'a Host,
        calls: Vec<Call>,
        on_event: OnEvent<'a>,
    ) -> Pending<'a, Box<dyn CallQueue>>;
}

/// The calls that a [`Dispatcher`] has sent ahead.
pub trait CallQueue {
    /// Follows the next call to its end, as [`Queue::next`] does.
    fn next<'a>(&'a mut self, on_event: OnEvent<'a>) -> Pending<'a, Option<Report>>;

    /// Returns a function that keeps the remaining calls from starting, even during `next`.
    fn withdrawal(&self) -> Box<dyn Fn()>;
}

/// The dispatcher that reaches real hosts.
pub(crate) struct ClientDispatcher;

impl Dispatcher for ClientDispatcher {
    fn connect<'a>(&'a self, host: &'a Host, on_event: OnEvent<'a>) -> Pending<'a, ()> {
        Box::pin(host.connect(on_event))
    }

    fn call<'a>(
        &'a self,
        host: &'a Host,
        call: &'a Call,
        on_event: OnEvent<'a>,
    ) -> Pending<'a, Report> {
        Box::pin(host.call_with(call, on_event))
    }

    fn queue<'a>(
        &'a self,
        host: &'a Host,
        calls: Vec<Call>,
        on_event: OnEvent<'a>,
    ) -> Pending<'a, Box<dyn CallQueue>> {
        Box::pin(async { Ok(Box::new(host.queue(calls, on_event).await?) as _) })
    }
}

impl CallQueue for Queue {
    fn next<'a>(&'a mut self, on_event: OnEvent<'a>) -> Pending<'a, Option<Report>> {
        Box::pin(Queue::next(self, on_event))
    }

    fn withdrawal(&self) -> Box<dyn Fn()> {
        let withdrawal = Queue::withdrawal(self);
        Box::new(move || withdrawal.withdraw())
    }
}
