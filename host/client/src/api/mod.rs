//! The client and its hosts.

pub(crate) mod builder;
pub(crate) mod clean;
pub(crate) mod client;
pub(crate) mod fan_out;
pub(crate) mod host;
pub(crate) mod job;
pub(crate) mod queue;
pub(crate) mod raw;
