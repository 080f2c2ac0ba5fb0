//! `wexec vault`.

use wexec_tests::{Lab, Output, lab};

const BY_ANSIBLE: &str = include_str!("../../host/vars/tests/recorded/1.2.vault");

fn vault(lab: &Lab, arguments: &str) -> Output {
    lab.wexec(&format!("vault {arguments}")).run()
}

fn view(lab: &Lab, arguments: &str) -> String {
    let output = vault(lab, &format!("view {arguments}"));
    output.assert_code(0).stdout.clone()
}

#[test]
fn files_keep_their_bytes_owner_and_links_and_plain_text_is_private() {
    let lab = lab!();
    lab.write("f", b"a\r\n\xff");
    lab.sh("echo one >pw; echo two >new; chown deploy f; chmod 664 f; ln -s f link");
    vault(&lab, "encrypt --vault-password-file pw link").assert_code(0);
    assert!(lab.read("f").starts_with("$ANSIBLE_VAULT;1.1;AES256\n"));
    assert_eq!(lab.sh("stat -c '%a %U' f").trim(), "664 deploy");
    vault(&lab, "rekey --vault-id pw --new-vault-id prod@new f").assert_code(0);
    assert!(
        lab.read("f")
            .starts_with("$ANSIBLE_VAULT;1.2;AES256;prod\n")
    );
    vault(&lab, "decrypt --vault-id pw --vault-id new f").assert_code(0);
    assert_eq!(lab.read_bytes("f"), b"a\r\n\xff");
    assert_eq!(lab.sh("stat -c '%a %U' f").trim(), "600 deploy");
}

#[test]
fn a_mistake_changes_no_file() {
    let lab = lab!();
    lab.write("sealed", BY_ANSIBLE);
    lab.sh("echo sesame >pw; echo other >wrong; echo text >plain; touch empty");
    for (arguments, says) in [
        ("encrypt --vault-id pw plain sealed", "a vault already"),
        ("decrypt --vault-id pw sealed plain", "not a vault"),
        ("decrypt --vault-id wrong sealed", "password is wrong"),
        (
            "encrypt --vault-id a@pw --vault-id b@wrong plain",
            "--encrypt-vault-id",
        ),
        ("encrypt --vault-id empty plain", "is empty"),
        ("encrypt --vault-id absent plain", "does not exist"),
        ("encrypt plain", "--vault-password-file"),
        ("create --vault-id pw plain", "exists"),
    ] {
        vault(&lab, arguments).assert_code(1).assert_says(says);
        assert_eq!(
            [lab.read("plain"), lab.read("sealed")],
            ["text\n", BY_ANSIBLE]
        );
    }
}

#[test]
fn an_edit_is_private_keeps_the_label_and_leaves_nothing_behind() {
    let lab = lab!();
    lab.write("f", BY_ANSIBLE);
    lab.write("ansible.cfg", "[defaults]\nvault_password_file = pw\n");
    lab.sh("echo sesame >pw; chmod o-w .");
    let edit = |action: &str, script: &str| {
        let command = lab.wexec(&format!("vault {action}"));
        command.env("EDITOR", format!("sh -c '{script}'")).run()
    };
    edit("edit f", "true").assert_code(0);
    edit("edit f", "echo x >$0; kill -INT $PPID; exit 1")
        .assert_code(1)
        .assert_says("unchanged");
    assert_eq!(lab.read("f"), BY_ANSIBLE);
    edit("edit f", "stat -c %a $0 ${0%/*} >>$0").assert_code(0);
    assert!(view(&lab, "f").ends_with("pin: 42\n600\n700\n"));
    assert!(
        lab.read("f")
            .starts_with("$ANSIBLE_VAULT;1.2;AES256;prod\n")
    );
    edit("create new", "echo fresh >$0").assert_code(0);
    assert_eq!(view(&lab, "new"), "fresh\n");
    assert!(!lab.sh("ls /tmp").contains("wexec-vault"));
}

#[test]
fn a_text_from_an_argument_or_a_pipe_becomes_an_inline_vault() {
    let lab = lab!();
    lab.sh("echo sesame >pw");
    let mut piped = lab
        .wexec("vault encrypt_string --vault-id pw --stdin-name db")
        .spawn();
    piped.send("hunter2");
    for output in [
        piped.wait(),
        vault(&lab, "encrypt_string --vault-id pw hunter2 -n db"),
    ] {
        let sealed = output.assert_code(0).stdout.strip_prefix("db: !vault |\n");
        lab.write("sealed", sealed.unwrap());
        assert_eq!(view(&lab, "--vault-id pw sealed"), "hunter2");
    }
}

#[test]
fn a_new_password_is_typed_twice_and_not_shown() {
    let lab = lab!();
    lab.sh("echo sesame >pw; echo text >f");
    for (repeated, code) in [("sesami\n", 1), ("sesame\n", 0)] {
        let mut run = lab.wexec("vault encrypt f").on_terminal().spawn();
        run.wait_for("New vault password: ");
        run.send("sesame\n");
        run.wait_for("Repeat it: ");
        run.send(repeated);
        assert!(!run.wait().assert_code(code).to_string().contains("sesam"));
    }
    assert_eq!(view(&lab, "--vault-id pw f"), "text\n");
}
