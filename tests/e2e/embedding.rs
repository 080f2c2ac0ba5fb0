//! The client library inside other programs: its examples, and the scenes of `embedder`.

use std::path::{Path, PathBuf};

use wexec_tests::{Lab, Setup, built, lab};

/// The scene's assertions must hold, and the library must neither print nor exit.
#[track_caller]
fn play(lab: &Lab, scene: &str) {
    let embedder = lab.program(built::binaries().join("embedder"));
    let output = embedder.arg(scene).on_terminal().run();
    output.assert_code(0);
    assert_eq!((&*output.stdout, &*output.stderr), ("", ""));
    assert!(lab.exists("finished"));
}

#[test]
fn errors_tell_failed_denied_unreachable_and_outcome_unknown_apart() {
    play(&lab!(), "errors");
}

#[test]
fn what_modules_and_servers_print_goes_to_events_or_nowhere() {
    let lab = lab!(Setup::default().sshd_config("Banner /etc/passwd"));
    play(&lab, "events");
}

#[test]
fn a_fan_out_reaches_its_bound_and_keeps_to_it() {
    play(&lab!(), "bound");
}

#[test]
fn dropping_a_call_stops_its_module_and_keeps_the_connection() {
    let lab = lab!();
    play(&lab, "cancel");
    assert_eq!(lab.logins(), 1);
}

#[test]
fn a_named_agent_file_is_what_runs() {
    play(&lab!(), "agent-file");
}

#[test]
fn callbacks_decide_on_host_keys_and_give_login_passwords() {
    play(&lab!(), "logins");
}

#[test]
fn a_become_password_is_asked_for_only_when_needed() {
    let lab = lab!();
    lab.sh("sed -i 's/pam_unix.so/& nodelay/' /etc/pam.d/common-auth");
    play(&lab, "become-passwords");
}

#[test]
fn a_callback_is_asked_once_for_an_approval() {
    play(&lab!(), "approvals");
}

#[test]
fn bootstrap_become_and_reconnection_work_through_a_transport() {
    let lab = lab!();
    play(&lab, "transport");
    assert_eq!(lab.logins(), 0);
}

#[test]
fn a_transport_that_fails_makes_its_host_unreachable() {
    play(&lab!(), "broken-transports");
}

fn example(name: &str) -> PathBuf {
    built::binaries().join("examples").join(name)
}

fn assert_makes_one_call(program: &Path) {
    let lab = lab!(Setup::default().ssh_config("User deploy"));
    let output = lab.program(program).arg("web1").run();
    assert_eq!(output.assert_code(0).json()[0]["isdir"], true);
    assert_eq!((lab.logins(), &*output.stderr), (1, ""));
    let agent = "/home/deploy/.wexec/*/agent-*";
    lab.sh(&format!("cmp {agent} '{}'", program.display()));
}

#[test]
fn one_call_takes_fifteen_lines() {
    let source = include_str!("../../host/client/examples/one_call.rs");
    assert!(source.lines().count() <= 15);
    assert_makes_one_call(&example("one_call"));
}

#[test]
#[ignore = "`cargo xtask embed-check` builds that crate, and runs this"]
fn a_crate_outside_the_workspace_makes_a_call() {
    assert_makes_one_call(&built::installed().expect("$WEXEC names its program"));
}

#[test]
fn the_graph_engine_follows_dependencies_and_holds_back_after_a_failure() {
    let users = "Host web1\nUser deploy\nHost web2\nUser plain\nHost web3\nPort 23";
    let lab = lab!(Setup::default().ssh_config(users));
    lab.write("/home/plain/graph-example", "a file is in the way");
    let graph = lab.program(example("graph"));
    let output = graph.args(["web1", "web2", "web3"]).run();
    (output.assert_code(1).assert_says("web1 bundle: Changed"))
        .assert_says("web2 folder: Failed")
        .assert_says("web2 bundle: not started")
        .assert_says("web3: Unreachable");
    let bundle = lab.read("/home/deploy/graph-example/bundle");
    assert_eq!(bundle, "hello\nport=80\n");

    let again = lab.program(example("graph")).arg("web1").run();
    assert_eq!(again.assert_code(0).stdout.matches(": Ok\n").count(), 4);
}
