//! `--slice` and `--per-slice`.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use wexec_tests::{Lab, Output, lab};
use wexec_vars::{Origin, yaml};

const MANUAL: &str = include_str!("../../docs/scaling.md");
/// Of four slices, web1 is in the third and web2 in the second.
const HOSTS: &str = "-i web[1:12],";

/// The block of the manual that begins with `start`.
fn block(start: &str) -> &'static str {
    let blocks = MANUAL.split("```").skip(1).step_by(2);
    let mut blocks = blocks.map(|block| block.split_once('\n').unwrap().1);
    blocks.find(|block| block.starts_with(start)).unwrap()
}

pub fn job() -> Value {
    yaml::parse(block("apiVersion"), Origin::Data).unwrap()[0].to_json()
}

fn four(lab: &Lab, command: &str) -> [Output; 4] {
    [1, 2, 3, 4].map(|k| lab.wexec(&format!("{command} --slice {k}/4")).run())
}

/// How many results each host has, in runs that all succeeded.
fn tally(outputs: &[Output]) -> BTreeMap<String, usize> {
    let mut counts = BTreeMap::new();
    for output in outputs {
        for outcome in output.assert_code(0).results() {
            *counts.entry(outcome.host).or_default() += 1;
        }
    }
    counts
}

fn webs(count: usize, times: usize) -> BTreeMap<String, usize> {
    (1..=count).map(|n| (format!("web{n}"), times)).collect()
}

fn play(hosts: &str, rest: &str) -> String {
    format!("- hosts: {hosts}\n  gather_facts: false\n{rest}\n")
}

#[test]
fn the_pods_of_the_manuals_job_touch_each_of_100_hosts_once() {
    let lab = lab!();
    let touch = "  tasks: [shell: 'echo {{ inventory_hostname }} >> /tmp/touched']";
    lab.write("/srv/site/site.yml", play("all", touch));
    // Only the Secret's files can log in.
    lab.sh(r"mkdir /mnt/ssh /srv/bin; mv ~/.ssh/id_ed25519 ~/.ssh/known_hosts /mnt/ssh");
    lab.write("/srv/site/hosts.ini", "web[1:100] ansible_user=deploy\n");
    let wexec = wexec_tests::built::wexec();
    let link = lab.program("ln").arg("-s").arg(wexec).arg("/srv/bin/wexec");
    link.run().assert_code(0);

    let spec = &job()["spec"];
    let container = &spec["template"]["spec"]["containers"][0];
    let command: Vec<String> = serde_json::from_value(container["command"].clone()).unwrap();
    let pods = Vec::from_iter((0..spec["completions"].as_u64().unwrap()).map(|index| {
        (lab.program(&command[0]).args(&command[1..]))
            .current_dir(container["workingDir"].as_str().unwrap())
            .env("PATH", "/srv/bin:/usr/bin:/bin")
            .env("JOB_COMPLETION_INDEX", index.to_string())
            .run()
    }));
    assert_eq!(tally(&pods), webs(100, 1));
    assert!(pods.iter().all(|pod| pod.results().len() > 10));
    let touched = lab.sh("LC_ALL=C sort /tmp/touched");
    assert!(touched.lines().eq(webs(100, 1).keys()), "{touched}");

    let logs = pods.iter().map(|pod| format!("a warning\n{}", pod.stdout));
    lab.write("slices.log", logs.collect::<String>());
    let joined = lab.program("sh").args(["-c", block("jq")]).run();
    assert_eq!(joined.assert_code(0).results().len(), 100);
    let [recap] = &joined.events()[..] else {
        panic!("{joined}");
    };
    assert_eq!(recap["slices"], 4);
    assert_eq!(recap["hosts"].as_object().unwrap().len(), 100);
}

#[test]
fn run_clean_and_the_lists_take_the_same_share() {
    let lab = lab!();
    let ran = four(&lab, &format!("run all {HOSTS} -m debug --json"));
    assert_eq!(tally(&ran), webs(12, 1));
    lab.write("site.yml", play("all", "  serial: 1"));
    for command in ["run all", "play site.yml"] {
        let lists = four(&lab, &format!("{command} {HOSTS} --list-hosts"));
        for (list, ran) in lists.iter().zip(&ran) {
            let listed = list.assert_code(0).stdout.lines().map(str::trim);
            let hosts = ran.results().into_iter().map(|outcome| outcome.host);
            assert!(listed.filter(|line| line.starts_with("web")).eq(hosts));
        }
    }
    let cleaned = four(&lab, "clean all -i web2,web1 -u deploy --json");
    assert_eq!(tally(&cleaned), webs(2, 1));
    cleaned[2].result("web1");
    let first = four(&lab, &format!("run all[0] {HOSTS} -m debug --json"));
    assert_eq!(tally(&first), webs(1, 1));
}

#[test]
fn an_empty_slice_succeeds_and_a_wrong_one_is_refused() {
    let lab = lab!();
    lab.write("site.yml", play("all", "  tasks: [{name: a, ping: }]"));
    for command in ["run all -m ping", "play site.yml --start-at-task a"] {
        let empty = lab.wexec(&format!("{command} -i web1, -l web1 --slice 1/4 --json"));
        let empty = empty.run();
        assert!(empty.assert_code(0).results().is_empty() && empty.stderr.is_empty());
    }
    for slice in ["0/4", "5/4", "1/0", "2", "/4", "1/2/3", "1/99999999999"] {
        let output = lab.wexec("run all -i web1, --slice").arg(slice).run();
        output.assert_code(2).assert_says("K from 1 to N");
    }
    let alone = lab.wexec("play site.yml -i web1, --per-slice").run();
    alone.assert_code(2).assert_says("--slice");
    assert_eq!(lab.logins(), 0);
}

