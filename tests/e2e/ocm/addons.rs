//! `cluster_management_addon` and `managedcluster_addon`.

use serde_json::json;
use wexec_tests::Lab;
use wexec_tests::hub::{ADDON_CONFIGS, ADDONS, AGENT_NAMESPACE, ENGINES, HUB_ADDONS, HUBS, Hub};

use super::{changes_once, ends, fails};

const ON_HUB: &str = "cluster_management_addon addon_name";
const ON_CLUSTER: &str = "managedcluster_addon managed_cluster=offline addon_name";

pub fn a_hub_without_the_feature_says_so(lab: &Lab) {
    for (task, words) in [
        (format!("{ON_HUB}=cluster-proxy"), "has no MultiClusterHub"),
        (
            format!("{ON_HUB}=managed-serviceaccount"),
            "has no MultiClusterEngine",
        ),
        (
            format!("{ON_CLUSTER}=cluster-proxy"),
            "no ClusterManagementAddOn cluster-proxy",
        ),
        (
            format!("{ON_CLUSTER}=search-collector"),
            "the component search",
        ),
    ] {
        fails(lab, &task, words);
    }
}

pub fn hub_features_are_switched(lab: &Lab, hub: &Hub) {
    let components = || {
        let owners = [
            hub.get(HUBS, "default", "main"),
            hub.get(ENGINES, "", "engine"),
        ];
        json!(owners.map(|owner| owner["spec"]["overrides"]["components"].clone()))
    };
    let on = |name: &str| json!({"name": name, "enabled": true});
    let accounts = on("managedserviceaccount-preview");
    assert_eq!(
        changes_once(
            lab,
            &format!("{ON_HUB}=managed-serviceaccount wait=true"),
            components
        ),
        json!([[accounts], [on("console"), accounts]])
    );
    assert!(
        hub.get(HUB_ADDONS, "", "managed-serviceaccount")
            .is_object()
    );

    let proxy = format!("{ON_HUB}=cluster-proxy wait=true");
    let words = "waiting for ClusterManagementAddOn cluster-proxy to exist";
    let late = hub.stalled(|| fails(lab, &format!("{proxy} timeout=1"), words));
    assert_eq!(late["changed"], true);
    ends(lab, "ok", &format!("{proxy} timeout=-1"));

    let search = format!("{ON_HUB}=search-collector");
    ends(lab, "ok", &format!("{search} state=absent"));
    // Several hosts write at once, and all but one find it done.
    let all = lab.wexec("run all -i a,b,c,d -c local --json -m cluster_management_addon");
    let all = all.args([
        "-a",
        "hub_kubeconfig=hub/kubeconfig addon_name=search-collector",
    ]);
    let results = all.run().assert_code(0).results();
    assert_eq!(
        results.iter().filter(|it| it.status == "changed").count(),
        1
    );
    assert_eq!(
        components()[0],
        json!([accounts, on("cluster-proxy-addon"), on("search")])
    );
}

pub fn later_releases_keep_components_in_the_engine(lab: &Lab, hub: &Hub) {
    let listing = |components| json!({"spec": {"overrides": {"components": components}}});
    let both = |enabled| {
        let entry = |name| json!({"name": name, "enabled": enabled, "configOverrides": {"a": 1}});
        listing(json!(
            ["cluster-proxy-addon", "managedserviceaccount"].map(entry)
        ))
    };
    let none = listing(json!([]));
    hub.api.send("PATCH", &HUBS.path("default", "main"), &none);
    hub.api
        .send("PATCH", &ENGINES.path("", "engine"), &both(true));
    for name in ["cluster-proxy", "managed-serviceaccount"] {
        ends(lab, "changed", &format!("{ON_HUB}={name} state=absent"));
    }
    let engine = hub.get(ENGINES, "", "engine");
    assert_eq!(
        engine["spec"]["overrides"],
        both(false)["spec"]["overrides"]
    );
    assert_eq!(hub.get(HUBS, "default", "main")["spec"], none["spec"]);
}

