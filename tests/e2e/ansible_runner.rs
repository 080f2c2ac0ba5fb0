//! Ansible's Python modules on a target: the launcher, and the cache of their packages.

use std::path::Path;

use serde_json::{Value, json};
use wexec_tests::playbooks::{Transcript, differences};
use wexec_tests::{Call, Lab, WORK, ansible_lab, cannot_run, lab, mixed, wait_until};

const PASSWORD: &str = "hunter two";

/// Makes `trial.zip`, with `ping` and `trial.py`.
fn pack(lab: &Lab, venv: &Path) {
    let trial = include_str!("ansible_runner/trial.py");
    lab.write("tree/ansible/modules/trial.py", trial);
    lab.sh(&format!(
        "cd tree; touch ansible/__init__.py ansible/modules/__init__.py
        cd '{}'/lib/python*/site-packages
        zip -qr {WORK}/trial.zip ansible/module_utils ansible/modules/ping.py -i '*.py'
        cd {WORK}/tree; zip -qr ../trial.zip ansible",
        venv.display()
    ));
}

fn call(name: &str, arguments: Value, more: Value) -> Call {
    let mut all = json!({
        "package": "trial.zip", "entry": format!("ansible.modules.{name}"), "name": name,
        "arguments": arguments, "ansible_version": "2.19.0",
    });
    for (key, value) in more.as_object().into_iter().flatten() {
        all[key] = value.clone();
    }
    Call::new("ansible_module", all)
}

fn trial_with(code: &str, more: Value) -> Call {
    call("trial", json!({"code": code, "password": PASSWORD}), more)
}

fn trial(code: &str) -> Call {
    trial_with(code, Value::Null)
}

fn ping() -> Call {
    call("ping", json!({}), Value::Null)
}

#[test]
fn a_mixed_playbook_runs_as_under_ansible() {
    let (lab, venv) = ansible_lab!();
    let case = match mixed::prepare(&lab) {
        Ok(case) => case,
        Err(why) => return cannot_run(&why),
    };
    let wexec = |arguments| lab.wexec(arguments).env("WEXEC_ANSIBLE", &venv);
    let trust_and_play = || {
        let trust = wexec("trust --playbook site.yml");
        trust
            .current_dir(format!("{WORK}/case"))
            .run()
            .assert_code(0);
        wexec("play --json")
    };
    let seen = case.observe(&lab, trust_and_play, Transcript::of_wexec);
    let record = std::fs::read(case.record_path()).expect("run `cargo xtask record mixed`");
    let wrong = differences("mixed", &serde_json::from_slice(&record).unwrap(), &seen);
    assert!(wrong.is_empty(), "- Ansible, + wexec\n{}", wrong.join("\n"));
}

#[test]
fn a_package_is_kept_once_for_each_user_and_mended_and_cleaned() {
    let (lab, venv) = ansible_lab!();
    pack(&lab, &venv);
    let mut agent = lab.connect("deploy@web1");
    let as_plain = ping().with("steps", json!([{"by": "sudo", "user": "plain"}]));
    for outcome in agent.call_at_once([ping(), ping(), ping(), as_plain.clone(), as_plain]) {
        assert_eq!(outcome.assert_status("ok")["ping"], "pong");
        assert_eq!(outcome["unsandboxed"], true);
    }
    let kept = "/home/deploy/.wexec/*/kept-* /var/tmp/.wexec-42003/*/kept-*";
    let owners = lab.sh(&format!("stat -c '%U %a' {kept}"));
    assert_eq!(owners, "deploy 700\nplain 700\n");

    let folder = lab.sh("printf %s /home/deploy/.wexec/*/kept-*");
    let utils = format!("{folder}/source.tree/ansible/module_utils");
    let files = format!("stat -c '%i %y' {folder}/source {utils}/__pycache__/basic.*.pyc");
    let before = lab.sh(&files);
    agent.call(ping()).assert_status("ok");
    assert_eq!(lab.sh(&files), before, "nothing is sent or compiled again");

    lab.sh(&format!(
        ": > {folder}/source; : > {utils}/errors.py; rm -r {utils}/parsing"
    ));
    assert_eq!(agent.call(ping()).assert_status("ok")["ping"], "pong");

    drop(agent);
    wait_until("clean has removed the packages", || {
        let clean = lab.wexec("clean all -i web1, -u deploy -b --become-user plain");
        clean.run().assert_code(0);
        lab.sh("find /home/deploy /home/plain -name 'kept-*'")
            .is_empty()
    });
}

