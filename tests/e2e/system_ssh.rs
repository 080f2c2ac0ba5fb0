//! Logins that the `ssh` program carries, since they need what the built-in client lacks.

use wexec_tests::{Lab, Output, Setup, lab};

fn run(lab: &Lab, more: &[&str]) -> Output {
    lab.wexec("run all -i web1, -u deploy -b").args(more).run()
}

#[test]
fn an_executable_of_the_user_s_carries_modules_and_raw_lines() {
    let lab = lab!();
    lab.write(
        "wrapper",
        "#!/bin/sh\necho used >>/srv/work/log; exec ssh \"$@\"",
    );
    lab.sh("chmod +x wrapper");
    let chosen = "-eansible_ssh_executable=/srv/work/wrapper";
    run(&lab, &[chosen, "-a", "id -un"])
        .assert_code(0)
        .assert_says("root");
    let raw = run(
        &lab,
        &[
            chosen,
            "-eansible_become=false",
            "-mraw",
            "-a",
            "id -un; exit 7",
        ],
    );
    raw.assert_code(2).assert_says("rc=7").assert_says("deploy");
    assert_eq!(lab.read("log").lines().count(), lab.logins());
    let closed = [
        chosen,
        "-eansible_port=1 ansible_become=false",
        "-mraw",
        "-atrue",
    ];
    run(&lab, &closed).assert_code(4);
    (run(&lab, &[chosen, "-eansible_port=1", "-mping"]).assert_code(4))
        .assert_says("Connection refused");
    (run(&lab, &[chosen, "-eansible_password=x", "-mping"]).assert_code(4))
        .assert_says("gives no password");
}

#[test]
fn a_live_control_master_is_used_for_the_host_and_for_its_jump_host() {
    let lab = lab!(
        Setup::default()
            .ssh_config("Host web2\n  ControlPath /tmp/master-%n\n  PubkeyAuthentication no\n")
    );
    lab.sh("ssh -fNM -o PubkeyAuthentication=yes -l deploy web2 >/dev/null 2>&1");
    lab.wexec("run all -i web2, -u deploy -m ping")
        .run()
        .assert_code(0);
    let with_password = "run all -i web2, -u deploy -m ping -e ansible_password=unused";
    lab.wexec(with_password).run().assert_code(0);
    assert_eq!(lab.logins(), 1);
    run(&lab, &["--ssh-common-args=-J deploy@web2", "-mping"]).assert_code(0);
    assert_eq!(lab.logins(), 2);
}

#[test]
fn algorithms_that_only_the_program_has_are_used() {
    let lab =
        lab!(Setup::default().sshd_config("KexAlgorithms sntrup761x25519-sha512@openssh.com"));
    run(&lab, &["-mping"]).assert_code(0);
    let chosen = "--ssh-common-args=-oKexAlgorithms=sntrup761x25519-sha512@openssh.com";
    run(&lab, &[chosen, "-mping"]).assert_code(0);
}
