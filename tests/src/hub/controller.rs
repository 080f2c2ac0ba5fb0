//! What the hub's controllers and the clusters' agents do, and always a little late.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use super::{
    ACCOUNTS, ADDON_CONFIGS, ADDONS, AGENT_NAMESPACE, CLUSTERS, ENGINES, HUB_ADDONS, HUBS,
};
use super::{Kind, WORKS, add_namespace, allows, named};
use crate::kube::ApiServer;
use crate::wait_until;

const DELAY: Duration = Duration::from_millis(250);

/// Does the work that an object asks for, and returns its status.
type Reaction = fn(&ApiServer, &Value) -> Value;

const REACTIONS: [(Kind, Reaction); 7] = [
    (CLUSTERS, accept_cluster),
    (ADDONS, |_, addon| conditions(addon, &["Available"])),
    (ACCOUNTS, issue_token),
    (WORKS, apply_manifests),
    (ADDON_CONFIGS, switch_addons),
    (HUBS, offer_addons),
    (ENGINES, offer_addons),
];

pub struct Controller<'a> {
    api: &'a ApiServer<'a>,
    /// For each generation of each object, when it was first seen; `None` once it is answered.
    seen: HashMap<String, Option<Instant>>,
}

impl<'a> Controller<'a> {
    pub fn new(api: &'a ApiServer<'a>) -> Controller<'a> {
        let seen = HashMap::new();
        Controller { api, seen }
    }

    pub fn step(&mut self) {
        for (kind, react) in REACTIONS {
            let (_, list) = self.api.request("GET", &kind.all(""), &Value::Null);
            for object in items(&list["items"]) {
                let metadata = &object["metadata"];
                let key = format!("{} {}", metadata["uid"], metadata["generation"]);
                let since = self.seen.entry(key).or_insert(Some(Instant::now()));
                if since.take_if(|since| since.elapsed() > DELAY).is_some() {
                    let status = json!({"status": react(self.api, object)});
                    let (namespace, name) = place(object);
                    // It may have been deleted since.
                    (self.api).request("PATCH", &(kind.path(namespace, name) + "/status"), &status);
                }
            }
        }
    }
}

fn accept_cluster(api: &ApiServer, cluster: &Value) -> Value {
    let (_, name) = place(cluster);
    add_namespace(api, name);
    // Whoever plays the cluster's agent may have added conditions already.
    let mut status = if cluster["status"].is_null() {
        conditions(cluster, &["HubAcceptedManagedCluster"])
    } else {
        json!({})
    };
    status["version"] = json!({"kubernetes": "v1.34.3"});
    status["clusterClaims"] = json!([{"name": "id.k8s.io", "value": name}]);
    status
}

/// The Secret is not named like the account, so a client has to read the status.
fn issue_token(api: &ApiServer, account: &Value) -> Value {
    let (cluster, name) = place(account);
    let accounts = format!("/api/v1/namespaces/{AGENT_NAMESPACE}/serviceaccounts");
    api.request("POST", &accounts, &json!({"metadata": {"name": name}}));
    let issued = api.send(
        "POST",
        &format!("{accounts}/{name}/token"),
        &json!({"spec": {}}),
    );
    let token = BASE64_STANDARD.encode(text(&issued["status"]["token"]));
    let secret = json!({"metadata": {"name": format!("{name}-token")}, "data": {"token": token}});
    api.request(
        "POST",
        &format!("/api/v1/namespaces/{cluster}/secrets"),
        &secret,
    );
    let mut status = conditions(account, &["SecretCreated", "TokenReported"]);
    status["tokenSecretRef"] = secret["metadata"].clone();
    status
}

fn apply_manifests(api: &ApiServer, work: &Value) -> Value {
    for manifest in items(&work["spec"]["workload"]["manifests"]) {
        let (namespace, name) = place(manifest);
        let mut path = format!("/apis/{}", text(&manifest["apiVersion"]));
        if !namespace.is_empty() {
            path += &format!("/namespaces/{namespace}");
        }
        path += &format!("/{}s/{name}", text(&manifest["kind"]).to_lowercase());
        // Roles and bindings can be created this way too.
        api.send("PUT", &path, manifest);
    }
    await_authorizer(api, &work["metadata"]);
    conditions(work, &["Applied", "Available"])
}

/// The authorizer learns of cluster roles and their bindings late, but in order. So once a new
/// pair is in force, so are all before it.
fn await_authorizer(api: &ApiServer, metadata: &Value) {
    let name = format!("{}-{}", text(&metadata["uid"]), metadata["generation"]);
    let role = json!({"metadata": {"name": name}, "rules": [{"nonResourceURLs": ["/mark"], "verbs": ["get"]}]});
    let binding = json!({"metadata": {"name": name}, "roleRef": {"kind": "ClusterRole", "name": name},
        "subjects": [{"kind": "User", "name": name}]});
    for (plural, object) in [("clusterroles", role), ("clusterrolebindings", binding)] {
        api.send(
            "POST",
            &format!("/apis/rbac.authorization.k8s.io/v1/{plural}"),
            &object,
        );
    }
    let review = json!({"user": name, "nonResourceAttributes": {"path": "/mark", "verb": "get"}});
    wait_until("a binding is in force", || allows(api, &review));
}

fn switch_addons(api: &ApiServer, config: &Value) -> Value {
    let (cluster, _) = place(config);
    for (key, name) in [
        ("applicationManager", "application-manager"),
        ("certPolicyController", "cert-policy-controller"),
        ("iamPolicyController", "iam-policy-controller"),
        ("policyController", "policy-controller"),
        ("searchCollector", "search-collector"),
    ] {
        switch(api, ADDONS, (cluster, name), &config["spec"][key]);
    }
    json!({})
}

fn offer_addons(api: &ApiServer, installation: &Value) -> Value {
    for component in items(&installation["spec"]["overrides"]["components"]) {
        let name = match text(&component["name"]) {
            "cluster-proxy-addon" => "cluster-proxy",
            "managedserviceaccount" | "managedserviceaccount-preview" => "managed-serviceaccount",
            _ => continue,
        };
        switch(api, HUB_ADDONS, ("", name), component);
    }
    json!({})
}

fn switch(api: &ApiServer, kind: Kind, (namespace, name): (&str, &str), setting: &Value) {
    if setting["enabled"] == true {
        api.request("POST", &kind.all(namespace), &named(kind, name, json!({})))
    } else {
        api.request("DELETE", &kind.path(namespace, name), &Value::Null)
    };
}

fn conditions(object: &Value, types: &[&str]) -> Value {
    let generation = &object["metadata"]["generation"];
    let condition = |kind| {
        json!({"type": kind, "status": "True", "reason": "Done", "message": "it is done",
            "observedGeneration": generation})
    };
    json!({"conditions": Value::from_iter(types.iter().map(condition))})
}

fn place(object: &Value) -> (&str, &str) {
    let metadata = &object["metadata"];
    (text(&metadata["namespace"]), text(&metadata["name"]))
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
