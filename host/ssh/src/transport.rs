//! The byte stream under a session.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use futures::stream::{FuturesUnordered, StreamExt};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpSocket, TcpStream};
use tokio_util::sync::{CancellationToken, WaitForCancellationFutureOwned};

use crate::ErrorKind;
use crate::config::Family;

/// How long an address has to itself before the next one is tried too (RFC 8305).
const HEAD_START: Duration = Duration::from_millis(250);

pub async fn connect(
    host: &str,
    port: u16,
    family: Family,
    from: Option<IpAddr>,
) -> Result<TcpStream, ErrorKind> {
    let resolved = tokio::net::lookup_host((host, port)).await;
    let mut addresses = resolved
        .map_err(|error| ErrorKind::Resolve(error.into()))?
        .filter(|address: &SocketAddr| {
            family == Family::Any || address.is_ipv4() == (family == Family::V4)
        });
    let mut failure = ErrorKind::Resolve(io::Error::other("no address fits AddressFamily").into());
    let mut attempts = FuturesUnordered::new();
    loop {
        attempts.extend(addresses.next().map(|to| connect_from(from, to)));
        match tokio::time::timeout(HEAD_START, attempts.next()).await {
            Ok(Some(Ok(stream))) => return Ok(stream),
            Ok(Some(Err(error))) => failure = ErrorKind::Connect(error.into()),
            Ok(None) => return Err(failure),
            Err(_still_waiting) => {}
        }
    }
}

async fn connect_from(from: Option<IpAddr>, to: SocketAddr) -> io::Result<TcpStream> {
    let socket = match to {
        SocketAddr::V4(_) => TcpSocket::new_v4()?,
        SocketAddr::V6(_) => TcpSocket::new_v6()?,
    };
    if let Some(from) = from {
        let named = |error| io::Error::other(format!("BindAddress {from}: {error}"));
        socket.bind((from, 0).into()).map_err(named)?;
    }
    socket.connect(to).await
}

/// A socket's reading half that never delays an acknowledgement. During a login sshd leaves Nagle's
/// algorithm on, and would wait 40 ms for each.
struct QuickAck(tokio::net::tcp::OwnedReadHalf);

/// Returns a socket tuned for latency, buffered so that a packet costs one read and not two.
pub fn tuned(stream: TcpStream) -> impl AsyncRead + AsyncWrite + Unpin + Send {
    // Tuning is for speed alone: a socket that declines it still works.
    let _ = stream.set_nodelay(true);
    let (reader, writer) = stream.into_split();
    tokio::io::join(tokio::io::BufReader::new(QuickAck(reader)), writer)
}

impl AsyncRead for QuickAck {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        buf: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        ready!(Pin::new(&mut self.0).poll_read(cx, buf))?;
        #[cfg(target_os = "linux")]
        let _ = self.0.as_ref().set_quickack(true);
        Poll::Ready(Ok(()))
    }
}

/// A stream that fails from the moment a token is cancelled, even in the middle of a wait.
pub struct Cancellable<S> {
    stream: S,
    cancelled: Pin<Box<WaitForCancellationFutureOwned>>,
}

impl<S: Unpin> Cancellable<S> {
    pub fn new(stream: S, token: CancellationToken) -> Self {
        let cancelled = Box::pin(token.cancelled_owned());
        Self { stream, cancelled }
    }

    fn live(&mut self, cx: &mut Context) -> io::Result<Pin<&mut S>> {
        match self.cancelled.as_mut().poll(cx) {
            Poll::Ready(()) => Err(io::ErrorKind::BrokenPipe.into()),
            Poll::Pending => Ok(Pin::new(&mut self.stream)),
        }
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for Cancellable<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        buf: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        self.live(cx)?.poll_read(cx, buf)
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Cancellable<S> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        buf: &[u8],
    ) -> Poll<io::Result<usize>> {
        // russh's channels take an empty write for an error.
        if buf.is_empty() {
            return Poll::Ready(Ok(0));
        }
        self.live(cx)?.poll_write(cx, buf)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        match self.live(cx) {
            Ok(stream) => stream.poll_shutdown(cx),
            Err(_already_over) => Poll::Ready(Ok(())),
        }
    }
}
