//! The agents that the command ships in place of itself.

use anyhow::{Result, anyhow};
use wexec_client::Agent;

#[cfg(embedded_agents)]
const EMBEDDED: &[(&str, &[u8])] = &[
    (
        "x86_64",
        include_bytes!(concat!(env!("WEXEC_EMBED"), "/x86_64.gz")),
    ),
    (
        "aarch64",
        include_bytes!(concat!(env!("WEXEC_EMBED"), "/aarch64.gz")),
    ),
];
#[cfg(not(embedded_agents))]
const EMBEDDED: &[(&str, &[u8])] = &[];

/// Those that the environment names come first, and so win.
pub fn all() -> Result<Vec<Agent>> {
    let mut agents =
        Agent::from_environment().map_err(|error| anyhow!("in WEXEC_AGENTS, {error}"))?;
    let embedded = EMBEDDED.iter();
    agents.extend(embedded.map(|(architecture, gzip)| Agent::embedded(architecture, gzip)));
    Ok(agents)
}
