//! Calls that travel before their turn change nothing about what happens.

use serde_json::{Value, json};
use wexec_tests::{Lab, Output, Running, Signal, built, lab, wait_until};

const PLAY: &str = "play site.yml -i web1, -u deploy --json";
const HOLD: &str = "- {name: hold, shell: 'touch held; until [ -e go ]; do sleep 0.02; done'}";

fn furnish(lab: &Lab, tasks: &str) {
    let tasks: String = tasks.lines().map(|line| format!("  {line}\n")).collect();
    let handler = "handlers: [{name: known, shell: echo handler >> log}]";
    lab.write(
        "site.yml",
        format!("- hosts: all\n  gather_facts: false\n  {handler}\n  tasks:\n{tasks}"),
    );
    lab.sh("cd /home/deploy; rm -rf held go log a b c; install -o deploy /dev/null log");
}

fn log(lab: &Lab) -> String {
    lab.read("/home/deploy/log").replace('\n', " ")
}

fn statuses(output: &Output) -> Vec<Value> {
    let results = (output.json().into_iter()).filter(|line| line["status"].is_string());
    let summary = |line: Value| json!([line["task"], line["status"], line["result"]["stdout"]]);
    results.map(summary).collect()
}

fn held(lab: &Lab, flags: &str) -> Running {
    let run = lab.wexec(&format!("{PLAY} {flags}")).spawn();
    wait_until("the first task runs", || lab.exists("/home/deploy/held"));
    run
}

#[test]
fn tasks_and_items_run_without_the_controller_but_not_for_long() {
    let lab = lab!();
    let tasks = "
- {shell: 'echo {{ item }} >> log', with_items: [1, 2], register: unused, notify: known}
- {shell: echo skipped >> log, when: inventory_hostname == 'other'}
- block: [{shell: echo 3 >> log, changed_when: false}]
  always: [{shell: sleep 3.1; echo slept >> log}]
- {shell: echo late >> log}";
    furnish(&lab, &format!("{HOLD}{tasks}"));
    let run = held(&lab, "");
    run.signal(Signal::STOP);
    lab.write("/home/deploy/go", "");
    wait_until("the agent goes on alone", || log(&lab).contains("slept"));
    std::thread::sleep(std::time::Duration::from_millis(300));
    assert_eq!(log(&lab), "1 2 3 slept ");
    run.signal(Signal::CONT);
    run.wait().assert_code(0);
    assert_eq!(log(&lab), "1 2 3 slept late handler ");
}

#[test]
fn templates_files_and_packages_run_without_the_controller() {
    let lab = lab!();
    let tasks = "
- file: {path: held, state: touch}
- wait_for: {path: go}
- {template: {src: line.j2, dest: '{{ item }}'}, loop: [a, b]}
- copy: {src: line.j2, dest: c}
- package: {name: sudo, use: apt}
- shell: cat a b c > log";
    lab.write("line.j2", "{{ item }}\n");
    // The first run ships the components, for which the agent needs the controller.
    furnish(&lab, tasks);
    lab.write("/home/deploy/go", "");
    lab.wexec(PLAY).run().assert_code(0);

    furnish(&lab, tasks);
    let run = held(&lab, "");
    run.signal(Signal::STOP);
    lab.write("/home/deploy/go", "");
    wait_until("the agent goes on alone", || log(&lab) == "a b {{ item }} ");
    run.signal(Signal::CONT);
    run.wait().assert_code(0);
}

#[test]
fn the_flag_sends_nothing_ahead() {
    let lab = lab!();
    furnish(&lab, &format!("{HOLD}\n- shell: echo next >> log"));
    let run = held(&lab, "--no-send-ahead");
    run.signal(Signal::STOP);
    lab.write("/home/deploy/go", "");
    std::thread::sleep(std::time::Duration::from_millis(500));
    assert_eq!(log(&lab), "");
    run.signal(Signal::CONT);
    run.wait().assert_code(0);
    assert_eq!(log(&lab), "next ");
}

#[test]
fn ctrl_c_withdraws_what_has_not_started() {
    let lab = lab!();
    furnish(&lab, &format!("{HOLD}\n- shell: echo next >> log"));
    let mut run = held(&lab, "");
    run.signal(Signal::INT);
    run.wait_for("interrupted");
    // The notice is printed while the withdrawal is under way.
    std::thread::sleep(std::time::Duration::from_secs(1));
    lab.write("/home/deploy/go", "");
    let output = run.wait();
    assert_eq!(
        statuses(output.assert_code(130)),
        [json!(["hold", "changed", ""])]
    );
    assert_eq!(log(&lab), "");
}

