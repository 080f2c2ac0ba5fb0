//! Building a workspace of components, with the same result in every folder.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::run::{Run, cargo, script};

pub const TARGET: &str = "wasm32-wasip2";
/// The script that keeps the builder's paths and architecture out of the components.
pub const WRAPPER: &str = "xtask/scripts/rustc-reproducible";

pub fn install_target() -> Result<()> {
    script("rust-target").arg(TARGET).run()
}

/// Builds these packages of a workspace in the checkout `root`, or all if none is named. Returns
/// the folder of the components.
pub fn build(root: &Path, workspace: &str, packages: &[&str]) -> Result<PathBuf> {
    install_target()?;
    let mut build = for_wasm(root, workspace, "build")?;
    build.args(packages.iter().flat_map(|name| ["--package", name]));
    build.run()?;
    Ok(root.join("target/modules").join(TARGET).join("release"))
}

pub fn clippy(root: &Path, workspace: &str) -> Result<()> {
    let mut clippy = for_wasm(root, workspace, "clippy")?;
    clippy.args(["--all-targets", "--", "-D", "warnings"]).run()
}

/// Returns what `cargo metadata` says of a workspace, with its dependencies.
pub fn metadata(root: &Path, workspace: &str) -> Result<Value> {
    let mut metadata = cargo("metadata --format-version 1 --filter-platform");
    metadata.arg(TARGET).current_dir(root.join(workspace));
    Ok(serde_json::from_str(&metadata.text()?)?)
}

pub fn rustc(arguments: &str) -> Result<String> {
    let mut rustc = Command::new(env::var_os("RUSTC").unwrap_or("rustc".into()));
    rustc.args(arguments.split(' ')).text()
}

fn for_wasm(root: &Path, workspace: &str, subcommand: &str) -> Result<Command> {
    let mut command = cargo(&format!("{subcommand} --release --target {TARGET}"));
    command.arg("--target-dir").arg(root.join("target/modules"));
    for (name, _) in env::vars_os() {
        if name.to_string_lossy().starts_with("CARGO_PROFILE_") {
            command.env_remove(name);
        }
    }
    command
        .current_dir(root.join(workspace))
        .env("CARGO_INCREMENTAL", "0")
        .env("RUSTC_WRAPPER", root.join(WRAPPER))
        // It takes the place of RUSTFLAGS, and of the flags in cargo's configuration.
        .env("CARGO_ENCODED_RUSTFLAGS", remap_standard_library()?);
    Ok(command)
}

/// Where rust-src is installed, rustc would name the standard library's files by their local paths.
fn remap_standard_library() -> Result<String> {
    let (sysroot, version) = (rustc("--print sysroot")?, rustc("-vV")?);
    let commit = (version.lines())
        .find_map(|line| line.strip_prefix("commit-hash: "))
        .context("rustc names no commit")?;
    Ok(format!(
        "--remap-path-prefix={sysroot}/lib/rustlib/src/rust=/rustc/{commit}"
    ))
}
