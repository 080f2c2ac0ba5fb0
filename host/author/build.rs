//! Lists the files of `sdk`, whose links lead to the SDK's own sources.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=sdk");
    let root = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("sdk");
    let mut list = String::new();
    for file in files(&root)? {
        let name = file.strip_prefix(&root)?;
        writeln!(list, "({name:?}, include_str!({file:?})),")?;
    }
    let out = Path::new(&env::var("OUT_DIR")?).join("sdk.rs");
    Ok(fs::write(out, format!("&[{list}]"))?)
}

fn files(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder)? {
        match entry?.path() {
            path if path.is_dir() => found.extend(files(&path)?),
            // What editors leave beside the sources.
            path if path.to_string_lossy().ends_with(['~', '#']) => {}
            path if path.extension().is_some_and(|ending| ending == "swp") => {}
            path => found.push(path),
        }
    }
    found.sort();
    Ok(found)
}
