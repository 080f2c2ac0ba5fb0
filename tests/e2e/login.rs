//! Logging in: settings, keys and host keys, against a real sshd.

mod edited;
mod host_keys;
mod keys;
mod passwords;
mod proxies;
mod settings;
mod waiting;

use std::net::TcpListener;

use serde_json::json;
use wexec_tests::{Call, Lab, Output, Program, SUDO_PASSWORD, Setup, lab, wait_until};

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
    wait_until("the second sshd listens", || lab.exists("pid"));
}

fn start_agent(lab: &Lab, keys: &str) {
    lab.sh(&format!(
        "ssh-agent -a {AGENT}; SSH_AUTH_SOCK={AGENT} ssh-add -q {keys}"
    ));
}

/// Runs a line of shell as `deploy` on the hosts of an inventory.
fn shell<'lab>(lab: &'lab Lab, inventory: &str, line: &str) -> Program<'lab> {
    lab.write("hosts", inventory);
    lab.wexec("run all -i hosts -u deploy -m shell --json")
        .args(["-a", line])
}

fn logins_of(lab: &Lab, user: &str) -> usize {
    lab.sshd_log()
        .matches(&format!("Accepted publickey for {user} "))
        .count()
}

/// Ends the sshd processes that serve `user`, and waits until they are gone.
fn cut_off(lab: &Lab, user: &str) {
    let sessions = format!("-f '^sshd[a-z-]*: {user}'");
    lab.sh(&format!(
        "pkill {sessions}; while pgrep {sessions}; do sleep 0.01; done"
    ));
}

/// A call that meets the loss of a link has an unknown outcome, so let the client notice it first.
fn wait_for_hang_up(lab: &Lab) {
    wait_until("the client has hung up", || {
        lab.sh("ss -Htnp")
            .lines()
            .all(|line| !line.contains("caller"))
    });
}
