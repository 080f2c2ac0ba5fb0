//! `wexec run`: flags, inventories, exit statuses and what is printed.

use std::net::TcpListener;

use serde_json::json;
use wexec_tests::{Lab, Output, Setup, Signal, built, lab, wait_until};

const WHO_AND_WHERE: &str = "-m shell -a 'set -- $SSH_CONNECTION; echo $(id -un) $3 $4' --json";

fn hosts(output: &Output) -> Vec<String> {
    let mut hosts: Vec<_> = output.results().into_iter().map(|o| o.host).collect();
    hosts.sort();
    hosts
}

/// Accepts connections on port 2200 and never answers.
fn silent_server(lab: &Lab) -> TcpListener {
    lab.inside(|| TcpListener::bind("127.0.0.1:2200")).unwrap()
}

/// A call that leaves a file in `started`, and ends once the file `go` exists.
const HELD: &str = "-m shell -a 'mktemp -p started; until [ -e go ]; do sleep 0.02; done' --json";

fn started(lab: &Lab) -> usize {
    lab.inside(|| std::fs::read_dir("started").unwrap().count())
}

#[test]
fn localhost_needs_no_inventory_and_no_login() {
    let lab = lab!();
    let output = lab.wexec("run localhost -m ping").run();
    let expected = "localhost | SUCCESS => {\n    \"changed\": false,\n    \"ping\": \"pong\"\n}\n";
    assert_eq!(output.assert_code(0).stdout, expected);
    assert_eq!(output.stderr, "");
    let local = lab.wexec("run all -i a,b -c local -m ping --json").run();
    assert_eq!(hosts(local.assert_code(0)), ["a", "b"]);
    assert_eq!(lab.logins(), 0);
    let version = lab.wexec("--version").run();
    version.assert_code(0).assert_says("wexec 0.");
}

#[test]
fn a_command_is_the_default_and_shows_its_output() {
    let lab = lab!();
    let output = lab.wexec("run localhost -a 'pwd chdir=/tmp'").run();
    assert_eq!(
        output.assert_code(0).stdout,
        "localhost | CHANGED | rc=0 >>\n/tmp\n"
    );
    let failed = lab.wexec("run localhost -m shell -a 'echo out; echo err >&2; exit 3'");
    (failed.run().assert_code(2)).assert_says("localhost | FAILED | rc=3 >>\nout\nerr\n");
    let group = lab.wexec("run localhost -m shell -a '{ echo a; echo; echo b; }' --json");
    let line = group.run().json().remove(0);
    assert_eq!(
        (&line["task"], &line["status"]),
        (&json!("shell"), &json!("changed"))
    );
    assert_eq!(line["result"]["stdout_lines"], json!(["a", "", "b"]));
    assert_eq!(line["result"]["stderr_lines"], json!([]));
}

#[test]
fn the_inventory_says_where_and_as_whom_however_it_is_saved() {
    let lab = lab!(Setup::default().sshd_config("Port 2222"));
    lab.sh("sed -n 's/^web2,[^ ]*/[web2]:2222,[127.0.1.2]:2222/p' ~/.ssh/known_hosts >more; cat more >>~/.ssh/known_hosts");
    let clean = "[web]\nweb1\nweb2:2222\nalias ansible_host=127.0.1.2 ansible_port=2222 ansible_user=asker\n\
                 [db]\nweb3\n[db:vars]\nansible_user=plain\n[prod:children]\nweb\ndb\n[idle]\nweb4\n";
    let windows = format!(
        "\u{feff}{}",
        clean.replace(' ', "\t").replace('\n', " \r\n\r\n")
    );
    for content in [clean, &windows] {
        lab.write("hosts.ini", content);
        let output = lab
            .wexec(&format!("run prod -i hosts.ini -u deploy {WHO_AND_WHERE}"))
            .run();
        assert_eq!(output.assert_code(0).results().len(), 4);
        assert_eq!(output.result("web1")["stdout"], "deploy 127.0.1.1 22");
        assert_eq!(output.result("web2")["stdout"], "deploy 127.0.1.2 2222");
        assert_eq!(output.result("alias")["stdout"], "asker 127.0.1.2 2222");
        assert_eq!(output.result("web3")["stdout"], "plain 127.0.1.3 22");
    }
    let limited = lab.wexec("run 'prod:!web1' -l 'web?' -i hosts.ini -c local -m ping --json");
    assert_eq!(hosts(&limited.run()), ["web2", "web3"]);
}

