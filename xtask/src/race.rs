//! Setting up the race against other tools.

use std::env;
use std::path::{self, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::run::{Run, as_root, cargo, root, target};
use crate::{ansible, dist, suite};

const PYTHON_PEERS: [&str; 3] = ["ansible-core==2.19.*", "mitogen==0.3.*", "pyinfra==3.*"];
const VOLANT_VERSION: &str = "0.1.0-alpha.13";

pub fn run(arguments: &[String]) -> Result<()> {
    suite::install_lab()?;
    let peers = match env::var_os("WEXEC_PEERS") {
        Some(given) => path::absolute(given)?,
        None => install_peers()?,
    };
    let wexec = match env::var_os("WEXEC") {
        Some(given) => path::absolute(given)?,
        None => dist::build(None)?,
    };
    cargo("build --release --package wexec --package wexec-tests --bin bench").run()?;
    // In a folder of root's, the results would make `cargo clean` fail.
    std::fs::create_dir_all(root().join("target/race"))?;
    as_root(&target().join("release/bench"))
        .env("WEXEC", wexec)
        .env("WEXEC_PEERS", peers)
        .arg("race")
        .args(arguments)
        .run()
}

/// A virtual environment with the Python tools, and with Volant among its programs.
fn install_peers() -> Result<PathBuf> {
    let peers = target().join("peers");
    // Volant seeks a static agent by this name. In a lab, the one that cargo builds will do.
    let name = format!("bin/volant-agent-{}-unknown-linux-musl", env::consts::ARCH);
    let agent = peers.join(name);
    if !agent.exists() {
        ansible::create_venv(&peers)?;
        let mut pip = Command::new(peers.join("bin/pip"));
        pip.args(["install", "--quiet"]).args(PYTHON_PEERS).run()?;
        let crates = ["volant", "volant-agent"].map(|name| format!("{name}@{VOLANT_VERSION}"));
        cargo("install --root").arg(&peers).args(crates).run()?;
        std::os::unix::fs::symlink("volant-agent", agent)?;
    }
    Ok(peers)
}
