//! The vCenter modules, against stand-ins.

use std::fs;

use serde_json::{Value, json};
use wexec_tests::playbooks::{Transcript, differences};
use wexec_tests::vcenter::{self, Appliance, Fault, Fleet, PASSWORD, SESSION, USER, name};
use wexec_tests::{Lab, Outcome, Output, lab};

fn play(lab: &Lab, count: usize, flags: &str) -> Output {
    lab.write("hosts", vcenter::inventory(count));
    let wexec = lab.wexec(&format!("play -i hosts {flags}"));
    wexec.arg(vcenter::file("settings.yml")).run()
}

fn run(lab: &Lab, module: &str, own: &Value, flags: &str) -> Output {
    let mut args = json!({
        "vcenter_hostname": name(2), "vcenter_username": USER, "vcenter_password": PASSWORD,
    });
    for (key, value) in own.as_object().unwrap() {
        args[key] = value.clone();
    }
    let wexec = lab.wexec(&format!("run localhost -m appliance_{module} {flags}"));
    wexec.args(["-a", &args.to_string()]).run()
}

/// On the second stand-in, unless `own` names another.
fn call(lab: &Lab, module: &str, own: Value) -> Outcome {
    run(lab, module, &own, "--json").result("localhost")
}

fn count(output: &Output, status: &str) -> usize {
    let results = output.results();
    results.iter().filter(|it| it.status == status).count()
}

#[track_caller]
fn assert_configured(fleet: &Fleet, number: usize) {
    let mut wanted = Appliance::default().settings;
    wanted["dns"] = json!({"mode": "is_static", "servers": ["192.0.2.53"]});
    wanted["timezone"] = "Europe/Oslo".into();
    wanted["ntp"] = json!(["ntp.example.test"]);
    wanted["timesync"] = "NTP".into();
    wanted["services"]["ntpd"]["restarts"] = 1.into();
    if !number.is_multiple_of(3) {
        wanted["noproxy"] = json!(["127.0.0.1", "intra.example.test", "localhost"]);
        wanted["proxy"]["http"] =
            json!({"enabled": true, "server": "http://proxy.example.test", "port": 3128});
    }
    let found = fleet.at(number).settings.clone();
    assert_eq!(found, wanted, "{}", name(number));
}

#[test]
fn twelve_are_checked_then_set_then_left_alone() {
    let lab = lab!();
    let fleet = Fleet::start(&lab);
    let writes = || (1..=12).map(|n| fleet.at(n).writes().len()).sum::<usize>();
    let changes = 12 * 5 + 8 * 2;

    let checked = play(&lab, 12, "--json --check --diff");
    assert_eq!(count(checked.assert_code(0), "changed"), changes);
    assert_eq!(writes(), 0);
    let zone = json!({"before": "\"Etc/UTC\"\n", "after": "\"Europe/Oslo\"\n"});
    let shows_zone = |it: &&Outcome| it["diff"] == zone || it["diff"][0] == zone;
    assert_eq!(checked.results().iter().filter(shows_zone).count(), 12);

    for expected in [changes, 0, 0] {
        let output = play(&lab, 12, "--json");
        assert_eq!(count(output.assert_code(0), "changed"), expected);
        assert_eq!((writes(), fleet.open_sessions()), (changes, 0));
    }
    (1..=12).for_each(|number| assert_configured(&fleet, number));
}

#[test]
fn a_silent_a_dripping_and_a_busy_one_hold_up_no_other() {
    let lab = lab!();
    let fleet = Fleet::start(&lab);
    fleet.at(1).fault = Some(Fault::Silent);
    fleet.at(2).fault = Some(Fault::Drips);
    fleet.at(3).fault = Some(Fault::Busy(2));
    // Only those that will miss it get a short deadline, so that a slow machine fails no other.
    for number in [1, 2] {
        lab.write(format!("host_vars/{}.yml", name(number)), "vc_timeout: 4\n");
    }
    let output = play(&lab, 12, "--json");
    assert_eq!(count(output.assert_code(2), "failed"), 2, "{output}");
    for (number, request) in [
        (1, format!("POST https://vc1.lab.test{SESSION}")),
        (2, "GET https://vc2.lab.test/api/appliance/".to_owned()),
    ] {
        let outcome = output.result(&name(number));
        outcome.assert_says(&request).assert_says("timed out");
    }
    let logins = fleet.at(1).requests.len();
    assert!(logins > 1, "`until` tries again");
    (3..=12).for_each(|number| assert_configured(&fleet, number));
    assert_eq!(fleet.open_sessions(), 0);
}

/// Where wexec differs on purpose, as Ansible's line and wexec's.
const INSTEAD: &[(&str, &str)] = &[
    ("ok: bounce ntpd", "changed: bounce ntpd"),
    ("ok: add dns", "changed: add dns"),
    ("ok: start sshd", "changed: start sshd"),
    ("ok: stop ntpd", "changed: stop ntpd"),
    ("changed: remove proxy again", "ok: remove proxy again"),
];

