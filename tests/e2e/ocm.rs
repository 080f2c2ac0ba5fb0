//! The modules for an Open Cluster Management hub, against a real API server.

mod accounts;
mod addons;
mod templates;

use serde_json::{Value, json};
use wexec_tests::hub::{self, ACCOUNTS, ADDONS, CLUSTERS, ENGINES, HUBS, Hub, ROUTES, WORKS};
use wexec_tests::kube::{ADMIN_TOKEN, ApiServer, WEAK_TOKEN};
use wexec_tests::{Lab, Outcome, Output, kube_lab};

const INVENTORY: &str = "plugin: stolostron.core.ocm_managedcluster
hub_kubeconfig: hub/kubeconfig
cluster_groups: [{name: edge-clusters, label_selectors: [cloud=Amazon]}]
";

const PLAYBOOK: &str = r#"
- hosts: edge-clusters
  connection: local
  vars: {hub: "{{ hostvars['local-cluster'].kubeconfig }}"}
  tasks:
    - stolostron.core.managedcluster_addon:
        hub_kubeconfig: "{{ hub }}"
        managed_cluster: "{{ cluster_name }}"
        addon_name: "{{ item }}"
        wait: true
      loop: [cluster-proxy, managed-serviceaccount]
    - stolostron.core.cluster_proxy:
        hub_kubeconfig: "{{ hub }}"
        managed_cluster: "{{ cluster_name }}"
        wait: true
      register: proxy
    - stolostron.core.managed_serviceaccount:
        hub_kubeconfig: "{{ hub }}"
        managed_cluster: "{{ cluster_name }}"
        name: deployer
        wait: true
      register: sa
    - stolostron.core.managed_serviceaccount_rbac:
        hub_kubeconfig: "{{ hub }}"
        managed_cluster: "{{ cluster_name }}"
        managed_serviceaccount_name: "{{ sa.name }}"
        rbac_template: rbac.yml
        wait: true
    - kubernetes.core.k8s:
        host: "{{ proxy.cluster_url }}"
        api_key: "{{ sa.token }}"
        validate_certs: false
        definition: {apiVersion: v1, kind: Namespace, metadata: {name: "demo-{{ cluster_name }}"}}
    - debug: {var: sa}
"#;

const RBAC: &str = "
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: maker}
rules: [{apiGroups: [''], resources: [namespaces], verbs: [get, create, patch]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: maker}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: maker}
";

/// How each token that the API server issues begins.
const TOKEN_START: &str = "eyJhbGci";

#[test]
fn a_hub_is_managed() {
    let lab = kube_lab!();
    let api = ApiServer::start(&lab, "hub");
    lab.write("rbac.yml", RBAC);
    a_plain_cluster_is_an_unsupported_hub(&lab);
    hub::run(&api, |hub| {
        let amazon = json!({"cloud": "Amazon"});
        let other = json!({"name": "far"});
        hub.add_clusters(&[
            ("edge1", amazon.clone()),
            ("edge2", amazon),
            ("offline", other),
        ]);
        clusters_are_listed(&lab, hub);
        addons::a_hub_without_the_feature_says_so(&lab);
        let components = json!([{"name": "console", "enabled": true}]);
        let spec = json!({"targetNamespace": "engine", "overrides": {"components": components}});
        hub.create(ENGINES, "", "engine", json!({"spec": spec}));
        hub.create(HUBS, "default", "main", json!({}));
        addons::hub_features_are_switched(&lab, hub);
        check_mode_goes_through_a_new_hub(&lab, hub);
        addons::an_addon_comes_and_goes(&lab, hub);
        addons::the_config_switches_the_others(&lab, hub);
        addons::the_policy_controller_of_a_current_hub_has_two_parts(&lab, hub);
        hub.with_route(&lab, "engine", |proxy| {
            the_playbook_converges_and_shows_no_token(&lab, hub);
            the_url_is_given_only_once_it_serves(&lab, hub, proxy);
        });
        accounts::an_account_is_made_and_limited(&lab, hub);
        accounts::roles_become_the_accounts_own(&lab, hub);
        accounts::a_late_hub_is_named(&lab, hub);
        accounts::the_newer_version_is_preferred(&lab, hub);
        accounts::an_account_is_deleted(&lab, hub);
        addons::later_releases_keep_components_in_the_engine(&lab, hub);
    });
}

/// `task` is a module, and its arguments as `key=value` words.
fn run(lab: &Lab, flags: &str, task: &str) -> Outcome {
    let (module, arguments) = task.split_once(' ').unwrap_or((task, ""));
    let wexec = lab.wexec(&format!("run localhost --json {flags} -m {module}"));
    let wexec = wexec.args(["-a", arguments]);
    let output = wexec.env("K8S_AUTH_KUBECONFIG", "hub/kubeconfig").run();
    output.result("localhost")
}

#[track_caller]
fn ends(lab: &Lab, status: &str, task: &str) -> Outcome {
    let outcome = run(lab, "", task);
    outcome.assert_status(status);
    outcome
}

#[track_caller]
fn fails(lab: &Lab, task: &str, words: &str) -> Outcome {
    let outcome = ends(lab, "failed", task);
    assert!(!outcome.assert_says(words).msg().contains('\n'));
    outcome
}

/// Check mode reports the change and leaves what `look` sees; a real run makes it, and only once.
#[track_caller]
fn changes_once(lab: &Lab, task: &str, look: impl Fn() -> Value) -> Value {
    let before = look();
    run(lab, "--check", task).assert_status("changed");
    assert_eq!(look(), before);
    ends(lab, "changed", task);
    let after = look();
    assert_ne!(after, before);
    ends(lab, "ok", task);
    after
}

