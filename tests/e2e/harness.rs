//! The lab is what the other tests take it for.

use std::fs;
use std::path::Path;

use wexec_tests::{SUDO_PASSWORD, Setup, Signal, built, lab, wait_until};

#[test]
fn users_log_in_with_their_own_rights_and_no_python() {
    let lab = lab!();
    assert_eq!(
        lab.sh("ssh deploy@web1 'sudo -n id -un; ! command -v python python3'"),
        "root\n"
    );
    let with_password = format!("echo {SUDO_PASSWORD} | sudo -S id -un");
    let asker = lab.sh(&format!(
        "ssh asker@web250 '! sudo -n true && {with_password}'"
    ));
    assert_eq!(asker, "root\n");
    assert_eq!(
        lab.sh("ssh plain@localhost '! sudo -n true && pwd'"),
        "/home/plain\n"
    );
    assert_eq!(lab.logins(), 3);
}

#[test]
fn a_test_can_configure_sshd() {
    let lab = lab!(Setup::default().sshd_config("Match User plain\n  ForceCommand echo forced"));
    assert_eq!(lab.sh("ssh plain@web1 true"), "forced\n");
}

#[test]
fn nothing_reaches_the_machine_or_outlives_the_lab() {
    let lab = lab!();
    for folder in ["/etc", "/usr", "/var", "/tmp", "/srv", "/home"] {
        let path = Path::new(folder).join("written-in-a-lab");
        lab.write(&path, "x");
        assert!(lab.exists(&path) && !path.exists(), "{folder}");
    }
    assert!(lab.exists(built::root().join("Cargo.toml")));
    let mut sleeper = lab.program("sleep").arg("1000").spawn();
    drop(lab);
    wait_until("the lab's programs have ended", || !sleeper.is_running());
}

#[test]
fn a_program_can_be_typed_to_and_signalled() {
    let lab = lab!();
    let script = "test -t 1; trap 'exit 7' INT; read x </dev/tty; echo got $x; read x";
    let mut shell = lab
        .program("bash")
        .args(["-ec", script])
        .on_terminal()
        .spawn();
    shell.send("this\n");
    shell.wait_for("got this");
    shell.signal(Signal::INT);
    shell.wait().assert_code(7);
}

#[test]
fn every_guest_is_used_by_a_test() {
    let paths = |folder| {
        fs::read_dir(built::root().join(folder))
            .unwrap()
            .map(|e| e.unwrap().path())
    };
    let tests: String = paths("tests/e2e")
        .filter_map(|path| fs::read_to_string(path).ok())
        .collect();
    let guests: Vec<_> = paths("tests/guests")
        .filter(|path| path.join("Cargo.toml").exists())
        .collect();
    assert!(!guests.is_empty());
    for guest in guests {
        let name = guest.file_name().unwrap();
        assert!(
            tests.contains(&format!("guest({name:?})")),
            "no test uses the guest {name:?}"
        );
    }
}
