//! A folder of components and its `INDEX`. host/builtins/src/index.rs is the product's reader.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::Value;
use wexec_manifest::{Description, Digest, Manifest};

use super::sources::Package;
use crate::components::{TARGET, rustc};
use crate::run::entries;

const HEADER: &str = "# The built-in modules. `cargo xtask modules` writes this file.\nformat 1\n";

/// The content of a folder such as host/builtins/components.
#[derive(Default)]
pub struct Folder {
    pub compiler: String,
    pub modules: BTreeMap<String, Module>,
}

#[derive(PartialEq)]
pub struct Module {
    /// Its paragraph of `INDEX`.
    paragraph: String,
    component: Vec<u8>,
}

/// Names the compiler in use, and the build of the standard library that it links.
pub fn compiler() -> Result<String> {
    let folder = rustc(&format!("--print target-libdir --target {TARGET}"))?;
    let files = entries(folder.as_ref())?;
    let mut names = files.iter().filter_map(|path| path.file_stem()?.to_str());
    let library = names.find(|name| name.starts_with("libstd-"));
    let library = library.with_context(|| format!("{folder} has no standard library"))?;
    Ok(format!("{} with {library}", rustc("-V")?))
}

impl Folder {
    /// Reads what it can, so that `cargo xtask modules` can mend a folder after a merge.
    pub fn read(path: &Path) -> Folder {
        let index = fs::read_to_string(path.join("INDEX")).unwrap_or_default();
        let read = |paragraph: &str| {
            let name = value(paragraph, "module")?;
            let module = Module {
                paragraph: paragraph.trim_end().to_owned() + "\n",
                component: fs::read(path.join(format!("{name}.wasm"))).ok()?,
            };
            Some((name.to_owned(), module))
        };
        Folder {
            compiler: value(&index, "compiler").unwrap_or_default().to_owned(),
            modules: index.split("\n\n").filter_map(read).collect(),
        }
    }

    pub fn index(&self) -> String {
        let paragraphs = self
            .modules
            .values()
            .map(|it| format!("\n{}", it.paragraph));
        format!("{HEADER}compiler {}\n", self.compiler) + &String::from_iter(paragraphs)
    }

    /// Makes the folder hold just these modules. A file that is right stays untouched, since a new
    /// time on it would make cargo build wexec again.
    pub fn write(&self, path: &Path) -> Result<()> {
        let index = self.index();
        let mut files = BTreeMap::from([(path.join("INDEX"), index.as_bytes())]);
        for (name, module) in &self.modules {
            files.insert(path.join(format!("{name}.wasm")), &module.component);
        }
        fs::create_dir_all(path)?;
        for file in entries(path)? {
            if !files.contains_key(&file) {
                fs::remove_file(file)?;
            }
        }
        for (file, content) in files {
            if fs::read(&file).ok().as_deref() != Some(content) {
                fs::write(file, content)?;
            }
        }
        Ok(())
    }
}

impl Module {
    /// Describes the package's component, which cargo has left in `built`.
    pub fn new(package: &Package, built: &Path) -> Result<Module> {
        let name = &package.name;
        let component = fs::read(built.join(format!("{name}.wasm"))).context(name.clone())?;
        let description = Description::read(&component).map_err(|why| anyhow!("{name} {why}"))?;
        let manifest = description.manifest;
        ensure!(
            manifest.name == *name,
            "the package {name} has the module {}; give both one name",
            manifest.name
        );
        let range = manifest_range(&component, &manifest).context("no manifest is found")?;

        let mut paragraph = format!("module {name}\n");
        writeln!(paragraph, "digest {}", Digest::of(&component))?;
        writeln!(paragraph, "sources {}", package.sources)?;
        writeln!(paragraph, "size {}\nmanifest {range:?}", component.len())?;
        paragraph += &metadata_lines(&package.metadata)
            .with_context(|| format!("in [package.metadata.wexec] of {name}"))?;
        for (kind, template) in manifest.grants.iter() {
            writeln!(paragraph, "grant {} {template}", kind.key())?;
        }
        Ok(Module {
            paragraph,
            component,
        })
    }

    /// Returns whether its paragraph describes this component, built from the package as it is.
    pub fn is_current(&self, package: &Package) -> bool {
        let says = |key, digest: Digest| value(&self.paragraph, key) == Some(&digest.to_string());
        says("sources", package.sources) && says("digest", Digest::of(&self.component))
    }
}

fn value<'a>(lines: &'a str, key: &str) -> Option<&'a str> {
    (lines.lines()).find_map(|line| line.strip_prefix(key)?.strip_prefix(' '))
}

fn metadata_lines(metadata: &Value) -> Result<String> {
    let mut lines = String::new();
    for (key, given) in BTreeMap::from_iter(metadata.as_object().into_iter().flatten()) {
        let (key, names) = match (key.as_str(), given) {
            ("aliases", Value::Array(names)) => ("alias", names),
            ("collections", Value::Array(names)) => ("collection", names),
            ("action-groups", Value::Array(names)) => ("action-group", names),
            ("api-module" | "inventory-source", Value::Bool(is_set)) => {
                if *is_set {
                    writeln!(lines, "{key} true")?;
                }
                continue;
            }
            _ => bail!(
                "cannot use `{key}`; aliases, collections and action-groups are lists, and \
                 api-module and inventory-source are true or false"
            ),
        };
        for name in names {
            let name = name
                .as_str()
                .with_context(|| format!("{name} is no name"))?;
            writeln!(lines, "{key} {name}")?;
        }
    }
    Ok(lines)
}

/// Finds the manifest's JSON, which follows the name of its section.
fn manifest_range(component: &[u8], manifest: &Manifest) -> Option<std::ops::Range<usize>> {
    const SECTION: &[u8] = b"wexec-manifest";
    (SECTION.len()..component.len())
        .filter(|start| component[..*start].ends_with(SECTION))
        .find_map(|start| {
            let mut values = serde_json::Deserializer::from_slice(&component[start..]).into_iter();
            let found: Manifest = values.next()?.ok()?;
            (found == *manifest).then(|| start..start + values.byte_offset())
        })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn metadata_becomes_a_line_for_each_name() {
        let metadata =
            json!({"aliases": ["yum", "dnf5"], "api-module": false, "inventory-source": true});
        let lines = metadata_lines(&metadata).unwrap();
        assert_eq!(lines, "alias yum\nalias dnf5\ninventory-source true\n");
    }

    #[test]
    fn misspelt_metadata_is_refused() {
        for wrong in [json!({"alias": ["yum"]}), json!({"aliases": "yum"})] {
            let error = metadata_lines(&wrong).unwrap_err().to_string();
            assert!(error.starts_with("cannot use `alias"), "{error}");
        }
    }
}
