//! Recording what Ansible does, for the tests to compare with.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use crate::run::{Run, as_root, cargo, script, target};
use crate::suite;

pub fn record(check: bool, modules: &[String]) -> Result<()> {
    suite::install_lab()?;
    let venv = venv()?;
    cargo("build --workspace --bin record").run()?;
    let mode = if check { "check" } else { "write" };
    as_root(&target().join("debug/record"))
        .arg(mode)
        .arg(venv)
        .args(modules)
        .run()
}

/// A virtual environment with ansible-core 2.19.
fn venv() -> Result<PathBuf> {
    if let Some(given) = std::env::var_os("ANSIBLE_VENV") {
        return Ok(std::path::absolute(given)?);
    }
    let venv = target().join("ansible");
    if !venv.join("bin/ansible-playbook").exists() {
        script("debian-packages").arg("python3-venv").run()?;
        Command::new("python3")
            .args(["-m", "venv"])
            .arg(&venv)
            .run()?;
        let mut pip = Command::new(venv.join("bin/pip"));
        pip.args(["install", "--quiet", "ansible-core==2.19.*"])
            .run()?;
    }
    Ok(venv)
}
