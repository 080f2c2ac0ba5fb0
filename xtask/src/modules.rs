//! Building components, and the archive of the built-in ones.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, anyhow, ensure};
use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::Value;
use wexec_manifest::archive::{Archive, Entry};
use wexec_manifest::{Description, Digest};

use crate::run::entries;

const TARGET: &str = "wasm32-wasip2";
const TARGET_DIR: &str = "target/modules";
const CHECKED_IN: &str = "host/client/builtins.bin";
const SOURCES: [&str; 10] = [
    "wit",
    "guest-sdk/Cargo.toml",
    "guest-sdk/src",
    "guest-sdk/macros/Cargo.toml",
    "guest-sdk/macros/src",
    "host/http-challenge",
    "host/python-regex",
    "host/wildcard",
    "host/yaml-input",
    "modules",
];

/// Builds the built-in modules into an archive, unless it is already of today's sources.
pub fn build_archive(root: &Path) -> Result<PathBuf> {
    let path = root.join(TARGET_DIR).join("builtins.bin");
    let sources = sources_digest(root)?;
    if recorded_sources(&path) == Some(sources) {
        return Ok(path);
    }
    pack(
        &path,
        sources,
        &build_components(root, &root.join("modules"))?,
        false,
    )?;
    Ok(path)
}

/// Rebuilds only these modules in the archive that the tests use.
pub fn refresh_in_archive(root: &Path, names: &[String]) -> Result<()> {
    let components = build_packages(root, &root.join("modules"), names)?;
    // It is now of no one state of the sources.
    pack(
        &root.join(TARGET_DIR).join("builtins.bin"),
        Digest([0; 32]),
        &components,
        true,
    )
}

/// Compresses only the components that the archive does not have yet.
fn pack(path: &Path, sources: Digest, components: &[PathBuf], keep_others: bool) -> Result<()> {
    let lock = fs::File::create(path.with_extension("lock"))?;
    lock.lock()?;
    let old = fs::read(path).unwrap_or_default();
    let mut old = Archive::decode(&old).map_or(Vec::new(), |archive| archive.entries);
    let (mut entries, mut packed) = (Vec::new(), Vec::new());
    for component in components {
        let digest = Digest::of(&fs::read(component)?);
        match old.iter().position(|entry| entry.digest == digest) {
            Some(index) => entries.push(old.remove(index)),
            None => packed.push(Packed::read(component)?),
        }
    }
    entries.extend(packed.iter().map(Packed::entry));
    old.retain(|old| keep_others && entries.iter().all(|entry| entry.name != old.name));
    entries.append(&mut old);
    entries.sort_by_key(|entry| entry.name);
    let archive = Archive {
        format: Archive::FORMAT,
        sources,
        entries,
    };
    // Running tests may be reading the old one.
    let draft = path.with_extension("new");
    fs::write(&draft, archive.encode())?;
    Ok(fs::rename(draft, path)?)
}

/// Regenerates the archive that `wexec` embeds.
pub fn update_checked_in(root: &Path) -> Result<()> {
    fs::copy(build_archive(root)?, root.join(CHECKED_IN)).context(CHECKED_IN)?;
    Ok(())
}

/// Fails if the archive that `wexec` embeds was built from other sources.
pub fn check_fresh(root: &Path) -> Result<()> {
    ensure!(
        recorded_sources(&root.join(CHECKED_IN)) == Some(sources_digest(root)?),
        "{CHECKED_IN} is not built from today's sources; run `cargo xtask modules` and commit it"
    );
    Ok(())
}

/// Builds a workspace of components, and returns their files.
pub fn build_components(root: &Path, workspace_dir: &Path) -> Result<Vec<PathBuf>> {
    build_packages(root, workspace_dir, &[])
}

