//! Recording what Ansible does, for the tests to compare with.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

use crate::run::{Run, as_root, cargo, root, script, target};
use crate::suite;

pub fn record(check: bool, modules: &[String]) -> Result<()> {
    let venv = venv()?;
    if modules.is_empty() || modules == ["templates"] {
        crate::templates::record(&venv, check)?;
    }
    if modules == ["templates"] {
        return Ok(());
    }
    suite::install_lab()?;
    if modules.is_empty() {
        // The manifests are compared with Ansible's documentation.
        crate::builtins::build_for_tests()?;
    }
    if modules.is_empty() || modules.iter().any(|name| name == "vcenter") {
        // The original vCenter modules need it.
        let mut pip = Command::new(venv.join("bin/pip"));
        pip.args(["install", "--quiet", "aiohttp==3.*"]).run()?;
    }
    cargo("build --workspace --bin record").run()?;
    if modules.is_empty() {
        exchange_vaults(&venv)?;
    }
    let mode = if check { "check" } else { "write" };
    as_root(&target().join("debug/record"))
        .arg(mode)
        .arg(venv)
        .args(modules)
        .run()
}

/// Each tool decrypts what the other encrypted, in formats 1.1 and 1.2.
fn exchange_vaults(venv: &Path) -> Result<()> {
    const PLAIN: &[u8] = b"key: caf\xc3\xa9\r\n\xff\0";
    cargo("build --workspace --bin wexec").run()?;
    let folder = target().join("vault-exchange");
    fs::create_dir_all(&folder)?;
    fs::write(folder.join("password"), "sésame ouvre-toi\n")?;
    let ansible = (venv.join("bin/ansible-vault"), None);
    let wexec = (target().join("debug/wexec"), Some("vault"));
    for (writer, reader) in [(&ansible, &wexec), (&wexec, &ansible)] {
        for id in ["password", "prod@password"] {
            fs::write(folder.join("file"), PLAIN)?;
            for ((program, subcommand), action) in [(writer, "encrypt"), (reader, "decrypt")] {
                let mut command = Command::new(program);
                command.args(subcommand).current_dir(&folder);
                command.args([action, "--vault-id", id, "file"]).run()?;
            }
            let is_intact = fs::read(folder.join("file"))? == PLAIN;
            ensure!(is_intact, "a vault by {} was misread", writer.0.display());
        }
    }
    Ok(())
}

/// Installs Mitogen in `target/mitogen`, where the benchmarks look for it.
pub fn install_mitogen(venv: &Path) -> Result<()> {
    let folder = root().join("target/mitogen");
    if folder.join("ansible_mitogen").exists() {
        return Ok(());
    }
    let mut pip = Command::new(venv.join("bin/pip"));
    pip.args(["install", "--quiet", "mitogen==0.3.*", "--target"]);
    pip.arg(folder).run()
}

/// A virtual environment with Ansible 12: ansible-core 2.19 and its collections.
pub fn venv() -> Result<PathBuf> {
    if let Some(given) = std::env::var_os("ANSIBLE_VENV") {
        return Ok(std::path::absolute(given)?);
    }
    let venv = target().join("ansible");
    // pip installs this command last.
    if !venv.join("bin/ansible-community").exists() {
        create_venv(&venv)?;
        let mut pip = Command::new(venv.join("bin/pip"));
        // Few of its files are ever imported.
        pip.args(["install", "--quiet", "--no-compile", "ansible==12.*"])
            .run()?;
    }
    Ok(venv)
}

pub fn create_venv(folder: &Path) -> Result<()> {
    script("debian-packages").arg("python3-venv").run()?;
    Command::new("python3")
        .args(["-m", "venv"])
        .arg(folder)
        .run()
}
