//! What the operator has approved.

pub(crate) mod approval;
pub(crate) mod lock;
pub(crate) mod lock_file;
pub(crate) mod pins;
pub(crate) mod resolve;
pub(crate) mod unsandboxed;