#[test]
fn a_module_is_told_of_the_call_and_of_nothing_in_the_open() {
    let (lab, venv) = ansible_lab!();
    pack(&lab, &venv);
    let mut agent = lab.connect("deploy@web1");
    lab.write("/home/deploy/json.py", "raise SystemExit('shadowed')");

    let code = "import os, sys
open(module.tmpdir + '/left', 'w').close()
public = open('/proc/self/cmdline').read() + open('/proc/self/environ').read()
module.exit_json(is_public='hunter' in public, tmp=module.tmpdir, input=sys.stdin.read(),
    colour=os.environ['COLOUR'], keys=list(module.params['data']), echo=module.params['password'],
    told=[module._diff, module.no_log, module.ansible_version], diff={'after': 'new'})";
    let arguments = json!({"code": code, "password": PASSWORD, "data": {"z": 1, "a": 2}});
    let told = call("trial", arguments, json!({"no_log": true})).env("COLOUR", "red");
    let outcome = agent.call(told.clone().with("diff", true));
    for (key, expected) in [
        ("is_public", json!(false)),
        ("input", json!("")),
        ("colour", json!("red")),
        ("keys", json!(["z", "a"])),
        ("echo", json!("VALUE_SPECIFIED_IN_NO_LOG_PARAMETER")),
        ("told", json!([true, true, "2.19.0"])),
        ("diff", json!([{"after": "new"}])),
        ("invocation", Value::Null),
    ] {
        assert_eq!(outcome.assert_status("ok")[key], expected, "{key}");
    }
    assert!(!lab.exists(outcome["tmp"].as_str().unwrap()));
    assert!(agent.call(told).assert_status("ok")["diff"].is_null());

    let elsewhere = json!({"remote_tmp": "/srv/work"});
    let outcome = agent.call(trial_with("module.exit_json(tmp=module.tmpdir)", elsewhere));
    assert!(outcome["tmp"].as_str().unwrap().starts_with("/srv/work/"));

    let careless = trial("open('/srv/made', 'w')").with("check", true);
    let outcome = agent.call(careless);
    (outcome.assert_status("skipped")).assert_says("(trial) does not support check mode");
    assert!(!lab.exists("/srv/made"));
    let reserved = call("ping", json!({"_ansible_check_mode": false}), Value::Null);
    let outcome = agent.call(reserved.with("check", true));
    outcome.assert_status("failed").assert_says("reserved");

    lab.sh("rm /home/deploy/json.py");
    let respawn = "from ansible.module_utils.common import respawn
if not respawn.has_respawned(): respawn.respawn_module('/usr/bin/python3')";
    let outcome = agent.call(trial(&format!("{respawn}\nmodule.exit_json(changed=True)")));
    outcome.assert_status("changed");
    let outcome = agent.call(trial(&format!("{respawn}\n1 / 0")));
    (outcome.assert_status("failed")).assert_says("crashed: division by zero");

    let outcome = agent.call(trial("import time; time.sleep(900)").limit("timeout", "1"));
    outcome.assert_status("failed").assert_says("timed out");
    let pythons = || lab.sh("pgrep -u deploy python || true");
    wait_until("Python has ended", || pythons().is_empty());
}

