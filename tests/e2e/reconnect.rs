//! `reboot` and `wait_for_connection`. Nothing here may find the machine's own `shutdown`: every
//! `reboot` looks only in `/srv/bin`, where a script stands in for it.

use wexec_tests::{Lab, Outcome, Program, lab, wait_until};

const STOP_SSHD: &str =
    "kill $(cat /run/lab/sshd.pid); while [ -e /run/lab/sshd.pid ]; do sleep 0.05; done";
const START_SSHD: &str =
    "/usr/sbin/sshd -f /run/lab/sshd_config -E /run/lab/sshd.log </dev/null >/dev/null 2>&1";

fn script_shutdown(lab: &Lab, lines: &str) {
    lab.write(
        "/srv/bin/shutdown",
        format!("#!/bin/sh\nprintf '%s|' \"$@\" >/srv/called\n{lines}\n"),
    );
    lab.sh("chmod +x /srv/bin/shutdown; echo first >/srv/boot_id");
}

fn reboot<'a>(lab: &'a Lab, flags: &str, arguments: &str) -> Program<'a> {
    lab.wexec(&format!(
        "run all -i web1, -u deploy -b -m reboot --json {flags} -a"
    ))
    .arg(format!(
        "search_paths=/srv/bin boot_time_command='cat /srv/boot_id' {arguments}"
    ))
}

fn outcome(program: Program) -> Outcome {
    program.run().result("web1")
}

#[test]
fn reboot_waits_for_another_boot_id_and_then_for_the_test_command() {
    let lab = lab!();
    // The script ends the login that started it, as a machine that goes down does.
    script_shutdown(
        &lab,
        &format!(
            "logins=$(cat /proc/$(cat /run/lab/sshd.pid)/task/*/children)\n{STOP_SSHD}\n\
         for login in $logins; do kill $(cat /proc/$login/task/*/children) $login; done\ntouch /srv/down"
        ),
    );
    let arguments =
        "msg='-c; $(x)' pre_reboot_delay=130 test_command='touch /srv/tested; test -e /srv/ready'";
    let mut run = reboot(&lab, "", arguments).spawn();
    wait_until("the host is down", || lab.exists("/srv/down"));
    assert_eq!(lab.read("/srv/called"), "-r|2| -c; $(x)|");
    let logins = lab.logins();
    lab.sh(START_SSHD);
    wait_until("wexec logs in again", || lab.logins() > logins);
    assert!(!lab.exists("/srv/tested"));
    lab.write("/srv/boot_id", "second");
    wait_until("the test command runs", || lab.exists("/srv/tested"));
    assert!(run.is_running());
    lab.write("/srv/ready", "");
    let done = run.wait().result("web1");
    assert_eq!(done.assert_status("changed").result["rebooted"], true);
}

#[test]
fn reboot_says_why_it_did_not_happen() {
    let lab = lab!();
    script_shutdown(&lab, "[ \"$1\" = -r ] || { echo not now >&2; exit 1; }");
    outcome(reboot(&lab, "--check", "")).assert_status("changed");
    outcome(reboot(&lab, "-c local", "")).assert_says("would restart the controller");
    outcome(reboot(&lab, "", "reboot_command=absent"))
        .assert_says("there is no absent in search_paths");
    assert!(!lab.exists("/srv/called"));
    outcome(reboot(&lab, "", "reboot_command='shutdown now'")).assert_says("not now");
    outcome(reboot(&lab, "", "reboot_timeout=1")).assert_says("timed out waiting for the reboot");
}

#[test]
fn wait_for_connection_fails_while_sshd_is_down_and_passes_once_it_is_back() {
    let lab = lab!();
    lab.sh(STOP_SSHD);
    lab.write(
        "p.yml",
        "
- hosts: all
  gather_facts: false
  tasks:
  - {wait_for_connection: {}, check_mode: true}
  - {wait_for_connection: {timeout: 1}, register: down, ignore_errors: true}
  - assert: {that: [down is failed, \"'timed out' in down.msg\"], success_msg: gave-up}
  - wait_for_connection: {sleep: 0, delay: 0, connect_timeout: 60}
  - ping:
",
    );
    let mut run = lab.wexec("play p.yml -i web1, -u deploy").spawn();
    run.wait_for("gave-up");
    lab.sh(START_SSHD);
    run.wait().assert_code(0);
}
