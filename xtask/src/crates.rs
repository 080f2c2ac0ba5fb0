//! Checks that each crate builds from its package alone, as it would from a registry.

use std::path::{self, Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use crate::builtins;
use crate::run::{Run, cargo_outside, entries, outside, root};

/// What a registry takes, unless its owners grant more.
const MAX_CRATE_BYTES: u64 = 10 << 20;

/// Packages the last commit.
pub fn check() -> Result<()> {
    let clone = tempfile::tempdir()?;
    publish_tree(clone.path())?;
    forget_last_packages()?;
    let mut package = cargo_outside("package --workspace --locked --allow-dirty");
    package.current_dir(&clone).run()?;
    for path in entries(&outside().join("package"))? {
        let size = fs::metadata(&path)?.len();
        ensure!(
            size <= MAX_CRATE_BYTES,
            "{} is {size} bytes, and a registry takes {MAX_CRATE_BYTES}",
            path.display()
        );
    }
    Ok(())
}

/// Clones the last commit, and packs its built-in modules.
pub fn publish_tree(folder: &Path) -> Result<()> {
    let folder = path::absolute(folder)?;
    let mut git = Command::new("git");
    git.args(["clone", "--quiet"])
        .args([root(), &folder])
        .run()?;
    builtins::pack_for_publishing(&folder, &outside())
}

/// Returns the folders in which cargo unpacks the dependencies.
pub fn registries() -> Result<Vec<PathBuf>> {
    let mut registries = entries(&cargo_home()?.join("registry/src")).unwrap_or_default();
    registries.retain(|path| path.is_dir() && !is_local_registry(path));
    Ok(registries)
}

fn cargo_home() -> Result<PathBuf> {
    (env::var_os("CARGO_HOME").map(PathBuf::from))
        .or_else(|| Some(env::home_dir()?.join(".cargo")))
        .context("no home folder")
}

/// Cargo passes the crates to each other through a local registry, and takes a version that it
/// has once unpacked or built from there to be unchanged.
fn forget_last_packages() -> Result<()> {
    let mut folders = vec![outside().join("debug/.fingerprint")];
    for kind in ["registry/cache", "registry/src"] {
        let registries = entries(&cargo_home()?.join(kind))?.into_iter();
        folders.extend(registries.filter(|folder| is_local_registry(folder)));
    }
    for folder in folders.iter().filter(|folder| folder.is_dir()) {
        for path in entries(folder)? {
            match (starts_with(&path, "wexec-"), path.is_dir()) {
                (true, true) => fs::remove_dir_all(path)?,
                (true, false) => fs::remove_file(path)?,
                (false, _) => {}
            }
        }
    }
    Ok(())
}

/// Cargo names a registry's folder HOST-HASH, and a local one has no host.
fn is_local_registry(folder: &Path) -> bool {
    starts_with(folder, "-")
}

fn starts_with(path: &Path, start: &str) -> bool {
    (path.file_name()).is_some_and(|name| name.to_string_lossy().starts_with(start))
}
