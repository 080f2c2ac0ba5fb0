//! Telling what kind of source `-i` names, and reading it.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::model::UNGROUPED;
use crate::{Inventory, address, ini};

/// Why an inventory could not be loaded.
#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error("there is no inventory file {0}; for a single host, add a comma: -i {0},")]
    Missing(String),
    #[error("cannot read the inventory {}: {reason}", path.display())]
    Unreadable { path: PathBuf, reason: io::Error },
    #[error("{}: {what} are not supported; use an INI file or a comma list", path.display())]
    Unsupported { path: PathBuf, what: &'static str },
    #[error("{}:{line}: {problem}", path.display())]
    Syntax {
        path: PathBuf,
        line: usize,
        problem: String,
    },
    #[error("in the list of hosts, {0}")]
    List(String),
}

impl Inventory {
    /// Reads each source in turn: the path of an INI file, or hosts parted by commas.
    pub fn load(sources: &[impl AsRef<OsStr>]) -> Result<Self, LoadError> {
        let mut inventory = Self::new();
        for source in sources {
            let path = Path::new(source);
            match path.to_str() {
                Some(list) if list.contains(',') && !path.exists() => inventory.add_list(list)?,
                _ => inventory.add_file(path)?,
            }
        }
        inventory.settle();
        Ok(inventory)
    }

    fn add_list(&mut self, list: &str) -> Result<(), LoadError> {
        for entry in list.split(',').map(str::trim).filter(|e| !e.is_empty()) {
            let (name, port) = address::parse(entry).map_err(LoadError::List)?;
            self.add_host(name, port, UNGROUPED);
        }
        Ok(())
    }

    fn add_file(&mut self, path: &Path) -> Result<(), LoadError> {
        let unsupported = |path: &Path, what| {
            let path = path.into();
            Err(LoadError::Unsupported { path, what })
        };
        if path.is_dir() {
            return unsupported(path, "inventory folders");
        }
        let bytes = fs::read(path).map_err(|reason| match reason.kind() {
            io::ErrorKind::NotFound => LoadError::Missing(path.display().to_string()),
            _ => LoadError::Unreadable {
                path: path.into(),
                reason,
            },
        })?;
        let extension = path.extension().and_then(OsStr::to_str);
        if matches!(extension, Some("yml" | "yaml" | "json" | "toml")) {
            return unsupported(path, "YAML, JSON and TOML inventories");
        } else if bytes.starts_with(b"#!") {
            return unsupported(path, "inventory scripts");
        } else if bytes.starts_with(b"$ANSIBLE_VAULT;") {
            return unsupported(path, "encrypted inventories");
        }
        // These may say where and as whom to log in, so going on without them is not safe.
        for folder in ["group_vars", "host_vars"].map(|name| path.with_file_name(name)) {
            if folder.is_dir() {
                return unsupported(&folder, "folders of variables");
            }
        }
        ini::read(self, &bytes).map_err(|(line, problem)| LoadError::Syntax {
            path: path.into(),
            line,
            problem,
        })
    }
}
