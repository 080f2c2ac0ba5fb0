//! SIGTERM and SIGHUP act like Ctrl-C, whatever the controller is waiting for.

use std::net::TcpListener;

use wexec_tests::{Lab, Signal, lab, wait_until};

use super::{assert_nothing_stays, processes, wait_until_started};

const PLAY: &str = "play -i a, -c local site.yml";
/// It ignores the polite signals, and has a child that does.
const STUBBORN: &str = "#!/bin/sh\ntrap '' INT TERM\nsleep 7777 &\ntouch /srv/work/started\nwait\n";

/// A handler is pending when `task` runs, and the task after it must not start.
fn playbook(lab: &Lab, task: &str) {
    lab.write("stubborn", STUBBORN);
    lab.sh("chmod +x stubborn; rm -f started go");
    let text = format!(
        "- hosts: all
  gather_facts: false
  ignore_errors: true
  handlers: [{{name: Bell, debug: {{}}}}]
  tasks:
  - {{debug: {{}}, changed_when: true, notify: Bell}}
  - {task}
  - command: touch later"
    );
    lab.write("site.yml", text);
}

#[track_caller]
fn assert_recapped(lab: &Lab, output: &wexec_tests::Output) {
    (output.assert_code(130))
        .assert_says("interrupted")
        .assert_says("PLAY RECAP")
        .assert_says("handler not run: [Bell] on a");
    assert!(!lab.exists("later"), "{output}");
    assert_no_child(lab);
}

#[track_caller]
fn assert_no_child(lab: &Lab) {
    wait_until("the script is gone", || {
        processes(lab, "^77[7]7\\|[s]tubborn").is_empty()
    });
    assert_nothing_stays(lab);
}

const WAIT: &str = "shell: touch started; until test -e go; do sleep 0.02; done; touch finished";

#[test]
fn one_signal_waits_for_the_program_and_a_second_ends_it() {
    let lab = lab!();
    for (first, second, finishes) in [
        (Signal::TERM, None, true),
        (Signal::HUP, Some(Signal::HUP), true),
        (Signal::TERM, Some(Signal::TERM), false),
    ] {
        playbook(&lab, WAIT);
        let mut run = lab.wexec(PLAY).spawn();
        wait_until_started(&lab, &mut run);
        run.signal(first);
        run.wait_for("interrupted");
        second.into_iter().for_each(|signal| run.signal(signal));
        if finishes {
            lab.write("go", "");
        }
        assert_recapped(&lab, &run.wait());
        assert_eq!(lab.exists("finished"), finishes);
        lab.sh("rm -f finished");
    }
}

#[test]
fn nohup_keeps_a_run_going() {
    let lab = lab!();
    playbook(&lab, WAIT);
    let wexec = wexec_tests::built::wexec();
    let mut run = lab
        .program("nohup")
        .arg(wexec)
        .args(PLAY.split(' '))
        .spawn();
    wait_until_started(&lab, &mut run);
    run.signal(Signal::HUP);
    lab.write("go", "");
    run.wait().assert_code(0);
    assert!(lab.exists("later"));
}

#[test]
fn a_lookups_command_is_ended_and_its_task_does_not_go_on_without_it() {
    let lab = lab!();
    for (lookup, on_terminal) in [("pipe", false), ("lines", true)] {
        let value = format!("lookup('{lookup}', './stubborn; true', errors='ignore')");
        playbook(
            &lab,
            &format!("copy: {{dest: later, content: \"x{{{{ {value} }}}}\"}}"),
        );
        let command = lab.wexec(PLAY);
        let mut run = if on_terminal {
            command.on_terminal()
        } else {
            command
        }
        .spawn();
        wait_until_started(&lab, &mut run);
        run.signal(Signal::TERM);
        assert_recapped(&lab, &run.wait());
    }
}

#[test]
fn an_interrupted_lookup_ends_its_loop_and_is_not_ignored() {
    let lab = lab!();
    for task in [
        "{debug: {msg: \"{{ lookup('pipe', './stubborn') }}\"}, loop: [1, 2, 3]}",
        "{debug: {}, with_lines: ./stubborn}",
    ] {
        playbook(&lab, task);
        let mut run = lab.wexec(PLAY).spawn();
        wait_until_started(&lab, &mut run);
        run.signal(Signal::TERM);
        let output = run.wait();
        assert_recapped(&lab, &output);
        output.assert_says("failed=1").assert_says("ignored=0");
        assert!(!output.to_string().contains("item=2"), "{output}");
    }
}

#[test]
fn a_lookups_request_is_given_up() {
    let lab = lab!();
    let silent = lab.inside(|| TcpListener::bind("127.0.0.1:8099").unwrap());
    silent.set_nonblocking(true).unwrap();
    let lookup = "lookup('url', 'http://127.0.0.1:8099/', timeout=7777)";
    playbook(&lab, &format!("debug: {{msg: \"{{{{ {lookup} }}}}\"}}"));
    let run = lab.wexec(PLAY).spawn();
    let mut connection = None;
    wait_until("the request is made", || {
        connection = silent.accept().ok();
        connection.is_some()
    });
    run.signal(Signal::TERM);
    assert_recapped(&lab, &run.wait());
}

#[test]
fn a_pause_and_a_prompt_end() {
    let lab = lab!();
    for (arguments, says) in [("seconds=7777", "Pausing"), ("prompt=Well", "Well: ")] {
        playbook(&lab, &format!("pause: {arguments}"));
        let mut run = lab.wexec(PLAY).on_terminal().spawn();
        run.wait_for(says);
        run.signal(Signal::TERM);
        assert_recapped(&lab, &run.wait());
    }
    let mut run = lab.wexec(PLAY).arg("-J").on_terminal().spawn();
    run.wait_for("Vault password: ");
    run.signal(Signal::TERM);
    run.wait().assert_code(130);
}

#[test]
fn an_inventory_script_and_a_password_script_are_ended() {
    let lab = lab!();
    lab.sh("echo sesame >pw; echo 'a: 1' >vault.yml");
    lab.wexec("vault encrypt --vault-id pw vault.yml")
        .run()
        .assert_code(0);
    for (command, is_in_play) in [
        ("play -i stubborn site.yml", false),
        ("run all -i stubborn -m ping", false),
        ("clean all -i stubborn", false),
        ("inventory -i stubborn --list", false),
        (
            "run localhost -m ping --vault-id stubborn -e @vault.yml",
            false,
        ),
        ("play -i a, -c local --vault-id stubborn site.yml", true),
    ] {
        playbook(
            &lab,
            "include_vars: \"{{ 'vault' ~ inventory_hostname[1:] }}.yml\"",
        );
        let mut run = lab.wexec(command).spawn();
        wait_until_started(&lab, &mut run);
        run.signal(Signal::TERM);
        let output = run.wait();
        output.assert_code(130);
        assert_eq!(output.stdout.contains("PLAY RECAP"), is_in_play, "{output}");
        assert_no_child(&lab);
    }
}
