//! `bench [NAME...]`: measures wexec against its goals, in a lab. See `cargo xtask bench`.

mod ansible_module;
mod bulk;
mod connection;
mod engine;
mod facts;
mod features;
mod hosts;
mod interfaces;
mod inventory;
mod measure;
mod modules;
mod plugins;
mod python;
mod race;
mod rebuild;
mod scale;
mod startup;
mod throughput;
mod vcenters;

use std::env;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use wexec_tests::cases::Table;
use wexec_tests::{Setup, toolchain};

use measure::Finding;

type Benchmark = fn() -> Result<Finding>;

/// These run inside one lab.
const BENCHMARKS: &[(&str, Benchmark)] = &[
    ("ping", startup::ping),
    ("call", connection::call),
    ("round-trips", connection::round_trips),
    ("become", connection::round_trips_as_root),
    ("become-call", connection::call_as_root),
    ("in-flight", throughput::in_flight),
    ("serve", throughput::serve),
    ("interfaces", interfaces::against_the_library),
    ("million", throughput::million),
    ("memory", connection::memory),
    ("hosts", hosts::memory),
    ("ssh-hosts", scale::ssh_hosts),
    ("local-hosts", scale::local_hosts),
    ("inventory", inventory::list),
    ("setup", facts::setup),
    ("engine", engine::against_ansible),
    ("growth", engine::growth),
    ("features", features::growth),
    ("filter-call", plugins::warm_call),
    ("filter-play", plugins::against_ansible),
    ("lineinfile", bulk::lineinfile),
    ("find", bulk::find),
    ("copy-small", bulk::copy_small),
    ("copy-large", bulk::copy_large),
    ("synchronize", bulk::synchronize),
    ("rebuild", rebuild::against_a_cold_build),
    ("vcenters", vcenters::side_by_side),
    ("vcenter-runs", vcenters::without_a_hang),
];

/// It starts labs of its own. `modules:NAME` is one module.
const MODULES: &str = "modules";

/// Each of these starts its own lab.
const OUTSIDE: &[(&str, Benchmark)] = &[
    ("python", python::against_mitogen),
    ("ansible-module", ansible_module::against_pipelining),
];

const INSIDE: &str = "--inside-lab";

fn main() -> Result<ExitCode> {
    wexec_client::serve_if_agent();
    let arguments: Vec<String> = env::args().skip(1).collect();
    let all_hold = match &arguments[..] {
        [flag, name] if flag == INSIDE => {
            let finding = named(name)?()?;
            println!("{name:<12} {finding}");
            finding.holds()
        }
        [flag, workload] if flag == race::FLOOR => race::floor(workload).map(|()| true)?,
        [flag] if flag == race::DELAY => race::delay().map(|()| true)?,
        [first, ..] if first == "race" => race::run(&arguments)?,
        [] => run((BENCHMARKS.iter().chain(OUTSIDE))
            .map(|(name, _)| *name)
            .chain([MODULES]))?,
        names => run(names.iter().map(String::as_str))?,
    };
    Ok(if all_hold {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

fn run<'a>(names: impl Iterator<Item = &'a str>) -> Result<bool> {
    let (mut modules, mut others) = (Vec::new(), Vec::new());
    let mut outside_hold = true;
    for name in names {
        match name.split_once(':') {
            Some((MODULES, module)) => modules.push(module.to_owned()),
            _ if name == MODULES => modules.extend(Table::modules()),
            _ if OUTSIDE.iter().any(|(known, _)| *known == name) => {
                let finding = named(name)?()?;
                println!("{name:<12} {finding}");
                outside_hold &= finding.holds();
            }
            _ => others.push(name),
        }
    }
    Ok(outside_hold & run_in_lab(others)? & modules::against_mitogen(&modules))
}

fn named(name: &str) -> Result<Benchmark> {
    let all = || BENCHMARKS.iter().chain(OUTSIDE);
    let names: Vec<_> = all().map(|(name, _)| *name).collect();
    let found = all().find(|(known, _)| *known == name);
    let hint = || {
        format!(
            "no benchmark is named {name}; choose from: {}, {MODULES}",
            names.join(", ")
        )
    };
    Ok(found.with_context(hint)?.1)
}

fn run_in_lab(names: Vec<&str>) -> Result<bool> {
    for name in &names {
        named(name)?;
    }
    if cfg!(debug_assertions) {
        println!("this is a development build; the goals are for `cargo xtask bench`");
    }
    let venv = env::var_os("ANSIBLE_VENV");
    let setup = match &venv {
        Some(venv) => Setup::default().venv(venv.as_ref())?,
        None => Setup::default(),
    };
    let lab = toolchain::keep(setup)
        .start()
        .map_err(|why| anyhow!("cannot start a lab: {why}"))?;
    connection::trust_proxy(&lab);
    let mut all_hold = true;
    for name in names {
        let mut program = lab.program(env::current_exe()?);
        if let Some(venv) = &venv {
            program = program.env("ANSIBLE_VENV", venv);
        }
        let output = program
            .args([INSIDE, name])
            .timeout(Duration::from_secs(1800))
            .run();
        print!("{}", output.stdout);
        eprint!("{}", output.stderr);
        all_hold &= output.code() == Some(0);
    }
    Ok(all_hold)
}
