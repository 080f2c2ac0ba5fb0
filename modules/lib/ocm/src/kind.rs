//! The kinds of object that a hub may serve.

/// A kind, and its group's versions with the preferred one first.
#[derive(Clone, Copy)]
pub struct Kind {
    pub(crate) name: &'static str,
    pub(crate) group: &'static str,
    pub(crate) versions: &'static [&'static str],
}

impl Kind {
    pub const CLUSTER: Kind = Kind::v1("ManagedCluster", "cluster.open-cluster-management.io");
    pub const ADDON: Kind = Kind {
        name: "ManagedClusterAddOn",
        group: "addon.open-cluster-management.io",
        versions: &["v1alpha1"],
    };
    pub const HUB_ADDON: Kind = Kind {
        name: "ClusterManagementAddOn",
        ..Kind::ADDON
    };
    pub const ACCOUNT: Kind = Kind {
        name: "ManagedServiceAccount",
        group: "authentication.open-cluster-management.io",
        versions: &["v1beta1", "v1alpha1"],
    };
    pub const WORK: Kind = Kind::v1("ManifestWork", "work.open-cluster-management.io");
    pub const ADDON_CONFIG: Kind =
        Kind::v1("KlusterletAddonConfig", "agent.open-cluster-management.io");
    pub const HUB: Kind = Kind::v1("MultiClusterHub", "operator.open-cluster-management.io");
    pub const ENGINE: Kind = Kind::v1("MultiClusterEngine", "multicluster.openshift.io");
    pub const ROUTE: Kind = Kind::v1("Route", "route.openshift.io");

    const fn v1(name: &'static str, group: &'static str) -> Kind {
        Kind {
            name,
            group,
            versions: &["v1"],
        }
    }
}
