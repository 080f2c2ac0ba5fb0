//! What action plugins do to a module's call, and which modules they serve.

use serde_json::Value;
use wexec_client::Client;

use crate::host::{run, run_beside};

fn component_of(name: &str) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("copy.wasm");
    Client::default().module(name).unwrap().save(&path).unwrap();
    std::fs::read(path).unwrap()
}

#[test]
fn a_component_that_calls_itself_shell_is_an_ordinary_module() {
    let run = run_beside(
        "a",
        "vars: {ansible_shell_executable: /bin/own}, tasks: [shell: one, mine: two]",
        &[("library/mine.wasm", &component_of("shell"))],
    );
    assert_eq!(run.calls, ["a: one", "a: two"]);
    assert_eq!(run.arguments[0]["executable"], "/bin/own");
    assert_ne!(run.arguments[1]["executable"], "/bin/own");
}

#[test]
fn a_component_that_calls_itself_user_has_no_refused_values() {
    let run = run_beside(
        "a",
        "tasks: [mine: {name: x, local: true}]",
        &[("library/mine.wasm", &component_of("user"))],
    );
    assert_eq!(run.arguments[0]["local"], true);
}

#[test]
fn a_module_that_a_template_names_still_has_its_plugin() {
    let run = run(
        "a",
        "vars: {module: shell, ansible_shell_executable: /bin/own}, tasks: [action: '{{ module }} one']",
    );
    assert_eq!(run.calls, ["a: one"]);
    assert_eq!(run.arguments[0]["executable"], "/bin/own");
}

#[test]
fn an_action_group_gives_defaults_only_to_its_members() {
    let run = run(
        "a",
        "module_defaults: {group/k8s: {namespace: web}}, tasks: [k8s_info: {kind: Pod}, command: two]",
    );
    assert_eq!(run.arguments[0]["namespace"], "web");
    assert_eq!(run.arguments[1]["namespace"], Value::Null);
}

#[test]
fn stat_asks_for_a_mime_type_unless_it_is_told_not_to() {
    let run = run(
        "a",
        "tasks: [stat: {path: /x}, stat: {path: /x, get_mime: false}]",
    );
    assert_eq!(run.arguments[0]["get_mime"], true);
    assert_eq!(run.arguments[1]["get_mime"], false);
}
