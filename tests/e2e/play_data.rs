//! Playbooks type data as Ansible does, keep secrets, and take what a target says as text.

use wexec_tests::{Lab, Output, built, lab};

use crate::containers::{furnish_root, start_lxc};

const FACT_CACHE: &str = "[defaults]\nfact_caching = jsonfile\nfact_caching_connection = facts\n";

fn play(lab: &Lab, flags: &str, rest: &str) -> Output {
    let play = format!("- hosts: all\n  gather_facts: false{rest}\n");
    let play = play.replace("BLABBER", &built::guest("blabber"));
    lab.write("play.yml", play.replace("RAW", &built::guest("raw-result")));
    let play = lab.wexec(&format!("play play.yml {flags}"));
    if lab.exists("ansible.cfg") {
        play.env("ANSIBLE_CONFIG", "ansible.cfg").run()
    } else {
        play.run()
    }
}

#[test]
fn values_are_typed_as_ansible_types_them_however_the_files_were_saved() {
    let lab = lab!();
    let hosts =
        "[web]\nweb[1:2] x=1\nweb3:22 x=1\n[far]\ndb[01:02]\n[2001:db8::1]:2222\n[web:vars]\ny=1\n";
    let variables = "octal: 0644\ntext: \"644\"\nswitch: yes\nversion: 1.10\nports: 22:22\n";
    let playbook = "- hosts: web
  gather_facts: false
  vars_files: [vars.yml]
  tasks:
  - assert:
      that:
      - \"[octal, text, switch, version, ports] == [420, '644', true, 1.1, 1342]\"
      - x == 1 and y == 1
      - groups.far == ['db01', 'db02', '2001:db8::1']
      - hostvars['2001:db8::1'].ansible_port == 2222
  - copy: {content: a, dest: '{{ playbook_dir }}/{{ inventory_hostname }}.a', mode: 0640}
  - copy: {content: a, dest: '{{ playbook_dir }}/{{ inventory_hostname }}.b', mode: '640'}
";
    for (start, line_end) in [("", "\n"), ("\u{feff}", "\r\n"), ("\n", "\r\n\r\n")] {
        for (name, text) in [
            ("hosts", hosts),
            ("vars.yml", variables),
            ("play.yml", playbook),
        ] {
            lab.write(name, start.to_owned() + &text.replace('\n', line_end));
        }
        lab.wexec("play play.yml -i hosts -c local")
            .run()
            .assert_code(0);
        assert_eq!(lab.sh("stat -c %a web?.?; rm web?.?"), "640\n".repeat(6));
    }
}

#[test]
fn a_play_may_remove_one_of_its_vars_files() {
    let lab = lab!();
    lab.write("brief.yml", "a: 1");
    lab.write("lasting.yml", "b: 2");
    let playbook = "- hosts: all
  gather_facts: false
  vars_files: [brief.yml, lasting.yml]
  tasks:
  - assert: {that: a == 1}
  - file: {path: brief.yml, state: absent}
  - assert: {that: [a is not defined, b == 2]}
";
    lab.write("play.yml", playbook);
    let output = lab.wexec("play play.yml -i one, -c local").run();
    output.assert_code(0).assert_says("ok=3");
}

