//! The agent: serves the wire on a target, and runs each call in the sandbox. It has no compiler.

mod cache;
mod call;
mod chain;
mod crew;
mod freshness;
mod gate;
mod job;
mod job_files;
mod launch;
mod link;
mod local;
mod program;
mod queue;
mod rc_files;
mod server;
mod step;
mod upkeep;

pub use local::serve;
pub use program::{is_self_serving, serve_if_agent};
