//! Reading and writing the frames of a connection, and noticing that its agent has gone silent.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::Notify;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use wexec_wire::{CHUNK, DATA_WINDOW, Flow, FrameError, Id, ToAgent, ToController};

use super::{CallTable, Disconnect};

/// The time between pings while calls or hops are open and the agent says nothing.
const PING_INTERVAL: Duration = Duration::from_secs(10);
const MAX_QUIET_INTERVALS: u32 = 4;
const MAX_SECRETS: usize = 1_000_000;
/// How long the channel of a dropped connection stays open, so that its agent's exit is seen.
const TIME_TO_EXIT: Duration = Duration::from_secs(5);

/// What a connection shares with its task, its calls and its tunnels.
pub struct Pipe {
    outgoing: UnboundedSender<Vec<u8>>,
    /// The number of bytes in `outgoing`.
    unsent: AtomicUsize,
    pub table: Mutex<CallTable>,
    pub frame_limit: AtomicUsize,
    has_traffic: AtomicBool,
    dropped: Notify,
}

impl Pipe {
    /// Makes a pipe, and the receiver of its frames for [`Pipe::write_frames`].
    pub fn new() -> (Arc<Pipe>, UnboundedReceiver<Vec<u8>>) {
        let (outgoing, frames) = unbounded_channel();
        let pipe = Pipe {
            outgoing,
            unsent: AtomicUsize::new(0),
            table: Mutex::default(),
            frame_limit: AtomicUsize::new(CHUNK),
            has_traffic: AtomicBool::new(false),
            dropped: Notify::new(),
        };
        (Arc::new(pipe), frames)
    }

    /// Ends the agent's input, after the frames that are waiting.
    pub fn close(&self) {
        self.dropped.notify_one();
        // An empty frame tells the writer to stop.
        let _ = self.outgoing.send(Vec::new());
    }

    pub fn flow(&self, id: Id, flow: Flow) {
        self.send(&ToAgent::Flow(id, flow));
    }

    pub fn cancel(&self, call: Id, end_programs: bool) {
        self.send(&ToAgent::Cancel { call, end_programs });
    }

    pub fn to_hop(&self, hop: Id, flow: Flow) {
        self.send(&ToAgent::Hop(hop, flow));
    }

    pub fn is_backed_up(&self) -> bool {
        self.unsent.load(Ordering::Relaxed) > 4 * DATA_WINDOW
    }

    /// Closes a stream. What the agent still says on it is dropped.
    pub fn forget(&self, stream: Id) {
        let table = &mut *self.table.lock();
        let call = table.streams.remove(&stream);
        if let Some(slot) = call.and_then(|call| table.calls.get_mut(&call)) {
            slot.streams.remove(&stream);
        }
    }

    /// Waits until most of what was sent has left, so that credit alone cannot fill our memory.
    /// Nothing leaves a connection that has ended, so that ends the wait too.
    pub async fn drained(&self) {
        while self.is_backed_up() && self.table.lock().ended.is_none() {
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    }

    pub fn send(&self, message: &ToAgent) {
        let frame = wexec_wire::encode(message);
        self.unsent.fetch_add(frame.len(), Ordering::Relaxed);
        // If the writer is gone, the connection has ended and its calls will learn that.
        let _ = self.outgoing.send(frame);
    }

    pub fn end(&self, why: Disconnect) {
        let mut table = self.table.lock();
        let why = table.ended.get_or_insert(why).clone();
        for (_, tunnel) in table.hops.drain() {
            tunnel.finish(Err(why.clone()));
        }
        table.calls.clear();
    }

    pub async fn read_frames(&self, mut input: impl AsyncRead + Unpin) -> Disconnect {
        loop {
            let dispatched = match self.read_frame(&mut input).await {
                Ok((message, length)) => self.table.lock().dispatch(message, length + 64),
                Err(FrameError::Io(error)) if error.kind() == std::io::ErrorKind::UnexpectedEof => {
                    return Disconnect::AgentEnded;
                }
                Err(FrameError::Io(error)) => return Disconnect::Io(error.into()),
                Err(malformed) => return Disconnect::BadFrame(malformed.into()),
            };
            if let Err(what) = dispatched {
                return what.into();
            }
        }
    }

    async fn read_frame(
        &self,
        input: &mut (impl AsyncRead + Unpin),
    ) -> Result<(ToController, usize), FrameError> {
        // A flood that is always ready must not keep the runtime from the other hosts.
        tokio::task::coop::consume_budget().await;
        let mut header = [0; 4];
        input.read_exact(&mut header).await?;
        let length = wexec_wire::body_length(header, self.frame_limit.load(Ordering::Relaxed))?;
        let mut body = Vec::with_capacity(length.min(2 * CHUNK));
        let mut rest = input.take(length as u64);
        while body.len() < length {
            if rest.read_buf(&mut body).await? == 0 {
                return Err(std::io::Error::from(std::io::ErrorKind::UnexpectedEof).into());
            }
            self.has_traffic.store(true, Ordering::Relaxed);
        }
        if count_secrets(&body) > MAX_SECRETS {
            return Err(FrameError::Malformed);
        }
        Ok((wexec_wire::decode(&body)?, length))
    }

    pub async fn write_frames(
        &self,
        mut output: impl AsyncWrite + Unpin,
        mut frames: UnboundedReceiver<Vec<u8>>,
    ) -> Disconnect {
        let mut is_last = false;
        while !is_last && let Some(mut batch) = frames.recv().await {
            is_last = batch.is_empty();
            while batch.len() < CHUNK / 4
                && let Ok(frame) = frames.try_recv()
            {
                is_last |= frame.is_empty();
                batch.extend(frame);
            }
            for piece in batch.chunks(2 * CHUNK) {
                let written = output.write_all(piece).await.and(output.flush().await);
                if written.is_err() {
                    // The reader is about to learn why.
                    tokio::time::sleep(Duration::from_secs(1)).await;
                    return Disconnect::StoppedReading;
                }
                if piece.len() >= CHUNK {
                    self.has_traffic.store(true, Ordering::Relaxed);
                }
            }
            self.unsent.fetch_sub(batch.len(), Ordering::Relaxed);
        }
        let _ = output.shutdown().await;
        drop(output);
        std::future::pending().await
    }

    pub async fn give_time_to_exit(&self) -> Disconnect {
        self.dropped.notified().await;
        tokio::time::sleep(TIME_TO_EXIT).await;
        Disconnect::Closed
    }

    /// Ends when the agent answers no ping. SSH's keepalives say nothing about the agent.
    pub async fn watch_for_silence(&self) -> Disconnect {
        let mut quiet = 0;
        while quiet < MAX_QUIET_INTERVALS {
            tokio::time::sleep(PING_INTERVAL).await;
            let is_idle = |table: &CallTable| table.calls.is_empty() && table.hops.is_empty();
            if self.has_traffic.swap(false, Ordering::Relaxed) || is_idle(&self.table.lock()) {
                quiet = 0;
            } else {
                quiet += 1;
                self.table.lock().unanswered_pings += 1;
                self.send(&ToAgent::Ping);
            }
        }
        Disconnect::Silent(PING_INTERVAL * MAX_QUIET_INTERVALS)
    }
}

/// Counts a frame's secrets before it is decoded, since each can take 24 times its size.
fn count_secrets(body: &[u8]) -> usize {
    const DONE: u32 = 1;
    // These are the kind of message, the call, its status, its result, and the list's length.
    match postcard::take_from_bytes::<(u32, Id, u32, &[u8], usize)>(body) {
        Ok(((DONE, _, _, _, count), _)) => count,
        _ => 0,
    }
}
