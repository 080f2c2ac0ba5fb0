//! Which programs a module may start, and how they are waited for.

use serde_json::{Value, json};
use wexec_tests::{Call, Lab, built, lab, wait_until};

fn launcher(arguments: Value) -> Call {
    Call::new(&built::guest("launcher"), arguments)
}

fn shell(script: &str) -> Call {
    Call::new("shell", json!({"cmd": script}))
}

/// A process that has died may still wait for somebody to reap it.
fn wait_until_dead(lab: &Lab, pid_file: &str) {
    let stat = format!("/proc/{}/stat", lab.read(pid_file).trim());
    wait_until("the process has ended", || {
        let stat = lab.inside(|| std::fs::read_to_string(&stat));
        stat.ok().is_none_or(|stat| stat.contains(") Z "))
    });
}

#[test]
fn only_the_granted_program_and_leading_arguments_run() {
    let lab = lab!();
    let mut agent = lab.connect("local");
    for argv in [
        json!(["mkdir", "made"]),
        json!(["touch"]),
        json!(["touch", "other", "made"]),
        json!(["touch", "made-too"]),
        json!(["touch made"]),
        json!(["/usr/bin/touch", "made"]),
    ] {
        let outcome = agent.call(launcher(json!({"argv": argv})));
        outcome
            .assert_status("failed")
            .assert_says("denied: running")
            .assert_says("`touch made ...`");
        assert_eq!(outcome["effects"], json!([]));
    }
    assert_eq!(lab.sh("ls"), "");
    let outcome = agent.call(launcher(json!({"argv": ["touch", "made", "more"]})));
    assert_eq!(
        outcome["effects"],
        json!([{"effect": "run", "argv": ["touch", "made", "more"]}])
    );
    assert_eq!(lab.sh("ls"), "made\nmore\n");
}

#[test]
fn a_module_cannot_choose_what_a_granted_name_means() {
    let lab = lab!();
    lab.write("tool", "#!/bin/sh\necho granted\n");
    lab.write("other/tool", "#!/bin/sh\necho impostor\n");
    lab.sh("chmod +x tool other/tool; cp other/tool other/echo");
    let mut agent = lab.connect("local");
    let echo = ["echo", "seen"];
    for (arguments, said) in [
        (
            json!({"argv": echo, "env": {"PATH": "/srv/work/other"}}),
            "seen",
        ),
        (
            json!({"argv": echo, "env": {"PATH": "."}, "cwd": "other"}),
            "seen",
        ),
        (json!({"argv": ["./tool"], "cwd": "other"}), "granted"),
    ] {
        assert_eq!(agent.call(launcher(arguments))["stdout"], said);
    }
    let relative_path = launcher(json!({"argv": echo, "cwd": "other"})).env("PATH", ".:/usr/bin");
    assert_eq!(agent.call(relative_path)["stdout"], "seen");
    for name in ["LD_PRELOAD", "LD_LIBRARY_PATH", "PATH=/bin"] {
        let outcome = agent.call(launcher(
            json!({"argv": echo, "env": {name: "/srv/work/other"}}),
        ));
        outcome.assert_says(&format!(
            "denied: setting the variable {name} needs the grant"
        ));
        assert_eq!(outcome["effects"], json!([]));
    }
}

#[test]
fn check_mode_runs_probes_alone() {
    let lab = lab!();
    let mut agent = lab.connect("local");
    let mut check = |argv| agent.call(launcher(json!({"argv": argv})).with("check", true));
    check(["touch", "made"])
        .assert_status("skipped")
        .assert_says("module launcher would run touch");
    assert!(!lab.exists("made"));
    let probed = check(["echo", "seen"]);
    assert_eq!(probed.assert_status("ok")["stdout"], "seen");
    assert_eq!(probed["effects"][0]["effect"], "probe");
}

#[test]
fn a_probe_that_hangs_is_ended() {
    let lab = lab!();
    let call = launcher(json!({"argv": ["sh", "-c", "echo $$ > pid; exec sleep 1000"]}));
    let outcome = lab.connect("local").call(call.limit("host_call", "1s"));
    outcome
        .assert_status("failed")
        .assert_says("cannot run sh: it did not finish in 1s (the limit `host_call`");
    wait_until_dead(&lab, "pid");
}

#[test]
fn a_timeout_ends_the_whole_process_group() {
    let lab = lab!();
    let mut agent = lab.connect("local");
    // So that compiling the module takes none of the time.
    agent.call(shell("true")).assert_status("changed");
    let script = "(trap '' TERM; exec sleep 1000) & echo $! > stubborn; echo $$ > leader; wait";
    let outcome = agent.call(shell(script).limit("timeout", "1s"));
    outcome
        .assert_status("failed")
        .assert_says("module shell timed out after 1s");
    assert_eq!(outcome["timedout"]["period"], 1);
    wait_until_dead(&lab, "leader");
    wait_until_dead(&lab, "stubborn");
    agent.call(shell("true")).assert_status("changed");
}

