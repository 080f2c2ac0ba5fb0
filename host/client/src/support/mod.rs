//! Small helpers that every layer uses.

pub(crate) mod timing;
