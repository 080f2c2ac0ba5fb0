//! Telling what kind of source `-i` names, and reading it.

mod ini;
mod json;
pub(crate) mod plugin;
mod script;
mod yaml;

use std::ffi::OsStr;
use std::os::unix::fs::PermissionsExt;
use std::path::{self, Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use wexec_manifest::{PluginName, expand_home};
use wexec_vars::{InventoryConfig, Loader, Value};

use crate::model::UNGROUPED;
use crate::{Inventory, LoadError, Location, Plugins, Problem, address};

pub(crate) const TIMEOUT_VARIABLE: &str = "WEXEC_INVENTORY_TIMEOUT";
const SKIPPED_NAMES: [&str; 3] = ["group_vars", "host_vars", "vars_plugins"];

impl Inventory {
    /// Reads each source in turn: a file, a script, a folder of those, or hosts parted by commas.
    pub fn load(sources: &[String], loader: &Loader) -> Result<Self, LoadError> {
        Self::load_with(
            &InventoryConfig::default(),
            sources,
            loader,
            &plugin::NoPlugins,
        )
    }

    /// Reads each source as [`Self::load`] does, under the settings of ansible.cfg. A YAML file may
    /// name one of `plugins`.
    pub fn load_with(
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
            let folder = match path.parent() {
                Some(parent) if !path.is_dir() => parent,
                _ => &path,
            };
            folders.retain(|known| known != folder);
            folders.push(folder.to_owned());
        }
        inventory.set_source(Value::Null, Value::Null);
        inventory.reconcile();
        for folder in folders {
            let folders = inventory.read_vars_folders(&folder, loader)?;
            inventory.folders.push(folders);
        }
        Ok(inventory)
    }

    fn add_list(&mut self, list: &str) -> Result<(), LoadError> {
        self.require_plugin(list.as_ref(), &["host_list", "advanced_host_list"])?;
        self.set_source(list.into(), Value::Null);
        for entry in list.split(',').map(str::trim).filter(|e| !e.is_empty()) {
            (self.add_address(entry, UNGROUPED, Arc::default())).map_err(LoadError::List)?;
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

    /// Whether a file holds YAML under a name such as `old.yml.off`. Ansible cannot parse such a
    /// file, so its hosts take no part in a run.
    fn is_misnamed_yaml(&self, path: &Path, loader: &Loader) -> Result<bool, LoadError> {
        let Some(extension) = path.extension() else {
            return Ok(false);
        };
        let ending = format!(".{}", extension.to_string_lossy());
        if !path.is_file() || self.config.source_endings.contains(&ending) {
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
    fn require_plugin(&self, source: &Path, names: &[&str]) -> Result<(), LoadError> {
        let mut enabled = self.config.plugins.iter();
        if enabled.any(|it| names.contains(&PluginName::new(it).short())) {
            return Ok(());
        }
        let problem = Problem::DisabledPlugin(names[0].into());
        Err(LoadError::Syntax(Location::Source(source.into()), problem))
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
        let refuse = |why: &str| Err(LoadError::Syntax(Location::Source(path.into()), why.into()));
        let extension = path.extension().and_then(OsStr::to_str);
        // On some file systems every file is executable, so that alone makes no script.
        let programs: [&[u8]; 3] = [b"#!", b"\x7fELF", b"\xcf\xfa\xed\xfe"];
        if is_executable && programs.iter().any(|start| bytes.starts_with(start)) {
            self.require_plugin(path, &["script"])?;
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
                Some(name) => self.require_plugin(path, &["auto", name])?,
                None => self.require_plugin(path, &["yaml"])?,
            }
            plugin::read(self, &node, path, plugins).unwrap_or_else(|| yaml::read(self, &node))
        } else if bytes.starts_with(b"#!/") {
            refuse("this script is not executable; run chmod +x on it")
        } else {
            // Packages of Ansible install an /etc/ansible/hosts that has only comments.
            if first_line(&String::from_utf8_lossy(&bytes)).is_some() {
                self.require_plugin(path, &["ini"])?;
            }
            ini::read(self, path, &bytes).map_err(|(line, problem)| {
                LoadError::Syntax(Location::Line(path.into(), line), problem)
            })
        }
    }
}

/// Returns the absolute path of a source, with `~` expanded, and without `..` where that names the
/// same file.
fn locate(source: &str) -> Result<PathBuf, LoadError> {
    let given = &expand_home(source);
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

/// Returns the lines of a file that are not blank, trimmed and without a byte order mark.
pub(crate) fn filled_lines(text: &str) -> impl Iterator<Item = &str> {
    let lines = text.trim_start_matches('\u{feff}').split(['\n', '\r']);
    lines.map(str::trim).filter(|line| !line.is_empty())
}

/// Returns the first line that is neither blank nor a comment.
fn first_line(text: &str) -> Option<&str> {
    filled_lines(text).find(|line| !line.starts_with(['#', ';']))
}

/// Whether a source is YAML and not INI. Its first line decides, since either format is found under
/// any name.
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

/// Returns the names and paths in a folder, sorted.
pub(crate) fn sorted_entries(folder: &Path) -> Result<Vec<(String, PathBuf)>, LoadError> {
    let named = |entry: fs::DirEntry| (entry.file_name().to_string_lossy().into(), entry.path());
    let mut entries: Vec<(String, _)> = fs::read_dir(folder)
        .and_then(|entries| entries.map(|entry| entry.map(named)).collect())
        .map_err(LoadError::unreadable(folder))?;
    entries.sort();
    Ok(entries)
}