#[test]
fn a_key_can_be_named_by_flag_or_variable() {
    let lab = lab!();
    lab.sh("mv ~/.ssh/id_ed25519 ~/other; rm ~/.ssh/id_ed25519.pub");
    let ping = |flags: &str| {
        lab.wexec(&format!("run all -u deploy -m ping {flags}"))
            .run()
    };
    ping("-i web1,").assert_code(4);
    ping("-i web1, --private-key /home/root/other").assert_code(0);
    lab.write("hosts", "web1 ansible_ssh_private_key_file=~/other");
    ping("-i hosts").assert_code(0);
}

#[test]
fn mistakes_are_reported_before_any_login() {
    let lab = lab!();
    lab.write("broken.ini", "web1\n[web\n");
    lab.write("text.wasm", "not a component");
    for (flags, code, message) in [
        ("-m stat -a pth=/etc", 2, "path"),
        ("-m stat", 2, "path"),
        ("-m stat -a 'path=a b'", 2, "only key=value"),
        ("-m stat -a 'path=\"a'", 2, "never closed"),
        ("-m stat -a '{\"path\": }'", 2, "not valid JSON"),
        ("-m pnig", 2, "ping"),
        ("-m ./text.wasm", 4, "text.wasm"),
        ("-m ping -f 0", 2, "--forks"),
        ("-m ping -c winrm", 2, "'winrm' is not supported"),
        ("-m ping --no-such-flag", 2, "--no-such-flag"),
        ("-m ping -l '~(web'", 2, "(web"),
        ("-m ping -l nope", 1, "no host matches"),
        ("-m ping -i broken.ini", 4, "broken.ini:2:"),
        ("-m ping -i web2", 1, "add a comma"),
    ] {
        let output = lab.wexec(&format!("run all -i web1, {flags}")).run();
        assert_eq!(output.assert_code(code).assert_says(message).stdout, "");
    }
    let nobody = lab.wexec("run nope -i web1, -m ping").run();
    nobody
        .assert_code(0)
        .assert_says("no host or group matches 'nope'");
    assert_eq!(lab.logins(), 0);
}

#[test]
fn a_variable_that_cannot_be_honoured_fails_its_host_alone() {
    let lab = lab!();
    let cases = [
        ("web2", "ansible_host", "'{{ x }}'"),
        ("web3", "ansible_port", "ssh"),
        ("web4", "ansible_connection", "winrm"),
        ("web5", "ansible_become", "perhaps"),
        ("web6", "ansible_private_key", "hunter2"),
    ];
    let lines = cases.map(|(host, name, value)| format!("{host} {name}={value}\n"));
    lab.write("hosts", lines.concat() + "web1 ansible_become=false");
    let output = lab.wexec("run all -i hosts -u deploy -m ping --json").run();
    output.assert_code(2).result("web1").assert_status("ok");
    for (host, name, _) in cases {
        output
            .result(host)
            .assert_status("failed")
            .assert_says(name);
    }
    assert!(!output.stdout.contains("hunter2"));
    assert_eq!(lab.logins(), 1);
}

#[test]
fn hosts_that_do_not_answer_hold_up_nobody() {
    let lab = lab!();
    let server = silent_server(&lab);
    let silent = (0..8).map(|n| format!("silent{n} ansible_host=127.0.0.1 ansible_port=2200\n"));
    lab.write("hosts", silent.collect::<String>() + "web1");
    let mut run = lab
        .wexec("run all -i hosts -u deploy -T 3600 -a false --json")
        .spawn();
    run.wait_for("}\n");
    assert_eq!(hosts(&run.so_far()), ["web1"]);
    drop(server);
    let output = run.wait();
    output.assert_code(4).result("web1").assert_status("failed");
    assert_eq!(
        output.result("silent0").assert_status("unreachable")["unreachable"],
        true
    );
}

#[test]
fn a_login_ends_at_the_timeout() {
    let lab = lab!();
    let _server = silent_server(&lab);
    let output = lab.wexec("run all -i 127.0.0.1:2200, -T 1 -m ping").run();
    output
        .assert_code(4)
        .assert_says("127.0.0.1 | UNREACHABLE! => {");
}