#[test]
fn concurrent_calls_share_no_folder_umask_or_variable() {
    let lab = lab!();
    lab.sh("mkdir 0 1 2 3 4 5 6 7");
    let mut agent = lab.connect("local");
    let report = "echo $PWD $(umask) ${GREETING-none} ${TASK-none}";
    let calls = (0..8).map(|n| {
        let script = format!(
            "umask 00{n}; touch here; until set -- ../*/here; [ $# = 8 ]; do sleep 0.1; done; {report}"
        );
        let env = json!({"GREETING": format!("g{n}")});
        launcher(json!({"argv": ["sh", "-c", script], "cwd": n.to_string(), "env": env}))
            .env("TASK", &format!("t{n}"))
    });
    for (n, outcome) in agent.call_at_once(calls).iter().enumerate() {
        assert_eq!(outcome["stdout"], format!("/srv/work/{n} 000{n} g{n} t{n}"));
    }
    assert_eq!(
        agent.call(shell(report))["stdout"],
        "/srv/work 0022 none none"
    );
}

#[test]
fn output_that_follows_the_programs_exit_is_kept() {
    let lab = lab!();
    let late = "(for word in b c d e; do sleep 0.3; echo $word; done) & echo a";
    let outcome = lab.connect("local").call(shell(late));
    assert_eq!(outcome["stdout"], "a\nb\nc\nd\ne");
}

#[test]
fn a_daemon_that_keeps_stdout_outlives_the_task_and_the_agent() {
    let lab = lab!();
    lab.write(
        "start",
        "cd /srv/work; echo $PPID > agent; echo started
        (until [ -e go ]; do sleep 0.05; done; seq 100000 && seq 100000 >&2 && touch lived) &",
    );
    let run = lab.wexec("run all -i web1, -u deploy -m command -a 'sh /srv/work/start' --json");
    assert_eq!(run.run().assert_code(0).result("web1")["stdout"], "started");
    wait_until_dead(&lab, "agent");
    lab.write("go", "");
    wait_until("the daemon has written", || lab.exists("lived"));
}

#[test]
fn endless_output_is_cut_and_marked_in_bounded_memory() {
    let lab = lab!();
    let mut agent = lab.connect("local");
    let peak = "awk '/VmHWM/ {print $2}' /proc/$PPID/status >&2";
    let script = format!("{peak}; yes | head -c 100M; head -c 100M /dev/zero; {peak}");
    let outcome = agent.call(shell(&script).limit("output", "1K"));
    let mark = "\n[wexec: output cut at 1 KiB of 209715200 bytes]";
    assert_eq!(outcome["stdout"], "y\n".repeat(512) + mark);
    assert!(
        outcome["output_cut"]
            .as_str()
            .unwrap()
            .contains("the limit `output`")
    );
    assert_eq!(outcome["warnings"][0], outcome["output_cut"]);
    let peaks: Vec<_> = outcome["stderr"].as_str().unwrap().lines().collect();
    let kib = |line: usize| -> u64 { peaks[line].parse().unwrap() };
    assert!(
        kib(1) - kib(0) < 40 << 10,
        "from {} to {} KiB",
        kib(0),
        kib(1)
    );
    agent
        .call(shell("yes").limit("timeout", "300ms"))
        .assert_says("timed out");
}

#[test]
fn a_slow_reader_stalls_no_target() {
    let lab = lab!();
    let script = r#""$0" run localhost -vvv --json --limits output=1K -m shell \
        -a 'seq 3000000; touch finished' | { until [ -e finished ]; do sleep 0.05; done; tail -n 1; }"#;
    let output = lab
        .program("sh")
        .args(["-c", script])
        .arg(built::wexec())
        .run();
    output.result("localhost").assert_status("changed");
}

#[test]
fn stdin_is_at_its_end_and_need_not_be_read() {
    let lab = lab!();
    let mut agent = lab.connect("local");
    assert_eq!(agent.call(shell("wc -c"))["stdout"], "0");
    let input = "x".repeat(300_000);
    for (script, said) in [("cat", &*input), ("echo deaf", "deaf")] {
        let outcome = agent.call(Call::new("shell", json!({"cmd": script, "stdin": input})));
        assert_eq!(outcome["stdout"], said);
    }
}

#[test]
fn effects_hold_no_variable_values_or_url_credentials() {
    let lab = lab!();
    let mut agent = lab.connect("local");
    let argv = ["echo", "seen", "https://ann:hunter2@git.test/x"];
    let outcome = agent.call(launcher(
        json!({"argv": argv, "env": {"GREETING": "hidden"}}),
    ));
    assert_eq!(
        outcome["effects"],
        json!([{"effect": "probe", "argv": ["echo", "seen", "https://********@git.test/x"]}])
    );
    let expanding = Call::new("command", json!({"cmd": "echo --key=$KEY"})).env("KEY", "hidden");
    let outcome = agent.call(expanding);
    assert_eq!(outcome["stdout"], "--key=hidden");
    assert_eq!(
        outcome["effects"],
        json!([{"effect": "run", "argv": ["echo", "--key=$KEY"]}])
    );
}
