//! Starting other programs.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

/// The checkout.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .parent()
        .expect("xtask is in a workspace")
}

/// The root workspace's target folder.
pub fn target() -> PathBuf {
    let program = env::current_exe().expect("the running program has a path");
    program
        .ancestors()
        .nth(2)
        .expect("xtask is in TARGET/debug")
        .to_owned()
}

/// Cargo in the checkout, with arguments that spaces separate.
pub fn cargo(arguments: &str) -> Command {
    let mut command = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    command.current_dir(root()).args(arguments.split(' '));
    // `cargo run` describes xtask in these. Build scripts that watch them would run again.
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            command.env_remove(name);
        }
    }
    command
}

/// The one target folder of the checks that build as a stranger would.
pub fn outside() -> PathBuf {
    root().join("target/outside")
}

/// As [`cargo`], building unoptimised in [`outside`].
pub fn cargo_outside(arguments: &str) -> Command {
    let mut command = cargo(arguments);
    command.arg("--target-dir").arg(outside());
    command
        .arg("--config")
        .arg(root().join("xtask/outside.toml"));
    command
}

/// The paths in a folder, sorted.
pub fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = std::fs::read_dir(folder)?.map(|entry| Ok(entry?.path()));
    let mut paths = entries.collect::<Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}

pub fn script(name: &str) -> Command {
    Command::new(root().join("xtask/scripts").join(name))
}

/// A program that starts labs.
pub fn as_root(program: &Path) -> Command {
    let mut command = script("as-root");
    command.arg(program);
    command
}

pub trait Run {
    /// Fails unless the program succeeds.
    fn run(&mut self) -> Result<()>;
    /// As `run`, and returns its stdout, trimmed.
    fn text(&mut self) -> Result<String>;
}

impl Run for Command {
    fn run(&mut self) -> Result<()> {
        self.stdout(Stdio::inherit()).text().map(drop)
    }

    fn text(&mut self) -> Result<String> {
        let words = [self.get_program()].into_iter().chain(self.get_args());
        let line = words
            .map(|word| word.to_string_lossy())
            .collect::<Vec<_>>()
            .join(" ");
        let output = self
            .stdin(Stdio::inherit())
            .stderr(Stdio::inherit())
            .output();
        let output = output.with_context(|| format!("cannot start `{line}`"))?;
        ensure!(
            output.status.success(),
            "`{line}` failed ({})",
            output.status
        );
        Ok(String::from_utf8(output.stdout)?.trim().to_owned())
    }
}

/// Does all at once, since each leaves a core idle at times. Gives the first error.
pub fn side_by_side(jobs: &[&(dyn Fn() -> Result<()> + Sync)]) -> Result<()> {
    std::thread::scope(|scope| {
        let threads: Vec<_> = jobs.iter().map(|job| scope.spawn(job)).collect();
        let ended = threads.into_iter().map(|thread| thread.join());
        let ended: Vec<_> = ended.map(|ended| ended.expect("no job panics")).collect();
        ended.into_iter().collect()
    })
}
