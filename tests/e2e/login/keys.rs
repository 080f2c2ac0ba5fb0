//! The user's keys.

use super::*;

#[test]
fn each_kind_of_key_logs_in_from_a_file_and_from_an_agent() {
    let lab = lab!(Setup::default().sshd_config("PubkeyAcceptedAlgorithms rsa-sha2-*,ecdsa-*"));
    for (name, options) in [
        ("rsa", "-t rsa -b 2048"),
        ("pem", "-t rsa -b 2048 -m PEM"),
        ("ecdsa", "-t ecdsa"),
    ] {
        lab.write(AUTHORIZED, new_key(&lab, name, options));
        ping(&lab, "web1")
            .args(["--private-key", name])
            .run()
            .assert_code(0);
    }
    start_agent(&lab, "rsa ecdsa");
    for name in ["rsa.pub", "ecdsa.pub"] {
        lab.write(AUTHORIZED, lab.read(name));
        ping(&lab, "web1")
            .env("SSH_AUTH_SOCK", AGENT)
            .run()
            .assert_code(0);
    }
}

#[test]
fn a_key_is_read_whatever_blanks_a_paste_has_added() {
    let lab = lab!();
    for (name, options) in [
        ("new", ""),
        ("pem", "-t ecdsa -m PEM"),
        ("pkcs8", "-t ecdsa -m PKCS8"),
    ] {
        lab.write(AUTHORIZED, new_key(&lab, name, options));
        let text = lab.read(name).replace('\n', " \t\r\n");
        lab.write(name, format!("Bag Attributes\n{text}\n"));
        lab.sh(&format!("chmod 600 {name}"));
        let run = ping(&lab, "web1").args(["--private-key", name]);
        run.run().assert_code(0);
    }
}

#[test]
fn a_key_s_path_has_the_tokens_of_ssh() {
    let lab =
        lab!(Setup::default().ssh_config("ControlPath /srv/work/%C\nIdentityFile /srv/work/%C%j"));
    let path = lab.sh("ssh -G deploy@web1 2>/dev/null | sed -n 's/^controlpath //p'");
    lab.write(AUTHORIZED, new_key(&lab, path.trim(), ""));
    ping(&lab, "web1").run().assert_code(0);
    lab.write(AUTHORIZED, new_key(&lab, "deploy-web1", ""));
    let run = ping(&lab, "web1").args(["--private-key", "%r-%h"]);
    run.run().assert_code(0);
}

#[test]
fn a_named_key_goes_before_an_agent_s_ten() {
    let lab = lab!(Setup::default().sshd_config("MaxAuthTries 3"));
    for number in 0..10 {
        lab.write(AUTHORIZED, new_key(&lab, &format!("key{number}"), ""));
    }
    start_agent(&lab, "key?");
    lab.sh("rm key9");
    let with_agent = || ping(&lab, "web1").env("SSH_AUTH_SOCK", AGENT);
    assert_unreachable(
        &with_agent().run(),
        "web1",
        "permission denied for user deploy",
    );
    with_agent()
        .args(["--private-key", "key9"])
        .run()
        .assert_code(0);
}

#[test]
fn a_passphrase_is_asked_for_once_and_only_for_a_key_that_the_server_takes() {
    let lab = lab!(
        Setup::default().ssh_config("IdentityFile /srv/work/refused\nIdentityFile /srv/work/taken")
    );
    new_key(&lab, "refused", "-a 1 -N other");
    lab.write(AUTHORIZED, new_key(&lab, "taken", "-a 1 -N sesame"));
    assert_unreachable(
        &ping(&lab, "web1").run(),
        "web1",
        "taken needs its passphrase",
    );
    let mut run = ping(&lab, "web1,web2,web3").on_terminal().spawn();
    run.wait_for("Passphrase for key /srv/work/taken");
    run.send("sesame\n");
    let output = run.wait();
    assert_eq!(
        output.assert_code(0).stdout.matches("Passphrase").count(),
        1
    );
}

#[test]
fn a_denial_says_what_became_of_each_key() {
    let lab = lab!(Setup::default().ssh_config(
        "IdentityFile absent\nIdentityFile open\nIdentityFile junk\nIdentityFile wrong"
    ));
    new_key(&lab, "wrong", "");
    lab.sh("install -m 644 ~/.ssh/id_ed25519 open; echo hello >junk; chmod 600 junk");
    let output = ping(&lab, "web1").run();
    for why in [
        "absent does not exist",
        "chmod 600",
        "junk is not a private key",
        "wrong was refused",
    ] {
        assert_unreachable(&output, "web1", why);
    }
}
