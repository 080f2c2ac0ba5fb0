//! `wexec serve`, as a client in another language meets it.

use std::fs;

use serde_json::{Value, json};
use wexec_tests::{Lab, Output, Running, SUDO_PASSWORD, Setup, built, lab, wait_until};

use crate::r#become::assert_no_agent_stays;

/// Runs until the file `go` exists.
const HELD: &str =
    "cd /srv/work; echo >>started; until [ -e go ]; do sleep 0.02; done; echo >>ended";

struct Serve {
    running: Running,
    /// The numbers of the lines that were taken.
    taken: Vec<usize>,
}

impl Serve {
    fn start(lab: &Lab, flags: &str) -> Serve {
        let running = lab.wexec(&format!("serve {flags}")).spawn();
        let taken = Vec::new();
        Serve { running, taken }
    }

    fn send(&mut self, request: Value) {
        self.running.send(format!("{request}\n"));
    }

    /// Waits for a new line that is `wanted`.
    #[track_caller]
    fn take(&mut self, wanted: impl Fn(&Value) -> bool) -> Value {
        let find = |output: &Output| {
            let mut lines = lines(output).into_iter().enumerate();
            lines.find(|(number, line)| !self.taken.contains(number) && wanted(line))
        };
        self.running.comes_to(|output| find(output).is_some());
        let output = self.running.so_far();
        let Some((number, line)) = find(&output) else {
            panic!("the line never came: {output}");
        };
        self.taken.push(number);
        line
    }

    #[track_caller]
    fn answer(&mut self, id: impl Into<Value>) -> Value {
        let id = id.into();
        self.take(|line| line.get("id") == Some(&id) && line["type"] != "event")
    }

    #[track_caller]
    fn ask(&mut self, request: Value) -> Value {
        self.send(request.clone());
        self.answer(request["id"].clone())
    }

    #[track_caller]
    fn question(&mut self, kind: &str) -> Value {
        self.take(|line| line["type"] == "question" && line["kind"] == kind)
    }

    fn reply(&mut self, question: &Value, answer: impl Into<Value>) {
        let (number, answer) = (&question["question"], answer.into());
        self.send(json!({"op": "answer", "question": number, "answer": answer}));
    }

    /// Closes its input, and gives the lines that were not taken.
    #[track_caller]
    fn end(self) -> Vec<Value> {
        let output = self.running.wait();
        assert_eq!(output.assert_code(0).stderr, "");
        let mut lines = lines(&output);
        assert_eq!(lines[0]["protocol"], 1);
        let mut numbers = 0..;
        lines.retain(|_| !self.taken.contains(&numbers.next().unwrap()));
        lines.split_off(1)
    }
}

fn lines(output: &Output) -> Vec<Value> {
    let lines = output.stdout.split_inclusive('\n');
    let whole = lines.filter(|line| line.ends_with('\n'));
    whole.map(|line| line.parse().unwrap()).collect()
}

fn call(id: impl Into<Value>, host: impl Into<Value>, module: &str, args: Value) -> Value {
    json!({"id": id.into(), "host": host.into(), "module": module, "args": args})
}

fn ping(id: impl Into<Value>, host: impl Into<Value>) -> Value {
    call(id, host, "ping", json!({}))
}

fn shell(id: impl Into<Value>, host: impl Into<Value>, command: &str) -> Value {
    call(id, host, "shell", json!({"cmd": command}))
}

fn with(mut request: Value, key: &str, value: impl Into<Value>) -> Value {
    request[key] = value.into();
    request
}

#[track_caller]
fn assert_error(line: &Value, kind: &str, says: &str) {
    let message = line["message"].as_str().unwrap_or_default();
    assert!(
        line["type"] == "error" && line["kind"] == kind && message.contains(says),
        "{line}"
    );
}

#[track_caller]
fn assert_pong(line: &Value) {
    assert!(
        line["type"] == "result" && line["status"] == "ok" && line["result"]["ping"] == "pong",
        "{line}"
    );
}

fn wait_until_started(lab: &Lab, programs: usize) {
    wait_until("the programs run", || {
        lab.exists("started") && lab.read("started").len() == programs
    });
}

