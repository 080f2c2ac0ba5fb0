//! What `wexec play` shows, lists and checks.

use rustix::process::Signal;
use serde_json::json;
use wexec_tests::{Lab, lab};

const PLAY: &str = "play -i a, -c local site.yml";

fn playbook(lab: &Lab, rest: &str) {
    lab.write(
        "site.yml",
        format!("- hosts: all\n  gather_facts: false\n{rest}"),
    );
}

#[track_caller]
fn assert_in_order(text: &str, parts: &[&str]) {
    let mut rest = text;
    for part in parts {
        let found = rest.split_once(part);
        rest = found
            .unwrap_or_else(|| panic!("no {part:?} in its turn in:\n{text}"))
            .1;
    }
}

const VARIED: &str = r#"  tasks:
    - {name: Say, debug: {msg: "{{ item }}"}, loop: [1, 2], when: item == 1}
    - {name: Far, debug: {}, delegate_to: localhost, changed_when: true, notify: Bell}
    - {name: Try, fail: {msg: nope}, retries: 1, delay: 0, ignore_errors: true}
    - {name: Never, debug: {}, when: false}
    - {name: Typo, debug: {msg: "{{ absent }}"}}
  handlers:
    - {name: Bell, debug: {}}
"#;

#[test]
fn a_run_has_the_familiar_lines_and_readable_errors() {
    let lab = lab!();
    playbook(&lab, VARIED);
    let output = lab.wexec(PLAY).run();
    assert_in_order(
        &output.assert_code(2).stdout,
        &[
            &format!("\nPLAY [all] {}\n\nTASK [Say] *", "*".repeat(69)),
            "ok: [a] => (item=1) => {\n    \"msg\": 1\n}\nskipping: [a] => (item=2)\n\n",
            "changed: [a -> localhost]",
            "FAILED - RETRYING: [a]: Try (1 retries left).\nfatal: [a]: FAILED! => {",
            "\"changed\": false, \"msg\": \"nope\"}\n  at ",
            "...ignoring\n",
            "skipping: [a]\n",
            "site.yml:8:",
            "- {name: Typo",
            "PLAY RECAP *",
            ": ok=3    changed=1    unreachable=0    failed=1    skipped=1    rescued=0    ignored=1",
            "handler not run: [Bell] on a\n",
        ],
    );
    assert!(!output.stdout.contains("\\n"), "{output}");

    let terse = (lab.wexec(PLAY).arg("--force-handlers"))
        .env("ANSIBLE_DISPLAY_SKIPPED_HOSTS", "no")
        .run();
    terse.assert_says("RUNNING HANDLER [Bell]");
    assert!(!terse.stdout.contains("Never") && !terse.stdout.contains("skipping"));
}

#[test]
fn json_has_one_result_for_each_host_and_task() {
    let lab = lab!();
    playbook(&lab, VARIED);
    for (flags, is_verbose) in [("--json", false), ("--json -v", true)] {
        let output = lab.wexec(&format!("{PLAY} {flags}")).run();
        let (results, events) = (output.results(), output.events());
        let statuses: Vec<_> = results.iter().map(|result| &*result.status).collect();
        assert_eq!(statuses, ["ok", "changed", "failed", "skipped", "failed"]);
        assert_eq!(results.len() + events.len(), output.json().len());
        assert_eq!(events.len() > 1, is_verbose);
        let recap = events.last().unwrap();
        assert_eq!(recap["hosts"]["a"]["ok"], 3);
        assert_eq!(
            recap["unrun_handlers"],
            json!([{"host": "a", "task": "Bell"}])
        );
    }
}

#[test]
fn a_verbose_run_shows_output_as_it_comes_and_an_interrupt_gets_a_recap() {
    let lab = lab!();
    playbook(
        &lab,
        "  tasks:
    - {debug: {}, changed_when: true, notify: Bell}
    - shell: echo half$((1+1)); until test -e go; do sleep 0.1; done
  handlers: [{name: Bell, debug: {}}]",
    );
    let mut running = lab.wexec(PLAY).arg("-v").spawn();
    running.wait_for("s: half2");
    running.signal(Signal::INT);
    running.wait_for("interrupted");
    lab.write("go", "");
    let output = running.wait();
    let parts = ["changed: [a]", "PLAY RECAP", "handler not run: [Bell] on a"];
    assert_in_order(&output.assert_code(130).stdout, &parts);
}

#[test]
fn a_question_comes_after_earlier_output() {
    let lab = lab!();
    playbook(
        &lab,
        "  tasks: [debug: {msg: earlier}]
- hosts: all
  gather_facts: false
  vars_prompt: [{name: who, prompt: Whom, private: false}]
  tasks: [debug: {msg: 'hello {{ who }}'}]",
    );
    let mut running = lab.wexec(PLAY).on_terminal().spawn();
    running.wait_for("Whom: ");
    running.send("you\n");
    let output = running.wait();
    assert_in_order(
        &output.assert_code(0).stdout,
        &["earlier", "Whom: ", "hello you"],
    );
}

