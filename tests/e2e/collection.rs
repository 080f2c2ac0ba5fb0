//! The collection `wexec.core`, built, installed and run by real Ansible.

use std::path::Path;

use wexec_tests::{HOME, Lab, Output, Program, Setup, Signal, ansible_lab, built, wait_until};

/// Ansible keeps no ssh open, so that whatever stays is ours.
const CONFIG: &str = "[defaults]
forks = 12
interpreter_python = /usr/bin/python3
[ssh_connection]
pipelining = true
ssh_args = -o KexAlgorithms=curve25519-sha256
";

/// Gives the lab Ansible's commands, wexec and the playbooks in `tests/collection`.
fn furnish(lab: &Lab, venv: &Path) {
    let script = r#"
        ln -sf "$1"/bin/ansible* "$2" /usr/local/bin
        cp -r "$3"/tests/collection/. .
        mkdir -p library roles/site/library
        cp "$4" library/blabber.wasm; cp "$5" roles/site/library/motd.wasm; cp "$6" raw.wasm"#;
    (lab.program("sh").args(["-ec", script, "sh"]))
        .args([venv, &built::wexec(), built::root()])
        .args(["blabber", "motd", "raw-result"].map(built::guest))
        .run()
        .assert_code(0);
}

/// Quicker than ansible-galaxy, which one test uses.
fn furnish_with_collection(lab: &Lab, venv: &Path) {
    furnish(lab, venv);
    let folder = "collections/ansible_collections/wexec";
    lab.sh(&format!("mkdir -p {folder}"));
    (lab.program("cp").arg("-r"))
        .arg(built::root().join("collection"))
        .arg(format!("{folder}/core"))
        .run()
        .assert_code(0);
}

fn playbook<'lab>(lab: &'lab Lab, arguments: &str) -> Program<'lab> {
    lab.program("ansible-playbook").args(arguments.split(' '))
}

/// Gives `roles/site/files/sealed` and the variable `vaulted`, whose password is in `password`.
fn seal(lab: &Lab) {
    lab.sh(
        "echo sesame >password; mkdir host_vars; set -- --vault-password-file password
        echo unsealed | wexec vault encrypt $@ --output roles/site/files/sealed
        wexec vault encrypt_string $@ -n vaulted opened >host_vars/front.yml",
    );
}

/// Every process of the lab but its first, that one's `cat`, and the listening sshd.
fn processes(lab: &Lab) -> Vec<String> {
    let listing = lab.program("ps").args(["-eo", "pid=,args="]).run().stdout;
    let lines = listing.lines().filter_map(|l| l.trim().split_once(' '));
    let is_furniture = |pid, line: &str| {
        pid == "1" || line == "cat" || line.starts_with("ps ") || line.contains("/usr/sbin/sshd")
    };
    (lines.filter(|(pid, line)| !is_furniture(*pid, line)))
        .map(|(_, line)| line.to_owned())
        .collect()
}

/// The target's side notices a closed connection a moment later.
#[track_caller]
fn assert_nothing_stays(lab: &Lab) {
    let is_ours = |line: &String| line.contains("ansible-playbook") || line == "wexec serve";
    let left = processes(lab);
    assert!(!left.iter().any(is_ours), "{left:?}");
    wait_until("no process is left", || processes(lab).is_empty());
}

#[track_caller]
fn assert_counts(output: &Output, text: &str, count: usize) {
    assert_eq!(
        output.stdout.matches(text).count(),
        count,
        "{text}: {output}"
    );
}

#[test]
fn the_installed_collection_works_beside_ansibles_modules_on_twelve_hosts() {
    let (lab, venv) = ansible_lab!();
    furnish(&lab, &venv);
    lab.write(format!("{HOME}/.ansible.cfg"), CONFIG);
    lab.write("fleet", "web[1:12] ansible_user=deploy\n");
    let galaxy = || lab.program("ansible-galaxy").arg("collection");
    let build = galaxy().arg("build").arg(built::root().join("collection"));
    build.run().assert_code(0);
    let archive = concat!("wexec-core-", env!("CARGO_PKG_VERSION"), ".tar.gz");
    galaxy().args(["install", archive]).run().assert_code(0);
    (lab.program("ansible-doc").arg("wexec.core.run").run())
        .assert_says("Runs a WebAssembly module");
    lab.sh("mkdir -m 700 /srv/fleet; cd /srv/fleet; touch $(seq -f web%g 12)");

    let line = "by wexec after line added\n";
    let check = playbook(&lab, "-i fleet fleet.yml --check --diff").run();
    assert_counts(check.assert_code(0), &format!("\n+{line}"), 12);
    assert_counts(&check, "changed=2 ", 12);
    assert_eq!(lab.sh("cat /srv/fleet/*"), "");

    let real = playbook(&lab, "-i fleet fleet.yml").run();
    assert_counts(real.assert_code(0), "changed=2 ", 12);
    assert_counts(&real, line, 0);
    let wanted = format!("by Ansible\n{line}").repeat(12);
    assert_eq!(lab.sh("cat /srv/fleet/*"), wanted);
    assert_nothing_stays(&lab);
}

