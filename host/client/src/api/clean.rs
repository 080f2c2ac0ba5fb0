//! Removing what wexec has left on a host.

use wexec_wire::{Status, ToController};

use crate::agent::bootstrap::excerpt;
use crate::connection::Connection;
use crate::{Client, Error, Host};

/// Folders on the target, as it names them.
#[derive(Debug, Clone, Default)]
pub struct Cleaned {
    /// No longer there.
    pub removed: Vec<String>,
    /// Left in place, since a run is using them.
    pub in_use: Vec<String>,
    /// Why others could not be removed.
    pub errors: Vec<String>,
}

impl Host {
    /// Removes the agents and components of every wexec build, for each user along the route.
    /// What a run is using stays. The host can be used again afterwards.
    pub async fn clean(&self) -> Result<Cleaned, Error> {
        let (client, mut route) = (Client(self.client.clone()), self.link.route.clone());
        let mut cleaned = Cleaned::default();
        loop {
            let link = client.host(&self.name, route.clone()).link;
            let connection = link.open(&self.client, &mut drop).await?.connection;
            (cleaned.add(&connection).await).map_err(Error::OutcomeUnknown)?;
            if route.steps.pop().is_none() {
                return Ok(cleaned);
            }
        }
    }
}

impl Cleaned {
    /// Adds what the agent behind `connection` does. The error says why the connection has ended.
    async fn add(&mut self, connection: &Connection) -> Result<(), String> {
        let done = match connection.open_clean()?.next().await? {
            ToController::Done { done, .. } if done.status == Status::Ok => done,
            _ => return Err(connection.breach("answered out of turn")),
        };
        let lists: [Vec<String>; 3] = serde_json::from_str(&done.result)
            .map_err(|_| connection.breach("did not say what it removed"))?;
        let ours = [&mut self.removed, &mut self.in_use, &mut self.errors];
        for (ours, theirs) in ours.into_iter().zip(lists) {
            ours.extend(theirs.iter().map(|text| excerpt(text)));
        }
        Ok(())
    }
}
