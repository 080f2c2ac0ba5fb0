//! A warm call of the Python template, beside Mitogen writing the same files with `copy`.

use anyhow::{Result, anyhow, ensure};
use serde_json::{Value, json};
use wexec_tests::Setup;
use wexec_tests::python::Project;

use crate::measure::{Finding, median, venv};
use crate::modules::{mitogen, wexec};

const TASKS: usize = 20;

pub fn against_mitogen() -> Result<Finding> {
    let (project, venv) = (Project::new("motd"), venv()?);
    let module = project.build().map_err(|said| anyhow!(said))?;
    let lab = Setup::default().venv(&venv)?.start();
    let lab = lab.map_err(|why| anyhow!("cannot start a lab: {why}"))?;
    lab.sh("cat ~/.ssh/id_ed25519.pub >> ~/.ssh/authorized_keys; mkdir library");
    lab.write("library/motd.wasm", std::fs::read(module)?);
    // The first task pays for the login and for compiling. The others find nothing to do, which is
    // where Ansible's `copy` is fastest.
    let tasks = |task: Value| vec![task; TASKS + 1];
    let ours = wexec(&lab, &tasks(json!({"motd": {"path": "/srv/ours"}})))?;
    let copy = json!({"copy": {"dest": "/srv/theirs", "content": "Hello\n"}});
    let theirs = mitogen(&lab, &tasks(copy), &venv, &venv.join("bin/python"))?;
    ensure!(
        lab.read("/srv/ours") == lab.read("/srv/theirs"),
        "the two wrote different files"
    );
    let [ours, theirs] = [ours, theirs]
        .map(|tasks| median(&mut Vec::from_iter(tasks[1..].iter().map(|task| task.time))));
    Ok(Finding::ratio(
        ("Python module", ours),
        ("Mitogen", theirs),
        0.5,
    ))
}
