//! Telling what kind of source `-i` names, and reading it.

mod exchange;
mod ini;
mod json;
pub(crate) mod plugin;
mod script;
mod toml;
mod yaml;

use std::ffi::OsStr;
use std::os::unix::fs::PermissionsExt;
use std::path::{self, Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use wexec_manifest::{PluginName, expand_home};
use wexec_vars::yaml::Node;
use wexec_vars::{InventoryConfig, Loader, Value};

use crate::model::UNGROUPED;
use crate::{Inventory, LoadError, Location, Parsed, Plugins, Problem, address};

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
        Err(wrong_source(
            source,
            Problem::DisabledPlugin(names[0].into()),
        ))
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
        let format = Format::of(path, &bytes, is_executable);
        let mut node = None;
        if format == Format::Yaml {
            // A pipe cannot be read twice.
            let read = match str::from_utf8(&bytes) {
                _ if path.is_file() => loader.node(path),
                Ok(text) => loader.parse_node(text, path),
                Err(_) => return Err(wrong_source(path, "this is not UTF-8; convert it to UTF-8")),
            };
            if let Ok(node) = &read
                && let Some(name) = node.get("plugin").and_then(|name| name.as_str())
            {
                self.require_plugin(path, &["auto", name])?;
                return plugin::read(self, node, path, plugins).unwrap_or(Ok(()));
            }
            node = Some(read);
        }
        // As in Ansible, the enabled plugins are offered the source in their order.
        // Those of collections take only a file that names them, or one of their own kind.
        let extension = path.extension().and_then(OsStr::to_str);
        let only_own = self.require_plugin(path, &[format.plugin()]).is_ok()
            && (format != Format::Ini || matches!(extension, None | Some("ini")));
        let (mut own, mut failure) = (None, None);
        for name in self.config.plugins.clone() {
            if plugins.can_parse(&name, only_own) {
                match plugin::parse(self, &name, path, plugins)? {
                    Parsed::Additions(_) => return Ok(()),
                    Parsed::Failed(why) => failure = failure.or(Some(why)),
                    _ => {}
                }
            } else if own.is_none() && PluginName::new(&name).short() == format.plugin() {
                own = Some(self.read(format, path, &bytes, node.take(), loader));
                if let Some(Ok(())) = own {
                    let passed_over =
                        |why| format!("{} is read as {name}, since {why}", path.display());
                    self.warnings.extend(failure.map(passed_over));
                    return Ok(());
                }
            }
        }
        match (failure, own) {
            (Some(why), _) => Err(LoadError::Plugin(path.into(), why.into())),
            (None, Some(failed)) => failed,
            // Packages of Ansible install an /etc/ansible/hosts that has only comments.
            _ if first_line(&String::from_utf8_lossy(&bytes)).is_none() => Ok(()),
            _ => Err(wrong_source(
                path,
                Problem::DisabledPlugin(format.plugin().into()),
            )),
        }
    }

    fn read(
        &mut self,
        format: Format,
        path: &Path,
        bytes: &[u8],
        node: Option<Result<Node, wexec_vars::LoadError>>,
        loader: &Loader,
    ) -> Result<(), LoadError> {
        match (format, node) {
            (_, Some(node)) => yaml::read(self, &node?),
            (Format::Script, _) => script::read(self, path, loader),
            (Format::Toml, _) => {
                toml::read(self, bytes).map_err(|problem| wrong_source(path, problem))
            }
            _ if bytes.starts_with(b"#!/") => Err(wrong_source(
                path,
                "this script is not executable; run chmod +x on it",
            )),
            _ => ini::read(self, path, bytes).map_err(|(line, problem)| {
                LoadError::Syntax(Location::Line(path.into(), line), problem)
            }),
        }
    }
}

/// The kinds of file that the inventory reads itself.
#[derive(Clone, Copy, PartialEq)]
enum Format {
    Script,
    Toml,
    Yaml,
    Ini,
}

impl Format {
    fn of(path: &Path, bytes: &[u8], is_executable: bool) -> Format {
        let extension = path.extension().and_then(OsStr::to_str);
        // On some file systems every file is executable, so that alone makes no script.
        let programs: [&[u8]; 3] = [b"#!", b"\x7fELF", b"\xcf\xfa\xed\xfe"];
        match extension {
            _ if is_executable && programs.iter().any(|it| bytes.starts_with(it)) => Format::Script,
            Some("toml") => Format::Toml,
            _ if is_yaml(bytes, extension) => Format::Yaml,
            _ => Format::Ini,
        }
    }

    /// Returns the name of Ansible's plugin for it.
    fn plugin(self) -> &'static str {
        match self {
            Format::Script => "script",
            Format::Toml => "toml",
            Format::Yaml => "yaml",
            Format::Ini => "ini",
        }
    }
}

fn wrong_source(path: &Path, problem: impl Into<Problem>) -> LoadError {
    LoadError::Syntax(Location::Source(path.into()), problem.into())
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