#[test]
fn programs_run_five_at_a_time_and_an_interrupt_starts_no_more() {
    let lab = lab!();
    for (flags, width) in [("", 5), ("-f 2", 2), ("-f 7", 7)] {
        lab.sh("rm -rf started go; mkdir started");
        let mut run = lab
            .wexec(&format!(
                "run all -i a,b,c,d,e,f,g,h -c local {flags} {HELD}"
            ))
            .spawn();
        wait_until("the first calls run", || started(&lab) >= width);
        run.signal(Signal::INT);
        run.wait_for("interrupted");
        lab.write("go", "");
        let output = run.wait();
        (output.assert_code(130)).assert_says(&format!("not started on {} of 8", 8 - width));
        assert_eq!((started(&lab), output.results().len()), (width, width));
    }
}

#[test]
fn a_second_interrupt_ends_programs() {
    let lab = lab!();
    lab.sh("mkdir -m 777 started");
    let mut run = lab.wexec(&format!("run localhost {HELD}")).spawn();
    wait_until("the call runs", || started(&lab) == 1);
    run.signal(Signal::INT);
    run.wait_for("interrupted");
    run.signal(Signal::INT);
    run.wait()
        .assert_code(130)
        .result("localhost")
        .assert_status("failed");
}

#[test]
fn check_and_diff_show_a_change_without_making_it() {
    let lab = lab!();
    lab.write("app.conf", "port=1\n");
    let edit = "run localhost -m lineinfile -a 'path=app.conf regexp=^port= line=port=80'";
    let output = lab.wexec(&format!("{edit} -C -D")).run();
    (output.assert_code(0))
        .assert_says("@@ -1 +1 @@\n-port=1\n+port=80\n\nlocalhost | CHANGED => {");
    assert_eq!(lab.read("app.conf"), "port=1\n");
    let skipped = lab.wexec("run localhost -C -a 'touch made'").run();
    assert_eq!(skipped.assert_code(0).stdout, "localhost | SKIPPED\n");
    assert!(!lab.exists("made"));
}

#[test]
fn events_are_shown_only_when_asked_for() {
    let lab = lab!();
    let ping = |flags: &str| {
        lab.wexec(&format!("run all -i web1, -m ping {flags}"))
            .run()
    };
    let text = ping("-u deploy -v");
    text.assert_says("web1 | sent: agent (")
        .assert_says("web1 | sent: component (");
    let events = ping("-u plain -v --json").events();
    let sent: Vec<_> = events.iter().map(|event| &event["what"]).collect();
    assert_eq!(sent, ["agent", "component"]);
    assert_eq!(ping("-u asker --json").json().len(), 1);
}

#[test]
fn a_terminal_gets_colour_and_a_live_count() {
    let lab = lab!();
    let wait = "run all -i a,b -c local -m shell -a 'until [ -e go ]; do sleep 0.02; done'";
    let mut run = lab.wexec(wait).on_terminal().spawn();
    run.wait_for("0/2 hosts");
    run.wait_for("waiting for a, b");
    lab.write("go", "");
    run.wait().assert_code(0).assert_says("\x1b[33ma | CHANGED");
    let plain = lab.wexec(wait).on_terminal().env("NO_COLOR", "1").run();
    assert!(
        !plain.assert_says("a | CHANGED").stdout.contains("\x1b[33m"),
        "{plain}"
    );
    let piped = lab.wexec(wait).run();
    assert!(
        !piped.stdout.contains('\x1b') && piped.stderr.is_empty(),
        "{piped}"
    );
}

#[test]
fn a_targets_escapes_are_spelled_out() {
    let lab = lab!();
    let text = "\x1b]0;title\x07 \u{9b}2J \r{{ x }}";
    lab.write("escapes", text);
    let shown = lab.wexec("run localhost -a 'cat escapes' -vv").run();
    shown.assert_says(r"\u001b]0;title\u0007 \u009b2J \u000d{{ x }}");
    let json = lab.wexec("run localhost -a 'cat escapes' -v --json").run();
    assert_eq!(json.result("localhost")["stdout"], text);
    for output in [shown, json] {
        assert!(
            !output.stdout.contains(['\x1b', '\x07', '\u{9b}', '\r']),
            "{output}"
        );
    }
}

