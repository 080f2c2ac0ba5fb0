//! Mistakes that are found before the hub is asked.

use serde_json::json;
use wexec_tests::lab;

use super::{RBAC, fails};

const TASK: &str = "managed_serviceaccount_rbac managed_cluster=a managed_serviceaccount_name=b rbac_template=t.yml";

#[test]
fn a_bad_template_is_refused_in_one_line() {
    let lab = lab!();
    fails(&lab, TASK, "rbac_template t.yml: there is no such file");
    let elsewhere = "{kind: Role, metadata: {name: r, namespace: a}}\n---\n\
        {kind: RoleBinding, metadata: {name: r, namespace: b}, roleRef: {kind: Role, name: r}}";
    for (template, words) in [
        ("# nothing\n", "it has no usable Role"),
        ("kind: [", "rbac_template t.yml: "),
        (elsewhere, "Role a/r is not bound"),
        (
            &format!("{RBAC}---{RBAC}"),
            "ClusterRole maker is defined twice",
        ),
    ] {
        lab.write("t.yml", template);
        fails(&lab, TASK, words);
    }
}

#[test]
fn what_is_left_out_of_a_template_is_named() {
    let lab = lab!();
    let documents = [
        "just text",
        "{apiVersion: iam.example/v1, kind: Role, metadata: {name: a, namespace: b}}",
        "{kind: ClusterRole}",
        "{kind: Role, metadata: {name: a}}",
        "{kind: ClusterRole, metadata: {name: a, namespace: b}}",
        "{kind: ClusterRoleBinding, metadata: {name: a}, roleRef: {name: c}}",
        "{kind: ClusterRoleBinding, metadata: {name: b}, roleRef: {kind: ClusterRole, name: view}, subjects: [{}]}",
        "{kind: ClusterRole, metadata: {name: c}}",
    ];
    lab.write("t.yml", documents.join("\n---\n"));
    let warnings = [
        "a document is left out, since it is neither a role nor a binding",
        "Role b/a is left out, since it is neither a role nor a binding",
        "a ClusterRole is left out, since it has no name",
        "Role a is left out, since it has no namespace",
        "ClusterRole b/a is left out, since its kind takes no namespace",
        "ClusterRoleBinding a is left out, since its roleRef lacks a name, or a kind that it can bind",
        "the account replaces the subjects of ClusterRoleBinding b",
    ];
    assert_eq!(
        fails(&lab, TASK, "ClusterRole c is not bound")["warnings"],
        json!(warnings.map(|warning| format!("rbac_template t.yml: {warning}")))
    );
}

#[test]
fn an_account_has_one_name() {
    let lab = lab!();
    for words in ["", "name=a generate_name=b", "generate_name=b state=absent"] {
        let arguments = format!("managed_cluster=a {words}");
        let wexec = lab.wexec("run localhost -m managed_serviceaccount -a");
        let output = wexec.arg(arguments).run();
        assert_ne!(output.assert_says("name").code(), Some(0));
        assert!(!output.to_string().contains("kubeconfig"), "{output}");
    }
}
