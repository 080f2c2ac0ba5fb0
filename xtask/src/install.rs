//! Checks that `cargo install` alone gives a working binary.

use anyhow::Result;

use crate::run::{Run, cargo, cargo_outside, root, target};
use crate::suite;

pub fn check(debug: bool) -> Result<()> {
    suite::install_lab()?;
    let mut tests = vec!["release::cargo_install"];
    let mut install;
    if debug {
        install = cargo_outside("install --debug");
    } else {
        // Unoptimised, these tests would compile their components for minutes.
        tests.push("spine::");
        suite::build_guests()?;
        install = cargo("install --target-dir");
        install.arg(target());
    }
    let scratch = tempfile::tempdir()?;
    let prefix = scratch.path().join("installed");
    install
        .args(["--locked", "wexec", "--git"])
        .arg(format!("file://{}", root().display()))
        .arg("--root")
        .arg(&prefix)
        .env(
            "RUSTC_WRAPPER",
            root().join("xtask/scripts/rustc-without-wasm"),
        )
        .current_dir(scratch.path())
        .run()?;
    suite::cargo_test()
        .args(["--test", "e2e", "--", "--include-ignored"])
        .args(tests)
        .env("WEXEC", prefix.join("bin/wexec"))
        .run()
}
