//! Which calls share a round trip.

use crate::host::run;

#[test]
fn independent_tasks_and_items_share_one_trip() {
    let run = run(
        "a",
        "tasks: [command: one, {command: '{{ item }}', loop: [two, three]}]",
    );
    assert_eq!(run.calls, ["a: one", "a: two", "a: three"]);
    assert_eq!(run.trips, [3]);
}

#[test]
fn a_task_that_reads_a_result_waits_for_it() {
    let run = run(
        "a",
        "tasks: [command: one, {command: two, register: out}, command: 'saw {{ out.stdout }}']",
    );
    assert_eq!(run.calls, ["a: one", "a: two", "a: saw two"]);
    assert_eq!(run.trips, [2, 1]);
}

#[test]
fn nothing_runs_after_a_failure() {
    let run = run("a", "tasks: [command: one, command: fail, command: never]");
    assert_eq!(run.calls, ["a: one", "a: fail"]);
    assert_eq!(run.trips, [3]);
}

#[test]
fn some_keywords_keep_a_task_from_being_sent_ahead() {
    for keyword in [
        "run_once: true",
        "throttle: 1",
        "ignore_unreachable: true",
        "retries: 1",
        "failed_when: 1 == 2",
    ] {
        let run = run(
            "a",
            &format!("tasks: [command: one, {{command: two, {keyword}}}, command: three]"),
        );
        assert_eq!(run.trips, [1, 1, 1], "{keyword}");
    }
}

#[test]
fn package_is_sent_ahead_if_its_manager_is_known() {
    let run = run("a", "tasks: [package: {name: x, use: apt}, command: two]");
    assert_eq!(run.calls, ["a: apt", "a: two"]);
    assert_eq!(run.trips, [2]);
}

#[test]
fn hosts_under_linear_take_a_trip_for_each_task() {
    assert_eq!(
        run("all", "tasks: [command: one, command: two]").trips,
        [1; 4]
    );
}
