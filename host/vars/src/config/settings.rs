//! Finding the file, and taking typed values out of it and the variables.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use indexmap::IndexMap;
use wexec_manifest::PluginName;

use super::ConfigError;
use super::ini::{self, Entry};
use crate::LoadError;

const FILE_NAME: &str = "ansible.cfg";
const PREFIX: &str = "ANSIBLE_";

type Result<T> = std::result::Result<T, ConfigError>;

#[derive(Default)]
pub(super) struct Settings {
    pub file: Option<PathBuf>,
    folder: PathBuf,
    variables: BTreeMap<String, String>,
    entries: IndexMap<String, Entry>,
    known: BTreeSet<String>,
    warnings: Vec<String>,
}

/// A value, and where it was set.
pub(super) struct Found {
    pub value: String,
    setting: String,
    /// What a relative path starts from.
    base: PathBuf,
}

impl Found {
    pub fn error(&self, problem: String) -> ConfigError {
        let setting = self.setting.clone();
        ConfigError::Value { setting, problem }
    }

    fn mistyped(&self, wanted: &str) -> ConfigError {
        let hint = if self.value.contains('#') {
            " (after a value, a comment starts with ;)"
        } else {
            ""
        };
        self.error(format!(
            "{:?} is not supported; write {wanted}{hint}",
            self.value
        ))
    }

    pub fn to_bool(&self) -> Result<bool> {
        wexec_manifest::to_bool(&self.value).ok_or_else(|| self.mistyped("true or false"))
    }

    pub fn items(&self, separator: char) -> impl Iterator<Item = &str> {
        let items = self.value.split(separator).map(|item| unquote(item.trim()));
        items.filter(|item| !item.is_empty())
    }
}

impl Settings {
    pub fn find(folder: &Path, variables: BTreeMap<String, String>, system: &Path) -> Result<Self> {
        let mut settings = Self {
            folder: folder.into(),
            variables,
            ..Self::default()
        };
        if let Some(path) = settings.choose_file(system) {
            let bytes = fs::read(&path).map_err(|source| LoadError::Unreadable {
                path: path.clone(),
                source,
            })?;
            let entries =
                crate::loader::utf8(&bytes, &path).and_then(|text| ini::read(text, &path));
            settings.entries = entries.map_err(LoadError::from)?;
            settings.file = Some(path);
        }
        Ok(settings)
    }

    fn choose_file(&mut self, system: &Path) -> Option<PathBuf> {
        if let Some(mut named) = self.path("ANSIBLE_CONFIG") {
            if named.is_dir() {
                named.push(FILE_NAME);
            }
            if named.exists() {
                return Some(named);
            }
            let named = named.display();
            (self.warnings).push(format!(
                "ANSIBLE_CONFIG names {named}, which does not exist"
            ));
        }
        let here = self.folder.join(FILE_NAME);
        if here.exists() {
            if fs::metadata(&self.folder).is_ok_and(|it| it.permissions().mode() & 0o002 == 0) {
                return Some(here);
            }
            self.warnings.push(format!(
                "{} is not read, because anyone can write to its folder; \
                 chmod o-w the folder, or name the file in ANSIBLE_CONFIG",
                here.display()
            ));
        }
        let at_home = (self.variables.get("HOME")).map(|home| Path::new(home).join(".ansible.cfg"));
        (at_home.into_iter().chain([system.into()])).find(|path| path.exists())
    }

    /// Returns the first of the names that is set, unless it is set to nothing.
    fn look_up(&self, names: &str) -> Option<Found> {
        self.first(names).filter(|found| !found.value.is_empty())
    }

    fn first(&self, names: &str) -> Option<Found> {
        names.split(' ').find_map(|name| {
            if name.starts_with(PREFIX) {
                return Some(Found {
                    value: self.variables.get(name)?.clone(),
                    setting: name.into(),
                    base: self.folder.clone(),
                });
            }
            let (entry, file) = (self.entries.get(&full_name(name))?, self.file.as_ref()?);
            Some(Found {
                value: unquote(entry.value.trim()).into(),
                setting: format!("{}:{}: {name}", file.display(), entry.line),
                base: file.parent()?.into(),
            })
        })
    }

    pub fn take(&mut self, names: &str) -> Option<Found> {
        (self.take_even_empty(names)).filter(|found| !found.value.is_empty())
    }

    pub fn take_even_empty(&mut self, names: &str) -> Option<Found> {
        self.known.extend(names.split(' ').map(full_name));
        self.first(names)
    }

    /// Returns a list. A setting that is set to nothing is an empty list, and not the default.
    pub fn list(&mut self, names: &str, default: &str) -> Vec<String> {
        match self.take_even_empty(names) {
            Some(found) => found.items(',').map(str::to_owned).collect(),
            None => default.split_terminator(',').map(str::to_owned).collect(),
        }
    }

    /// Returns a program's path, and refuses a line with arguments.
    pub fn program(&mut self, names: &str) -> Result<Option<String>> {
        match self.take(names) {
            Some(found) if found.value.contains(char::is_whitespace) => {
                Err(found.mistyped("the path of a program, without arguments"))
            }
            found => Ok(found.map(|found| found.value)),
        }
    }

    pub fn unset(&mut self, names: &str) {
        for name in names.split(' ') {
            self.variables.remove(name);
            self.entries.shift_remove(&full_name(name));
        }
    }

    pub fn ignore_if_off(&mut self, names: &str) {
        if (self.look_up(names)).is_none_or(|found| matches!(found.to_bool(), Ok(false))) {
            self.take(names);
        }
    }

