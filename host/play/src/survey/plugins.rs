//! Finding the Python plugin behind a name that wexec lacks. Plugins are read, and never run.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use crate::Engine;

const MOST_REDIRECTS: usize = 8;

pub(super) struct Plugins<'a> {
    engine: &'a Engine,
    known: HashMap<(&'static str, String), Option<PathBuf>>,
}

impl<'a> Plugins<'a> {
    pub fn new(engine: &'a Engine) -> Plugins<'a> {
        let known = HashMap::new();
        Plugins { engine, known }
    }

    /// For when more roles may have been read.
    pub fn forget(&mut self) {
        self.known.clear();
    }

    /// `kind` is `action`, `filter`, `test` or `lookup`.
    pub fn find(&mut self, kind: &'static str, name: &str) -> Option<PathBuf> {
        let key = (kind, name.to_owned());
        if !self.known.contains_key(&key) {
            self.known.insert(key.clone(), self.search(kind, name));
        }
        self.known[&key].clone()
    }

    fn search(&self, kind: &str, name: &str) -> Option<PathBuf> {
        let mut name = name.to_owned();
        for _ in 0..MOST_REDIRECTS {
            let short = name.rsplit('.').next()?;
            let found = self
                .folders(kind, &name)
                .iter()
                .find_map(|folder| match kind {
                    "filter" | "test" => file_that_lists(folder, short),
                    _ => Some(folder.join(format!("{short}.py"))).filter(|path| path.is_file()),
                });
            // An action's redirects were followed when its module was looked for.
            if found.is_some() || kind == "action" {
                return found;
            }
            name = self.redirect(kind, &name)?;
        }
        None
    }

    fn folders(&self, kind: &str, name: &str) -> Vec<PathBuf> {
        if !(name.chars()).all(|c| c.is_alphanumeric() || "_.".contains(c)) {
            return Vec::new();
        }
        let places = &self.engine.library.borrow().python;
        match Vec::from_iter(name.trim_start_matches("ansible.legacy.").split('.'))[..] {
            [namespace, collection, ref below @ .., _] => {
                let collection = places.collection(&format!("{namespace}.{collection}"));
                let within = |it: PathBuf| it.join("plugins").join(kind).join(below.join("/"));
                Vec::from_iter(collection.map(within))
            }
            [_] => {
                let configured = self.engine.world.settings.config.plugin_folders.get(kind);
                (places.beside.iter())
                    .map(|folder| folder.join(format!("{kind}_plugins")))
                    .chain(configured.into_iter().flatten().cloned())
                    .collect()
            }
            _ => Vec::new(),
        }
    }

    fn redirect(&self, kind: &str, name: &str) -> Option<String> {
        let (collection, short) = name.rsplit_once('.').unwrap_or(("ansible.builtin", name));
        let runtime = self.engine.library.borrow().python.runtime(collection);
        let route = &runtime.ok()?["plugin_routing"][kind][short];
        route["redirect"].as_str().map(str::to_owned)
    }

    /// What to say of a name that wexec lacks, and its file. `None` if no plugin can explain it.
    pub fn explain(&mut self, kind: &'static str, name: &str) -> Option<(String, Option<PathBuf>)> {
        let path = self.find(kind, name);
        let what = match (&path, kind) {
            (Some(path), _) => {
                let path = path.display();
                format!("the {kind} '{name}' is a Python plugin, which wexec does not run: {path}")
            }
            // A plugin may work out its names when it runs.
            (None, "filter" | "test") => {
                let folders = self
                    .folders(kind, name)
                    .into_iter()
                    .filter(|it| it.is_dir());
                let folders = Vec::from_iter(folders.map(|it| it.display().to_string()));
                let folders = Some(folders.join(", ")).filter(|all| !all.is_empty())?;
                format!(
                    "wexec has no {kind} named '{name}', and does not run the Python plugins in {folders}"
                )
            }
            (None, _) => return None,
        };
        let instead = match kind {
            "action" => "do its work with other tasks",
            "lookup" => "use another lookup, such as `pipe`, or a task on localhost",
            "test" => "write the condition with the built-in tests",
            _ => "use the built-in filters, or a task on localhost",
        };
        let or = "or keep this play on Ansible, with wexec.core.run";
        Some((format!("{what}\n{instead}; {or}"), path))
    }
}

/// One file may hold many filters or tests, as the keys of a mapping.
fn file_that_lists(folder: &Path, name: &str) -> Option<PathBuf> {
    let files = folder.read_dir().ok()?.flatten().map(|entry| entry.path());
    let mut files = Vec::from_iter(files.filter(|path| path.extension() == Some("py".as_ref())));
    files.sort();
    let read = |path: &Path| {
        let bytes = std::fs::read(path).unwrap_or_default();
        String::from_utf8_lossy(&bytes).replace('"', "'")
    };
    let has = |path: &&PathBuf, key: &str| read(path).contains(key);
    let named = files
        .iter()
        .find(|path| path.file_stem() == Some(name.as_ref()));
    let keys = [
        format!("'{name}':"),
        format!("def {name}("),
        format!("{name}={name}"),
    ];
    let listing = || (keys.iter()).find_map(|key| files.iter().find(|path| has(path, key)));
    named.or_else(listing).cloned()
}
