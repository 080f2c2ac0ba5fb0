//! What `user` promises beyond Ansible's behaviour.

use serde_json::json;
use wexec_tests::lab;

#[test]
fn a_hash_is_on_no_command_line_and_a_converged_task_starts_nothing() {
    let lab = lab!();
    lab.sh(r#"for p in useradd usermod chpasswd chage ssh-keygen; do
        printf '#!/bin/sh\necho "$0 $*" >>/srv/started\nexec %s "$@"\n' $(command -v $p) >/srv/spy
        install /srv/spy /usr/local/sbin/$p
    done"#);
    let args = json!({"name": "carol", "password": "$6$salt$hidden", "groups": "plain",
        "expires": 2_000_000_000, "generate_ssh_key": true, "ssh_key_bits": 1024});

    let first = lab.module("user", args.clone());
    first.assert_status("changed");
    let started = lab.read("/srv/started");
    assert!(started.contains("chpasswd -e"), "{started}");
    assert!(!format!("{started}{}", first.result).contains("hidden"));
    assert!(lab.read("/etc/shadow").contains("carol:$6$salt$hidden:"));

    let second = lab.module("user", args);
    second.assert_status("ok");
    assert_eq!(lab.read("/srv/started"), started);
    lab.sh("ssh-keygen -lf /home/carol/.ssh/id_rsa.pub >/srv/fingerprint");
    assert_eq!(
        second.result["ssh_fingerprint"],
        lab.read("/srv/fingerprint").trim()
    );
}

#[test]
fn a_password_cannot_set_a_second_account() {
    let lab = lab!();
    let before = lab.read("/etc/shadow");
    let args = json!({"name": "plain", "password": "x\ndeploy:y"});
    lab.module("user", args).assert_status("failed");
    assert_eq!(lab.read("/etc/shadow"), before);
}

#[test]
fn no_key_is_written_through_the_users_link() {
    let lab = lab!();
    lab.sh(
        "mkdir /srv/other; cd /home/plain; rm -r .ssh; ln -s /srv/other .ssh; chown -h plain .ssh",
    );
    let args = json!({"name": "plain", "generate_ssh_key": true, "ssh_key_type": "ed25519"});
    lab.module("user", args).assert_status("failed");
    lab.sh("rmdir /srv/other");
}
