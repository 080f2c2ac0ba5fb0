//! The agent program: which one a target gets, and how a shell there comes to run it.

pub mod bootstrap;
mod image;
pub mod own;

pub use self::bootstrap::{Identity, Started};
pub use self::image::{Agent, AgentError, Agents};
