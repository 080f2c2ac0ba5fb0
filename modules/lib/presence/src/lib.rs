//! The `state` argument of modules that only add or remove.

#[derive(wexec_sdk::Args, Clone, Copy, PartialEq)]
pub enum State {
    Absent,
    Present,
}