pub fn an_addon_comes_and_goes(lab: &Lab, hub: &Hub) {
    let task = format!("{ON_CLUSTER}=cluster-proxy");
    let spec = || hub.get(ADDONS, "offline", "cluster-proxy")["spec"].clone();
    hub.stalled(|| {
        assert_eq!(
            changes_once(lab, &task, spec),
            json!({"installNamespace": AGENT_NAMESPACE})
        );
        let awaited = "ManagedClusterAddOn offline/cluster-proxy to have the condition Available";
        let words = format!("waiting for {awaited}; last seen: no status");
        fails(lab, &format!("{task} wait=true timeout=1"), &words);
        fails(
            lab,
            "cluster_proxy managed_cluster=offline wait=false",
            awaited,
        );
    });

    let path = ADDONS.path("offline", "cluster-proxy");
    let hold = |finalizers| {
        hub.api.send(
            "PATCH",
            &path,
            &json!({"metadata": {"finalizers": finalizers}}),
        )
    };
    hold(json!(["test.example/hold"]));
    let remove = format!("{task} state=absent");
    let late = fails(
        lab,
        &format!("{remove} wait=true timeout=1"),
        "test.example/hold",
    );
    assert_eq!(late["changed"], true);
    ends(lab, "ok", &remove);
    fails(lab, &task, "it is being deleted");
    hold(json!([]));
    assert!(spec().is_null());
}

pub fn the_config_switches_the_others(lab: &Lab, hub: &Hub) {
    let search = format!("{ON_CLUSTER}=search-collector wait=true");
    fails(
        lab,
        &search,
        "no KlusterletAddonConfig in the namespace offline",
    );
    hub.create(
        ADDON_CONFIGS,
        "offline",
        "any",
        json!({"spec": {"clusterName": "offline"}}),
    );
    let available = || {
        hub.get(ADDONS, "offline", "search-collector")["status"]["conditions"][0]["status"].clone()
    };
    assert_eq!(changes_once(lab, &search, available), "True");
    assert!(changes_once(lab, &format!("{search} state=absent"), available).is_null());

    for name in [
        "application-manager",
        "cert-policy-controller",
        "iam-policy-controller",
        "policy-controller",
    ] {
        hub.create(HUB_ADDONS, "", name, json!({}));
        ends(lab, "changed", &format!("{ON_CLUSTER}={name}"));
    }
    let on = json!({"enabled": true});
    assert_eq!(
        hub.get(ADDON_CONFIGS, "offline", "any")["spec"],
        json!({"clusterName": "offline", "searchCollector": {"enabled": false}, "applicationManager": on,
            "certPolicyController": on, "iamPolicyController": on, "policyController": on})
    );
}

pub fn the_policy_controller_of_a_current_hub_has_two_parts(lab: &Lab, hub: &Hub) {
    let task = format!("{ON_CLUSTER}=policy-controller");
    ends(lab, "changed", &format!("{task} state=absent wait=true"));
    let old = HUB_ADDONS.path("", "policy-controller");
    hub.api.send("DELETE", &old, &json!({}));
    fails(lab, &task, "the hub does not offer policy-controller");

    let parts = ["config-policy-controller", "governance-policy-framework"];
    for part in parts {
        hub.create(HUB_ADDONS, "", part, json!({}));
    }
    let waiting = format!("{task} wait=true timeout=1");
    hub.stalled(|| {
        ends(lab, "changed", &task);
        for part in parts {
            fails(
                lab,
                &waiting,
                &format!("offline/{part} to have the condition"),
            );
            hub.create(ADDONS, "offline", part, json!({}));
            let status = json!({"conditions": [{"type": "Available", "status": "True"}]});
            hub.api.set_status(&ADDONS.path("offline", part), status);
        }
        ends(lab, "ok", &waiting);
        for part in parts {
            let words = format!("offline/{part} to be deleted");
            fails(lab, &format!("{waiting} state=absent"), &words);
            hub.api
                .send("DELETE", &ADDONS.path("offline", part), &json!({}));
        }
    });
    let gone = "managedcluster_addon managed_cluster=gone addon_name=cluster-proxy";
    ends(lab, "ok", &format!("{gone} state=absent"));
    fails(lab, gone, "has no ManagedCluster gone");
}
