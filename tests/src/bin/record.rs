//! `record write|check VENV [MODULE...]`: runs the cases under Ansible. See `cargo xtask record`.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};
use serde_json::{Value, json};
use wexec_tests::cases::{Table, differences};
use wexec_tests::playbooks::{Case, Transcript};
use wexec_tests::{Lab, Setup, inventories};

/// Names the inventory queries, where a module can be named.
const INVENTORIES: &str = "inventories";
/// Names every folder of `tests/playbooks`.
const PLAYBOOKS: &str = "playbooks";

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
        [Table::modules(), vec![INVENTORIES.into(), PLAYBOOKS.into()]].concat()
    } else {
        modules.to_vec()
    } {
        let mut cases = Case::all("");
        cases.retain(|case| name == PLAYBOOKS || name == case.name);
        if name == INVENTORIES {
            keep(
                &name,
                ask_inventories(&lab, venv),
                inventories::record_path(),
            )?;
        } else if cases.is_empty() {
            let table = Table::read(&name);
            println!("{name}: {} cases", table.cases.len());
            let seen = table.observe(&lab, |check| play(&lab, venv, &table, check));
            keep(&name, seen, table.record_path())?;
        }
        for case in cases {
            println!("{}", case.name);
            let ansible = || {
                lab.program(venv.join("bin/ansible-playbook"))
                    .env("ANSIBLE_PIPELINING", "1")
                    .env("ANSIBLE_PYTHON_INTERPRETER", venv.join("bin/python"))
            };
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

fn ask_inventories(lab: &Lab, venv: &Path) -> Value {
    let ask = |query: inventories::Query| {
        let ansible = match query.is_match {
            true => lab.program(venv.join("bin/ansible")).arg("--list-hosts"),
            false => lab.program(venv.join("bin/ansible-inventory")),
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

/// Runs all of a table's cases as the tasks of one play.
fn play(lab: &Lab, venv: &Path, table: &Table, check: bool) -> Vec<(String, Value)> {
    let names: Vec<_> = (0..table.cases.len())
        .map(|index| format!("result{index}"))
        .collect();
    let mut tasks = Vec::new();
    for (case, name) in table.cases.iter().zip(&names) {
        let args = serde_json::from_str(&case.args).unwrap_or_else(|_| json!(case.args));
        tasks.push(json!({
            &table.module: args, "register": name, "ignore_errors": true, "check_mode": check,
        }));
    }
    let content = format!("{{{{ [{}] | to_json }}}}", names.join(", "));
    tasks.push(json!({"copy": {"content": content, "dest": "/tmp/results.json"}}));
    let playbook = json!([{"hosts": "localhost", "gather_facts": false, "tasks": tasks}]);
    lab.write("play.json", playbook.to_string());
    let ansible = lab
        .program(venv.join("bin/ansible-playbook"))
        .arg("play.json");
    ansible
        .env("ANSIBLE_PIPELINING", "1")
        .timeout(Duration::from_secs(1800))
        .run()
        .assert_code(0);

    let results: Vec<Value> = serde_json::from_str(&lab.read("/tmp/results.json")).expect("JSON");
    let with_status = |result: Value| {
        let status = ["failed", "skipped", "changed"]
            .into_iter()
            .find(|key| result[key] == true);
        (status.unwrap_or("ok").to_owned(), result)
    };
    results.into_iter().map(with_status).collect()
}
