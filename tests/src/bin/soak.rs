//! `soak [--minutes N] [--seed S] [--round R] [--brief]`. See `cargo xtask soak`.

use std::process::ExitCode;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, anyhow, bail};
use wexec_tests::soak::Soak;

/// A round's plan is fixed and its timing is not, so a replay tries it this often.
const REPLAYS: usize = 20;

fn main() -> Result<ExitCode> {
    let mut soak = Soak {
        seed: SystemTime::UNIX_EPOCH.elapsed()?.as_secs(),
        rounds: Box::new(0..),
        time: Duration::from_secs(30 * 60),
        labs: 8,
        rest: Duration::from_secs(2),
        is_brief: false,
    };
    let mut words = std::env::args().skip(1);
    while let Some(flag) = words.next() {
        let mut number = || {
            let number = words.next().and_then(|word| word.parse::<u64>().ok());
            number.with_context(|| format!("{flag} needs a whole number"))
        };
        match &*flag {
            "--minutes" => soak.time = Duration::from_secs(number()?.saturating_mul(60)),
            "--seed" => soak.seed = number()?,
            "--round" => {
                soak.rounds = Box::new(std::iter::repeat_n(number()?, REPLAYS));
                (soak.labs, soak.rest) = (4, Duration::ZERO);
            }
            "--brief" => soak.is_brief = true,
            _ => bail!("there is no flag {flag}; use --minutes, --seed, --round or --brief"),
        }
    }
    println!("seed {}", soak.seed);
    let findings = soak
        .run()
        .map_err(|why| anyhow!("cannot start a lab: {why}"))?;
    for (what, count) in &findings.tally {
        println!("{count:>8} {what}");
    }
    for failure in &findings.failures {
        eprintln!("\nFAILED: {failure}");
    }
    Ok(if findings.failures.is_empty() {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}