#[test]
fn a_closed_pipe_is_no_error_and_a_full_disk_is() {
    let lab = lab!();
    let run = "\"$0\" run all -i a,b,c -c local -f 1 -m shell -a 'echo >>ran; seq 50000'";
    let bash = |rest: &str| {
        let bash = lab.program("bash").args(["-o", "pipefail", "-c"]);
        bash.arg(format!("{run} {rest}")).arg(built::wexec()).run()
    };
    assert_eq!(bash("| true").assert_code(0).stderr, "");
    assert_eq!(lab.read("ran"), "\n\n\n");
    bash(">/dev/full")
        .assert_code(1)
        .assert_says("cannot write the results");
    // This reader starts only when every host has run.
    bash("| { until [ $(wc -l <ran) = 9 ]; do sleep 0.02; done; cat >/dev/null; }").assert_code(0);
}

#[test]
fn a_terminal_is_asked_about_host_keys_and_passphrases() {
    let lab = lab!();
    lab.sh(": >~/.ssh/known_hosts; ssh-keygen -q -p -a 1 -N 'long phrase' -f ~/.ssh/id_ed25519");
    let ping = || {
        lab.wexec("run all -i web1, -u deploy -m ping")
            .on_terminal()
            .spawn()
    };
    for (answer, code) in [("no\n", 4), ("\x03", 130)] {
        let mut run = ping();
        run.wait_for("(yes/no)?");
        run.send(answer);
        run.wait().assert_code(code);
    }
    assert_eq!(lab.read("/home/root/.ssh/known_hosts"), "");
    let mut run = ping();
    run.wait_for("(yes/no)?");
    run.send("yes\n");
    run.wait_for("assphrase");
    run.send("long phrase\n");
    let output = run.wait();
    assert!(
        !output.assert_code(0).stdout.contains("long phrase"),
        "{output}"
    );
}

#[test]
fn connection_variables_and_arguments_are_templates() {
    let lab = lab!();
    lab.write("hosts", "app ansible_host='web{{ number + 1 }}' ansible_user=\"{{ lookup('env', 'WHO') }}\" number=6");
    let run = lab
        .wexec("run all -i hosts -m shell --json -e greeting=hello")
        .env("WHO", "deploy");
    let output = run
        .args([
            "-a",
            "echo {{ greeting }} {{ inventory_hostname }} $USER $SSH_CONNECTION",
        ])
        .run();
    let said = output.assert_code(0).result("app")["stdout"].to_string();
    assert!(
        said.starts_with("\"hello app deploy ") && said.contains(".7 22"),
        "{said}"
    );

    let undefined = lab
        .wexec("run all -i web1, -m stat --json -e path=/ -a path={{pth}}")
        .run();
    undefined
        .assert_code(2)
        .result("web1")
        .assert_says("'pth' is undefined; did you mean 'path'?");
    assert_eq!(lab.logins(), 1);
}

#[test]
fn become_follows_flags_variables_and_the_configuration() {
    let lab = lab!();
    let who = |flags: &str| {
        let output = lab
            .wexec(&format!("run all -a 'id -un' --json {flags}"))
            .env("ANSIBLE_CONFIG", "own.cfg")
            .run();
        output.results()[0]["stdout"].clone()
    };
    lab.write("password", wexec_tests::SUDO_PASSWORD);
    assert_eq!(who("-i web1, -u deploy -b"), "root");
    assert_eq!(who("-i web1, -u deploy -b --become-user plain"), "plain");
    assert_eq!(
        who("-i web1, -u deploy -b -e ansible_become=false"),
        "deploy"
    );
    assert_eq!(
        who("-i web1, -u asker -b --become-password-file password"),
        "root"
    );
    lab.write(
        "own.cfg",
        "[defaults]\nremote_user = deploy\nlog_path = log\n[privilege_escalation]\nbecome = true\n",
    );
    assert_eq!(who("-i web1,"), "root");
    assert!(lab.read("log").contains(r#""stdout":"root""#));

    let mut asked = lab
        .wexec("run all -i web1, -u asker -b -K -a 'id -un'")
        .on_terminal()
        .spawn();
    asked.wait_for("BECOME password: ");
    asked.send(format!("{}\n", wexec_tests::SUDO_PASSWORD));
    let output = asked.wait();
    assert!(
        output.assert_code(0).stdout.contains("root")
            && !output.stdout.contains(wexec_tests::SUDO_PASSWORD)
    );
}
