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

#[test]
fn a_unit_is_enabled_where_systemd_is_installed_but_does_not_run() {
    let lab = lab!();
    let unit = "[Service]\nExecStart=/bin/true\n[Install]\nWantedBy=multi-user.target\n";
    lab.write("/etc/systemd/system/built-in.service", unit);
    let arguments = json!({"name": "built-in", "enabled": true});
    lab.module("service", arguments.clone())
        .assert_status("changed");
    assert!(lab.exists("/etc/systemd/system/multi-user.target.wants/built-in.service"));
    lab.module("service", arguments).assert_status("ok");
}

#[test]
fn the_scripts_that_chkconfig_knows_are_listed_and_openrc_is_refused() {
    let lab = lab!();
    furnish(&lab, "sysv.sh");
    lab.sh(
        "script-for up; /etc/init.d/up start; cd /usr/local/bin
        printf '#!/bin/sh\\necho up 0:off 1:off 2:on 3:on 4:on 5:on 6:off\\n' >chkconfig; chmod +x chkconfig",
    );
    let up = json!({"name": "up", "state": "running", "status": "enabled", "source": "sysv"});
    let outcome = lab.module("service_facts", json!({}));
    assert_eq!(outcome["ansible_facts"]["services"], json!({"up": up}));

    lab.sh("mkdir /run/openrc /etc/runlevels");
    lab.module("service_facts", json!({})).assert_says("OpenRC");
    lab.module("service", json!({"name": "up", "enabled": false}))
        .assert_status("failed")
        .assert_says("OpenRC");
}

#[test]
fn a_name_is_stored_where_the_running_one_cannot_be_set() {
    let lab = lab!();
    lab.sh("cd /usr/local/bin; printf '#!/bin/sh\\nexit 1\\n' >hostname; chmod +x hostname");
    for status in ["changed", "ok"] {
        let outcome = lab.module("hostname", json!({"name": "later"}));
        let warnings = outcome.assert_status(status)["warnings"].to_string();
        assert!(warnings.contains("until the next boot"), "{warnings}");
    }
    assert_eq!(lab.read("/etc/hostname"), "later\n");
}

#[test]
fn without_systemd_red_hats_file_names_the_zone_too() {
    let lab = lab!();
    lab.sh("rm -f /etc/timezone /etc/debian_version");
    lab.write("/etc/sysconfig/clock", "UTC=true\nZONE=\"Etc/UTC\"\n");
    for status in ["changed", "ok"] {
        lab.module("timezone", json!({"name": "Asia/Tokyo"}))
            .assert_status(status);
    }
    let clock = lab.read("/etc/sysconfig/clock");
    assert_eq!(clock, "UTC=true\nZONE=\"Asia/Tokyo\"\n");
}
