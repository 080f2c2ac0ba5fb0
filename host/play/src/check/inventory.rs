//! The inventory's files, as a scan reads them. No script or plugin is run.

use std::path::{Path, PathBuf};

use walkdir::WalkDir;
use wexec_client::manifest::expand_home;

use super::blocker::line_of;
use super::scan::Scan;
use crate::plugins::is_native_inventory;

const VARS_FOLDERS: [&str; 2] = ["group_vars", "host_vars"];

impl Scan<'_> {
    /// Checks the YAML sources, and the variables beside all sources and the playbook.
    pub fn inventory(&mut self) {
        let settings = &self.checker.state.settings;
        let sources = Vec::from_iter(settings.inventory_sources.iter().map(expand_home));
        let sources = sources.into_iter().filter(|source| source.exists());
        let mut folders = Vec::from_iter(settings.folder.clone());
        for source in sources {
            self.sources_in(&source);
            folders.push(if source.is_dir() {
                source
            } else {
                source.with_file_name("")
            });
        }
        for folder in folders {
            for name in VARS_FOLDERS {
                self.variables_in(&std::path::absolute(folder.join(name)).unwrap_or_default());
            }
        }
        let python = self.checker.resolver.python();
        let own = python.plugins.iter().filter(|it| it.kind == "inventory");
        let enabled = own.filter(|it| settings.config.inventory_config.plugins.contains(&it.name));
        for plugin in enabled {
            self.plugins
                .entry(("inventory", plugin.name.clone()))
                .or_default();
        }
    }

    fn sources_in(&mut self, source: &Path) {
        let is_source = |entry: &walkdir::DirEntry| {
            let name = entry.file_name().to_string_lossy();
            entry.depth() == 0 || !name.starts_with('.') && !VARS_FOLDERS.contains(&&*name)
        };
        let entries = WalkDir::new(source)
            .follow_links(true)
            .into_iter()
            .filter_entry(is_source);
        let is_yaml = |path: &PathBuf| {
            path.extension()
                .is_some_and(|it| it == "yml" || it == "yaml")
        };
        for path in entries.flatten().map(|it| it.into_path()).filter(is_yaml) {
            let Some(node) = path
                .is_file()
                .then(|| self.checker.state.loader.node(&path).ok())
                .flatten()
            else {
                continue;
            };
            match node
                .get("plugin")
                .and_then(|it| Some((it.as_str()?, &it.place)))
            {
                Some((name, _)) if is_native_inventory(&self.checker.resolver, name) => {}
                Some((name, place)) => {
                    self.uses(("inventory", name.to_owned()), line_of(Some(place)))
                }
                None => self.node(&node),
            }
        }
    }
}
