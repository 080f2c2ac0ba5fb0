//! The streams of one command.

use std::collections::VecDeque;
use std::io;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use futures::StreamExt;
use futures::stream::BoxStream;
use parking_lot::Mutex;
use russh::client::Msg;
use russh::{ChannelMsg, ChannelReadHalf, ChannelWriteHalf};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, ReadBuf};
use tokio_util::sync::CancellationToken;

use crate::session::SessionState;
use crate::transport::Cancellable;

const TAIL_BYTES: usize = 4096;
const KILL_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(1);

/// A running command.
pub struct Channel {
    /// The output. It ends when the command has ended, and fails if the connection is lost first.
    /// Keep reading it: that is what collects `stderr` and lets the server send more. Dropping it
    /// closes the channel.
    pub stdout: Pin<Box<dyn AsyncRead + Send>>,
    /// The input. `shutdown` sends end of file. Writes fail once the command has ended.
    pub stdin: Pin<Box<dyn AsyncWrite + Send>>,
    /// The end of stderr, which is complete once `stdout` has ended.
    pub stderr: Tail,
}

impl Channel {
    pub(crate) fn new(
        channel: russh::Channel<Msg>,
        closed: CancellationToken,
        state: Arc<SessionState>,
        is_tunnel: bool,
    ) -> Self {
        let stdin = Box::pin(Cancellable::new(Box::pin(channel.make_writer()), closed));
        let stderr = Tail::default();
        let stdout = Box::pin(Stdout {
            running: Messages::new(channel, state),
            unread: Bytes::new(),
            stderr: stderr.clone(),
            is_tunnel,
        });
        Self {
            stdout,
            stdin,
            stderr,
        }
    }
}

/// The last 4 KiB of a stream. Clones share them.
#[derive(Debug, Clone, Default)]
pub struct Tail(Arc<Mutex<VecDeque<u8>>>);

impl Tail {
    /// Appends bytes, and forgets the oldest.
    pub fn push(&self, bytes: &[u8]) {
        let bytes = &bytes[bytes.len().saturating_sub(TAIL_BYTES)..];
        let mut kept = self.0.lock();
        let excess = (kept.len() + bytes.len()).saturating_sub(TAIL_BYTES);
        kept.drain(..excess);
        kept.extend(bytes);
    }

    /// Appends all that `stream` gives, until it ends or fails.
    pub async fn collect(self, mut stream: impl AsyncRead + Unpin) {
        let mut buffer = [0; 1024];
        while let Ok(length @ 1..) = stream.read(&mut buffer).await {
            self.push(&buffer[..length]);
        }
    }

    /// Returns the text as the peer sent it. Escape it before showing it.
    pub fn text(&self) -> String {
        String::from_utf8_lossy(self.0.lock().make_contiguous()).into_owned()
    }
}

/// A command without input, whose output and exit status are reported. Dropping it closes the
/// channel.
pub struct Running(Source);

enum Source {
    Channel(Messages),
    Program(BoxStream<'static, io::Result<Piece>>),
}

/// What the server says on one channel.
struct Messages {
    messages: ChannelReadHalf,
    /// The sending half, or `None` once the server has closed the channel.
    control: Option<ChannelWriteHalf<Msg>>,
    state: Arc<SessionState>,
}

/// Something that a [`Running`] command has done.
pub enum Piece {
    /// Some of its stdout.
    Stdout(Bytes),
    /// Some of its stderr.
    Stderr(Bytes),
    /// Its exit status. A command that a signal ended has none.
    Exit(u32),
}

impl Running {
    pub(crate) fn of_channel(channel: russh::Channel<Msg>, state: Arc<SessionState>) -> Running {
        Running(Source::Channel(Messages::new(channel, state)))
    }

    pub(crate) fn of_pieces(pieces: BoxStream<'static, io::Result<Piece>>) -> Running {
        Running(Source::Program(pieces))
    }

    /// Returns what the command does next, or `None` once it has ended. It fails if the connection
    /// is lost first.
    pub async fn next(&mut self) -> io::Result<Option<Piece>> {
        match &mut self.0 {
            Source::Channel(messages) => messages.next().await,
            Source::Program(pieces) => pieces.next().await.transpose(),
        }
    }

    /// Asks the server to kill the command, and gives it a moment to.
    pub async fn kill(self) {
        if let Source::Channel(messages) = self.0 {
            messages.kill().await;
        }
    }
}

impl Messages {
    fn new(channel: russh::Channel<Msg>, state: Arc<SessionState>) -> Messages {
        let (messages, control) = channel.split();
        Messages {
            messages,
            control: Some(control),
            state,
        }
    }

    async fn next(&mut self) -> io::Result<Option<Piece>> {
        while self.control.is_some() {
            return Ok(Some(match self.message().await? {
                ChannelMsg::Data { data } => Piece::Stdout(data),
                ChannelMsg::ExtendedData { data, .. } => Piece::Stderr(data),
                ChannelMsg::ExitStatus { exit_status } => Piece::Exit(exit_status),
                _ => continue,
            }));
        }
        Ok(None)
    }

    async fn kill(mut self) {
        let killing = async {
            if let Some(control) = &self.control
                && control.signal(russh::Sig::KILL).await.is_ok()
            {
                while let Ok(Some(_)) = self.next().await {}
            }
        };
        let _ = tokio::time::timeout(KILL_TIMEOUT, killing).await;
    }

    async fn message(&mut self) -> io::Result<ChannelMsg> {
        let lost = || io::Error::new(io::ErrorKind::ConnectionAborted, self.state.why_lost());
        let message = self.messages.wait().await.ok_or_else(lost)?;
        match message {
            ChannelMsg::Close => self.control = None,
            ChannelMsg::Failure => {
                return Err(io::Error::other("the server refused to run a command"));
            }
            _ => {}
        }
        Ok(message)
    }
}

/// A command's stdout, which takes messages straight from the session's queue with no task in
/// between.
struct Stdout {
    running: Messages,
    unread: Bytes,
    stderr: Tail,
    /// A tunnel is over at end of file, while a command may still write to stderr.
    is_tunnel: bool,
}

impl AsyncRead for Stdout {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        buf: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        while self.unread.is_empty() && self.running.control.is_some() {
            let message = ready!(pin!(self.running.message()).poll(cx))?;
            match message {
                ChannelMsg::Data { data } => self.unread = data,
                ChannelMsg::ExtendedData { data, .. } => self.stderr.push(&data),
                ChannelMsg::Eof if self.is_tunnel => break,
                _ => {}
            }
        }
        let length = self.unread.len().min(buf.remaining());
        buf.put_slice(&self.unread.split_to(length));
        Poll::Ready(Ok(()))
    }
}

impl Drop for Messages {
    fn drop(&mut self) {
        if let (Some(control), Ok(runtime)) =
            (self.control.take(), tokio::runtime::Handle::try_current())
        {
            self.state.channel_closed(control.id());
            runtime.spawn(async move { control.close().await });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn a_tail_is_the_end_of_all_that_was_pushed(lengths in prop::collection::vec(0..6000usize, 0..6)) {
            let (tail, mut all) = (Tail::default(), String::new());
            for (index, length) in lengths.into_iter().enumerate() {
                let piece = index.to_string().repeat(length);
                tail.push(piece.as_bytes());
                all += &piece;
            }
            prop_assert_eq!(tail.text(), &all[all.len().saturating_sub(TAIL_BYTES)..]);
        }
    }
}
