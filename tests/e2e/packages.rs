//! What the tables of the package modules cannot show.

use serde_json::json;
use wexec_tests::{Lab, Setup, built, lab};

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
  - package: name=bb use=ansible.builtin.apt
  - package: name=cc
    delegate_to: web2
  - package: name=extra
"#,
    );
    let play = lab.wexec("play p.yml -i web1,web2 -c local");
    play.run()
        .assert_code(2)
        .assert_says("no module for the package manager 'ping'");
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

#[test]
fn a_package_file_is_installed_and_removes_nothing_whatever_else_the_task_says() {
    let lab = lab!();
    use_own_packages(&lab, "offer aa 1; offer old 1; have old; apt-mark auto old");
    let arguments = json!({"deb": "/srv/repo/aa_1.deb", "only_upgrade": true, "autoremove": true});
    lab.module("apt", arguments).assert_status("changed");
    assert_eq!(lab.sh("packages"), "aa 1 installed\nold 1 installed\nold\n");
}

#[test]
fn an_upgrade_uses_aptitude_where_it_is_installed() {
    let lab = lab!();
    use_own_packages(&lab, "have");
    let summary = "1 packages upgraded, 0 newly installed, 0 to remove and 0 not upgraded.";
    let script = format!("#!/bin/sh\necho \"$1\" >>/srv/asked; echo {summary}\n");
    lab.write("/usr/local/bin/aptitude", script);
    lab.sh("chmod +x /usr/local/bin/aptitude");
    for (arguments, status) in [
        (json!({"upgrade": "yes"}), "changed"),
        (json!({"upgrade": "full"}), "changed"),
        (json!({"upgrade": "dist"}), "ok"),
        (json!({"upgrade": "full", "force_apt_get": true}), "ok"),
    ] {
        lab.module("apt", arguments).assert_status(status);
    }
    assert_eq!(lab.read("/srv/asked"), "safe-upgrade\nfull-upgrade\n");
}

/// The fingerprint is the one that Sequoia gave when it made the key.
const VERSION_6: &str = "E5D97F0FFA195FB6085AD5DEDAD1C5E9BB3357ED9D900B0F71275464ABC84569";

fn mix_key_versions(lab: &Lab) {
    let cases = built::root().join("tests/cases");
    lab.sh(&format!(
        "cd '{}'; cat apt-keys/six.asc fixtures/rpm-key-one.asc >/srv/mixed.asc
        cp apt-keys/six-expired.asc /srv",
        cases.display()
    ));
}

#[test]
fn apt_key_reads_keys_of_version_6() {
    let lab = lab!();
    mix_key_versions(&lab);
    let apt_key = |mut arguments: serde_json::Value| {
        arguments["keyring"] = "/srv/ring.asc".into();
        lab.module("apt_key", arguments)
    };
    let added = apt_key(json!({"file": "/srv/mixed.asc"}));
    assert_eq!(added.assert_status("changed")["id"], VERSION_6[..16]);
    let ids = json!([&VERSION_6[..16], "1DE911F2435B90D0", "85710F22DEE8FE91"]);
    assert_eq!(added["after"], ids);
    apt_key(json!({"id": VERSION_6})).assert_status("ok");
    let expired = apt_key(json!({"file": "/srv/six-expired.asc"}));
    assert_eq!(expired.assert_status("changed")["after"], ids);
    let removed = apt_key(json!({"id": VERSION_6, "state": "absent"}));
    assert_eq!(removed["after"], json!(["85710F22DEE8FE91"]));
}

#[test]
fn rpm_key_imports_what_rpm_can_read_of_a_file_with_a_version_6_key() {
    let lab = lab!();
    mix_key_versions(&lab);
    let arguments = json!({"key": "/srv/mixed.asc", "fingerprint": VERSION_6});
    lab.module("rpm_key", arguments.clone())
        .assert_status("changed");
    lab.sh("rpm -q gpg-pubkey-dee8fe91");
    lab.module("rpm_key", arguments).assert_status("ok");
    lab.module(
        "rpm_key",
        json!({"key": "/srv/mixed.asc", "state": "absent"}),
    )
    .assert_status("changed");
    assert_eq!(lab.sh("rpm -qa gpg-pubkey"), "");
}

