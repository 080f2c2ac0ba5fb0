//! The built-in modules' packages, and a digest of all that each is built from.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::Value;
use walkdir::{DirEntry, WalkDir};
use wexec_manifest::Digest;

use crate::components::{self, WRAPPER};

/// A built-in module's package.
pub struct Package {
    pub name: String,
    /// The table `[package.metadata.wexec]`.
    pub metadata: Value,
    /// The digest of its own files and its dependencies. A change to another module leaves it alone.
    pub sources: Digest,
}

/// The workspace `modules`.
pub struct Workspace {
    /// The modules, sorted by name.
    pub packages: Vec<Package>,
    /// The files that building them needs.
    pub files: BTreeSet<PathBuf>,
}

impl Workspace {
    pub fn read(root: &Path) -> Result<Workspace> {
        let metadata = components::metadata(root, "modules")?;
        let packages = by_id(&metadata["packages"]);
        let nodes = by_id(&metadata["resolve"]["nodes"]);

        let mut files = files_below(&[root.join("wit"), root.join(WRAPPER)])?;
        let manifest = fs::read_to_string(root.join("modules/Cargo.toml"))?;
        let (_, profile) = manifest.split_once("[profile.").context("no profile")?;
        let shared = listing(root, &files)? + profile;
        let manifests = ["Cargo.toml", "modules/Cargo.toml", "modules/Cargo.lock"];
        files.extend(manifests.map(|name| root.join(name)));

        let mut descriptions = BTreeMap::new();
        for (id, package) in &packages {
            let mut text = format!("{} {}\n", package["name"], nodes[id]["features"]);
            if package["source"].is_null() {
                let manifest = Path::new(text_of(&package["manifest_path"]));
                let parts = ["Cargo.toml", "build.rs", "src"];
                let own = files_below(&parts.map(|name| manifest.with_file_name(name)))?;
                text += &listing(root, &own)?;
                files.extend(own);
            } else {
                text += text_of(&package["version"]);
            }
            descriptions.insert(*id, text);
        }

        let mut modules = Vec::new();
        for id in items(&metadata["workspace_members"]).map(text_of) {
            let mut kinds = items(&packages[id]["targets"]).flat_map(|it| items(&it["kind"]));
            if kinds.any(|kind| kind == "cdylib") {
                // The ids hold absolute paths, so they must not decide the order.
                let used = closure(id, &nodes).into_iter();
                let used = BTreeSet::from_iter(used.map(|id| descriptions[id].as_str()));
                modules.push(Package {
                    name: text_of(&packages[id]["name"]).to_owned(),
                    metadata: packages[id]["metadata"]["wexec"].clone(),
                    sources: Digest::of((String::from_iter(used) + &shared).as_bytes()),
                });
            }
        }
        modules.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(Workspace {
            packages: modules,
            files,
        })
    }
}

/// Returns a package and all that it depends on, but for its tests.
fn closure<'a>(id: &'a str, nodes: &BTreeMap<&str, &'a Value>) -> BTreeSet<&'a str> {
    let (mut found, mut pending) = (BTreeSet::new(), vec![id]);
    while let Some(id) = pending.pop() {
        if found.insert(id) {
            let is_built = |it: &&Value| items(&it["dep_kinds"]).any(|it| it["kind"] != "dev");
            let dependencies = items(&nodes[id]["deps"]).filter(is_built);
            pending.extend(dependencies.map(|dependency| text_of(&dependency["pkg"])));
        }
    }
    found
}

/// Returns the files at and below those of the paths that exist.
fn files_below(paths: &[PathBuf]) -> Result<BTreeSet<PathBuf>> {
    let is_source = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        !(name.starts_with('.') || name == "__pycache__" || name == "snapshots")
    };
    let mut files = BTreeSet::new();
    for path in paths.iter().filter(|path| path.exists()) {
        for entry in WalkDir::new(path).into_iter().filter_entry(is_source) {
            files.insert(entry?.into_path());
        }
    }
    files.retain(|path| path.is_file());
    Ok(files)
}

fn listing(root: &Path, files: &BTreeSet<PathBuf>) -> Result<String> {
    let line = |path: &PathBuf| {
        let digest = Digest::of(&fs::read(path)?);
        Ok(format!("{digest} {}\n", path.strip_prefix(root)?.display()))
    };
    files.iter().map(line).collect()
}

fn by_id(list: &Value) -> BTreeMap<&str, &Value> {
    items(list).map(|it| (text_of(&it["id"]), it)).collect()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text_of(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
