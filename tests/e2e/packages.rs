//! What the tables of the package modules cannot show.

use serde_json::json;
use wexec_tests::{Lab, built, lab};

fn use_own_packages(lab: &Lab, setup: &str) {
    let sandbox = built::root().join("tests/cases/apt-sandbox.sh");
    lab.sh(&format!("sh '{}'\n{setup}", sandbox.display()));
}

#[test]
fn package_finds_the_manager_and_passes_arguments_and_defaults() {
    let lab = lab!();
    use_own_packages(
        &lab,
        "offer app 1 'Recommends: extra'; for p in extra bb cc; do offer $p 1; done",
    );
    lab.write(
        "p.yml",
        r#"
- hosts: web1
  gather_facts: false
  module_defaults:
    apt: {install_recommends: false, state: absent}
    package: {state: present}
  tasks:
  - package: name=app update_cache=true
  - assert: {that: ansible_facts.pkg_mgr is undefined}
  - set_fact: {pkg_mgr: ping, cacheable: true}
  - package: name=bb
    register: refused
    ignore_errors: true
  - assert: {that: "'no module for the package manager' in refused.msg"}
  - package: name=bb use=ansible.builtin.apt
  - package: name=cc
    delegate_to: web2
"#,
    );
    let play = lab.wexec("play p.yml -i web1,web2 -c local");
    play.run().assert_code(0);
    assert_eq!(
        lab.sh("packages").trim(),
        "app 1 installed\nbb 1 installed\ncc 1 installed"
    );
}

#[test]
fn apt_waits_for_the_lock_and_starts_nothing_when_converged() {
    let lab = lab!();
    let holds = "touch /srv/held; until [ -e /srv/go ]; do sleep 0.05; done";
    use_own_packages(
        &lab,
        &format!(
            "POSTINST='{holds}' offer slow 1; offer aa 1; have
            apt-get -qq install slow </dev/null >/dev/null 2>&1 &
            until [ -e /srv/held ]; do sleep 0.05; done"
        ),
    );
    let hasty = lab.module("apt", json!({"name": "aa", "lock_timeout": 0}));
    hasty.assert_status("failed");
    assert!(hasty.result["msg"].to_string().contains("lock_timeout"));

    let mut patient = lab.wexec("run localhost -vvv -m apt -a name=aa").spawn();
    patient.wait_for("waiting for another program");
    lab.write("/srv/go", "");
    patient.wait().assert_code(0);
    assert_eq!(
        lab.sh("packages").trim(),
        "aa 1 installed\nslow 1 installed"
    );

    lab.sh("rm /usr/bin/apt* /usr/bin/dpkg*");
    let converged = lab.module("apt", json!({"name": ["aa=1", "slow"]}));
    converged.assert_status("ok");
}