fn a_plain_cluster_is_an_unsupported_hub(lab: &Lab) {
    let words =
        "unsupported hub: https://127.0.0.1:16443 has no kind ManagedCluster in cluster.open";
    for task in [
        "managedcluster_info",
        "cluster_proxy managed_cluster=a",
        "managedcluster_addon managed_cluster=a addon_name=cluster-proxy",
        "managed_serviceaccount managed_cluster=a name=b",
        "managed_serviceaccount_rbac managed_cluster=a managed_serviceaccount_name=b rbac_template=rbac.yml",
    ] {
        fails(lab, task, words);
    }
}

fn clusters_are_listed(lab: &Lab, hub: &Hub) {
    let list =
        |words: &str| ends(lab, "ok", &format!("managedcluster_info {words}"))["results"].clone();
    let condition = json!({"type": "HubAcceptedManagedCluster", "status": "True", "reason": "Done", "message": "it is done"});
    let edge1 = json!({"name": "edge1", "labels": {"cloud": "Amazon"}, "version": "v1.34.3",
        "cluster_claims": {"id.k8s.io": "edge1"}, "conditions": [condition]});
    assert_eq!(list("cluster=edge1"), json!([edge1]));
    assert_eq!(list("cluster=far")[0]["name"], "offline");
    assert_eq!(list("cluster=none"), json!([]));
    fails(lab, "managedcluster_info cluster=a,b", "cannot be the name");

    let login = format!("host={} ca_cert=hub/ca.crt api_key=", hub.api.url);
    let all = hub.stalled(|| {
        hub.create(CLUSTERS, "", "new", json!({}));
        list(&format!("{login}{ADMIN_TOKEN}"))
    });
    let new = json!({"name": "new", "labels": {}, "version": null, "cluster_claims": {}, "conditions": []});
    assert_eq!((&all[2], &all[3]["name"]), (&new, &json!("offline")));
    fails(
        lab,
        &format!("managedcluster_info {login}{WEAK_TOKEN}"),
        r#"User "eve" cannot list"#,
    );
    fails(
        lab,
        "managedcluster_info api_key=stale-1f0e",
        "wrong or has expired",
    );
}

fn check_mode_goes_through_a_new_hub(lab: &Lab, hub: &Hub) {
    for (task, status) in [
        ("cluster_proxy", "skipped"),
        ("managed_serviceaccount name=a", "changed"),
        (
            "managed_serviceaccount_rbac managed_serviceaccount_name=a rbac_template=rbac.yml",
            "changed",
        ),
    ] {
        let task = format!("{task} managed_cluster=edge1");
        run(lab, "--check", &task).assert_status(status);
        fails(lab, &task, "; enable it with managedcluster_addon");
    }
    assert!(hub.get(ACCOUNTS, "edge1", "a").is_null());
}

fn the_playbook_converges_and_shows_no_token(lab: &Lab, hub: &Hub) {
    lab.write("clusters.yml", INVENTORY);
    lab.write("site.yml", PLAYBOOK);
    let play = |flags: &str, changed: u8| {
        let output = lab
            .wexec(&format!("play -i clusters.yml site.yml {flags}"))
            .run();
        let recap = format!(": ok=7    changed={changed} ");
        assert_eq!(
            output.assert_code(0).stdout.matches(&recap).count(),
            2,
            "{output}"
        );
        assert_no_token(&output);
    };
    let versions = || {
        let objects = [
            (ADDONS, "cluster-proxy"),
            (ACCOUNTS, "deployer"),
            (WORKS, "deployer"),
        ];
        objects
            .map(|(kind, name)| hub.get(kind, "edge2", name)["metadata"]["resourceVersion"].clone())
    };
    play("-vvvv --diff", 4);
    let made = hub.api.get("/api/v1/namespaces/demo-edge2");
    assert!(made.is_some());
    let before = versions();
    play("", 0);
    play("--check", 0);
    assert_no_token(
        lab.wexec("play -i clusters.yml site.yml --json")
            .run()
            .assert_code(0),
    );
    assert_eq!(versions(), before);
}

#[track_caller]
fn assert_no_token(output: &Output) {
    let shown = output.to_string();
    assert!(shown.contains(r#""token""#), "{shown}");
    assert!(
        !shown.contains(TOKEN_START) && !shown.contains(ADMIN_TOKEN),
        "{shown}"
    );
}

fn the_url_is_given_only_once_it_serves(lab: &Lab, hub: &Hub, proxy: &str) {
    let task = "cluster_proxy managed_cluster=offline";
    ends(
        lab,
        "changed",
        "managedcluster_addon managed_cluster=offline addon_name=cluster-proxy wait=true",
    );
    let url = format!("{proxy}/offline");
    let late = fails(
        lab,
        &format!("{task} timeout=1"),
        &format!("Route cluster-proxy-addon-user to serve {url};"),
    );
    late.assert_says("503, not in JSON: Application is not available");
    assert!(late["cluster_url"].is_null());

    let route = ROUTES.path("engine", "cluster-proxy-addon-user");
    hub.api.send("DELETE", &route, &Value::Null);
    let at_once = format!("{task} wait=false");
    fails(
        lab,
        &at_once,
        "Route engine/cluster-proxy-addon-user or Route default/",
    );
    let spec = json!({"spec": {"host": proxy.replace("https://", "")}});
    hub.create(ROUTES, "default", "cluster-proxy-addon-user", spec);
    assert_eq!(ends(lab, "ok", &at_once)["cluster_url"], url);
    fails(
        lab,
        "cluster_proxy managed_cluster=edge9",
        "has no ManagedCluster edge9",
    );
}
