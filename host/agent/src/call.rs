//! One call's share of the link: its events, its streams and its answer.

use std::io::{self, Cursor, Read, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;
use wexec_sandbox::{Control, Controller};
use wexec_wire::{
    CHUNK, DATA_WINDOW, Done, EVENT_WINDOW, Event, Flow, Id, Limits, Status, ToController, Wanted,
};

use crate::chain::is_plain;
use crate::link::Stream;
use crate::server::Server;

pub struct Call {
    id: Id,
    /// The first call of the chain that it came in.
    pub chain: Option<Id>,
    pub control: Arc<Control>,
    server: Arc<Server>,
    event_room: AtomicUsize,
    /// The watchdog may answer while the call's thread lives on, and nothing may follow the answer.
    is_answered: Mutex<bool>,
}

impl Call {
    pub fn new(id: Id, chain: Option<Id>, limits: Limits, server: Arc<Server>) -> Call {
        Call {
            id,
            chain,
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
        let stream = self.server.link.open_stream();
        self.tell(&ToController::Want {
            call: self.id,
            stream: stream.id,
            what,
        });
        Download {
            call: self,
            stream,
            chunk: Cursor::default(),
            is_complete: false,
        }
    }

    /// Ends the call, and the rest of its chain, without running anything.
    pub fn refuse(&self) {
        *self.is_answered.lock() = true;
        self.server.link.send(&ToController::NotRun(self.id));
        if let Some(chain) = self.chain {
            self.server.cut(chain);
        }
        self.server.forget(self.id);
    }

    fn tell(&self, message: &ToController) {
        let is_answered = self.is_answered.lock();
        if !*is_answered {
            self.server.link.send(message);
        }
    }
}

impl Controller for Call {
    fn offer(&self, event: &Event) -> bool {
        let take = |room: usize| room.checked_sub(event.cost());
        let fits = self
            .event_room
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, take)
            .is_ok();
        if fits {
            self.tell(&ToController::Event {
                call: self.id,
                event: event.clone(),
            });
        }
        fits
    }

    fn fetch(&self, item: u32) -> Box<dyn Read + '_> {
        Box::new(self.download(Wanted::Item(item)))
    }

    fn fetch_all(&self, items: Vec<u32>) -> Option<Box<dyn Read + '_>> {
        Some(Box::new(self.download(Wanted::Items(items))))
    }

    fn send(&self, sink: u32) -> Box<dyn Write + '_> {
        let stream = self.server.link.open_stream();
        self.tell(&ToController::Give {
            call: self.id,
            stream: stream.id,
            sink,
        });
        Box::new(Upload {
            call: self,
            stream,
            room: DATA_WINDOW,
            is_complete: false,
        })
    }

    fn finish(&self, done: Done) {
        if !std::mem::replace(&mut *self.is_answered.lock(), true) {
            // Agents of other users may be unable to see the files that this call has changed.
            // A stopped call may hang in a file system, so its answer waits for no further look.
            let is_stopped = self.control.is_stopped();
            let is_stale = done.status == Status::Changed && !is_stopped && self.server.is_stale();
            if let Some(chain) = self.chain
                && (is_stopped
                    || is_stale
                    || !is_plain(&done)
                    || self.server.is_outdated_by(chain, &done))
            {
                self.server.cut(chain);
            }
            self.server.answer(self.id, done);
        }
    }
}

pub struct Download<'a> {
    call: &'a Call,
    stream: Stream<'a>,
    chunk: Cursor<Vec<u8>>,
    is_complete: bool,
}

impl Read for Download<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let length = self.chunk.read(buffer)?;
            if length > 0 || buffer.is_empty() || self.is_complete {
                return Ok(length);
            }
            match self.stream.receive(|| self.call.control.is_stopped())? {
                Flow::Data(bytes) => {
                    // A shorter chunk is the last.
                    if bytes.len() == CHUNK {
                        self.call.tell(&ToController::Flow(
                            self.stream.id,
                            Flow::Credit(CHUNK as u32),
                        ));
                    }
                    self.chunk = Cursor::new(bytes.into_vec());
                }
                Flow::End(_) => self.is_complete = true,
                Flow::Credit(_) => {}
            }
        }
    }
}

impl Drop for Download<'_> {
    fn drop(&mut self) {
        if !self.is_complete {
            self.call.tell(&abandon(&self.stream));
        }
    }
}

struct Upload<'a> {
    call: &'a Call,
    stream: Stream<'a>,
    room: usize,
    is_complete: bool,
}

impl Write for Upload<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let bytes = &bytes[..bytes.len().min(CHUNK)];
        while self.room < bytes.len() {
            if let Flow::Credit(more) = self.stream.receive(|| self.call.control.is_stopped())? {
                self.room += more as usize;
            }
        }
        self.room -= bytes.len();
        self.call.tell(&ToController::Flow(
            self.stream.id,
            Flow::Data(bytes.to_vec().into()),
        ));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.is_complete = true;
        self.call
            .tell(&ToController::Flow(self.stream.id, Flow::End(None)));
        while !matches!(
            self.stream.receive(|| self.call.control.is_stopped())?,
            Flow::End(_)
        ) {}
        Ok(())
    }
}

impl Drop for Upload<'_> {
    fn drop(&mut self) {
        if !self.is_complete {
            self.call.tell(&abandon(&self.stream));
        }
    }
}

fn abandon(stream: &Stream) -> ToController {
    ToController::Flow(stream.id, Flow::End(Some("abandoned".to_owned())))
}
