//! Approval, wexec.lock, inspection, and what the operator sees of a call.

use std::fs;

use serde_json::json;
use wexec_client::{ApprovalError, Client, Error, Login, Options, Route};
use wexec_tests::{Lab, built, lab};

const RUN: &str = "run localhost -m ./m.wasm -a 'path=motd text=hi'";

/// The guest `motd`, with another manifest.
fn component(grants: serde_json::Value) -> Vec<u8> {
    const SECTION: &[u8] = b"wexec-manifest";
    let mut bytes = fs::read(built::guest("motd")).unwrap();
    for start in 0..bytes.len() {
        if bytes[start..].starts_with(SECTION) {
            bytes[start] = b'_';
        }
    }
    let manifest = json!({"format": 1, "name": "copy", "grants": grants, "args": {"fields": [
        {"name": "path", "type": "path", "default": "preset", "doc": "\u{1b}[2J"},
        {"name": "text", "type": "str"},
    ]}});
    let section = [
        &[SECTION.len() as u8],
        SECTION,
        manifest.to_string().as_bytes(),
    ]
    .concat();
    bytes.extend([0, section.len() as u8 | 0x80, (section.len() >> 7) as u8]);
    [bytes, section].concat()
}

fn install(lab: &Lab, name: &str, fixed: &str) {
    lab.write(
        name,
        component(json!({"write": ["{path}"], "read": [fixed]})),
    );
}

#[test]
fn a_refusal_comes_before_any_login_and_gives_the_line_that_approves() {
    let lab = lab!();
    install(&lab, "my m.wasm", "/srv/a");
    let run = |hosts| {
        lab.wexec(&format!("run {hosts} -m './my m.wasm' -a text=hi"))
            .run()
    };
    (run("all -i web1,web2").assert_code(2))
        .assert_says("path defaults to \"preset\"")
        .assert_says("wexec trust './my m.wasm'");
    assert_eq!(lab.logins(), 0);
    lab.wexec("trust './my m.wasm'").run().assert_code(0);
    run("localhost").assert_code(0);
    assert!(!lab.read("wexec.lock").contains("m.wasm"));
}

#[test]
fn the_library_refuses_by_default() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, component(json!({"run": ["id"]}))).unwrap();
    let client = Client::new(Options::default());
    let module = client.module(file.path().to_str().unwrap()).unwrap();
    let call = module.call(Default::default()).unwrap();
    let host = client.host("web1", Route::ssh(Login::new("web1")));
    let refused = lab!().inside(|| futures::executor::block_on(host.call(&call)));
    assert!(matches!(
        refused,
        Err(Error::Unapproved(ApprovalError::Refused { .. }))
    ));
}

#[test]
fn a_terminal_is_asked_once_and_again_when_the_component_changes() {
    let lab = lab!();
    let answer = |shown, answer| {
        let run = lab.wexec("run all -i a,b -c local -m ./m.wasm -a text=hi");
        let mut run = run.on_terminal().spawn();
        run.wait_for("[y/N]");
        run.wait_for(shown);
        run.send(answer);
        run.wait()
    };
    install(&lab, "m.wasm", "/srv/a");
    answer("read /srv/a", "\n").assert_code(2);
    assert!(!lab.exists("wexec.lock") && !lab.exists("preset"));
    answer("read /srv/a", "y\n").assert_code(0);
    lab.wexec(RUN).run().assert_code(0);
    install(&lab, "m.wasm", "/srv/b");
    answer("+ new: read /srv/b", "n\n")
        .assert_code(2)
        .assert_says("New grants: 1.");
}

#[test]
fn concurrent_approvals_of_namesakes_keep_each_other_and_the_comments() {
    let lab = lab!();
    lab.write(
        "wexec.lock",
        "\u{feff}# reviewed\r\nformat = 1\r\n\r\n[later]\r\nkey = 1\r\n",
    );
    (0..6).for_each(|n| install(&lab, &format!("{n}.wasm"), &format!("/srv/{n}")));
    let trusts: Vec<_> = (0..6)
        .map(|n| lab.wexec(&format!("trust {n}.wasm")).spawn())
        .collect();
    for trust in trusts {
        trust.wait().assert_code(0);
    }
    let text = lab.read("wexec.lock");
    let digests: Vec<_> = text
        .lines()
        .filter(|line| line.starts_with("digest"))
        .collect();
    assert!(digests.len() == 6 && digests.is_sorted(), "{text}");
    assert!(
        text.contains("# reviewed\r\n") && text.contains("key = 1"),
        "{text}"
    );
    lab.wexec("trust --replace 0.wasm").run().assert_code(0);
    assert_eq!(lab.read("wexec.lock").matches("digest").count(), 1);
}

