//! `wexec play`, against what Ansible did with the same playbooks.

use wexec_tests::playbooks::{Case, Transcript, differences};
use wexec_tests::{Lab, Output, lab};

/// `PLAYBOOKS=PREFIX` runs only some.
fn cases() -> Vec<Case> {
    let cases = Case::all(&std::env::var("PLAYBOOKS").unwrap_or_default());
    assert!(!cases.is_empty(), "no playbook matches");
    cases
}

fn compare_with_ansible(command: &str) {
    let lab = lab!();
    let mut wrong = Vec::new();
    for case in cases() {
        let record = std::fs::read(case.record_path()).expect("run `cargo xtask record playbooks`");
        let recorded = serde_json::from_slice(&record).expect("a record is JSON");
        let seen = case.observe(&lab, || lab.wexec(command), Transcript::of_wexec);
        wrong.extend(differences(&case.name, &recorded, &seen));
    }
    assert!(wrong.is_empty(), "- Ansible, + wexec\n{}", wrong.join("\n"));
}

#[test]
fn playbooks_run_as_under_ansible() {
    compare_with_ansible("play --json");
}

#[test]
fn playbooks_run_as_under_ansible_without_sending_ahead() {
    compare_with_ansible("play --json --no-send-ahead");
}

/// Whole tasks are sent ahead only for a host that is alone.
#[test]
fn playbooks_run_the_same_both_ways_on_one_host() {
    let lab = lab!();
    let mut wrong = Vec::new();
    for case in cases() {
        let [waiting, ahead] = ["--no-send-ahead", ""].map(|flag| {
            let command = format!("play --json --limit all[0] {flag}");
            case.observe(&lab, || lab.wexec(&command), Transcript::of_wexec)
        });
        wrong.extend(differences(&case.name, &waiting, &ahead));
    }
    assert!(wrong.is_empty(), "- waiting, + ahead\n{}", wrong.join("\n"));
}

/// Runs one play on two local hosts.
fn play(lab: &Lab, play: &str) -> Output {
    lab.write(
        "site.yml",
        format!("- {{hosts: all, gather_facts: false, connection: local, {play}}}"),
    );
    lab.wexec("play site.yml -i a,b --json").run()
}

/// The names of the tasks that came to this status on the host, but for includes that succeeded.
fn tasks(output: &Output, host: &str, status: &str) -> Vec<String> {
    let mut lines = output.json();
    lines
        .retain(|line| line["host"] == host && line["status"] == status && line["event"].is_null());
    lines.retain(|line| !line["result"].to_string().contains("\"include_args\""));
    let name = |line: &serde_json::Value| Some(line["task"].as_str()?.to_owned());
    lines.iter().filter_map(name).collect()
}

#[test]
fn nothing_hides_a_lacking_module() {
    let lab = lab!();
    lab.write("lacks.yml", "- {name: lacks, no_such_module: }");
    for hidden in [
        "{name: lacks, no_such_module: , ignore_errors: true}",
        "{name: lacks, no_such_module: , failed_when: false}",
        "{name: lacks, debug: {msg: '{{ 1 | no_such_module }}'}, ignore_errors: true}",
        "{name: lacks, unarchive: {src: a, dest: b, remote_src: true, extra_opts: [--no_such_module]}, failed_when: false}",
        "{name: lacks, no_such_module: , loop: [1, 2], ignore_errors: true, failed_when: false}",
        "{name: lacks, no_such_module: , run_once: true, until: true}",
        "{block: [{name: lacks, no_such_module: }], rescue: [debug: ]}",
        "{block: [include_tasks: lacks.yml], rescue: [debug: ], ignore_errors: true}",
        "{block: [{name: lacks, no_such_module: , loop: [1]}], rescue: [debug: ]}",
    ] {
        let unreached = "{no_such_module: , when: false, register: first}";
        // Only the run can tell that this holds.
        let hidden = format!("{{block: [{hidden}], when: first is skipped}}");
        let output = play(&lab, &format!("tasks: [{unreached}, {hidden}, debug: ]"));
        output.assert_code(2).assert_says("no_such_module");
        assert_eq!(tasks(&output, "a", "failed"), ["lacks"], "{hidden}");
        for host in ["a", "b"] {
            assert_eq!(tasks(&output, host, "ok"), [""; 0], "{hidden}");
        }
    }
}

