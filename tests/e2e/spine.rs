//! From the command line to a component on a host, and back.

use std::collections::BTreeSet;
use std::fs;

use serde_json::json;
use wexec_manifest::{Description, WIT_VERSION};
use wexec_tests::{Call, Lab, Output, built, lab};

/// What `-v --json` says was sent to targets.
fn shipped(output: &Output) -> Vec<String> {
    let events = output
        .events()
        .into_iter()
        .filter(|line| line["event"] == "shipped");
    let kinds: BTreeSet<_> = events
        .map(|line| line["what"].as_str().unwrap().to_owned())
        .collect();
    kinds.into_iter().collect()
}

/// Each file in a target's cache, with its inode and size.
fn cache_of_deploy(lab: &Lab) -> String {
    lab.sh("find /home/deploy/.wexec -type f -printf '%p %i %s\\n' | sort")
}

#[test]
fn thirty_two_hosts_change_and_then_are_ok_with_nothing_shipped() {
    let lab = lab!();
    let hosts: Vec<_> = (1..=32).map(|n| format!("web{n}")).collect();
    let arguments = "path=app.conf regexp=^port= line=port=80 create=true";
    give_each_host_a_folder(&lab);
    let run = || {
        let wexec = lab.wexec("run all -u deploy -m lineinfile -v --json");
        wexec.args(["-i", &hosts.join(","), "-a", arguments]).run()
    };

    let first = run();
    first.assert_code(0);
    for (index, host) in hosts.iter().enumerate() {
        first.result(host).assert_status("changed");
        assert_eq!(
            lab.read(format!("127.0.1.{}/app.conf", index + 1)),
            "port=80\n"
        );
    }
    assert_eq!(shipped(&first), ["agent", "component"]);
    let cache = cache_of_deploy(&lab);
    assert!(
        cache.lines().count() >= 2,
        "an agent and a component are cached: {cache}"
    );

    let second = run();
    second.assert_code(0);
    for host in &hosts {
        second.result(host).assert_status("ok");
    }
    assert_eq!(shipped(&second), [""; 0]);
    assert_eq!(cache_of_deploy(&lab), cache);
    assert_eq!(lab.logins(), 64);
}

/// Makes each login of `deploy` start in a folder named after the address that it came to.
fn give_each_host_a_folder(lab: &Lab) {
    let shell = "#!/bin/sh\n\
        folder=/srv/work/$(echo $SSH_CONNECTION | cut -d' ' -f3)\n\
        mkdir -p $folder && cd $folder && exec sh \"$@\"\n";
    lab.write("/srv/shell", shell);
    lab.sh("chmod 755 /srv/shell; usermod --shell /srv/shell deploy");
}

#[test]
fn a_static_counter_is_one_on_every_call_to_one_agent() {
    let lab = lab!();
    let mut agent = lab.connect("deploy@web1");
    let counter = || Call::new(&built::guest("counter"), json!({}));
    let mut outcomes: Vec<_> = (0..5).map(|_| agent.call(counter())).collect();
    outcomes.extend(agent.call_at_once((0..20).map(|_| counter())));
    assert_eq!(outcomes.len(), 25);
    for outcome in outcomes {
        assert_eq!(outcome.assert_status("ok")["count"], 1);
    }
    assert_eq!(lab.logins(), 1);
}

#[test]
fn two_versions_of_a_library_run_in_turn_on_one_agent() {
    let lab = lab!();
    let mut agent = lab.connect("deploy@web1");
    let turns = [
        (built::guest("old-library"), 9),
        (built::guest("new-library"), 16),
    ];
    for (guest, unicode) in turns.iter().chain(&turns) {
        assert_eq!(
            agent.call(Call::new(guest, json!({}))).assert_status("ok")["unicode"],
            *unicode
        );
    }
    assert_eq!(lab.logins(), 1);
}

#[test]
fn a_denial_names_the_path_and_the_grant_that_is_lacking() {
    let lab = lab!();
    lab.write("/srv/open", "public");
    lab.write("/srv/closed", "private");
    let open = |path, write| {
        let arguments = json!({"granted": "/srv/open", "opened": path, "write": write});
        lab.module(&built::guest("trespasser"), arguments)
    };
    assert_eq!(
        open("/srv/open", false).assert_status("ok")["content"],
        "public"
    );
    for (path, write, grant) in [("/srv/closed", false, "read"), ("/srv/open", true, "write")] {
        let denied = open(path, write);
        denied
            .assert_status("failed")
            .assert_says(path)
            .assert_says(grant)
            .assert_says("grant");
        assert!(denied["content"].is_null());
    }
    assert_eq!(lab.read("/srv/open"), "public");
}

