//! What operators look at: results as YAML, `--json`, `--step`, `--fail-on-change` and `wexec why`.

use serde_json::json;
use wexec_tests::{Lab, lab};

const PLAY: &str = "play site.yml -i a, -c local";

fn write_play(lab: &Lab, tasks: &str) {
    lab.write(
        "site.yml",
        format!("- name: first\n  hosts: all\n  gather_facts: false\n  tasks:\n{tasks}"),
    );
}

#[test]
fn results_are_shown_as_yaml_and_json_lines_say_where_and_how_long() {
    let lab = lab!();
    write_play(
        &lab,
        "  - debug: {msg: [\"a\\nb\", {c: 1}]}\n  - command: sleep 0.1",
    );
    for (name, value) in [
        ("ANSIBLE_CALLBACK_RESULT_FORMAT", "yaml"),
        ("ANSIBLE_STDOUT_CALLBACK", "yaml"),
    ] {
        let output = lab.wexec(PLAY).env(name, value).run();
        output.assert_says("ok: [a] =>\n    msg:\n    - |-\n      a\n      b\n    - c: 1\n");
    }
    let line = &lab.wexec(PLAY).arg("--json").run().json()[1];
    assert_eq!(
        [&line["play"], &line["file"], &line["line"]],
        [&json!("first"), &json!("site.yml"), &json!(6)]
    );
    assert!(line["duration"].as_f64().unwrap() >= 0.1, "{line}");
}

#[test]
fn step_asks_before_each_task_until_told_to_continue() {
    let lab = lab!();
    let task = |name| format!("  - {{name: {name}, command: touch {name}}}\n");
    write_play(&lab, &["w", "x", "y", "z"].map(task).concat());
    let mut running = lab.wexec(PLAY).arg("--step").spawn();
    running.send("\ny\nc\n");
    let output = running.wait();
    assert_eq!(
        output
            .assert_code(0)
            .stdout
            .matches("Perform task: TASK: ")
            .count(),
        3
    );
    assert_eq!(
        ["w", "x", "y", "z"].map(|name| lab.exists(name)),
        [false, true, true, true]
    );
    (lab.wexec(PLAY).arg("--step").run().assert_code(2)).assert_says("--step has had no answer");
}

#[test]
fn fail_on_change_exits_with_3_unless_something_failed() {
    let lab = lab!();
    write_play(
        &lab,
        "  - copy: {dest: made, content: x}\n  - {fail: , when: fails is defined}",
    );
    for (flags, code) in [("-C", 3), ("-Cefails=1", 2), ("-v", 3), ("-C", 0)] {
        lab.wexec(PLAY)
            .args(["--fail-on-change", flags])
            .run()
            .assert_code(code);
    }
}

#[test]
fn why_shows_the_value_and_each_place_that_sets_it() {
    let lab = lab!();
    for (path, text) in [
        ("hosts", "[web]\nb port=1\na port=4\n[web:vars]\nport=2"),
        ("group_vars/web/main.yml", "base: 8000\nport: 3"),
        ("host_vars/a.yml", "\nport: '{{ base + 5 }}'"),
        ("roles/app/defaults/main.yml", "port: 0"),
        (
            "site.yml",
            "- {hosts: db, vars: {port: 7}}\n- hosts: web\n  roles: [app]\n  vars:\n    port: 6",
        ),
    ] {
        lab.write(path, text);
    }
    let why = |more: &str| lab.wexec(&format!("why a {more} -i hosts")).run();
    assert_eq!(
        why("port").assert_code(0).stdout.replace("/srv/work/", ""),
        "port = 8005
  set by host_vars of a at host_vars/a.yml:2: \"{{ base + 5 }}\"
  over the host a at hosts:3: 4
  over group_vars of web at group_vars/web/main.yml:2: 3
  over the group web at hosts:5: 2
"
    );
    let [in_play] = &why("port --playbook site.yml --json").json()[..] else {
        panic!()
    };
    let all = in_play["definitions"].as_array().unwrap();
    assert_eq!(
        [&in_play["value"], &all[0]["line"], &all[5]["what"]],
        [&json!(6), &json!(5), &json!("defaults of the role app")]
    );
    why("port -e port=9").assert_says("set by --extra-vars: \"9\"");
    why("prot")
        .assert_code(1)
        .assert_says("nothing sets 'prot' for a");
}

#[test]
fn a_role_can_be_run_without_a_playbook() {
    let lab = lab!();
    let role = "collections/ansible_collections/acme/ops/roles/web/app";
    lab.write(
        format!("{role}/tasks/main.yml"),
        "- {command: touch ran, notify: again}",
    );
    lab.write(
        format!("{role}/handlers/main.yml"),
        "- {name: again, command: touch handled}",
    );
    let run = |name| {
        lab.wexec(&format!(
            "run all -i a, -c local -m include_role -a name={name}"
        ))
        .run()
    };
    run("acme.ops.web.app")
        .assert_code(0)
        .assert_says("a | CHANGED");
    assert!(lab.exists("ran") && lab.exists("handled"));
    run("absent")
        .assert_code(2)
        .assert_says("there is no role 'absent'");
}

#[test]
fn a_role_behind_a_link_imports_its_own_handlers() {
    let lab = lab!();
    lab.write("real/tasks/main.yml", "- {command: id, notify: mark}");
    lab.write("real/handlers/main.yml", "- import_tasks: site.yml");
    lab.write(
        "real/handlers/site.yml",
        "- {name: mark, command: touch handled}",
    );
    lab.sh("mkdir roles; ln -s ../real roles/app");
    write_play(&lab, "  - import_role: {name: app}");
    lab.wexec(PLAY).run().assert_code(0);
    assert!(lab.exists("handled"));
}
