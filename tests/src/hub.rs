//! An Open Cluster Management hub: a real API server with the hub's kinds, a controller that
//! answers late, and the route of the cluster proxy. The same server plays every managed cluster.

mod controller;
mod route;

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Mutex, MutexGuard};
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use crate::kube::{ApiServer, definition};
use crate::{Lab, wait_until};
use controller::Controller;

/// Where the hub serves one kind.
#[derive(Clone, Copy)]
pub struct Kind {
    api_version: &'static str,
    name: &'static str,
    is_namespaced: bool,
}

const fn kind(api_version: &'static str, name: &'static str, is_namespaced: bool) -> Kind {
    Kind {
        api_version,
        name,
        is_namespaced,
    }
}

const ADDON_GROUP: &str = "addon.open-cluster-management.io/v1alpha1";
pub const CLUSTERS: Kind = kind(
    "cluster.open-cluster-management.io/v1",
    "ManagedCluster",
    false,
);
pub const ADDONS: Kind = kind(ADDON_GROUP, "ManagedClusterAddOn", true);
pub const HUB_ADDONS: Kind = kind(ADDON_GROUP, "ClusterManagementAddOn", false);
pub const ACCOUNTS: Kind = kind(
    "authentication.open-cluster-management.io/v1alpha1",
    "ManagedServiceAccount",
    true,
);
pub const WORKS: Kind = kind("work.open-cluster-management.io/v1", "ManifestWork", true);
pub const ADDON_CONFIGS: Kind = kind(
    "agent.open-cluster-management.io/v1",
    "KlusterletAddonConfig",
    true,
);
pub const HUBS: Kind = kind(
    "operator.open-cluster-management.io/v1",
    "MultiClusterHub",
    true,
);
pub const ENGINES: Kind = kind("multicluster.openshift.io/v1", "MultiClusterEngine", false);
pub const ROUTES: Kind = kind("route.openshift.io/v1", "Route", true);

/// Where the ServiceAccounts are made.
pub const AGENT_NAMESPACE: &str = "open-cluster-management-agent-addon";

impl Kind {
    /// An empty namespace means none, or all.
    pub fn all(self, namespace: &str) -> String {
        let (api_version, plural) = (self.api_version, self.plural());
        match namespace {
            "" => format!("/apis/{api_version}/{plural}"),
            _ => format!("/apis/{api_version}/namespaces/{namespace}/{plural}"),
        }
    }

    pub fn path(self, namespace: &str, name: &str) -> String {
        format!("{}/{name}", self.all(namespace))
    }

    pub fn definition(self) -> Value {
        definition(
            self.api_version,
            self.name,
            &self.plural(),
            self.is_namespaced,
        )
    }

    fn plural(self) -> String {
        self.name.to_lowercase() + "s"
    }
}

pub struct Hub<'a> {
    pub api: &'a ApiServer<'a>,
    controller: Mutex<Controller<'a>>,
}

/// Makes the server a hub, and runs `test` while the controller works.
pub fn run<'a>(api: &'a ApiServer<'a>, test: impl FnOnce(&Hub<'a>)) {
    let kinds = [
        CLUSTERS,
        ADDONS,
        HUB_ADDONS,
        ACCOUNTS,
        WORKS,
        ADDON_CONFIGS,
        HUBS,
        ENGINES,
        ROUTES,
    ];
    api.install(&kinds.map(Kind::definition));
    add_namespace(api, AGENT_NAMESPACE);
    let controller = Mutex::new(Controller::new(api));
    let hub = Hub { api, controller };
    beside(|| hub.controller().step(), || test(&hub));
}

/// Repeats `step` in another thread until `test` ends.
pub fn beside<T>(mut step: impl FnMut() + Send, test: impl FnOnce() -> T) -> T {
    thread::scope(|scope| {
        let (_alive, ended) = channel::<()>();
        scope.spawn(move || {
            let pause = Duration::from_millis(150);
            while ended.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                step();
            }
        });
        test()
    })
}

/// It may be there already.
pub fn add_namespace(api: &ApiServer, name: &str) {
    let namespace = json!({"metadata": {"name": name}});
    let (status, answer) = api.request("POST", "/api/v1/namespaces", &namespace);
    assert!(matches!(status, 201 | 409), "{answer}");
}

/// The answer to a SubjectAccessReview with this `spec`.
pub fn allows(api: &ApiServer, spec: &Value) -> bool {
    let reviews = "/apis/authorization.k8s.io/v1/subjectaccessreviews";
    api.send("POST", reviews, &json!({"spec": spec}))["status"]["allowed"] == true
}

impl<'a> Hub<'a> {
    /// Runs `test` while the controller does nothing.
    pub fn stalled<T>(&self, test: impl FnOnce() -> T) -> T {
        let _held = self.controller();
        test()
    }

    /// `object` needs no `apiVersion`, `kind` or name.
    pub fn create(&self, kind: Kind, namespace: &str, name: &str, object: Value) {
        let object = named(kind, name, object);
        self.api.send("POST", &kind.all(namespace), &object);
    }

    /// `Null` if there is none.
    pub fn get(&self, kind: Kind, namespace: &str, name: &str) -> Value {
        self.api
            .get(&kind.path(namespace, name))
            .unwrap_or_default()
    }

    /// Adds ManagedClusters with these labels, and waits until each has a namespace and a status.
    pub fn add_clusters(&self, clusters: &[(&str, Value)]) {
        for (name, labels) in clusters {
            self.create(CLUSTERS, "", name, json!({"metadata": {"labels": labels}}));
        }
        wait_until("the clusters have a status", || {
            (clusters.iter()).all(|(name, _)| self.get(CLUSTERS, "", name)["status"].is_object())
        });
    }

    /// Runs `test`, given the proxy's URL, with the cluster proxy and its Route in `namespace`. For
    /// each cluster it answers 503 in HTML at first; for one named `offline`, always.
    pub fn with_route(&self, lab: &Lab, namespace: &str, test: impl FnOnce(&str)) {
        add_namespace(self.api, namespace);
        route::run(lab, self.api, |host| {
            let route = json!({"spec": {"host": host}});
            self.create(ROUTES, namespace, "cluster-proxy-addon-user", route);
            test(&format!("https://{host}"));
        });
    }

    fn controller(&self) -> MutexGuard<'_, Controller<'a>> {
        self.controller.lock().expect("no thread has panicked")
    }
}

fn named(kind: Kind, name: &str, mut object: Value) -> Value {
    object["apiVersion"] = kind.api_version.into();
    object["kind"] = kind.name.into();
    object["metadata"]["name"] = name.into();
    object
}