#[test]
fn the_manuals_python_script_runs_a_module_over_ssh() {
    let script = built::root().join("host/serve/examples/uptime.py");
    let text = fs::read_to_string(&script).unwrap();
    let manual = fs::read_to_string(built::root().join("docs/serve.md")).unwrap();
    assert!(text.lines().count() <= 20 && manual.contains(&text));

    let lab = lab!(Setup::default().python());
    lab.sh(&format!(
        "ln -s {} /usr/bin/wexec",
        built::wexec().display()
    ));
    let python = lab.program("/usr/bin/python3").arg(script);
    let output = python.args(["deploy@web1", "stranger@web2"]).run();
    (output.assert_code(0))
        .assert_says("deploy@web1 ok ")
        .assert_says("load average")
        .assert_says("stranger@web2 unreachable ");
    assert_eq!((lab.logins(), &*output.stderr), (1, ""));
    assert_no_agent_stays(&lab);
}

#[test]
fn a_call_takes_its_route_and_settings_and_each_error_has_its_kind() {
    let lab = lab!();
    let mut serve = Serve::start(&lab, "");
    let steps = json!([{"become": "root", "password": SUDO_PASSWORD}]);
    let root = json!({"ssh": "web1", "user": "asker", "steps": steps});
    let request = shell(1, root.clone(), "echo $(id -un) $WORD");
    let answer = serve.ask(with(request, "environment", json!({"WORD": "here"})));
    assert_eq!(answer["status"], "changed", "{answer}");
    assert_eq!(answer["result"]["stdout"], "root here");

    let write = json!({"path": "motd", "text": "hi"});
    let write = call(1, "localhost", &built::guest("motd"), write);
    let answer = serve.ask(with(with(write, "check", true), "diff", true));
    assert_eq!(answer["result"]["diff"][0]["after"], "hi", "{answer}");
    assert!(!lab.exists("motd"));

    let trespass = json!({"granted": "/srv", "opened": "/etc/passwd"});
    let trespass = call(1, "localhost", &built::guest("trespasser"), trespass);
    let slow = with(shell(1, "localhost", "sleep 600"), "timeout", 0.1);
    let tight = with(ping(1, "localhost"), "limits", json!({"result": "4"}));
    let mistyped = call(1, "web1", "stat", json!({"pth": "/"}));
    let no_password = json!({"ssh": "asker@web1", "steps": [{"become": "root"}]});
    let no_sshd = json!({"ssh": "web1", "port": 1});
    let fatal = shell(1, "localhost", "kill -KILL $PPID");
    for (request, kind, says) in [
        (shell(1, "localhost", "exit 3"), "failed", "non-zero"),
        (slow, "failed", "timed out"),
        (tight, "failed", "the limit `result`"),
        (mistyped, "failed", "pth"),
        (call(1, "web1", "pnig", json!({})), "failed", "`ping`"),
        (ping(1, no_password), "denied", "Missing sudo password"),
        (trespass, "denied", "/etc/passwd"),
        (ping(1, no_sshd), "unreachable", "web1"),
        (fatal, "outcome_unknown", "the agent ended"),
    ] {
        assert_error(&serve.ask(request), kind, says);
    }

    let described = serve.ask(json!({"op": "describe", "module": "stat"}));
    assert_eq!(described["manifest"]["args"]["fields"][0]["name"], "path");
    assert_eq!(described["grants"][0]["template"], "{path}");
    assert_eq!(serve.end(), [Value::Null; 0]);
}

#[test]
fn calls_run_together_and_can_be_cancelled_and_closing_waits_for_them() {
    let lab = lab!();
    let (mut serve, host) = (Serve::start(&lab, ""), "deploy@web1");
    (0..12).for_each(|id| serve.send(shell(id, host, HELD)));
    wait_until_started(&lab, 12);
    (100..300).for_each(|id| serve.send(ping(id, host)));
    serve.running.comes_to(|output| lines(output).len() == 201);

    serve.send(ping(0, host));
    assert_error(&serve.answer(()), "invalid", "the id 0 is in flight");
    let cancel = json!({"op": "cancel", "id": 0});
    assert_error(&serve.ask(cancel.clone()), "cancelled", "cancelled");
    serve.send(cancel);

    serve.send(json!({"op": "close", "id": "bye", "host": host}));
    assert_pong(&serve.ask(ping(0, "localhost")));
    assert!(!serve.running.so_far().stdout.contains("bye"));
    lab.write("go", "");
    assert_eq!(serve.answer("bye")["type"], "closed");
    (1..12).for_each(|id| assert_eq!(serve.answer(id)["status"], "changed"));
    wait_until("the host is left", || {
        lab.sh("pgrep -u deploy -r R,S,D || true").is_empty()
    });
    assert_eq!((lab.read("ended").len(), lab.logins()), (12, 1));

    serve.send(ping(1, host));
    let rest = serve.end();
    rest.iter().for_each(assert_pong);
    assert_eq!((rest.len(), lab.logins()), (201, 2));
}

