//! Values keep their bytes, digits and types, and only the parts that are used are rendered.

use wexec_tests::web::Server;
use wexec_tests::{Lab, Output, lab};

fn play(lab: &Lab, tasks: &str) -> Output {
    let play = format!("- hosts: all\n  gather_facts: false\n  tasks:{tasks}\n");
    lab.write("p.yml", play);
    lab.wexec("play p.yml -i one,two -c local -l one").run()
}

#[test]
fn what_a_module_returns_keeps_bytes_that_are_not_utf8() {
    let lab = lab!();
    lab.sh(r#"mkdir old; name=$(printf 'caf\351'); touch "old/$name"; ln -s "$name" link; echo "$name" > in"#);
    let tasks = "
  - {command: cat in, register: command}
  - {raw: cat in, register: raw}
  - {find: paths=old, register: found}
  - {stat: path=link, register: link}
  - copy:
      dest: out
      content: '{{ command.stdout }} {{ raw.stdout_lines[0] }} {{ found.files[0].path }} {{ link.stat.lnk_target }}'
  - file: {path: '{{ found.files[0].path }}', state: absent}";
    let output = play(&lab, tasks);
    output
        .assert_code(2)
        .assert_says("`path` holds bytes that are not UTF-8");
    assert_eq!(
        lab.read_bytes("out"),
        b"caf\xe9 caf\xe9 old/caf\xe9 caf\xe9"
    );
}

#[test]
fn a_large_number_from_a_target_or_a_script_keeps_its_digits() {
    let lab = lab!();
    lab.write("facts/own.fact", r#"{"id": 18446744073709551617}"#);
    lab.write(
        "hosts",
        r#"#!/bin/sh
echo '{"all": {"hosts": ["one"], "vars": {"id": -18446744073709551617}}, "_meta": {"hostvars": {}}}'"#,
    );
    lab.sh("chmod +x hosts");
    lab.write(
        "p.yml",
        "
- hosts: all
  gather_facts: false
  tasks:
  - setup: {fact_path: /srv/work/facts, gather_subset: '!all'}
  - {command: {argv: [printf, '%s', '{{ id - 1 }}']}, register: given}
  - copy: {dest: out, content: '{{ ansible_local.own.id + 1 }} {{ given.stdout }}'}
  - uri: {url: 'http://localhost/', headers: {id: '{{ id }}'}}",
    );
    let output = lab.wexec("play p.yml -i hosts -c local").run();
    output.assert_code(2).assert_says("more than 64 bits");
    let expected = "18446744073709551618 -18446744073709551618";
    assert_eq!(lab.read("out"), expected);
    let listed = lab.wexec("inventory -i hosts --host one").run();
    listed.assert_says(r#""id": -18446744073709551617"#);
}

#[test]
fn a_body_is_sent_with_numbers_of_any_size() {
    let lab = lab!();
    let server = Server::http(&lab);
    let url = &server.url;
    let tasks = format!(
        "
  - uri: {{url: '{url}', method: POST, body_format: '{{{{ item }}}}', body: {{id: 18446744073709551617, all: [.nan]}}}}
    loop: [json, form-urlencoded]"
    );
    play(&lab, &tasks).assert_code(0);
    let requests = server.requests();
    let bodies = Vec::from_iter(requests.iter().filter_map(|it| it.lines().last()));
    // The server notes requests in lower case.
    let json = r#"{"id": 18446744073709551617, "all": [nan]}"#;
    assert_eq!(bodies, [json, "id=18446744073709551617&all=nan"]);
}

#[test]
fn a_typed_character_is_not_taken_for_the_byte_that_it_could_stand_for() {
    let lab = lab!();
    lab.write("hosts", "one ini=\u{10fe80}\n");
    lab.write("host_vars/one.json", r#"{"json": "\udbff\ude81"}"#);
    lab.write(
        "p.yml",
        r#"
- hosts: all
  gather_facts: false
  vars: {yaml: "\U0010FE82", byte: "{{ '/w==' | b64decode }}"}
  tasks:
  - copy: {dest: out, content: "{{ ini }}{{ json }}{{ yaml }}{{ flag }}{{ yaml | from_yaml }}"}
  - uri: {url: 'http://localhost/', headers: "{{ {byte: 'a'} }}"}"#,
    );
    let run = lab.wexec("play p.yml -i hosts -c local -e flag=\u{10feff}");
    let output = run.run();
    output.assert_code(2).assert_says("`headers` holds bytes");
    let expected = "\u{10fe80}\u{10fe81}\u{10fe82}\u{10feff}\u{10fe82}";
    assert_eq!(lab.read_bytes("out"), expected.as_bytes());
}

#[test]
fn the_fact_cache_keeps_dates_and_large_numbers() {
    let lab = lab!();
    lab.sh("chmod o-w .");
    lab.write(
        "ansible.cfg",
        "[defaults]\nfact_caching = jsonfile\nfact_caching_connection = cache\n",
    );
    let store = "
  - set_fact: {cacheable: true, kept: [2020-01-02, 2020-01-02T03:04:05+02:00, '{{ 2 ** 200 }}', .inf]}";
    play(&lab, store).assert_code(0);
    let read = "
  - assert:
      that: kept[0].day == 2 and kept[1].utcoffset().seconds == 7200 and kept[2] == 2 ** 200 and kept[3] > 1";
    play(&lab, read).assert_code(0);
}

#[test]
fn an_entry_that_is_not_used_runs_no_lookup() {
    let lab = lab!();
    lab.write(
        "group_vars/all.yml",
        r#"
settings: "{% if true %}{{ chosen }}{% endif %}"
chosen: "{{ nothing | default(defaults) }}"
defaults: {port: 80, token: "{{ lookup('pipe', 'touch ran') }}"}"#,
    );
    let tasks = "
  - assert:
      that:
      - settings.port == 80
      - hostvars.two.settings.port == 80
      - lookup('vars', 'settings').port == 80
      - ([settings] + [chosen]) | selectattr('port') | map(attribute='port') | sum == 160
      - (true | ternary(settings, {})).port == 80
  - command: test ! -e ran
  - debug: var=settings
  - command: test -e ran";
    play(&lab, tasks).assert_code(0);
}

#[test]
fn a_fact_that_is_nested_ever_deeper_fails_its_task() {
    let lab = lab!();
    let tasks = "
  - set_fact: {deep: '{{ [[[[deep | default(1)]]]] }}'}
    loop: '{{ range(60) | list }}'";
    let output = play(&lab, tasks);
    output
        .assert_code(2)
        .assert_says("nested more than 200 deep");
}

#[test]
fn a_module_searches_a_long_file_to_its_end() {
    let lab = lab!();
    lab.sh("mkdir logs; seq -f 'event number = %g' 80000 > logs/all");
    let tasks = r"
  - find: {paths: logs, contains: '(?<=number = )79999\b', read_whole_file: true}
    register: found
  - assert: {that: found.matched == 1}";
    play(&lab, tasks).assert_code(0);
}