#[test]
fn after_a_lost_link_each_call_that_was_sent_is_unknown_and_none_is_repeated() {
    let lab = lab!();
    let tasks = "
- {name: second, shell: echo 2 >> log}
- {name: third, shell: echo 3 >> log}
- {name: unsent, shell: echo 4 >> log, failed_when: 1 == 2}";
    furnish(&lab, &format!("{HOLD}{tasks}"));
    let run = lab.wexec("play site.yml -i web1, -u deploy").spawn();
    wait_until("the first task runs", || lab.exists("/home/deploy/held"));
    lab.sh("pkill -KILL -f '^sshd[-a-z]*: deploy'");
    let output = run.wait();
    output
        .assert_code(4)
        .assert_says("second")
        .assert_says("third");
    assert!(!output.to_string().contains("unsent"), "{output}");
    assert_eq!(log(&lab), "");
}

/// In each play, a later task would do the wrong thing if it were sent too early.
#[test]
fn what_depends_on_an_earlier_task_waits_for_it() {
    let lab = lab!();
    lab.write("including.j2", "{% include 'a' ignore missing %} ");
    lab.write("result.j2", "{{ r.ping }}\n");
    lab.sh("ln -s /home/deploy/a a");
    let next = "{shell: echo next >> log}";
    let write = "{shell: echo new > a, register: r}";
    let show = |text: &str| format!("{{shell: \"echo {{{{ {text} }}}} >> log\"}}");
    let raw_result = built::guest("raw-result");
    let first = "{shell: echo first >> log";
    let stale = "{shell: echo old, register: r}, {debug: }, {shell: echo new, register: r}";
    #[rustfmt::skip]
    let plays = [
        (format!("{first}; false}}, {next}"), "first "),
        (format!("{first}; false, ignore_errors: true}}, {next}"), "first next "),
        (format!("{first}; false, failed_when: false}}, {next}"), "first next "),
        (format!("{first}, failed_when: true}}, {next}"), "first "),
        (format!("{first}, changed_when: no_such}}, {next}"), "first "),
        (format!("{first}, until: false, retries: 1, delay: 0}}, {next}"), "first first "),
        (format!("{first}, notify: unknown}}, {next}"), "first "),
        (format!("{first}}}, {{action: {{module: {raw_result}, path: a, text: '{{\"rc\": 1}}'}}}}, {next}"), "first "),
        (format!("{first}}}, {{shell: echo next >> log, name: \"{{{{ lookup('pipe', 'echo name >> /home/deploy/log') }}}}\"}}"), "first name next "),
        (format!("{first}}}, {{assert: {{that: false}}}}, {next}"), "first "),
        (format!("{first}}}, {{meta: end_host}}, {next}"), "first "),
        (format!("{first}}}, {}, {next}", show("no_such")), "first "),
        (format!("{first}}}, {{shell: id -un >> /home/deploy/log, become: true}}"), "first root "),
        (format!("{first}, loop: [1], loop_control: {{label: '{{{{ no_such }}}}'}}}}, {next}"), "first "),
        (format!("{first}, loop: [1, 2], loop_control: {{break_when: true}}}}, {next}"), "first next "),
        (format!("{first}, loop: [1, 2], register: l, when: l is undefined}}"), "first "),
        (format!("{{shell: 'echo {{{{ item }}}} >> log; {{{{ item }}}}', loop: ['false', 'true']}}, {next}"), "false true "),
        (format!("{{block: [{first}; false}}, {next}], rescue: [{}], always: [{}]}}", show("1"), show("2")), "first 1 2 "),
        (format!("{stale}, {}", show("r.stdout")), "new "),
        (format!("{stale}, {}", show("hostvars.web1.r.stdout")), "new "),
        (format!("{stale}, {}", show("vars.r.stdout")), "new "),
        (format!("{stale}, {{shell: 'echo {{{{ v }}}} >> log', vars: {{v: '{{{{ r.stdout }}}}'}}}}"), "new "),
        (format!("{write}, {}", show("r is defined")), "True "),
        (format!("{write}, {}", show("'/home/deploy/a' is exists")), "True "),
        (format!("{write}, {}", show("lookup('file', '/home/deploy/a', errors='ignore')")), "new "),
        (format!("{write}, {}", show("'/home/deploy/a' | fileglob | length")), "1 "),
        (format!("{write}, {{copy: {{src: /home/deploy/a, dest: log}}}}"), "new "),
        ("{copy: {content: new, dest: a}}, {template: {src: including.j2, dest: log}}".into(), "new "),
        ("{ping: data=old, register: r}, {debug: }, {ping: data=new, register: r}, {template: {src: result.j2, dest: log}}".into(), "new "),
        (format!("{{setup: {{gather_subset: min}}}}, {}", show("ansible_system | default(0)")), "Linux "),
    ];
    for (tasks, logged) in plays {
        let runs = ["", "--no-send-ahead"].map(|flag| {
            furnish(&lab, &format!("  [{tasks}]"));
            let output = lab.wexec(&format!("{PLAY} {flag}")).run();
            assert_eq!(log(&lab), logged, "{tasks} {flag}: {output}");
            (output.code(), statuses(&output))
        });
        assert_eq!(runs[0], runs[1], "{tasks}");
    }
}

