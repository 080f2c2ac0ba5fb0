//! A hop's stdin and stdout, as the agent before it relays them.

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
use wexec_wire::{CHUNK, DATA_WINDOW, Ending, Flow, HopEvent, Id};

use super::{Breach, Disconnect, Pipe};

#[derive(Default)]
pub struct Tunnel {
    pub stderr: Tail,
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
    in_flight: usize,
    /// How the hop has ended, or why the outer connection has.
    end: Option<Result<Ending, Disconnect>>,
}

impl Tunnel {
    /// Returns the tunnel's streams. Dropping `stdout` closes the hop.
    pub fn channel(self: &Arc<Self>, pipe: Arc<Pipe>, id: Id) -> Channel {
        let end = || End {
            tunnel: self.clone(),
            pipe: pipe.clone(),
            id,
        };
        Channel {
            stdout: Box::pin(Reader(end())),
            stdin: Box::pin(Writer(end(), None)),
            stderr: self.stderr.clone(),
        }
    }

    /// Takes in what the outer agent says of this hop.
    pub fn receive(&self, event: HopEvent) -> Result<(), Breach> {
        match event {
            HopEvent::Data(bytes) => {
                let mut state = self.state.lock();
                if state.unread.len() + state.uncredited + bytes.len() > DATA_WINDOW {
                    return Err(Breach("sent more than it had credit for"));
                }
                state.unread.extend(&bytes[..]);
                drop(state);
                self.reader.wake();
            }
            HopEvent::Credit(bytes) => {
                let mut state = self.state.lock();
                let left = state.in_flight.checked_sub(bytes as usize);
                state.in_flight =
                    left.ok_or(Breach("gave credit for bytes that were never sent"))?;
                self.writer.wake();
            }
            HopEvent::Stderr(bytes) => self.stderr.push(&bytes),
            HopEvent::Ended(ending) => self.finish(Ok(ending)),
        }
        Ok(())
    }

    pub fn finish(&self, end: Result<Ending, Disconnect>) {
        self.state.lock().end.get_or_insert(end);
        self.reader.wake();
        self.writer.wake();
    }

    pub fn end(&self) -> Option<Result<Ending, Disconnect>> {
        self.state.lock().end.clone()
    }
}

struct End {
    tunnel: Arc<Tunnel>,
    pipe: Arc<Pipe>,
    id: Id,
}

struct Reader(End);

impl AsyncRead for Reader {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context,
        buf: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        let End { tunnel, pipe, id } = &self.0;
        tunnel.reader.register(cx.waker());
        let mut state = tunnel.state.lock();
        if state.unread.is_empty() {
            return match &state.end {
                None => Poll::Pending,
                Some(Ok(_)) => Poll::Ready(Ok(())),
                Some(Err(why)) => Poll::Ready(Err(io::Error::other(why.clone()))),
            };
        }
        let limit = buf.remaining().min(state.unread.len());
        let length = state.unread.read(buf.initialize_unfilled_to(limit))?;
        buf.advance(length);
        if state.unread.is_empty() {
            state.unread.shrink_to(2 * CHUNK);
        }
        state.uncredited += length;
        if state.uncredited >= DATA_WINDOW / 4 {
            let credit = std::mem::take(&mut state.uncredited);
            pipe.to_hop(*id, Flow::Credit(credit as u32));
        }
        Poll::Ready(Ok(()))
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        self.0.pipe.to_hop(self.0.id, Flow::End(None));
    }
}

/// A hop's stdin. It waits while the outer connection is backed up, whatever credit it has.
struct Writer(End, Option<BoxFuture<'static, ()>>);

impl AsyncWrite for Writer {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let Writer(End { tunnel, pipe, id }, draining) = self.get_mut();
        if draining.is_none() && pipe.is_backed_up() {
            let pipe = pipe.clone();
            *draining = Some(Box::pin(async move { pipe.drained().await }));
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
        if state.in_flight == DATA_WINDOW {
            return Poll::Pending;
        }
        let length = bytes.len().min(DATA_WINDOW - state.in_flight);
        state.in_flight += length;
        drop(state);
        pipe.to_hop(*id, Flow::Data(bytes[..length].to_vec().into()));
        Poll::Ready(Ok(length))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        self.0.pipe.to_hop(self.0.id, Flow::End(None));
        Poll::Ready(Ok(()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_agent_is_held_to_its_window() {
        let tunnel = Tunnel::default();
        let data = |length| HopEvent::Data(vec![0; length].into());
        assert_eq!(tunnel.receive(data(DATA_WINDOW)), Ok(()));
        assert!(tunnel.receive(data(1)).is_err());
        assert!(tunnel.receive(HopEvent::Credit(1)).is_err());
    }
}
