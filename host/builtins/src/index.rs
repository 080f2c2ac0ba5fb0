//! Reading `INDEX`, which `cargo xtask modules` writes.
//!
//! It is made of paragraphs, whose lines are a key, a space and a value. The first paragraph has the
//! format's version and the compiler. Each of the others describes one module.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::{fs, io};

/// A module's paragraph of `INDEX`.
#[derive(Debug, Default)]
pub struct Entry<'a> {
    /// The module's short name.
    pub name: &'a str,
    /// The component's digest, as `sha256:` and hex.
    pub digest: &'a str,
    /// The other names that it answers to, such as `yum` for `dnf`.
    pub aliases: Vec<&'a str>,
    /// The collections that have it, besides `ansible.builtin`.
    pub collections: Vec<&'a str>,
    /// The groups under which `module_defaults` can name it, without `group/`.
    pub action_groups: Vec<&'a str>,
    /// Whether an inventory file may name it as its `plugin`.
    pub is_inventory_source: bool,
    /// Whether it is behind the feature `api-modules`.
    pub is_api_module: bool,
    pub(crate) size: usize,
    /// The bytes of the component that are its manifest.
    pub(crate) manifest: Range<usize>,
}

/// Returns the modules that this build's features include.
pub fn parse(index: &str) -> io::Result<Vec<Entry<'_>>> {
    let mut paragraphs = index.split("\n\n");
    let header = paragraphs.next().unwrap_or_default();
    let is_known = header.lines().any(|line| line == "format 1");
    let entries: Option<Vec<_>> = paragraphs.map(Entry::parse).collect();
    let (true, Some(mut entries)) = (is_known, entries) else {
        return Err(io::Error::other("its INDEX is not of this format"));
    };
    entries.retain(|entry| cfg!(feature = "api-modules") || !entry.is_api_module);
    Ok(entries)
}

impl<'a> Entry<'a> {
    fn parse(paragraph: &'a str) -> Option<Self> {
        let mut entry = Entry::default();
        for line in paragraph.lines() {
            match line.split_once(' ')? {
                ("module", name) => entry.name = name,
                ("digest", digest) => entry.digest = digest,
                ("size", size) => entry.size = size.parse().ok()?,
                ("manifest", range) => {
                    let (start, end) = range.split_once("..")?;
                    entry.manifest = start.parse().ok()?..end.parse().ok()?;
                }
                ("alias", name) => entry.aliases.push(name),
                ("collection", name) => entry.collections.push(name),
                ("action-group", name) => entry.action_groups.push(name),
                ("inventory-source", "true") => entry.is_inventory_source = true,
                ("api-module", "true") => entry.is_api_module = true,
                // These are for reviewers and for `cargo xtask`.
                ("sources" | "grant", _) => {}
                _ => return None,
            }
        }
        Some(entry)
    }

    pub(crate) fn path(&self, folder: &Path) -> PathBuf {
        folder.join(format!("{}.wasm", self.name))
    }

    /// Reads the component from the folder of `INDEX`.
    pub(crate) fn read(&self, folder: &Path) -> io::Result<Vec<u8>> {
        let component = fs::read(self.path(folder))?;
        if component.len() != self.size || component.get(self.manifest.clone()).is_none() {
            let why = format!("{}.wasm is not the file that INDEX describes", self.name);
            return Err(io::Error::other(why));
        }
        Ok(component)
    }
}