/// The lab's target is the controller too. As `deploy`, it has the folder `private/sub` only as `/mnt/share`.
#[test]
fn a_controller_file_is_read_as_it_is_when_its_task_comes() {
    let lab = lab!();
    lab.sh(
        "mkdir -m 700 private; mkdir private/sub /mnt/share; mount --bind private/sub /mnt/share
        ln -s /srv/work/open/sub/x /home/deploy/link; ln -s /mnt/share/x /home/deploy/shared",
    );
    let edit = |path: &str| format!("lineinfile: {{path: {path}, regexp: old, line: new}}");
    let (wait, remove) = ("ping: ", "file: {path: /srv/work/open, state: absent}");
    let (by_link, by_name) = (edit("link"), edit("/mnt/share/x"));
    let nearer = "copy: {dest: /srv/work/KIND/open/sub/, src: near/, remote_src: true}";
    for (module, kind) in [("copy", "files"), ("template", "templates")] {
        for (before, folder, after, logged) in [
            (&*by_link, "open", wait, "new "),
            (remove, "open", wait, ""),
            (&nearer.replace("KIND", kind), "open", wait, "near "),
            (wait, "open", remove, "old "),
            (wait, "open", &by_link, "old "),
            (&by_name, "private", wait, "new "),
            (&edit("shared"), "private", wait, "new "),
            ("shell: sed -i s/old/new/ /mnt/*/*", "private", wait, "new "),
        ] {
            let tasks =
                format!("- {before}\n- {module}: {{src: {folder}/sub/x, dest: log}}\n- {after}");
            let runs = ["", "--no-send-ahead"].map(|flag| {
                furnish(&lab, &tasks);
                lab.sh("rm -rf files templates; mkdir -p open/sub /home/deploy/near
                    echo old | tee open/sub/x private/sub/x; echo near > /home/deploy/near/x
                    chown -R deploy open private/sub; chown deploy .");
                let output = lab.wexec(&format!("{PLAY} {flag}")).run();
                assert_eq!(log(&lab), logged, "{tasks} {flag}: {output}");
                (output.code(), statuses(&output))
            });
            assert_eq!(runs[0], runs[1], "{tasks}");
        }
    }
}

#[test]
fn a_long_loop_keeps_its_order_through_failures_on_several_hosts() {
    let lab = lab!();
    let task = "- lineinfile: {path: 'log.{{ inventory_hostname }}', line: '{{ item }}', create: true, regexp: \"{{ '(' if item % 70 == 9 else omit }}\"}
  loop: '{{ range(600) }}'";
    furnish(&lab, task);
    let output = lab.wexec("play site.yml -i web1,web2 -u deploy -f 1").run();
    output.assert_code(2);
    let lines = (0..600).filter(|item| item % 70 != 9);
    let expected: String = lines.map(|item| format!("{item}\n")).collect();
    for host in ["web1", "web2"] {
        assert_eq!(lab.read(format!("/home/deploy/log.{host}")), expected);
    }
}

#[test]
fn a_free_host_stops_when_another_ends_the_play() {
    let lab = lab!();
    let wait = "{shell: 'until [ -e go ]; do sleep 0.02; done', when: not leads}";
    for (keyword, end) in [
        ("serial: 9", "block: [shell: touch a, meta: end_play]"),
        ("serial: 9", "block: [shell: touch a, meta: end_batch]"),
        ("handlers: []", "shell: touch a, notify: missing"),
    ] {
        lab.sh("rm -f /home/deploy/go");
        furnish(&lab, "[]");
        let leads = "vars: {leads: \"{{ inventory_hostname == 'web1' }}\"}";
        let tasks = format!("[{wait}, {{{end}, when: leads}}, shell: echo after >> log]");
        lab.write(
            "site.yml",
            format!("- {{hosts: all, gather_facts: false, strategy: free, {keyword}, {leads}, tasks: {tasks}}}"),
        );
        let mut run = lab
            .wexec("play site.yml -i web1,web2 -u deploy --json")
            .spawn();
        run.wait_for("touch a");
        std::thread::sleep(std::time::Duration::from_millis(200));
        lab.write("/home/deploy/go", "");
        let output = run.wait();
        assert_eq!(log(&lab), "", "{output}");
    }
}
