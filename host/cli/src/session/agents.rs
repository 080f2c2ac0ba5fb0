//! The agents that the command ships in place of itself.

use anyhow::{Result, anyhow};
use wexec_client::Agent;

/// Returns the agents of a release, each with the common built-in modules already compiled.
#[cfg(embedded_agents)]
fn embedded() -> Vec<Agent> {
    macro_rules! agent {
        ($architecture:literal) => {
            Agent::embedded($architecture, built!($architecture, ".gz"))
                .with_bundle(built!($architecture, ".bundle"))
        };
    }
    macro_rules! built {
        ($($name:literal),*) => {
            include_bytes!(concat!(env!("WEXEC_EMBED"), "/", $($name),*))
        };
    }
    vec![agent!("x86_64"), agent!("aarch64")]
}

#[cfg(not(embedded_agents))]
fn embedded() -> Vec<Agent> {
    Vec::new()
}

/// Returns all agents. Those that the environment names come first, and so win.
pub fn all() -> Result<Vec<Agent>> {
    let mut agents =
        Agent::from_environment().map_err(|error| anyhow!("in WEXEC_AGENTS, {error}"))?;
    agents.extend(embedded());
    Ok(agents)
}