#[test]
fn verbosity_a_vault_and_hostvars_alone_do_not_make_stat_start_file() {
    let lab = lab!();
    let program = "#!/bin/sh\necho >>/srv/work/asked; echo 'a/b; charset=c'\n";
    lab.write("bin/file", program);
    lab.write("password", "secret");
    lab.sh("chmod +x bin/file");
    let playbook = "- hosts: all
  gather_facts: false
  environment: {PATH: '/srv/work/bin:/usr/bin'}
  tasks:
  - stat: path=/etc/passwd
  - {stat: path=/etc/passwd, register: found}
  - debug: var=read
";
    lab.write("play.yml", playbook);
    for (read, runs) in [
        ("found.stat.size", 0),
        ("hostvars[groups.all[0]].found.stat.size", 0),
        ("found.stat.charset", 1),
        ("hostvars.one.found.stat.charset", 1),
        ("hostvars[groups.all[0]].found", 1),
        ("hostvars.one.get('fo' ~ 'und')", 1),
        ("hostvars.one['fo' ~ 'und']", 1),
    ] {
        lab.write("asked", "");
        lab.write("group_vars/all.yml", format!("read: \"{{{{ {read} }}}}\""));
        for command in [
            "vault encrypt group_vars/all.yml",
            "play play.yml -i one, -c local -v",
        ] {
            let command = format!("{command} --vault-password-file password");
            lab.wexec(&command).run().assert_code(0);
        }
        assert_eq!(lab.read("asked").len(), runs, "{read}");
    }
}

#[test]
fn what_a_target_says_stays_text() {
    let lab = lab!();
    let said = "{{ lookup('pipe', 'touch /srv/work/ran') }}\u{1b}[2J\u{9b}";
    lab.write("said", said);
    lab.write("ansible.cfg", FACT_CACHE);
    let facts = serde_json::json!({"ansible_facts": {
        "told": said, "ansible_host": "web2", "ansible_ssh_host": "web2", "ansible_user": "plain",
        "ansible_connection": "local", "ansible_become": true,
        "physical_host": "web2", "container_name": "box",
    }});
    lab.write("facts.json", facts.to_string());
    lab.write("inner.yml", "- assert: {that: given == said}");
    lab.write("t.j2", "{{ told }}{{ r.stdout }}");
    lab.wexec("trust").arg(built::guest("raw-result")).run();
    let same_login = "
  - shell: echo $SSH_CONNECTION $(id -un)
    register: login
    failed_when: login.stdout.split()[2:] != ['127.0.1.1', '22', 'deploy']
  - assert: {that: [told == said, ansible_facts.told == said]}";
    let head =
        "\n  vars: {said: \"{{ lookup('file', 'said') }}\", lazy: '{{ r.stdout }}'}\n  tasks:";
    let tasks = r#"
  - {command: cat /srv/work/said, register: r}
  - RAW: {path: /srv/work/echo, text: "{{ lookup('file', 'facts.json') }}"}
  - set_fact: {kept: "{{ r.stdout }}", joined: "a{{ lazy }}", cacheable: true}
  - assert: {that: [kept == said, "joined == 'a' ~ said", "hostvars.web1.kept == said"]}
  - {assert: {that: item == said}, loop: "{{ [lazy, told] }}"}
  - {assert: {that: item == said}, with_items: "{{ r.stdout_lines }}"}
  - {include_tasks: inner.yml, vars: {given: "{{ item }}"}, loop: ["{{ kept }}"]}
  - {name: "{{ kept }}", debug: var=kept}
  - debug: msg={{ kept }}
  - add_host: {name: added, note: "{{ kept }}"}
  - assert: {that: hostvars.added.note == said}
  - template: src=t.j2 dest=/srv/work/rendered
  - ignore_errors: true
    block:
    - debug: {var: "{{ kept }}"}
    - {debug: null, when: "{{ kept }}"}
    - {debug: null, when: "{{ kept[3:-8] }}"}
    - assert: {that: "{{ [kept[3:-8]] }}"}
    - fail: {msg: "{{ kept }}"}"#;
    let first = format!("{head}{tasks}{same_login}");
    // The second run has its facts from the cache.
    for rest in [first, format!("{head}{same_login}")] {
        let output = play(&lab, "-i web1, -u deploy -vvv -D", &rest);
        output.assert_code(0);
        assert!(
            !output.to_string().contains(['\u{1b}', '\u{9b}']),
            "{output}"
        );
        assert!(!lab.exists("ran"));
    }
    assert_eq!(lab.read("rendered"), said.repeat(2));
}

