//! One output stream of a program: kept up to the limit, and shown live as far as the controller
//! keeps up. The program is never made to wait.

use std::os::fd::OwnedFd;

use rustix::io::Errno;
use wexec_wire::{Event, Limits, Stream};

use crate::call::{CallChannel, Control, pieces};

const READ_SIZE: usize = 64 << 10;
/// The most output that waits to be shown. One secret after another has no safe place to be split.
const MAX_HELD_BACK: usize = 4 * READ_SIZE;

pub struct Capture<'a> {
    /// The stream's pipe, until it has ended.
    pub pipe: Option<OwnedFd>,
    stream: Stream,
    control: &'a Control,
    live: Option<&'a dyn CallChannel>,
    kept: Vec<u8>,
    total: u64,
    /// What was read and is not yet shown. A secret is never split between two events.
    unshown: Vec<u8>,
    skipped: usize,
}

impl<'a> Capture<'a> {
    pub fn new(
        pipe: Option<OwnedFd>,
        stream: Stream,
        control: &'a Control,
        live: Option<&'a dyn CallChannel>,
    ) -> Self {
        Capture {
            pipe,
            stream,
            control,
            live,
            kept: Vec::new(),
            total: 0,
            unshown: Vec::new(),
            skipped: 0,
        }
    }

    /// Reads once from a pipe that is ready.
    pub fn read(&mut self) {
        let Some(pipe) = &self.pipe else { return };
        let mut buffer = [std::mem::MaybeUninit::uninit(); READ_SIZE];
        let bytes = match rustix::io::read(pipe, &mut buffer) {
            Err(Errno::INTR) => return,
            Ok(([], _)) | Err(_) => return self.pipe = None,
            Ok((bytes, _)) => &*bytes,
        };
        let room = self.control.limits.output as usize - self.kept.len();
        self.kept.extend_from_slice(&bytes[..bytes.len().min(room)]);
        self.total += bytes.len() as u64;
        if self.live.is_none() {
            return;
        }
        self.unshown.extend_from_slice(bytes);
        let ends_line = |byte: &u8| matches!(byte, b'\n' | b'\r');
        match self.unshown.iter().rposition(ends_line) {
            Some(end) => self.show(self.safe_end(&self.unshown[..=end])),
            None if self.unshown.len() > READ_SIZE => self.show(self.safe_end(&self.unshown)),
            None => {}
        }
        if self.unshown.len() > MAX_HELD_BACK {
            self.unshown = b"\n[wexec: the rest is not shown live]\n".to_vec();
            self.show(self.unshown.len());
            self.live = None;
        }
    }

    pub fn read_available(&mut self) {
        let Some(pipe) = &self.pipe else { return };
        let goal = self.total + rustix::io::ioctl_fionread(pipe).unwrap_or(0);
        while self.pipe.is_some() && self.total < goal {
            self.read();
        }
    }

    /// Shows a prompt or a progress line, when the program has gone quiet.
    pub fn show_partial_line(&mut self) {
        self.show(self.safe_end(&self.unshown));
    }

    /// Returns the output, and whether it was cut.
    pub fn finish(mut self) -> (Vec<u8>, bool) {
        self.show(self.unshown.len());
        let is_cut = self.total > self.kept.len() as u64;
        if is_cut {
            self.kept.truncate(self.safe_end(&self.kept));
            let (limit, total) = (Limits::show_size(self.control.limits.output), self.total);
            self.kept
                .extend(format!("\n[wexec: output cut at {limit} of {total} bytes]").bytes());
            let cut_streams = &mut self.control.record.lock().cut_streams;
            if !cut_streams.contains(&self.stream) {
                cut_streams.push(self.stream);
            }
        }
        (self.kept, is_cut)
    }

    fn safe_end(&self, bytes: &[u8]) -> usize {
        self.control.secrets().safe_end(bytes)
    }

    fn show(&mut self, length: usize) {
        let (Some(channel), 1..) = (self.live, length) else {
            return;
        };
        let text = String::from_utf8_lossy(&self.unshown[..length]);
        let text = self.control.secrets().mask(&text);
        for piece in pieces(&text) {
            let event = Event::Output {
                stream: self.stream,
                text: match self.skipped {
                    0 => piece.to_owned(),
                    bytes => format!("\n[wexec: {bytes} bytes not shown live]\n{piece}"),
                },
            };
            if channel.offer(&event) {
                self.skipped = 0
            } else {
                self.skipped += piece.len()
            }
        }
        self.unshown.drain(..length);
    }
}
