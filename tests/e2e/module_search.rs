//! Finding modules by their short names. The precedence is that of ansible-core 2.19.

use std::fs;

use wexec_tests::{Lab, built, lab};

/// Each file is no component, so the error tells which one was found.
fn place(lab: &Lab, folder: &str, names: &str) {
    for name in names.split(' ') {
        lab.write(format!("{folder}/{name}.wasm"), "text");
    }
}

#[test]
fn a_play_finds_modules_in_ansibles_order() {
    let lab = lab!();
    place(&lab, "site/library", "a ping debug");
    place(&lab, "last", "a b");
    place(&lab, "first", "a b c");
    place(&lab, "site/roles/one/library", "a b c d");
    place(&lab, "site/roles/two/library", "d e");
    place(&lab, "site/more/library", "a e f");
    place(&lab, "env", "a d f g");
    place(&lab, "env/x/y", "g h");
    place(&lab, "configured", "i");
    lab.write("site/ansible.cfg", "[defaults]\nlibrary = ../configured\n");
    lab.write("site/roles/two/tasks/main.yml", "- d:\n");
    lab.write(
        "site/more/more.yml",
        "- {hosts: all, tasks: [a: , e: , f: , g: , h: , i: ]}",
    );
    lab.write(
        "site/site.yml",
        "- hosts: all\n  roles: [one, two]\n  tasks: [a: , b: , action: c, ansible.legacy.ping: , debug: ]\n\
         - import_playbook: more/more.yml\n",
    );
    let check = || lab.wexec("play site/site.yml --syntax-check -M first --module-path none:last");
    let output = check().env("ANSIBLE_LIBRARY", "env").run();
    let mut found: Vec<_> = (output.assert_code(4).stdout.split_whitespace())
        .filter_map(|word| word.trim_start_matches("/srv/work/").strip_suffix(".wasm"))
        .filter(|path| !path.is_empty())
        .collect();
    found.sort();
    found.dedup();
    let expected = "env/g env/x/y/h first/c last/b site/library/a site/library/ping \
        site/more/library/f site/roles/one/library/d site/roles/two/library/e";
    assert_eq!(found.join(" "), expected, "{output}");
    let configured = check().env("ANSIBLE_CONFIG", "site/ansible.cfg");
    configured.run().assert_says("configured/i.wasm");
}

#[test]
fn a_found_module_wins_over_a_built_in_one_in_every_command() {
    let lab = lab!();
    lab.write("library/ping.wasm", fs::read(built::guest("motd")).unwrap());
    lab.write(
        "site.yml",
        "- hosts: localhost\n  gather_facts: false\n  tasks:\n  - ping: path=a text=key\n  \
         - action: '{{ \"ping\" }} path=b text=late'\n  - ansible.builtin.ping: data=x\n",
    );
    lab.wexec("play site.yml").run().assert_code(0);
    assert_eq!([lab.read("a"), lab.read("b")], ["key", "late"]);
    for (index, search) in ["-M library", "--playbook-dir ."].iter().enumerate() {
        let wexec = |command: &str| lab.wexec(&format!("{command} {search}")).run();
        wexec(&format!("run localhost -m ping -a 'path=c text={index}'")).assert_code(0);
        assert_eq!(lab.read("c"), index.to_string());
        wexec("doc").assert_says("library/ping.wasm");
        wexec("doc ping").assert_says("message of the day");
        wexec("inspect ping").assert_says("name: motd");
        wexec("inspect ansible.builtin.ping").assert_says("built in");
        wexec("trust ping").assert_says("Approved in");
    }
    assert_eq!(lab.module("ping", serde_json::json!({}))["ping"], "pong");
}

#[test]
fn trust_looks_for_a_component_in_the_working_folder() {
    let lab = lab!();
    place(&lab, "library", "near");
    place(&lab, "roles/one/library", "far");
    (lab.wexec("trust near").run()).assert_says("library/near.wasm");
    (lab.wexec("trust far").run()).assert_says("roles/one/library/far.wasm");
}

#[test]
fn an_action_plugin_takes_over_a_built_in_name() {
    let lab = lab!();
    lab.write("action_plugins/ping.py", "");
    lab.write("roles/one/action_plugins/debug.py", "");
    lab.write("roles/one/tasks/main.yml", "- debug:");
    let play = |body: &str| {
        let text = format!("- {{hosts: localhost, gather_facts: false, {body}}}");
        lab.write("site.yml", text);
        lab.wexec("play site.yml").run()
    };
    (play("tasks: [ping: ]").assert_code(2))
        .assert_says("the action plugin 'ping' is not approved");
    (play("roles: [one]").assert_code(2))
        .assert_says("--plugins /srv/work/roles/one/action_plugins");
    play("tasks: [ansible.builtin.ping: ]").assert_code(0);
}
