//! An author's loop: edit, build, run.

use std::fs;
use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};
use wexec_tests::{built, toolchain};

use crate::measure::{Finding, median};
use crate::startup::run;

const EDITS: usize = 5;

pub fn against_a_cold_build() -> Result<Finding> {
    let script = toolchain::script();
    ensure!(
        Command::new("sh")
            .args(["-ec", &script])
            .status()?
            .success()
    );
    let wexec = built::wexec();
    run(&wexec, "new motd", "motd")?;
    let build = || run(&wexec, "build motd", "Built");

    let start = Instant::now();
    build()?;
    let cold = start.elapsed();
    let size = fs::metadata("motd/motd.wasm")?.len().div_ceil(1024);

    let source = fs::read_to_string("motd/src/lib.rs")?;
    let mut times = Vec::new();
    for edit in 0..EDITS {
        let start = Instant::now();
        let edited = source.replace("{}\\n", &format!("{{}} {edit}\\n"));
        fs::write("motd/src/lib.rs", edited)?;
        build()?;
        run(&wexec, "run localhost -m motd/motd.wasm -a path=out", "")?;
        times.push(start.elapsed());
        ensure!(fs::read_to_string("out")? == format!("Hello {edit}\n"));
    }
    let ours = ("edit, build and run", median(&mut times));
    let mut finding = Finding::ratio(ours, ("cold build", cold), 0.1);
    finding.detail += &format!("; {size} KiB");
    Ok(finding)
}
