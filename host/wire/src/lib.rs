//! The messages between a controller and an agent.
//!
//! After its greeting line, an agent speaks in frames: a little-endian `u32` length and a
//! postcard-encoded message. Many calls share one channel, so neither side ever stops reading.
//! Instead a sender has a window of bytes for each stream, which the receiver refills with credits.
//!
//! Start with [`ToAgent`] and [`ToController`]. A call is a [`Request`], then [`Event`]s, and last
//! a [`Done`]. [`encode`] and [`read_frame`] turn messages into frames and back.

#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod frame;
mod hop;
mod limits;
mod machine;
mod message;
mod result;
mod watch;

pub use frame::{FrameError, MAX_FRAME, body_length, decode, encode, read_frame};
pub use hop::{Ending, HopEvent, Launch, Terminal};
pub use limits::{LimitError, Limits};
pub use machine::{kernel_id, system_id};
pub use message::{
    Done, Event, Flow, Id, Item, ItemKind, JobQuery, Level, Queued, Request, Sink, Source, Status,
    Stream, ToAgent, ToController, Wanted,
};
pub use result::{ResultError, check_module_result, parse_result};
pub use watch::{Stale, Watch};

/// The version of the messages. An agent states it in its greeting.
pub const PROTOCOL: u32 = 4;

/// The start of each bootstrap line. The last is the agent's greeting: `ready`, the protocol, the
/// architecture, whether its address space is limited, its user's id, and its [`system_id`].
pub const MARKER: &str = "wexec-bootstrap";

/// The first argument of a program that is started as an agent.
pub const AGENT_FLAG: &str = "--wexec-agent";

/// The most bytes in one [`Flow::Data`].
pub const CHUNK: usize = 128 << 10;

/// The bytes that may be under way on one stream.
pub const DATA_WINDOW: usize = 4 << 20;

/// The [`Event::cost`] that may be under way for one call.
pub const EVENT_WINDOW: usize = 512 << 10;

/// The start of the name of every folder and draft that is wexec's own. No grant reaches into one.
pub const PRIVATE_NAME: &str = ".wexec";