#[test]
fn the_modules_do_what_ansibles_did() {
    let lab = lab!();
    let fleet = Fleet::start(&lab);
    let mut seen = fleet.observe(&lab, || lab.wexec("play --json"), Transcript::of_wexec);
    let mut recorded = fs::read_to_string(vcenter::file("recorded.json")).unwrap();
    for (theirs, ours) in INSTEAD {
        let [theirs, ours] = [theirs, ours].map(|line| format!("{line:?}"));
        assert!(recorded.contains(&theirs), "{theirs} is no difference");
        recorded = recorded.replace(&theirs, &ours);
    }
    let recorded: Value = serde_json::from_str(&recorded).unwrap();
    // It only counts the statuses.
    seen["recap"] = recorded["recap"].clone();
    let differing = differences("vcenter", &recorded, &seen);
    assert!(differing.is_empty(), "{}", differing.join("\n"));
    assert_eq!(fleet.open_sessions(), 0);
}

#[test]
fn each_failure_is_one_plain_line_and_ends_the_session() {
    let lab = lab!();
    let fleet = Fleet::start(&lab);
    let fails = |fault, own: Value, says: &str| {
        fleet.at(2).fault = fault;
        let outcome = call(&lab, "system_time_timezone", own);
        outcome.assert_status("failed").assert_says(says);
        if fault != Some(Fault::Redirects) {
            outcome.assert_says("https://vc2.lab.test");
        }
        assert!(!outcome.msg().contains(['\n', '<', '{']), "{outcome:?}");
        assert_eq!(fleet.open_sessions(), 0, "{says}");
    };
    let zone = json!({"name": "Asia/Tokyo"});
    for (fault, says) in [
        (Fault::Page, "answered 502, not in JSON: Bad Gateway"),
        (Fault::BadCertificate, "no trusted authority signed it"),
        (Fault::SessionExpires, "401: The session ******** has"),
        (Fault::Busy(9), "503: The service is starting."),
        (Fault::Redirects, "denied: reaching https://vc1.lab.test"),
    ] {
        fails(Some(fault), zone.clone(), says);
    }
    let unknown = "400: The time zone \"Moon/Base\" is not known.";
    fails(None, json!({"name": "Moon/Base"}), unknown);
    let wrong = json!({"name": "Asia/Tokyo", "vcenter_password": "wrong-word"});
    fails(None, wrong, "401: Authentication required.");
    assert!(fleet.at(1).requests.is_empty());

    fleet.at(2).fault = Some(Fault::BadCertificate);
    let unchecked = json!({"vcenter_validate_certs": false});
    call(&lab, "timesync_info", unchecked).assert_status("ok");
}

#[test]
fn bad_parameters_are_refused_by_name_before_any_request() {
    let lab = lab!();
    let fleet = Fleet::start(&lab);
    let (dns, proxy) = ("networking_dns_servers", "networking_proxy");
    for (module, own, says) in [
        ("ntp_info", json!({"vcenter_password": ""}), "is empty"),
        ("ntp_info", json!({"vcenter_hostname": ""}), "is empty"),
        (
            "ntp_info",
            json!({"vcenter_hostname": "https://vc2.lab.test"}),
            "not a URL",
        ),
        ("ntp_info", json!({"session_timeout": -1}), "above 0"),
        (
            "ntp_info",
            json!({"vcenter_rest_log_file": "f"}),
            "`effects`",
        ),
        (dns, json!({}), "needs `mode` or `servers`"),
        (
            dns,
            json!({"mode": "dhcp", "server": "a"}),
            "`server` has no effect",
        ),
        (
            proxy,
            json!({"protocol": "ftp", "state": "absent", "host": "a"}),
            "`host` has no",
        ),
    ] {
        let output = run(&lab, module, &own, "");
        assert_ne!(output.assert_says(says).code(), Some(0));
    }
    assert!(fleet.at(2).requests.is_empty());

    let climbing = json!({"service": "../ntp?a", "state": "stop"});
    call(&lab, "services", climbing).assert_says("/services/..%2Fntp%3Fa answered 404");
}

#[test]
fn the_dns_failure_of_7_0_2_counts_only_if_nothing_changed() {
    let lab = lab!();
    let fleet = Fleet::start(&lab);
    let servers = json!({"mode": "is_static", "servers": ["192.0.2.53"]});
    for (applied, status) in [(false, "failed"), (true, "changed")] {
        fleet.at(2).fault = Some(Fault::DnsFails { applied });
        call(&lab, "networking_dns_servers", servers.clone()).assert_status(status);
    }
    assert_eq!(fleet.at(2).settings["dns"], servers);
}

