//! Services, the host name, the time zone and a whole role, on a real systemd in a container.

use serde_json::{Value, json};
use wexec_tests::{Call, Connection, Lab, Outcome, built, lab};

/// Runs a script of `tests/services`.
fn furnish(lab: &Lab, script: &str) {
    let script = built::root().join("tests/services").join(script);
    lab.program("sh").arg(script).run().assert_code(0);
}

fn in_box(module: &str, arguments: Value) -> Call {
    Call::new(module, arguments).with("steps", json!([{"by": "lxc", "container": "box"}]))
}

/// Check mode predicts a change, a real run makes it, and then none is left.
#[track_caller]
fn converge(connection: &mut Connection, call: Call) -> Outcome {
    let check = call.clone().with("check", true);
    connection.call(check).assert_status("changed");
    connection.call(call.clone()).assert_status("changed");
    connection.call(call).assert_status("ok").clone()
}

#[test]
fn a_machine_with_systemd_is_managed_through_it() {
    let lab = lab!();
    furnish(&lab, "systemd.sh");
    lab.sh(
        "unit app 'WantedBy=multi-user.target\nAlias=other.service'; unit fixed ''; unit idle
        systemctl enable app; unit hidden; systemctl mask hidden",
    );
    let connection = &mut lab.connect("local");

    let by_alias = json!({"name": "other", "state": "started", "enabled": true, "sleep": 1});
    let outcome = converge(connection, in_box("service", by_alias));
    assert_eq!(outcome["status"]["ActiveState"], "active");
    assert!(outcome["warnings"][0].as_str().unwrap().contains("sleep"));
    assert_eq!(lab.sh("report app"), "enabled\nactive\nstart\n");

    let with_runlevel = json!({"name": "app", "enabled": true, "runlevel": "default"});
    let outcome = connection.call(in_box("service", with_runlevel));
    let warning = &outcome.assert_status("ok")["warnings"][0];
    assert!(warning.as_str().unwrap().contains("runlevel"));

    let facts = connection.call(in_box("service_facts", json!({})));
    for (name, state, status) in [
        ("dbus.service", None, "static"),
        ("systemd-journald.service", Some("running"), "static"),
        ("app.service", Some("stopped"), "enabled"),
        ("other.service", Some("active"), "alias"),
        ("idle.service", Some("inactive"), "disabled"),
        ("hidden.service", Some("inactive"), "masked"),
        ("getty@.service", Some("unknown"), "enabled"),
    ] {
        let found = &facts["ansible_facts"]["services"][name];
        assert_eq!(found["status"], status, "{name}");
        assert!(state.is_none_or(|state| found["state"] == state), "{found}");
    }

    let mut unit = |arguments| connection.call(in_box("systemd", arguments));
    unit(json!({"name": "fixed", "enabled": false})).assert_status("ok");
    unit(json!({"name": "other", "enabled": false})).assert_status("changed");
    unit(json!({"name": "--version", "state": "started"}))
        .assert_status("failed")
        .assert_says("Could not find the requested service --version");
    assert_eq!(lab.sh("report app"), "disabled\nactive\nstart\n");

    converge(connection, in_box("hostname", json!({"name": "www"})));
    assert_eq!(
        lab.sh("box uname -n; box cat /etc/hostname; uname -n"),
        "www\nwww\nlab\n"
    );
    // The container has no hardware clock, and may not set the time.
    let zone = json!({"name": "Asia/Tokyo", "hwclock": "local"});
    converge(connection, in_box("timezone", zone));
    assert_eq!(
        lab.sh("box date -d @0 +%z; box tail -n 1 /etc/adjtime"),
        "+0900\nLOCAL\n"
    );
}

#[test]
fn names_that_are_options_or_paths_change_nothing() {
    let lab = lab!();
    furnish(&lab, "sysv.sh");
    lab.sh("script-for app; mv /etc/init.d/app /etc/app");
    let mut connection = lab.connect("local");
    for (module, arguments, says) in [
        ("hostname", json!({"name": "-F/etc/app"}), "not a host name"),
        ("hostname", json!({"name": "a\nb"}), "not a host name"),
        ("timezone", json!({"name": "zone.tab"}), "not a time zone"),
        (
            "timezone",
            json!({"name": "../../../etc/app"}),
            "not a time zone",
        ),
        (
            "service",
            json!({"name": "../app", "state": "started"}),
            "name",
        ),
    ] {
        let outcome = connection.call(Call::new(module, arguments));
        outcome.assert_status("failed").assert_says(says);
    }
    assert_eq!(lab.sh("uname -n"), "lab\n");
    assert!(!lab.exists("/etc/localtime") && !lab.exists("/run/app.log"));
}

#[test]
fn a_web_server_role_converges_in_a_clean_root() {
    let lab = lab!();
    furnish(&lab, "boot.sh");
    lab.write(
        "hosts",
        "web1 ansible_user=deploy\nbox physical_host=web1 container_name=box\n",
    );
    let site = built::root().join("tests/web-server/site.yml");
    let changed_tasks = || {
        let output = lab.wexec("play -i hosts -l box --json").arg(&site).run();
        let lines = output.assert_code(0).json().into_iter();
        let changed = lines.filter(|line| line["status"] == "changed");
        changed.map(|line| line["task"].clone()).collect::<Vec<_>>()
    };
    let first = changed_tasks();
    assert_eq!(first.last(), Some(&json!("web : Restart nginx")));
    assert_eq!(
        lab.sh("cd /srv/box/root; cat srv/site/index.html; box stat -c %U /srv/site"),
        "Served by box under systemd\nsite\n"
    );
    let process = "box systemctl show --property=MainPID,ActiveState nginx";
    let running = lab.sh(process);
    assert!(running.contains("ActiveState=active"), "{running}");
    assert_eq!(changed_tasks(), Vec::<Value>::new());
    assert_eq!(lab.sh(process), running);
}
