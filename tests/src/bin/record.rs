//! `record write|check VENV [MODULE...]`: runs the cases under Ansible. See `cargo xtask record`.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};
use serde_json::{Value, json};
use wexec_builtins::Entry;
use wexec_manifest::{Manifest, Object, Type};
use wexec_tests::cases::{self, PHASES, Table, differences};
use wexec_tests::playbooks::{Case, Transcript};
use wexec_tests::vcenter::{self, Fleet};
use wexec_tests::{Lab, Running, Setup, built, inventories, mixed};

/// Names the inventory queries, where a module can be named.
const INVENTORIES: &str = "inventories";
/// Names every folder of `tests/playbooks`.
const PLAYBOOKS: &str = "playbooks";
/// Names the comparison of the manifests with Ansible's documentation. It has no record.
const PARAMETERS: &str = "parameters";
/// Names the playbook that runs against the vCenter stand-ins.
const VCENTER: &str = "vcenter";
/// Names the playbook that mixes built-in modules with Ansible's own.
const MIXED: &str = "mixed";
/// Parameters that the engine takes out before it calls the module.
const FOR_THE_ENGINE: [(&str, &str); 4] = [
    ("assemble", "decrypt"),
    ("script", "decrypt"),
    ("unarchive", "copy"),
    ("unarchive", "decrypt"),
];

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [mode, venv, modules @ ..] = &arguments[..] else {
        bail!("usage: record write|check VENV [MODULE...]");
    };
    let venv = Path::new(venv);
    let lab = Setup::default()
        .venv(venv)?
        .start()
        .map_err(|why| anyhow!("cannot start a lab: {why}"))?;
    let version = lab.program(venv.join("bin/ansible")).arg("--version").run();
    ensure!(
        version.stdout.contains("[core 2.19."),
        "this is not ansible-core 2.19: {version}"
    );

    let ansible = || {
        lab.program(venv.join("bin/ansible-playbook"))
            .env("ANSIBLE_PIPELINING", "1")
            .env("ANSIBLE_PYTHON_INTERPRETER", venv.join("bin/python"))
    };
    let mut stale = Vec::new();
    let mut keep = |name: &str, seen: Value, path: PathBuf| -> Result<()> {
        if mode == "write" {
            fs::write(path, format!("{seen:#}\n"))?;
        } else {
            let recorded = serde_json::from_slice(&fs::read(path)?)?;
            stale.extend(differences(name, &recorded, &seen));
        }
        Ok(())
    };
    for name in if modules.is_empty() {
        [
            Table::modules(),
            [INVENTORIES, PLAYBOOKS, VCENTER, MIXED, PARAMETERS]
                .map(String::from)
                .into(),
        ]
        .concat()
    } else {
        modules.to_vec()
    } {
        let mut cases = Case::all("");
        cases.retain(|case| name == PLAYBOOKS || name == case.name);
        if name == PARAMETERS {
            check_parameters(&lab, venv)?;
        } else if name == INVENTORIES {
            keep(
                &name,
                ask_inventories(&lab, venv),
                inventories::record_path(),
            )?;
        } else if name == VCENTER {
            let trusting = || ansible().env("SSL_CERT_FILE", vcenter::TRUST_STORE);
            let seen = Fleet::start(&lab).observe(&lab, trusting, Transcript::of_ansible);
            keep(&name, seen, vcenter::file("recorded.json"))?;
        } else if name == MIXED {
            let case = mixed::prepare(&lab).map_err(|why| anyhow!(why))?;
            let seen = case.observe(&lab, ansible, Transcript::of_ansible);
            keep(&name, seen, case.record_path())?;
        } else if cases.is_empty() {
            let table = Table::read(&name);
            println!("{name}: {} cases", table.cases.len());
            keep(&name, observe(&table, venv)?, table.record_path())?;
        }
        for case in cases {
            println!("{}", case.name);
            let seen = case.observe(&lab, ansible, Transcript::of_ansible);
            keep(&case.name, seen, case.record_path())?;
        }
    }
    ensure!(
        stale.is_empty(),
        "run `cargo xtask record`; Ansible differs:\n{}",
        stale.join("\n")
    );
    Ok(())
}

/// Each parameter and alias that Ansible documents must be accepted, or refused with a reason.
fn check_parameters(lab: &Lab, venv: &Path) -> Result<()> {
    let modules = wexec_builtins::read_folder(&built::builtins())?;
    let original = |entry: &Entry| match entry.collections.first() {
        Some(collection) => format!("{collection}.{}", entry.name),
        None => entry.name.to_owned(),
    };
    // Ansible does not bundle the modules for Open Cluster Management.
    let is_bundled = |entry: &Entry| {
        !entry.collections.contains(&"stolostron.core") && entry.name != "ansible_module"
    };
    let bundled = modules.iter().filter(|module| is_bundled(&module.entry));
    let originals = Vec::from_iter(bundled.map(|module| (original(&module.entry), module)));
    let names = originals.iter().map(|(name, _)| name);
    let ansible = lab.program(venv.join("bin/ansible-doc")).arg("--json");
    let output = ansible.args(names).run();
    let documented: Value = serde_json::from_str(&output.assert_code(0).stdout)?;
    let mut unknown = Vec::new();
    for (original, module) in &originals {
        let (entry, manifest) = (&module.entry, Manifest::parse(module.manifest));
        let manifest = manifest.map_err(|error| anyhow!("{}: {error}", entry.name))?;
        let mut lacking = match documented.get(original) {
            Some(module) => lacking(&manifest.args, &module["doc"]["options"]),
            None => vec!["Ansible has no such module".to_owned()],
        };
        lacking.retain(|name| !FOR_THE_ENGINE.contains(&(entry.name, name.as_str())));
        if !lacking.is_empty() {
            unknown.push(format!("{}: {}", entry.name, lacking.join(", ")));
        }
    }
    ensure!(
        unknown.is_empty(),
        "neither accepted nor refused by name:\n{}",
        unknown.join("\n")
    );
    println!("{PARAMETERS}: {} modules", originals.len());
    Ok(())
}

