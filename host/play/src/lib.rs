//! The task engine. It uses only the public API of `wexec-client`, and never prints: all that
//! happens goes to an [`Observer`].

mod engine;
mod event;
mod outcome;
mod route;
mod slots;
mod task;

pub use engine::{Engine, Settings, Summary};
pub use event::{Event, Observer};
pub use outcome::{Outcome, Status};
pub use route::{Connection, ConnectionDefaults, UnknownConnection};
pub use task::{Task, TaskError};
