//! The client and its hosts, which put the layers below together for an engine.

mod builder;
mod clean;
mod client;
mod fan_out;
mod host;
mod queue;
mod raw;
mod relay;
mod resolve;

pub use self::builder::Builder;
pub use self::clean::Cleaned;
pub use self::client::{Client, Options};
pub use self::fan_out::{FanOut, fan_out};
pub use self::host::Host;
pub use self::queue::{Queue, Withdrawal};
pub use self::resolve::Pinned;
