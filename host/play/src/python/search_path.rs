//! From a name to one of Ansible's modules, in Ansible's order.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use wexec_client::{Client, ModuleError};
use wexec_vars::Config;

use super::installation::Installation;
use super::module::{PythonModule, is_program};
use super::plugins::{Plugin, configured_plugins, plugins_beside};
use super::routing::{CORE, is_plain, split};
use crate::actions::short_name;
use crate::model::Action;

const MAX_REDIRECTS: usize = 32;
/// Ansible calls a library's module of such a name from an action plugin, with other arguments.
const BEHIND_PLUGINS: [&str; 8] = [
    "assemble",
    "command",
    "copy",
    "fetch",
    "script",
    "service",
    "shell",
    "unarchive",
];

/// Where Python is looked for. Nothing is read until a name needs it.
#[derive(Debug, Clone, Default)]
pub struct PythonSearchPath {
    /// The folders of playbooks and roles.
    pub(crate) beside: Vec<PathBuf>,
    /// The plugins in those folders, and in the configured ones.
    pub(crate) plugins: Vec<Plugin>,
    pub(super) collections: Vec<PathBuf>,
    pub(super) configured_collections: Vec<PathBuf>,
    pub(super) configured_utilities: Vec<PathBuf>,
    added: BTreeMap<String, PathBuf>,
    configured: BTreeMap<String, PathBuf>,
    pub(super) cache: Arc<Cache>,
}

#[derive(Default)]
pub struct Cache {
    installation: OnceLock<Result<Installation, String>>,
    pub runtimes: Mutex<HashMap<PathBuf, Arc<serde_json::Value>>>,
    modules: Mutex<HashMap<PathBuf, PythonModule>>,
}

impl std::fmt::Debug for Cache {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Cache").finish_non_exhaustive()
    }
}

type Found = Result<Option<Action>, ModuleError>;

impl PythonSearchPath {
    pub fn new(config: &Config) -> PythonSearchPath {
        let of_kind = |(kind, folders): (&&str, &Vec<PathBuf>)| {
            Vec::from_iter(folders.iter().flat_map(|it| configured_plugins(kind, it)))
        };
        PythonSearchPath {
            plugins: config.plugin_folders.iter().flat_map(of_kind).collect(),
            configured_collections: config.collections_path.clone(),
            configured_utilities: config.module_utils.clone(),
            ..PythonSearchPath::default()
        }
    }

    /// Takes a file of a library, if it is a module.
    pub fn add_file(&mut self, path: &Path, is_configured: bool) {
        let name = path.file_stem().and_then(|name| name.to_str());
        let name = name.filter(|name| is_plain(name) && !name.contains('.'));
        let is_module = || match path.extension().map(|it| it.to_str().unwrap_or_default()) {
            Some("py") => true,
            None | Some("sh" | "bash" | "pl" | "rb") => is_program(path),
            Some(_) => false,
        };
        if let Some(name) = name.filter(|_| is_module()) {
            let known = if is_configured {
                &mut self.configured
            } else {
                &mut self.added
            };
            known.entry(name.to_owned()).or_insert(path.to_owned());
        }
    }

    /// For the `module_utils` and the plugins of a playbook or a role.
    pub fn add_beside(&mut self, folder: &Path) {
        self.beside.push(folder.to_owned());
        self.plugins.extend(plugins_beside(folder));
    }

    pub fn add_collections_beside(&mut self, playbook_folder: &Path) {
        let root = playbook_folder.join("collections");
        if !self.collections.contains(&root) {
            self.collections.push(root);
        }
    }

    pub fn library_file(&self, name: &str) -> Option<&Path> {
        let found = self.added.get(name).or(self.configured.get(name));
        found.map(PathBuf::as_path)
    }

    pub(super) fn installation(&self) -> Result<&Installation, &String> {
        let found = self.cache.installation.get_or_init(Installation::find);
        found.as_ref()
    }

    /// The Python of the controller's ansible-core, if that is known.
    pub fn controller_python(&self) -> Option<&Path> {
        self.installation().ok()?.python.as_deref()
    }

    /// What a short name stands for in the first of these collections that has it.
    pub fn in_collections(&self, client: &Client, name: &str, listed: &[Arc<str>]) -> Found {
        let is_short = is_plain(name) && !name.contains('.');
        for collection in listed.iter().filter(|_| is_short) {
            if &**collection == "ansible.legacy" {
                break;
            }
            if let Some(action) = self.follow(client, &format!("{collection}.{name}"))? {
                return Ok(Some(action));
            }
        }
        Ok(None)
    }

    pub fn in_libraries(&self, name: &str) -> Found {
        let Some(path) = self.library_file(name) else {
            return Ok(None);
        };
        if BEHIND_PLUGINS.contains(&name) {
            let why = format!(
                "{} stands in for a module that Ansible calls from an action plugin; rename it, or write ansible.builtin.{name}",
                path.display()
            );
            return Err(unsupported(name, why));
        }
        self.module(name, path, format!("ansible.legacy.{name}"))
    }

