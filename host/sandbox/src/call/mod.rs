//! What belongs to one call, whichever capabilities it uses: its clocks, its record and its result.

mod control;
pub mod diff;
mod effect;
mod record;
pub mod report;

use std::io::{Read, Write};
use std::time::Duration;

use wexec_wire::{Done, Event};

pub use self::control::{Activity, Control};
pub use self::effect::{Effect, Written};
pub use self::record::Record;

/// How often the watchdog looks at the clocks, and a wait looks whether its call was stopped.
pub const TICK: Duration = Duration::from_millis(100);
/// A longer text goes out in pieces, since each event must fit the wire's window.
const MAX_EVENT_BYTES: usize = 32 << 10;

/// A call's way to its controller, which carries events, files and the outcome.
pub trait CallChannel: Send + Sync {
    /// Sends an event if the controller has room for it, and never waits.
    fn offer(&self, event: &Event) -> bool;
    /// Returns the bytes of an item of the call's sources. Reading fails once the call is stopped.
    fn fetch(&self, item: u32) -> Box<dyn Read + '_>;
    /// Returns several items, one after another, in one round trip. A channel that has nothing to
    /// gain from that returns `None`.
    fn fetch_all(&self, _items: Vec<u32>) -> Option<Box<dyn Read + '_>> {
        None
    }
    /// Returns a writer to one of the call's sinks. `flush` completes the file.
    fn send(&self, sink: u32) -> Box<dyn Write + '_>;
    /// Takes the outcome. It is called once, by the call's own thread or, if that is stuck, by the
    /// watchdog.
    fn finish(&self, done: Done);
}

/// Splits a text into pieces that each fit an event.
pub fn pieces(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let piece;
        (piece, text) = text.split_at(text.floor_char_boundary(MAX_EVENT_BYTES));
        (!piece.is_empty()).then_some(piece)
    })
}
