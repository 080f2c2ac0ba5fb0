//! A bad target costs the controller that host alone. `stand-in agent` plays the targets.

use wexec_tests::{Lab, Output, Program, Setup, built, lab, wait_until};

const MAX_MEMORY_KIB: u64 = 300 << 10;

fn setup() -> Setup {
    Setup::default().sshd_config("Match User plain\nForceCommand /srv/work/stand-in agent")
}

/// Writes the inventory `hosts`: a host named for each role, and `healthy`.
fn cast<'a>(lab: &Lab, roles: impl IntoIterator<Item = &'a str>) {
    let stand_in = built::binaries().join("stand-in");
    lab.sh(&format!(
        "touch stand-in; mount --bind '{}' stand-in",
        stand_in.display()
    ));
    let mut hosts = "healthy ansible_connection=local\n".to_owned();
    for (role, number) in roles.into_iter().zip(1..) {
        lab.write(format!("roles/127.0.1.{number}"), role);
        hosts += &format!("{role} ansible_host=web{number} ansible_user=plain\n");
    }
    lab.write("hosts", hosts);
}

#[track_caller]
fn run_in_bounded_memory(program: Program) -> Output {
    let (mut run, mut peak) = (program.spawn(), 0);
    wait_until("the run ends", || {
        let status = std::fs::read_to_string(format!("/proc/{}/status", run.id()));
        let kib = status.ok().and_then(|status| {
            let (_, rest) = status.split_once("VmHWM:")?;
            rest.split_whitespace().next()?.parse().ok()
        });
        peak = peak.max(kib.unwrap_or(0));
        !run.is_running()
    });
    assert!((1..MAX_MEMORY_KIB).contains(&peak), "it took {peak} KiB");
    run.wait()
}

#[test]
fn a_breach_of_the_protocol_costs_that_host_alone() {
    let roles = [
        ("oversized", "over the limit"),
        ("malformed", "a malformed frame"),
        ("truncated", "outcome unknown"),
        ("other-call", "a call that is not open"),
        ("other-stream", "a stream that was never opened"),
        ("other-file", "a controller file that the call did not name"),
        ("unasked-file", "a file that the call did not ask for"),
        ("wrong-way", "misused a stream"),
        ("pongs", "a ping that was never sent"),
        ("components", "the component twice"),
        ("many-secrets", "a malformed frame"),
        ("short-secrets", "too many secrets"),
        // Which bound a flood meets first depends on the machine.
        ("streams", "broke the protocol"),
        ("credits", "broke the protocol"),
        ("events", "outcome unknown"),
        ("deaf", "outcome unknown"),
        ("endless-noise", "prints without end"),
        ("endless-bootstrap", "the bootstrap without end"),
    ];
    let lab = lab!(setup());
    cast(
        &lab,
        roles
            .map(|(role, _)| role)
            .into_iter()
            .chain(["not-json", "deep-json", "newlines"]),
    );
    lab.sh("mkdir files; head -c 8M /dev/zero >files/named; echo private >files/other");
    let copy = "run all -i hosts --json -m copy -a 'src=files/named dest=copy'";
    let output = run_in_bounded_memory(lab.wexec(copy));
    output
        .assert_code(4)
        .result("healthy")
        .assert_status("changed");
    let results = output.results();
    for (role, message) in roles {
        (results
            .iter()
            .find(|outcome| outcome.host == role)
            .expect(role))
        .assert_status("unreachable")
        .assert_says(message);
    }
    let unsplit = &output.result("newlines").assert_status("ok")["stdout_lines"].clone();
    assert!(
        unsplit
            .as_str()
            .is_some_and(|why| why.contains("not split"))
    );
    for role in ["not-json", "deep-json"] {
        output
            .result(role)
            .assert_status("failed")
            .assert_says("is not valid JSON");
    }
    wait_until("the stand-in has listened", || {
        lab.exists("heard-other-file")
    });
    assert_eq!(lab.read("heard-other-file"), "");
    assert_eq!(
        lab.sh("cmp files/named copy; ls -A files"),
        "named\nother\n"
    );
    assert_eq!(
        lab.sh("tr -d '\\0' <files/named; cat files/other"),
        "private\n"
    );
}

#[test]
fn an_agent_that_never_answers_is_given_up_after_the_timeout() {
    let lab = lab!(setup());
    cast(&lab, ["silent"]);
    // Compiling counts toward the timeout.
    lab.module("ping", serde_json::json!({}))
        .assert_status("ok");
    let output = lab
        .wexec("run all -i hosts --json -m ping --task-timeout 3")
        .run();
    output.assert_code(4).result("healthy").assert_status("ok");
    (output.result("silent").assert_status("unreachable"))
        .assert_says("outcome unknown")
        .assert_says("did not answer within the call's timeout");
}

#[test]
fn no_escape_from_a_target_is_printed() {
    let lab = lab!(setup());
    cast(
        &lab,
        [
            "escapes",
            "noise",
            "bad-verb",
            "bad-greeting",
            "malformed",
            "not-json",
        ],
    );
    for flags in [
        "-a true",
        "-a true -vvv -D",
        "-m ping -vvv -D",
        "-a true -vvv --json",
    ] {
        let run = || lab.wexec(&format!("run all -i hosts {flags}"));
        let (piped, shown) = (run().run(), run().on_terminal().run());
        for output in [&piped, &shown] {
            output
                .assert_code(4)
                .assert_says("healthy")
                .assert_says("\\u001b]0;owned");
            let text = format!("{}{}", output.stdout, output.stderr);
            for raw in ["\x1b]", "\x07", "\x1b[9J", "\u{9b}", "\rowned", "\u{202e}"] {
                assert!(!text.contains(raw), "{raw:?} with {flags}: {text:?}");
            }
        }
        assert!(!(piped.stdout + &piped.stderr).contains(['\x1b', '\r']));
    }
}