#[test]
fn a_wrong_or_missing_argument_is_reported_before_any_login() {
    let lab = lab!();
    let run = |arguments| {
        lab.wexec("run all -i web1, -u deploy -m lineinfile -a")
            .arg(arguments)
            .run()
    };
    run("path=f line=x regxp=y")
        .assert_code(2)
        .assert_says("regxp")
        .assert_says("regexp");
    run("line=x").assert_code(2).assert_says("path");
    run("path=f line=x create=perhaps")
        .assert_code(2)
        .assert_says("create")
        .assert_says("perhaps");
    assert!(
        !lab.sshd_log().contains("Connection") && lab.logins() == 0,
        "{}",
        lab.sshd_log()
    );
}

#[test]
fn a_file_that_is_no_component_gets_one_sentence() {
    let lab = lab!();
    lab.write("script.wasm", "#!/bin/sh\n");
    assert_refused_in_one_line(&lab, "./script.wasm", "is not a WebAssembly component");
}

#[test]
fn a_component_for_another_wit_version_gets_one_sentence() {
    let lab = lab!();
    let mut component = fs::read(built::guest("counter")).unwrap();
    let ours = format!("wexec:module/entry@{WIT_VERSION}");
    let major = ours.len() - WIT_VERSION.len();
    for start in 0..component.len() {
        if component[start..].starts_with(ours.as_bytes()) {
            component[start + major] = b'9';
        }
    }
    lab.write("future.wasm", component);
    let sentence = format!("was built for wexec:module 9{}", &WIT_VERSION[1..]);
    assert_refused_in_one_line(&lab, "./future.wasm", &sentence);
}

#[track_caller]
fn assert_refused_in_one_line(lab: &Lab, file: &str, sentence: &str) {
    let output = lab.wexec("run all -i web1, -u deploy -m").arg(file).run();
    output.assert_says(file).assert_says(sentence);
    output.assert_code(4);
    assert!(
        output.stdout.is_empty() && output.stderr.lines().count() == 1,
        "{output}"
    );
    assert_eq!(lab.logins(), 0);
}

#[test]
fn an_unreachable_host_does_not_hold_up_the_rest() {
    let lab = lab!();
    let silent = lab
        .inside(|| std::net::TcpListener::bind("127.0.1.1:2200"))
        .unwrap();
    lab.write(
        "hosts",
        "silent ansible_host=web1 ansible_port=2200\nweb2\n",
    );
    let mut wexec = lab
        .wexec("run all -i hosts -u deploy -m ping -T 1000 --json")
        .spawn();
    wexec.wait_for("pong");
    assert!(wexec.is_running(), "it still waits for the silent host");
    drop(silent);
    let output = wexec.wait();
    output
        .assert_code(4)
        .result("silent")
        .assert_status("unreachable");
    output.result("web2").assert_status("ok");
}

#[test]
fn the_exit_status_tells_success_from_failure_and_misuse() {
    let lab = lab!();
    lab.wexec("run localhost -m command -a true")
        .run()
        .assert_code(0);
    lab.wexec("run localhost -m command -a false")
        .run()
        .assert_code(2);
    lab.wexec("run localhost --no-such-flag")
        .run()
        .assert_code(2);
    assert_eq!(lab.logins(), 0);
}

#[test]
fn the_smallest_module_is_idempotent_and_right_in_check_mode() {
    let lab = lab!();
    let run = |flags: &str| {
        let wexec = lab.wexec(&format!(
            "run localhost --json -a 'path=motd text=Welcome' {flags}"
        ));
        wexec
            .args(["-m", &built::guest("motd")])
            .run()
            .result("localhost")
    };
    run("--check").assert_status("changed");
    assert!(!lab.exists("motd"));
    run("").assert_status("changed");
    assert_eq!(lab.read("motd"), "Welcome");
    run("").assert_status("ok");
}

#[test]
fn a_component_imports_only_what_it_uses() {
    let capabilities = |path: String| {
        let imports = Description::read(&fs::read(path).unwrap()).unwrap().imports;
        let names = imports
            .iter()
            .filter_map(|name| name.strip_prefix("wexec:module/")?.split_once('@'));
        names
            .map(|(name, _)| name.to_owned())
            .filter(|name| name != "types")
            .collect::<Vec<_>>()
    };
    assert_eq!(capabilities(built::module("ping")), [""; 0]);
    assert_eq!(capabilities(built::guest("motd")), ["files"]);
}
