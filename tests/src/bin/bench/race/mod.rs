//! `bench race`: whole runs of wexec and of its peers, on the same work. See docs/performance.md.

mod report;
mod runner;
mod workload;

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result, anyhow, ensure};
use clap::{Parser, ValueEnum};
use tokio::net::TcpListener;
use wexec_tests::{Lab, Running, Setup, built};

use self::report::{Cell, Row};
use self::runner::Runner;
use self::workload::Workload;
use crate::connection::{PROXY_PORT, delaying_proxy, trust_proxy};
use crate::measure::{block_on, median};

/// The arguments with which this program plays two parts inside a lab.
pub const FLOOR: &str = "--floor";
pub const DELAY: &str = "--delay";

/// A runner is not repeated once its timed runs have taken this long.
const ENOUGH: Duration = Duration::from_secs(20);
const LONGEST_RUN: Duration = Duration::from_secs(900);

#[derive(Parser)]
#[command(bin_name = "cargo xtask race")]
struct Race {
    /// All, if none is named
    workloads: Vec<Workload>,
    /// Race only against these
    #[arg(long, value_delimiter = ',', value_name = "LIST")]
    peers: Vec<Runner>,
    /// The number of timed runs
    #[arg(long, default_value_t = 5, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    repeat: u16,
    /// Also put the table and the chart in docs/performance.md
    #[arg(long)]
    docs: bool,
}

/// Returns whether every run worked, and every goal that was measured holds.
pub fn run(arguments: &[String]) -> Result<bool> {
    let race = Race::parse_from(arguments);
    let peers = env::var_os("WEXEC_PEERS").context("WEXEC_PEERS is not set")?;
    let peers = PathBuf::from(peers).canonicalize().context("WEXEC_PEERS")?;
    let mut runners = chosen(&race.peers);
    runners.retain(|runner| *runner != Runner::Wexec);
    runners.push(Runner::Wexec);

    let (mut rows, mut all_hold) = (Vec::new(), true);
    for workload in chosen(&race.workloads) {
        let mut cells = Vec::new();
        for runner in runners
            .iter()
            .filter(|runner| runner.takes_part_in(workload))
        {
            let cell = match measure(*runner, workload, &peers, race.repeat) {
                Ok(time) => Cell::Took(time),
                Err(_) if runner.may_refuse(workload) => Cell::Refuses,
                Err(error) => {
                    eprintln!("{error:#}");
                    all_hold = false;
                    Cell::Fails
                }
            };
            println!("{:<6} {:<17} {cell}", name(workload), runner.title());
            cells.push((*runner, cell));
        }
        let row = Row { workload, cells };
        match row.finding() {
            Some(finding) => {
                println!("{:<6} {finding}\n", name(workload));
                all_hold &= finding.holds();
            }
            None => println!("{:<6} its goal was not measured\n", name(workload)),
        }
        rows.push(row);
    }

    let (table, chart) = (
        report::table(&runners, &rows),
        report::chart(&runners, &rows),
    );
    print!("{table}");
    let folder = built::root().join("target/race");
    fs::create_dir_all(&folder)?;
    fs::write(folder.join("table.md"), &table)?;
    fs::write(folder.join("chart.svg"), &chart)?;
    if race.docs {
        report::publish(&table, &chart)?;
    }
    Ok(all_hold)
}

pub fn floor(workload: &str) -> Result<()> {
    runner::floor(Workload::from_str(workload, false).map_err(|why| anyhow!(why))?)
}

/// Serves until the lab ends.
pub fn delay() -> Result<()> {
    block_on(async {
        let listener = TcpListener::bind(("web1", PROXY_PORT)).await?;
        println!("listening");
        delaying_proxy(listener).await
    })
}

/// Those that are named, or else all.
fn chosen<T: ValueEnum + PartialEq>(named: &[T]) -> Vec<T> {
    let all = T::value_variants().iter().cloned();
    all.filter(|one| named.is_empty() || named.contains(one))
        .collect()
}

fn name(value: impl ValueEnum) -> String {
    let value = value.to_possible_value().expect("none is hidden");
    value.get_name().to_owned()
}

/// The median. Each runner has a lab of its own, and in `first` so has each run.
fn measure(runner: Runner, workload: Workload, peers: &Path, repeat: u16) -> Result<Duration> {
    let run = |lab: &Lab| {
        let program = runner.program(lab, workload, peers)?;
        let time = program.timeout(LONGEST_RUN).time()?;
        if runner != Runner::Floor {
            let proof = lab.program("sh").arg("-ec").arg(workload.proof()).run();
            ensure!(proof.code() == Some(0), "the work was not done: {proof}");
        }
        Ok(time)
    };
    let mut warm = None;
    if workload != Workload::First {
        let (_, lab) = warm.insert(start_lab(workload, peers)?);
        for _ in 0..runner.warm_up_runs() {
            run(lab)?;
        }
    }
    let mut times = Vec::new();
    while times.len() < repeat.into() && times.iter().sum::<Duration>() < ENOUGH {
        times.push(match &warm {
            Some((_, lab)) => run(lab)?,
            None => run(&start_lab(workload, peers)?.1)?,
        });
    }
    Ok(median(&mut times))
}

/// After the proxy that delays, if the workload has one.
fn start_lab(workload: Workload, peers: &Path) -> Result<(Option<Running>, Lab)> {
    let lab = Setup::default().cold().venv(peers)?.start();
    let lab = lab.map_err(|why| anyhow!("cannot start a lab: {why}"))?;
    workload.furnish(&lab);
    let mut proxy = None;
    if workload.port() == PROXY_PORT {
        trust_proxy(&lab);
        let program = lab.program(env::current_exe()?).arg(DELAY);
        proxy.insert(program.spawn()).wait_for("listening");
    }
    Ok((proxy, lab))
}
