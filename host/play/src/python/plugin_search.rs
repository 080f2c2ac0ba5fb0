//! From the name of a plugin to its file, and from there to the folders that need approval.

use std::path::{Path, PathBuf};

use indexmap::IndexSet;
use wexec_client::manifest::PluginName;

use super::installation::Installation;
use super::plugins::{ANY_NAME, PluginFile, within};
use super::routing::{CORE, collection_of, is_plain, split};
use super::search_path::PythonSearchPath;

const MAX_REDIRECTS: usize = 8;
/// The kinds of which Ansible imports every file in the user's folders, whichever is asked for.
const IMPORTED_TOGETHER: [&str; 3] = ["filter", "test", "vars"];

impl PythonSearchPath {
    /// Returns a number that changes whenever a name may come to mean another plugin.
    pub fn generation(&self) -> usize {
        self.plugin_folders.len() + self.collections.len()
    }

    /// Returns the folders of playbooks, beside which collections are looked for.
    pub fn playbook_folders(&self) -> impl Iterator<Item = PathBuf> {
        let folders = self.collections.iter().filter_map(|root| root.parent());
        folders.filter_map(|folder| std::path::absolute(Path::new(".").join(folder)).ok())
    }

    /// Returns the controller's ansible-core, if plugins can run on it.
    pub fn installation_for_plugins(&self) -> Result<&Installation, String> {
        let found = self.installation().map_err(String::clone)?;
        let numbers = found.version.split('.').map(|it| it.parse().unwrap_or(0));
        if Vec::from_iter(numbers) < vec![2, 19] {
            let (version, site) = (&found.version, found.site.display());
            return Err(format!(
                "plugins need ansible-core 2.19 or later, and {site} has {version}"
            ));
        }
        Ok(found)
    }

    /// Returns the file that provides a name, as far as reading can tell.
    pub fn find_plugin(&self, kind: &'static str, name: &str) -> Option<PathBuf> {
        let key = (self.generation(), kind, name.to_owned());
        if let Some(known) = self.cache.plugins.lock().get(&key) {
            return Some(known.clone());
        }
        // A name that is not found is looked for again, since a task may install its collection.
        let found = self.search_plugin(kind, name)?;
        self.cache.plugins.lock().insert(key, found.clone());
        Some(found)
    }

    fn search_plugin(&self, kind: &str, name: &str) -> Option<PathBuf> {
        let name = PluginName::new(name).without_legacy();
        if !is_plain(name) {
            return None;
        }
        if split(name).is_some() {
            return self.in_collections(kind, name);
        }
        let own = Vec::from_iter(self.plugins.iter().filter(|it| it.kind == kind).cloned());
        (providing(&own, name))
            .or_else(|| self.in_collections(kind, &format!("{CORE}.{name}")))
            .or_else(|| providing(&own, ANY_NAME))
    }

    fn in_collections(&self, kind: &str, name: &str) -> Option<PathBuf> {
        let mut name = name.to_owned();
        for _ in 0..MAX_REDIRECTS {
            let (collection, below) = split(&name).filter(|_| is_plain(&name))?;
            let root = match collection {
                CORE => self.installation().ok()?.folder(),
                _ => self.collection(collection)?,
            };
            let file = root
                .join("plugins")
                .join(kind)
                .join(below.replace('.', "/") + ".py");
            // ansible-core's long list of redirects is only about what it no longer has.
            if collection == CORE && (file.is_file() || file.with_extension("yml").is_file()) {
                let is_topic =
                    matches!(kind, "filter" | "test") && !file.with_extension("yml").is_file();
                return (!is_topic).then_some(file);
            }
            let runtime = self.runtime(collection).ok()?;
            let route = &runtime["plugin_routing"][kind][below];
            if let Some(target) = route["redirect"].as_str() {
                name = match split(target) {
                    Some(_) => target.to_owned(),
                    None => format!("{collection}.{target}"),
                };
                continue;
            }
            if file.is_file() || collection == CORE || !matches!(kind, "filter" | "test") {
                return file.is_file().then_some(file);
            }
            let all = within(kind, file.parent()?, 0);
            let short = below.rsplit('.').next()?;
            return providing(&all, short).or_else(|| providing(&all, ANY_NAME));
        }
        None
    }

    /// Returns what to say of a name that no plugin has.
    pub fn why_no_plugin(&self, kind: &str, name: &str) -> String {
        let is_of_templates = matches!(kind, "filter" | "test" | "lookup");
        let start = if is_of_templates {
            format!("wexec has no {kind} named '{name}'")
        } else {
            format!("there is no {kind} plugin '{name}'")
        };
        match split(name) {
            Some((collection, _))
                if collection != CORE && self.collection(collection).is_none() =>
            {
                format!(
                    "{start}, and {collection} is not installed; run: ansible-galaxy collection install {collection}"
                )
            }
            _ if !is_of_templates && let Err(why) = self.installation() => {
                format!("{start}; {why}")
            }
            _ => start,
        }
    }

    /// Returns the folders from which Ansible imports to run the plugin in `file`.
    pub fn folders_to_approve(&self, kind: &str, file: &Path) -> Vec<PathBuf> {
        let together = self.plugin_folders.iter();
        let together = together.filter(|it| it.kind == kind && IMPORTED_TOGETHER.contains(&kind));
        let mut folders = IndexSet::<_>::from_iter(together.map(|it| it.path.clone()));
        if !self
            .installation()
            .is_ok_and(|core| file.starts_with(core.folder()))
        {
            folders.insert(self.folder_to_approve(file));
        }
        folders.into_iter().collect()
    }

    /// Returns the folder with which a file is approved.
    pub fn folder_to_approve(&self, file: &Path) -> PathBuf {
        let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let parent = real(file.parent().unwrap_or(file));
        let mut own = self.plugin_folders.iter().map(|it| &it.path);
        let own = own.find(|folder| file.starts_with(folder) || parent.starts_with(real(folder)));
        let of_collection = || Some(collection_of(file)?.1.join("plugins"));
        own.cloned().or_else(of_collection).unwrap_or(parent)
    }

    /// Returns the `plugins` of a collection and of the installed ones that it depends on. Any other
    /// folder stands alone.
    pub fn with_dependencies(&self, folder: &Path) -> Vec<PathBuf> {
        let mut folders = IndexSet::from([folder.to_owned()]);
        let mut next = 0;
        while let Some(plugins) = folders.get_index(next) {
            next += 1;
            let manifest = collection_of(plugins).map(|(_, root)| root.join("MANIFEST.json"));
            let manifest = manifest
                .and_then(|path| std::fs::read(path).ok())
                .unwrap_or_default();
            let manifest: serde_json::Value = serde_json::from_slice(&manifest).unwrap_or_default();
            let names = manifest["collection_info"]["dependencies"].as_object();
            let roots = names
                .into_iter()
                .flatten()
                .filter_map(|(name, _)| self.collection(name));
            folders.extend(
                roots
                    .map(|root| root.join("plugins"))
                    .filter(|it| it.is_dir()),
            );
        }
        folders.into_iter().collect()
    }
}

fn providing(plugins: &[PluginFile], name: &str) -> Option<PathBuf> {
    Some(plugins.iter().find(|it| it.name == name)?.path.clone())
}
