//! Removing what wexec has left on a host.

use wexec_wire::{Status, ToAgent};

use super::Host;
use crate::connection::{Breach, Connection, Disconnect, OUT_OF_TURN};
use crate::outcome::Error;
use crate::support::excerpt;

/// What [`Host::clean`] did. Folders are named as the target names them.
#[derive(Debug, Clone, Default)]
pub struct Cleaned {
    /// The folders that are gone.
    pub removed: Vec<String>,
    /// The folders that were left in place, since a run is using them.
    pub in_use: Vec<String>,
    /// Why others could not be removed.
    pub errors: Vec<String>,
}

impl Host {
    /// Removes the agents and components of every wexec build, for each user along the route.
    /// What a run is using stays. The host can be used again afterwards.
    pub async fn clean(&self) -> Result<Cleaned, Error> {
        let (pool, mut route) = (&self.client.pool, self.link.route.clone());
        let mut cleaned = Cleaned::default();
        loop {
            let link = pool.link(route.clone());
            let connection = link.open(pool, &mut drop).await?.connection;
            (cleaned.add(&connection).await).map_err(Disconnect::outcome_unknown)?;
            if route.hops.pop().is_none() {
                return Ok(cleaned);
            }
        }
    }
}

impl Cleaned {
    /// Has the agent behind `connection` clean up, and adds what it did.
    async fn add(&mut self, connection: &Connection) -> Result<(), Disconnect> {
        let done = connection.ask(|call| ToAgent::Clean { call }).await?;
        if done.status != Status::Ok {
            return Err(connection.breach(OUT_OF_TURN));
        }
        let lists: [Vec<String>; 3] = serde_json::from_str(&done.result)
            .map_err(|_| connection.breach(Breach("did not say what it removed")))?;
        let ours = [&mut self.removed, &mut self.in_use, &mut self.errors];
        for (ours, theirs) in ours.into_iter().zip(lists) {
            ours.extend(theirs.iter().map(|text| excerpt(text)));
        }
        Ok(())
    }
}
