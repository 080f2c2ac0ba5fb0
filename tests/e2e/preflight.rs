//! A run that is sure to reach what wexec lacks touches no host, and any other run goes ahead.

use wexec_tests::{Lab, Output, lab};

fn furnish(lab: &Lab) {
    for (path, text) in [
        ("lacks.yml", "- no_such: "),
        ("ends.yml", "- meta: end_play"),
        ("harmless.yml", "- debug: "),
        ("unsets.yml", "wanted: false"),
        ("debugs.yml", "- {debug: , debugger: always}"),
        ("roles/lacks/tasks/main.yml", "- no_such: "),
        ("roles/left/tasks/main.yml", "[meta: end_role, no_such: ]"),
        ("templates/lacks.j2", "one\n{{ late | no_such }}"),
        ("templates/outer.j2", "{% include 'lacks.j2' %}"),
        (
            "templates/if.j2",
            "{% if wanted %}{{ 1 | no_such }}{% endif %}",
        ),
    ] {
        lab.write(path, text);
    }
}

/// Runs a task that leaves a mark and registers `late`, and then `tasks`. `rest` ends the file.
fn play(lab: &Lab, flags: &str, tasks: &str, rest: &str) -> Output {
    lab.sh("rm -f touched");
    lab.write(
        "site.yml",
        format!(
            "- hosts: all
  gather_facts: false
  vars: {{wanted: true, odd: '{{{{ late | no_such }}}}', both: {{odd: '{{{{ odd }}}}', even: 2}}}}
  tasks:
    - {{copy: {{dest: touched, content: ''}}, register: late, tags: always}}
    - block: [{tasks}]
{rest}"
        ),
    );
    (lab.wexec(&format!("play site.yml -i a,b -c local {flags}"))).run()
}

#[test]
fn what_is_sure_to_be_reached_stops_the_run_first() {
    let lab = lab!();
    furnish(&lab);
    let (name, here) = ("no_such", "site.yml:6");
    #[rustfmt::skip]
    let cases = [
        ("no_such: ", name, here),
        ("{no_such: , ignore_errors: true}", name, here),
        ("{no_such: , when: wanted, loop: [1]}", name, here),
        ("{no_such: , when: inventory_hostname == 'b'}", name, here),
        ("{no_such: , when: item == 2, with_items: [1, 2]}", name, here),
        ("{meta: end_host, when: inventory_hostname == 'a'}, no_such: ", name, here),
        ("{block: [fail: ], rescue: [debug: ]}, no_such: ", name, here),
        ("{block: [debug: ], always: [no_such: ]}", name, here),
        ("{include_tasks: harmless.yml, when: late is succeeded}, no_such: ", name, here),
        ("include_tasks: lacks.yml", name, "lacks.yml:1"),
        ("{include_tasks: '{{ item }}.yml', loop: [harmless, lacks]}", name, "lacks.yml:1"),
        ("include_role: {name: lacks}", name, "main.yml:1"),
        ("include_tasks: debugs.yml", "`debugger`", "debugs.yml:1"),
        ("{ping: , module_defaults: {group/no_such: {}}}", "no such group", here),
        ("ping: {no_such: 1}", name, here),
        ("{user: {name: x, ssh_key_passphrase: x}, ignore_errors: true}", "ssh_key_passphrase", here),
        ("unarchive: {src: a, dest: b, extra_opts: [--touch]}", "--touch", here),
        ("get_url: {url: 'ftp://{{ late.dest }}', dest: b}", "ftp:", here),
        ("group: {name: a, local: '{{ wanted }}'}", "local", here),
        ("package: {name: a, use: portable}", "portable", here),
        ("{ping: , connection: winrm}", "winrm", here),
        ("debug: {msg: '{{ late | no_such }}'}", name, here),
        ("debug: {msg: '{{ odd }}'}", name, here),
        ("debug: {msg: \"{{ lookup('no_such') }}\"}", name, here),
        ("debug: {msg: \"{{ late.dest | password_hash('argon2') }}\"}", "argon2", here),
        ("debug: {msg: \"{{ [1] | map('no_such') }}\"}", name, here),
        ("{debug: , when: late is no_such}", name, here),
        ("{debug: , failed_when: late is no_such}", name, here),
        ("{debug: , with_no_such: [1]}", name, here),
        ("template: {src: lacks.j2, dest: a}", name, "lacks.j2:2"),
        ("template: {src: outer.j2, dest: a}", name, "lacks.j2:2"),
        ("{template: {src: '{{ item }}.j2', dest: a}, loop: [lacks]}", name, "lacks.j2:2"),
        ("template: {src: if.j2, dest: a}", name, "if.j2:1"),
    ];
    let refuses = |tasks, rest, name, place| {
        let output = play(&lab, "", tasks, rest);
        output.assert_code(2).assert_says(name).assert_says(place);
        assert!(!lab.exists("touched"), "{tasks}: {output}");
    };
    for (tasks, name, place) in cases {
        refuses(tasks, "", name, place);
    }
    let (later, handler) = ("site.yml:7", "  handlers: [{name: h, no_such: }]");
    refuses(
        "meta: end_play",
        "- {hosts: b, tasks: [no_such: ]}",
        name,
        later,
    );
    refuses("debug: ", "- {hosts: b, strategy: no_such}", name, later);
    refuses("{command: 'true', notify: h}", handler, name, later);
}

