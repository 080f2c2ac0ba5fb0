//! Changing user with real sudo, su and doas.

use std::path::Path;

use serde_json::{Value, json};
use wexec_tests::{Call, Lab, SUDO_PASSWORD, Setup, Signal, built, cannot_run, lab, wait_until};

const METHODS: [&str; 3] = ["sudo", "su", "doas"];

/// Gives root and `plain` the password of `asker`, and makes PAM note each failed try, at once.
fn furnish(lab: &Lab) {
    lab.write("/etc/doas.conf", "permit nopass deploy\npermit asker\n");
    lab.write(
        "/etc/pam.d/common-auth",
        "auth sufficient pam_unix.so nodelay
auth optional pam_exec.so quiet /bin/sh -c [echo $PAM_SERVICE >>/srv/work/failures]
auth requisite pam_deny.so\n",
    );
    lab.sh(r#"hash=$(grep ^asker: /etc/shadow | cut -d: -f2)
        sed -i -E "s,^(root|plain):[^:]*,\1:$hash," /etc/shadow
        echo 'FAIL_DELAY 0' >>/etc/login.defs; : >failures; chmod 666 failures"#);
}

pub fn shell(line: &str, steps: Value) -> Call {
    Call::new("shell", json!({"cmd": line})).with("steps", steps)
}

fn with_password(method: &str, user: &str) -> Value {
    json!([{"by": method, "user": user, "password": SUDO_PASSWORD}])
}

fn sudo() -> Value {
    json!([{"by": "sudo"}])
}

pub fn assert_no_agent_stays(lab: &Lab) {
    wait_until("every agent is gone", || {
        lab.sh("pgrep -f -- '--wexec-[a]gent|/bin/sh -[s]' || true")
            .is_empty()
    });
}

#[test]
fn each_method_reaches_root_and_an_unprivileged_user_over_one_channel() {
    let lab = lab!(Setup::default().sshd_config("MaxSessions 1"));
    furnish(&lab);
    lab.sh("chmod 700 /home/asker");
    let mut asker = lab.connect("asker@web1");
    for (user, folder) in [("root", "/home/asker"), ("plain", "/home/plain")] {
        let who = |method| shell("id -un; echo $HOME; pwd; cat", with_password(method, user));
        for outcome in asker.call_at_once(METHODS.map(who)) {
            let expected = format!("{user}\n/home/{user}\n{folder}");
            assert_eq!(outcome.assert_status("changed")["stdout"], expected);
        }
    }
    assert_eq!(lab.logins(), 1);
    let open = "find /home/*/.wexec /var/*/.wexec-* /tmp /dev/shm -mindepth 1 -perm /o+rwx ! -path '*/compiled/*'";
    assert_eq!(lab.sh(open), "");
    let leaks = "grep -las 'open [s]esame' /proc/[0-9]*/cmdline /proc/[0-9]*/environ || true";
    assert_eq!(lab.sh(leaks), "");
    assert_eq!(lab.read("failures"), "");
    drop(asker);
    assert_no_agent_stays(&lab);
}

#[test]
fn no_password_is_needed_where_none_is_asked_and_steps_nest() {
    let lab = lab!();
    furnish(&lab);
    let mut deploy = lab.connect("deploy@web1");
    for (steps, user) in [
        (sudo(), "root"),
        (json!([{"by": "doas"}]), "root"),
        (with_password("sudo", "root"), "root"),
        (
            json!([{"by": "sudo", "flags": ["-H", "-S", "-n", "-i"]}]),
            "root",
        ),
        (
            json!([{"by": "sudo"}, {"by": "su", "user": "deploy", "flags": ["-"]}]),
            "deploy",
        ),
        (
            json!([{"by": "sudo", "user": "deploy", "program": "/absent"}]),
            "deploy",
        ),
    ] {
        let outcome = deploy.call(shell("id -un", steps.clone()));
        assert_eq!(outcome["stdout"], user, "{steps}: {}", outcome.result);
    }
    let steps = json!([{"by": "su", "user": "deploy"}]);
    assert_eq!(
        lab.connect("local").call(shell("id -un", steps))["stdout"],
        "deploy"
    );
}

#[test]
fn every_byte_passes_whatever_sudo_does_with_terminals() {
    let lab = lab!();
    furnish(&lab);
    // More than a window, in both directions.
    let bytes: Vec<u8> = (0..5u32 << 20).map(|n| (n ^ n >> 11) as u8).collect();
    lab.write("bytes", &bytes);
    let mut asker = lab.connect("asker@web1");
    for (method, defaults) in [
        ("sudo", "lecture=always, requiretty, !use_pty, pwfeedback"),
        (
            "sudo",
            "requiretty, use_pty, log_input, log_output, !compress_io",
        ),
        ("su", "use_pty"),
        ("doas", "use_pty"),
    ] {
        lab.write("/etc/sudoers.d/more", format!("Defaults {defaults}\n"));
        lab.sh("rm -f copy");
        let steps = with_password(method, "root");
        let copy = Call::new("copy", json!({"src": "bytes", "dest": "/srv/work/copy"}));
        let copy = copy.with("steps", steps.clone()).with("disconnect", true);
        asker.call(copy).assert_status("changed");
        assert!(lab.read_bytes("copy") == bytes, "{method}, {defaults}");
        let slurp = Call::new("slurp", json!({"src": "/srv/work/copy"})).with("steps", steps);
        let content = &asker.call(slurp)["content"];
        assert!(
            *content == lab.sh("base64 -w0 bytes"),
            "{method}, {defaults}"
        );
    }
    lab.sh("grep -qr wexec-bootstrap /var/log/sudo-io");
    assert_eq!(lab.sh("grep -rl sesame /var/log/sudo-io || true"), "");
}

#[test]
fn a_prompt_in_another_language_is_answered() {
    if !Path::new("/usr/share/locale/de/LC_MESSAGES/Linux-PAM.mo").exists() {
        return cannot_run("PAM's translations are not installed");
    }
    let lab = lab!(Setup::default().sshd_config("SetEnv LANG=de_DE.UTF-8"));
    furnish(&lab);
    lab.sh("cp -r /usr/lib/locale/C.utf8 /usr/lib/locale/de_DE.utf8");
    let mut asker = lab.connect("asker@web1");
    for method in ["sudo", "su"] {
        let right = asker.call(shell("id -un", with_password(method, "root")));
        assert_eq!(right.assert_status("changed")["stdout"], "root");
        asker
            .call(shell("true", json!([{"by": method, "password": "falsch"}])))
            .assert_says(&format!("Incorrect {method} password"))
            .assert_says("Passwort");
    }
}

#[test]
fn a_wrong_or_missing_password_fails_after_one_try_and_says_which() {
    let lab = lab!();
    furnish(&lab);
    let mut asker = lab.connect("asker@web1");
    for method in METHODS {
        let wrong = json!([{"by": method, "password": "close sesame"}]);
        for (steps, kind) in [(wrong, "Incorrect"), (json!([{"by": method}]), "Missing")] {
            let call = shell("touch /srv/work/ran", steps);
            let mut outcomes = asker.call_at_once([call.clone(), call.clone()]);
            outcomes.push(asker.call(call));
            for outcome in outcomes {
                outcome.assert_status("failed");
                outcome.assert_says(&format!("{kind} {method} password"));
                assert!(!outcome.msg().contains("sesame"), "{}", outcome.msg());
            }
        }
    }
    asker.call(Call::new("ping", json!({}))).assert_status("ok");
    drop(asker);
    assert_no_agent_stays(&lab);
    assert_eq!(lab.read("failures"), "sudo\nsu\ndoas\n");
    assert!(!lab.exists("ran"));
}

#[test]
fn a_refusal_says_why_and_names_stay_text() {
    let lab = lab!();
    furnish(&lab);
    let mut plain = lab.connect("plain@web1");
    for (step, why) in [
        (json!({"by": "sudo", "password": SUDO_PASSWORD}), "sudoers"),
        (json!({"by": "doas"}), "not permitted"),
        (
            json!({"by": "sudo", "program": "/absent"}),
            "/absent cannot be started there",
        ),
        (
            json!({"by": "su", "user": "x; touch /srv/work/ran"}),
            "does not exist",
        ),
        (
            json!({"by": "su", "user": "--help"}),
            "cannot be the name of a user",
        ),
        (json!({"by": "su", "password": "two\nlines"}), "line break"),
    ] {
        let outcome = plain.call(shell("touch /srv/work/ran", json!([step])));
        outcome.assert_status("failed").assert_says(why);
    }
    assert!(!lab.exists("ran"));
}

#[test]
fn a_step_that_died_is_reopened_and_new_groups_bring_a_new_login() {
    let lab = lab!();
    let mut deploy = lab.connect("deploy@web1");
    let killed = deploy.call(shell("kill -KILL $PPID", sudo()));
    killed
        .assert_status("unreachable")
        .assert_says("outcome unknown");
    let join = "echo crew:x:42100:deploy,root >>/etc/group";
    deploy.call(shell(join, sudo())).assert_status("changed");
    assert_eq!(lab.logins(), 1);

    let groups = shell("id -Gn", json!([]));
    assert_eq!(deploy.call(groups.clone())["stdout"], "deploy crew");
    assert_eq!(lab.logins(), 2);
    deploy.call(groups.with("disconnect", true));
    assert_eq!(lab.logins(), 3);
    assert_eq!(deploy.call(shell("id -Gn", sudo()))["stdout"], "root crew");

    lab.sh("pkill -KILL -f '^sshd[-a-z]*: [d]eploy'");
    assert_no_agent_stays(&lab);
    assert_eq!(deploy.call(shell("id -un", sudo()))["stdout"], "root");
}

#[test]
fn programs_behind_a_step_end_on_request_and_outlive_the_controller() {
    const HELD: &str = "cd /srv/work; touch started
        until [ -e go ]; do echo waiting; sleep 0.02; done; seq 200000; touch finished";
    let lab = lab!();
    furnish(&lab);
    for method in METHODS {
        let steps = with_password(method, "root");
        lab.sh("rm -f started go finished");
        let ended = shell(HELD, steps.clone()).with("end_programs_at", "started");
        lab.connect("asker@web1")
            .call(ended)
            .assert_status("failed");
        assert_no_agent_stays(&lab);
        assert!(!lab.exists("finished"));

        lab.sh("rm started");
        let caller = lab.program(built::binaries().join("caller"));
        let caller = caller.env("WEXEC_BUILTINS", built::builtins());
        let mut caller = caller.arg("asker@web1").spawn();
        let call = json!([{"module": "shell", "args": {"cmd": HELD}, "steps": steps}]);
        caller.send(format!("{call}\n"));
        wait_until("the program runs", || lab.exists("started"));
        caller.signal(Signal::KILL);
        wait_until("sshd has noticed", || {
            lab.sh("pgrep -f '^sshd[-a-z]*: [a]sker' || true")
                .is_empty()
        });
        lab.write("go", "");
        assert_no_agent_stays(&lab);
        assert!(lab.exists("finished"), "{method}: the program died");
    }
}

#[test]
fn a_methods_own_settings_rank_as_in_ansible() {
    let lab = lab!();
    furnish(&lab);
    let (general, own) = (
        "[privilege_escalation]\nbecome_user=deploy\n",
        "[sudo_become_plugin]\nuser=plain\n",
    );
    let flags = "[sudo_become_plugin]\nflags=-g plain\n";
    let run = |file: &str, variables: &str, flags: &str| {
        lab.write("ansible.cfg", file);
        let mut run = lab.wexec(&format!(
            "run all -i web1, -u asker -b -a 'id -gn' --json {flags}"
        ));
        run = run.env("ANSIBLE_BECOME_PASS", SUDO_PASSWORD);
        let all = format!("CONFIG=ansible.cfg {variables}");
        for (name, value) in all.split(' ').filter_map(|pair| pair.split_once('=')) {
            run = run.env(&format!("ANSIBLE_{name}"), value);
        }
        run.run()
    };
    for (file, variables, flags, group) in [
        (general, "", "", "deploy"),
        (&format!("{general}{own}"), "", "", "plain"),
        (own, "BECOME_USER=deploy", "", "deploy"),
        (general, "BECOME_USER=root SUDO_USER=plain", "", "plain"),
        (own, "SUDO_USER=root", "--become-user deploy", "deploy"),
        (own, "SU_USER=plain", "--become-method doas", "root"),
        ("", "DOAS_USER=plain", "--become-method doas", "plain"),
        (flags, "", "", "plain"),
    ] {
        let output = run(file, variables, flags);
        let result = output.assert_code(0).result("web1");
        assert_eq!(result["stdout"], group, "{file} {variables} {flags}");
        assert!(!output.stderr.contains("support"), "{output}");
    }
    run("", "SUDO_EXE=/absent", "").assert_says("/absent");
    run("", "SUDO_CHDIR=/", "").assert_says("ANSIBLE_SUDO_CHDIR: this is not supported");
    run("", "", "-e ansible_sudo_chdir=/").assert_says("ansible_sudo_chdir is not supported");
}

#[test]
fn become_exe_may_have_words() {
    let lab = lab!();
    for (login, method, exe) in [
        ("deploy", "su", "sudo su -"),
        ("asker", "su", "sudo su -"),
        ("deploy", "sudo", "sudo -E"),
    ] {
        let variables = json!({"ansible_become_exe": exe, "ansible_become_pass": SUDO_PASSWORD});
        let flags = format!("-u {login} -b --become-user plain --become-method {method} --json");
        let run = lab.wexec(&format!(
            "run all -i web1, {flags} -m shell -a 'echo $(id -un) $HOME'"
        ));
        let output = run.args(["-e", &variables.to_string()]).run();
        assert_eq!(
            output.assert_code(0).result("web1")["stdout"],
            "plain /home/plain"
        );
    }
}

#[test]
fn a_password_may_end_in_a_line_break() {
    let lab = lab!();
    let mut asker = lab.connect("asker@web1");
    for end in ["\n", "\r\n"] {
        let steps = json!([{"by": "sudo", "password": format!("{SUDO_PASSWORD}{end}")}]);
        assert_eq!(asker.call(shell("id -un", steps))["stdout"], "root");
    }
}

#[test]
fn su_gets_its_password_through_the_terminal_of_a_sudo_before_it() {
    let lab = lab!();
    furnish(&lab);
    lab.write("/etc/sudoers.d/more", "Defaults use_pty\n");
    lab.write("/srv/gate", "#!/bin/sh\nexec sudo -n -u plain su \"$@\"\n");
    lab.sh("chmod 755 /srv/gate");
    let mut deploy = lab.connect("deploy@web1");
    let mut with = |password| {
        let step =
            json!({"by": "su", "program": "/srv/gate", "user": "asker", "password": password});
        deploy.call(shell("id -un", json!([step])))
    };
    assert_eq!(with(Some(SUDO_PASSWORD))["stdout"], "asker");
    with(Some("close sesame")).assert_says("Incorrect su password");
    with(None).assert_says("Missing su password");
}

#[test]
fn a_password_that_was_turned_down_is_tried_again_once_a_task_may_have_set_it() {
    let lab = lab!();
    furnish(&lab);
    let mut asker = lab.connect("asker@web1");
    let with_new = shell("id -un", json!([{"by": "sudo", "password": "new sesame"}]));
    asker.call(with_new.clone()).assert_says("Incorrect");
    let passwd = format!(
        "printf '%s\\n' '{SUDO_PASSWORD}' | sudo -S sh -c 'echo asker:new sesame | chpasswd'"
    );
    asker
        .call(shell(&passwd, json!([])))
        .assert_status("changed");
    assert_eq!(asker.call(with_new)["stdout"], "root");
}
