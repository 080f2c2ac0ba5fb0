//! A module that oversteps a limit costs its own call, and nothing else.

use std::net::TcpListener;

use rustix::fs::{FlockOperation, flock};
use serde_json::{Value, json};
use wexec_tests::{Call, Connection, Outcome, built, lab};

fn unruly(act: &str) -> Call {
    unruly_with(json!({"act": act, "path": "/srv/work/f"}))
}

fn unruly_with(arguments: Value) -> Call {
    Call::new(&built::guest("unruly"), arguments)
}

/// The call fails with this message, and the same module's next call works.
#[track_caller]
fn assert_stopped(agent: &mut Connection, call: Call, message: &str) -> Outcome {
    let outcome = agent.call(call);
    outcome.assert_status("failed").assert_says(message);
    agent.call(unruly("nothing")).assert_status("ok");
    outcome
}

#[test]
fn each_limit_stops_its_call_and_the_agent_goes_on() {
    let lab = lab!();
    lab.write("f", "old");
    let mut agent = lab.connect("deploy@web1");
    for (act, limit, value, message) in [
        (
            "spin",
            "compute",
            "200ms",
            "computed for more than 200ms without a host call",
        ),
        ("spin", "deadline", "300ms", "passed its deadline of 300ms"),
        ("sleep", "deadline", "300ms", "passed its deadline of 300ms"),
        (
            "grow",
            "memory",
            "8M",
            "asked for more than 8 MiB of memory",
        ),
        ("open", "handles", "20", "held more than 20 open handles"),
        ("log", "log", "8K", "logged more than 8 KiB"),
        ("print", "log", "8K", "printed more than 8 KiB"),
        (
            "return",
            "result",
            "1M",
            "returned a result of more than 1 MiB",
        ),
        (
            "fill_scratch",
            "scratch",
            "1M",
            "wrote more than 1 MiB to its scratch folder",
        ),
    ] {
        let message = format!("module unruly {message} (the limit `{limit}`; set it with --limits");
        assert_stopped(&mut agent, unruly(act).limit(limit, value), &message);
    }
    assert_eq!(lab.sh("find /home/deploy/.wexec -name 'scratch-*'"), "");
    assert_eq!(lab.logins(), 1);
}

#[test]
fn host_calls_and_sleeps_are_not_computing_but_count_toward_the_deadline() {
    let lab = lab!();
    let mut agent = lab.connect("local");
    let polling = unruly("poll")
        .limit("compute", "300ms")
        .limit("deadline", "800ms");
    assert_stopped(
        &mut agent,
        polling,
        "module unruly passed its deadline of 800ms",
    );
    agent
        .call(unruly("doze").limit("compute", "300ms"))
        .assert_status("ok");
}

#[test]
fn a_crash_is_explained() {
    let lab = lab!();
    let mut agent = lab.connect("local");
    for (act, message) in [
        ("recurse", "module unruly overflowed its stack"),
        (
            "recurse_with_buffers",
            "module unruly reached outside its memory: its recursion",
        ),
        (
            "exit",
            "module unruly exited with an error and returned no result; it printed: giving up",
        ),
    ] {
        assert_stopped(&mut agent, unruly(act), message);
    }
    let source = include_str!("../guests/unruly/src/lib.rs");
    let line = source
        .lines()
        .position(|line| line.contains("panic!"))
        .unwrap()
        + 1;
    let place = format!("module unruly panicked at unruly/src/lib.rs:{line}:");
    assert_stopped(&mut agent, unruly("panic"), &place).assert_says("the printer is on fire");
}