/// All of them, if none is named.
fn build_packages(root: &Path, workspace_dir: &Path, names: &[String]) -> Result<Vec<PathBuf>> {
    let mut build = cargo(root, workspace_dir, "build")?;
    build.args(names.iter().flat_map(|name| ["--package", name]));
    let output = build
        .arg("--message-format=json-render-diagnostics")
        .stderr(Stdio::inherit())
        .output()?;
    ensure!(
        output.status.success(),
        "the components in {} did not build",
        workspace_dir.display()
    );
    let mut components = Vec::new();
    for message in serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>() {
        let message = message?;
        let files = message["filenames"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(Value::as_str);
        components.extend(
            files
                .filter(|file| file.ends_with(".wasm"))
                .map(PathBuf::from),
        );
    }
    components.sort();
    Ok(components)
}

/// Lints a workspace of components.
pub fn clippy(root: &Path, workspace_dir: &Path) -> Result<()> {
    let status = cargo(root, workspace_dir, "clippy")?
        .args(["--all-targets", "--", "-D", "warnings"])
        .status()?;
    ensure!(
        status.success(),
        "clippy found faults in {}",
        workspace_dir.display()
    );
    Ok(())
}

fn cargo(root: &Path, workspace_dir: &Path, subcommand: &str) -> Result<Command> {
    let root = root.canonicalize()?;
    let mut command = Command::new("cargo");
    command
        .current_dir(root.join(workspace_dir))
        .args([subcommand, "--release", "--target", TARGET, "--target-dir"])
        .arg(root.join(TARGET_DIR))
        .env(
            "CARGO_ENCODED_RUSTFLAGS",
            path_remappings(&root)?.join("\x1f"),
        );
    Ok(command)
}

/// Panic messages hold source paths, which must not tell of the machine that built them.
pub fn path_remappings(root: &Path) -> Result<Vec<String>> {
    let flag = |from: &Path, to| format!("--remap-path-prefix={}={to}", from.display());
    // The last match wins.
    let mut flags = vec![flag(root, "wexec")];
    flags.extend(
        registries()?
            .iter()
            .map(|registry| flag(registry, "crates")),
    );
    Ok(flags)
}

/// Where cargo unpacks the dependencies.
pub fn registries() -> Result<Vec<PathBuf>> {
    let mut registries = entries(&cargo_home()?.join("registry/src")).unwrap_or_default();
    registries.retain(|path| path.is_dir() && !crate::crates::is_local_registry(path));
    Ok(registries)
}

pub fn cargo_home() -> Result<PathBuf> {
    (env::var_os("CARGO_HOME").map(PathBuf::from))
        .or_else(|| Some(env::home_dir()?.join(".cargo")))
        .context("no home folder")
}

pub fn gzip(bytes: &[u8]) -> Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::best());
    encoder.write_all(bytes)?;
    Ok(encoder.finish()?)
}

struct Packed {
    name: String,
    digest: Digest,
    manifest: String,
    gzip: Vec<u8>,
}

impl Packed {
    fn read(path: &Path) -> Result<Packed> {
        let bytes = fs::read(path)?;
        let description =
            Description::read(&bytes).map_err(|error| anyhow!("{} {error}", path.display()))?;
        Ok(Packed {
            digest: Digest::of(&bytes),
            manifest: serde_json::to_string(&description.manifest)?,
            name: description.manifest.name,
            gzip: gzip(&bytes)?,
        })
    }

    fn entry(&self) -> Entry<'_> {
        Entry {
            name: &self.name,
            digest: self.digest,
            manifest: &self.manifest,
            gzip: &self.gzip,
        }
    }
}

fn recorded_sources(archive: &Path) -> Option<Digest> {
    Some(Archive::decode(&fs::read(archive).ok()?)?.sources)
}

fn sources_digest(root: &Path) -> Result<Digest> {
    let mut listing = Vec::new();
    let mut pending = SOURCES.map(|source| root.join(source)).to_vec();
    while let Some(path) = pending.pop() {
        let extension = path.extension().and_then(|extension| extension.to_str());
        if path.is_dir() && !path.ends_with("target") {
            pending.extend(entries(&path)?);
        } else if matches!(extension, Some("rs" | "toml" | "lock" | "wit" | "py")) {
            let content = fs::read(&path).with_context(|| path.display().to_string())?;
            writeln!(
                listing,
                "{} {}",
                Digest::of(&content),
                path.strip_prefix(root)?.display()
            )?;
        }
    }
    Ok(Digest::of(&listing))
}
