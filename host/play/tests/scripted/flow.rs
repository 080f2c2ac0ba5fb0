//! Which tasks run, on which hosts and in what order.

use crate::host::{run, run_beside};

#[test]
fn linear_waits_for_every_host() {
    let run = run("all", "tasks: [command: slow a, command: next]");
    assert_eq!(run.calls, ["b: slow a", "a: slow a", "a: next", "b: next"]);
}

#[test]
fn free_lets_a_host_go_on() {
    let run = run(
        "all",
        "strategy: free, tasks: [command: slow a, command: next]",
    );
    assert_eq!(run.calls, ["b: slow a", "b: next", "a: slow a", "a: next"]);
}

#[test]
fn serial_ends_one_batch_before_the_next() {
    let run = run("all", "serial: 1, tasks: [command: one, command: two]");
    assert_eq!(run.calls, ["a: one", "a: two", "b: one", "b: two"]);
}

#[test]
fn only_the_failed_host_is_rescued_and_all_run_always() {
    let run = run(
        "all",
        "tasks: [{block: [command: fail-on a, command: rest], rescue: [command: rescue], always: [command: always]}]",
    );
    assert_eq!(
        run.calls[2..],
        ["b: rest", "a: rescue", "a: always", "b: always"]
    );
    assert_eq!((run.summary.failed, run.summary.hosts["a"].rescued), (0, 1));
}

#[test]
fn a_host_stays_failed_after_always() {
    let run = run(
        "a",
        "tasks: [{block: [command: fail], always: [command: always]}, command: after]",
    );
    assert_eq!(run.calls, ["a: fail", "a: always"]);
    assert_eq!(run.summary.failed, 1);
}

#[test]
fn handlers_run_once_and_in_their_own_order() {
    let run = run("a", "tasks: [{command: x, notify: [second, first]}, {command: z, notify: first}, {command: count, notify: third}],
         handlers: [{name: first, command: h1}, {name: second, command: h2}, {name: third, command: h3}]");
    assert_eq!(run.calls, ["a: x", "a: z", "a: count", "a: h1", "a: h2"]);
}

#[test]
fn meta_flushes_handlers_and_ends_a_host() {
    let run = run("a", "tasks: [{command: x, notify: h}, meta: flush_handlers, command: z, meta: end_host, command: never],
         handlers: [{name: h, command: handler}]");
    assert_eq!(run.calls, ["a: x", "a: handler", "a: z"]);
}

#[test]
fn a_loop_registers_every_item() {
    let run = run(
        "a",
        r#"tasks: [{command: 'say {{ item }}', loop: [1, 2, 3], when: item != 2, register: out},
           debug: {msg: "{{ out.results | map(attribute='stdout', default='-') | join(',') }}"}]"#,
    );
    assert_eq!(run.messages, ["All items completed", "say 1,-,say 3"]);
}

#[test]
fn until_repeats_a_call_until_it_holds() {
    let run = run(
        "a",
        "tasks: [{command: count, register: out, until: out.stdout == '3', retries: 5, delay: 0},
           debug: {msg: 'took {{ out.attempts }}'}]",
    );
    assert_eq!(run.calls.len(), 3);
    assert_eq!(run.messages, ["took 3"]);
}

#[test]
fn run_once_gives_its_result_to_every_host() {
    let run = run(
        "all",
        "tasks: [{command: once, run_once: true, register: out}, command: 'saw {{ out.stdout }}']",
    );
    assert_eq!(run.calls, ["a: once", "a: saw once", "b: saw once"]);
}

#[test]
fn a_delegate_does_the_work_with_the_variables_of_the_own_host() {
    let run = run(
        "a",
        "tasks: [{command: 'for {{ inventory_hostname }}', delegate_to: b}]",
    );
    assert_eq!(run.calls, ["b: for a"]);
    assert_eq!(run.summary.hosts["a"].changed, 1);
}

#[test]
fn an_unreachable_host_is_not_rescued_and_the_others_go_on() {
    let run = run(
        "all",
        "tasks: [{block: [command: lose a], rescue: [command: rescue]}, command: after]",
    );
    assert_eq!(run.calls, ["b: lose a", "b: after"]);
    assert_eq!((run.summary.unreachable, run.summary.failed), (1, 0));
}

#[test]
fn ignore_errors_hides_a_failure_but_nothing_unsupported() {
    let run = run(
        "a",
        "ignore_errors: true, tasks: [command: fail, user: {name: x, local: true}, command: never]",
    );
    assert_eq!(run.calls, ["a: fail"]);
    assert!(run.messages[1].starts_with("user: 'true' in `local` is not supported"));
    assert_eq!((run.summary.hosts["a"].ignored, run.summary.failed), (1, 1));
}

#[test]
fn each_host_includes_its_own_file_for_each_item() {
    let run = run_beside(
        "all",
        "tasks: [{include_tasks: '{{ inventory_hostname }}.yml', loop: [1, 2]}]",
        &[
            ("a.yml", b"- command: x{{ item }}"),
            ("b.yml", b"- command: z{{ item }}"),
        ],
    );
    assert_eq!(run.calls, ["a: x1", "a: x2", "b: z1", "b: z2"]);
}

#[test]
fn an_undefined_name_in_a_variable_points_at_the_variable() {
    let run = run_beside(
        "a",
        "vars_files: [more.yml], tasks: [debug: {msg: '{{ url }}'}]",
        &[("more.yml", b"port: 80\nurl: 'http://{{ nowhere }}'\n")],
    );
    for part in ["nowhere", "more.yml:2", "site.yml:1"] {
        assert!(run.messages[0].contains(part), "{}", run.messages[0]);
    }
}

#[test]
fn a_role_runs_after_its_dependency_and_only_once() {
    let run = run_beside(
        "a",
        "roles: [web, base], pre_tasks: [command: first], tasks: [import_tasks: last.yml]",
        &[
            ("roles/base/tasks/main.yml", b"- command: base"),
            ("roles/web/meta/main.yml", b"dependencies: [base]"),
            ("roles/web/defaults/main.yml", b"port: 80"),
            ("roles/web/tasks/main.yml", b"- command: web {{ port }}"),
            ("last.yml", b"- command: last"),
        ],
    );
    assert_eq!(run.calls, ["a: first", "a: base", "a: web 80", "a: last"]);
}

#[test]
fn a_failure_under_any_errors_fatal_stops_every_host() {
    let run = run(
        "all",
        "any_errors_fatal: true, tasks: [command: fail-on a, command: never]",
    );
    assert_eq!(run.calls.len(), 2);
    assert_eq!(run.summary.failed, 2);
}