#[test]
fn a_faulty_lock_is_explained_and_left_alone() {
    let lab = lab!();
    install(&lab, "m.wasm", "/srv/a");
    for (text, complaint) in [
        ("format = 1\n<<<<<<< HEAD\n", "merge conflict at line 2"),
        ("format = 3\n", "upgrade wexec"),
        ("format = 1\n[[module]]\nname = 'a'\n", "a digest is"),
    ] {
        lab.write("wexec.lock", text);
        for command in [RUN, "trust m.wasm"] {
            lab.wexec(command)
                .run()
                .assert_code(4)
                .assert_says(complaint);
        }
        assert_eq!(lab.read("wexec.lock"), text);
    }
}

#[test]
fn a_parents_lock_counts_only_in_a_repository_that_others_cannot_write() {
    let lab = lab!();
    install(&lab, "m.wasm", "/srv/a");
    lab.wexec("trust m.wasm").run().assert_code(0);
    for (change, approval) in [
        ("chmod 755 .; mkdir below", "not_approved"),
        ("mkdir .git", "approved"),
        ("chmod 1777 .", "not_approved"),
    ] {
        lab.sh(change);
        let inspect = lab
            .wexec("inspect ../m.wasm --json")
            .current_dir("/srv/work/below");
        assert_eq!(inspect.run().json()[0]["approval"], approval, "{change}");
    }
    lab.sh("chown plain wexec.lock");
    lab.wexec(RUN)
        .run()
        .assert_code(1)
        .assert_says("another user owns it");
}

#[test]
fn inspect_shows_a_manifest_escaped() {
    let lab = lab!();
    lab.write("m.wasm", component(json!({"run": ["a\u{202e}b"]})));
    (lab.wexec("inspect m.wasm").run().assert_code(0))
        .assert_says("wexec:module/files")
        .assert_says("`a\\u202eb ...` (a program has the login's full power)")
        .assert_says("path (a path; default \"preset\") \\u001b[2J");
}

#[test]
fn a_diff_in_check_mode_is_shown_escaped_even_for_awkward_files() {
    let lab = lab!();
    lab.write("motd", "\u{1b}old\n".repeat(100_000));
    let run = lab.wexec("run localhost -C -D -a 'path=motd text=new'");
    (run.args(["-m", &built::guest("motd")]).run().assert_code(0)).assert_says("-\\u001bold\n+new");
}

#[test]
fn output_is_live_until_the_task_times_out() {
    let lab = lab!();
    let run = "run localhost -v --task-timeout 2 -m shell -a 'echo begun; sleep 100'";
    (lab.wexec(run).run().assert_code(2))
        .assert_says("s: begun")
        .assert_says("timed out");
}

#[test]
fn limits_come_from_the_environment_and_then_the_flag() {
    let lab = lab!();
    let run = |flags| {
        let ping = lab.wexec(&format!("run localhost -m ping -a data=hello {flags}"));
        ping.env("WEXEC_LIMITS", "arguments=4").run()
    };
    run("").assert_code(2).assert_says("the limit `arguments`");
    run("--limits log=1M,arguments=1K").assert_code(0);
    run("--limits memroy=1M")
        .assert_code(2)
        .assert_says("did you mean `memory`");
}

#[test]
fn a_terminal_shows_a_programs_last_line_and_age() {
    let lab = lab!();
    let run =
        lab.wexec("run localhost -m shell -a 'expr 6 \\* 7; until test -e go; do sleep 0.1; done'");
    let mut run = run.env("TERM", "xterm").on_terminal().spawn();
    run.wait_for("localhost: 42 (");
    lab.write("go", "");
    run.wait().assert_code(0);
}
