//! Recording how Ansible renders the templates of host/template/tests/templates.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::run::{Run, root};

pub fn record(venv: &Path, check: bool) -> Result<()> {
    let folder = root().join("host/template/tests/templates");
    let cases = fs::read_to_string(folder.join("cases.txt"))?;
    let cases: Vec<_> = (cases.lines())
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .collect();
    let scratch = tempfile::tempdir()?;
    let [variables, results] = ["cases.json", "results.json"].map(|name| scratch.path().join(name));
    let templates: Vec<_> = cases.iter().map(|case| case.replace('⏎', "\n")).collect();
    fs::write(
        &variables,
        json!({"cases": templates, "results": results}).to_string(),
    )?;
    Command::new(venv.join("bin/ansible-playbook"))
        .arg(folder.join("record.yml"))
        .arg(format!("--extra-vars=@{}", variables.display()))
        .env("ANSIBLE_DEPRECATION_WARNINGS", "false")
        .text()?;
    let results: Vec<Value> = serde_json::from_slice(&fs::read(results)?)?;
    ensure!(
        results.len() == cases.len(),
        "Ansible did not render every template"
    );
    // A template that fails is recorded without a value.
    let line = |(case, result): (&&str, &Value)| match result.get("value") {
        Some(value) => format!("{}\n", json!([case, value])),
        None => format!("{}\n", json!([case])),
    };
    let record: String = cases.iter().zip(&results).map(line).collect();
    let path = folder.join("recorded.jsonl");
    if check {
        ensure!(
            fs::read_to_string(&path)? == record,
            "Ansible no longer does what {} says",
            path.display()
        );
    }
    Ok(fs::write(path, record)?)
}
