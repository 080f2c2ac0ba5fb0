//! Whole runs of the command, login included.

use std::ffi::OsStr;
use std::process::Command;

use anyhow::{Result, ensure};
use wexec_tests::built;

use crate::measure::{Finding, block_on, race};

pub fn ping() -> Result<Finding> {
    let wexec = built::wexec();
    let ours = async || run(&wexec, "run all -i web1, -u deploy -m ping", "pong");
    let theirs = async || run("ssh", "deploy@web1 true", "");
    let (ours, theirs) = block_on(race(31, ours, theirs))?;
    Ok(Finding::ratio(
        ("wexec run -m ping", ours),
        ("ssh true", theirs),
        0.35,
    ))
}

pub fn run(program: impl AsRef<OsStr>, arguments: &str, expected: &str) -> Result<()> {
    let output = Command::new(program).args(arguments.split(' ')).output()?;
    let as_expected = String::from_utf8_lossy(&output.stdout).contains(expected);
    ensure!(
        output.status.success() && as_expected,
        "{arguments}: {output:?}"
    );
    Ok(())
}
