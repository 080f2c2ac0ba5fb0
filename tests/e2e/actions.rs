//! The actions of the engine. Playbooks assert what they can see themselves.

use wexec_tests::{Lab, Output, Program, Setup, Signal, lab};

fn playbook<'a>(lab: &'a Lab, flags: &str, tasks: &str) -> Program<'a> {
    lab.write(
        "p.yml",
        format!("- hosts: all\n  gather_facts: false\n  tasks:{tasks}\n"),
    );
    lab.wexec(&format!("play p.yml -i web1, {flags}"))
}

fn passes(lab: &Lab, flags: &str, tasks: &str) -> Output {
    let output = playbook(lab, flags, tasks).run();
    output.assert_code(0);
    output
}

#[test]
fn a_template_is_rendered_and_placed_as_copy_would() {
    let lab = lab!();
    lab.sh("mkdir templates out; echo old > out/kept; echo old > out/backed");
    lab.write("templates/own.j2", "{{ template_path }} {{ template_destpath }} {{ template_uid }} {{ template_mtime.year }} {{ template_run_date.year > 2020 }}\n");
    lab.write("templates/odd.j2", "<< 1 + 1 >> {{ é }}\nb\n");
    lab.sh("touch -d 2001-06-01 templates/own.j2; chmod 750 templates/own.j2");
    passes(
        &lab,
        "-c local",
        r#"
  - template: src=own.j2 dest=out/ mode=preserve
  - template: src=own.j2 dest=out/ mode=preserve
    register: again
  - template: {src: odd.j2, dest: out/odd, variable_start_string: "<<", variable_end_string: ">>", newline_sequence: '\r\n', output_encoding: latin-1}
    module_defaults: {ansible.builtin.template: {mode: "0600"}}
  - template: src=own.j2 dest=out/kept force=false
  - template: src=own.j2 dest=out/kept validate='false %s'
    register: invalid
    ignore_errors: true
  - template: src=own.j2 dest=out/checked
    check_mode: true
    register: checked
  - template: src=own.j2 dest=out/backed backup=true
    register: backed
  - copy: {content: {b: [1, 2.0, null], a: é}, dest: out/json}
  - assert:
      that: [again is not changed, invalid is failed, checked is changed, "lookup('file', backed.backup_file) == 'old'"]"#,
    );
    assert_eq!(lab.read("out/own.j2"), "own.j2 out/ root 2001 True\n");
    assert_eq!(lab.read_bytes("out/odd"), b"2 {{ \xe9 }}\r\nb\r\n");
    assert_eq!(lab.sh("stat -c %a out/own.j2 out/odd").trim(), "750\n600");
    assert_eq!(lab.read("out/kept"), "old\n");
    assert_eq!(
        lab.read("out/json"),
        r#"{"b": [1, 2.0, null], "a": "\u00e9"}"#
    );
    assert!(!lab.exists("out/checked"));
}

