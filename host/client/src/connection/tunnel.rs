//! A step's stdin and stdout, as the agent before it relays them.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use futures::future::BoxFuture;
use futures::task::AtomicWaker;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use wexec_ssh::{Channel, Tail};
use wexec_wire::{CHUNK, DATA_WINDOW, Ending, Flow, Id, News};

use crate::connection::Sender;

#[derive(Default)]
pub struct Tunnel {
    pub said: Tail,
    state: Mutex<State>,
    reader: AtomicWaker,
    writer: AtomicWaker,
}

#[derive(Default)]
struct State {
    unread: VecDeque<u8>,
    /// Bytes that were read and not yet credited.
    uncredited: usize,
    /// Bytes that were written and not yet credited.
    under_way: usize,
    /// The error says why the outer connection has ended.
    end: Option<Result<Ending, String>>,
}

impl Tunnel {
    /// Dropping `stdout` closes the step.
    pub fn channel(self: &Arc<Self>, sender: Sender, id: Id) -> Channel {
        let end = || End {
            tunnel: self.clone(),
            sender: sender.clone(),
            id,
        };
        Channel {
            stdout: Box::pin(Reader(end())),
            stdin: Box::pin(Writer(end(), None)),
            stderr: self.said.clone(),
        }
    }

    /// The error says how the news breaks the protocol.
    pub fn take(&self, news: News) -> Result<(), &'static str> {
        match news {
            News::Data(bytes) => {
                let mut state = self.state.lock();
                if state.unread.len() + state.uncredited + bytes.len() > DATA_WINDOW {
                    return Err("sent more than it had credit for");
                }
                state.unread.extend(&bytes[..]);
                drop(state);
                self.reader.wake();
            }
            News::Credit(bytes) => {
                let mut state = self.state.lock();
                let left = state.under_way.checked_sub(bytes as usize);
                state.under_way = left.ok_or("gave credit for bytes that were never sent")?;
                self.writer.wake();
            }
            News::Stderr(bytes) => self.said.push(&bytes),
            News::Ended(ending) => self.finish(Ok(ending)),
        }
        Ok(())
    }

    pub fn finish(&self, end: Result<Ending, String>) {
        self.state.lock().end.get_or_insert(end);
        self.reader.wake();
        self.writer.wake();
    }

    pub fn end(&self) -> Option<Result<Ending, String>> {
        self.state.lock().end.clone()
    }
}

struct End {
    tunnel: Arc<Tunnel>,
    sender: Sender,
    id: Id,
}

struct Reader(End);

impl AsyncRead for Reader {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context,
        buf: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        let End { tunnel, sender, id } = &self.0;
        tunnel.reader.register(cx.waker());
        let mut state = tunnel.state.lock();
        if state.unread.is_empty() {
            return match &state.end {
                None => Poll::Pending,
                Some(Ok(_)) => Poll::Ready(Ok(())),
                Some(Err(why)) => Poll::Ready(Err(io::Error::other(why.clone()))),
            };
        }
        let most = buf.remaining().min(state.unread.len());
        let length = state.unread.read(buf.initialize_unfilled_to(most))?;
        buf.advance(length);
        if state.unread.is_empty() {
            state.unread.shrink_to(2 * CHUNK);
        }
        state.uncredited += length;
        if state.uncredited >= DATA_WINDOW / 4 {
            let credit = std::mem::take(&mut state.uncredited);
            sender.to_step(*id, Flow::Credit(credit as u32));
        }
        Poll::Ready(Ok(()))
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        self.0.sender.to_step(self.0.id, Flow::End(None));
    }
}

/// With the wait for the outer connection, which credit alone must not be able to fill.
struct Writer(End, Option<BoxFuture<'static, ()>>);

impl AsyncWrite for Writer {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let Writer(End { tunnel, sender, id }, draining) = self.get_mut();
        if draining.is_none() && sender.is_backed_up() {
            let sender = sender.clone();
            *draining = Some(Box::pin(async move { sender.drained().await }));
        }
        if let Some(wait) = draining {
            ready!(wait.as_mut().poll(cx));
            *draining = None;
        }
        tunnel.writer.register(cx.waker());
        let mut state = tunnel.state.lock();
        if state.end.is_some() {
            return Poll::Ready(Err(io::ErrorKind::BrokenPipe.into()));
        }
        if state.under_way == DATA_WINDOW {
            return Poll::Pending;
        }
        let length = bytes.len().min(DATA_WINDOW - state.under_way);
        state.under_way += length;
        drop(state);
        sender.to_step(*id, Flow::Data(bytes[..length].to_vec().into()));
        Poll::Ready(Ok(length))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        self.0.sender.to_step(self.0.id, Flow::End(None));
        Poll::Ready(Ok(()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_agent_is_held_to_its_window() {
        let tunnel = Tunnel::default();
        let data = |length| News::Data(vec![0; length].into());
        assert_eq!(tunnel.take(data(DATA_WINDOW)), Ok(()));
        assert!(tunnel.take(data(1)).is_err());
        assert!(tunnel.take(News::Credit(1)).is_err());
    }
}
