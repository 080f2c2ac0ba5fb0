//! The lines on their way to the client. A thread writes them, so a slow reader stalls no host.

use std::io::{self, BufWriter, Write};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};

use serde_json::Value;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};

/// The bytes that may wait to be written. A longer line waits alone.
const MAX_PENDING_BYTES: u32 = 4 << 20;

/// A line, and the room that it takes until it is written.
type Pending = (Vec<u8>, OwnedSemaphorePermit);

#[derive(Clone)]
pub struct Output {
    lines: Sender<Pending>,
    room: Arc<Semaphore>,
}

impl Output {
    /// Starts the writing thread. The receiver is told if writing fails, and all that is sent after
    /// that waits for ever.
    pub fn start(
        sink: impl Write + Send + 'static,
    ) -> io::Result<(Output, oneshot::Receiver<io::Error>)> {
        let (lines, pending) = channel();
        let (fail, failure) = oneshot::channel();
        let room = Arc::new(Semaphore::new(MAX_PENDING_BYTES as usize));
        let its_room = room.clone();
        let write = move || {
            let mut written = Vec::new();
            if let Err(error) = write_lines(sink, &pending, &mut written) {
                its_room.close();
                let _ = fail.send(error);
            }
        };
        let thread = std::thread::Builder::new().name("output".into());
        thread.spawn(write)?;
        Ok((Output { lines, room }, failure))
    }

    /// Queues a line, and waits for room if there is none.
    pub async fn send(&self, message: Value) {
        let (line, size) = line_of(message);
        let room = self.take_room(size).await;
        let _ = self.lines.send((line, room));
    }

    /// Queues a line if there is room, and returns whether there was.
    pub fn offer(&self, message: Value) -> bool {
        let (line, size) = line_of(message);
        let room = self.room.clone().try_acquire_many_owned(size);
        room.is_ok_and(|room| self.lines.send((line, room)).is_ok())
    }

    /// Waits until all that was sent is written.
    pub async fn drained(&self) {
        drop(self.take_room(MAX_PENDING_BYTES).await);
    }

    async fn take_room(&self, size: u32) -> OwnedSemaphorePermit {
        match self.room.clone().acquire_many_owned(size).await {
            Ok(room) => room,
            Err(_failed) => std::future::pending().await,
        }
    }
}

fn line_of(message: Value) -> (Vec<u8>, u32) {
    let mut line = serde_json::to_vec(&message).expect("JSON values can be written");
    line.push(b'\n');
    let size = line.len().min(MAX_PENDING_BYTES as usize);
    (line, size as u32)
}

/// Writes lines until the channel closes. Those that are ready together share a write, and
/// `written` keeps their room until it has succeeded.
fn write_lines(
    sink: impl Write,
    pending: &Receiver<Pending>,
    written: &mut Vec<OwnedSemaphorePermit>,
) -> io::Result<()> {
    let mut sink = BufWriter::with_capacity(64 << 10, sink);
    while let Ok(first) = pending.recv() {
        for (line, room) in std::iter::once(first).chain(pending.try_iter().take(256)) {
            written.push(room);
            sink.write_all(&line)?;
        }
        sink.flush()?;
        written.clear();
    }
    Ok(())
}