#[test]
fn vaults_are_neither_shown_nor_copied_encrypted() {
    let lab = lab!();
    lab.sh("mkdir folder; echo sesame > pw; echo 'token: new-secret' > v.yml; echo sealed-text > folder/s
        printf 'port=1\\ntoken=old-secret\\n' > conf; printf 'port=2\\ntoken={{ token }}\\n' > t.j2");
    lab.wexec("vault encrypt --vault-id pw v.yml folder/s")
        .run()
        .assert_code(0);
    lab.sh("chmod 600 folder/s");
    let output = playbook(
        &lab,
        "-c local -v -D --vault-id pw",
        "
  - include_vars: v.yml
  - template: src=t.j2 dest=conf
  - template: src=folder/s dest=rendered
  - copy: src=folder/s dest=copied mode=preserve
  - copy: src=folder/ dest=as-is/ decrypt=false
  - copy: src=folder/ dest=refused/",
    )
    .run();
    output
        .assert_code(2)
        .assert_says("folder/s is a vault")
        .assert_says("-port=1");
    for secret in ["new-secret", "old-secret", "sealed-text"] {
        assert!(
            !format!("{}{}", output.stdout, output.stderr).contains(secret),
            "{}",
            output.stdout
        );
    }
    assert_eq!(lab.read("conf"), "port=2\ntoken=new-secret\n");
    assert_eq!(
        lab.sh("cat rendered copied; stat -c %a copied").trim(),
        "sealed-text\nsealed-text\n600"
    );
    assert!(lab.read("as-is/s").starts_with("$ANSIBLE_VAULT"));
    assert!(!lab.exists("refused"));
}

#[test]
fn included_variables_come_in_order_and_stay_templates() {
    let lab = lab!();
    lab.sh(r#"mkdir -p vars/d/sub/deep; cd vars; echo 'm: {x: {y: 1}}' > m.yml; cd d; echo hi > README
        echo 'a: 1' > z.yml; echo '{"b": 2}' > b.json; echo 'a: 3' > sub/s.yaml; echo 'c: "{{ later }}"' > sub/deep/c.yml"#);
    passes(
        &lab,
        "",
        "
  - {include_vars: dir=d, register: unknown, ignore_errors: true}
  - {include_vars: absent.yml, failed_when: false}
  - include_vars: {dir: d, depth: 1, ignore_unknown_extensions: true, name: top}
  - include_vars: {dir: d, files_matching: ^b, name: some}
  - include_vars: {dir: d, ignore_files: [README, json]}
  - include_vars: m.yml hash_behaviour=merge
    vars: {m: {x: {z: 2}, k: 1}}
  - set_fact: later=4
  - assert:
      that:
      - unknown is failed and 'README' in unknown.message
      - \"top == {'a': 1, 'b': 2} and some == {'b': 2}\"
      - a == 3 and b is undefined and c == '4'
      - \"m == {'x': {'y': 1, 'z': 2}, 'k': 1}\"",
    );
}

#[test]
fn a_pause_ends_by_itself_by_its_timeout_or_by_an_interrupt() {
    let lab = lab!();
    let mut running = playbook(
        &lab,
        "",
        "
  - {pause: prompt=Ready, register: asked}
  - {pause: seconds=0, register: waited}
  - {pause: minutes=9, timeout: 1, register: late, ignore_errors: true}
  - assert:
      that: [asked.user_input == '', waited.delta >= 1, late.timedout.period == 1]
  - pause: minutes=10",
    )
    .spawn();
    running.wait_for("Pausing for 600 seconds");
    running.signal(Signal::INT);
    let output = running.wait();
    output.assert_says("not a terminal");
    assert_ne!(output.code(), Some(0));
}

#[test]
fn a_prompt_is_answered_on_the_terminal() {
    let lab = lab!();
    let tasks = "
  - {pause: prompt=Word echo=false, register: asked}
  - {assert: {that: asked.user_input | reverse == 'emases'}}
  - debug: var=asked";
    let mut running = playbook(&lab, "", tasks).on_terminal().spawn();
    running.wait_for("Word (output is hidden):");
    running.send("sesame\n");
    assert!(!running.wait().assert_code(0).stdout.contains("sesame"));
}

#[test]
fn a_role_refuses_variables_that_its_specification_does() {
    let lab = lab!();
    lab.sh("mkdir -p roles/r/meta roles/r/tasks; echo '- debug: msg=ran' > roles/r/tasks/main.yml");
    lab.write(
        "roles/r/meta/argument_specs.yml",
        "
argument_specs:
  main:
    options:
      count: {type: int, required: true, choices: [1, 2], description: 'As in {{ nothing }}'}
      flag: {type: bool, choices: [true]}
      users:
        type: list
        elements: dict
        options: {name: {required: true}, a: {}, b: {}}
        mutually_exclusive: [[a, b]]
",
    );
    let output = playbook(
        &lab,
        "",
        "
  - {include_role: name=r, vars: {count: '{{ 1 + 1 }}', flag: 'yes', users: [{name: x}]}}
  - validate_argument_spec: {argument_spec: {a: {type: int}}, provided_arguments: {a: x, other: 1}}
    register: direct
    failed_when: direct.argument_errors | length != 2
  - {include_role: name=r, vars: {count: 3, users: [{name: x, a: 1, b: 2}]}}",
    )
    .run();
    output
        .assert_code(2)
        .assert_says("`count` must be one of 1, 2")
        .assert_says("mutually exclusive");
    assert_eq!(output.stdout.matches("\"ran\"").count(), 1);
}

#[test]
fn raw_needs_no_agent_and_leaves_its_login_to_one() {
    let lab = lab!();
    passes(
        &lab,
        "-u deploy",
        r#"
  - {raw: "cat; echo a; seq 5000 >&2; exit 3", register: r, ignore_errors: true}
  - {raw: "echo $0 executable=/bin/dash", register: shell}
  - {raw: touch checked, check_mode: true, register: checked}
  - {raw: "pgrep -u deploy -l . | grep -v -e ssh -e sh$ -e grep", register: others, failed_when: false}
  - {raw: "echo $$ > pid; exec sleep 600", timeout: 1, register: late, ignore_errors: true}
  - raw: "while kill -0 $(cat pid); do sleep 0.1; done"
  - {raw: id -un, become: true, register: who}
  - {raw: echo a; echo b >&2, register: plain, vars: {ansible_ssh_use_tty: false}}
  - assert:
      that:
      - r is failed and r.rc == 3 and r.stdout_lines[:2] == ['a', '1'] and r.stdout_lines | length == 5001
      - plain.stdout | length == 2 and plain.stderr_lines == ['b']
      - shell is changed and shell.stdout_lines == ['/bin/dash']
      - checked is skipped and late.timedout.period == 1
      - others.stdout == '' and others.stderr == ''
      - who is changed and who.stdout | length == 6 and who.stdout_lines == ['root']"#,
    );
    assert_eq!(lab.logins(), 1);
    assert!(!lab.exists("/home/deploy/checked"));
}

#[test]
fn raw_bounds_its_output_and_shares_a_single_session() {
    let lab = lab!(Setup::default().sshd_config("MaxSessions 1"));
    passes(
        &lab,
        "-u deploy --limits output=1K",
        "
  - {raw: seq 100000, register: long}
  - ping:
  - {raw: echo a, register: r}
  - assert:
      that: [long.output_cut is defined, r.stdout_lines.0 == 'a']",
    );
}

#[test]
fn statistics_are_in_the_result() {
    let tasks = "
  - {set_stats: {data: {a: '{{ 1 + 1 }}'}, per_host: yes}, register: r}
  - assert:
      that: \"r.ansible_stats == {'data': {'a': 2}, 'per_host': true, 'aggregate': true}\"";
    let lab = lab!();
    passes(&lab, "", tasks);
}