#[test]
fn secrets_show_nowhere_and_registered_data_is_whole() {
    let lab = lab!();
    lab.wexec("trust").arg(built::guest("blabber")).run();
    lab.write(
        "ansible.cfg",
        "[defaults]\nlog_path = log\nvault_password_file = pw\n",
    );
    lab.write("pw", "password");
    lab.write("vault.yml", r#"sealed: "Zq7'v\"a\\ult""#);
    lab.wexec("vault encrypt --vault-id pw vault.yml")
        .run()
        .assert_code(0);
    lab.write("t.j2", "key = {{ sealed }}\n");
    lab.write("empty.yml", "[]");
    let rest = r#"
  vars_files: [vault.yml]
  vars: {named: Zq7named, key: Zq7key, quiet: Zq7quiet}
  tasks:
  - name: Log in with {{ named }}
    BLABBER: {token: "{{ named }}", path: /srv/work/f, script: cat}
    register: r
  - copy: {content: "{{ r.secret }}", dest: /srv/work/whole}
  - BLABBER: {token: "{{ item.token }}"}
    loop: [{token: Zq7skipped, go: false}, {token: Zq7looped, go: true}]
    when: item.go
  - BLABBER: {token: Zq7job, script: "cat /proc/[0-9]*/cmdline >/srv/work/ps; cat"}
    async: 300
  - {name: "Use {{ sealed }}", debug: {msg: "{{ item }} {{ [item] }}"}, loop: ["{{ sealed }}"]}
  - {debug: null, loop: [{key: "{{ sealed }}"}]}
  - {include_tasks: empty.yml, loop: ["{{ sealed }}"]}
  - {include_tasks: empty.yml, loop: ["{{ quiet }}"], no_log: true}
  - template: src=t.j2 dest=/srv/work/rendered
  - command: {argv: [echo, "{{ sealed }}"]}
  - ignore_errors: true
    block:
    - BLABBER: {token: Zq7excerpt, path: "{{ absent }}"}
    - BLABBER: {logins: [{password: Zq7nested}], ending: "{{ 'unknown' }}"}
    - BLABBER: {token: "Zq7piece{{ absent }}"}
    - BLABBER: {token: "{{ key }}", path: "{{ {}[key] }}"}
    - BLABBER: {token: Zq7error, ending: error}
    - debug: {msg: "{{ {}[sealed] }}"}
    - {debug: null, delegate_to: "{{ sealed }}"}
    - {block: [include_tasks: "{{ sealed }}"], rescue: [debug: null]}
    - no_log: true
      block:
      - {name: "Use {{ quiet }}", shell: "echo {{ item }}; false", loop: ["{{ quiet }}"]}
      - {shell: "echo Zq7literal {{ absent }}"}
      - {shell: "echo Zq7literal", loop: "{{ quiet }}"}
      - {debug: var=quiet}
      - {copy: {content: "{{ quiet }}", dest: /srv/work/quiet}}"#;
    for flags in ["", "-vvv", "-vvv --json"] {
        let output = play(&lab, &format!("-i localhost, -c local -D {flags}"), rest);
        let files = lab.sh("cat ps log | tr -d '\\0'; rm f rendered quiet");
        let shown = format!("{output}{files}");
        let leaks: Vec<_> = shown.lines().filter(|line| line.contains("Zq7")).collect();
        assert!(leaks.is_empty(), "{leaks:#?}");
        output.assert_says("Log in with ********");
        assert_eq!(lab.read("whole"), "Zq7named");
    }
}

#[test]
fn cut_output_fails_a_template_that_uses_it() {
    let lab = lab!();
    let rest = r#"
  tasks:
  - {command: seq 1000, register: r}
  - {command: seq 1000, register: looped, loop: [1]}
  - {command: seq 1000, register: job, async: 300}
  - assert: {that: r.rc == 0}
  - ignore_errors: true
    block:
    - {debug: {msg: "{{ r.stdout }}"}}
    - {debug: null, when: "'999' in r.stdout"}
    - {debug: null, loop: "{{ r.stdout_lines }}"}
    - {debug: {msg: "{{ r.stdout | default('') }}"}}
    - {debug: {msg: "{{ looped.results | map(attribute='stdout') | join }}"}}
    - {set_fact: {kept: "{{ job.stdout | length }}"}}"#;
    let output = play(
        &lab,
        "-i localhost, -c local --json --limits output=100",
        rest,
    );
    let results = output.assert_code(0).results();
    for result in &results[results.len() - 6..] {
        result
            .assert_status("failed")
            .assert_says("the limit `output`");
    }
}

#[test]
fn a_new_group_counts_at_once_and_reset_connection_logs_in_anew() {
    let lab = lab!();
    let rest = "
  tasks:
  - {shell: 'echo crew:x:4321:deploy >>/etc/group', become: true}
  - {command: id -Gn, register: before}
  - meta: reset_connection
  - {command: id -Gn, register: after}
  - assert: {that: [\"'crew' in before.stdout\", \"'crew' in after.stdout\"]}";
    play(&lab, "-i web1, -u deploy", rest).assert_code(0);
    assert_eq!(lab.logins(), 3);
}

#[test]
fn facts_delegated_to_containers_are_filed_under_their_inventory_names() {
    let lab = lab!();
    furnish_root(&lab);
    start_lxc(&lab, "mon1");
    start_lxc(&lab, "mon2");
    lab.write("ansible.cfg", FACT_CACHE);
    // Nothing listens on port 9, so a login to a container's own address would fail.
    lab.write(
        "hosts",
        "metal2 ansible_host=web9
api1 ansible_host=web10 ansible_port=9 physical_host=metal1 container_name=api1
[mons]
mon1 ansible_host=web11 ansible_port=9 physical_host=metal1 container_name=mon1
mon2 ansible_host=web12 ansible_port=9 physical_host=metal2 physical_host_addr=web2 container_name=mon2
metal1 ansible_host=web1 physical_host=metal1 container_name=metal1\n",
    );
    let rest = "
  tasks:
  - {setup: null, delegate_to: '{{ item }}', delegate_facts: true, with_items: '{{ groups.mons }}'}
  - assert:
      that:
      - hostvars.mon1.ansible_hostname == 'mon1' and hostvars.mon2.ansible_hostname == 'mon2'
      - hostvars.metal1.ansible_hostname not in ['mon1', 'mon2']
      - ansible_hostname is undefined";
    play(&lab, "-i hosts -l api1 -u deploy", rest).assert_code(0);
    assert_eq!(lab.logins(), 2);
    let cached = lab.sh("ls facts | sed 's/^s1_//'; grep -l mon2 facts/* | wc -l");
    assert_eq!(cached, "metal1\nmon1\nmon2\n1\n");

    lab.sh("lxc-stop --kill --name mon2");
    let rest = "\n  tasks: [{command: touch /tmp/ran, delegate_to: mon2}]";
    let output = play(&lab, "-i hosts -l api1 -u deploy", rest);
    output.assert_code(4).assert_says("container mon2 on web2");
    assert!(!lab.exists("/tmp/ran"));
}

#[test]
fn a_float_in_json_keeps_its_last_digit() {
    let lab = lab!();
    let rest = r#"
  tasks:
  - debug: {msg: "is {{ '51.248178375505404' | from_json }}"}"#;
    let output = play(&lab, "-i localhost, -c local --json", rest);
    let results = output.assert_code(0).results();
    assert_eq!(results[0]["msg"], "is 51.248178375505404");
}

#[test]
fn local_tasks_work_in_the_playbooks_folder() {
    let lab = lab!();
    let tasks = "[{shell: pwd > seen}, {copy: {src: seen, dest: copied, remote_src: true}}]";
    let play = format!("- {{hosts: localhost, gather_facts: false, tasks: {tasks}}}");
    lab.write("site/site.yml", play);
    lab.wexec("play site/site.yml").run().assert_code(0);
    assert_eq!(lab.read("site/copied"), "/srv/work/site\n");
}
