//! The calls, streams and hops that are open on a connection, and which of them a message is for.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tokio::sync::mpsc::UnboundedSender;
use wexec_manifest::Digest;
use wexec_wire::{DATA_WINDOW, EVENT_WINDOW, HopEvent, Id, Stale, ToController};

use super::{Breach, Disconnect, Tunnel};

/// The most bytes that may wait for one call. An agent that keeps to its windows stays below it.
const MAX_QUEUED_BYTES: usize = 2 * (DATA_WINDOW + EVENT_WINDOW);
const MAX_STREAMS_PER_CALL: usize = 256;

#[derive(Default)]
pub struct CallTable {
    /// Why the connection ended.
    pub ended: Option<Disconnect>,
    pub declared: HashSet<Digest>,
    pub last_id: Id,
    /// The last call that was told to end its program. All before it were told too.
    pub last_ended: Id,
    pub calls: HashMap<Id, Slot>,
    /// The call that each open stream belongs to.
    pub streams: HashMap<Id, Id>,
    pub last_stream: Id,
    /// The open hops. Each stays until the agent has said that it ended.
    pub hops: HashMap<Id, Arc<Tunnel>>,
    pub unanswered_pings: usize,
    /// The worst staleness that the agent has reported, and whether that has been acted on.
    pub stale: Option<(Stale, bool)>,
}

pub struct Slot {
    /// The call's messages, each with the cost that it adds to `queued`.
    pub messages: UnboundedSender<(ToController, usize)>,
    pub queued: Arc<AtomicUsize>,
    pub streams: HashSet<Id>,
}

impl CallTable {
    /// Returns the id for a new call or hop, unless the connection has ended.
    pub fn next_id(&mut self) -> Result<Id, Disconnect> {
        self.last_id += 2;
        self.ended.clone().map_or(Ok(self.last_id), Err)
    }

    fn dispatch_to_hop(&mut self, hop: Id, event: HopEvent) -> Result<(), Breach> {
        let is_last = matches!(event, HopEvent::Ended(_));
        match self.hops.get(&hop) {
            Some(tunnel) => tunnel.receive(event)?,
            None => return Err(Breach("spoke of a step that is not open")),
        }
        if is_last {
            self.hops.remove(&hop);
        }
        Ok(())
    }

    /// Passes a message from the agent to the call or hop that it is for.
    pub fn dispatch(&mut self, message: ToController, cost: usize) -> Result<(), Breach> {
        let (call, opened) = match message {
            ToController::Hop(hop, event) => return self.dispatch_to_hop(hop, event),
            ToController::Stale(stale) => {
                if self.stale.is_some_and(|(known, _)| known >= stale) {
                    return Err(Breach("reported twice that it is stale"));
                }
                self.stale = Some((stale, false));
                return Ok(());
            }
            ToController::Pong => {
                let left = self.unanswered_pings.checked_sub(1);
                self.unanswered_pings =
                    left.ok_or(Breach("answered a ping that was never sent"))?;
                return Ok(());
            }
            ToController::Event { call, .. }
            | ToController::Done { call, .. }
            | ToController::NotRun(call) => (call, None),
            ToController::Want { call, stream, .. } | ToController::Give { call, stream, .. } => {
                (call, Some(stream))
            }
            ToController::Flow(stream, _) => match self.streams.get(&stream) {
                Some(call) => (*call, None),
                // We closed that stream while this message was under way.
                None if stream % 2 == 1 && stream <= self.last_stream => return Ok(()),
                None => return Err(Breach("used a stream that was never opened")),
            },
        };
        let slot = self.calls.get_mut(&call);
        let slot = slot.ok_or(Breach("spoke of a call that is not open"))?;
        if let Some(stream) = opened {
            if stream % 2 == 0
                || slot.streams.len() == MAX_STREAMS_PER_CALL
                || self.streams.insert(stream, call).is_some()
            {
                return Err(Breach("opened a stream that it may not"));
            }
            slot.streams.insert(stream);
            self.last_stream = self.last_stream.max(stream);
        }
        let is_last = matches!(message, ToController::Done { .. } | ToController::NotRun(_));
        if slot.queued.fetch_add(cost, Ordering::Relaxed) + cost > MAX_QUEUED_BYTES && !is_last {
            return Err(Breach("sent more than it had credit for"));
        }
        // Nobody listens to a cancelled call, whose slot stays until its answer.
        let _ = slot.messages.send((message, cost));
        if is_last && let Some(slot) = self.calls.remove(&call) {
            for stream in slot.streams {
                self.streams.remove(&stream);
            }
        }
        Ok(())
    }
}
