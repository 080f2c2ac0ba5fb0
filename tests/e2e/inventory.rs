//! Inventories, against what Ansible makes of them.

use std::fs;

use serde_json::{Value, json};
use wexec_inventory::Inventory;
use wexec_tests::inventories::{self, Query};
use wexec_tests::{built, lab};
use wexec_vars::Loader;

fn assert_as_recorded(is_match: bool, ask: impl Fn(&Query) -> Value) {
    let record = fs::read(inventories::record_path()).unwrap();
    let record: Value = serde_json::from_slice(&record).unwrap();
    let mut queries = inventories::queries();
    queries.retain(|query| query.is_match == is_match);
    assert!(queries.len() >= 20);
    for query in queries {
        assert_eq!(ask(&query), record[&query.line], "{}", query.line);
    }
}

#[test]
fn listings_and_graphs_equal_ansibles() {
    let lab = lab!();
    assert_as_recorded(false, |query| {
        let wexec = lab.wexec("inventory").args(&query.arguments);
        let output = wexec.current_dir(&query.folder).run();
        query.answer(&output.assert_code(0).stdout)
    });
}

#[test]
fn patterns_match_ansibles_hosts_in_its_order() {
    assert_as_recorded(true, |query| {
        let [_, source, pattern, limit @ ..] = &query.arguments[..] else {
            panic!("{} is not -i SOURCE PATTERN [-l LIMIT]", query.line);
        };
        let folder = query.folder.to_str().unwrap();
        let sources = [format!("{folder}/{source}")];
        let mut inventory = Inventory::load(&sources, &Loader::default()).unwrap();
        let mut selection = inventory.select(pattern).unwrap();
        if let [_, limit] = limit {
            let limit = limit.replace('@', &format!("@{folder}/"));
            inventory.limit(&mut selection, &limit).unwrap();
        }
        let hosts = selection.hosts.iter();
        hosts.map(|host| &**inventory.name(*host)).collect()
    });
}

#[test]
fn a_script_that_goes_wrong_stops_the_run() {
    let lab = lab!();
    for (body, seconds, message) in [
        ("echo no token >&2; exit 3", "60", "no token"),
        ("echo hello", "60", "did not answer --list with JSON"),
        (
            r#"echo '{"g": {"hosts": "h"}}'"#,
            "60",
            "its hosts must be a list",
        ),
        (
            r#"echo '{"g": {"children": ["g"]}}'"#,
            "60",
            "'g' would contain itself",
        ),
        ("exec sleep 600", "1", "did not answer --list within 1 s"),
    ] {
        lab.write("script", format!("#!/bin/sh\n{body}\n"));
        lab.sh("chmod +x script");
        let wexec = lab.wexec("inventory -i script --list");
        let output = wexec.env("WEXEC_INVENTORY_TIMEOUT", seconds).run();
        output.assert_code(1).assert_says(message);
    }
}

#[test]
fn a_mistake_in_a_file_of_variables_names_its_line() {
    let lab = lab!();
    lab.sh("mkdir group_vars; printf 'a: 1\\nb: c: d\\n' > group_vars/all.yml");
    let output = lab.wexec("inventory -i h, --list").run();
    output.assert_code(4).assert_says("group_vars/all.yml:2:");
}

#[test]
fn an_empty_limit_file_allows_no_host() {
    let lab = lab!();
    lab.write("none", "\n");
    let output = lab.wexec("run all -i web1, -l @none -m ping").run();
    output.assert_code(1).assert_says("no host matches both");
}

/// A source whose module writes the file `written` and returns `result`.
fn module_source(lab: &wexec_tests::Lab, result: &Value) {
    lab.sh("mkdir -p site");
    lab.write(
        "site/source.wasm",
        fs::read(built::guest("raw-result")).unwrap(),
    );
    let arguments = format!("path: \"{{{{ 'written' }}}}\"\ntext: !unsafe '{result}'");
    lab.write(
        "site/hosts.yml",
        format!("plugin: ./source.wasm\n{arguments}\n"),
    );
}

#[test]
fn a_module_lists_hosts_as_data_and_changes_nothing() {
    let lab = lab!();
    let hostvars = json!({"web1": {"tag": "{{ 6 * 7 }}", "key": {"__ansible_vault": "x"}}});
    let web = json!({"hosts": ["web1"], "vars": {"port": "{{ 80 }}"}});
    let inventory =
        json!({"web": web, "top": {"children": ["web"]}, "_meta": {"hostvars": hostvars}});
    module_source(
        &lab,
        &json!({"inventory": inventory, "warnings": ["one rack is down"]}),
    );

    let graph = lab.wexec("inventory -i site/hosts.yml --graph top").run();
    assert_eq!(
        graph.assert_code(0).stdout,
        "@top:\n  |--@web:\n  |  |--web1\n"
    );
    graph.assert_says("site/hosts.yml: one rack is down");
    let run = lab.wexec("run top -i site/hosts.yml -m debug --json -a");
    let shown = run.args([r#"{"msg": "{{ [tag, port, key] }}"}"#]).run();
    let expected = json!(["{{ 6 * 7 }}", "{{ 80 }}", {"__ansible_vault": "x"}]);
    assert_eq!(shown.assert_code(0).result("web1").result["msg"], expected);
    assert!(!lab.exists("written"));
}

#[test]
fn a_module_that_lists_no_hosts_stops_the_run() {
    let lab = lab!();
    let list = || lab.wexec("inventory -i site/hosts.yml --list").run();
    for (result, message) in [
        (
            json!({"failed": true, "msg": "no token"}),
            "hosts.yml: raw_result failed: no token",
        ),
        (json!({}), "its result has no map `inventory`"),
        (
            json!({"inventory": {"g": {"hosts": "h"}}}),
            "wrong group 'g': its hosts must be a list",
        ),
    ] {
        module_source(&lab, &result);
        list().assert_code(1).assert_says(message);
    }
    for plugin in [
        "ping",
        "amazon.aws.aws_ec2",
        "other.place.ocm_managedcluster",
    ] {
        lab.write("site/hosts.yml", format!("plugin: {plugin}\n"));
        let refusal = format!("hosts.yml:1:9: there is no inventory plugin '{plugin}'");
        list().assert_code(4).assert_says(&refusal);
    }
}

#[test]
fn a_module_needs_approval_as_a_source_too() {
    let lab = lab!();
    lab.write("wide.wasm", fs::read(built::guest("launcher")).unwrap());
    lab.write("hosts.yml", "plugin: wide.wasm\nargv: [echo, seen]\n");
    let list = || lab.wexec("inventory -i hosts.yml --list").run();
    list()
        .assert_code(1)
        .assert_says("wide.wasm is not approved");
    lab.wexec("trust wide.wasm").run().assert_code(0);
    list().assert_code(1).assert_says("hosts.yml: launcher ");
}
