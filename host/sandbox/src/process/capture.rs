//! One output stream of a program: kept up to the limit, and shown live as far as the controller
//! keeps up. The program is never made to wait.

use std::os::fd::OwnedFd;

use rustix::io::Errno;
use wexec_wire::{Event, Limits, Stream};

use crate::{Control, Controller};

const READ_SIZE: usize = 64 << 10;

pub struct Capture<'a> {
    /// `None` after its end.
    pub pipe: Option<OwnedFd>,
    stream: Stream,
    control: &'a Control,
    live: Option<&'a dyn Controller>,
    kept: Vec<u8>,
    total: u64,
    /// Read and not yet shown. Whole lines are shown, so that a secret is never split.
    unshown: Vec<u8>,
    skipped: usize,
}

impl<'a> Capture<'a> {
    pub fn new(
        pipe: Option<OwnedFd>,
        stream: Stream,
        control: &'a Control,
        live: Option<&'a dyn Controller>,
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
        match self
            .unshown
            .iter()
            .rposition(|byte| matches!(byte, b'\n' | b'\r'))
        {
            Some(end) => self.show(end + 1),
            None if self.unshown.len() > READ_SIZE => self.show(self.safe_end(&self.unshown)),
            None => {}
        }
    }

    pub fn read_available(&mut self) {
        let waiting = self
            .pipe
            .as_ref()
            .and_then(|pipe| rustix::io::ioctl_fionread(pipe).ok());
        let goal = self.total + waiting.unwrap_or(0);
        while self.pipe.is_some() && self.total < goal {
            self.read();
        }
    }

    /// For a prompt or a progress line, when the program has gone quiet.
    pub fn show_partial_line(&mut self) {
        self.show(self.safe_end(&self.unshown));
    }

    /// The output, and whether it was cut.
    pub fn finish(mut self) -> (Vec<u8>, bool) {
        self.show(self.unshown.len());
        let is_cut = self.total > self.kept.len() as u64;
        if is_cut {
            self.kept.truncate(self.safe_end(&self.kept));
            let (limit, total) = (Limits::show_size(self.control.limits.output), self.total);
            self.kept
                .extend(format!("\n[wexec: output cut at {limit} of {total} bytes]").bytes());
        }
        (self.kept, is_cut)
    }

    /// How much of `bytes` can stand alone: its end is not within what may be a secret.
    fn safe_end(&self, bytes: &[u8]) -> usize {
        let secrets = &self.control.subject().secrets;
        let starts_secret = |secret: &str| {
            let secret = secret.as_bytes();
            (1..secret.len()).rfind(|length| bytes.ends_with(&secret[..*length]))
        };
        let mut end = bytes.len() - secrets.iter().filter_map(starts_secret).max().unwrap_or(0);
        // Holding that back may in turn split a whole secret.
        let straddles = |end: usize, secret: &str| {
            let mut starts = end.saturating_sub(secret.len() - 1)..end;
            starts.find(|start| bytes[*start..].starts_with(secret.as_bytes()))
        };
        while let Some(start) = secrets.iter().find_map(|secret| straddles(end, secret)) {
            end = start;
        }
        end
    }

    fn show(&mut self, length: usize) {
        let Some(controller) = self.live.filter(|_| length > 0) else {
            return;
        };
        let text = String::from_utf8_lossy(&self.unshown[..length]);
        let text = self.control.subject().secrets.mask(&text);
        for piece in crate::task::pieces(&text) {
            let event = Event::Output {
                stream: self.stream,
                text: match self.skipped {
                    0 => piece.to_owned(),
                    bytes => format!("\n[wexec: {bytes} bytes not shown live]\n{piece}"),
                },
            };
            match controller.offer(&event) {
                true => self.skipped = 0,
                false => self.skipped += piece.len(),
            }
        }
        self.unshown.drain(..length);
    }
}