#[test]
fn what_may_not_be_reached_stops_nothing() {
    let lab = lab!();
    furnish(&lab);
    let wanted = "{no_such: , when: wanted}";
    let runs = |flags, tasks: &str, rest| {
        play(&lab, flags, tasks, rest).assert_code(0);
        assert!(lab.exists("touched"), "{tasks}");
    };
    for tasks in [
        "{no_such: , when: not wanted}",
        "{no_such: , when: late is not defined}",
        "{no_such: , when: inventory_hostname == 'b', run_once: true}",
        "{no_such: , tags: never}",
        "{debug: , debugger: always, when: not wanted}",
        "{include_tasks: '{{ item }}.yml', loop: [ends, lacks]}",
        "{no_such: , loop: []}",
        "{no_such: , with_fileglob: ['*.none']}",
        "{debug: , when: [false, late is no_such]}",
        &format!("set_fact: {{wanted: false}}, {wanted}"),
        &format!(
            "{{set_fact: {{a: 1}}, module_defaults: {{set_fact: {{wanted: false}}}}}}, {wanted}"
        ),
        &format!("include_vars: unsets.yml, {wanted}"),
        "setup: {gather_subset: min}, {no_such: , when: ansible_system is not defined}",
        "setup: {gather_subset: min}, {ping: , connection: \"{{ 'local' if ansible_system is defined else 'winrm' }}\"}",
        "setup: {gather_subset: min}, {ping: , vars: {ansible_connection: \"{{ 'local' if ansible_facts else 'winrm' }}\"}}",
        "group_by: key=new, {no_such: , when: \"'new' not in group_names\"}",
        "{meta: end_play, when: late is succeeded}, no_such: ",
        "{include_tasks: ends.yml, when: late is succeeded}, no_such: ",
        "include_tasks: \"{{ 'ends' if late is succeeded }}.yml\", no_such: ",
        "{include_tasks: lacks.yml, when: late is failed}",
        "{copy: {dest: made.yml, content: '- debug:'}}, include_tasks: made.yml",
        "{copy: {dest: stale.yml, content: '- debug:'}}, include_tasks: stale.yml",
        "{shell: 'echo new >./stale.j2'}, template: {src: stale.j2, dest: a}",
        "{ping: , module_defaults: {group/no_such: {}}, tags: never}",
        "import_role: {name: left}",
        "{block: [debug: ], rescue: [no_such: ]}",
        "{block: [fail: , no_such: ], rescue: [debug: ]}",
        "ping: {no_such: '{{ late.none | default(omit) }}'}",
        "{ping: {no_such: 1}, ignore_errors: true}",
        "debug: {msg: '{{ 1 | no_such if late is failed else 2 }}'}",
        "debug: {msg: '{{ wanted | default(odd) }} {{ both.even }}'}",
        "debug: {msg: \"{{ [] | map('no_such') }}\"}",
        "{template: {src: if.j2, dest: a}, vars: {wanted: false}}",
    ] {
        lab.write("stale.yml", "- no_such: ");
        lab.write("stale.j2", "{{ 1 | no_such }}");
        runs("", tasks, "");
    }
    runs(
        "",
        "{block: [{command: 'false', notify: h}], rescue: [debug: ]}",
        "  handlers: [{name: h, no_such: }]",
    );
    runs(
        "",
        "{set_fact: {wanted: false}, changed_when: late is succeeded, notify: h}, meta: flush_handlers, no_such: ",
        "  handlers: [{name: h, meta: end_host, when: not wanted}]",
    );
    lab.write("flag.yml", "flag: true");
    runs(
        "",
        "copy: {dest: flag.yml, content: 'flag: false'}",
        "- {hosts: a, gather_facts: false, vars_files: [flag.yml], tasks: [{no_such: , when: flag}]}",
    );
    runs(
        "",
        "{debug: , notify: h}",
        "  handlers: [{name: h, no_such: }]",
    );
    runs("", "debug: ", "- {hosts: none, tasks: [no_such: ]}");
    runs(
        "",
        "group_by: key=new",
        "- {hosts: 'all:!new', tasks: [no_such: ]}",
    );
    runs("-l a", "{no_such: , when: inventory_hostname == 'b'}", "");
    runs("-t other", "no_such: ", "");
    runs("-e '{\"wanted\": false}'", wanted, "");
    let tasks = "no_such: , {name: here, debug: }";
    play(&lab, "--start-at-task here", tasks, "").assert_code(0);
}

