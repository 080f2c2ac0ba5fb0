//! `managed_serviceaccount` and `managed_serviceaccount_rbac`.

use serde_json::{Value, json};
use wexec_tests::hub::{ACCOUNTS, AGENT_NAMESPACE, Hub, WORKS, allows};
use wexec_tests::{Lab, wait_until};

use super::{RBAC, changes_once, ends, fails};

const ACCOUNT: &str = "managed_serviceaccount managed_cluster=edge1";
const ROLES: &str = "managed_serviceaccount_rbac managed_cluster=edge1 managed_serviceaccount_name";

pub fn an_account_is_made_and_limited(lab: &Lab, hub: &Hub) {
    let spec = || hub.get(ACCOUNTS, "edge1", "ci")["spec"].clone();
    let task = format!("{ACCOUNT} name=ci ttl_seconds_after_creation=");
    assert_eq!(
        changes_once(lab, &format!("{task}0"), spec),
        json!({"rotation": {}})
    );
    assert_eq!(
        changes_once(lab, &format!("{task}600"), spec)["ttlSecondsAfterCreation"],
        600
    );
    fails(lab, &format!("{task}-1"), "ttl_seconds_after_creation");

    let made = ends(lab, "changed", &format!("{ACCOUNT} generate_name=job-"));
    let name = made["name"].as_str().unwrap();
    assert!(name.starts_with("job-") && hub.get(ACCOUNTS, "edge1", name).is_object());
    assert_eq!(made["managed_cluster"], "edge1");
    assert!(made["token"].is_string());
}

const READER: &str = "\u{feff}kind: ClusterRole\r
metadata: {name: reader, uid: exported, labels: {team: a}}\r
rules: [{apiGroups: [''], resources: [configmaps], verbs: [list]}]\r
";

const BINDINGS: &str = "
kind: List
items:
- kind: RoleBinding
  metadata: {name: reader, namespace: default}
  roleRef: {kind: ClusterRole, name: reader}
  subjects: [{kind: User, name: eve}]
- {kind: RoleBinding, metadata: {name: view, namespace: edge1}, roleRef: {kind: ClusterRole, name: view}}
- {kind: Role, metadata: {name: view, namespace: default}}
- {kind: RoleBinding, metadata: {name: own, namespace: default}, roleRef: {kind: Role, name: view}}
";

pub fn roles_become_the_accounts_own(lab: &Lab, hub: &Hub) {
    lab.write("roles/a.yml", READER);
    lab.write("roles/b.yml", BINDINGS);
    lab.write("roles/.a.yml.swp", "{");
    lab.write("roles/deeper/c.yml", RBAC);
    let task = format!("{ROLES}=ci rbac_template=roles wait=true");
    let manifests = || hub.get(WORKS, "edge1", "ci")["spec"]["workload"]["manifests"].clone();
    let given = changes_once(lab, &task, manifests);

    let uid = hub.get(ACCOUNTS, "edge1", "ci")["metadata"]["uid"].clone();
    let own = |name| format!("{name}-{}", &uid.as_str().unwrap()[24..]);
    let names = |it: &Value| json!([it["metadata"]["name"], it["roleRef"]["name"]]);
    assert_eq!(
        Value::from_iter(given.as_array().unwrap().iter().map(names)),
        json!([
            [own("reader"), null],
            [own("view"), null],
            [own("own"), own("view")],
            [own("reader"), own("reader")],
            [own("view"), "view"]
        ])
    );
    assert_eq!(
        given[0]["metadata"],
        json!({"name": own("reader"), "labels": {"team": "a"}})
    );
    assert_eq!(
        given[3]["subjects"],
        json!([{"kind": "ServiceAccount", "name": "ci", "namespace": AGENT_NAMESPACE}])
    );
    let owner = &hub.get(WORKS, "edge1", "ci")["metadata"]["ownerReferences"][0];
    assert_eq!((&owner["uid"], &owner["controller"]), (&uid, &json!(true)));
    let may_list = |namespace: &str| {
        let review = json!({"user": format!("system:serviceaccount:{AGENT_NAMESPACE}:ci"),
            "resourceAttributes": {"verb": "list", "resource": "configmaps", "namespace": namespace}});
        allows(hub.api, &review)
    };
    wait_until("the binding is in force", || may_list("default"));
    assert!(!may_list("edge2"));

    fails(
        lab,
        &format!("{ROLES}=nobody rbac_template=roles"),
        "no ManagedServiceAccount edge1/nobody",
    );
}