fn lacking(ours: &Object, options: &Value) -> Vec<String> {
    let is_refused = |name: &str| ours.refused.iter().any(|refused| refused.name == name);
    let mut names = Vec::new();
    for (name, option) in options.as_object().into_iter().flatten() {
        let aliases = option["aliases"].as_array().into_iter().flatten();
        for name in aliases.filter_map(Value::as_str).chain([name.as_str()]) {
            // Ansible documents the bare command line as if it were a parameter.
            if ours.answering_to(name).is_none() && !is_refused(name) && name != "free_form" {
                names.push(name.to_owned());
            }
        }
        if let Some(Type::Object(inner)) = ours.answering_to(name).map(|f| f.kind.element()) {
            let below = lacking(inner, &option["suboptions"]);
            names.extend(below.iter().map(|inner| format!("{name}.{inner}")));
        }
    }
    names
}

fn ask_inventories(lab: &Lab, venv: &Path) -> Value {
    let ask = |query: inventories::Query| {
        let ansible = if query.is_match {
            lab.program(venv.join("bin/ansible")).arg("--list-hosts")
        } else {
            lab.program(venv.join("bin/ansible-inventory"))
        };
        let output = ansible
            .args(&query.arguments)
            .current_dir(&query.folder)
            .run();
        let answer = query.answer(&output.assert_code(0).stdout);
        (query.line, answer)
    };
    inventories::queries().into_iter().map(ask).collect()
}

fn observe(table: &Table, venv: &Path) -> Result<Value> {
    let mut seen = json!({});
    for batch in table.batches() {
        let lab = table.lab(Setup::default().venv(venv)?);
        let lab = lab.map_err(|why| anyhow!("cannot start a lab: {why}"))?;
        let mut ansible = None;
        table.observe(&lab, batch, &mut seen, |phase| {
            lab.write(gate(phase), "");
            let ansible = ansible.get_or_insert_with(|| start_play(&lab, venv, table, batch));
            outcomes(ansible, phase)
        });
    }
    Ok(seen)
}

/// A phase begins when this file exists.
fn gate(phase: &str) -> String {
    format!("/run/lab/{phase}")
}

/// Starts one play for all phases, since Ansible takes longer to start than to run a case.
fn start_play(lab: &Lab, venv: &Path, table: &Table, batch: &[cases::Case]) -> Running {
    let names: Vec<_> = (0..batch.len())
        .map(|index| format!("result{index}"))
        .collect();
    let mut tasks = Vec::new();
    for phase in PHASES {
        let wait = format!("until [ -e {} ]; do sleep 0.05; done", gate(phase));
        tasks.push(json!({"debug": {"msg": format!("{{{{ lookup('pipe', '{wait}') }}}}")}}));
        for (case, name) in batch.iter().zip(&names) {
            tasks.push(json!({
                &table.module: case.task_args(),
                "register": name, "ignore_errors": true, "check_mode": phase == "check",
            }));
        }
        let results = format!("{{{{ [{}] | to_json }}}}", names.join(", "));
        tasks.push(json!({"debug": {"msg": format!("<{phase}>{results}</{phase}>")}}));
    }
    let vars = json!({"ansible_python_interpreter": table.interpreter(venv)});
    let play = json!({"hosts": "localhost", "gather_facts": false, "vars": vars, "tasks": tasks});
    lab.write("play.json", json!([play]).to_string());
    lab.program(venv.join("bin/ansible-playbook"))
        .arg("play.json")
        .env("ANSIBLE_PIPELINING", "1")
        .env("PYTHONUNBUFFERED", "1")
        .timeout(Duration::from_secs(1800))
        .spawn()
}

/// Waits for the end of a phase, and returns each case's status and result.
fn outcomes(ansible: &mut Running, phase: &str) -> Vec<(String, Value)> {
    let (start, end) = (format!("\"<{phase}>"), format!("</{phase}>\""));
    ansible.wait_for(&end);
    let output = ansible.so_far();
    let printed = output.stdout.split_once(&start);
    let printed = printed.and_then(|(_, rest)| rest.split_once(&end));
    let (escaped, _) = printed.unwrap_or_else(|| panic!("no results: {output}"));
    let text: String = serde_json::from_str(&format!("\"{escaped}\"")).expect("a JSON string");
    let results: Vec<Value> = serde_json::from_str(&text).expect("a JSON list");
    let with_status = |result: Value| {
        let status = ["failed", "skipped", "changed"]
            .into_iter()
            .find(|key| result[key] == true);
        (status.unwrap_or("ok").to_owned(), result)
    };
    results.into_iter().map(with_status).collect()
}
