//! `WEXEC_LOG`: the spans that it prints, and what they must not hold.

use wexec_tests::{SUDO_PASSWORD, Setup, lab};

#[test]
fn a_login_and_a_call_are_logged_with_their_times_and_no_secret() {
    let lab =
        lab!(Setup::default().sshd_config("PasswordAuthentication yes\nPubkeyAuthentication no"));
    let inventory = format!("web1 ansible_user=asker ansible_password='{SUDO_PASSWORD}'\n");
    lab.write("hosts", inventory);
    let ping = || lab.wexec("run all -i hosts -m ping -a data=private-argument");

    let output = ping().env("WEXEC_LOG", "trace").run();
    let log = &output.assert_code(0).stderr;
    for (span, detail) in [("login{", "login ended"), ("call{", "module=\"ping\"")] {
        let is_timed = |line: &str| {
            [span, detail, "web1", "elapsed="]
                .iter()
                .all(|it| line.contains(it))
        };
        assert!(log.lines().any(is_timed), "no {span}: {output}");
    }
    assert!(!log.contains(SUDO_PASSWORD), "{output}");
    assert!(!log.contains("private-argument"), "{output}");

    assert_eq!(ping().run().assert_code(0).stderr, "");
    let output = ping().env("WEXEC_LOG", "debug,wexec_client=off").run();
    assert!(!output.assert_code(0).stderr.contains("call{"), "{output}");
}

#[test]
fn a_user_from_a_vault_is_masked_and_raw_is_a_call_too() {
    let lab = lab!();
    lab.sh("echo sesame >pw");
    let seal = "vault encrypt_string --vault-id pw x7Kp2Qm9 -n ansible_user --output vars.yml";
    lab.wexec(seal).run().assert_code(0);
    let ping = lab.wexec("run all -i web1, -m ping --vault-id pw -e @vars.yml");
    let output = ping.env("WEXEC_LOG", "debug").run();
    assert!(output.stderr.contains("user=\"********\""), "{output}");
    assert!(!output.stderr.contains("x7Kp2Qm9"), "{output}");

    let raw = lab.wexec("run all -i web1, -u deploy -m raw -a 'echo private-argument'");
    let output = raw.env("WEXEC_LOG", "debug").run();
    let log = &output.assert_code(0).stderr;
    assert!(log.contains("module=\"raw\""), "{output}");
    assert!(!log.contains("private-argument"), "{output}");
}

#[test]
fn a_value_that_is_no_level_or_target_is_refused() {
    let lab = lab!();
    for value in ["verbose", "wexec_client=loud"] {
        let output = lab.wexec("doc ping").env("WEXEC_LOG", value).run();
        let expected = format!("in WEXEC_LOG, {value:?} is not LEVEL or TARGET=LEVEL");
        assert!(output.assert_code(2).stderr.contains(&expected), "{output}");
    }
    let output = lab.wexec("doc ping").env("WEXEC_LOG", "russh=trace").run();
    let expected = "\"russh\" is no target of wexec's";
    assert!(output.assert_code(2).stderr.contains(expected), "{output}");
}