pub fn a_late_hub_is_named(lab: &Lab, hub: &Hub) {
    hub.stalled(|| {
        let task = format!("{ACCOUNT} name=late");
        let awaited = "ManagedServiceAccount edge1/late to have the condition SecretCreated";
        let late = fails(
            lab,
            &format!("{task} timeout=1"),
            &format!("{awaited}; last seen: no status"),
        );
        assert_eq!(
            (&late["changed"], &late["name"]),
            (&json!(true), &json!("late"))
        );
        let status = json!({"conditions": [{"type": "SecretCreated", "status": "True"}]});
        hub.api.set_status(&ACCOUNTS.path("edge1", "late"), status);
        fails(
            lab,
            &format!("{task} wait=false"),
            "Secret edge1/late to hold a token",
        );

        // It is still available from the roles that it had before.
        let task = format!("{ROLES}=ci rbac_template=rbac.yml wait=true timeout=1");
        fails(
            lab,
            &task,
            "ManifestWork edge1/ci to have the condition Available",
        )
        .assert_says("earlier generation");
    });
    let spec = json!({"workload": {"manifests": []}});
    hub.create(WORKS, "edge1", "late", json!({"spec": spec}));
    fails(
        lab,
        &format!("{ROLES}=late rbac_template=rbac.yml"),
        "does not belong to the account",
    );
    assert_eq!(hub.get(WORKS, "edge1", "late")["spec"], spec);
}

pub fn the_newer_version_is_preferred(lab: &Lab, hub: &Hub) {
    let owner =
        || hub.get(WORKS, "edge1", "ci")["metadata"]["ownerReferences"][0]["apiVersion"].clone();
    let group = "authentication.open-cluster-management.io";
    assert_eq!(owner(), format!("{group}/v1alpha1"));
    let older = ACCOUNTS.definition()["spec"]["versions"][0].clone();
    let mut newer = older.clone();
    (newer["name"], newer["storage"]) = (json!("v1beta1"), json!(false));
    let definition = format!(
        "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/managedserviceaccounts.{group}"
    );
    let version = format!("/apis/{group}/v1beta1");
    hub.stalled(|| {
        hub.api.send(
            "PATCH",
            &definition,
            &json!({"spec": {"versions": [older, newer]}}),
        );
        let account = format!("{version}/namespaces/edge1/managedserviceaccounts/ci");
        wait_until("v1beta1 is served", || {
            [&version, &account]
                .iter()
                .all(|path| hub.api.request("GET", path, &Value::Null).0 == 200)
        });
    });
    ends(lab, "changed", &format!("{ROLES}=ci rbac_template=roles"));
    assert_eq!(owner(), format!("{group}/v1beta1"));
    assert!(ends(lab, "ok", &format!("{ACCOUNT} name=ci"))["token"].is_string());
}

pub fn an_account_is_deleted(lab: &Lab, hub: &Hub) {
    let task = format!("{ACCOUNT} name=ci state=absent wait=true");
    assert!(changes_once(lab, &task, || hub.get(ACCOUNTS, "edge1", "ci")).is_null());
    assert_eq!(
        ends(lab, "ok", &task).result.get("token"),
        Some(&Value::Null)
    );
    fails(
        lab,
        &task.replace("edge1", "edge9"),
        "has no ManagedCluster edge9",
    );
}
