//! `record write|check VENV [MODULE...]`: runs the cases under Ansible. See `cargo xtask record`.

use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::{Value, json};
use wexec_tests::cases::{Table, differences};
use wexec_tests::{Lab, Setup};

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [mode, venv, modules @ ..] = &arguments[..] else {
        bail!("usage: record write|check VENV [MODULE...]");
    };
    let venv = Path::new(venv);
    let python = venv
        .join("bin/python")
        .canonicalize()
        .context("the venv has no Python")?;
    let prefix = python
        .ancestors()
        .nth(2)
        .context("Python is not in PREFIX/bin")?;
    let mut setup = Setup::default().python().keep(venv);
    // The lab has its own writable view of /usr.
    if prefix != Path::new("/usr") {
        setup = setup.keep(prefix);
    }
    let lab = setup
        .start()
        .map_err(|why| anyhow!("cannot start a lab: {why}"))?;
    let version = lab.program(venv.join("bin/ansible")).arg("--version").run();
    ensure!(
        version.stdout.contains("[core 2.19."),
        "this is not ansible-core 2.19: {version}"
    );

    let mut stale = Vec::new();
    for module in if modules.is_empty() {
        Table::modules()
    } else {
        modules.to_vec()
    } {
        let table = Table::read(&module);
        println!("{module}: {} cases", table.cases.len());
        let seen = table.observe(&lab, |check| play(&lab, venv, &table, check));
        if mode == "write" {
            fs::write(table.record_path(), format!("{seen:#}\n"))?;
        } else {
            let recorded = serde_json::from_slice(&fs::read(table.record_path())?)?;
            stale.extend(differences(&module, &recorded, &seen));
        }
    }
    ensure!(
        stale.is_empty(),
        "run `cargo xtask record`; Ansible differs:\n{}",
        stale.join("\n")
    );
    Ok(())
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
