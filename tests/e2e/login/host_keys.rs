//! Whether a server is trusted.

use super::*;

#[test]
fn known_hosts_is_judged_as_openssh_judges_it() {
    let lab = lab!(Setup::default().sshd_config("Port 2200"));
    let (right, wrong) = (lab.host_key(), new_key(&lab, "wrong", ""));
    let other_type = new_key(&lab, "other", "-t ecdsa");
    for (port, lines, refusal) in [
        (22, "db,WEB1 RIGHT", None),
        (22, "w?b* RIGHT", None),
        (22, "web*,!web1 RIGHT", Some("not known")),
        (22, "web1 WRONG\r\n\r\nweb1 RIGHT\r", None),
        (22, "web1 OTHER\nweb1 RIGHT", None),
        (22, "web1 WRONG", Some("has changed")),
        (22, "web1 OTHER", Some("has changed")),
        (22, "web1 RIGHT\n@revoked * RIGHT", Some("revoked")),
        (22, "@cert-authority * RIGHT", Some("not known")),
        (22, "[web1]:2200 RIGHT", Some("not known")),
        (2200, "[web1]:2200 RIGHT", None),
        (2200, "web1 RIGHT", None),
        (2200, "web1 WRONG", Some("not known")),
        (2200, "web1 RIGHT\n[web1]:2200 WRONG", Some("has changed")),
    ] {
        let text = lines
            .replace("RIGHT", &right)
            .replace("WRONG", &wrong)
            .replace("OTHER", &other_type)
            + "\n";
        lab.write(KNOWN_HOSTS, &text);
        configure(&lab, &format!("Port {port}\nUpdateHostKeys no\n"));
        let output = ping(&lab, "web1").run();
        match refusal {
            Some(why) => assert_unreachable(&output, "web1", why),
            None => assert_eq!(output.code(), Some(0), "{lines}: {output}"),
        }
        assert_eq!(lab.read(KNOWN_HOSTS), text);
        let openssh = lab
            .program("ssh")
            .args(["-oBatchMode=yes", "deploy@web1", "true"])
            .run();
        assert_eq!(
            openssh.code() == Some(0),
            refusal.is_none(),
            "{lines}: {openssh}"
        );
    }
}

#[test]
fn hashed_names_are_read_and_written_and_a_changed_key_needs_checking_turned_off() {
    let lab =
        lab!(Setup::default().ssh_config("HashKnownHosts yes\nStrictHostKeyChecking accept-new"));
    lab.write(
        KNOWN_HOSTS,
        format!("web1 {}\n", new_key(&lab, "wrong", "")),
    );
    lab.sh("ssh-keygen -H");
    let before = lab.read(KNOWN_HOSTS);
    let output = ping(&lab, "web1,web2").run();
    assert_unreachable(&output, "web1", "known_hosts:1");
    output.result("web2").assert_status("ok");
    let after = lab.read(KNOWN_HOSTS);
    assert!(
        after.strip_prefix(&before).unwrap().starts_with("|1|"),
        "{after}"
    );
    lab.sh("ssh -oStrictHostKeyChecking=yes deploy@web2 true");

    let unchecked = || ping(&lab, "web1").env("ANSIBLE_HOST_KEY_CHECKING", "false");
    (unchecked().run().assert_code(0)).assert_says("the host's key has changed");
    assert_eq!(lab.read(KNOWN_HOSTS), after);
    let strict = unchecked().env("ANSIBLE_SSH_ARGS", "-oStrictHostKeyChecking=yes");
    assert_unreachable(&strict.run(), "web1", "known_hosts:1");
    lab.write("lax", "StrictHostKeyChecking no\n");
    let through = ping(&lab, "web2").arg("--ssh-extra-args=-F lax -J deploy@web1");
    assert_unreachable(&through.run(), "web2", "is not used");
    let by_password = format!(
        "-eansible_user=asker ansible_password='{}'",
        wexec_tests::SUDO_PASSWORD
    );
    let by_password = ["--ssh-extra-args=-oPubkeyAuthentication=no", &by_password];
    assert_unreachable(
        &unchecked().args(by_password).run(),
        "web1",
        "key has changed",
    );
}

#[test]
fn an_unknown_key_is_asked_about_on_a_terminal() {
    let lab = lab!();
    lab.write(KNOWN_HOSTS, "# no final newline");
    for (answer, code) in [("no\n", 4), ("yes\n", 0)] {
        let mut run = ping(&lab, "web1").on_terminal().spawn();
        run.wait_for("SHA256:");
        run.send(answer);
        run.wait().assert_code(code);
    }
    assert_eq!(
        lab.read(KNOWN_HOSTS),
        format!("# no final newline\nweb1 {}\n", lab.host_key())
    );
}

