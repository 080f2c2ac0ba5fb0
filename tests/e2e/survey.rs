//! What `--syntax-check` sums up, and what `wexec trust --playbook` approves.

use serde_json::{Value, json};
use wexec_tests::{Lab, Output, ansible_lab, built, lab};

const MODULE: &str = "from ansible.module_utils.basic import AnsibleModule
AnsibleModule({}).exit_json(changed=False)
";

fn write_all(lab: &Lab, files: &[(&str, &str)]) {
    files.iter().for_each(|(path, text)| lab.write(path, text));
}

/// Each as `NAME:LINE`.
fn places(list: &Value) -> Vec<String> {
    let place = |place: &Value| {
        let name = place["file"].as_str().unwrap().rsplit('/').next().unwrap();
        format!("{name}:{}", place["line"])
    };
    list.as_array().unwrap().iter().map(place).collect()
}

fn report(output: &Output) -> Value {
    let [report] = &output.json()[..] else {
        panic!("not one object: {output}")
    };
    report.clone()
}

#[test]
fn without_ansible_a_python_plugin_is_named_with_its_file_and_its_use() {
    let lab = lab!();
    lab.sh("chmod o-w .");
    let plugins = "collections/ansible_collections/acme/tools/plugins";
    let lists = |name| format!("open('ran', 'w')\ndef filters(self): return {{\"{name}\": f}}");
    write_all(
        &lab,
        &[
            ("ansible.cfg", "[defaults]\ntest_plugins = mine\n"),
            ("mine/tests.py", &lists("shiny").replace("filters", "tests")),
            ("roles/late/filter_plugins/many.py", &lists("shout")),
            ("action_plugins/merge.py", ""),
            ("action_plugins/ping.py", ""),
            ("lookup_plugins/secret.py", ""),
            (&format!("{plugins}/filter/all.py"), &lists("pretty")),
            (&format!("{plugins}/action/sync.py"), ""),
            ("templates/t.j2", "\n{{ 1 | acme.tools.pretty }}"),
            (
                "site.yml",
                "- hosts: all
  tasks:
  - debug: {msg: '{{ 1 | shout }}'}
  - {debug: {}, when: 1 is shiny}
  - {debug: {}, with_secret: [a]}
  - merge: {}
  - acme.tools.sync: {}
  - ping: {}
  - template: {src: t.j2, dest: a}
  - template: {src: t.j2, dest: b}
  - debug: {msg: '{{ 1 | nowhere }}'}
  - {ansible.builtin.ping: {}, vars: {unused: '{{ 1 | shout }}'}}
  - include_role: {name: late}",
            ),
        ],
    );
    let check = || lab.wexec("play -i a, site.yml --syntax-check");
    (check().run().assert_code(4))
        .assert_says(
            "the filter plugin 'shout' cannot run: Ansible's modules and plugins need Ansible",
        )
        .assert_says("Tasks: 2 sandboxed, 0 in Python, 9 cannot run");
    let report = report(check().arg("--json").run().assert_code(4));
    let brief = |problem: &Value| {
        let plugin = problem["plugin"].as_str().unwrap_or("none");
        let (topic, at) = (&problem["topic"], places(&json!([problem["place"]])));
        format!("{topic} {} {}", at[0], plugin.rsplit('/').next().unwrap())
    };
    let mut found = Vec::from_iter(report["problems"].as_array().unwrap().iter().map(brief));
    found.sort();
    let wanted = [
        r#""filter" site.yml:11 none"#,
        r#""filter" site.yml:12 many.py"#,
        r#""filter" site.yml:3 many.py"#,
        r#""filter" t.j2:2 all.py"#,
        r#""lookup" site.yml:5 secret.py"#,
        r#""module" site.yml:6 merge.py"#,
        r#""module" site.yml:7 sync.py"#,
        r#""module" site.yml:8 ping.py"#,
        r#""test" site.yml:4 tests.py"#,
    ];
    assert_eq!(found, wanted);
    assert!(!lab.exists("ran"));
}

