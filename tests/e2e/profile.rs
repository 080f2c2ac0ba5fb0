//! `--profile`: what it lists, never how long that took.

use serde_json::{Value, json};
use wexec_tests::{Output, Setup, lab};

#[track_caller]
fn profile(output: &Output) -> Value {
    let last = output.json().pop().expect("it printed something");
    assert_eq!(last["event"], "profile", "{output}");
    last
}

/// The `count` of each row of a table, by its name.
fn counts(profile: &Value, table: &str, name: &str) -> Value {
    let rows = profile[table].as_array().unwrap().iter();
    Value::from_iter(rows.map(|row| (row[name].as_str().unwrap(), row["count"].clone())))
}

#[test]
fn a_first_run_ships_and_the_next_only_starts() {
    let lab = lab!(Setup::default().cold());
    let phases = || {
        let output = lab
            .wexec("run all -i web1, -u deploy -m ping --json --profile")
            .run();
        let profile = profile(output.assert_code(0));
        assert_eq!(counts(&profile, "tasks", "task"), json!({"ping": 1}));
        assert_eq!(counts(&profile, "hosts", "host"), json!({"web1": 1}));
        counts(&profile, "phases", "phase")
    };
    let mut first = phases();
    // A release carries it compiled.
    let compiled = first.as_object_mut().unwrap().remove("compile");
    assert!(compiled == Some(json!(1)) || wexec_tests::built::installed().is_some());
    assert_eq!(
        first,
        json!({"inventory": 1, "playbook": 1, "tasks": 1, "login": 1, "ship_agent": 1, "ship_component": 1})
    );
    assert_eq!(
        phases(),
        json!({"inventory": 1, "playbook": 1, "tasks": 1, "login": 1, "start_agent": 1})
    );
}

#[test]
fn the_slowest_come_first_and_the_lists_are_bounded() {
    let lab = lab!();
    lab.write("hosts", "h[1:12]\n");
    for strategy in ["linear", "free"] {
        let tasks = vec![json!({"name": "Same", "debug": {}}); 25];
        let play =
            json!([{"hosts": "all", "gather_facts": false, "strategy": strategy, "tasks": tasks}]);
        lab.write("site.yml", format!("{play:#}"));
        let output = lab.wexec("play -i hosts site.yml --json --profile").run();
        let profile = profile(output.assert_code(0));
        assert_eq!([&profile["task_count"], &profile["host_count"]], [25, 12]);
        for (table, shown, count) in [("tasks", 20, 12), ("hosts", 10, 25)] {
            let rows = profile[table].as_array().unwrap();
            assert_eq!(rows.len(), shown);
            assert!(rows.iter().all(|row| row["count"] == count), "{profile}");
            let seconds = rows.iter().map(|row| row["seconds"].as_f64().unwrap());
            assert!(seconds.rev().is_sorted(), "{profile}");
        }
    }
    let output = lab.wexec("play -i hosts site.yml --profile").run();
    let (_, after_recap) = output.stdout.split_once("PLAY RECAP").unwrap();
    for part in [
        "\nPROFILE: ",
        "reading the inventory\n",
        "the slowest 20 of 25 tasks\n",
        "  Same (",
        "the slowest 10 of 12 hosts\n",
    ] {
        assert!(after_recap.contains(part), "no {part:?} in {output}");
    }
    let unasked = lab.wexec("play -i hosts site.yml").run();
    assert!(!unasked.assert_code(0).stdout.contains("PROFILE"));
}

#[test]
fn names_give_away_no_secret_even_when_the_run_fails() {
    let lab = lab!();
    lab.write("password", "open\n");
    lab.write("secret.yml", "token: swordfish-17\n");
    let encrypt = "vault encrypt --vault-password-file password secret.yml";
    lab.wexec(encrypt).run().assert_code(0);
    lab.write(
        "site.yml",
        r#"- hosts: all
  gather_facts: false
  vars: {quiet: marlin-23}
  vars_files: [secret.yml]
  tasks:
    - {name: "Use {{ token }}", debug: {}}
    - {name: "Hide {{ quiet }}", debug: {}, no_log: true}
    - {name: "Ring \e[2J", fail: {}}
"#,
    );
    let play = "play -i a, site.yml --vault-password-file password --profile";
    for (flags, start) in [("", "PROFILE"), (" --json", r#"{"event":"profile""#)] {
        let output = lab.wexec(&format!("{play}{flags}")).run();
        let (_, shown) = output.assert_code(2).stdout.split_once(start).unwrap();
        for part in ["Use ", "Hide {{ quiet }}", "Ring \\u001b[2J"] {
            assert!(shown.contains(part), "no {part:?} in {shown}");
        }
        assert!(
            !shown.contains("swordfish") && !shown.contains("marlin"),
            "{shown}"
        );
    }
}

#[test]
fn it_is_refused_where_nothing_would_be_timed() {
    let lab = lab!();
    for command in ["clean localhost", "run localhost --list-hosts"] {
        let output = lab.wexec(command).arg("--profile").run();
        assert_ne!(output.assert_says("--profile").code(), Some(0));
    }
}