#[test]
fn lists_have_ansibles_form_and_flags_that_select_nothing_are_errors() {
    let lab = lab!();
    playbook(
        &lab,
        "  name: P
  tags: [p]
  tasks:
    - {debug: {}, tags: [b, a]}
    - {block: [{name: in, debug: {}}], rescue: [fail: {}]}
    - {fail: {}, tags: never}",
    );
    let run = |flags: &str| lab.wexec(&format!("{PLAY} {flags}")).run();
    assert_eq!(
        run("--list-hosts --list-tasks --list-tags")
            .assert_code(0)
            .stdout,
        "\nplaybook: site.yml\n\n  play #1 (all): P\tTAGS: [p]\n    pattern: ['all']\n    \
         hosts (1):\n      a\n    tasks:\n      debug\tTAGS: [a, b, p]\n      in\tTAGS: [p]\n      \
         TASK TAGS: [a, b, p]\n"
    );
    assert_eq!(
        run("--syntax-check").assert_code(0).stdout,
        "\nplaybook: site.yml\n\nTasks: 4 sandboxed, 0 in Python, 0 cannot run\n"
    );
    run("-l b").assert_code(1).assert_says("--limit 'b'");
    run("--start-at-task out")
        .assert_code(1)
        .assert_says("named 'out'");
    run("--start-at-task in").assert_code(0);
    let hosts = lab.wexec("run all -i a,b --list-hosts").run();
    assert_eq!(hosts.stdout, "  hosts (2):\n    a\n    b\n");
}

#[test]
fn what_is_lacking_is_named_with_its_place_before_anything_runs() {
    let lab = lab!();
    lab.sh("mkdir -p roles/r/defaults roles/r/templates roles/r/tasks");
    playbook(
        &lab,
        r#"  vars:
    odd: "{{ 1 | in_play }}"
    sealed: !vault "$ANSIBLE_VAULT;1.1;AES256\n00"
  tasks:
    - debug: {msg: "{{ lookup('pipe', 'touch ran') }}"}
      when: 1 is no_test
    - include_tasks: more.yml
    - include_role: {name: r}"#,
    );
    lab.write(
        "more.yml",
        "- include_tasks: more.yml\n- no_module: {}\n- ping: {dta: 1}\n\
         - ping: {}\n- {debug: {}, with_nothing: [1]}\n",
    );
    lab.write("roles/r/tasks/main.yml", "- template: {src: t.j2, dest: t}");
    lab.write("roles/r/defaults/main.yml", "a: 1\nb: '{{ a | in_role }}'");
    lab.write("roles/r/templates/t.j2", "\n\n{{ 1 | in_file }}");
    let output = lab.wexec(PLAY).arg("--syntax-check").run();
    let parts = "Modules: `no_module` more.yml:2 Parameters: `dta` \
        more.yml:3 Filters: 'in_file' t.j2:3 'in_play' site.yml:4 'in_role' main.yml:2 \
        Tests: 'no_test' site.yml:8 Lookups: 'nothing' more.yml:5";
    assert_in_order(
        &output.assert_code(4).stdout,
        &Vec::from_iter(parts.split(' ')),
    );
    assert!(!lab.exists("ran"));

    let output = lab.wexec(PLAY).run();
    assert_in_order(
        &output.stderr,
        &["warning: ", "`no_module`", "more.yml:2", "`dta`"],
    );
}

#[test]
fn a_modules_warning_is_shown_once() {
    let lab = lab!();
    let task = "cron: {cron_file: /srv/work/a.b, user: root, name: n, job: j}";
    lab.write(
        "site.yml",
        format!("- {{hosts: localhost, gather_facts: false, tasks: [{{{task}}}]}}"),
    );
    let output = lab.wexec("play site.yml").run();
    assert_eq!(
        output.assert_code(0).stderr.matches("some crons").count(),
        1,
        "{output}"
    );
}

#[test]
fn an_include_has_one_json_result_and_no_line_of_its_own() {
    let lab = lab!();
    lab.write("empty.yml", "[]");
    playbook(
        &lab,
        "  tasks:
    - include_tasks: empty.yml
    - {include_tasks: empty.yml, loop: [1, 2], when: item == 2}
    - {include_tasks: '{{ item }}.yml', loop: [empty, absent]}",
    );
    let results = lab.wexec(PLAY).arg("--json").run().results();
    let statuses: Vec<_> = results.iter().map(|result| &*result.status).collect();
    assert_eq!(statuses, ["ok", "ok", "failed"]);
    assert_eq!(results[0]["include"], "empty.yml");
    assert_eq!(results[1]["results"][1]["item"], 2);
    let output = lab.wexec(PLAY).run();
    assert!(!output.assert_says("included: ").stdout.contains("ok: [a]"));
}
