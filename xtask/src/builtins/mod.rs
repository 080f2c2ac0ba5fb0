//! The built-in modules' committed components: writing them, and checking them against the sources.

mod index;
mod sources;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::components;
use crate::run::{Run, cargo, entries, root};
use index::{Folder, Module};
use sources::{Package, Workspace};

pub const COMMITTED: &str = "host/builtins/components";
/// The modules that the tests use in place of the committed ones, for as long as it exists.
const REBUILT: &str = "target/modules/builtins";

/// Regenerates the committed components. Only `new_compiler` lets their compiler change.
pub fn update(new_compiler: bool) -> Result<()> {
    let path = root().join(COMMITTED);
    if !new_compiler {
        check_compiler(&Folder::read(&path))?;
    }
    build_all(&checkout()?)?.write(&path)?;
    forget_rebuilt()
}

/// Builds the modules from nothing in another folder, and compares them with the committed ones.
pub fn check_reproducible() -> Result<()> {
    check_current()?;
    let (root, path) = (checkout()?, root().join(COMMITTED));
    let committed = Folder::read(&path);
    check_compiler(&committed)?;
    let scratch = tempfile::tempdir()?;
    let copy = scratch.path().canonicalize()?;
    for file in Workspace::read(&root)?.files {
        let to = copy.join(file.strip_prefix(&root)?);
        fs::create_dir_all(to.parent().context("a file is in a folder")?)?;
        fs::copy(&file, to)?;
    }
    std::os::unix::fs::symlink("../wit", copy.join("guest-sdk/wit"))?;

    let built = build_all(&copy)?;
    let mut differing = Vec::from_iter(built.modules.keys().map(String::as_str));
    differing.retain(|name| built.modules.get(*name) != committed.modules.get(*name));
    if differing.is_empty() && fs::read_to_string(path.join("INDEX"))? != built.index() {
        differing.push("INDEX");
    }
    ensure!(
        differing.is_empty(),
        "the sources do not give what {COMMITTED} has for: {}",
        differing.join(", ")
    );
    let (count, copy) = (built.modules.len(), copy.display());
    eprintln!("all {count} modules, built in {copy}, have the committed digests");
    Ok(())
}

/// Fails if a module's sources have changed since it was committed. It builds nothing.
pub fn check_current() -> Result<()> {
    let committed = Folder::read(&root().join(COMMITTED));
    let packages = Workspace::read(&checkout()?)?.packages;
    let outdated = Vec::from_iter(outdated(&committed, &packages));
    ensure!(
        outdated.is_empty(),
        "{COMMITTED} is out of date for {}; run `cargo xtask modules` and commit what it writes",
        outdated.join(", ")
    );
    Ok(())
}

/// Builds the modules whose sources have changed, for the tests. Any compiler will do.
pub fn build_for_tests() -> Result<()> {
    let root = checkout()?;
    let mut folder = Folder::read(&root.join(COMMITTED));
    let packages = Workspace::read(&root)?.packages;
    let outdated = outdated(&folder, &packages);
    if outdated.is_empty() {
        return forget_rebuilt();
    }
    folder.modules.retain(|name, _| !outdated.contains(name));
    let changed = Vec::from_iter(packages.iter().filter(|it| outdated.contains(&it.name)));
    if !changed.is_empty() {
        let names = Vec::from_iter(changed.iter().map(|package| package.name.as_str()));
        eprintln!("the tests use fresh builds of {}", names.join(", "));
        let built = components::build(&root, "modules", &names)?;
        for package in changed {
            let module = Module::new(package, &built)?;
            folder.modules.insert(package.name.clone(), module);
        }
    }
    folder.write(&root.join(REBUILT))
}

/// Puts the packs in place of a clone's components, which are too large for a registry.
pub fn pack_for_publishing(clone: &Path, target: &Path) -> Result<()> {
    let mut check = cargo("check --release --package wexec-builtins --all-features");
    check.args(["--message-format=json-render-diagnostics", "--target-dir"]);
    let messages = check.arg(target).current_dir(clone).text()?;
    let out_dir = |line| {
        let message: Value = serde_json::from_str(line).ok()?;
        let is_ours = message["package_id"].as_str()?.contains("wexec-builtins");
        is_ours.then_some(PathBuf::from(message["out_dir"].as_str()?))
    };
    let packs = messages.lines().find_map(out_dir);
    let packed = clone.join("host/builtins/packed");
    fs::create_dir(&packed)?;
    for pack in entries(&packs.context("wexec-builtins has no build script")?)? {
        fs::copy(&pack, packed.join(pack.file_name().unwrap_or_default()))?;
    }
    for file in entries(&clone.join(COMMITTED))? {
        if !file.ends_with("INDEX") {
            fs::remove_file(file)?;
        }
    }
    Ok(())
}

/// Builds the whole workspace, since the choice of packages decides their dependencies' features.
fn build_all(root: &Path) -> Result<Folder> {
    let packages = Workspace::read(root)?.packages;
    let built = components::build(root, "modules", &[])?;
    let module = |package: &Package| Ok((package.name.clone(), Module::new(package, &built)?));
    Ok(Folder {
        compiler: index::compiler()?,
        modules: packages.iter().map(module).collect::<Result<_>>()?,
    })
}

/// Returns the names of the modules that have been changed, added or removed.
fn outdated(folder: &Folder, packages: &[Package]) -> BTreeSet<String> {
    let mut names = BTreeSet::from_iter(folder.modules.keys().cloned());
    for package in packages {
        match folder.modules.get(&package.name) {
            Some(module) if module.is_current(package) => names.remove(&package.name),
            _ => names.insert(package.name.clone()),
        };
    }
    names
}

fn check_compiler(committed: &Folder) -> Result<()> {
    components::install_target()?;
    let (pinned, found) = (&committed.compiler, index::compiler()?);
    let version = pinned.split(' ').nth(1).unwrap_or("VERSION");
    ensure!(
        *pinned == found,
        "the built-in modules are built by\n  {pinned}\nand this is\n  {found}\n\
         Another compiler gives other bytes. To get the first, run\n  \
         export RUSTUP_TOOLCHAIN={version}\n  \
         rustup toolchain install {version} --target {}\n\
         To move all modules to this compiler, run\n  \
         cargo xtask modules --new-compiler",
        components::TARGET
    );
    Ok(())
}

fn forget_rebuilt() -> Result<()> {
    let path = root().join(REBUILT);
    if path.exists() {
        fs::remove_dir_all(path)?;
    }
    Ok(())
}

/// Returns the checkout's path as cargo reports it.
fn checkout() -> Result<PathBuf> {
    Ok(root().canonicalize()?)
}
