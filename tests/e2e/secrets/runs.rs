//! A run shows nothing that Ansible would hide, and leaves ordinary words alone.

use wexec_tests::{Lab, Program, ansible_lab, lab};

/// Writes the vault and a playbook of these tasks. The run has a log.
fn play<'lab>(lab: &'lab Lab, flags: &str, vault: &str, tasks: &str) -> Program<'lab> {
    lab.write("pw", "sesame");
    lab.write("vault.yml", vault);
    lab.wexec("vault encrypt --vault-id pw vault.yml")
        .run()
        .assert_code(0);
    let head = "- hosts: all\n  gather_facts: false\n  vars_files: [vault.yml]\n  tasks:";
    lab.write("site.yml", format!("{head}{tasks}"));
    let command = format!("play -i a, -c local --vault-id pw site.yml {flags}");
    lab.wexec(&command).env("ANSIBLE_LOG_PATH", "log")
}

#[track_caller]
fn assert_nowhere(lab: &Lab, output: impl ToString, parts: &[&str]) {
    let shown = output.to_string() + &lab.read("log");
    let leaks = (shown.lines()).filter(|line| parts.iter().any(|part| line.contains(part)));
    let leaks = Vec::from_iter(leaks.take(5).map(|line| format!("{line:.300}")));
    assert!(leaks.is_empty(), "{leaks:#?}");
}

const TWO_PROGRAMS: &str = "
  - {shell: 'echo kept$((1+1)); until test -e one; do sleep 0.02; done # typed', register: r}
  - shell: echo x://a:typed@b passing$((1+1)); until test -e two; do sleep 0.02; done";

#[test]
fn a_status_line_has_the_last_line_only_of_a_task_that_does_not_register() {
    let lab = lab!();
    let mut run = play(&lab, "", "{}", TWO_PROGRAMS).on_terminal().spawn();
    run.wait_for("a: running (1s)");
    lab.write("one", "");
    run.wait_for("@b passing2 (");
    lab.write("two", "");
    assert_nowhere(&lab, run.wait().assert_code(0), &["kept2", "typed"]);
    assert_nowhere(&lab, "", &["passing2"]);
}

