//! Each module's time for a task over SSH, beside Ansible with Mitogen, on the cases of its table.

use std::ffi::OsStr;
use std::path::Path;
use std::time::Duration;
use std::{fs, panic};

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::{Value, json};
use wexec_tests::cases::{Case, Table};
use wexec_tests::{Lab, Setup, built};

use crate::measure::{Finding, median, venv};

const MAX_CASES: usize = 3;
/// How many tasks find nothing to do, for each that changes something.
const REPEATS: usize = 2;
const ARGUMENTS: [&str; 5] = ["-i", "web1,", "-u", "root", "play.json"];

/// One task, as it went.
pub struct Timed {
    pub time: Duration,
    changed: bool,
    started_program: bool,
}

/// Prints the findings, and returns whether all hold.
pub fn against_mitogen(modules: &[String]) -> bool {
    let mut all_hold = true;
    for module in modules {
        // The lab panics where a test would fail. The other modules are still worth measuring.
        let findings = panic::catch_unwind(|| compare(&Table::read(module)));
        match findings.unwrap_or_else(|_| Err(anyhow!("its lab failed"))) {
            Ok(findings) => findings.iter().for_each(|finding| {
                println!("{module:<18} {finding}");
                all_hold &= finding.holds();
            }),
            Err(error) => {
                println!("{module:<18} NOT MEASURED: {error:#}");
                all_hold = false;
            }
        }
    }
    all_hold
}

fn compare(table: &Table) -> Result<Vec<Finding>> {
    let cases = choose(table)?;
    let task = |case: &Case, check: bool| json!({&table.module: case.task_args(), "check_mode": check, "ignore_errors": check});
    // The first task pays for the login and for sending the module, and does not count.
    let mut tasks = vec![task(cases[0], true)];
    for _ in 0..=REPEATS {
        tasks.extend(cases.iter().map(|case| task(case, false)));
    }
    let venv = venv()?;
    let fresh_lab = || -> Result<Lab> {
        let lab = table.lab(Setup::default().venv(&venv)?);
        let lab = lab.map_err(|why| anyhow!("cannot start a lab: {why}"))?;
        lab.sh("cat ~/.ssh/id_ed25519.pub >> ~/.ssh/authorized_keys");
        cases.iter().for_each(|case| case.set_up(&lab));
        Ok(lab)
    };
    let ours = wexec(&fresh_lab()?, &tasks)?;
    let theirs = mitogen(&fresh_lab()?, &tasks, &venv, &table.interpreter(&venv))?;
    let pairs: Vec<_> = ours.iter().zip(&theirs).skip(1).collect();
    ensure!(
        pairs.len() == tasks.len() - 1 && pairs.iter().all(|(a, b)| a.changed == b.changed),
        "the two did not make the same changes"
    );
    let finding = |(what, changed)| {
        let alike = || pairs.iter().filter(|(ours, _)| ours.changed == changed);
        alike().next()?;
        let (mut ours, mut theirs): (Vec<_>, Vec<_>) =
            alike().map(|(a, b)| (a.time, b.time)).unzip();
        let starts_programs = alike().any(|(ours, _)| ours.started_program);
        Some(Finding::ratio(
            (what, median(&mut ours)),
            ("Mitogen", median(&mut theirs)),
            if starts_programs { 1.0 } else { 0.1 },
        ))
    };
    let kinds = [("converged", false), ("changing", true)];
    Ok(kinds.into_iter().filter_map(finding).collect())
}

/// The first few cases that change something once; or else, that succeed the same way twice.
fn choose(table: &Table) -> Result<Vec<&Case>> {
    let record: Value = serde_json::from_slice(&fs::read(table.record_path())?)?;
    for wanted in [["changed", "ok"], ["ok", "ok"], ["changed", "changed"]] {
        let fits = |case: &&Case| {
            let statuses = ["first", "second"].map(|phase| &record[&case.name][phase]["status"]);
            let differs = |(pointer, _): &(String, Value)| {
                ["/first/status", "/second/status"].contains(&pointer.as_str())
            };
            // Mitogen cannot send this parameter to a target.
            let breaks_mitogen = table.module == "script" && case.args.contains("chdir");
            !breaks_mitogen && !case.instead.iter().any(differs) && statuses == wanted
        };
        for batch in table.batches() {
            let cases: Vec<_> = batch.iter().filter(fits).take(MAX_CASES).collect();
            if !cases.is_empty() {
                return Ok(cases);
            }
        }
    }
    Err(anyhow!("no case succeeds twice"))
}

