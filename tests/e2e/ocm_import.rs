//! Importing a cluster into a hub, and listing a hub's clusters, on two real API servers. The test
//! plays the hub's controller, and acts only once a module says that it is waiting.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};
use wexec_tests::hub::{ADDON_CONFIGS, CLUSTERS};
use wexec_tests::kube::{ADMIN_TOKEN, ApiServer, WEAK_TOKEN, definition};
use wexec_tests::{Lab, Outcome, Program, kube_lab, wait_until};

const RECORDS: &str = "/apis/cluster.open-cluster-management.io/v1/managedclusters";
const RECORD: &str = "/apis/cluster.open-cluster-management.io/v1/managedclusters/edge";
const CONFIG: &str =
    "/apis/agent.open-cluster-management.io/v1/namespaces/edge/klusterletaddonconfigs/edge";
const KLUSTERLET: &str = "/apis/operator.open-cluster-management.io/v1/klusterlets/klusterlet";
const IMPORT_SECRET: &str = "/api/v1/namespaces/edge/secrets/edge-import";
const BOOTSTRAP: &str =
    "/api/v1/namespaces/open-cluster-management-agent/secrets/bootstrap-hub-kubeconfig";
/// As agents know the hub. Nothing connects to it.
const PUBLIC_ADDRESS: &str = "https://api.hub.example.test:6443";
const BOOTSTRAP_TOKEN: &str = "bootstrap-5c1e9a";
const AWS_SECRET: &str = "aws-secret-77d0";

#[test]
fn a_cluster_is_imported_listed_and_detached() {
    let lab = kube_lab!();
    let [hub, edge] = ApiServer::start_all(&lab, ["hub", "edge"]);
    let site = Site {
        lab: &lab,
        hub,
        edge,
    };
    site.a_hub_without_the_kinds_is_named();
    site.check_mode_imports_nothing();
    site.an_import_that_times_out_or_is_refused_says_why();
    site.the_next_run_finishes_the_import();
    site.importing_again_changes_only_the_named_addons();
    site.the_inventory_lists_the_clusters();
    site.what_belongs_to_others_is_left_alone();
    site.an_interrupted_detachment_is_finished();
    site.aws_leads_to_an_eks_cluster();
    site.a_hub_may_remove_the_agent_and_its_kind_itself();
    site.what_aws_gets_wrong_is_one_line();
}

struct Site<'a> {
    lab: &'a Lab,
    hub: ApiServer<'a>,
    edge: ApiServer<'a>,
}

