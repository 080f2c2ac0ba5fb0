//! Coverage-guided fuzzing of what reads a stranger's bytes.

use std::fs;

use anyhow::Result;

use crate::builtins;
use crate::run::{Run, cargo, entries, root, target};

/// Runs each target of `fuzz/targets` for `seconds`, side by side.
pub fn run(seconds: u32) -> Result<()> {
    let tools = target().join("tools");
    if !tools.join("bin/cargo-fuzz").exists() {
        cargo("install --debug --locked cargo-fuzz --root")
            .arg(&tools)
            .run()?;
    }
    let fuzz = |verb: &str| {
        let mut command = std::process::Command::new(tools.join("bin/cargo-fuzz"));
        // Sanitizers need a nightly compiler, and the code under test has no `unsafe`.
        command.args([verb, "--sanitizer", "none", "--target-dir"]);
        command.arg(target().join("fuzz")).current_dir(root());
        command
    };
    fuzz("build").run()?;
    let corpus = root().join("fuzz/corpus");
    let mut commands = Vec::new();
    for file in entries(&root().join("fuzz/targets"))? {
        let name = file.file_stem().unwrap_or_default();
        fs::create_dir_all(corpus.join(name))?;
        let mut command = fuzz("run");
        command.arg(name).arg(corpus.join(name));
        command.arg(root().join("fuzz/seeds").join(name));
        command.args(["--", "-timeout=10", &format!("-max_total_time={seconds}")]);
        commands.push(command);
    }
    let component = root().join(builtins::COMMITTED).join("ping.wasm");
    fs::copy(component, corpus.join("manifest/ping"))?;
    std::thread::scope(|scope| {
        let start = |mut command: std::process::Command| scope.spawn(move || command.run());
        let running = Vec::from_iter(commands.into_iter().map(start));
        running
            .into_iter()
            .try_for_each(|thread| thread.join().expect("running a command does not panic"))
    })
}
