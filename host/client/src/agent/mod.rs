//! The agent program, and how it is started.

pub(crate) mod bootstrap;
pub(crate) mod image;
pub(crate) mod own;
