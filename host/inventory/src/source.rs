//! Telling what kind of source `-i` names, and reading it.

use std::ffi::OsStr;
use std::os::unix::fs::PermissionsExt;
use std::path::{self, Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use wexec_vars::{InventoryConfig, Loader, Value};

use crate::model::UNGROUPED;
use crate::plugin::{self, NoPlugins};
use crate::{Inventory, LoadError, Plugins, address, ini, script, yaml};

const SKIPPED_NAMES: [&str; 3] = ["group_vars", "host_vars", "vars_plugins"];

impl Inventory {
    /// Reads each source in turn: a file, a script, a folder of those, or hosts parted by commas.
    pub fn load(sources: &[String], loader: &Loader) -> Result<Self, LoadError> {
        Self::load_with(sources, loader, &NoPlugins)
    }

    /// As [`Self::load`], but a YAML file may name one of these plugins.
    pub fn load_with(
        sources: &[String],
        loader: &Loader,
        plugins: &dyn Plugins,
    ) -> Result<Self, LoadError> {
        Self::load_as(&InventoryConfig::default(), sources, loader, plugins)
    }

    /// As [`Self::load_with`], under the settings of ansible.cfg.
    pub fn load_as(
        config: &InventoryConfig,
        sources: &[String],
        loader: &Loader,
        plugins: &dyn Plugins,
    ) -> Result<Self, LoadError> {
        if sources.is_empty() && config.needs_source {
            return Err(LoadError::NoSource);
        }
        let mut inventory = Self::new(config.clone());
        let mut folders = Vec::new();
        for source in sources {
            if source.contains(',') && !Path::new(source).exists() {
                inventory.add_list(source)?;
                continue;
            }
            let path = locate(source)?;
            inventory.add_path(&path, loader, plugins)?;
            let folder = path.parent().filter(|_| !path.is_dir()).unwrap_or(&path);
            folders.retain(|known| known != folder);
            folders.push(folder.to_owned());
        }
        inventory.set_source(Value::Null, Value::Null);
        inventory.settle();
        for folder in folders {
            let folders = inventory.read_vars_folders(&folder, loader)?;
            inventory.folders.push(folders);
        }
        Ok(inventory)
    }

    fn add_list(&mut self, list: &str) -> Result<(), LoadError> {
        self.require_plugin(list, &["host_list", "advanced_host_list"])?;
        self.set_source(list.into(), Value::Null);
        for entry in list.split(',').map(str::trim).filter(|e| !e.is_empty()) {
            (self.list_hosts(entry, UNGROUPED, Arc::default())).map_err(LoadError::List)?;
        }
        Ok(())
    }

    fn add_path(
        &mut self,
        path: &Path,
        loader: &Loader,
        plugins: &dyn Plugins,
    ) -> Result<(), LoadError> {
        let metadata = fs::metadata(path).map_err(LoadError::unreadable(path))?;
        if !metadata.is_dir() {
            let is_executable = metadata.permissions().mode() & 0o111 != 0;
            return self.add_file(path, is_executable, loader, plugins);
        }
        let mut entries = sorted_entries(path)?;
        entries.retain(|(name, _)| !name.starts_with('.') && !SKIPPED_NAMES.contains(&&**name));
        self.config.drop_ignored(&mut entries);
        for (_, path) in entries {
            if self.is_misnamed_yaml(&path, loader)? {
                self.warnings.push(format!(
                    "{} is skipped; in a folder, the name of a YAML source ends in one of yaml_valid_extensions",
                    path.display()
                ));
            } else {
                self.add_path(&path, loader, plugins)?;
            }
        }
        Ok(())
    }

    /// Ansible cannot parse a file such as `old.yml.off`, so its hosts take no part in a run.
    fn is_misnamed_yaml(&self, path: &Path, loader: &Loader) -> Result<bool, LoadError> {
        let Some(extension) = path.extension().filter(|_| path.is_file()) else {
            return Ok(false);
        };
        let ending = format!(".{}", extension.to_string_lossy());
        if self.config.source_endings.contains(&ending) {
            return Ok(false);
        }
        let bytes = loader.bytes(path)?;
        if bytes.starts_with(b"#!") || !is_yaml(&bytes, extension.to_str()) {
            return Ok(false);
        }
        // The endings of a plugin's file are not a matter of that setting.
        Ok(!matches!(&*ending, ".yml" | ".yaml") || loader.node(path)?.get("plugin").is_none())
    }

    /// Fails unless `enable_plugins` has one of those that could read the source.
    fn require_plugin(&self, source: impl ToString, names: &[&str]) -> Result<(), LoadError> {
        let mut enabled = self.config.plugins.iter();
        if enabled.any(|it| names.contains(&it.trim_start_matches("ansible.builtin."))) {
            return Ok(());
        }
        let problem = format!(
            "the setting enable_plugins lacks {}; add it, or leave out this source",
            names[0]
        );
        Err(LoadError::syntax(source, problem))
    }

    fn add_file(
        &mut self,
        path: &Path,
        is_executable: bool,
        loader: &Loader,
        plugins: &dyn Plugins,
    ) -> Result<(), LoadError> {
        let text = |path: &Path| Value::from_os(path);
        self.set_source(text(path), path.parent().map(text).unwrap_or_default());
        let bytes = loader.bytes(path)?;
        let refuse = |problem| Err(LoadError::syntax(path.display(), problem));
        let extension = path.extension().and_then(OsStr::to_str);
        // On some file systems every file is executable, so that alone makes no script.
        let programs: [&[u8]; 3] = [b"#!", b"\x7fELF", b"\xcf\xfa\xed\xfe"];
        if is_executable && programs.iter().any(|start| bytes.starts_with(start)) {
            self.require_plugin(path.display(), &["script"])?;
            script::read(self, path, loader)
        } else if extension == Some("toml") {
            refuse("TOML inventories are not supported; use INI or YAML")
        } else if is_yaml(&bytes, extension) {
            // A pipe cannot be read twice.
            let node = if path.is_file() {
                loader.node(path)?
            } else if let Ok(text) = str::from_utf8(&bytes) {
                loader.parse_node(text, path)?
            } else {
                return refuse("this is not UTF-8; convert it to UTF-8");
            };
            match node.get("plugin").and_then(|name| name.as_str()) {
                Some(name) => self.require_plugin(path.display(), &["auto", name])?,
                None => self.require_plugin(path.display(), &["yaml"])?,
            }
            plugin::read(self, &node, path, plugins).unwrap_or_else(|| yaml::read(self, &node))
        } else if bytes.starts_with(b"#!/") {
            refuse("this script is not executable; run chmod +x on it")
        } else {
            // Packages of Ansible install an /etc/ansible/hosts that has only comments.
            if first_line(&String::from_utf8_lossy(&bytes)).is_some() {
                self.require_plugin(path.display(), &["ini"])?;
            }
            ini::read(self, &bytes).map_err(|(line, problem)| {
                LoadError::syntax(format!("{}:{line}", path.display()), problem)
            })
        }
    }
}

/// The absolute path, with `~` expanded and without `..` where that names the same file.
fn locate(source: &str) -> Result<PathBuf, LoadError> {
    let given = Path::new(source);
    let at_home =
        (given.strip_prefix("~").ok()).and_then(|rest| Some(std::env::home_dir()?.join(rest)));
    let given = at_home.as_deref().unwrap_or(given);
    let real = match fs::metadata(given) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            return Err(LoadError::Missing(source.into()));
        }
        _ => fs::canonicalize(given).ok(),
    };
    let absolute = path::absolute(given).map_err(LoadError::unreadable(given))?;
    let mut plain = PathBuf::new();
    for part in absolute.components() {
        match part {
            path::Component::ParentDir => drop(plain.pop()),
            part => plain.push(part),
        }
    }
    Ok(if fs::canonicalize(&plain).ok() == real {
        plain
    } else {
        absolute
    })
}

