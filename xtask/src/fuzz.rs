//! Coverage-guided fuzzing of what reads a stranger's bytes.

use std::fs;

use anyhow::Result;

use crate::run::{Run, cargo, root, target};

const TARGETS: [&str; 2] = ["wire", "manifest"];

/// Runs each target for `seconds`, side by side.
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
    crate::suite::build_guests()?;
    let corpus = |name| root().join("fuzz/corpus").join(name);
    TARGETS
        .iter()
        .try_for_each(|name| fs::create_dir_all(corpus(name)))?;
    let component = target().join("modules/wasm32-wasip2/release/ping.wasm");
    fs::copy(component, corpus(&"manifest").join("ping"))?;
    std::thread::scope(|scope| {
        let running = TARGETS.each_ref().map(|name| {
            let mut command = fuzz("run");
            command
                .arg(name)
                .arg(corpus(name))
                .arg(root().join("fuzz/seeds").join(name));
            command.args(["--", "-timeout=10", &format!("-max_total_time={seconds}")]);
            scope.spawn(move || command.run())
        });
        running
            .into_iter()
            .try_for_each(|thread| thread.join().expect("running a command does not panic"))
    })
}
