//! The Klusterlet, which is a hub's agent on a cluster.

use kube::{Cluster, Resource, text};
use ocm::Patience;
use wexec_sdk::{Result, Value};

const API: &str = "operator.open-cluster-management.io/v1";
const NAME: &str = "klusterlet";
const USUAL_NAMESPACE: &str = "open-cluster-management-agent";
pub const KIND: &str = "Klusterlet";
pub const BOOTSTRAP_SECRET: &str = "bootstrap-hub-kubeconfig";
/// Says which two addresses are one hub. Nothing else does once the hub has dropped the cluster.
const ADDRESSES: &str = "wexec/hub-addresses";

pub struct Agent {
    klusterlets: Resource,
    pub klusterlet: Value,
    /// The address of the hub that it reports to.
    pub hub: Option<String>,
}

impl Agent {
    pub fn find(cluster: &Cluster) -> Result<Option<Agent>> {
        let Some(klusterlets) = cluster.find_resource(API, KIND)? else {
            return Ok(None);
        };
        let Some(klusterlet) = klusterlets.get(NAME)? else {
            return Ok(None);
        };
        let namespace = filled(&klusterlet["spec"]["namespace"]).unwrap_or(USUAL_NAMESPACE);
        let secrets = cluster.resource("v1", "Secret")?.within(namespace);
        let mut hub = None;
        for name in [BOOTSTRAP_SECRET, "hub-kubeconfig-secret"] {
            if hub.is_none() {
                hub = secrets.get(name)?.as_ref().and_then(hub_address);
            }
        }
        Ok(Some(Agent {
            klusterlets,
            klusterlet,
            hub,
        }))
    }

    pub fn cluster_name(&self) -> Option<&str> {
        filled(&self.klusterlet["spec"]["clusterName"])
    }

    pub fn was_installed_for(&self, address: &str, hub: &Cluster) -> bool {
        self.klusterlet["metadata"]["annotations"][ADDRESSES] == addresses(address, hub)
    }

    /// Whether it had to be deleted.
    pub fn remove(&self, cluster: &Cluster, patience: &Patience) -> Result<bool> {
        ocm::remove(&self.klusterlets, NAME, patience).or_else(|error| {
            // A hub that detaches a cluster may take the whole kind away.
            let look = cluster.api().get(&format!("/apis/{API}/klusterlets"));
            match look.answer()?.status {
                404 => Ok(true),
                _ => Err(error),
            }
        })
    }
}

/// Records the addresses that [`Agent::was_installed_for`] compares.
pub fn note_addresses(klusterlet: &mut Value, address: &str, hub: &Cluster) {
    let metadata = &mut klusterlet["metadata"];
    if metadata["annotations"].is_null() || metadata["annotations"].is_object() {
        metadata["annotations"][ADDRESSES] = addresses(address, hub).into();
    }
}

fn addresses(address: &str, hub: &Cluster) -> String {
    format!("{address} {}", hub.server())
}

/// The server in a Secret's kubeconfig, which is only read: its files and programs are not ours.
pub fn hub_address(secret: &Value) -> Option<String> {
    let bytes = kube::decode(text(&secret["data"]["kubeconfig"]), "kubeconfig").ok()?;
    let config = kube::yaml::documents(&String::from_utf8(bytes).ok()?)
        .ok()?
        .pop()?;
    let server = filled(&config["clusters"][0]["cluster"]["server"])?;
    Some(server.trim_end_matches('/').to_owned())
}

fn filled(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}
