//! A call that has been sent, and the messages that come for it.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use wexec_wire::{Id, ToController};

use super::table::{CallTable, Slot};
use super::{Disconnect, Pipe};

/// A call that has been sent. Dropping it before its answer cancels the call.
pub struct OpenCall {
    pub id: Id,
    pub(super) pipe: Arc<Pipe>,
    messages: UnboundedReceiver<(ToController, usize)>,
    queued: Arc<AtomicUsize>,
}

impl OpenCall {
    /// Enters the call in the table, so that its messages are kept for it.
    pub(super) fn new(pipe: &Arc<Pipe>, table: &mut CallTable, id: Id) -> OpenCall {
        let (sender, messages) = unbounded_channel();
        let queued = Arc::new(AtomicUsize::new(0));
        let slot = Slot {
            messages: sender,
            queued: queued.clone(),
            streams: Default::default(),
        };
        table.calls.insert(id, slot);
        OpenCall {
            id,
            pipe: pipe.clone(),
            messages,
            queued,
        }
    }

    /// Returns the call's next message.
    pub async fn next(&mut self) -> Result<ToController, Disconnect> {
        match self.messages.recv().await {
            Some((message, cost)) => {
                self.queued.fetch_sub(cost, Ordering::Relaxed);
                Ok(message)
            }
            None => Err((self.pipe.table.lock().ended.clone()).unwrap_or(Disconnect::Closed)),
        }
    }
}

impl Drop for OpenCall {
    fn drop(&mut self) {
        if self.pipe.table.lock().calls.contains_key(&self.id) {
            self.pipe.cancel(self.id, false);
        }
    }
}