#[test]
fn whatever_a_module_prints_gives_a_clear_result_without_its_secrets() {
    let (lab, venv) = ansible_lab!();
    pack(&lab, &venv);
    let mut agent = lab.connect("local");
    let crash = "raise ValueError('no\\n' + module.params['password'])";
    for (code, status, message) in [
        (
            crash,
            "failed",
            "trial crashed: ValueError: no ******** (-vvv",
        ),
        (
            "module.fail_json('no', exception=OSError())",
            "failed",
            "no",
        ),
        ("module.exit_json(rc=2)", "failed", "non-zero return code"),
        ("module.exit_json(rc=2, failed=False)", "ok", ""),
        ("print('hello'); module.exit_json(changed=1)", "changed", ""),
        ("print('{}'); module.exit_json()", "failed", "more than one"),
        ("print('{')", "failed", "is not JSON"),
        (
            "print(module.params); raise SystemExit(module.params['password'])",
            "failed",
            "status 1: ********",
        ),
        (
            "import os; os.kill(os.getpid(), 9)",
            "failed",
            "printed no result, and ended with status -9",
        ),
    ] {
        let outcome = agent.call(trial(code));
        outcome.assert_status(status).assert_says(message);
        assert!(outcome["exception"].is_null(), "{code}");
        assert!(!outcome.result.to_string().contains(PASSWORD), "{code}");
    }

    for code in [crash, "module.fail_json(module.params['password'])"] {
        let outcome = agent.call(trial_with(code, json!({"verbosity": 3})));
        assert!(outcome["exception"].to_string().contains("trial.py"));
        assert!(!outcome.result.to_string().contains(PASSWORD), "{code}");
    }

    let outcome = agent.call(trial(
        "import atexit; atexit.register(print, 'bye')
module.warn('mind'); module.deprecate('old', version='9.0', collection_name='a.b')
module.exit_json()",
    ));
    let warnings = [
        "mind",
        "deprecated by a.b, to go in version 9.0: old",
        "trial printed more text after its result",
    ];
    assert_eq!(outcome.assert_status("ok")["warnings"], json!(warnings));
    let deprecation = json!({"msg": "old", "collection_name": "a.b", "version": "9.0"});
    assert_eq!(outcome["deprecations"], json!([deprecation]));

    let arguments = json!({
        "package": "trial.zip", "entry": "ansible.modules.trial", "name": "trial",
        "ansible_version": "2.19.0", "arguments": {"code": "print('ab' * 2); module.exit_json()"},
    });
    let run = lab.wexec("run localhost --json -vv -m ansible_module -a");
    let output = run.arg(arguments.to_string()).run();
    assert!(!output.assert_code(0).stdout.contains("abab"), "{output}");
}

#[test]
fn python_is_named_or_found_in_ansibles_order() {
    let (lab, venv) = ansible_lab!();
    pack(&lab, &venv);
    lab.sh("mkdir bin; for v in 3.9 3.13; do ln -s /usr/bin/python3 bin/python$v; done");
    let mut agent = lab.connect("local");
    for (interpreter, expected) in [
        ("auto_silent", "python3.13"),
        ("/usr/bin/env python3.9", "python3.9"),
    ] {
        let code = "import sys; module.exit_json(python=sys.executable)";
        let call = trial_with(code, json!({"interpreter": interpreter}));
        let outcome = agent.call(call.env("PATH", "/srv/work/bin"));
        assert_eq!(outcome["python"], format!("{WORK}/bin/{expected}"));
    }
}

#[test]
fn a_target_without_python_gets_one_sentence() {
    let lab = lab!();
    lab.write("trial.zip", "never read");
    let mut agent = lab.connect("deploy@web1");
    assert_eq!(
        agent.call(ping()).assert_status("failed").msg(),
        "ping needs Python, and this host has none: install python3, or set ansible_python_interpreter"
    );
    let outcome = agent.call(trial_with("", json!({"interpreter": "/opt/none/python"})));
    (outcome.assert_status("failed")).assert_says("this host has no /opt/none/python: install it");
}
