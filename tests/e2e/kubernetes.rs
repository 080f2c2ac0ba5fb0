//! `k8s` and `k8s_info` against a real API server. Starting one is dear, so all steps share it.

mod logins;
mod objects;
mod waits;

use serde_json::{Value, json};
use wexec_tests::kube::ApiServer;
use wexec_tests::{Lab, Outcome, Program, kube_lab};

const MAPS: &str = "/api/v1/namespaces/default/configmaps";

#[test]
fn k8s_works_against_a_real_api_server() {
    let lab = kube_lab!();
    let api = ApiServer::start(&lab, "one");
    let cluster = Cluster { lab: &lab, api };
    logins::parameters_and_variables_log_in(&cluster);
    logins::kubeconfigs_log_in(&cluster);
    logins::credential_plugins_log_in(&cluster);
    logins::each_failure_is_one_line(&cluster);
    logins::a_role_brings_its_objects_and_a_vaulted_kubeconfig(&cluster);
    logins::no_credential_shows(&cluster);
    objects::an_object_is_created_patched_and_deleted(&cluster);
    objects::a_change_in_hidden_fields_alone_is_not_reported(&cluster);
    objects::check_mode_stores_nothing(&cluster);
    objects::definitions_come_in_every_form(&cluster);
    objects::bad_definitions_change_nothing(&cluster);
    objects::lists_are_merged_or_replaced(&cluster);
    objects::apply_removes_only_its_own_fields(&cluster);
    objects::selectors_choose_objects(&cluster);
    objects::a_long_list_is_read_in_pages(&cluster);
    objects::a_secret_is_usable_but_never_shown(&cluster);
    waits::a_kind_is_defined_and_used_in_one_task(&cluster);
    objects::a_version_alone_finds_the_kind_in_any_group(&cluster);
    waits::an_outage_does_not_end_a_wait(&cluster);
    waits::a_late_status_is_awaited(&cluster);
    waits::a_rollout_is_awaited(&cluster);
    waits::a_deletion_is_awaited(&cluster);
    the_job_that_runs_slices_is_accepted(&cluster);
}

fn the_job_that_runs_slices_is_accepted(cluster: &Cluster) {
    let jobs = "/apis/batch/v1/namespaces/default/jobs?fieldValidation=Strict";
    let spec = &cluster.api.send("POST", jobs, &crate::slices::job())["spec"];
    assert_eq!(spec["completionMode"], "Indexed");
    assert_eq!(spec["backoffLimitPerIndex"], 0);
    let template = &spec["template"];
    assert_eq!(template["metadata"]["labels"]["job-name"], "site");
    assert_eq!(
        template["spec"]["volumes"][0]["secret"]["defaultMode"],
        0o400
    );
}

struct Cluster<'a> {
    lab: &'a Lab,
    api: ApiServer<'a>,
}

impl Cluster<'_> {
    /// With no login but what `arguments` give.
    fn bare(&self, module: &str, arguments: &Value) -> Program<'_> {
        let run = self.lab.wexec("run localhost --json");
        run.args(["-m", module, "-a", &arguments.to_string()])
    }

    fn task(&self, module: &str, arguments: &Value) -> Program<'_> {
        (self.bare(module, arguments)).env("K8S_AUTH_KUBECONFIG", &self.api.kubeconfig)
    }

    #[track_caller]
    fn k8s(&self, arguments: &Value) -> Outcome {
        outcome(self.task("k8s", arguments))
    }

    #[track_caller]
    fn check(&self, arguments: &Value) -> Outcome {
        outcome(self.task("k8s", arguments).args(["--check", "--diff"]))
    }

    #[track_caller]
    fn info(&self, arguments: &Value) -> Outcome {
        outcome(self.task("k8s_info", arguments))
    }

    /// The task changes something, and then no more. Returns the first outcome.
    #[track_caller]
    fn converge(&self, arguments: &Value) -> Outcome {
        let first = self.k8s(arguments);
        first.assert_status("changed");
        self.k8s(arguments).assert_status("ok");
        first
    }

    fn map(&self, name: &str) -> Option<Value> {
        self.api.get(&format!("{MAPS}/{name}"))
    }
}

#[track_caller]
fn outcome(program: Program) -> Outcome {
    program.run().result("localhost")
}

#[track_caller]
fn assert_fails(outcome: &Outcome, words: &str) {
    outcome.assert_status("failed").assert_says(words);
    assert!(!outcome.msg().contains(['\n', '<']), "{}", outcome.msg());
}

fn with(mut arguments: Value, more: Value) -> Value {
    for (key, value) in more.as_object().unwrap() {
        arguments[key] = value.clone();
    }
    arguments
}

fn config_map(name: &str, data: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "data": data,
        "metadata": {"name": name, "namespace": "default"}})
}

fn deployment(name: &str, containers: Value) -> Value {
    let labels = json!({"app": name});
    json!({"apiVersion": "apps/v1", "kind": "Deployment",
        "metadata": {"name": name, "namespace": "default"},
        "spec": {"selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": {"containers": containers}}}})
}

fn names(objects: &Value) -> Vec<&str> {
    let objects = objects.as_array().unwrap().iter();
    Vec::from_iter(objects.map(|object| object["metadata"]["name"].as_str().unwrap()))
}
