//! Checks that `cargo install` alone gives a working binary.

use anyhow::Result;

use crate::run::{Run, cargo, root, target};
use crate::suite;

pub fn check() -> Result<()> {
    suite::install_lab()?;
    suite::build_guests()?;
    let scratch = tempfile::tempdir()?;
    let prefix = scratch.path().join("installed");
    cargo("install --locked wexec --git")
        .arg(format!("file://{}", root().display()))
        .arg("--root")
        .arg(&prefix)
        .arg("--target-dir")
        .arg(target())
        .env(
            "RUSTC_WRAPPER",
            root().join("xtask/scripts/rustc-without-wasm"),
        )
        .current_dir(scratch.path())
        .run()?;
    suite::cargo_test()
        .args(["--test", "e2e", "spine::"])
        .env("WEXEC", prefix.join("bin/wexec"))
        .run()
}
