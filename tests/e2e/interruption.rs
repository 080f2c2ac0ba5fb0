//! Nothing is left half-done by Ctrl-C, a lost link or a killed controller.

mod signals;

use serde_json::json;
use wexec_tests::{Call, Lab, Running, Setup, Signal, built, lab, wait_until};

/// Prints all the while that it waits for the file `go`, and far more than a pipe holds afterwards.
const HELD: &str = "#!/bin/sh -e
cd /srv/work
echo $$ >>started
until [ -e go ]; do echo waiting; echo waiting >&2; sleep 0.02; done
seq 200000
touch finished
";

const ROUTES: [&str; 2] = ["-c local", "-u root"];

fn let_root_in(lab: &Lab) {
    lab.sh("cp ~/.ssh/id_ed25519.pub ~/.ssh/authorized_keys");
}

fn furnish(lab: &Lab) {
    let_root_in(lab);
    lab.write("check", HELD);
    lab.sh("chmod 755 check; rm -rf started go finished dest; mkdir dest; echo old >dest/file");
}

/// The process ids, in the lab, of the command lines that match.
fn processes(lab: &Lab, pattern: &str) -> String {
    lab.sh(&format!(
        "grep -las -e '{pattern}' /proc/[0-9]*/cmdline | cut -d/ -f3 | tr '\\n' ' '"
    ))
}

fn cut_links(lab: &Lab) {
    lab.sh(&format!(
        "kill -KILL {}",
        processes(lab, "^sshd[-a-z]*: [r]oot")
    ));
}

fn wait_until_started(lab: &Lab, run: &mut Running) {
    wait_until("the program runs", || {
        lab.exists("started") || !run.is_running()
    });
    assert!(lab.exists("started"), "{}", run.so_far());
}

#[track_caller]
fn assert_nothing_stays(lab: &Lab) {
    wait_until("the agent is gone", || {
        processes(lab, "--wexec-[a]gent").is_empty()
    });
    let left =
        lab.sh("find /home /srv /tmp -name 'scratch-*' -o -name 'new-*' -o -name '.wexec-*'");
    assert_eq!(left, "");
}

#[test]
fn ctrl_c_on_a_terminal_waits_for_the_program_and_a_second_ends_it() {
    let lab = lab!();
    for route in ROUTES {
        for is_pressed_twice in [false, true] {
            furnish(&lab);
            let command = format!("run all -i web1,web2 -f 1 {route} -a /srv/work/check");
            let mut run = lab.wexec(&command).on_terminal().spawn();
            wait_until_started(&lab, &mut run);
            run.send("\x03");
            run.wait_for("interrupted");
            if is_pressed_twice {
                run.send("\x03")
            } else {
                lab.write("go", "")
            }
            let output = run.wait();
            output.assert_code(130).assert_says("not started on 1 of 2");
            output.assert_says(if is_pressed_twice {
                "FAILED"
            } else {
                "CHANGED | rc=0"
            });
            assert_eq!(lab.read("started").lines().count(), 1);
            assert_eq!(lab.exists("finished"), !is_pressed_twice);
            assert_eq!(processes(&lab, "work/[c]heck"), "");
            assert_nothing_stays(&lab);
        }
    }
}

/// Starts `task` on each route, and loses the controller in each way while the program waits.
fn lose_the_controller(lab: &Lab, task: &str, check: impl Fn()) {
    for (route, is_link_cut) in [(ROUTES[0], false), (ROUTES[1], false), (ROUTES[1], true)] {
        furnish(lab);
        let mut run = lab
            .wexec(&format!("run all -i web1, --json {route} {task}"))
            .spawn();
        wait_until_started(lab, &mut run);
        if is_link_cut {
            cut_links(lab);
            let output = run.wait();
            let outcome = output.assert_code(4).result("web1");
            outcome
                .assert_status("unreachable")
                .assert_says("outcome unknown");
        } else {
            run.signal(Signal::KILL);
            run.wait();
            wait_until("sshd has noticed", || {
                processes(lab, "^sshd[-a-z]*: [r]oot").is_empty()
            });
        }
        lab.write("go", "");
        assert_nothing_stays(lab);
        assert!(lab.exists("finished"), "{route}: the program died");
        assert_eq!(lab.read("started").lines().count(), 1);
        check();
    }
}

