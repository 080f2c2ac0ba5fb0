//! The built-in modules do what Ansible was recorded doing, in the cases of `tests/cases`.

use std::collections::BTreeSet;
use std::fs;

use serde_json::{Map, Value, json};
use wexec_manifest::Manifest;
use wexec_manifest::archive::Archive;
use wexec_tests::cases::{Case, Table, differences};
use wexec_tests::{Lab, Setup, built, cannot_run};

macro_rules! compare {
    ($($module:ident)*) => {
        const COMPARED: &[&str] = &[$(stringify!($module)),*];
        $(
            #[test]
            fn $module() {
                does_as_ansible_did(stringify!($module));
            }
        )*
    };
}

compare! {
    dnf
    git
    pip
    rpm_key
    yum_repository
    apt
    apt_key
    apt_repository
    deb822_repository
    debconf
    package_facts
    assemble
    command
    copy
    fetch
    file
    find
    hostname
    lineinfile
    ping
    script
    service
    service_facts
    setup
    shell
    slurp
    stat
    systemd_service
    timezone
    tempfile
    unarchive
    get_url
    uri
    wait_for
    getent
    group
    user
    authorized_key
    blockinfile
    cron
    ini_file
    pam_limits
    replace
    alternatives
    locale_gen
    modprobe
    mount
    sysctl
    template
    package
    wait_for_connection
}

/// The modules that no table can compare, and why. Each has tests of its own.
const TESTED_ELSEWHERE: &[(&str, &str)] = &[
    ("ansible_module", "Ansible has no such module"),
    ("appliance_networking_dns_servers", "it needs a vCenter"),
    (
        "appliance_networking_dns_servers_info",
        "it needs a vCenter",
    ),
    ("appliance_networking_noproxy", "it needs a vCenter"),
    ("appliance_networking_noproxy_info", "it needs a vCenter"),
    ("appliance_networking_proxy", "it needs a vCenter"),
    ("appliance_networking_proxy_info", "it needs a vCenter"),
    ("appliance_ntp", "it needs a vCenter"),
    ("appliance_ntp_info", "it needs a vCenter"),
    ("appliance_services", "it needs a vCenter"),
    ("appliance_system_time_timezone", "it needs a vCenter"),
    ("appliance_system_time_timezone_info", "it needs a vCenter"),
    ("appliance_timesync", "it needs a vCenter"),
    ("appliance_timesync_info", "it needs a vCenter"),
    ("import_cluster", "it needs a hub and a cluster"),
    ("import_eks", "it needs a hub and a cluster"),
    ("k8s", "it needs an API server"),
    ("k8s_info", "it needs an API server"),
    ("ocm_managedcluster", "it needs a hub"),
    ("cluster_management_addon", "it needs a hub"),
    ("cluster_proxy", "it needs a hub"),
    ("managed_serviceaccount", "it needs a hub"),
    ("managed_serviceaccount_rbac", "it needs a hub"),
    ("managedcluster_addon", "it needs a hub"),
    ("managedcluster_info", "it needs a hub"),
];

fn run(lab: &Lab, module: &str, case: &Case, check: bool) -> (String, Value) {
    let wexec = lab
        .wexec("run localhost --json")
        .args(["-m", module, "-a", &case.args]);
    let output = wexec.args(check.then_some("--check")).run();
    match output.results().pop() {
        Some(outcome) => (outcome.status, outcome.result),
        None => (format!("no result: {}", output.stderr), Value::Null),
    }
}

fn does_as_ansible_did(module: &str) {
    let table = Table::read(module);
    let mut seen = json!({});
    for batch in table.batches() {
        let lab = match table.lab(Setup::default()) {
            Ok(lab) => lab,
            Err(why) => return cannot_run(&why),
        };
        table.observe(&lab, batch, &mut seen, |phase| {
            let run = |case| run(&lab, module, case, phase == "check");
            batch.iter().map(run).collect()
        });
    }
    let expected = expected(&table);
    // In check mode Ansible often leaves out keys that a real run has. wexec may give them.
    for Case { name, .. } in &table.cases {
        let ours = seen[name]["check"]["result"].as_object_mut().unwrap();
        ours.retain(|key, _| expected[name]["check"]["result"].get(key).is_some());
    }
    let differing = differences(module, &expected, &seen);
    assert!(
        differing.is_empty(),
        "wexec differs from Ansible (after editing a case, run `cargo xtask record {module}`):\n{}",
        differing.join("\n")
    );
}

fn expected(table: &Table) -> Value {
    let record = fs::read(table.record_path()).expect("`cargo xtask record` has been run");
    let mut record: Value = serde_json::from_slice(&record).unwrap();
    for case in &table.cases {
        for (pointer, ours) in &case.instead {
            let keys = pointer.split('/').skip(1).map(|key| key.replace("~1", "/"));
            let theirs = keys.fold(&mut record[&case.name], |value, key| &mut value[key]);
            assert_ne!(theirs, ours, "{}: {pointer} is no difference", case.name);
            *theirs = ours.clone();
        }
    }
    record
}

#[test]
fn every_parameter_of_every_module_is_in_a_case() {
    let bytes = fs::read(built::builtins()).expect("`cargo xtask guests` has been run");
    let mut missing = Vec::new();
    for entry in Archive::decode(&bytes).unwrap().entries {
        if TESTED_ELSEWHERE.iter().any(|(name, _)| *name == entry.name) {
            continue;
        }
        assert!(
            COMPARED.contains(&entry.name),
            "{} is not compared with Ansible",
            entry.name
        );
        let manifest = Manifest::parse(entry.manifest.as_bytes()).unwrap();
        let cases = Table::read(entry.name).cases;
        let given: BTreeSet<_> = cases.iter().flat_map(parameters).collect();
        for field in &manifest.args.fields {
            // The engine gives this one, and Ansible takes it only as a variable.
            let is_variable = field.name == "ansible_python_interpreter";
            if !is_variable && !field.names().any(|name| given.contains(name)) {
                missing.push(format!("{}: {}", entry.name, field.name));
            }
        }
    }
    assert!(missing.is_empty(), "in no case: {missing:#?}");
}

fn parameters(case: &Case) -> Vec<String> {
    if let Ok(object) = serde_json::from_str::<Map<String, Value>>(&case.args) {
        return object.into_iter().map(|(name, _)| name).collect();
    }
    let pairs = case.args.split(' ').filter_map(|word| word.split_once('='));
    pairs.map(|(name, _)| name.to_owned()).collect()
}