    pub fn origin(&self, names: &str) -> Option<String> {
        Some(self.look_up(names)?.setting)
    }

    pub fn text(&mut self, names: &str) -> Option<String> {
        Some(self.take(names)?.value)
    }

    pub fn boolean(&mut self, names: &str) -> Result<Option<bool>> {
        self.take(names).map(|found| found.to_bool()).transpose()
    }

    pub fn number<T: FromStr>(&mut self, names: &str) -> Result<Option<T>> {
        let wanted = "a positive whole number in the usual range";
        let parse = |found: Found| found.value.parse().map_err(|_| found.mistyped(wanted));
        self.take(names).map(parse).transpose()
    }

    pub fn seconds(&mut self, names: &str) -> Result<Option<Duration>> {
        let seconds = self.number::<u32>(names)?;
        Ok(seconds.map(|seconds| Duration::from_secs(seconds.into())))
    }

    pub fn choice<T: Copy>(&mut self, names: &str, choices: &[(&str, T)]) -> Result<Option<T>> {
        let Some(found) = self.take(names) else {
            return Ok(None);
        };
        let word = PluginName::new(&found.value).short();
        let words: Vec<_> = choices.iter().map(|(word, _)| *word).collect();
        match words.iter().position(|known| *known == word) {
            Some(index) => Ok(Some(choices[index].1)),
            None => Err(found.mistyped(&words.join(" or "))),
        }
    }

    pub fn path(&mut self, names: &str) -> Option<PathBuf> {
        let found = self.take(names)?;
        Some(self.resolve(&found.value, &found.base))
    }

    pub fn paths(&mut self, names: &str, separator: char) -> Option<Vec<PathBuf>> {
        let found = self.take(names)?;
        let paths = found.items(separator);
        Some(paths.map(|path| self.resolve(path, &found.base)).collect())
    }

    /// Returns a search path, which by default is `own` below Ansible's home and then the `system`
    /// folders.
    pub fn search_path(&mut self, names: &str, own: &str, system: &str) -> Vec<PathBuf> {
        let home = self.path("ANSIBLE_HOME home");
        let home = home.unwrap_or_else(|| self.expand("~/.ansible").into());
        self.paths(names, ':').unwrap_or_else(|| {
            let own = Some(home.join(own)).filter(|path| path.is_absolute());
            own.into_iter()
                .chain(system.split(':').map(PathBuf::from))
                .collect()
        })
    }

    pub fn plugin_folders(&mut self, kind: &str) -> Vec<PathBuf> {
        let names = format!("{PREFIX}{}_PLUGINS {kind}_plugins", kind.to_uppercase());
        let own = format!("plugins/{kind}");
        self.search_path(&names, &own, &format!("/usr/share/ansible/{own}"))
    }

    /// Returns vault ids. Their paths start from the working folder, wherever they are set.
    pub fn vault_ids(&mut self, names: &str) -> Vec<String> {
        let found = self.take(names);
        let expand = |id: &str| match id.split_once('@') {
            Some((label, source)) => format!("{label}@{}", self.expand(source)),
            None => self.expand(id),
        };
        (found.iter().flat_map(|ids| ids.items(',')).map(expand)).collect()
    }

    fn resolve(&self, path: &str, base: &Path) -> PathBuf {
        let path = self.expand(&path.replace("{{CWD}}", &self.folder.to_string_lossy()));
        let mut clean = PathBuf::new();
        for part in base.join(path).components() {
            match part {
                Component::ParentDir => _ = clean.pop(),
                _ => clean.push(part),
            }
        }
        clean
    }

    /// Replaces `~`, `$NAME` and `${NAME}`. A name that is not set stays.
    fn expand(&self, path: &str) -> String {
        let mut pieces = path.split('$');
        let mut out = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let end = piece.find(|c: char| !c.is_ascii_alphanumeric() && c != '_');
            let braced = piece.strip_prefix('{').and_then(|it| it.split_once('}'));
            let (name, rest) = braced.unwrap_or(piece.split_at(end.unwrap_or(piece.len())));
            match self.variables.get(name) {
                Some(value) => out.extend([value, rest]),
                None => out.extend(["$", piece]),
            }
        }
        match self.variables.get("HOME") {
            Some(home) if out == "~" || out.starts_with("~/") => format!("{home}{}", &out[1..]),
            _ => out,
        }
    }

    pub fn into_warnings(mut self) -> Vec<String> {
        // Galaxy's settings are for ansible-galaxy, which shares the file.
        let is_unknown = |name: &&String| {
            let is_galaxy = name.starts_with("galaxy") || name.starts_with("ANSIBLE_GALAXY_");
            !self.known.contains(*name) && !is_galaxy
        };
        let variables = (self.variables.keys()).filter(|name| name.starts_with(PREFIX));
        let unknown: Vec<_> = (self.entries.keys().chain(variables).filter(is_unknown))
            .map(|name| name.strip_prefix("defaults.").unwrap_or(name))
            .collect();
        if !unknown.is_empty() {
            let names = unknown.join(", ");
            (self.warnings).push(format!("wexec does not support these settings: {names}"));
        }
        self.warnings
    }
}

fn full_name(name: &str) -> String {
    if name.starts_with(PREFIX) || name.contains('.') {
        name.into()
    } else {
        format!("defaults.{name}")
    }
}

fn unquote(text: &str) -> &str {
    let within = |quote| text.strip_prefix(quote)?.strip_suffix(quote);
    within('"').or(within('\'')).unwrap_or(text)
}
