//! The agent, which serves the wire on a target and runs each call in the sandbox. It has no
//! compiler: the controller sends it compiled components.
//!
//! A program becomes an agent in [`serve_if_agent`]. From there:
//!
//! - `server` reads the controller's messages, and `thread_pool` and `scheduler` decide when each
//!   `call` starts. The calls that were sent ahead wait in a `queue`.
//! - `job` and `job_files` run and keep the calls that outlive the agent, for `async`.
//! - `hop`, `launch` and `gate` start a program such as sudo, which leads to the next agent.
//! - `cache` keeps the components, and `upkeep` removes what is no longer needed.
//! - `freshness` and `rc_files` notice when a new login would differ from this one.

#![warn(missing_docs)]

mod cache;
mod call;
mod freshness;
mod gate;
mod hop;
mod job;
mod job_files;
mod launch;
mod link;
mod local;
mod program;
mod queue;
mod rc_files;
mod scheduler;
mod server;
mod thread_pool;
mod upkeep;

pub use local::serve;
pub use program::{is_self_serving, serve_if_agent};
