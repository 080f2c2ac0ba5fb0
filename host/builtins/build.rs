//! Packs the components. Each pack is two files in `OUT_DIR`: `PACK.zst` is one zstd stream of its
//! components, and `PACK.manifests` has their manifests, uncompressed. Both are in INDEX's order.

#[allow(dead_code)]
#[path = "src/index.rs"]
mod index;

use std::path::Path;
use std::{env, fs, io};

use zstd::zstd_safe::CParameter;

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=components");
    let (folder, out) = (Path::new("components"), env::var("OUT_DIR").unwrap());
    let index = fs::read_to_string(folder.join("INDEX"))?;
    let entries = index::parse(&index)?;
    // The published crate has the packs in place of the components, which would not fit.
    let is_published = !entries[0].path(folder).exists() && Path::new("packed").exists();
    for (pack, is_api) in [("general", false), ("api", true)] {
        let files = ["manifests", "zst"].map(|extension| format!("{pack}.{extension}"));
        let members = entries.iter().filter(|it| it.is_api_module == is_api);
        let contents = if is_published && members.clone().count() > 0 {
            files.each_ref().map(|it| fs::read(format!("packed/{it}")))
        } else {
            let (mut manifests, mut components) = (Vec::new(), Vec::new());
            for entry in members {
                let component = entry.read(folder)?;
                manifests.extend(&component[entry.manifest.clone()]);
                components.extend(component);
            }
            [Ok(manifests), compress(&components)]
        };
        for (file, content) in files.iter().zip(contents) {
            fs::write(Path::new(&out).join(file), content?)?;
        }
    }
    Ok(())
}

/// Compresses with a window that spans all components, since they share most of their code.
fn compress(components: &[u8]) -> io::Result<Vec<u8>> {
    let is_release = env::var("PROFILE").is_ok_and(|profile| profile == "release");
    let mut compressor = zstd::bulk::Compressor::new(if is_release { 12 } else { 1 })?;
    compressor.set_parameter(CParameter::EnableLongDistanceMatching(true))?;
    compressor.compress(components)
}