#[test]
fn an_unreadable_result_fails_and_hides_no_change() {
    let lab = lab!();
    let mut agent = lab.connect("local");
    let nested = |depth| format!(r#"{{"a":{}{}}}"#, "[".repeat(depth), "]".repeat(depth));
    let returning = |text: &str| {
        Call::new(
            &built::guest("raw-result"),
            json!({"path": "f", "text": text}),
        )
    };
    for (text, why) in [
        ("{\"changed\": fal", "that is not valid JSON"),
        ("{} {}", "that is not valid JSON"),
        (r#"{"a": ["\ud800"]}"#, "that is not valid JSON"),
        (r#"{"a": [1e999]}"#, "that is not valid JSON"),
        ("[1]", "that is not a JSON object"),
        (&nested(100), "that is nested more than 100 deep"),
        (&nested(50_000), "that is nested more than 100 deep"),
        (
            r#"{"a": {"$serde_json::private::RawValue": 1}}"#,
            "that uses the reserved key",
        ),
        (
            r#"{"failed": "yes"}"#,
            "whose `failed` is neither true nor false",
        ),
    ] {
        let message = format!("module raw_result returned a result {why}");
        let outcome = assert_stopped(&mut agent, returning(text), &message);
        assert_eq!(outcome["changed"], true, "{why}");
        assert_eq!(outcome["effects"][0]["path"], "/srv/work/f", "{why}");
    }
    agent.call(returning(&nested(99))).assert_status("changed");
}

#[test]
fn oversized_arguments_are_refused() {
    let lab = lab!();
    let call = unruly_with(json!({"act": "nothing", "text": "x".repeat(2000)}));
    let message = "unruly: its arguments are larger than 1 KiB (the limit `arguments`";
    assert_stopped(
        &mut lab.connect("local"),
        call.limit("arguments", "1K"),
        message,
    );
}

#[test]
fn a_host_call_that_hangs_is_given_up() {
    let lab = lab!();
    lab.write("f", "old");
    let folder = lab.inside(|| std::fs::File::open(".")).unwrap();
    flock(&folder, FlockOperation::LockExclusive).unwrap();
    let mut agent = lab.connect("local");
    let call = unruly("write").limit("host_call", "500ms");
    assert_stopped(&mut agent, call, "module unruly waited more than 500ms to ")
        .assert_says("the limit `host_call`");
    assert_eq!(lab.sh("ls -A; cat f"), "f\nold");
    flock(&folder, FlockOperation::Unlock).unwrap();
    agent.call(unruly("write")).assert_status("changed");
}

#[test]
fn time_in_a_program_is_outside_the_deadline() {
    let lab = lab!();
    let call = Call::new("command", json!({"cmd": "sleep 2"}));
    let call = call
        .limit("deadline", "1500ms")
        .limit("host_call", "1500ms");
    lab.connect("local").call(call).assert_status("changed");
}

#[test]
fn more_calls_than_pooled_slots_run_at_once() {
    let lab = lab!();
    let mut agent = lab.connect("local");
    // Each waits for all the others, so none can hand its slot on.
    let meeting = (0..40).map(|number| {
        let script = format!(
            "touch {number}; until set -- *; [ $# = 40 ]; do sleep 0.3; done; echo {number}"
        );
        Call::new("shell", json!({"cmd": script})).limit("timeout", "2m")
    });
    for (number, outcome) in agent.call_at_once(meeting).iter().enumerate() {
        assert_eq!(
            outcome.assert_status("changed")["stdout"],
            number.to_string()
        );
    }
    let sleepers = (0..39).map(|_| unruly("sleep").limit("deadline", "1s"));
    let spinner = unruly("spin").limit("deadline", "1s");
    for outcome in agent.call_at_once(sleepers.chain([spinner])) {
        outcome.assert_says("module unruly passed its deadline");
    }
    agent.call(unruly("nothing")).assert_status("ok");
}

#[test]
fn a_reused_slot_shows_nothing_of_earlier_calls() {
    let lab = lab!();
    let mut agent = lab.connect("local");
    for _ in 0..20 {
        let outcome = agent.call(unruly("litter"));
        assert_eq!(
            [&outcome["dirty"], &outcome["calls"]],
            [0, 0],
            "{outcome:?}"
        );
    }
}

#[test]
fn wasi_gives_no_file_socket_or_variable() {
    let lab = lab!();
    lab.write("f", "old");
    let listener = lab.inside(|| TcpListener::bind("127.0.0.1:0")).unwrap();
    let port = listener.local_addr().unwrap().port();
    let call = unruly_with(json!({"act": "use_wasi", "path": "/srv/work/f", "port": port}));
    assert_eq!(
        lab.connect("local").call(call.env("NAME", "value")).result,
        json!({
            "changed": false, "read": false, "wrote": false, "listed": false, "connected": false,
            "variables": 0, "arguments": 0, "stdin": 0, "effects": [],
        })
    );
    assert_eq!(lab.read("f"), "old");
}
