//! A folder of plugins, as it is approved.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;
use wexec_client::manifest::Digest;
use wexec_client::{ModuleError, Unsandboxed};

use super::module::read_file;
use super::routing::collection_of;

/// All Python files below a folder of plugins, or below a collection's `plugins`. They are approved
/// together, since Ansible imports every filter of a folder to find one.
pub struct PluginCode {
    pub code: Unsandboxed,
    /// The digest of each file, in hex.
    digests: HashSet<String>,
}

impl PluginCode {
    pub fn read(folder: &Path) -> Result<PluginCode, ModuleError> {
        let unreadable = |why| ModuleError::unreadable(folder.display().to_string(), why);
        folder.read_dir().map_err(unreadable)?;
        let (mut files, mut digests) = (Vec::new(), HashSet::new());
        let mut listing = "plugins\n".to_owned();
        // Python cannot import what is left out here, such as a link that leads nowhere.
        let entries = WalkDir::new(folder).follow_links(true).sort_by_file_name();
        for path in entries.into_iter().flatten().map(|entry| entry.into_path()) {
            if path.extension() == Some("py".as_ref()) && path.is_file() {
                let digest = Digest::of(&read_file(&path)?);
                let name = path.strip_prefix(folder).unwrap_or(&path);
                listing += &format!("{digest} {name:?}\n");
                digests.insert(digest.hex());
                files.push(path);
            }
        }
        let code = Unsandboxed {
            name: name_of(folder),
            path: folder.to_owned(),
            digest: Digest::of(listing.as_bytes()),
            files,
        };
        Ok(PluginCode { code, digests })
    }

    pub fn holds(&self, digest: &str) -> bool {
        self.digests.contains(digest)
    }
}

/// Returns the name in `wexec.lock`, which is the same in every copy of a repository.
fn name_of(folder: &Path) -> String {
    if let Some((collection, _)) = collection_of(folder) {
        return format!("{collection}/plugins");
    }
    let here = std::env::current_dir().unwrap_or_default();
    let last_two =
        || PathBuf::from_iter(folder.iter().skip(folder.iter().count().saturating_sub(2)));
    let below = folder
        .strip_prefix(here)
        .map_or_else(|_| last_two(), Path::to_owned);
    format!("{}/", below.display())
}