#[test]
fn a_refused_keyword_keeps_its_task_from_being_sent_ahead() {
    let lab = lab!();
    for keyword in ["debugger: always", "module_defaults: {group/no_such: {}}"] {
        let refused = format!("{{command: touch ran, {keyword}}}");
        let block = format!("{{block: [command: 'true', {refused}], when: late is succeeded}}");
        play(&lab, "-l a", &format!("debug: , {block}"), "").assert_code(2);
        assert!(lab.exists("touched") && !lab.exists("ran"), "{keyword}");
    }
}

#[test]
fn the_check_runs_no_lookup() {
    let lab = lab!();
    let once = "{{ lookup('pipe', 'echo >> log; echo harmless') }}";
    furnish(&lab);
    let tasks = format!("{{include_tasks: \"{once}.yml\", run_once: true}}, no_such: ");
    play(&lab, "", &tasks, "").assert_code(2);
    assert_eq!(lab.read("log"), "\n");
}

#[test]
fn the_check_runs_no_lookup_in_the_name_of_a_vars_file() {
    let lab = lab!();
    furnish(&lab);
    let name = "{{ lookup('pipe', 'echo >> log; echo unsets.yml') }}";
    let later = format!("- {{hosts: a, vars_files: [\"{name}\"]}}");
    play(&lab, "", "no_such: ", &later).assert_code(2);
    // Loading the playbook runs it once, as in Ansible.
    assert_eq!(lab.read("log"), "\n");
}

#[test]
fn a_vault_without_its_password_is_named_for_a_host_and_for_a_delegate() {
    let lab = lab!();
    lab.write("password", "sesame");
    lab.write("host_vars/b.yml", "colour: red");
    let encrypt = lab.wexec("vault encrypt --vault-password-file password host_vars/b.yml");
    encrypt.run().assert_code(0);
    let why = "b.yml: no vault password was given";
    play(&lab, "", "ping: ", "").assert_says(why);
    assert!(!lab.exists("touched"));
    let delegated = play(&lab, "-l a", "{ping: , delegate_to: b}", "");
    delegated.assert_code(2).assert_says(why);
}
