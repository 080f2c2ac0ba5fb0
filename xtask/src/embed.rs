//! Checks that a crate outside the workspace can use the library as a git dependency.

use std::fs;

use anyhow::{Result, ensure};

use crate::run::{Run, cargo_outside, outside, root};
use crate::suite;

const TEST: &str = "embedding::a_crate_outside_the_workspace_makes_a_call";

pub fn check() -> Result<()> {
    suite::install_lab()?;
    let scratch = tempfile::tempdir()?;
    let folder = scratch.path();
    fs::write(folder.join("Cargo.toml"), manifest())?;
    // The versions that the workspace is tested with.
    fs::copy(root().join("Cargo.lock"), folder.join("Cargo.lock"))?;
    let example = root().join("host/client/examples/one_call.rs");
    fs::copy(example, folder.join("main.rs"))?;
    cargo_outside("build").current_dir(folder).run()?;

    let said = suite::cargo_test()
        .args(["--test", "e2e", "--", "--ignored", "--exact", TEST])
        .env("WEXEC", outside().join("debug/stranger"))
        .env("CI", "true")
        .text()?;
    println!("{said}");
    ensure!(said.contains(" 1 passed"), "there is no test {TEST}");
    Ok(())
}

fn manifest() -> String {
    let url = serde_json::json!(format!("file://{}", root().display()));
    format!(
        r#"[package]
name = "stranger"
edition = "2024"

[[bin]]
name = "stranger"
path = "main.rs"

[dependencies]
tokio = {{ version = "1", features = ["macros", "rt-multi-thread"] }}
wexec-client = {{ git = {url} }}

[workspace]
"#
    )
}
