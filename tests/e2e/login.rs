//! Logging in: settings, keys and host keys, against a real sshd.

use std::net::TcpListener;

use wexec_tests::{Lab, Output, Program, Setup, lab};

const KNOWN_HOSTS: &str = "/home/root/.ssh/known_hosts";
const AUTHORIZED: &str = "/home/deploy/.ssh/authorized_keys";
const AGENT: &str = "/tmp/agent";

fn ping<'lab>(lab: &'lab Lab, hosts: &str) -> Program<'lab> {
    lab.wexec(&format!("run all -i {hosts}, -u deploy -m ping --json"))
}

#[track_caller]
fn assert_unreachable(output: &Output, host: &str, why: &str) {
    output
        .assert_code(4)
        .result(host)
        .assert_status("unreachable")
        .assert_says(why);
}

fn configure(lab: &Lab, lines: &str) {
    lab.write("/home/root/.ssh/config", lines);
}

/// Makes a key pair in the working folder, and returns the public half.
fn new_key(lab: &Lab, name: &str, options: &str) -> String {
    let public = lab.sh(&format!(
        "ssh-keygen -q -t ed25519 -N '' -C '' {options} -f {name}; cat {name}.pub"
    ));
    public.trim().to_owned()
}

/// Starts another sshd, on port 2200, with the lab's host key and only these options.
fn start_sshd(lab: &Lab, options: &str) {
    lab.sh(&format!("/usr/sbin/sshd -f /dev/null -p 2200 -h /run/lab/host_key -E $PWD/log -oPidFile=$PWD/pid {options}"));
    wexec_tests::wait_until("the second sshd listens", || lab.exists("pid"));
}

fn start_agent(lab: &Lab, keys: &str) {
    lab.sh(&format!(
        "ssh-agent -a {AGENT}; SSH_AUTH_SOCK={AGENT} ssh-add -q {keys}"
    ));
}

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
fn hashed_names_are_read_and_written_and_a_changed_key_is_never_accepted() {
    let lab = lab!(Setup::default().ssh_config("HashKnownHosts yes\nStrictHostKeyChecking no"));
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

#[test]
fn each_host_gets_its_own_settings() {
    let lab = lab!();
    lab.write(
        "/home/root/.ssh/users.conf",
        "Host web2 web4\n User plain\n",
    );
    let common = "Host 5 6\n HostName web%h\nHost web*\n Include *.conf\nHost alias\n HostName 127.0.2.1\n HostKeyAlias web1\nHost *\n User deploy\n";
    for (first, on_web3) in [("", "deploy"), ("Match host web3\n User asker\n", "asker")] {
        configure(&lab, &format!("{first}{common}"));
        let output = lab
            .wexec("run all -i web1,web2,web3,web4,5,6,alias -m shell --json")
            .args(["-a", "set -- $SSH_CONNECTION; echo $(id -un) $3"])
            .run();
        for (host, user, address) in [
            ("web1", "deploy", "1.1"),
            ("web2", "plain", "1.2"),
            ("web3", on_web3, "1.3"),
            ("web4", "plain", "1.4"),
            ("5", "deploy", "1.5"),
            ("6", "deploy", "1.6"),
            ("alias", "deploy", "2.1"),
        ] {
            assert_eq!(
                output.result(host)["stdout"],
                format!("{user} 127.0.{address}"),
                "{output}"
            );
        }
    }
}

#[test]
fn a_proxy_is_refused_by_name_and_never_bypassed() {
    let lab = lab!(Setup::default().ssh_config("Host web2\n ProxyJump web1"));
    let listener = lab.inside(|| TcpListener::bind("127.0.1.2:2200")).unwrap();
    listener.set_nonblocking(true).unwrap();
    lab.write("hosts", "web2 ansible_port=2200\n");
    assert_unreachable(
        &lab.wexec("run all -i hosts -m ping --json").run(),
        "web2",
        "ProxyJump",
    );
    assert!(listener.accept().is_err());
}

#[test]
fn no_ssh_program_is_needed_without_a_configuration() {
    let lab = lab!();
    lab.sh("rm /usr/bin/ssh");
    configure(&lab, "");
    ping(&lab, "web1").run().assert_code(0);
    configure(&lab, "Port 2200\n");
    assert_unreachable(
        &ping(&lab, "web1").run(),
        "web1",
        "install the OpenSSH client",
    );
}

#[test]
fn logins_that_max_startups_drops_are_retried() {
    let lab = lab!(Setup::default().ssh_config("Port 2200\nConnectTimeout 120"));
    start_sshd(&lab, "-oMaxStartups=2 -oMaxSessions=1");
    let hosts: Vec<_> = (1..=12).map(|number| format!("web{number}")).collect();
    ping(&lab, &hosts.join(",")).run().assert_code(0);
    let log = lab.read("log");
    assert_eq!(log.matches("Accepted ").count(), 12);
    assert!(log.contains("MaxStartups"), "{log}");
}

#[test]
fn a_mute_server_times_out_and_a_closed_port_is_refused() {
    let lab = lab!(Setup::default().ssh_config("Host web1 web2\n Port 2200\n ConnectTimeout 1"));
    let _mute = lab.inside(|| TcpListener::bind("127.0.1.1:2200")).unwrap();
    let output = ping(&lab, "web1,web2,web3").run();
    assert_unreachable(&output, "web1", "timed out after 1s");
    assert_unreachable(&output, "web2", "refused");
    output.result("web3").assert_status("ok");
}

#[test]
fn a_peer_that_goes_silent_is_unreachable() {
    let lab = lab!(Setup::default().ssh_config("ServerAliveInterval 1\nServerAliveCountMax 2"));
    let run = lab.wexec("run all -i web1, -u deploy -m shell --json");
    let output = run.args(["-a", "sudo ip link set lo down"]).run();
    output
        .assert_code(4)
        .result("web1")
        .assert_status("unreachable");
}