    /// For a name that neither wexec nor a library has. `unknown` is wexec's own complaint.
    pub fn elsewhere(
        &self,
        client: &Client,
        name: &str,
        unknown: ModuleError,
    ) -> Result<Action, ModuleError> {
        let short = name.strip_prefix("ansible.legacy.").unwrap_or(name);
        let full = match split(short) {
            _ if !is_plain(name) => return Err(unknown),
            Some(_) => short.to_owned(),
            None => format!("{CORE}.{short}"),
        };
        // An earlier task may have written it since the libraries were listed.
        let mut files = (self.beside.iter()).map(|it| it.join(format!("library/{short}.py")));
        if !short.contains('.')
            && let Some(path) = files.find(|path| path.is_file())
            && let Some(action) = self.module(short, &path, format!("ansible.legacy.{short}"))?
        {
            return Ok(action);
        }
        if let Some(action) = self.follow(client, &full)? {
            return Ok(action);
        }
        let (collection, short) = split(&full).unwrap_or_default();
        let mut why = match (collection, self.installation()) {
            (CORE, Ok(_)) => return Err(unknown),
            (CORE, Err(why)) => why.clone(),
            _ => self.lacks(collection),
        };
        if let ModuleError::Unknown { nearest, .. } = unknown
            && let Some(near) = nearest
            && (collection == CORE
                || near == short
                || client.module(&format!("{collection}.{near}")).is_ok())
        {
            why = format!("did you mean `{near}`? If not, {why}");
        }
        let name = name.to_owned();
        Err(ModuleError::Absent { name, why })
    }

    fn lacks(&self, collection: &str) -> String {
        match (self.collection(collection), self.installation()) {
            (Some(folder), _) => format!("the collection in {} lacks it", folder.display()),
            (None, Ok(_)) => format!(
                "{collection} is not installed, so run: ansible-galaxy collection install {collection}"
            ),
            (None, Err(why)) => format!("{collection} is not installed, and {why}"),
        }
    }

    /// Follows a full name through its redirects. At each step a module of wexec's own wins.
    fn follow(&self, client: &Client, written: &str) -> Found {
        let mut name = written.to_owned();
        for _ in 0..MAX_REDIRECTS {
            let Some((collection, short)) = split(&name).filter(|_| is_plain(&name)) else {
                return Ok(None);
            };
            match Action::find(client, &name) {
                Action::Unsupported(_) => {}
                own => return Ok(Some(own)),
            }
            let (plugins, package) = match collection {
                CORE => {
                    let core = self.installation().ok().map(Installation::folder);
                    (core, "ansible".to_owned())
                }
                _ => (
                    (self.collection(collection)).map(|folder| folder.join("plugins")),
                    format!("ansible_collections.{collection}.plugins"),
                ),
            };
            let file = |folder: &str, extension: &str| {
                let below = format!("{folder}/{}{extension}", short.replace('.', "/"));
                Some(plugins.as_ref()?.join(below)).filter(|path| path.is_file())
            };
            let module = file("modules", ".py").or_else(|| file("modules", ""));
            // ansible-core's long list is only about the modules that it no longer has.
            let runtime = if module.is_some() && collection == CORE {
                Arc::default()
            } else {
                self.runtime(collection)?
            };
            let routes = &runtime["plugin_routing"];
            let (route, of_action) = (&routes["modules"][short], &routes["action"][short]);
            if let Some(grave) = route.get("tombstone").or(of_action.get("tombstone")) {
                let advice = grave["warning_text"].as_str().unwrap_or_default();
                let why = format!("it was removed from {collection}. {advice}");
                return Err(unsupported(written, why.trim_end().to_owned()));
            }
            if let Some(target) = route["redirect"].as_str() {
                name = target.to_owned();
                continue;
            }
            let actions = if collection == CORE {
                "plugins/action"
            } else {
                "action"
            };
            let routed = (route["action_plugin"].as_str()).or(of_action["redirect"].as_str());
            let plugin = file(actions, ".py").map(|path| path.display().to_string());
            if let Some(plugin) = routed.or(plugin.as_deref()) {
                return Err(in_plugin(written, plugin));
            }
            if file("modules", ".ps1").is_some() {
                let why = "it is written in PowerShell, for Windows; leave such hosts to Ansible";
                return Err(unsupported(written, why.to_owned()));
            }
            return match module {
                Some(path) => self.module(&name, &path, format!("{package}.modules.{short}")),
                None if name == written => Ok(None),
                None => Err(ModuleError::Absent {
                    name: short_name(written).to_owned(),
                    why: format!("it is now {name}, but {}", self.lacks(collection)),
                }),
            };
        }
        let why = format!("its redirects go round in a circle, through {name}");
        Err(unsupported(written, why))
    }

    /// In Ansible such a plugin wins over any module or action of its name.
    pub fn refuse_own_plugin(&self, name: &str) -> Result<(), ModuleError> {
        let mut plugins = self.plugins.iter();
        match plugins.find(|plugin| plugin.kind == "action" && plugin.name == name) {
            Some(plugin) => Err(in_plugin(name, &plugin.path.display().to_string())),
            None => Ok(()),
        }
    }

    fn module(&self, name: &str, path: &Path, entry: String) -> Found {
        let mut modules = self.cache.modules.lock();
        if !modules.contains_key(path) {
            modules.insert(path.to_owned(), PythonModule::read(name, path, entry)?);
        }
        Ok(modules.get(path).cloned().map(Action::Python))
    }
}

fn unsupported(name: &str, why: String) -> ModuleError {
    let name = short_name(name).to_owned();
    ModuleError::Unsupported { name, why }
}

fn in_plugin(name: &str, plugin: &str) -> ModuleError {
    let why = format!(
        "its work is done by an action plugin ({plugin}), which runs only inside Ansible; use other modules, or keep this play in Ansible, where wexec.core.run calls wexec's modules"
    );
    unsupported(name, why)
}
