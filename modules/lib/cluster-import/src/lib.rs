//! Importing a cluster into an Open Cluster Management hub, and detaching it.
//!
//! Each step looks before it writes, so a run that was interrupted is finished by the next.

mod addons;
mod agent;
mod manifests;

use kube::{Cluster, Login, Resource, is_true};
use ocm::{Hub, Kind, Patience, Stored, Wait, is_going};
use presence::State;
use wexec_sdk::{Outcome, Result, Value, bail, json, task};

use crate::addons::Addons;
use crate::agent::Agent;
use crate::manifests::Manifests;

const JOINED: &str = "ManagedClusterJoined";
const AVAILABLE: &str = "ManagedClusterConditionAvailable";

/// The arguments that do not depend on how the joining cluster is reached.
#[derive(wexec_sdk::Args)]
pub struct Import {
    #[arg(flatten)]
    hub: Login,
    /// Add-ons to switch on or off. One that is not named starts off, and is later left as it is.
    addons: Option<Addons>,
    /// `absent` detaches the cluster, and removes the hub's agent from it.
    #[arg(default = "present")]
    state: State,
    #[arg(flatten)]
    wait: Wait,
}

impl Import {
    /// Imports or detaches a cluster. `name` is the cluster's name on the hub, and `connect` logs
    /// in to that cluster.
    pub fn run(&self, name: &str, connect: impl FnOnce() -> Result<Cluster>) -> Result<Outcome> {
        check_name(name)?;
        let hub = Hub::connect(&self.hub)?;
        let records = hub.resource(Kind::CLUSTER)?;
        let cluster = connect()?;
        let job = Job {
            name,
            record: records.get(name)?,
            agent: Agent::find(&cluster)?,
            records,
            hub,
            cluster,
            patience: self.wait.start(false),
            between_steps: Wait {
                wait: None,
                ..self.wait
            }
            .start(true),
        };
        job.refuse_strangers(self.state)?;
        let changed = match self.state {
            State::Present => job.import(self.addons.as_ref().unwrap_or(&Addons::default()))?,
            State::Absent => job.detach()?,
        };
        Ok(Outcome::new(changed)
            .with("cluster_name", name)
            .with("ok", true))
    }
}

/// The hub makes a namespace of that name.
fn check_name(name: &str) -> Result<()> {
    let is_allowed = |c: char| matches!(c, 'a'..='z' | '0'..='9' | '-');
    if !(1..=63).contains(&name.len())
        || !name.chars().all(is_allowed)
        || name.trim_matches('-') != name
    {
        bail!(
            "{name:?} cannot name a cluster on a hub; set cluster_name to at most 63 small letters, digits and inner hyphens"
        );
    }
    Ok(())
}

/// The state of the hub and the cluster, as they were found.
struct Job<'a> {
    name: &'a str,
    hub: Hub,
    cluster: Cluster,
    /// The hub's ManagedClusters, and the one of this name.
    records: Resource,
    record: Option<Value>,
    agent: Option<Agent>,
    /// The wait for the end result, which happens only on request.
    patience: Patience,
    /// The wait for what the next step needs, which always happens.
    between_steps: Patience,
}

impl Job<'_> {
    /// Fails if the cluster is another hub's, or the name another cluster's.
    fn refuse_strangers(&self, state: State) -> Result<()> {
        let (name, hub, cluster) = (self.name, self.hub.cluster.server(), self.cluster.server());
        let Some(agent) = &self.agent else {
            // A record whose cluster has gone silent can still be removed.
            let sign = if state == State::Present {
                JOINED
            } else {
                AVAILABLE
            };
            if (self.record.as_ref())
                .is_some_and(|record| is_true(record, sign) && !is_going(record))
            {
                bail!(
                    "{cluster} has no Klusterlet, so {name} on the hub {hub} is another cluster; use another name, or detach that one first"
                );
            }
            return Ok(());
        };
        let known_as = agent.cluster_name().unwrap_or(name);
        match &agent.hub {
            Some(address) if !self.is_our_address(agent, address)? => {
                bail!(
                    "{cluster} belongs to another hub, {address}, as {known_as}; detach it there first"
                )
            }
            None if self.record.is_none() => {
                bail!("{cluster} has a Klusterlet that names no hub; delete that Klusterlet first")
            }
            _ if known_as != name => {
                bail!("{cluster} is on the hub {hub} as {known_as}, not as {name}")
            }
            _ => Ok(()),
        }
    }

    /// Agents may know the hub by another address than the one that we log in to.
    fn is_our_address(&self, agent: &Agent, address: &str) -> Result<bool> {
        if address == self.hub.cluster.server()
            || agent.was_installed_for(address, &self.hub.cluster)
        {
            return Ok(true);
        }
        let offered =
            Manifests::offered(&self.hub.cluster, agent.cluster_name().unwrap_or(self.name))?;
        Ok(offered.is_some_and(|manifests| manifests.hub_address().as_deref() == Some(address)))
    }

    fn import(mut self, addons: &Addons) -> Result<bool> {
        let (name, patience) = (self.name, &self.between_steps);
        let configs = addons.resource(&self.hub, name)?;
        if self.record.as_ref().is_some_and(is_going) {
            self.record = ocm::lasting(&self.records, name, patience)?;
        }
        if let Some(old) = self.agent.take_if(|agent| is_going(&agent.klusterlet)) {
            old.remove(&self.cluster, patience)?;
        }

        let mut wanted = json!({"spec": {"hubAcceptsClient": true}});
        if self.record.is_none() {
            let labels = json!({"name": name, "cloud": "auto-detect", "vendor": "auto-detect"});
            wanted["metadata"] = json!({"name": name, "labels": labels});
            wanted["spec"]["leaseDurationSeconds"] = 60.into();
        }
        let Stored {
            object,
            mut changed,
        } = ocm::store(&self.records, self.record.take(), wanted)?;
        if let Some(configs) = configs {
            changed |= addons.configure(&configs, name, patience)?;
        }
        // Once the cluster has joined, the hub keeps its agent up to date.
        if !is_true(&object, JOINED) || self.agent.as_ref().is_none_or(|agent| agent.hub.is_none())
        {
            changed |= self.install_agent()?;
        }
        if self.patience.waits_after(changed) {
            self.patience.until_true(&self.records, name, JOINED)?;
        }
        Ok(changed)
    }

    fn install_agent(&self) -> Result<bool> {
        let (hub, patience) = (&self.hub.cluster, &self.between_steps);
        let manifests = match self.agent {
            _ if !task::check_mode() => Some(Manifests::awaited(hub, self.name, patience)?),
            // A dry run makes neither the namespace nor the kind that the other objects need.
            None => None,
            Some(_) => Manifests::offered(hub, self.name)?,
        };
        manifests.map_or(Ok(true), |manifests| {
            manifests.apply(&self.cluster, hub, patience)
        })
    }

    fn detach(self) -> Result<bool> {
        // The hub needs the agent to clear away what it put on the cluster, so that goes last.
        let mut changed = ocm::remove(&self.records, self.name, &self.between_steps)?;
        if let Some(agent) = self.agent {
            changed |= agent.remove(&self.cluster, &self.patience)?;
        }
        Ok(changed)
    }
}