#[test]
fn dns_is_written_with_both_its_keys_whichever_is_given() {
    let lab = lab!();
    let fleet = Fleet::start(&lab);
    for (given, mode, server) in [
        (json!({"mode": "is_static"}), "is_static", "192.0.2.1"),
        (json!({"mode": "dhcp"}), "dhcp", "192.0.2.1"),
        (json!({"servers": ["192.0.2.7"]}), "is_static", "192.0.2.7"),
    ] {
        for status in ["changed", "ok"] {
            call(&lab, "networking_dns_servers", given.clone()).assert_status(status);
        }
        let wanted = json!({"mode": mode, "servers": [server]});
        assert_eq!(fleet.at(2).settings["dns"], wanted);
    }
}

#[test]
fn a_proxy_loses_the_login_that_its_task_no_longer_gives() {
    let lab = lab!();
    let fleet = Fleet::start(&lab);
    let plain = json!({"enabled": true, "server": "http://p.test", "port": 1});
    let mut task = plain.clone();
    task["username"] = "squid-user".into();
    fleet.at(2).settings["proxy"]["ftp"] = task.clone();
    (task["protocol"], task["username"]) = ("ftp".into(), Value::Null);
    for status in ["changed", "ok"] {
        call(&lab, "networking_proxy", task.clone()).assert_status(status);
    }
    assert_eq!(fleet.at(2).settings["proxy"]["ftp"], plain);
}

#[test]
fn a_proxys_password_is_written_and_no_secret_shows() {
    let lab = lab!();
    let fleet = Fleet::start(&lab);
    let mut shown = vec![play(&lab, 1, "-vvvv --diff"), play(&lab, 2, "--json -vvvv")];
    let login = |password: &str| {
        json!({"protocol": "ftp", "enabled": true, "server": "http://p.test", "port": 1,
            "username": "squid-user", "password": password})
    };
    for (fault, password, flags, status) in [
        (None, "proxy-word-1", "-vvvv", "changed"),
        (None, "proxy-word-2", "--json", "ok"),
        (Some(Fault::ShowsPasswords), "proxy-word-2", "--json", "ok"),
        (
            Some(Fault::ShowsPasswords),
            "proxy-word-3",
            "-vvvv",
            "changed",
        ),
    ] {
        fleet.at(2).fault = fault;
        let before = fleet.at(2).writes().len();
        let flags = format!("--diff {flags}");
        let output = run(&lab, "networking_proxy", &login(password), &flags);
        assert_eq!(fleet.at(2).settings["proxy"]["ftp"]["password"], password);
        let writes = fleet.at(2).writes().len() - before;
        let is_written = status == "changed" || fault.is_none();
        assert_eq!(writes, usize::from(is_written), "{output}");
        if flags.ends_with("--json") {
            output.result("localhost").assert_status(status);
        }
        shown.push(output);
    }
    let config = json!({"enabled": true, "server": "s", "port": 1, "password": "proxy-word-4"});
    let trial = json!({"protocol": "ftp", "state": "test", "host": "h", "config": config});
    for flags in ["-vvvv --check", "--json --check"] {
        shown.push(run(&lab, "networking_proxy_info", &json!({}), flags));
        shown.push(run(&lab, "networking_proxy", &trial, flags));
    }
    shown[shown.len() - 1].assert_says("SERVER_REACHABLE");
    for output in &shown {
        output.assert_code(0);
    }
    fleet.at(1).fault = Some(Fault::SessionExpires);
    let expired = json!({"vcenter_hostname": name(1)});
    shown.push(run(&lab, "ntp_info", &expired, "-vvvv"));
    for output in shown {
        let text = format!("{}{}", output.stdout, output.stderr);
        for secret in [
            PASSWORD,
            vcenter::BASIC,
            vcenter::SESSION_PREFIX,
            "proxy-word",
        ] {
            assert!(!text.contains(secret), "{secret} shows: {output}");
        }
    }
}

#[test]
fn an_agent_sees_its_trust_store_change() {
    let lab = lab!();
    let _fleet = Fleet::start(&lab);
    let login = format!("vcenter_hostname=vc1.lab.test vcenter_username={USER}");
    let read = json!({
        "appliance_ntp_info": format!("{login} vcenter_password={PASSWORD}"), "ignore_errors": true,
    });
    let trust = |name| json!({"command": format!("cp {name}.pem {}", vcenter::TRUST_STORE)});
    let tasks = json!([read, trust("vcenter-own"), read, trust("vcenter-ca"), read]);
    let site = json!([{"hosts": "localhost", "gather_facts": false, "tasks": tasks}]);
    lab.write("site.yml", site.to_string());
    let results = lab.wexec("play site.yml --json").run().results();
    let statuses: Vec<_> = results.iter().step_by(2).map(|it| &it.status).collect();
    assert_eq!(statuses, ["ok", "failed", "ok"]);
}
