//! Passwords, keyboard-interactive and several factors.

use super::*;

const BOTH: &str = "UsePAM yes\nKbdInteractiveAuthentication yes\nPasswordAuthentication yes";

/// PAM checks the password, with no delay after a wrong one. Each check adds a line to `checks`.
fn use_plain_pam(lab: &Lab) {
    lab.write("count", "echo check >>/srv/work/checks");
    lab.write("/etc/pam.d/sshd", "auth optional pam_exec.so /bin/sh /srv/work/count\nauth required pam_unix.so nodelay\naccount required pam_permit.so\nsession required pam_permit.so\n");
}

fn with_password(lab: &Lab, password: &str) -> Output {
    let inventory = format!("web1 ansible_user=asker ansible_password='{password}'\n");
    let output = shell(lab, &inventory, "true").run();
    assert!(!output.to_string().contains(password), "{output}");
    output
}

#[test]
fn a_given_password_works_by_either_method_and_a_wrong_one_is_tried_once() {
    let lab = lab!(Setup::default().sshd_config(&format!("{BOTH}\nPubkeyAuthentication no")));
    use_plain_pam(&lab);
    for (setting, method) in [
        ("", "keyboard-interactive/pam"),
        ("KbdInteractiveAuthentication no", "password"),
    ] {
        configure(&lab, setting);
        lab.write("checks", "");
        assert_unreachable(&with_password(&lab, "mistaken"), "web1", "was refused");
        with_password(&lab, SUDO_PASSWORD).assert_code(0);
        let log = lab.sshd_log();
        assert!(
            log.contains(&format!("Accepted {method} for asker")),
            "{log}"
        );
        assert_eq!(lab.read("checks").lines().count(), 2, "{log}");
    }
}

#[test]
fn a_password_is_asked_for_on_a_terminal_only() {
    let lab = lab!(Setup::default().sshd_config(&format!("{BOTH}\nPubkeyAuthentication no")));
    use_plain_pam(&lab);
    let ping = || lab.wexec("run all -i web1, -u asker -m ping --json");
    assert_unreachable(
        &ping().run(),
        "web1",
        "no answer was given to \"Password:\"",
    );
    for (method, typed, code) in [
        ("keyboard-interactive,password", "mistaken", 4),
        ("keyboard-interactive", SUDO_PASSWORD, 0),
        ("password", SUDO_PASSWORD, 0),
    ] {
        configure(&lab, &format!("PreferredAuthentications {method}"));
        let mut run = ping().on_terminal().spawn();
        run.wait_for("(asker@web1) Password:");
        run.send(format!("{typed}\n"));
        assert!(!run.wait().assert_code(code).stdout.contains(typed));
    }
}

#[test]
fn several_factors_are_given_in_the_server_s_order() {
    let orders = [
        "publickey,keyboard-interactive",
        "password,publickey",
        "publickey,publickey",
    ];
    let blocks = orders.iter().zip(1..).map(|(order, number)| {
        format!("\nMatch LocalAddress 127.0.1.{number}\n AuthenticationMethods {order}")
    });
    let lab = lab!(Setup::default().sshd_config(&format!("{BOTH}{}", blocks.collect::<String>())));
    use_plain_pam(&lab);
    new_key(&lab, "second", "");
    lab.sh("cat second.pub >>/home/asker/.ssh/authorized_keys");
    configure(
        &lab,
        "IdentityFile ~/.ssh/id_ed25519\nIdentityFile /srv/work/second",
    );
    let hosts = "web[1:3] ansible_user=asker";
    assert_unreachable(
        &shell(&lab, hosts, "true").run(),
        "web1",
        "is not enough alone",
    );
    shell(
        &lab,
        &format!("{hosts} ansible_password='{SUDO_PASSWORD}'"),
        "true",
    )
    .run()
    .assert_code(0);
}

#[test]
fn a_password_ends_with_its_first_line() {
    let lab = lab!(Setup::default().sshd_config(&format!("{BOTH}\nPubkeyAuthentication no")));
    use_plain_pam(&lab);
    lab.write(
        "host_vars/web1",
        format!("ansible_password: |\n  {SUDO_PASSWORD}\n"),
    );
    shell(&lab, "web1 ansible_user=asker", "true")
        .run()
        .assert_code(0);
}