#[test]
fn variables_and_delegation_reach_other_slices() {
    let lab = lab!();
    lab.write("hosts", "[web]\nweb1\nweb2 ansible_user=deploy\n");
    let task = "  tasks:
    - shell: echo $USER {{ groups.web | join }} {{ hostvars.web2.ansible_user }} {{ ansible_play_hosts | join }}
      delegate_to: web2";
    lab.write("site.yml", play("web", task));
    let output = lab.wexec("play -i hosts site.yml --json --slice 3/4").run();
    assert_eq!(
        output.assert_code(0).result("web1")["stdout"],
        "deploy web1web2 deploy web1"
    );
}

#[test]
fn localhost_and_the_hosts_that_it_adds_run_once() {
    let lab = lab!();
    let add = "  tasks: [{name: add, add_host: 'name=new{{ item }}', loop: [1, 2, 3]}]";
    let plays = play("localhost", add) + &play("all", "  tasks: [debug: ]");
    lab.write("site.yml", plays);
    let mut expected = webs(12, 1);
    expected.extend(["localhost", "new1", "new2", "new3"].map(|name| (name.into(), 1)));
    // The other slices never run the task to start at, and must start all the same.
    for flags in ["", "--start-at-task add"] {
        let outputs = four(&lab, &format!("play site.yml {HOSTS} --json {flags}"));
        assert_eq!(tally(&outputs), expected);
        outputs[0].result("localhost");
    }

    for (hosts, name, slice, says) in [
        ("localhost", "web1", 1, "web1 is in slice 3/4"),
        ("web1", "new", 3, "add new hosts in a play on localhost"),
    ] {
        let add = format!("  tasks: [add_host: name={name} groups=g]");
        lab.write("site.yml", play(hosts, &add));
        let command = format!("play site.yml {HOSTS} --slice {slice}/4 --per-slice");
        lab.wexec(&command).run().assert_code(2).assert_says(says);
    }
}

#[test]
fn what_slices_would_multiply_is_refused_before_any_host() {
    let lab = lab!();
    lab.write("first.yml", play("all", "  tasks: [debug: ]"));
    lab.write("once.yml", "- debug:\n  run_once: true\n");
    lab.write("roles/r/tasks/main.yml", "- debug:\n  throttle: 1\n");
    lab.write("roles/h/handlers/main.yml", "- debug:\n  throttle: 2\n");
    lab.write("other.yml", play("nobody", "  serial: 1"));
    let command = format!("play first.yml site.yml {HOSTS} --slice 3/4");
    for (rest, keyword, place) in [
        ("  serial: [1, 50%]", "serial", "site.yml:3"),
        ("  serial: '{{ n | d(0) }}'", "serial", "site.yml:3"),
        (
            "  max_fail_percentage: 0",
            "max_fail_percentage",
            "site.yml:3",
        ),
        ("  any_errors_fatal: true", "any_errors_fatal", "site.yml:3"),
        (
            "  tasks: [{block: [debug: ], throttle: 3}]",
            "throttle",
            "site.yml:3",
        ),
        ("  tasks: [add_host: name=web1]", "add_host", "site.yml:3"),
        (
            "  tasks: [import_tasks: once.yml]",
            "run_once",
            "once.yml:2",
        ),
        (
            "  tasks: [include_tasks: once.yml]",
            "run_once",
            "once.yml:2",
        ),
        ("  roles: [r]", "throttle", "r/tasks/main.yml:2"),
        (
            "  tasks: [include_role: name=h]",
            "throttle",
            "h/handlers/main.yml:2",
        ),
        ("- import_playbook: other.yml", "serial", "other.yml:3"),
    ] {
        lab.write("site.yml", play("web1", rest));
        let refused = lab.wexec(&command).arg("--json").run();
        refused.assert_code(2).assert_says("--per-slice");
        (refused.assert_says(&format!("`{keyword}` at "))).assert_says(place);
        assert!(refused.results().is_empty(), "{refused}");
        lab.wexec(&command).arg("--per-slice").run().assert_code(0);
    }
    let check = lab.wexec(&command).arg("--syntax-check").run();
    check.assert_code(2).assert_says("other.yml:3");

    let idle = "  serial: 100%\n  any_errors_fatal: false\n  tasks:
    - {debug: , run_once: no, throttle: 0}
    - {debug: , run_once: true, tags: never}";
    lab.write("site.yml", play("all", idle));
    lab.wexec(&command).run().assert_code(0);
    lab.write("ansible.cfg", "[defaults]\nany_errors_fatal = true\n");
    let configured = (lab.wexec(&command).env("ANSIBLE_CONFIG", "ansible.cfg")).run();
    configured.assert_code(2).assert_says("ansible.cfg:2");
}

#[test]
fn a_templated_include_is_refused_when_it_is_met() {
    let lab = lab!();
    lab.write("once.yml", "- debug: msg=ran\n  run_once: true\n");
    let include = "  tasks: [{include_tasks: '{{ which }}.yml', ignore_errors: true}]";
    lab.write("site.yml", play("all", include));
    let command = "play site.yml -i web1, -e which=once --json --slice 3/4";
    let refused = lab.wexec(command).run();
    let outcome = refused.assert_code(2).result("web1");
    (outcome.assert_says("`run_once` at ")).assert_says("once.yml:2");
    let allowed = lab.wexec(command).arg("--per-slice").run();
    assert_eq!(allowed.assert_code(0).results()[1]["msg"], json!("ran"));
}
