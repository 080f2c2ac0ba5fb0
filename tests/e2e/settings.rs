//! A setting or a plugin that could change a result works, or stops the run.

use wexec_tests::{Lab, Output, lab};

const TOUCH: &str = "- hosts: all
  gather_facts: false
  tasks:
  - copy: {dest: /srv/work/touched, content: ''}
";

fn play(lab: &Lab, files: &[(&str, &str)]) -> Output {
    lab.sh("chmod o-w .; rm -f touched");
    files.iter().for_each(|(path, text)| lab.write(path, text));
    lab.wexec("play -i a, -c local site.yml").run()
}

#[track_caller]
fn assert_stopped(lab: &Lab, output: &Output, why: &str) {
    output.assert_code(2).assert_says(why);
    assert!(!lab.exists("touched"), "{output}");
}

#[test]
fn an_unapproved_vars_plugin_stops_the_run_wherever_ansible_would_find_it() {
    let lab = lab!();
    let site = format!("{TOUCH}  - {{include_role: {{name: late}}}}");
    lab.write("roles/late/tasks/main.yml", "- ping:");
    lab.write("ansible.cfg", "[defaults]\nhome = own");
    for folder in [
        "vars_plugins",
        "roles/late/vars_plugins",
        "own/plugins/vars/deep",
    ] {
        let path = format!("{folder}/secrets.py");
        let output = play(
            &lab,
            &[("site.yml", &site), (&path, "class VarsModule: pass")],
        );
        assert_stopped(&lab, &output, "the vars plugin 'secrets'");
        output.assert_says(folder.trim_end_matches("/deep"));
        let check = lab.wexec("play -i a, site.yml --syntax-check").run();
        check.assert_code(4).assert_says("need Ansible");
        let dormant = "class VarsModule:\n  REQUIRES_ENABLED = True";
        play(&lab, &[(&path, dormant)]).assert_code(0);
    }
}

#[test]
fn a_plugin_that_takes_over_a_name_stops_only_a_run_that_uses_the_name() {
    let lab = lab!();
    lab.write(
        "filter_plugins/own.py",
        "class F:\n def filters(self):\n  return {'unique': f}",
    );
    lab.write(
        "test_plugins/own.py",
        "class T:\n def tests(self):\n  return dict(match=f)",
    );
    lab.write("lookup_plugins/env.py", "");
    lab.write("connection_plugins/ssh.py", "");
    lab.write("strategy_plugins/free.py", "");
    let with = |code: &str| format!("{TOUCH}  - debug: {{msg: \"{{{{ {code} }}}}\"}}");
    for (code, what) in [
        ("[1] | unique", "the filter plugin 'unique'"),
        ("[[1]] | map('ansible.legacy.unique')", "filter_plugins"),
        ("'a' is match('a')", "the test plugin 'match'"),
        ("lookup('env', 'HOME')", "the lookup plugin 'env'"),
    ] {
        assert_stopped(&lab, &play(&lab, &[("site.yml", &with(code))]), what);
    }
    play(&lab, &[("site.yml", &with("[1] | ansible.builtin.unique"))]).assert_code(0);
    let free = TOUCH.replace("  tasks", "  strategy: free\n  tasks");
    assert_stopped(
        &lab,
        &play(&lab, &[("site.yml", &free)]),
        "the strategy plugin 'free'",
    );
    let in_inventory = [
        ("site.yml", TOUCH),
        ("group_vars/all", "x: '{{ [1] | unique }}'"),
    ];
    assert_stopped(
        &lab,
        &play(&lab, &in_inventory),
        "the filter plugin 'unique'",
    );
    (lab.wexec("run all -i web1, -m ping --playbook-dir .").run())
        .assert_says("the connection 'ssh' is a Python plugin");
}