#[test]
fn trust_approves_what_a_playbook_reaches_and_the_check_sums_it_up() {
    let (lab, venv) = ansible_lab!();
    for name in "handled imported looped debian first named unused".split(' ') {
        lab.write(format!("site/library/{name}.py"), MODULE);
    }
    let launcher = std::fs::read(built::guest("launcher")).unwrap();
    lab.write("site/library/launch.wasm", launcher);
    write_all(
        &lab,
        &[
            ("site/imported.yml", "- imported:\n- imported:"),
            ("site/looped.yml", "- looped:"),
            ("site/unused.yml", "- unused:"),
            ("site/roles/named/tasks/main.yml", "- named:"),
            ("site/roles/os/handlers/main.yml", "- {name: h, handled: }"),
            ("site/roles/os/tasks/on-Debian.yml", "- debian:"),
            ("site/roles/os/tasks/unused.yml", "- unused:"),
            (
                "site/roles/os/tasks/main.yml",
                "- {include_tasks: 'on-{{ ansible_os_family }}.yml', when: false}",
            ),
            ("site/roles/search/tasks/os/any.yml", "- first:"),
            (
                "site/roles/search/tasks/main.yml",
                "- {include_tasks: '{{ item }}', with_first_found: ['os/{{ inventory_hostname }}.yml', os/any.yml]}",
            ),
            (
                "site/site.yml",
                "- hosts: localhost
  gather_facts: false
  roles: [os, search]
  tasks:
  - import_tasks: imported.yml
  - import_tasks: imported.yml
  - {include_tasks: '{{ item }}.yml', loop: [looped]}
  - include_role: {name: '{{ which }}'}
  - {include_tasks: '{{ later }}.yml', when: false}
  - {action: '{{ later }}', when: false}
  - {include_tasks: \"{{ lookup('pipe', 'touch ran') }}\", when: false}
  - {launch: , when: false}",
            ),
        ],
    );
    let run = |line: &str| {
        let command = lab.wexec(&format!("{line} site/site.yml -e which=named"));
        command.env("WEXEC_ANSIBLE", venv.to_str().unwrap()).run()
    };
    (run("play --syntax-check").assert_code(0))
        .assert_says("  imported: 2 tasks, not approved\n")
        .assert_says("Tasks: 7 sandboxed, 7 in Python, 0 cannot run")
        .assert_says("run: wexec trust --playbook site/site.yml\n");
    assert!(!lab.exists("wexec.lock"));

    let trusted = run("trust --playbook");
    trusted.assert_code(0).assert_says("site.yml:9");
    let report = report(&run("play --syntax-check --json"));
    let mut names = Vec::new();
    for module in report["modules"].as_array().unwrap() {
        assert_eq!(module["approval"], "approved", "{module}");
        trusted.assert_says(module["digest"].as_str().unwrap());
        names.push(module["name"].as_str().unwrap());
    }
    assert_eq!(
        names.join(" "),
        "debian first handled imported launcher looped named"
    );
    let unfollowed = ["site.yml:9", "site.yml:10", "site.yml:11"];
    assert_eq!(places(&report["unfollowed"]), unfollowed);
    assert!(!lab.read("wexec.lock").contains("unused"));
    assert!(!lab.exists("ran") && !lab.exists("site/ran"));

    lab.write("site/library/first.py", format!("{MODULE}# changed\n"));
    (run("play --syntax-check").assert_says("first: 1 task, not approved"))
        .assert_says("named: 1 task, approved");
    run("trust --replace --playbook").assert_code(0);
    assert_eq!(lab.read("wexec.lock").matches("\"first\"").count(), 1);
    run("play").assert_code(0);
}

#[test]
fn trust_writes_no_lock_for_a_playbook_that_needs_none_or_cannot_be_read() {
    let lab = lab!();
    lab.write("site.yml", "- {hosts: all, tasks: [ping: , pnig: ]}");
    lab.write("bad.yml", "- {hosts: all, task: []}");
    (lab.wexec("trust --playbook site.yml").run().assert_code(0))
        .assert_says("No module that was found needs approval")
        .assert_says("does not mend 1 problem");
    (lab.wexec("trust --playbook bad.yml").run().assert_code(4)).assert_says("`tasks`");
    assert!(!lab.exists("wexec.lock"));
}

#[test]
fn roles_and_plugins_are_found_in_the_collections_that_came_with_ansible() {
    let (lab, venv) = ansible_lab!();
    lab.write(
        "site.yml",
        "- {hosts: all, roles: [community.sops.install], tasks: [debug: {msg: '{{ 1 | random_mac }}'}]}",
    );
    let check = lab.wexec("play -i a, site.yml --syntax-check");
    let output = check.env("WEXEC_ANSIBLE", venv.to_str().unwrap()).run();
    (output.assert_code(0))
        .assert_says("community.sops/plugins: 1 use, not approved")
        .assert_says("community.general/plugins: 1 use, not approved");
}

#[test]
fn following_an_include_saves_no_password() {
    let lab = lab!();
    let include = r#"{include_tasks: "{{ item }}", loop: ["{{ lookup('password', 'kept') }}"]}"#;
    lab.write("site.yml", format!("- {{hosts: all, tasks: [{include}]}}"));
    let output = lab.wexec("play -i a, site.yml --syntax-check").run();
    output.assert_code(0).assert_says("Not checked");
    assert!(!lab.exists("kept"));
}
