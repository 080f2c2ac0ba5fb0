//! Servers that are slow, busy or gone.

use super::*;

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

#[test]
fn a_call_waits_for_an_sshd_that_is_restarting() {
    let lab = lab!(Setup::default().ssh_config("Port 2200"));
    start_sshd(&lab, "");
    let mut host = lab.connect("deploy@web1");
    host.call(Call::new("ping", json!({}))).assert_status("ok");
    lab.sh("kill $(cat pid); while [ -e pid ]; do sleep 0.01; done");
    cut_off(&lab, "deploy");
    wait_for_hang_up(&lab);
    let refusals = || lab.sh("awk '/^Tcp: [0-9]/ { print $8 }' /proc/net/snmp");
    let before = refusals();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            wait_until("a connection was refused", || refusals() != before);
            start_sshd(&lab, "");
        });
        host.call(Call::new("ping", json!({}))).assert_status("ok");
    });
}

#[test]
fn authentication_may_outlast_the_connect_timeout() {
    let lab = lab!(Setup::default().ssh_config("Port 2200\nConnectTimeout 3"));
    lab.write(
        "/etc/keys",
        format!("#!/bin/sh\n[ -e /run/seen ] || sleep 4\ntouch /run/seen\ncat {AUTHORIZED}"),
    );
    lab.sh("chmod 755 /etc/keys");
    start_sshd(
        &lab,
        "-oAuthorizedKeysFile=none -oAuthorizedKeysCommand=/etc/keys -oAuthorizedKeysCommandUser=root",
    );
    let run = lab.wexec("run all -i web1, -u deploy -m raw -a true");
    run.run().assert_code(0);
}