#[test]
fn the_known_key_type_is_asked_for_and_certificates_work_both_ways() {
    let lab = lab!();
    let authority = new_key(&lab, "ca", "");
    let rsa = new_key(&lab, "rsa", "-t rsa -b 2048");
    lab.sh(
        "cp /run/lab/host_key* .; ssh-keygen -q -s ca -I host -h -n web1 host_key.pub
        ssh-keygen -q -s ca -I user -n deploy ~/.ssh/id_ed25519.pub",
    );
    start_sshd(
        &lab,
        "-h $PWD/rsa -c $PWD/host_key-cert.pub -oTrustedUserCAKeys=$PWD/ca.pub -oAuthorizedKeysFile=none",
    );
    configure(&lab, "Port 2200\n");
    lab.write(
        KNOWN_HOSTS,
        format!("@cert-authority [web1]:2200,[web2]:2200 {authority}\n[web3]:2200 {rsa}\n"),
    );
    let output = ping(&lab, "web1,web2,web3").run();
    output.result("web1").assert_status("ok");
    assert_unreachable(&output, "web2", "not known");
    output.result("web3").assert_status("ok");
}

#[test]
fn a_command_can_vouch_for_a_key_and_a_list_can_revoke_it() {
    let lab = lab!();
    lab.write(KNOWN_HOSTS, "");
    lab.write("revoked", format!("# old\r\n\r\n{}\r\n", lab.host_key()));
    lab.sh("ssh-keygen -q -k -f krl /run/lab/host_key.pub");
    configure(
        &lab,
        &format!(
            "Host web2\n RevokedHostKeys revoked\nHost web3\n RevokedHostKeys krl\n\
         Host web4\n RevokedHostKeys absent\nHost web5\n KnownHostsCommand /bin/false\n\
         Host *\n KnownHostsCommand /bin/echo %H {}\n",
            lab.host_key()
        ),
    );
    let output = ping(&lab, "web1,web2,web3,web4,web5").run();
    output.result("web1").assert_status("ok");
    assert_unreachable(&output, "web2", "revoked at revoked:3");
    assert_unreachable(&output, "web3", "revoked by file krl");
    assert_unreachable(&output, "web4", "cannot use RevokedHostKeys absent");
    assert_unreachable(&output, "web5", "KnownHostsCommand failed");
}

#[test]
fn a_certificate_s_principals_are_patterns() {
    let lab = lab!(Setup::default().ssh_config("Port 2200"));
    let authority = new_key(&lab, "ca", "");
    lab.sh("cp /run/lab/host_key* .; ssh-keygen -q -s ca -I host -h -n 'db,w*1?' host_key.pub");
    start_sshd(&lab, "-c $PWD/host_key-cert.pub");
    lab.write(KNOWN_HOSTS, format!("@cert-authority * {authority}\n"));
    let output = ping(&lab, "web12,web21").run();
    output.result("web12").assert_status("ok");
    assert_unreachable(&output, "web21", "not known");
}

#[test]
fn a_command_is_told_the_key_that_the_host_shows() {
    let lab = lab!(
        Setup::default().ssh_config("KnownHostsCommand /bin/sh /srv/work/vouch %I %H %t %K %f")
    );
    lab.write(KNOWN_HOSTS, "");
    lab.write(
        "vouch",
        "echo $1 $5 >>/srv/work/asked; [ $1 = ORDER ] || echo $2 $3 $4",
    );
    ping(&lab, "web1").run().assert_code(0);
    let fingerprint = lab.sh("ssh-keygen -lf /run/lab/host_key.pub | cut -d' ' -f2");
    assert_eq!(
        lab.read("asked"),
        format!("ORDER NONE\nHOSTNAME {fingerprint}")
    );
}

#[test]
fn a_command_that_is_told_the_key_vouches_only_then_and_overrules_no_changed_key() {
    let lab = lab!(
        Setup::default()
            .ssh_config("Port 2200\nKnownHostsCommand /bin/sh /srv/work/vouch %I %h %f")
    );
    start_sshd(&lab, "");
    let old = new_key(&lab, "old", "");
    lab.write(KNOWN_HOSTS, format!("[web2]:2200 {old}\n"));
    let answers = "ORDER.web1 | HOSTNAME.web[23]";
    let key = lab.host_key();
    lab.write(
        "vouch",
        format!("case $1.$2 in {answers}) echo $2 {key}; esac"),
    );
    let output = ping(&lab, "web1,web2,web3").run();
    assert_unreachable(&output, "web1", "not known");
    assert_unreachable(&output, "web2", "changed");
    output.result("web3").assert_status("ok");
}