impl Site<'_> {
    fn a_hub_without_the_kinds_is_named(&self) {
        self.import(json!({}))
            .assert_status("failed")
            .assert_says("has no kind ManagedCluster");
        self.hub.install(&[CLUSTERS.definition()]);
        let with_addon = self.import(json!({"addons": {"search_collector": true}}));
        with_addon.assert_says("has no kind KlusterletAddonConfig");
        self.check(json!({})).assert_status("changed");
        self.hub.install(&[ADDON_CONFIGS.definition()]);
    }

    fn check_mode_imports_nothing(&self) {
        self.check(json!({"wait": true})).assert_status("changed");
        self.import(json!({"state": "absent"})).assert_status("ok");
        for (arguments, message) in [
            (
                json!({"cluster_name": "Edge_1"}),
                "cannot name a cluster on a hub",
            ),
            (
                json!({"cluster_context": "nowhere"}),
                "cluster_kubeconfig: ",
            ),
            (
                json!({"addons": {"observability_controller": true}}),
                "observability_controller cannot",
            ),
        ] {
            self.import(arguments)
                .assert_status("failed")
                .assert_says(message);
        }
        assert_eq!(self.hub.get(RECORDS).unwrap()["items"], json!([]));
    }

    fn an_import_that_times_out_or_is_refused_says_why(&self) {
        let early = self.import(json!({"timeout": 1}));
        early
            .assert_status("failed")
            .assert_says("waiting for the hub to make the namespace edge");
        let record = self.hub.get(RECORD).unwrap();
        assert_eq!(
            record["spec"],
            json!({"hubAcceptsClient": true, "leaseDurationSeconds": 60})
        );
        assert_eq!(record["metadata"]["labels"]["name"], "edge");

        let mut run = self.importer(json!({})).spawn();
        run.wait_for("waiting for the hub to make the namespace edge");
        self.hub.send(
            "POST",
            "/api/v1/namespaces",
            &json!({"metadata": {"name": "edge"}}),
        );
        run.wait_for("manifests: no such object");
        let secret = json!({"metadata": {"name": "edge-import"}});
        self.hub
            .send("POST", "/api/v1/namespaces/edge/secrets", &secret);
        run.wait_for("no crds.yaml");
        self.offer_manifests("not a name");
        let refused = run.wait().result("localhost");
        refused
            .assert_status("failed")
            .assert_says("cannot apply ServiceAccount")
            .assert_says("is invalid");
        assert_eq!(self.edge.get(KLUSTERLET), None);
        assert_eq!(self.addons(), [false; 5]);
    }

    fn the_next_run_finishes_the_import(&self) {
        self.offer_manifests("klusterlet");
        self.import(json!({"cluster_context": "edge"}))
            .assert_status("changed");
        assert_eq!(
            self.edge.get(KLUSTERLET).unwrap()["spec"]["clusterName"],
            "edge"
        );
        assert_eq!(
            self.edge.get(BOOTSTRAP).unwrap()["data"],
            bootstrap_data(PUBLIC_ADDRESS)
        );
        self.check(json!({})).assert_status("ok");

        let mut run = self.importer(json!({"wait": true, "timeout": 0})).spawn();
        run.wait_for("to have the condition ManagedClusterJoined: no status");
        let conditions = ["ManagedClusterJoined", "ManagedClusterConditionAvailable"]
            .map(|kind| json!({"type": kind, "status": "True"}));
        self.hub
            .set_status(RECORD, json!({"conditions": conditions}));
        let output = run.wait();
        assert_eq!(
            output.result("localhost").assert_status("ok")["cluster_name"],
            "edge"
        );
        for secret in [ADMIN_TOKEN, BOOTSTRAP_TOKEN] {
            assert!(!output.to_string().contains(secret), "{output}");
        }
    }

    fn importing_again_changes_only_the_named_addons(&self) {
        let addons = json!({"addons": {
            "application_manager": true, "cert_policy_controller": true, "iam_policy_controller": false,
            "policy_controller": true, "search_collector": true, "observability_controller": false,
        }});
        self.check(addons.clone()).assert_status("changed");
        assert_eq!(self.addons(), [false; 5]);
        self.import(addons.clone()).assert_status("changed");
        self.import(addons).assert_status("ok");
        self.import(json!({"wait": true})).assert_status("ok");
        assert_eq!(self.addons(), [true, true, false, true, true]);
    }

    fn the_inventory_lists_the_clusters(&self) {
        for (name, cloud) in [("east", "Amazon"), ("west", "Azure")] {
            self.hub.send(
                "POST",
                RECORDS,
                &json!({
                    "apiVersion": "cluster.open-cluster-management.io/v1", "kind": "ManagedCluster",
                    "metadata": {"name": name, "labels": {"cloud": cloud, "tier": "edge"}},
                }),
            );
        }
        let source = |plugin: &str, groups: &str| {
            let text = format!(
                "plugin: {plugin}\nhub_kubeconfig: hub/kubeconfig\ncluster_groups: {groups}\n"
            );
            self.lab.write("clusters.yml", text);
        };
        let list = || self.lab.wexec("inventory -i clusters.yml --list").run();
        let groups =
            "[{name: edge-clusters, label_selectors: [cloud=Amazon, tier=edge]}, {name: every}]";
        source("stolostron.core.ocm_managedcluster", groups);
        let listed: Value = list().assert_code(0).stdout.parse().unwrap();
        assert_eq!(listed["hub"]["hosts"], json!(["local-cluster"]));
        assert_eq!(listed["edge-clusters"]["hosts"], json!(["east"]));
        assert_eq!(listed["every"]["hosts"], json!(["east", "edge", "west"]));

        source("ocmplus.cm.ocm_managedcluster", groups);
        let task =
            r#"debug: {msg: "{{ cluster_name }} by {{ hostvars['local-cluster'].kubeconfig }}"}"#;
        self.lab.write(
            "site.yml",
            format!("- hosts: edge-clusters\n  gather_facts: false\n  tasks:\n  - {task}\n"),
        );
        let played = self.lab.wexec("play -i clusters.yml site.yml").run();
        played.assert_code(0).assert_says("east by hub/kubeconfig");

        source("ocm_managedcluster", &format!("[]\napi_key: {ADMIN_TOKEN}"));
        let echo = format!("run hub -i clusters.yml -m debug -a msg=is-{ADMIN_TOKEN}");
        self.lab
            .wexec(&echo)
            .run()
            .assert_code(0)
            .assert_says("is-********");

        for (groups, message) in [
            ("[{name: hub}]", "cannot be named \"hub\""),
            ("[{name: west}]", "the cluster west has the name of a group"),
            (
                "[{name: a, label_selectors: ['']}]",
                "an empty label selector",
            ),
            (
                &format!("[{{name: a}}]\napi_key: {WEAK_TOKEN}"),
                "answered 403",
            ),
        ] {
            source("ocm_managedcluster", groups);
            list().assert_code(1).assert_says(message);
        }
    }

    fn what_belongs_to_others_is_left_alone(&self) {
        let before = self.hub.get(RECORDS).unwrap()["items"].take();
        let refused = |mut arguments: Value, message: &str| {
            for state in ["present", "absent"] {
                arguments["state"] = state.into();
                self.import(arguments.clone())
                    .assert_status("failed")
                    .assert_says(message);
            }
        };
        refused(json!({"cluster_name": "second"}), "as edge, not as second");
        refused(
            json!({"cluster_kubeconfig": "hub/kubeconfig"}),
            "is another cluster",
        );
        let point_at = |hub| {
            self.edge
                .send("PATCH", BOOTSTRAP, &json!({"data": bootstrap_data(hub)}))
        };
        point_at("https://other.example.test");
        refused(
            json!({}),
            "belongs to another hub, https://other.example.test, as edge",
        );
        point_at(PUBLIC_ADDRESS);
        assert_eq!(self.hub.get(RECORDS).unwrap()["items"], before);
        assert!(self.edge.get(KLUSTERLET).is_some());
    }

    fn an_interrupted_detachment_is_finished(&self) {
        self.check(json!({"state": "absent", "wait": true}))
            .assert_status("changed");
        hold(&self.hub, RECORD, json!(["example.test/clean-up"]));
        hold(&self.edge, KLUSTERLET, json!(["example.test/clean-up"]));
        let held = self.import(json!({"state": "absent", "timeout": 1}));
        held.assert_status("failed")
            .assert_says("ManagedCluster edge to be deleted");
        assert!(self.edge.get(KLUSTERLET).unwrap()["metadata"]["deletionTimestamp"].is_null());
        hold(&self.hub, RECORD, Value::Null);
        for path in [IMPORT_SECRET, CONFIG] {
            self.hub.send("DELETE", path, &Value::Null);
        }

        let mut run = self
            .importer(json!({"state": "absent", "wait": true}))
            .spawn();
        run.wait_for("waiting for Klusterlet klusterlet to be deleted");
        hold(&self.edge, KLUSTERLET, Value::Null);
        run.wait().result("localhost").assert_status("changed");
        assert_eq!(
            (self.hub.get(RECORD), self.edge.get(KLUSTERLET)),
            (None, None)
        );
    }

    fn aws_leads_to_an_eks_cluster(&self) {
        self.hub.send(
            "POST",
            "/api/v1/namespaces/edge/secrets",
            &json!({"metadata": {"name": "edge-import"}}),
        );
        self.offer_manifests("klusterlet");
        self.script_aws(&self.edge);
        let keys = json!({
            "eks_cluster_name": "Edge_1", "cluster_name": "edge", "region": "eu-west-1",
            "aws_access_key": "key-id", "aws_secret_key": AWS_SECRET, "addons": {"policy_controller": true},
        });
        let output = self.eks(keys.clone()).run();
        output.result("localhost").assert_status("changed");
        for secret in [ADMIN_TOKEN, AWS_SECRET] {
            assert!(
                !format!("{}{}", output.stdout, output.stderr).contains(secret),
                "{output}"
            );
        }
        assert!(self.edge.get(KLUSTERLET).is_some());
        assert_eq!(self.addons(), [false, false, false, true, false]);

        for again in [
            merged(keys, json!({"session_token": "given"})),
            json!({"profile": "ops"}),
        ] {
            self.eks(again)
                .run()
                .result("localhost")
                .assert_status("ok");
        }
        let asked = |name: &str, rest: &str| {
            format!(
                "eks describe-cluster --name={name} --output=json {rest}\neks get-token --cluster-name={name} --output=json {rest}\n"
            )
        };
        let expected = [
            asked(
                "Edge_1",
                &format!("--region=eu-west-1 | key-id:{AWS_SECRET}:"),
            ),
            asked(
                "Edge_1",
                &format!("--region=eu-west-1 | key-id:{AWS_SECRET}:given"),
            ),
            asked("edge", "--profile=ops | inherited-id::inherited-session"),
        ];
        assert_eq!(self.lab.read("aws.log"), expected.concat());
    }

    fn a_hub_may_remove_the_agent_and_its_kind_itself(&self) {
        hold(&self.hub, RECORD, json!(["example.test/clean-up"]));
        let mut run = self.eks(json!({"state": "absent", "wait": true})).spawn();
        run.wait_for("ManagedCluster edge to be deleted");
        let kind = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/klusterlets.operator.open-cluster-management.io";
        self.edge.send("DELETE", kind, &Value::Null);
        wait_until("the kind is gone", || {
            self.edge.request("GET", KLUSTERLET, &Value::Null) == (404, Value::Null)
        });
        hold(&self.hub, RECORD, Value::Null);
        run.wait().result("localhost").assert_status("changed");
    }

    fn what_aws_gets_wrong_is_one_line(&self) {
        let fails = |arguments: Value, message: &str| {
            let outcome = self.eks(arguments).run().result("localhost");
            assert!(
                !outcome
                    .assert_status("failed")
                    .assert_says(message)
                    .msg()
                    .contains('\n')
            );
        };
        fails(json!({"eks_cluster_name": "file://x"}), "is no such name");
        fails(
            json!({"aws_access_key": "", "aws_secret_key": ""}),
            "is empty",
        );
        self.script_aws(&self.hub);
        fails(json!({}), "certificate");
        self.lab.write(
            "describe-cluster.json",
            r#"{"cluster": {"status": "CREATING"}}"#,
        );
        fails(json!({}), "its status is CREATING");
        self.lab.sh("rm describe-cluster.json");
        fails(
            json!({}),
            "aws eks describe-cluster failed with status 1: cat: ",
        );
        self.lab.sh("rm /usr/local/bin/aws");
    }

    /// An `aws` that leads to the edge cluster, and names the authority of `certified`.
    fn script_aws(&self, certified: &ApiServer) {
        let authority =
            BASE64_STANDARD.encode(self.lab.read(format!("{}/ca.crt", certified.folder)));
        let cluster =
            json!({"endpoint": self.edge.url, "certificateAuthority": {"data": authority}});
        self.lab.write(
            "describe-cluster.json",
            json!({"cluster": cluster}).to_string(),
        );
        self.lab.write(
            "get-token.json",
            json!({"status": {"token": ADMIN_TOKEN}}).to_string(),
        );
        self.lab.write(
            "/usr/local/bin/aws",
            r#"#!/bin/sh
            cd /srv/work
            echo "$* | $AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY:$AWS_SESSION_TOKEN" >> aws.log
            cat "$2.json""#,
        );
        self.lab
            .sh("chmod +x /usr/local/bin/aws; [ $(command -v aws) = /usr/local/bin/aws ]");
    }

    /// As on a real hub, the Klusterlet comes before some of what it needs.
    fn offer_manifests(&self, account: &str) {
        let (api, namespace) = (
            "operator.open-cluster-management.io/v1",
            "open-cluster-management-agent",
        );
        let kinds = definition(api, "Klusterlet", "klusterlets", false);
        let objects = format!(
            "---\napiVersion: v1\nkind: Namespace\nmetadata:\n  name: {namespace}\n\
             ---\napiVersion: {api}\nkind: Klusterlet\nmetadata: {{name: klusterlet}}\nspec: {{clusterName: edge}}\n\
             ---\napiVersion: v1\nkind: ServiceAccount\nmetadata: {{name: {account}, namespace: {namespace}}}\n\
             ---\napiVersion: v1\nkind: Secret\n\
             metadata: {{name: bootstrap-hub-kubeconfig, namespace: {namespace}}}\ndata: {}\n",
            bootstrap_data(PUBLIC_ADDRESS)
        );
        let files = json!({"crds.yaml": format!("\n---\n{kinds}"), "import.yaml": objects});
        self.hub
            .send("PATCH", IMPORT_SECRET, &json!({"stringData": files}));
    }

    fn addons(&self) -> [bool; 5] {
        let spec = self.hub.get(CONFIG).unwrap()["spec"].take();
        [
            "applicationManager",
            "certPolicyController",
            "iamPolicyController",
            "policyController",
            "searchCollector",
        ]
        .map(|name| spec[name]["enabled"].as_bool().unwrap())
    }

    fn module(&self, name: &str, arguments: Value) -> Program<'_> {
        let arguments = merged(
            json!({"hub_kubeconfig": "hub/kubeconfig", "timeout": 150}),
            arguments,
        );
        let run = self.lab.wexec("run localhost --json -vv");
        run.args(["-m", name, "-a", &arguments.to_string()])
    }

    fn importer(&self, more: Value) -> Program<'_> {
        let usual = json!({"cluster_name": "edge", "cluster_kubeconfig": "edge/kubeconfig"});
        self.module("import_cluster", merged(usual, more))
    }

    fn import(&self, more: Value) -> Outcome {
        self.importer(more).run().result("localhost")
    }

    /// In check mode, which must leave both sides as they are.
    fn check(&self, more: Value) -> Outcome {
        let both = || (self.hub.get(RECORD), self.edge.get(KLUSTERLET));
        let before = both();
        let outcome = self.importer(more).arg("--check").run().result("localhost");
        assert_eq!(both(), before);
        outcome
    }

    fn eks(&self, more: Value) -> Program<'_> {
        self.module(
            "ocmplus.cm.import_eks",
            merged(json!({"eks_cluster_name": "edge"}), more),
        )
        .env("AWS_ACCESS_KEY_ID", "inherited-id")
        .env("AWS_SESSION_TOKEN", "inherited-session")
    }
}

fn hold(server: &ApiServer, path: &str, finalizers: Value) {
    server.send(
        "PATCH",
        path,
        &json!({"metadata": {"finalizers": finalizers}}),
    );
}

fn bootstrap_data(hub: &str) -> Value {
    let kubeconfig = format!(
        "clusters:\n- name: hub\n  cluster:\n    server: {hub}\nusers:\n- name: agent\n  user:\n    token: {BOOTSTRAP_TOKEN}\n"
    );
    json!({"kubeconfig": BASE64_STANDARD.encode(kubeconfig)})
}

fn merged(mut usual: Value, mut more: Value) -> Value {
    (usual.as_object_mut().unwrap()).append(more.as_object_mut().unwrap());
    usual
}