#[test]
fn an_install_finishes_without_its_controller() {
    let lab = lab!();
    if lab.sh("command -v dpkg-deb || true").is_empty() {
        return wexec_tests::cannot_run("dpkg is not installed");
    }
    lab.write("slow/DEBIAN/postinst", HELD);
    lab.write(
        "slow/DEBIAN/control",
        "Package: slow\nVersion: 1\nArchitecture: all\nMaintainer: wexec\nDescription: slow\n",
    );
    // A database of its own is quick to read, and has none of the machine's troubles.
    lab.sh("chmod 755 slow/DEBIAN/postinst; dpkg-deb -b slow slow.deb
            mkdir -p db/updates db/info; touch db/status");
    let dpkg = "dpkg --admindir=/srv/work/db";
    lose_the_controller(&lab, &format!("-a '{dpkg} -i /srv/work/slow.deb'"), || {
        assert_eq!(lab.sh(&format!("{dpkg} --audit")), "");
        assert!(
            lab.sh(&format!("{dpkg} -s slow"))
                .contains("install ok installed")
        );
    });
}

#[test]
fn a_copy_without_its_controller_leaves_the_old_file_and_no_draft() {
    let lab = lab!();
    let copy = r#"-m copy -a 'content=new dest=/srv/work/dest/file validate="/srv/work/check %s"'"#;
    lose_the_controller(&lab, copy, || {
        assert_eq!(lab.sh("ls -A dest; cat dest/file"), "file\nold\n");
    });
}

#[test]
fn a_call_whose_peer_dies_or_goes_silent_is_never_sent_again() {
    let lab = lab!(Setup::default().ssh_config("ServerAliveInterval 1\nServerAliveCountMax 3"));
    let_root_in(&lab);
    let mut connection = lab.connect("root@web1");
    let session = "$(cut -d' ' -f4 /proc/$PPID/stat)";
    for harm in [
        "kill -KILL $PPID".to_owned(),
        format!("kill -STOP {session}"),
    ] {
        let command = format!("echo ran >>/srv/work/runs; {harm}");
        (connection.call(Call::new("shell", json!({"cmd": command}))))
            .assert_status("unreachable")
            .assert_says("outcome unknown");
        connection
            .call(Call::new("ping", json!({})))
            .assert_status("ok");
        assert_eq!(lab.sh("cat runs; rm runs"), "ran\n");
    }
    assert_eq!(lab.logins(), 3);
}

#[test]
fn calls_go_on_after_sshd_restarts_or_the_link_is_lost() {
    let lab = lab!();
    let_root_in(&lab);
    let mut connection = lab.connect("root@web1");
    let restart = "pid=/run/lab/sshd.pid; old=$(cat $pid); kill $old
        while [ -e /proc/$old/fd/0 ]; do sleep 0.01; done
        /usr/sbin/sshd -f /run/lab/sshd_config -E /run/lab/sshd.log
        until [ -s $pid ]; do sleep 0.01; done";
    (connection.call(Call::new("shell", json!({"cmd": restart})))).assert_status("changed");
    connection
        .call(Call::new("ping", json!({})))
        .assert_status("ok");
    assert_eq!(lab.logins(), 1);

    cut_links(&lab);
    assert_nothing_stays(&lab);
    // An open socket of ours would be established or waiting to close.
    wait_until("the controller has noticed", || {
        lab.sh("grep -E ':0016 0[18] ' /proc/1/net/tcp || true")
            .is_empty()
    });
    connection
        .call(Call::new("ping", json!({})))
        .assert_status("ok");
    assert_eq!(lab.logins(), 2);
}

fn engine(lab: &Lab, mode: &str) -> String {
    let engine = lab.program(built::binaries().join("stand-in")).arg(mode);
    let output = engine.env("WEXEC_BUILTINS", built::builtins()).run();
    output.assert_code(0).stdout.clone()
}

#[test]
fn a_dropped_call_is_cancelled_and_the_connection_lives_on() {
    let lab = lab!();
    furnish(&lab);
    let agents = engine(&lab, "drop");
    let (before, after) = agents.trim().split_once('\n').expect("two lines");
    assert_eq!(before, after);
    assert_nothing_stays(&lab);
    assert_eq!(lab.sh("ls -A dest; cat dest/file"), "file\nold\n");
}

#[test]
fn calls_are_answered_while_a_large_file_streams() {
    let lab = lab!();
    let_root_in(&lab);
    lab.sh("head -c 50M /dev/urandom >big");
    let answered: u32 = engine(&lab, "stream").trim().parse().expect("a count");
    assert!(answered > 1, "only {answered} calls were answered");
    lab.sh("cmp big copy");
    assert_eq!(lab.logins(), 1);
}

#[test]
fn a_task_waits_neither_for_a_daemon_nor_for_input() {
    let lab = lab!();
    furnish(&lab);
    let outcome = lab.module("shell", json!({"cmd": "cat; /srv/work/check &"}));
    outcome.assert_status("changed");
    assert_nothing_stays(&lab);
    lab.write("go", "");
    wait_until("the daemon has printed all", || lab.exists("finished"));
}
