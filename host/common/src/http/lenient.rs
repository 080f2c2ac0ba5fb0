//! A connection that hands ureq the head of each response in its strict form.

use std::sync::Arc;
use std::time::Instant;

use ureq::unversioned::transport::time::Duration;
use ureq::unversioned::transport::{Buffers, ConnectionDetails, Connector, NextTimeout, Transport};

use super::head;

#[derive(Debug)]
pub struct LenientConnector<Inner>(pub Arc<Inner>);

impl<Inner: Connector> Connector for LenientConnector<Inner> {
    type Out = Lenient;

    fn connect(
        &self,
        details: &ConnectionDetails,
        _: Option<()>,
    ) -> Result<Option<Lenient>, ureq::Error> {
        let (inner, server) = (self.0.clone(), details.uri.authority().cloned());
        let needs_tls = details.needs_tls();
        // The inner connectors call this for a proxy or a second try. A head may be rewritten only
        // once, so of those connections only one that answers `CONNECT` is lenient too.
        let run_connector = Arc::new(move |details: &ConnectionDetails| {
            let made = inner.connect(details, None)?;
            let made = made.ok_or(ureq::Error::ConnectionFailed)?.boxed();
            if needs_tls && details.uri.authority() != server.as_ref() {
                return Ok(Lenient::new(made, details).boxed());
            }
            Ok(made)
        });
        let details = ConnectionDetails {
            run_connector,
            addrs: details.addrs.clone(),
            current_time: details.current_time.clone(),
            register_shutdown: details.register_shutdown.clone(),
            ..*details
        };
        let made = (details.run_connector)(&details)?;
        Ok(Some(Lenient::new(made, &details)))
    }
}

pub struct Lenient {
    inner: Box<dyn Transport>,
    max_head: usize,
    /// What has arrived, and ureq has not been given yet.
    pending: Vec<u8>,
    expects_head: bool,
    /// Whether a proxy has answered `CONNECT`, after which what passes here is no longer HTTP.
    is_tunnel: bool,
    /// Whether no head has been ambiguous. The rest of such a body could pass for the next
    /// response.
    is_reusable: bool,
}

impl Lenient {
    fn new(inner: Box<dyn Transport>, details: &ConnectionDetails) -> Lenient {
        Lenient {
            inner,
            max_head: details.config.max_response_header_size(),
            pending: Vec::new(),
            expects_head: false,
            is_tunnel: false,
            is_reusable: true,
        }
    }

    /// Reads until `pending` starts with a whole head, and returns its length. `None` leaves it to
    /// ureq to say what is wrong.
    fn await_head(&mut self, timeout: NextTimeout) -> Result<Option<usize>, ureq::Error> {
        let (start, mut searched) = (Instant::now(), 0);
        loop {
            let blanks = self.pending.len() - self.pending.trim_ascii_start().len();
            let text = &self.pending[blanks..];
            if !b"HTTP/".starts_with(&text[..text.len().min(5)]) {
                return Ok(None);
            }
            let end = (searched.max(blanks)..self.pending.len()).find(|last| {
                let head = &self.pending[..=*last];
                head.ends_with(b"\n\n") || head.ends_with(b"\n\r\n")
            });
            searched = self.pending.len();
            if end.is_some() || searched > self.max_head {
                return Ok(end.map(|last| last + 1));
            }
            let mut left = timeout;
            if let Duration::Exact(limit) = timeout.after {
                let rest = limit.checked_sub(start.elapsed());
                left.after = Duration::Exact(rest.ok_or(ureq::Error::Timeout(timeout.reason))?);
            }
            if !self.inner.await_input(left)? {
                // Some servers close in place of sending the empty line.
                return Ok(self.pending.ends_with(b"\n").then_some(searched));
            }
            let buffers = self.inner.buffers();
            self.pending.extend(buffers.input());
            buffers.input_consume(self.pending.len() - searched);
        }
    }
}

impl Transport for Lenient {
    fn buffers(&mut self) -> &mut dyn Buffers {
        self.inner.buffers()
    }

    fn transmit_output(&mut self, amount: usize, timeout: NextTimeout) -> Result<(), ureq::Error> {
        if !self.expects_head && !self.is_tunnel {
            self.expects_head = true;
            self.is_tunnel = self.inner.buffers().output()[..amount].starts_with(b"CONNECT ");
        }
        self.inner.transmit_output(amount, timeout)
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, ureq::Error> {
        let mut ready = usize::MAX;
        if self.expects_head {
            let length = self.await_head(timeout)?;
            self.expects_head = false;
            if let Some(length) = length
                && let Some(head) = head::strict(self.pending[..length].trim_ascii_start())
            {
                // Another head follows an interim answer.
                self.expects_head = matches!(head.status, 100 | 102..200);
                self.is_reusable &= !head.is_ambiguous;
                ready = head.bytes.len();
                self.pending.splice(..length, head.bytes);
            }
        }
        if self.pending.is_empty() {
            return self.inner.await_input(timeout);
        }
        let buffers = self.inner.buffers();
        let room = buffers.input_append_buf();
        let length = ready.min(self.pending.len()).min(room.len());
        room[..length].copy_from_slice(&self.pending[..length]);
        buffers.input_appended(length);
        self.pending.drain(..length);
        Ok(length > 0)
    }

    fn is_open(&mut self) -> bool {
        self.is_reusable && self.pending.is_empty() && self.inner.is_open()
    }

    fn is_tls(&self) -> bool {
        self.inner.is_tls()
    }
}

impl std::fmt::Debug for Lenient {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Lenient")
    }
}
