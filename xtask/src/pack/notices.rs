//! The licences of the dependencies, which ask to be passed on with a binary.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::run::{Run, cargo, entries};

const WORKSPACES: [(&str, &str); 2] = [
    ("Cargo.toml", "host-tuple"),
    ("modules/Cargo.toml", "wasm32-wasip2"),
];
const FILE_NAMES: [&str; 4] = ["LICENSE", "LICENCE", "COPYING", "NOTICE"];

/// Each crate with its licence and source, and then each text once.
pub fn text() -> Result<String> {
    let mut crates = BTreeSet::new();
    let mut texts = BTreeMap::<String, BTreeSet<String>>::new();
    for package in dependencies()? {
        let field = |name: &str| package[name].as_str().unwrap_or_default();
        let name = format!("{} {}", field("name"), field("version"));
        let licence = package["license"].as_str().unwrap_or("see below");
        crates.insert(format!("{name} ({licence}) {}\n", field("repository")));
        let folder = Path::new(field("manifest_path")).parent();
        for path in entries(folder.context("a manifest is in a folder")?)? {
            let file = path.file_name().unwrap_or_default().to_string_lossy();
            let file = file.to_uppercase();
            if path.is_file() && FILE_NAMES.iter().any(|start| file.starts_with(start)) {
                let text = String::from_utf8_lossy(&fs::read(&path)?).trim().to_owned();
                texts.entry(text).or_default().insert(name.clone());
            }
        }
    }
    let mut all = "wexec is built with these crates, unchanged.\n\n".to_owned();
    all.extend(crates);
    for (text, names) in texts {
        let names = Vec::from_iter(names).join(", ");
        all += &format!("\n======== {names}\n\n{text}\n");
    }
    Ok(all)
}

fn dependencies() -> Result<Vec<Value>> {
    let mut all = Vec::new();
    for (manifest, platform) in WORKSPACES {
        let mut metadata = cargo("metadata --locked --format-version 1");
        metadata.args(["--manifest-path", manifest, "--filter-platform", platform]);
        let metadata: Value = serde_json::from_str(&metadata.text()?)?;
        let packages = metadata["packages"].as_array().into_iter().flatten();
        all.extend(packages.filter(|one| !one["source"].is_null()).cloned());
    }
    Ok(all)
}
