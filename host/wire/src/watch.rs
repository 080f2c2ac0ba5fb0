//! Keeping a long-lived agent equal to one that has just been started.

use serde::{Deserialize, Serialize};

/// How an agent was started, which decides the files that it must watch.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Watch {
    /// The id of the user who logged in, if the agent descends from a login on its own system.
    pub login: Option<u32>,
    /// Whether a hop started it.
    pub is_hop: bool,
    /// Whether that hop may have gone through its user's own shell, as `su` and `sudo -i` do.
    pub reads_profile: bool,
}

/// What must be renewed, since it would now give an agent other groups, limits or variables. Each
/// includes those before it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Stale {
    /// The route's hops must be taken again.
    Hop,
    /// A new shell is needed, on the same SSH connection.
    Shell,
    /// A new SSH connection is needed.
    Login,
}
