//! Finding a hub's kinds and objects.

use kube::{Cluster, Login, Resource};
use wexec_sdk::{Error, Result, Value, bail, task};

use crate::{Kind, Patience};

pub struct Hub {
    pub cluster: Cluster,
}

impl Hub {
    pub fn connect(login: &Login) -> Result<Hub> {
        let cluster = login.connect()?;
        Ok(Hub { cluster })
    }

    /// The kind, in the best version that the hub serves.
    pub fn find(&self, kind: Kind) -> Result<Option<Resource>> {
        let find = |version| {
            let api_version = format!("{}/{version}", kind.group);
            (self.cluster.find_resource(&api_version, kind.name)).transpose()
        };
        kind.versions.iter().find_map(find).transpose()
    }

    /// Finds a resource as [`Hub::find`] does, but a kind that is not served is an error.
    pub fn resource(&self, kind: Kind) -> Result<Resource> {
        self.find(kind)?.ok_or_else(|| {
            Error::new(format!(
                "unsupported hub: {} has no kind {} in {}/{}; its CustomResourceDefinition is not installed",
                self.cluster.server(),
                kind.name,
                kind.group,
                kind.versions.join(" or "),
            ))
        })
    }

    /// The ManagedCluster, which must exist.
    pub fn managed_cluster(&self, name: &str) -> Result<Value> {
        match self.resource(Kind::CLUSTER)?.get(name)? {
            Some(cluster) => Ok(cluster),
            None => bail!(
                "{} has no ManagedCluster {name}; check the name, or import the cluster",
                self.cluster.server()
            ),
        }
    }

    /// The one MultiClusterHub or MultiClusterEngine, if there is one, and the way to it.
    pub fn installation(&self, kind: Kind) -> Result<Option<(Resource, Value)>> {
        match self.find(kind)? {
            Some(resource) => crate::only_object(&resource),
            None => Ok(None),
        }
    }

    /// A cluster's add-on, once it is available. `None` in check mode if it is not enabled, since
    /// an earlier task may have been about to enable it.
    pub fn available_addon(
        &self,
        cluster: &str,
        name: &str,
        patience: &Patience,
    ) -> Result<Option<Value>> {
        let addons = self.resource(Kind::ADDON)?.within(cluster);
        let described = addons.describe(name);
        match addons.get(name)? {
            Some(addon) if kube::is_true(&addon, "Available") => Ok(Some(addon)),
            Some(_) => patience.until_true(&addons, name, "Available").map(Some),
            None if task::check_mode() => Ok(None),
            None => bail!("there is no {described}; enable it with managedcluster_addon"),
        }
    }
}
