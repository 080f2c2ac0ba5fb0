//! Timing, and what is made of it.

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

/// A figure and the most that it may be.
pub struct Finding {
    pub figure: f64,
    pub goal: f64,
    /// What the figure is, and what it was made from.
    pub detail: String,
}

impl Finding {
    /// The ratio of our time to a yardstick's.
    pub fn ratio(ours: (&str, Duration), yardstick: (&str, Duration), goal: f64) -> Finding {
        Finding {
            figure: ours.1.div_duration_f64(yardstick.1),
            goal,
            detail: format!(
                "{} {:.1?} / {} {:.1?}",
                ours.0, ours.1, yardstick.0, yardstick.1
            ),
        }
    }

    pub fn holds(&self) -> bool {
        self.figure <= self.goal
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Finding {
            figure,
            goal,
            detail,
        } = self;
        let verdict = if self.holds() { "holds" } else { "MISSED" };
        write!(
            f,
            "{figure:>6.2}  goal: at most {goal:<5} {verdict:<7} {detail}"
        )
    }
}

/// The median times of two jobs that take turns, after a few turns that warm their caches.
pub async fn race(
    turns: usize,
    mut first: impl AsyncFnMut() -> Result<()>,
    mut second: impl AsyncFnMut() -> Result<()>,
) -> Result<(Duration, Duration)> {
    let warm_up = turns.div_ceil(10);
    let (mut firsts, mut seconds) = (Vec::new(), Vec::new());
    for _ in 0..warm_up + turns {
        firsts.push(time(&mut first).await?);
        seconds.push(time(&mut second).await?);
    }
    Ok((
        median(&mut firsts[warm_up..]),
        median(&mut seconds[warm_up..]),
    ))
}

pub async fn time(job: &mut impl AsyncFnMut() -> Result<()>) -> Result<Duration> {
    let start = Instant::now();
    job().await?;
    Ok(start.elapsed())
}

pub fn median(times: &mut [Duration]) -> Duration {
    *times.select_nth_unstable(times.len() / 2).1
}

/// Runs on one thread, as `wexec` does for one host.
pub fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?
        .block_on(work)
}

/// `process` is a folder in `/proc`.
pub fn resident_kib(process: &Path) -> Result<u64> {
    status_kib(process, "VmRSS")
}

/// A size in a process's status.
pub fn status_kib(process: &Path, field: &str) -> Result<u64> {
    let status = std::fs::read_to_string(process.join("status"))?;
    let size = status.lines().find_map(|line| {
        line.strip_prefix(field)?
            .strip_prefix(':')?
            .strip_suffix("kB")
    });
    Ok(size.context("the status lacks a size")?.trim().parse()?)
}

/// The virtual environment that has Ansible.
pub fn venv() -> Result<PathBuf> {
    let path = std::env::var_os("ANSIBLE_VENV");
    Ok(path.context("ANSIBLE_VENV is not set")?.into())
}