#[test]
fn the_tasks_settings_and_files_reach_a_target_without_python() {
    let (lab, venv) = ansible_lab!(Setup::default().sshd_config("Port 2200"));
    furnish_with_collection(&lab, &venv);
    seal(&lab);
    // Only root, who runs Ansible, may use the lab's Python.
    lab.sh("mv ~/.ssh/id_ed25519 key; mkdir -m 777 /srv/out
        find /usr/bin /usr/local/bin -name 'python*' -type f -exec chmod 700 {} +");
    let arguments = "-i hosts settings.yml --diff --vault-password-file password";
    let output = playbook(&lab, arguments).run();
    (output.assert_code(0))
        .assert_says("+from the role")
        .assert_says(r"\x1b[2Jcleared");
    assert_counts(&output, "unsealed", 0);
    assert_eq!(
        lab.sh("cd /srv/out; cat note leaf sealed again motd /srv/work/fetched/front$PWD/note"),
        "from the role\nleaf\nunsealed\nfrom the role\nopenedfrom the role\n"
    );
    assert_eq!(lab.sh("find ~/.ansible/tmp -type f"), "");
    assert_nothing_stays(&lab);
}

#[test]
fn secrets_are_in_no_output_command_line_or_environment() {
    const SECRET: &str = "hunter2-xyzzy";
    let (lab, venv) = ansible_lab!();
    furnish_with_collection(&lab, &venv);
    lab.write("secret", SECRET);
    lab.wexec("trust library/blabber.wasm").run().assert_code(0);
    let output = playbook(&lab, "secrets.yml --diff -vvvvvv").run();
    (output.assert_code(0))
        .assert_says("+written ********")
        .assert_says("refused ********");
    assert!(!output.to_string().contains(SECRET), "{output}");
    assert_eq!(lab.read("/srv/told"), format!("written {SECRET}\n"));
    let seen = String::from_utf8_lossy(&lab.read_bytes("/srv/seen")).into_owned();
    assert!(seen.contains("wexec\0serve") && !seen.contains(SECRET));
}

#[test]
fn bytes_that_are_not_utf8_reach_ansible_whole() {
    let (lab, venv) = ansible_lab!();
    furnish_with_collection(&lab, &venv);
    let play = r#"
- hosts: localhost
  gather_facts: false
  tasks:
  - {wexec.core.run: {module: shell, args: {cmd: "echo /w== | base64 -d"}}, register: r}
  - assert: {that: r.stdout | b64encode == '/w=='}"#;
    lab.write("bytes.yml", play);
    playbook(&lab, "bytes.yml").run().assert_code(0);
}

#[test]
fn what_cannot_be_done_is_refused_by_name_before_any_login() {
    let (lab, venv) = ansible_lab!();
    furnish_with_collection(&lab, &venv);
    seal(&lab);
    let output = playbook(&lab, "-i web1, -u deploy refusals.yml").run();
    for text in [
        "BLABBER_TOKEN. To approve it, run: cd /srv/work && wexec trust /srv/work/library/blabber.wasm",
        "did you mean `ping`?",
        "`args` must be a mapping",
        "Invalid options for wexec.core.run: data",
        "Could not find or access 'absent'",
        "sealed is a vault",
        "the connection community.docker.docker",
        "the become method community.general.pbrun",
        "the setting ssh_executable",
        "does not support async",
        "ignored=10",
    ] {
        output.assert_says(text);
    }
    lab.sh("rm /usr/local/bin/wexec");
    (playbook(&lab, "-i web1, held.yml").run().assert_code(2))
        .assert_says("wexec is not on the controller's PATH; install it");
    assert_eq!(lab.logins(), 0);
}

#[test]
fn a_program_finishes_after_one_ctrl_c_and_is_ended_after_two_or_sigterm() {
    let (lab, venv) = ansible_lab!();
    furnish_with_collection(&lab, &venv);
    for (signal, is_pressed_twice) in [
        (Signal::INT, false),
        (Signal::INT, true),
        (Signal::TERM, false),
    ] {
        lab.sh("rm -f started go finished");
        let mut run = playbook(&lab, "-i web1, -u deploy held.yml").spawn();
        wait_until("it runs", || lab.exists("started") || !run.is_running());
        run.signal(signal);
        if signal == Signal::INT {
            run.wait_for("User interrupted execution");
        }
        if is_pressed_twice {
            wait_until("Ansible ends", || {
                run.signal(Signal::INT);
                !run.is_running()
            });
        }
        let may_finish = signal == Signal::INT && !is_pressed_twice;
        if may_finish {
            lab.write("go", "");
        }
        run.wait();
        wait_until("no process is left", || processes(&lab).is_empty());
        assert_eq!(lab.exists("finished"), may_finish);
        assert!(!lab.exists("next"));
    }
}
