//! The objects that a hub offers for installing its agent on a cluster.

use kube::{Cluster, Resource, name, text};
use ocm::Patience;
use wexec_sdk::wait::Seen;
use wexec_sdk::{Error, Result, Value, task};

use crate::agent;

const FILES: [&str; 2] = ["crds.yaml", "import.yaml"];

/// The agent's manifests, in the order in which they are applied.
pub struct Manifests(Vec<Value>);

impl Manifests {
    /// Returns the manifests that the hub offers, or `None` while it has not written them.
    pub fn offered(hub: &Cluster, cluster: &str) -> Result<Option<Manifests>> {
        let (secrets, name) = place(hub, cluster)?;
        let secret = secrets
            .get(&name)?
            .filter(|secret| lacking(secret).is_none());
        secret.map(|secret| Manifests::of(&secret)).transpose()
    }

    pub fn awaited(hub: &Cluster, cluster: &str, patience: &Patience) -> Result<Manifests> {
        let (secrets, name) = place(hub, cluster)?;
        let look = |secret: &Value| match lacking(secret) {
            Some(file) => Seen::NotYet(format!("no {file}")),
            None => Seen::Ready(()),
        };
        Manifests::of(&secrets.wait_for(
            &name,
            "to hold the agent's manifests",
            patience.left(),
            look,
        )?)
    }

    fn of(secret: &Value) -> Result<Manifests> {
        let mut objects = Vec::new();
        for file in FILES {
            let what = format!("{file} in the hub's Secret {}", name(secret));
            let bytes = kube::decode(text(&secret["data"][file]), &what)?;
            let documents = kube::yaml::documents(&String::from_utf8_lossy(&bytes));
            let documents = documents.map_err(|error| error.context(&what))?;
            if documents.iter().any(|object| name(object).is_empty()) {
                return Err(Error::new("an object has no name").context(what));
            }
            objects.extend(documents);
        }
        for secret in objects.iter().filter(|object| object["kind"] == "Secret") {
            let values = secret["data"].as_object().into_iter().flatten();
            values.for_each(|(_, value)| task::keep_secret(text(value)));
        }
        // Last, so that a cluster which has a Klusterlet has all the rest.
        objects.sort_by_key(|object| object["kind"] == agent::KIND);
        Ok(Manifests(objects))
    }

    /// Returns the address at which the manifests tell the agent to find the hub.
    pub fn hub_address(&self) -> Option<String> {
        let mut secrets = self
            .0
            .iter()
            .filter(|object| name(object) == agent::BOOTSTRAP_SECRET);
        secrets.find_map(agent::hub_address)
    }

    /// Whether anything changed.
    pub fn apply(self, cluster: &Cluster, hub: &Cluster, patience: &Patience) -> Result<bool> {
        let (address, mut changed) = (self.hub_address(), false);
        for mut object in self.0 {
            if let Some(address) = address.as_ref()
                && object["kind"] == agent::KIND
            {
                agent::note_addresses(&mut object, address, hub);
            }
            let resource =
                served(cluster, &object, patience)?.within(text(&object["metadata"]["namespace"]));
            let name = name(&object);
            let before = resource.get(name)?;
            let after = (resource.apply(name, &object, "wexec", true)).map_err(|error| {
                error.context(format_args!("cannot apply {}", resource.describe(name)))
            })?;
            changed |= before.map(substance) != Some(substance(after));
        }
        Ok(changed)
    }
}

fn place(hub: &Cluster, cluster: &str) -> Result<(Resource, String)> {
    let secrets = hub.resource("v1", "Secret")?.within(cluster);
    Ok((secrets, format!("{cluster}-import")))
}

fn lacking(secret: &Value) -> Option<&'static str> {
    FILES
        .into_iter()
        .find(|file| text(&secret["data"][file]).is_empty())
}

/// A kind is served only some time after its definition is applied.
fn served(cluster: &Cluster, object: &Value, patience: &Patience) -> Result<Resource> {
    let (version, kind) = (text(&object["apiVersion"]), text(&object["kind"]));
    let what = format!("{} to serve {kind} in {version}", cluster.server());
    patience.until(&what, || {
        let found = cluster.find_resource(version, kind)?;
        Ok(found.map_or_else(|| Seen::NotYet("no such kind".to_owned()), Seen::Ready))
    })
}

/// Returns the object without what controllers change by themselves.
fn substance(mut object: Value) -> Value {
    object["status"].take();
    object["metadata"]["resourceVersion"].take();
    object["metadata"]["managedFields"].take();
    object
}