fn write_play(lab: &Lab, tasks: &[Value]) {
    let play = json!([{"hosts": "all", "gather_facts": false, "tasks": tasks}]);
    lab.write("play.json", play.to_string());
}

/// A task's time is that between two readings of the clock, so it includes one of those.
pub fn wexec(lab: &Lab, tasks: &[Value]) -> Result<Vec<Timed>> {
    let clock = json!({"name": "clock", "debug": {"msg": "{{ now(fmt='%s.%f') }}"}});
    let mut all = vec![clock.clone()];
    for (index, task) in tasks.iter().enumerate() {
        let mut task = task.clone();
        task["name"] = index.to_string().into();
        all.extend([task, clock.clone()]);
    }
    write_play(lab, &all);
    let output = lab.wexec("play --json -v").args(ARGUMENTS).run();
    ensure!(output.code() == Some(0), "{output}");
    let lines = output.json();
    let readings = lines.iter().filter(|line| line["task"] == "clock");
    let readings = readings.filter_map(|line| line["result"]["msg"].as_str());
    let readings: Vec<f64> = readings.map(str::parse).collect::<Result<_, _>>()?;
    let timed = |(index, ends): (usize, &[f64])| {
        let name = index.to_string();
        let of_task = || lines.iter().filter(|line| line["task"] == name.as_str());
        let mut effects = of_task()
            .filter_map(|line| line["result"]["effects"].as_array())
            .flatten();
        Timed {
            time: Duration::from_secs_f64(ends[1] - ends[0]),
            changed: of_task().any(|line| line["status"] == "changed"),
            started_program: effects.any(|effect| effect.get("argv").is_some()),
        }
    };
    Ok(readings.windows(2).enumerate().map(timed).collect())
}

pub fn mitogen(lab: &Lab, tasks: &[Value], venv: &Path, python: &Path) -> Result<Vec<Timed>> {
    let strategies = built::root().join("target/mitogen/ansible_mitogen/plugins/strategy");
    let settings = [
        ("ANSIBLE_STRATEGY_PLUGINS", strategies.as_os_str()),
        ("ANSIBLE_STRATEGY", "mitogen_linear".as_ref()),
        ("ANSIBLE_PYTHON_INTERPRETER", python.as_os_str()),
    ];
    ansible(lab, tasks, venv, &settings)
}

/// A task's time is what Ansible reports, which leaves out the pause between two tasks.
pub fn ansible(
    lab: &Lab,
    tasks: &[Value],
    venv: &Path,
    settings: &[(&str, &OsStr)],
) -> Result<Vec<Timed>> {
    write_play(lab, tasks);
    let program = (lab.program(venv.join("bin/ansible-playbook")))
        .args(ARGUMENTS)
        .env("ANSIBLE_STDOUT_CALLBACK", "ansible.posix.json");
    let program =
        (settings.iter()).fold(program, |program, (name, value)| program.env(name, value));
    let output = program.run();
    ensure!(output.code() == Some(0), "{output}");
    let report: Value = serde_json::from_str(&output.stdout)?;
    let timed = |task: &Value| {
        let moment = |end: &str| -> Result<jiff::Timestamp> {
            let text = task["task"]["duration"][end].as_str();
            Ok(text.context("a task has no duration")?.parse()?)
        };
        Ok(Timed {
            time: moment("end")?.duration_since(moment("start")?).try_into()?,
            changed: task["hosts"]["web1"]["changed"] == true,
            started_program: false,
        })
    };
    let tasks = report["plays"][0]["tasks"].as_array();
    tasks.context("no task ran")?.iter().map(timed).collect()
}
