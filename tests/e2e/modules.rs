//! The built-in modules do what Ansible was recorded doing, in the cases of `tests/cases`.

use std::collections::BTreeSet;
use std::fs;

use serde_json::{Map, Value, json};
use wexec_builtins::Entry;
use wexec_manifest::Manifest;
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

// The build script invokes `compare!` with the name of each file in `tests/cases`.
include!(concat!(env!("OUT_DIR"), "/compare.rs"));

/// Returns whether no table can compare the module, which then has tests of its own. An API module
/// needs a server, and Ansible has no `ansible_module`.
fn is_tested_elsewhere(entry: &Entry) -> bool {
    entry.is_api_module || entry.name == "ansible_module"
}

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
    let mut missing = Vec::new();
    for module in wexec_builtins::read_folder(&built::builtins()).unwrap() {
        let entry = &module.entry;
        if is_tested_elsewhere(entry) {
            continue;
        }
        assert!(
            COMPARED.contains(&entry.name),
            "{} is not compared with Ansible",
            entry.name
        );
        let manifest = Manifest::parse(module.manifest).unwrap();
        let cases = Table::read(entry.name).cases;
        let given: BTreeSet<_> = cases.iter().flat_map(parameters).collect();
        for field in &manifest.args.fields {
            // The engine gives these, and Ansible has no such parameters.
            let is_ours = ["ansible_python_interpreter", "url_path"].contains(&&*field.name);
            if !is_ours && !field.names().any(|name| given.contains(name)) {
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