#[test]
fn a_file_that_the_run_has_changed_is_read_again() {
    let lab = lab!();
    let site = "- hosts: all
  gather_facts: false
  tasks:
  - {include_tasks: turn.yml, loop: [1, 2, 3]}
  - shell: 'echo - set_fact: {made: new} > later.yml; mkdir -p roles/r/tasks; cp later.yml roles/r/tasks/main.yml'
  - include_tasks: later.yml
  - assert: {that: made == 'new'}
  - include_role: {name: r}
  - copy: {dest: host_vars/b.yml, content: 'size: 7'}
  - {add_host: {name: b}}
  - assert: {that: hostvars.b.size == 7}
  - {add_host: {name: c}}
  - copy: {dest: host_vars/c.yml, content: 'size: 8'}
  - copy: {dest: host_vars/a.yml, content: 'size: 9'}
- hosts: a,c
  gather_facts: false
  tasks:
  - assert: {that: [hostvars.c.size == 8, hostvars.a.size is undefined]}
";
    let turn = "- shell: 'echo release: {{ item }} > release.yml'
- include_vars: release.yml
- assert: {that: [release == item, \"lookup('template', 'release.yml') | trim == 'release: ' ~ item\"]}";
    let files = [
        ("site.yml", site),
        ("turn.yml", turn),
        ("later.yml", "- set_fact: {made: old}"),
        ("host_vars/other.yml", ""),
    ];
    play(&lab, &files).assert_code(0);
}

#[test]
fn a_setting_that_asks_for_an_error_gets_one() {
    let lab = lab!();
    let twice = TOUCH.replace("  tasks", "  vars: {x: 1, x: 2}\n  tasks");
    let typo = TOUCH.replace("all", "all,wbe");
    for (setting, site, why) in [
        (
            "[defaults]\nduplicate_dict_key = error",
            &*twice,
            "the key 'x' is also on line",
        ),
        (
            "[inventory]\nhost_pattern_mismatch = error",
            &typo,
            "host_pattern_mismatch",
        ),
        (
            "[inventory]\nenable_plugins = ini, yaml",
            TOUCH,
            "enable_plugins lacks host_list",
        ),
    ] {
        let output = play(&lab, &[("ansible.cfg", setting), ("site.yml", site)]);
        output.assert_says(why);
        assert!(!lab.exists("touched"), "{output}");
        play(&lab, &[("ansible.cfg", "")]).assert_code(0);
    }
    lab.write("ansible.cfg", "[inventory]\nunparsed_is_failed = true");
    (lab.wexec("play site.yml").run().assert_code(1)).assert_says("there is no inventory");
}

#[test]
fn a_single_task_takes_its_module_arguments_and_folder_from_the_settings() {
    let lab = lab!();
    lab.sh("chmod o-w .");
    lab.write("site/group_vars/all", "word: sesame");
    lab.write(
        "ansible.cfg",
        "[defaults]\nmodule_name = debug\nmodule_args = var=word\nplaybook_dir = site",
    );
    (lab.wexec("run all -i a,").run().assert_code(0)).assert_says("sesame");
}

#[test]
fn a_variable_that_could_change_a_result_stops_the_run_before_its_task() {
    let lab = lab!();
    lab.write("become_plugins/su.py", "");
    for (variables, why) in [
        (
            "ansible_shell_executable: /bin/bash -l",
            "ansible_shell_executable",
        ),
        (
            "ansible_connection: paramiko, ansible_paramiko_port: 23",
            "ansible_paramiko_port",
        ),
        (
            "ansible_connection: docker, ansible_docker_working_dir: /a",
            "ansible_docker_working_dir",
        ),
        (
            "ansible_become: true, ansible_become_method: su",
            "become_plugins/su.py",
        ),
    ] {
        let site = format!("{TOUCH}  - {{ping: {{}}, vars: {{{variables}}}}}");
        assert_stopped(&lab, &play(&lab, &[("site.yml", &site)]), why);
    }
}

#[test]
fn a_setting_that_stops_a_run_does_not_stop_the_manual() {
    let lab = lab!();
    let settings = "[defaults]\nplaybook_vars_root = all";
    let output = play(&lab, &[("site.yml", TOUCH), ("ansible.cfg", settings)]);
    output.assert_says("ansible.cfg:2: playbook_vars_root");
    assert!(!lab.exists("touched"), "{output}");
    let manual = lab.wexec("doc ping").env("ANSIBLE_EXECUTABLE", "bash -l");
    manual.run().assert_code(0);
}

#[test]
fn a_setting_of_one_feature_stops_only_a_run_that_uses_the_feature() {
    let lab = lab!();
    let settings = "[defaults]\nvault_encrypt_salt = a
[paramiko_connection]\nproxy_command = nc %h %p
[docker_connection]\nprivileged = true
[privilege_escalation]\nbecome_allow_same_user = true";
    play(&lab, &[("site.yml", TOUCH), ("ansible.cfg", settings)]).assert_code(0);
    for (keyword, why) in [
        ("connection: paramiko", "paramiko_connection.proxy_command"),
        ("connection: docker", "docker_connection.privileged"),
        ("become: true", "become_allow_same_user"),
        (
            "become: true, connection: ssh, remote_user: root",
            "become_allow_same_user",
        ),
    ] {
        let site = format!("{TOUCH}  - {{command: id, {keyword}}}");
        assert_stopped(&lab, &play(&lab, &[("site.yml", &site)]), why);
    }
    let other = lab.wexec("run all -i web1, -u deploy -b -a 'id -un'").run();
    other.assert_code(0).assert_says("root");
}

#[test]
fn variables_are_not_listed_where_a_vars_plugin_would_change_them() {
    let lab = lab!();
    lab.write("vars_plugins/secrets.py", "class VarsModule: pass");
    let show = |flags: &str| lab.wexec(&format!("inventory -i a, {flags}"));
    for flags in ["--list", "--host a", "--graph --vars"] {
        let output = show(flags)
            .env("ANSIBLE_VARS_PLUGINS", "vars_plugins")
            .run();
        output.assert_says("the vars plugin 'secrets'");
        assert_ne!(output.code(), Some(0), "{output}");
    }
    (show("--list --playbook-dir .").run()).assert_says("the vars plugin 'secrets'");
    show("--graph --playbook-dir .").run().assert_code(0);
    show("--list").run().assert_code(0);
}

#[test]
fn a_source_with_only_comments_needs_no_inventory_plugin() {
    let lab = lab!();
    let list = |hosts: &str| {
        lab.write("hosts", hosts);
        let list = lab.wexec("inventory -i hosts --list");
        list.env("ANSIBLE_INVENTORY_ENABLED", "yaml").run()
    };
    list("# [web]\n\n").assert_code(0);
    list("[web]\n").assert_says("enable_plugins lacks ini");
}

#[test]
fn export_and_the_vault_s_label_come_from_the_settings() {
    let lab = lab!();
    lab.sh("chmod o-w .; echo sesame >password; echo 'x: 1' >secret.yml");
    lab.write("hosts", "[web]\na\n[web:vars]\nsize=7\n");
    let host = || lab.wexec("inventory -i hosts --host a").run();
    host().assert_says("size");
    let settings = "[defaults]\nvault_identity = prod\nvault_password_file = password
[inventory]\nexport = true";
    lab.write("ansible.cfg", settings);
    assert_eq!(host().assert_code(0).stdout.trim(), "{}");
    lab.wexec("vault encrypt secret.yml").run().assert_code(0);
    let sealed = lab.read("secret.yml");
    assert_eq!(
        sealed.lines().next(),
        Some("$ANSIBLE_VAULT;1.2;AES256;prod")
    );
}

#[test]
fn docker_and_podman_get_the_arguments_of_the_settings() {
    let lab = lab!();
    lab.sh("chmod o-w .");
    let settings = "[defaults]\npodman_extra_args = --root '/a b'
[docker_connection]\nextra_cli_args = --context far";
    lab.write("ansible.cfg", settings);
    for (runtime, expected) in [("docker", "--context|far|"), ("podman", "--root|/a b|")] {
        let program = format!("/usr/local/sbin/{runtime}");
        let script = "#!/bin/sh\nprintf '%s|' \"$@\" >/srv/work/arguments\nexec /bin/sh -s\n";
        lab.write(&program, script);
        lab.sh(&format!("chmod 755 {program}"));
        let ping = lab.wexec(&format!("run all -i box, -c {runtime} -m ping"));
        ping.run().assert_code(0);
        let arguments = lab.read("arguments");
        assert!(arguments.contains(expected), "{arguments}");
    }
}

#[test]
fn a_collection_s_playbook_runs_by_its_name_and_has_the_collection_s_roles() {
    let lab = lab!();
    for (path, text) in [
        ("playbooks/base.yml", "- import_playbook: more.yml"),
        (
            "playbooks/more.yml",
            "- {hosts: all, gather_facts: false, roles: [mark]}",
        ),
        ("playbooks/group_vars/all", "word: sesame"),
        (
            "roles/mark/tasks/main.yml",
            "- copy: {dest: /srv/work/touched, content: '{{ word }}'}",
        ),
    ] {
        lab.write(format!("own/ansible_collections/acme/ops/{path}"), text);
    }
    let play = |name: &str| {
        let play = lab.wexec(&format!("play -i a, -c local {name}"));
        play.env("ANSIBLE_COLLECTIONS_PATH", "own").run()
    };
    play("acme.ops.base").assert_code(0);
    assert_eq!(lab.read("touched"), "sesame");
    play("acme.ops.other").assert_says("cannot read acme.ops.other");
}