#[test]
fn autoremove_spares_a_named_package_that_came_as_a_dependency() {
    let lab = lab!();
    use_own_packages(&lab, "offer aa 1; offer lib 1; have lib; apt-mark auto lib");
    let arguments = json!({"name": ["aa", "lib"], "autoremove": true});
    lab.module("apt", arguments).assert_status("changed");
    assert_eq!(lab.sh("packages"), "aa 1 installed\nlib 1 installed\n");
}

#[test]
fn a_ppas_key_goes_where_apt_key_puts_one_and_leaves_with_a_broken_source() {
    let lab = lab!();
    use_own_packages(&lab, "");
    let fingerprint = "B395C4635318590A7E383A80A9B6E06193316D7C";
    let served = format!("/srv/www/pks/lookup?op=get&options=mr&search=0x{fingerprint}");
    let key = std::fs::read_to_string(built::root().join("tests/cases/apt-keys/one.asc"));
    lab.write(&served, key.unwrap());
    let about = json!({"signing_key_fingerprint": fingerprint}).to_string();
    lab.write("/srv/www/1.0/~team/+archive/tools", about);
    let script = "echo 127.0.0.1 api.launchpad.net keyserver.ubuntu.com >/srv/hosts
        mount --bind /srv/hosts /etc/hosts; touch /usr/bin/apt-key; cd /srv/www
        printf '#!/bin/sh\\nexit 100\\n' >/usr/local/bin/apt-get; chmod +x /usr/local/bin/apt-get
        openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=lab -keyout key -out cert
        exec openssl s_server -WWW -accept 127.0.0.1:443 -key key -cert cert";
    let mut server = lab.program("sh").args(["-ec", script]).spawn();
    server.wait_for("ACCEPT");
    let add = |codename: &str, update_cache: bool| {
        let arguments = json!({
            "repo": "ppa:team/tools", "codename": codename, "validate_certs": false,
            "update_cache": update_cache, "update_cache_retries": 1, "update_cache_retry_max_delay": 0,
        });
        lab.module("apt_repository", arguments)
    };
    let keyrings = || lab.sh("cd /etc/apt; find trusted* -type f");

    add("first", true)
        .assert_status("failed")
        .assert_says("Updating the apt cache");
    assert_eq!(keyrings(), "");
    add("first", false).assert_status("changed");
    assert_eq!(keyrings(), "trusted.gpg\n");
    lab.module("apt_key", json!({"id": fingerprint}))
        .assert_status("ok");

    lab.sh("rm /etc/apt/trusted.gpg /usr/bin/apt-key");
    add("second", false).assert_status("changed");
    // A key that is trusted is neither fetched again, nor removed after a failure.
    lab.sh("rm -r /srv/www/pks");
    add("third", true)
        .assert_status("failed")
        .assert_says("Updating the apt cache");
    assert_eq!(keyrings(), "trusted.gpg.d/ppa_team_tools_second.gpg\n");
}

#[test]
fn the_address_of_an_rpm_file_is_no_option_or_macro_and_its_login_no_result() {
    let lab = lab!(Setup::default().python());
    lab.sh(&format!(
        "cd '{}'; sh tests/cases/fixtures/rpms.sh; tests/web/serve",
        built::root().display()
    ));
    let name = "http://ann:sesame@127.0.0.1:8080/served-1-1.noarch.rpm";
    let outcome = lab.module("dnf", json!({"name": name, "update_only": true}));
    let results = outcome.assert_status("ok")["results"].as_array().unwrap();
    assert!(
        matches!(&results[..], [only] if !only.to_string().contains("ann")),
        "{results:?}"
    );

    lab.module("dnf", json!({"name": "file://--all"}))
        .assert_status("failed")
        .assert_says("open of ./--all failed");
    lab.sh("cp /srv/www/served-1-1.noarch.rpm /srv/%_arch.rpm");
    let arguments = json!({"name": "/srv/%_arch.rpm", "update_only": true});
    lab.module("dnf", arguments).assert_status("ok");
}
