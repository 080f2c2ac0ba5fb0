//! Ending idle agents that would be in a program's way.
//!
//! `userdel` and `usermod` refuse a user who has a process, and `umount` refuses a folder that one
//! works in. Any program may run those, so no other user's agent idles while a program runs.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::{Connected, Link};

const ROOT: u32 = 0;

/// The links whose agents have run as a user other than root, by system and then by user.
#[derive(Default)]
pub struct IdleAgents(Mutex<HashMap<String, LinksByUser>>);

type LinksByUser = HashMap<u32, Vec<Weak<Link>>>;

impl IdleAgents {
    /// Notes a link's new agent.
    pub fn add(&self, link: &Arc<Link>, open: &Connected) {
        let agent = &open.connection.identity;
        // The controller itself is a process of the local agent's user.
        if agent.user == ROOT || link.is_plain_local() {
            return;
        }
        let mut systems = self.0.lock();
        let users = systems.entry(agent.system.clone()).or_default();
        let (links, link) = (users.entry(agent.user).or_default(), Arc::downgrade(link));
        if !links.iter().any(|known| known.ptr_eq(&link)) {
            links.push(link);
        }
    }

    /// Ends the idle agents on the system of `open` whose users its route does not pass through,
    /// and waits until they have exited. `may_run_programs` is asked only if there could be any.
    pub async fn end_others(
        &self,
        link: &Link,
        open: &Connected,
        may_run_programs: impl Fn() -> bool,
    ) {
        let agent = &open.connection.identity;
        // A login's own sshd keeps its user busy in any case, so only root's `umount` gains.
        let ends_logins = agent.user == ROOT && !link.is_plain_local();
        let others: Vec<_> = (self.0.lock().get(&agent.system).into_iter().flatten())
            .filter(|(user, _)| !open.users.contains(user))
            .flat_map(|(_, links)| links.iter().filter_map(Weak::upgrade))
            .filter(|other| ends_logins || !other.route.hops.is_empty())
            .collect();
        if !others.is_empty() && may_run_programs() {
            futures::future::join_all(others.iter().map(|other| other.end_if_idle())).await;
        }
    }
}