/// The first line that is neither blank nor a comment.
fn first_line(text: &str) -> Option<&str> {
    let lines = text.trim_start_matches('\u{feff}').split(['\n', '\r']);
    (lines.map(str::trim)).find(|line| !line.is_empty() && !line.starts_with(['#', ';']))
}

/// Goes by the first line that says something, since either format is found under any name.
fn is_yaml(bytes: &[u8], extension: Option<&str>) -> bool {
    let text = String::from_utf8_lossy(bytes);
    let Some(line) = first_line(&text) else {
        return false;
    };
    let word = line.split_whitespace().next().unwrap_or(line);
    let is_heading = word.starts_with('[') && word.ends_with(']');
    word.starts_with(['{', '%'])
        || word == "---"
        || (word.ends_with(':') && !address::is_ipv6(word))
        || (matches!(extension, Some("yml" | "yaml" | "json")) && !is_heading)
}

/// A folder's names and paths.
pub(crate) fn sorted_entries(folder: &Path) -> Result<Vec<(String, PathBuf)>, LoadError> {
    let named = |entry: fs::DirEntry| (entry.file_name().to_string_lossy().into(), entry.path());
    let mut entries: Vec<(String, _)> = fs::read_dir(folder)
        .and_then(|entries| entries.map(|entry| entry.map(named)).collect())
        .map_err(LoadError::unreadable(folder))?;
    entries.sort();
    Ok(entries)
}
