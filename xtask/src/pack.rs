//! Packs a `wexec` for this machine's system as an archive and, on Linux, as a .deb and a wheel.

mod deb;
mod notices;
mod wheel;

use std::env::consts::{ARCH, OS};
use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use flate2::Compression;
use flate2::write::GzEncoder;
use walkdir::WalkDir;

use crate::run::{Run, root, script};
use crate::suite;

const FOLDER: &str = "target/packages";
const VERSION: &str = env!("CARGO_PKG_VERSION");
const LICENCE: &str = env!("CARGO_PKG_LICENSE");
const SUMMARY: &str = "Run sandboxed WebAssembly automation modules over SSH";
const PROGRAM: &str = "bin/wexec";
const DOCS: &str = "share/doc/wexec";
const MAN_PAGES: &str = "share/man/man1";
const COMPLETIONS: [(&str, &str); 3] = [
    ("bash", "share/bash-completion/completions/wexec"),
    ("fish", "share/fish/vendor_completions.d/wexec.fish"),
    ("zsh", "share/zsh/site-functions/_wexec"),
];

/// Replaces what is in `target/packages`.
pub fn pack(program: &Path) -> Result<()> {
    let prefix = tempfile::tempdir()?;
    let prefix = prefix.path();
    furnish(prefix, program)?;
    let folder = root().join(FOLDER);
    if folder.exists() {
        fs::remove_dir_all(&folder)?;
    }
    fs::create_dir_all(&folder)?;
    archive(prefix, &folder)?;
    if OS == "linux" {
        deb::build(prefix, &folder)?;
        wheel::build(prefix, &folder)?;
    }
    eprintln!("packed {} in {}", program.display(), folder.display());
    Ok(())
}

/// Installs each package in a lab, and uses it.
pub fn check() -> Result<()> {
    suite::install_lab()?;
    let needed = ["bash-completion", "man-db", "pipx"];
    script("debian-packages").args(needed).run()?;
    let tests = ["--test", "e2e", "release::the_", "--", "--ignored"];
    suite::cargo_test().args(tests).run()
}

/// Lays out all that a package installs, as below /usr/local.
fn furnish(prefix: &Path, program: &Path) -> Result<()> {
    let bytes = fs::read(program).with_context(|| format!("cannot read {}", program.display()))?;
    let program = prefix.join(PROGRAM);
    write(&program, bytes)?;
    fs::set_permissions(&program, Permissions::from_mode(0o755))?;
    for (shell, path) in COMPLETIONS {
        let script = Command::new(&program).args(["completions", shell]).text()?;
        write(&prefix.join(path), script + "\n")?;
    }
    (Command::new(&program).arg("man"))
        .arg(prefix.join(MAN_PAGES))
        .run()?;
    let docs = prefix.join(DOCS);
    for name in [
        "CHANGELOG.md",
        "CONTRIBUTING.md",
        "LICENSE-APACHE",
        "LICENSE-MIT",
        "README.md",
    ] {
        write(&docs.join(name), fs::read(root().join(name))?)?;
    }
    write(&docs.join("THIRD-PARTY"), notices::text()?)?;
    copy(&root().join("docs"), &docs.join("docs"))
}

fn archive(prefix: &Path, folder: &Path) -> Result<()> {
    let name = format!("wexec-{VERSION}-{OS}-{ARCH}");
    let file = File::create(folder.join(format!("{name}.tar.gz")))?;
    let mut tar = tar::Builder::new(GzEncoder::new(file, Compression::default()));
    // Root as the owner, and modes of 755 and 644.
    tar.mode(tar::HeaderMode::Deterministic);
    tar.append_dir_all(name, prefix)?;
    tar.into_inner()?.finish()?;
    Ok(())
}

fn write(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    fs::create_dir_all(path.parent().context("a file is in a folder")?)?;
    fs::write(path, content).with_context(|| format!("cannot write {}", path.display()))
}

fn copy(from: &Path, to: &Path) -> Result<()> {
    fs::create_dir_all(to)?;
    Command::new("cp")
        .arg("-R")
        .arg(from.join("."))
        .arg(to)
        .run()
}

/// Whatever the umask was.
fn set_modes(tree: &Path) -> Result<()> {
    for entry in WalkDir::new(tree) {
        let entry = entry?;
        let mode = match entry.metadata()?.permissions().mode() & 0o100 {
            0 => 0o644,
            _ => 0o755,
        };
        fs::set_permissions(entry.path(), Permissions::from_mode(mode))?;
    }
    Ok(())
}
