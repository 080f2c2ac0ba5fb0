//! Recording how Ansible renders the templates of host/template/tests/templates.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::run::{Run, root, target};

const FOLDER: &str = "host/template/tests/templates";
/// The libraries that the filters in collections.jsonl need.
const LIBRARIES: [&str; 4] = [
    "bcrypt==4.0.*",
    "jmespath==1.*",
    "netaddr==1.*",
    "passlib==1.7.*",
];

pub fn record(venv: &Path, check: bool) -> Result<()> {
    let folder = root().join(FOLDER);
    let cases = fs::read_to_string(folder.join("cases.txt"))?;
    let cases: Vec<_> = (cases.lines())
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .collect();
    let ansible = || Command::new(venv.join("bin/ansible-playbook"));
    record_file(ansible(), &cases, &folder.join("recorded.jsonl"), check)?;

    // This record is its own list of cases.
    let path = folder.join("collections.jsonl");
    let lines = fs::read_to_string(&path)?;
    let lines = lines.lines().map(serde_json::from_str);
    let lines = lines.collect::<Result<Vec<Value>, _>>()?;
    let cases = Vec::from_iter(lines.iter().filter_map(|line| line[0].as_str()));
    let mut with_libraries = ansible();
    with_libraries.env("PYTHONPATH", install_libraries(venv)?);
    record_file(with_libraries, &cases, &path, check)
}

/// Installs them apart from the venv, since Ansible's own filters behave differently with them.
fn install_libraries(venv: &Path) -> Result<PathBuf> {
    let folder = target().join("filter-libraries");
    if !folder.exists() {
        let mut pip = Command::new(venv.join("bin/pip"));
        pip.args(["install", "--quiet", "--target"]).arg(&folder);
        pip.args(LIBRARIES).run()?;
    }
    Ok(folder)
}

fn record_file(mut ansible: Command, cases: &[&str], path: &Path, check: bool) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let [variables, results] = ["cases.json", "results.json"].map(|name| scratch.path().join(name));
    let templates: Vec<_> = cases.iter().map(|case| case.replace('⏎', "\n")).collect();
    fs::write(
        &variables,
        json!({"cases": templates, "results": results}).to_string(),
    )?;
    ansible
        .arg(path.with_file_name("record.yml"))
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
    if check {
        ensure!(
            fs::read_to_string(path)? == record,
            "Ansible no longer does what {} says",
            path.display()
        );
    }
    Ok(fs::write(path, record)?)
}
