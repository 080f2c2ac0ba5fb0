//! The way back to the controller, and the streams that are open on it.

use std::collections::HashMap;
use std::io::{self, BufWriter, Write};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::Duration;

use parking_lot::Mutex;
use wexec_wire::{Flow, Id, ToController, encode};

const MAX_HELD_BYTES: usize = 16 << 10;

pub struct Link {
    output: Mutex<BufWriter<Box<dyn Write + Send>>>,
    streams: Mutex<HashMap<Id, Sender<Flow>>>,
    next_stream: AtomicU64,
}

/// A stream of the link, which is closed when it is dropped.
pub struct Stream<'a> {
    pub id: Id,
    link: &'a Link,
    incoming: Receiver<Flow>,
}

impl Link {
    pub fn new(output: impl Write + Send + 'static) -> Link {
        Link {
            output: Mutex::new(BufWriter::with_capacity(MAX_HELD_BYTES, Box::new(output))),
            streams: Mutex::default(),
            next_stream: AtomicU64::new(1),
        }
    }

    /// Sends a message. A broken link is noticed, and dealt with, where it is read.
    pub fn send(&self, message: &ToController) {
        self.send_or_hold(message, || false);
    }

    /// Sends a message, or holds it for a flush that is due. `is_flush_due` is asked under the lock,
    /// so that the flush comes afterwards.
    pub fn send_or_hold(&self, message: &ToController, is_flush_due: impl FnOnce() -> bool) {
        let frame = encode(message);
        let mut output = self.output.lock();
        if output.write_all(&frame).is_ok() && !is_flush_due() {
            let _ = output.flush();
        }
    }

    pub fn flush(&self) {
        let _ = self.output.lock().flush();
    }

    pub fn open_stream(&self) -> Stream<'_> {
        let id = self.next_stream.fetch_add(2, Ordering::Relaxed);
        let (sender, incoming) = mpsc::channel();
        self.streams.lock().insert(id, sender);
        Stream {
            id,
            link: self,
            incoming,
        }
    }

    pub fn deliver(&self, stream: Id, flow: Flow) {
        if let Some(sender) = self.streams.lock().get(&stream) {
            let _ = sender.send(flow);
        }
    }
}

impl Stream<'_> {
    pub fn receive(&self, give_up: impl Fn() -> bool) -> io::Result<Flow> {
        loop {
            match self.incoming.recv_timeout(Duration::from_millis(50)) {
                Ok(Flow::End(Some(why))) => return Err(io::Error::other(why)),
                Ok(flow) => return Ok(flow),
                Err(RecvTimeoutError::Timeout) if !give_up() => {}
                Err(_) => return Err(io::Error::other("the call was stopped")),
            }
        }
    }
}

impl Drop for Stream<'_> {
    fn drop(&mut self) {
        self.link.streams.lock().remove(&self.id);
    }
}
