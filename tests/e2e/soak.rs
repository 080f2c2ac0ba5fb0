//! A short soak, and the faults that long ones have found.

use std::time::Duration;

use wexec_tests::soak::Soak;
use wexec_tests::{Lab, lab, wait_until};

#[test]
fn harmed_runs_end_tell_the_truth_and_leave_nothing() {
    let soak = Soak {
        seed: 1,
        rounds: Box::new(0..30),
        time: Duration::MAX,
        labs: 3,
        rest: Duration::ZERO,
        is_brief: true,
    };
    let findings = match soak.run() {
        Ok(findings) => findings,
        Err(why) => return wexec_tests::cannot_run(&why),
    };
    assert!(
        findings.failures.is_empty(),
        "{}",
        findings.failures.join("\n\n")
    );
    for what in [
        "calls done",
        "calls not run",
        "cuts",
        "stalls",
        "agents killed",
        "interrupts",
    ] {
        assert!(findings.tally.contains_key(what), "{:?}", findings.tally);
    }
}

/// What is left after one more agent has come and gone.
fn left_after_a_run(lab: &Lab) -> String {
    lab.wexec("run localhost -m ping").run().assert_code(0);
    wait_until("the agent is gone", || {
        (lab.sh("grep -las -e '--wexec-[a]gent' /proc/[0-9]*/cmdline || true")).is_empty()
    });
    lab.sh("find . ~/.wexec -name '.wexec-*' -o -name 'scratch-*' -o -name 'note-*'")
}

#[test]
fn the_next_run_removes_the_draft_of_a_killed_agent() {
    let lab = lab!();
    let copy = r#"content=new dest=file validate='sh -c "kill -KILL $PPID" %s'"#;
    lab.wexec("run localhost -m copy -a")
        .arg(copy)
        .run()
        .assert_code(4);
    assert!(lab.sh("ls -A").starts_with(".wexec-draft-"));
    assert_eq!(left_after_a_run(&lab), "");
}

#[test]
fn a_killed_agents_scratch_folder_stays_only_while_its_program_runs() {
    let lab = lab!();
    // The id is of its group's leader, whose parent is the agent.
    let script = "#!/bin/sh\ncut -d' ' -f5 /proc/$$/stat >/srv/work/id\nuntil [ -e /srv/work/go ]; do sleep 0.02; done\n";
    lab.write("held", script);
    let run = lab.wexec("run localhost -m script -a held").spawn();
    wait_until("the program is noted", || {
        lab.sh("test -s id && cat ~/.wexec/*/note-* | tr -cd '\\0' || true") == "\0"
    });
    lab.sh("kill -KILL $(cut -d' ' -f4 /proc/$(cat id)/stat)");
    run.wait().assert_code(4);
    assert!(left_after_a_run(&lab).contains("scratch-"));
    lab.write("go", "");
    wait_until("the program has ended", || {
        !lab.exists(format!("/proc/{}", lab.read("id").trim()))
    });
    assert_eq!(left_after_a_run(&lab), "");
}

#[test]
fn a_later_item_does_not_hide_an_unknown_outcome() {
    let lab = lab!();
    let play = "
- hosts: all
  gather_facts: false
  tasks:
  - name: harm
    shell: kill -KILL $PPID
    loop: [22, 23]
    vars: {ansible_port: '{{ item }}'}
    ignore_unreachable: true
";
    lab.write("site.yml", play);
    let output = lab.wexec("play site.yml -i web1, -u deploy --json").run();
    output.assert_says(r#""unknown_outcomes":[{"host":"web1","task":"harm"}]"#);
}

#[test]
fn more_calls_at_once_than_an_agent_has_descriptors_for_take_turns() {
    let lab = lab!();
    lab.write("hosts", "h[1:100] ansible_connection=local\n");
    let run = lab
        .program("prlimit")
        .arg("--nofile=128:128")
        .arg(wexec_tests::built::wexec());
    let output = run
        .args([
            "run",
            "all",
            "-i",
            "hosts",
            "-f",
            "100",
            "--json",
            "-a",
            "sleep 0.1",
        ])
        .run();
    assert_eq!(output.assert_code(0).results().len(), 100);
}