#[test]
fn a_bad_line_gets_an_error_and_costs_no_other() {
    let lab = lab!();
    let mut serve = Serve::start(&lab, "");
    let mut input = format!("\u{feff}{}\r\n\r\n \t\n", ping("first", "localhost")).into_bytes();
    let deep = "[".repeat(1000);
    let bad: [(&[u8], &str); 8] = [
        (b"{\"host\":", "line 4: it is not JSON"),
        (b"\xff\xfe{\0}\0", "not UTF-8"),
        (b"[]", "not an object"),
        (deep.as_bytes(), "recursion limit"),
        (br#"{"id":1,"chek":true}"#, "did you mean `check`?"),
        (br#"{"host":{"ssh":"web1","prot":1}}"#, "`host.prot`"),
        (br#"{"host":"web1"}"#, "`module` is missing"),
        (
            &vec![b'x'; (64 << 20) + 9],
            "line 11: it is longer than 64 MiB",
        ),
    ];
    for (line, _) in bad {
        input.extend_from_slice(line);
        input.push(b'\n');
    }
    input.extend(br#"{"id":"last","host":"localhost","module":"ping"}"#);
    lab.write("input", input);
    let piped = format!("cat input | {} serve", built::wexec().display());
    let piped = lab.program("sh").args(["-c", &piped]).run();
    let (errors, pongs): (Vec<_>, Vec<_>) =
        (lines(piped.assert_code(0)).into_iter().skip(1)).partition(|line| line["type"] == "error");
    assert_eq!((errors.len(), pongs.len()), (bad.len(), 2), "{piped}");
    pongs.iter().for_each(assert_pong);
    for (error, (_, says)) in errors.iter().zip(bad) {
        assert_error(error, "invalid", says);
    }
    assert!(errors[4]["id"] == 1 && errors[4]["line"] == 8);

    serve.reply(&json!({"question": 1}), true);
    assert_error(&serve.answer(()), "invalid", "question 1 is not open");
}

#[test]
fn secrets_are_masked_and_pointed_out_and_given_only_on_request() {
    let lab = lab!();
    let blabber = built::guest("blabber");
    lab.wexec("trust").arg(&blabber).run().assert_code(0);
    let args = json!({"token": "hunter2", "script": "cat"});
    let request = with(call(1, "localhost", &blabber, args), "events", true);
    let mut serve = Serve::start(&lab, "");
    let masked = serve.ask(request.clone());
    let logged = serve.take(|line| line["kind"] == "log" && line["level"] == "info");
    assert!(logged["message"] == "logged ********" && logged["id"] == 1);
    let output = serve.take(|line| line["kind"] == "output");
    assert!(output["text"] == "********" && output["stream"] == "stdout");
    assert!(!serve.running.so_far().stdout.contains("hunter2"));

    let plain = serve.ask(with(request, "unmasked", true));
    assert_eq!(plain["secrets"], json!(["hunter2"]));
    for (answer, shown) in [(masked, "********"), (plain, "hunter2")] {
        let pointers = answer["secret_at"].as_array().unwrap();
        assert!(pointers.contains(&json!("/secret")) && !pointers.contains(&json!("/rc")));
        assert_eq!(answer["result"]["secret"], shown);
    }
    assert!(!Value::from(serve.end()).to_string().contains("hunter2"));
}

#[test]
fn questions_go_only_to_a_client_that_asked_for_them() {
    let lab = lab!();
    lab.sh(": >~/.ssh/known_hosts; ssh-keygen -q -p -a 1 -N 'long phrase' -f ~/.ssh/id_ed25519");
    let blab = call(2, "localhost", &built::guest("blabber"), json!({}));
    let mut serve = Serve::start(&lab, "");
    assert_error(&serve.ask(ping(1, "deploy@web1")), "unreachable", "key");
    assert_error(&serve.ask(blab.clone()), "denied", "wexec trust");
    assert_eq!(serve.end(), [Value::Null; 0]);

    let mut serve = Serve::start(&lab, "--ask host_key,password,approval --max-calls 1");
    serve.send(ping(1, "deploy@web1"));
    assert_error(&serve.ask(ping(3, "localhost")), "busy", "question");
    let key = serve.question("host_key");
    assert!(key["fingerprint"].as_str().unwrap().starts_with("SHA256:"));
    serve.reply(&key, "yes");
    assert_error(&serve.answer(()), "invalid", "true or false");
    serve.reply(&key, true);
    let passphrase = serve.question("password");
    serve.reply(&passphrase, "long phrase");
    assert_pong(&serve.answer(1));
    serve.send(ping(
        1,
        json!({"ssh": "asker@web1", "steps": [{"become": "root"}]}),
    ));
    let sudo = serve.question("password");
    assert_eq!(sudo["become"], "root");
    serve.reply(&sudo, SUDO_PASSWORD);
    assert_pong(&serve.answer(1));
    serve.send(blab.clone());
    let approval = serve.question("approval");
    assert!(approval["grants"].to_string().contains("sh -c"));
    serve.reply(&approval, true);
    assert_eq!(serve.answer(2)["status"], "changed");
    assert!(!lab.exists("wexec.lock"));

    let mut serve = Serve::start(&lab, "--ask approval");
    serve.send(blab);
    serve.question("approval");
    assert_error(&serve.end()[0], "denied", "not approved");
}

#[test]
fn a_trusted_module_runs_after_a_refusal_and_beside_an_open_question() {
    let lab = lab!();
    let blabber = built::guest("blabber");
    let blab = call(1, "localhost", &blabber, json!({}));
    let mut serve = Serve::start(&lab, "--ask approval");
    serve.send(blab.clone());
    let refused = serve.question("approval");
    serve.reply(&refused, false);
    assert_error(&serve.answer(1), "denied", "wexec trust");

    // An empty custom section makes it another component.
    let other = [std::fs::read(&blabber).unwrap(), b"\0\x02\x01x".to_vec()];
    lab.write("other.wasm", other.concat());
    serve.send(call(2, "localhost", "./other.wasm", json!({})));
    let open = serve.question("approval");
    lab.wexec("trust").arg(&blabber).run().assert_code(0);
    for _ in 0..2 {
        assert_eq!(serve.ask(blab.clone())["status"], "changed");
    }
    serve.reply(&open, false);
    assert_error(&serve.answer(2), "denied", "wexec trust");
}

#[test]
fn a_client_that_vanishes_leaves_no_process_and_no_call_that_waited() {
    let lab = lab!();
    let late = shell(3, "localhost", "touch late");
    let held = [shell(1, "deploy@web1", HELD), shell(2, "localhost", HELD)];
    lab.write("input", format!("{}\n{}\n{late}\n", held[0], held[1]));
    let script = format!(
        "touch started ended; chmod 666 started ended
        {{ {} serve --max-calls 2 <input || echo $? >status; }} |
            until [ $(wc -l <started) = 2 ]; do sleep 0.02; done",
        built::wexec().display()
    );
    let output = lab.program("sh").args(["-ec", &script]).run();
    output.assert_code(0).assert_says("were cancelled");
    assert_eq!(lab.read("status"), "1\n");
    lab.write("go", "");
    assert_no_agent_stays(&lab);
    assert_eq!(lab.read("ended").len(), 2);
    assert!(!lab.exists("late"));
}

#[test]
fn a_client_that_does_not_read_holds_back_its_calls_and_loses_no_answer() {
    let lab = lab!();
    let large = |id| shell(id, "localhost", "echo >>started; printf %3000000s x");
    let calls = (0..4).map(|id| format!("{}\n", large(id)));
    lab.write("input", calls.collect::<String>());
    let script = format!(
        "{} serve --max-calls 1 <input | {{ until [ -e go ]; do sleep 0.02; done; cut -c-60; }}",
        built::wexec().display()
    );
    let running = lab.program("sh").args(["-c", &script]).spawn();
    // One answer is being written, and the next waits for room.
    wait_until_started(&lab, 2);
    std::thread::sleep(std::time::Duration::from_millis(500));
    assert_eq!(lab.read("started").len(), 2);
    lab.write("go", "");
    let output = running.wait();
    assert_eq!(output.stdout.matches(r#""type":"result""#).count(), 4);
}

#[test]
fn a_request_or_sigterm_ends_running_programs() {
    let lab = lab!();
    let mut serve = Serve::start(&lab, "");
    let held = json!({"id": 1, "host": "deploy@web1", "module": "shell", "args": {"cmd": HELD.replace("/srv/work", "/tmp")}});
    serve.send(held.clone());
    wait_until("it runs", || lab.exists("/tmp/started"));
    serve.send(json!({"op": "end_programs"}));
    serve.answer(1);
    lab.sh("rm /tmp/started");
    serve.send(held);
    wait_until("it runs again", || lab.exists("/tmp/started"));
    serve.running.signal(rustix::process::Signal::TERM);
    serve.answer(1);
    serve.running.wait().assert_code(130);
    assert_no_agent_stays(&lab);
    assert!(!lab.exists("/tmp/ended"));
}
