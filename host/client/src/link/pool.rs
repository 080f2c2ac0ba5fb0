//! All the links of a client, and what they need in order to open.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use wexec_ssh::Ssh;

use super::idle_agents::IdleAgents;
use super::{Callbacks, Link};
use crate::agent::Agents;
use crate::route::Route;

/// A client's links by their routes, and what they share.
pub struct Pool {
    pub ssh: Ssh,
    pub agents: Agents,
    pub callbacks: Arc<Callbacks>,
    pub idle_agents: IdleAgents,
    pub links: Mutex<HashMap<Route, Arc<Link>>>,
    /// The number of calls that have reported a change, by the name of the machine.
    pub changes: Mutex<HashMap<String, u64>>,
}

impl Pool {
    /// Returns the link of a route. It is made, with those that it goes through, if it is new.
    pub fn link(&self, route: Route) -> Arc<Link> {
        link_for(&mut self.links.lock(), route)
    }

    /// Returns how many calls have reported a change on a route's machine, under any login.
    pub fn changes(&self, route: &Route) -> u64 {
        *self.changes.lock().get(route.machine()).unwrap_or(&0)
    }

    pub fn count_change(&self, route: &Route) {
        let mut changes = self.changes.lock();
        match changes.get_mut(route.machine()) {
            Some(count) => *count += 1,
            None => drop(changes.insert(route.machine().to_owned(), 1)),
        }
    }
}

fn link_for(links: &mut HashMap<Route, Arc<Link>>, route: Route) -> Arc<Link> {
    if let Some(link) = links.get(&route) {
        return link.clone();
    }
    let mut prefix = route.clone();
    let outer = prefix.hops.pop().map(|_| link_for(links, prefix));
    let link = Link::new(route.clone(), outer);
    links.insert(route, link.clone());
    link
}
