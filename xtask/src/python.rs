//! The Python tools that the tests and the lints need.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::run::{Run, root, script};

const VENV: &str = "target/python";
const COMPONENTIZE: &str = "componentize-py==0.25.1";
const WHEEL: &str = "wheel==0.48.0";
const LINTERS: [&str; 2] = ["ruff==0.17.8", "mypy==2.5.0"];

/// The folders that `mypy --strict` checks, each on its own.
const TYPED: &[&str] = &[
    "collection/plugins",
    "guest-python/wexec",
    "host/play/helper",
    "host/serve/examples",
    "modules/commands/ansible_module/src",
    "host/author/templates/python/src",
];

fn tool(name: &str) -> Command {
    let mut command = Command::new(root().join(VENV).join("bin").join(name));
    command.current_dir(root());
    command
}

fn pip_install(packages: &[&str]) -> Result<()> {
    if !root().join(VENV).join("bin/pip").exists() {
        script("debian-packages").arg("python3-venv").run()?;
        let mut python = Command::new("python3");
        python.args(["-m", "venv"]).arg(root().join(VENV)).run()?;
    }
    let install = ["install", "--quiet", "--disable-pip-version-check"];
    tool("pip").args(install).args(packages).run()
}

pub fn install() -> Result<()> {
    pip_install(&[COMPONENTIZE])
}

/// Zips an unpacked wheel into `folder`, with a RECORD of its files.
pub fn pack_wheel(tree: &Path, folder: &Path) -> Result<()> {
    pip_install(&[WHEEL])?;
    let pack = ["pack", "--dest-dir"];
    tool("wheel").args(pack).args([folder, tree]).run()
}

pub fn lint() -> Result<()> {
    install()?;
    pip_install(&LINTERS)?;
    tool("ruff").args(["check", "--no-cache"]).run()?;
    tool("ruff")
        .args(["format", "--check", "--no-cache"])
        .run()?;
    let bindings = root().join(VENV).join("bindings");
    let _ = std::fs::remove_dir_all(&bindings);
    let generate = "--quiet -d wit -w module --world-module _wexec_host bindings";
    (tool("componentize-py")
        .args(generate.split(' '))
        .arg(&bindings))
    .run()?;
    let libraries = std::env::join_paths([bindings, root().join("guest-python")])?;
    for folder in TYPED {
        // The generated bindings give types, and are not ours to check.
        let options = [
            "--strict",
            "--follow-imports=silent",
            "--cache-dir=target/mypy",
        ];
        (tool("mypy")
            .env("MYPYPATH", &libraries)
            .args(options)
            .arg(folder))
        .run()?;
    }
    Ok(())
}