#[test]
fn an_include_without_end_is_refused() {
    let lab = lab!();
    let again = "include_tasks: again.yml";
    lab.write(
        "roles/again/tasks/main.yml",
        "[include_role: {name: again}, include_role: {name: again}]",
    );
    for file in [
        format!("[{again}, {again}]"),
        format!("[{{{again}, loop: [1, 2], ignore_errors: true}}]"),
        format!("[{{block: [{again}], rescue: [{again}]}}]"),
        format!("[{{block: [fail: ], rescue: [{again}, {again}]}}]"),
        format!("[{{block: [{again}], always: [{again}, {again}]}}]"),
        "[include_role: {name: again}]".to_owned(),
    ] {
        lab.write("again.yml", &file);
        let output = play(&lab, &format!("tasks: [{again}, debug: ]"));
        output.assert_code(2).assert_says("again");
        assert_eq!(tasks(&output, "b", "ok"), [""; 0], "{file}");
    }
}

/// Ansible does not count a host that still has an `always` to run, and so carries on.
#[test]
fn a_failure_before_always_counts_towards_max_fail_percentage() {
    let lab = lab!();
    let block =
        "{block: [{fail: , when: inventory_hostname == 'a'}], always: [{name: tidy, debug: }]}";
    let output = play(
        &lab,
        &format!("max_fail_percentage: 10, tasks: [{block}, debug: ]"),
    );
    output.assert_code(2);
    for host in ["a", "b"] {
        assert_eq!(tasks(&output, host, "ok"), ["tidy"]);
    }
}

/// Ansible rescues only the host that ran the task, and drops the others without a word.
#[test]
fn every_host_is_rescued_from_a_task_that_ran_once() {
    let lab = lab!();
    let fails = "{fail: , run_once: true}";
    lab.write("fails.yml", format!("[{fails}]"));
    for task in [
        fails,
        "{include_tasks: fails.yml, when: inventory_hostname == 'a'}",
    ] {
        let block = format!("{{block: [{task}, debug: ], rescue: [{{name: rescue, debug: }}]}}");
        let output = play(&lab, &format!("tasks: [{block}, {{name: next, debug: }}]"));
        assert_eq!(tasks(output.assert_code(0), "b", "ok"), ["rescue", "next"]);
    }
}

#[test]
fn an_error_under_free_waits_for_the_calls_under_way() {
    let lab = lab!();
    let wait = |file| format!("until [ -e {file} ]; do sleep 0.02; done");
    let (of_a, of_b) = (wait("began"), format!("touch began; {}", wait("go")));
    lab.write(
        "site.yml",
        format!(
            "- hosts: all
  gather_facts: false
  strategy: free
  tasks:
    - {{name: of a, shell: '{of_a}', notify: missing, when: inventory_hostname == 'a'}}
    - {{name: of b, shell: '{of_b}'}}
    - {{name: later, debug: }}"
        ),
    );
    let mut run = lab.wexec("play site.yml -i a,b -c local --json").spawn();
    run.wait_for(r#""task":"of a","status":"changed""#);
    lab.write("go", "");
    let output = run.wait();
    output.assert_code(1).assert_says("'missing'");
    assert_eq!(tasks(&output, "b", "changed"), ["of b"]);
    assert_eq!(tasks(&output, "b", "ok"), [""; 0]);
}

/// Ansible would log in to web2 with the variables of web1.
#[test]
fn a_listed_delegate_keeps_its_own_name_in_its_inventory_variables() {
    let lab = lab!();
    lab.write(
        "group_vars/all.yml",
        "{users: {web1: deploy, web2: plain}, ansible_user: '{{ users[inventory_hostname] }}'}",
    );
    lab.write(
        "site.yml",
        "- hosts: web1
  gather_facts: false
  tasks:
    - {command: id -un, delegate_to: web2, register: listed}
    - {command: id -un, delegate_to: web3, register: unlisted}
    - assert: {that: [listed.stdout == 'plain', unlisted.stdout == 'deploy']}",
    );
    let output = lab.wexec("play site.yml -i web1,web2").run();
    output.assert_code(0);
}

#[test]
fn a_handler_that_is_not_there_ends_the_run() {
    let lab = lab!();
    let task = "{debug: , changed_when: true, notify: restrat}";
    let output = play(
        &lab,
        &format!("tasks: [{task}, debug: ], handlers: [{{name: restart, debug: }}]"),
    );
    output.assert_code(1).assert_says("did you mean 'restart'?");
    assert_eq!(tasks(&output, "a", "ok"), [""; 0]);
}