#[test]
fn a_slow_programs_output_needs_the_verbose_flag() {
    let lab = lab!();
    let tasks = "
  - shell: echo said$((1+1)); echo said$((1+1)) >&2; sleep ${NAP:-0}
  - {debug: {msg: \"{{ lookup('pipe', 'echo moaned$((1+1)) >&2; false') }}\"}}";
    let output = play(&lab, "", "{}", tasks).env("NAP", "2.5").run();
    assert_nowhere(&lab, output.assert_code(2), &["said2", "moaned2"]);
    let output = play(&lab, "-v", "{}", tasks).run();
    output.assert_says("s: said2").assert_says("moaned2");
}

#[test]
fn a_vaulted_secret_is_masked_across_pieces_and_before_a_cut() {
    let lab = lab!();
    let vault = format!("token: Zq7{}Xw9\nkey: \"Vb\\nJm\\nVb\\n\"", "k".repeat(120));
    let tasks = r#"
  - shell: yes 'with {{ token }} ok' | head -2000 >text; cat text
  - shell: for n in 5 999; do dd bs=1 count=$n 2>/dev/null; sleep 0.3; done; printf Z
    args: {stdin: "{{ token }} {{ key }}"}
  - shell: for n in 3 3 3; do dd bs=1 count=$n 2>/dev/null; sleep 0.2; done
    args: {stdin: "{{ key }}"}
  - {file: {path: x, state: "{{ token }}"}, ignore_errors: true}"#;
    for flags in ["-v", "-v --json --limits output=1000"] {
        let output = play(&lab, flags, &vault, tasks).run();
        output.assert_code(0).assert_says("with ******** ok");
        assert_nowhere(&lab, &output, &["Zq7", "kkk", "Xw9", "Vb", "Jm"]);
        // What was held back as the possible start of a secret comes in the end.
        assert!(output.stdout.contains("s: Z\n") || output.stdout.contains("\"text\":\"Z\""));
    }
}

#[test]
fn ordinary_words_from_a_vault_stay_and_its_file_is_not_listed() {
    let lab = lab!();
    let vault = "env: production\nvault_db_user: shop\nport: 4711\npasswords: {db: letmein}";
    let tasks = r#"
  - name: Deploy shop to {{ env }}
    debug: {msg: "/srv/{{ vault_db_user }} with {{ passwords.db }}"}
  - include_vars: vault.yml"#;
    let output = play(&lab, "-v", vault, tasks).run();
    (output.assert_code(0))
        .assert_says("TASK [Deploy shop to production]")
        .assert_says("/srv/shop with ********");
    assert_nowhere(&lab, output, &["letmein", "4711"]);
}

#[test]
fn the_login_of_a_url_is_in_no_message() {
    let lab = lab!();
    let tasks = r#"
  - ignore_errors: true
    block:
    - {unarchive: {src: "{{ url }}", dest: .}, register: a}
    - {unarchive: {src: "{{ url }}", dest: ., remote_src: true}, register: b}
    - {get_url: {url: "{{ url | replace('99', '/99') }}", dest: x}, register: c}
    - {git: {repo: "{{ url }}", dest: x}, register: d}
    - {rpm_key: {key: "{{ url }}"}, register: e}
    - {debug: {msg: "{{ lookup('url', url) }}"}, register: f}
    - {debug: {msg: "{{ lookup('file', url) }}"}, register: g}
    - {command: "false {{ url }}"}
    - {command: "false", loop: ["{{ url }}"]}
  - assert: {that: ["item is failed", "'tiger' not in item | to_json"]}
    loop: "{{ [a, b, c, d, e, f, g] }}""#;
    lab.write("url.yml", "url: http://ann:tiger99@127.0.0.1:1/app.tgz");
    let output = play(&lab, "-v -e @url.yml", "{}", tasks).run();
    assert_nowhere(&lab, output.assert_code(0), &["tiger"]);
}

#[test]
fn a_diff_or_an_error_shows_no_content_that_ansibles_lacks() {
    let lab = lab!();
    lab.sh("mkdir parts out; echo hush >parts/a; tar cf a.tar parts
        echo sesame >pw; printf 'one\\nhush {{ absent }}\\n' >t.j2; echo loud >plain
        yes hush | head -30000 >large");
    lab.wexec("vault encrypt --vault-id pw t.j2")
        .run()
        .assert_code(0);
    let tasks = "
  - copy: {src: parts/a, dest: out/copied, remote_src: true}
  - assemble: {src: parts, dest: out/assembled}
  - unarchive: {src: a.tar, dest: out}
  - copy: {src: plain, dest: out/plain}
  - copy: {src: large, dest: out/large}
  - debug: {msg: '{{ absent }}'}
    loop: [{name: a, password: hush}]
    loop_control: {label: '{{ item.name }}'}
    ignore_errors: true
  - template: {src: t.j2, dest: out/rendered}";
    let output = play(&lab, "-D", "{}", tasks).run();
    output
        .assert_code(2)
        .assert_says("+loud")
        .assert_says("t.j2:2");
    assert_nowhere(&lab, output, &["hush"]);
    assert_eq!(
        lab.sh("cat out/copied out/assembled out/parts/a"),
        "hush\n".repeat(3)
    );
}

#[test]
fn what_a_password_client_says_is_shown_only_if_it_fails() {
    let lab = lab!();
    lab.write("keys-client", "#!/bin/sh\necho muttered >&2; cat pw");
    lab.sh("chmod +x keys-client");
    play(&lab, "", "{}", " [debug: null]").run().assert_code(0);
    let run = || {
        lab.wexec("play -i a, --vault-id keys-client site.yml")
            .run()
    };
    assert_nowhere(&lab, run().assert_code(0), &["muttered"]);
    lab.sh("rm pw");
    run().assert_code(2).assert_says("muttered");
}

#[test]
fn the_settings_bound_what_a_diff_shows() {
    let lab = lab!();
    lab.sh("printf 'hush\\nold\\n' >a; printf 'hush\\nnew\\n' >b");
    let run = |name, value| {
        let output = play(&lab, "-C -D", "{}", " [copy: src=b dest=a]")
            .env(name, value)
            .run();
        assert_nowhere(&lab, output.assert_code(0), &["hush"]);
        output
    };
    run("ANSIBLE_DIFF_CONTEXT", "0").assert_says("-old\n+new\n");
    run("ANSIBLE_MAX_DIFF_SIZE", "8").assert_says("a: content differs");
}

#[test]
fn a_private_answer_is_masked_unless_it_is_an_ordinary_one() {
    let lab = lab!();
    let text = "- hosts: all
  gather_facts: false
  vars_prompt: [{name: env, prompt: Where}, {name: word, prompt: Word}]
  tasks:
  - {pause: {prompt: Sure, echo: false}, register: r}
  - debug: {msg: '{{ env }} {{ word }} {{ r.user_input }}'}";
    lab.write("site.yml", text);
    let mut run = lab.wexec("play -i a, site.yml").on_terminal().spawn();
    for (question, answer) in [
        ("Where: ", "shop\n"),
        ("Word: ", "otter\n"),
        ("hidden): ", "yes\n"),
    ] {
        run.wait_for(question);
        run.send(answer);
    }
    run.wait().assert_code(0).assert_says("shop ******** yes");
}

#[test]
fn a_password_that_is_a_plain_word_is_masked_where_its_task_could_show_it() {
    let lab = lab!();
    let tasks = r#"
  - ignore_errors: true
    block:
    - name: Ask as admin
      uri: {url: "http://127.0.0.1:1/", url_password: "{{ item }}"}
      loop: [admin, "!", hunter2]
    - {uri: {url: "http://127.0.0.1:1/otter", url_password: otter}, register: r}
  - name: Make the admin's folder!
    debug: {msg: "/srv/admin! hunter2 {{ r.url }}"}"#;
    let output = play(&lab, "", "{}", tasks).run();
    (output.assert_code(0))
        .assert_says("TASK [Ask as admin]")
        .assert_says("TASK [Make the admin's folder!]")
        .assert_says("/srv/admin! ******** http://127.0.0.1:1/********");
    let hidden = ["=admin", "\"admin", "=!", "hunter2", "otter"];
    assert_nowhere(&lab, output, &hidden);
}

#[test]
fn a_lookup_does_not_wait_for_a_daemon_that_keeps_its_standard_error() {
    let lab = lab!();
    let daemon = "(until test -e go; do sleep 0.02; done) >/dev/null &";
    let tasks = format!("\n  - debug: {{msg: \"{{{{ lookup('pipe', '{daemon} echo up') }}}}\"}}");
    let output = play(&lab, "", "{}", &tasks).run();
    lab.write("go", "");
    output.assert_code(0).assert_says("\"up\"");
}

#[test]
fn the_login_in_the_message_of_a_success_is_registered_and_not_shown() {
    let (lab, venv) = ansible_lab!();
    let module = "#!/usr/bin/python
from ansible.module_utils.basic import AnsibleModule
AnsibleModule({}).exit_json(msg='db://ann:tiger99@b')";
    lab.write("library/mine.py", module);
    let path = format!("{}/bin:/usr/sbin:/usr/bin", venv.display());
    let trusted = lab.wexec("trust mine").env("PATH", &path).run();
    trusted.assert_code(0);
    let tasks = "
  - {mine: null, register: r}
  - copy: {content: '{{ r.msg }}', dest: /srv/work/kept}";
    let output = play(&lab, "-v", "{}", tasks).env("PATH", &path).run();
    output.assert_code(0).assert_says("db://********@b");
    assert_nowhere(&lab, output, &["tiger"]);
    assert_eq!(lab.read("kept"), "db://ann:tiger99@b");
}
