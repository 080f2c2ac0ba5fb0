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
fn a_vars_plugin_stops_the_run_wherever_ansible_would_find_it() {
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
        output.assert_says(&path);
        let check = lab.wexec("play -i a, site.yml --syntax-check").run();
        check.assert_code(4).assert_says(&path);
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
        ("[1] | unique", "the filter 'unique'"),
        ("[[1]] | map('ansible.legacy.unique')", "own.py"),
        ("'a' is match('a')", "the test 'match'"),
        ("lookup('env', 'HOME')", "the lookup 'env'"),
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
    assert_stopped(&lab, &play(&lab, &in_inventory), "in the variable x");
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
    let settings = "[defaults]\nvars_plugins_enabled = community.sops.sops";
    let output = play(&lab, &[("site.yml", TOUCH), ("ansible.cfg", settings)]);
    output.assert_says("ansible.cfg:2: vars_plugins_enabled");
    assert!(!lab.exists("touched"), "{output}");
    lab.wexec("doc ping").run().assert_code(0);
}
