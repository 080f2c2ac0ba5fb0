//! What a call ends with.

pub(crate) mod error;
pub(crate) mod report;

pub use error::ModuleError;
