//! A playbook of API calls over many vCenter stand-ins.

use std::fs;
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};
use wexec_tests::built;
use wexec_tests::vcenter::{self, Fleet, Site};

use crate::measure::{Finding, block_on, race};

/// Each run finds new appliances, so every task writes.
pub fn side_by_side() -> Result<Finding> {
    let fleet = Site::prepare().serve(Duration::from_millis(100));
    let many = async || play(&fleet, 200);
    let (many, one) = block_on(race(3, many, async || play(&fleet, 1)))?;
    Ok(Finding::ratio(("200 vCenters", many), ("one", one), 1.5))
}

/// The figure is how many of the runs failed or hung.
pub fn without_a_hang() -> Result<Finding> {
    const RUNS: usize = 200;
    let fleet = Site::prepare().serve(Duration::ZERO);
    let failures: Vec<_> = (0..RUNS).filter_map(|_| play(&fleet, 12).err()).collect();
    let first = failures.first().map(|why| format!("; the first: {why}"));
    Ok(Finding {
        figure: failures.len() as f64,
        goal: 0.0,
        detail: format!(
            "of {RUNS} runs over 12 vCenters failed or hung{}",
            first.unwrap_or_default()
        ),
    })
}

fn play(fleet: &Fleet, count: usize) -> Result<()> {
    fleet.reset();
    fs::write("vcenters", vcenter::inventory(count))?;
    let output = Command::new("timeout")
        .args(["--signal=KILL", "120"])
        .arg(built::wexec())
        .args(["play", "-i", "vcenters", "-f", "200"])
        .arg(vcenter::file("settings.yml"))
        .output()?;
    ensure!(output.status.success(), "{output:?}");
    let is_done = |number| fleet.at(number).settings["services"]["ntpd"]["restarts"] == 1;
    ensure!((1..=count).all(is_done), "a vCenter was left out");
    ensure!(fleet.open_sessions() == 0, "a session was left open");
    Ok(())
}
