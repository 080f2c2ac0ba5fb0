//! One call's share of the link: its events, its streams and its answer.

use std::io::{self, Cursor, Read, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;
use wexec_sandbox::{CallChannel, Control};
use wexec_wire::{
    CHUNK, DATA_WINDOW, Done, EVENT_WINDOW, Event, Flow, Id, Limits, Status, ToController, Wanted,
};

use crate::link::Stream;
use crate::queue::is_plain;
use crate::server::Server;

pub struct Call {
    id: Id,
    /// The first call of the queue that it came in.
    pub queue: Option<Id>,
    /// Whether a stale agent must refuse it.
    pub if_fresh: bool,
    pub control: Arc<Control>,
    server: Arc<Server>,
    event_room: AtomicUsize,
    /// Whether the outcome has been sent. The watchdog may send it while the call's thread lives
    /// on, and nothing may follow it.
    is_answered: Mutex<bool>,
}

impl Call {
    pub fn new(
        id: Id,
        queue: Option<Id>,
        if_fresh: bool,
        limits: Limits,
        server: Arc<Server>,
    ) -> Call {
        Call {
            id,
            queue,
            if_fresh,
            control: Arc::new(Control::new(limits)),
            server,
            event_room: AtomicUsize::new(EVENT_WINDOW),
            is_answered: Mutex::new(false),
        }
    }

    pub fn add_event_room(&self, bytes: u32) {
        self.event_room.fetch_add(bytes as usize, Ordering::Relaxed);
    }

    pub fn download(&self, what: Wanted) -> Download<'_> {
        let transfer = self.open(|call, stream| ToController::Want { call, stream, what });
        Download(transfer, Cursor::default())
    }

    /// Opens a stream with a message, which is made from the ids of the call and the stream.
    fn open(&self, message: impl FnOnce(Id, Id) -> ToController) -> Transfer<'_> {
        let stream = self.server.link.open_stream();
        self.send_message(&message(self.id, stream.id));
        Transfer {
            call: self,
            stream,
            is_complete: false,
        }
    }

    /// Ends the call, and the rest of its queue, without running anything.
    pub fn refuse(&self) {
        *self.is_answered.lock() = true;
        self.server.link.send(&ToController::NotRun(self.id));
        if let Some(queue) = self.queue {
            self.server.cut(queue);
        }
        self.server.forget(self.id);
    }

    fn send_message(&self, message: &ToController) {
        let is_answered = self.is_answered.lock();
        if !*is_answered {
            self.server.link.send(message);
        }
    }
}

impl CallChannel for Call {
    fn offer(&self, event: &Event) -> bool {
        let take = |room: usize| room.checked_sub(event.cost());
        let fits = (self.event_room).fetch_update(Ordering::Relaxed, Ordering::Relaxed, take);
        if fits.is_ok() {
            let (call, event) = (self.id, event.clone());
            self.send_message(&ToController::Event { call, event });
        }
        fits.is_ok()
    }

    fn fetch(&self, item: u32) -> Box<dyn Read + '_> {
        Box::new(self.download(Wanted::Item(item)))
    }

    fn fetch_all(&self, items: Vec<u32>) -> Option<Box<dyn Read + '_>> {
        Some(Box::new(self.download(Wanted::Items(items))))
    }

    fn send(&self, sink: u32) -> Box<dyn Write + '_> {
        let transfer = self.open(|call, stream| ToController::Give { call, stream, sink });
        Box::new(Upload(transfer, DATA_WINDOW))
    }

    fn finish(&self, done: Done) {
        if !std::mem::replace(&mut *self.is_answered.lock(), true) {
            // Agents of other users may be unable to see the files that this call has changed.
            // A stopped call may hang in a file system, so its answer waits for no further look.
            let is_stopped = self.control.is_stopped();
            let is_changed = done.status == Status::Changed;
            let is_stale = is_changed && !is_stopped && self.server.is_stale();
            let must_cut = |queue: &Id| {
                let is_outdated =
                    || is_changed && self.server.is_outdated_by(*queue, &self.control);
                is_stopped || is_stale || !is_plain(&done) || is_outdated()
            };
            if let Some(queue) = self.queue.filter(must_cut) {
                self.server.cut(queue);
            }
            self.server.answer(self.id, done);
        }
    }
}

/// A stream of a call. The controller is told if it is dropped before its end.
struct Transfer<'a> {
    call: &'a Call,
    stream: Stream<'a>,
    is_complete: bool,
}

impl Transfer<'_> {
    fn send(&self, flow: Flow) {
        (self.call).send_message(&ToController::Flow(self.stream.id, flow));
    }

    fn receive(&self) -> io::Result<Flow> {
        self.stream.receive(|| self.call.control.is_stopped())
    }
}

impl Drop for Transfer<'_> {
    fn drop(&mut self) {
        if !self.is_complete {
            self.send(Flow::End(Some("abandoned".to_owned())));
        }
    }
}

/// A stream from the controller, and the chunk that is being read.
pub struct Download<'a>(Transfer<'a>, Cursor<Vec<u8>>);

impl Read for Download<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Download(transfer, chunk) = self;
        loop {
            let length = chunk.read(buffer)?;
            if length > 0 || buffer.is_empty() || transfer.is_complete {
                return Ok(length);
            }
            match transfer.receive()? {
                Flow::Data(bytes) => {
                    // A shorter chunk is the last.
                    if bytes.len() == CHUNK {
                        transfer.send(Flow::Credit(CHUNK as u32));
                    }
                    *chunk = Cursor::new(bytes.into_vec());
                }
                Flow::End(_) => transfer.is_complete = true,
                Flow::Credit(_) => {}
            }
        }
    }
}

/// A stream to the controller, and the room that is left in its window.
struct Upload<'a>(Transfer<'a>, usize);

impl Write for Upload<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let Upload(transfer, room) = self;
        let bytes = &bytes[..bytes.len().min(CHUNK)];
        while *room < bytes.len() {
            if let Flow::Credit(more) = transfer.receive()? {
                *room += more as usize;
            }
        }
        *room -= bytes.len();
        transfer.send(Flow::Data(bytes.to_vec().into()));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.is_complete = true;
        self.0.send(Flow::End(None));
        while !matches!(self.0.receive()?, Flow::End(_)) {}
        Ok(())
    }
}
