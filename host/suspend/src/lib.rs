//! Waiting for a future from code that is not async, without blocking its thread.
//!
//! A template is rendered by plain functions, and one of them may be a slow plugin. So the engine
//! polls each host's task on a stack of its own, which [`wait`] can leave and come back to.
//!
//! Code that waits must hold no lock or `RefCell` that other futures of the thread may want.
#![warn(missing_docs)]

use std::cell::Cell;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, CoroutineResult, Yielder};

/// The size of a stack, of which only the pages that are used take memory.
const STACK_BYTES: usize = 8 << 20;

/// The way out of the stack that is running, and the waker of the poll that runs it.
type Current = (*const Yielder<Waker, ()>, Waker);

thread_local! {
    static CURRENT: Cell<Option<Current>> = const { Cell::new(None) };
    static RESUMPTIONS: Cell<u64> = const { Cell::new(0) };
    /// A poll that does not wait gives its stack back, so most threads only ever need one.
    static SPARE: Cell<Option<DefaultStack>> = const { Cell::new(None) };
}

/// Awaits a future within which [`wait`] may be called.
pub async fn suspendable<F: Future>(future: F) -> F::Output {
    let (future, outcome) = (pin!(future), Cell::new(Poll::Pending));
    let future = Cell::new(Some(future));
    let poll_once = |waker: &Waker| {
        let mut own: Pin<&mut F> = future.take().expect("one poll runs at a time");
        outcome.set(own.as_mut().poll(&mut Context::from_waker(waker)));
        future.set(Some(own));
    };
    // It is declared last, so that dropping it unwinds the stack while the rest is still alive.
    let mut suspended = None;
    std::future::poll_fn(|cx| {
        let was_suspended = suspended.is_some();
        let mut coroutine = suspended.take().unwrap_or_else(|| {
            let new = || DefaultStack::new(STACK_BYTES).expect("there is room for a stack");
            let body = |yielder: &Yielder<Waker, ()>, waker: Waker| {
                CURRENT.set(Some((yielder, waker.clone())));
                poll_once(&waker);
            };
            // SAFETY: the body borrows only locals of this future, which is pinned, and which drops
            // the coroutine before them.
            unsafe { Coroutine::with_stack_unchecked(SPARE.take().unwrap_or_else(new), body) }
        });
        let outer = Restore(CURRENT.take());
        let resumed = coroutine.resume(cx.waker().clone());
        drop(outer);
        match resumed {
            CoroutineResult::Yield(()) => suspended = Some(coroutine),
            CoroutineResult::Return(()) => {
                SPARE.set(Some(coroutine.into_stack()));
                // That poll began with an earlier waker, so another must leave the present one.
                was_suspended.then(|| cx.waker().wake_by_ref());
            }
        }
        outcome.replace(Poll::Pending)
    })
    .await
}

/// Puts back what was current before a stack was entered, also after a panic on it.
struct Restore(Option<Current>);

impl Drop for Restore {
    fn drop(&mut self) {
        CURRENT.set(self.0.take());
    }
}

/// Returns the future's output, and lets the thread's other futures run meanwhile.
///
/// # Panics
///
/// It panics unless it is called within [`suspendable`].
pub fn wait<F: Future>(future: F) -> F::Output {
    let mut future = pin!(future);
    loop {
        let (yielder, waker) = CURRENT.take().expect("the caller is suspendable");
        let resumptions = RESUMPTIONS.get();
        CURRENT.set(Some((yielder, waker.clone())));
        if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
            return output;
        }
        // The poll may itself have waited, and gone on with a waker that is no longer the one to wake.
        if RESUMPTIONS.get() != resumptions {
            continue;
        }
        // SAFETY: it is current only while its own stack runs, and it lives as long as that stack.
        let waker = unsafe { &*yielder }.suspend(());
        CURRENT.set(Some((yielder, waker)));
        RESUMPTIONS.set(RESUMPTIONS.get() + 1);
    }
}

#[cfg(test)]
mod tests {
    use std::rc::Rc;

    use futures::FutureExt;
    use futures::channel::oneshot::channel;
    use futures::executor::block_on;

    use super::*;

    #[test]
    fn other_futures_run_while_one_waits() {
        let ((send_first, first), (send_second, second)) = (channel(), channel());
        let waiter = suspendable(async {
            let number = wait(async { wait(first).unwrap() });
            send_second.send(number + 1).unwrap();
            number
        });
        let other = suspendable(async {
            send_first.send(1).unwrap();
            wait(second).unwrap()
        });
        assert_eq!(block_on(async { futures::join!(waiter, other) }), (1, 2));
    }

    #[test]
    fn dropping_a_future_that_waits_drops_what_is_on_its_stack() {
        let shared = Rc::new(());
        let mut waiter = Box::pin(suspendable(async {
            let _held = shared.clone();
            wait(std::future::pending::<()>());
        }));
        assert!(waiter.as_mut().now_or_never().is_none());
        assert_eq!(Rc::strong_count(&shared), 2);
        drop(waiter);
        assert_eq!(Rc::strong_count(&shared), 1);
    }
}
