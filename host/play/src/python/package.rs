//! A module with the `module_utils` that it imports, as it is approved and sent.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use file_cache::Stamps;
use python_syntax::imports;
use wexec_client::manifest::Digest;
use wexec_client::{ModuleError, Unsandboxed};

use super::archive::zip_archive;
use super::module::{PythonModule, read_file};
use super::no_log::NoLog;
use super::routing::{CORE, is_plain, split};
use super::search_path::PythonSearchPath;

const MAX_FILES: usize = 20_000;
const MAX_BYTES: usize = 256 << 20;
const CORE_UTILITIES: &str = "ansible.module_utils";
/// The folder that is always packed, since ansible-core loads its files by computed names.
const ALWAYS: &str = "_internal";

pub struct Package {
    pub code: Unsandboxed,
    /// The version of the ansible-core that it draws on.
    pub version: String,
    files: BTreeMap<String, Vec<u8>>,
    /// The stamps of its files, but for those of ansible-core.
    pub stamps: Stamps,
    zip: OnceLock<Arc<[u8]>>,
    no_log: OnceLock<NoLog>,
}

impl Package {
    /// Returns the package of a module that imports nothing of Ansible's. It is sent as it is.
    fn of_program(module: &PythonModule, stamps: Stamps) -> Package {
        Package {
            code: Unsandboxed {
                name: module.name().to_owned(),
                path: module.path().to_owned(),
                digest: Digest::of(&[b"program\n", &module.0.bytes[..]].concat()),
                files: vec![module.path().to_owned()],
            },
            version: "2.19.0".to_owned(),
            files: BTreeMap::new(),
            stamps,
            zip: Arc::<[u8]>::from(&module.0.bytes[..]).into(),
            no_log: OnceLock::new(),
        }
    }

    pub fn zip(&self) -> Arc<[u8]> {
        let zip = || zip_archive(&self.files).into();
        self.zip.get_or_init(zip).clone()
    }

    pub fn no_log(&self) -> &NoLog {
        self.no_log.get_or_init(|| {
            let mut found = NoLog::default();
            self.files.values().for_each(|file| found.scan(file));
            found
        })
    }
}

impl PythonModule {
    /// Returns the module's dotted name within its package.
    pub fn entry(&self) -> &str {
        &self.0.entry
    }
}

/// Splits a name within some `module_utils` into the collection and the words below that folder.
pub fn utility(name: &str) -> Option<(&str, Vec<&str>)> {
    let (collection, rest) = match name.strip_prefix("ansible_collections.") {
        Some(rest) => {
            split(rest).and_then(|(it, rest)| Some((it, rest.strip_prefix("plugins.")?)))?
        }
        None => (CORE, name.strip_prefix("ansible.")?),
    };
    let mut words = rest.split('.');
    (words.next() == Some("module_utils")).then(|| (collection, words.collect()))
}

fn root_of(collection: &str) -> String {
    match collection {
        CORE => CORE_UTILITIES.to_owned(),
        _ => format!("ansible_collections.{collection}.plugins.module_utils"),
    }
}

impl PythonSearchPath {
    pub fn pack(&self, module: &PythonModule) -> Result<Package, ModuleError> {
        let unsupported = |why: &str| ModuleError::Unsupported {
            name: module.name().to_owned(),
            why: why.to_owned(),
        };
        let mut stamps = Stamps::default();
        stamps.add(module.path());
        let module = &PythonModule::read(module.name(), module.path(), module.entry().into())?;
        if module.style() != super::NEW_STYLE {
            return Ok(Package::of_program(module, stamps));
        }
        let core = self.installation().map_err(|why| unsupported(why))?;
        let of_core = core.folder().join("module_utils");
        let own = self.beside.iter().map(|it| it.join("module_utils"));
        let own = own.chain(self.configured_utilities.iter().cloned());
        let mut packer = Packer {
            places: self,
            pending: (module.0.imports.iter().cloned())
                .chain([format!("{CORE_UTILITIES}.basic")])
                .chain(names_below(&of_core))
                .collect(),
            folders: own.filter(|it| it.is_dir()).chain([of_core]).collect(),
            collections: BTreeMap::new(),
            files: BTreeMap::from([(file_of(module.entry()), module.0.bytes.clone())]),
            read: vec![module.path().to_owned()],
            size: 0,
        };
        let mut seen = HashSet::new();
        while let Some(name) = packer.pending.pop() {
            if seen.insert(name.clone()) {
                packer.import(&name)?;
            }
            if packer.files.len() > MAX_FILES || packer.size > MAX_BYTES {
                let why = "its module_utils are more than 20,000 files, or 256 MiB";
                return Err(unsupported(why));
            }
        }
        let Packer {
            mut files, read, ..
        } = packer;
        for path in read[1..].iter().filter(|it| !it.starts_with(core.folder())) {
            stamps.add(path);
        }
        // What follows is wexec's own, so an upgrade that changes no file keeps the approval.
        let listing = (files.iter()).map(|(name, bytes)| format!("{} {name}\n", Digest::of(bytes)));
        let digest = Digest::of(listing.collect::<String>().as_bytes());
        let version = format!("__version__ = \"{}\"\n", core.version);
        files.insert("ansible/__init__.py".to_owned(), version.into());
        for name in Vec::from_iter(files.keys().cloned()) {
            for (end, _) in name.match_indices('/') {
                let start = format!("{}/__init__.py", &name[..end]);
                files.entry(start).or_default();
            }
        }
        Ok(Package {
            code: Unsandboxed {
                name: module.name().to_owned(),
                path: module.path().to_owned(),
                digest,
                files: read,
            },
            version: core.version.clone(),
            files,
            stamps,
            zip: OnceLock::new(),
            no_log: OnceLock::new(),
        })
    }
}

fn file_of(name: &str) -> String {
    name.replace('.', "/") + ".py"
}

fn names_below(utilities: &Path) -> Vec<String> {
    let entries = walkdir::WalkDir::new(utilities.join(ALWAYS)).into_iter();
    let name = |path: &Path| {
        let below = path.strip_prefix(utilities).ok()?.to_str()?;
        let below = below.strip_suffix(".py")?.trim_end_matches("/__init__");
        Some(format!("{CORE_UTILITIES}.{}", below.replace('/', ".")))
    };
    (entries.flatten().filter_map(|entry| name(entry.path()))).collect()
}

struct Packer<'a> {
    places: &'a PythonSearchPath,
    /// The folders that make up `ansible.module_utils`. The first to have a file wins.
    folders: Vec<PathBuf>,
    collections: BTreeMap<String, Vec<PathBuf>>,
    pending: Vec<String>,
    files: BTreeMap<String, Vec<u8>>,
    read: Vec<PathBuf>,
    size: usize,
}

impl Packer<'_> {
    /// Adds all that Python loads on the way to `name`. A name that is not found may be a
    /// function, or optional, so it is left to Python.
    fn import(&mut self, name: &str) -> Result<(), ModuleError> {
        let (Some((collection, words)), true) = (utility(name), is_plain(name)) else {
            return Ok(());
        };
        let (root, folders) = (root_of(collection), self.folders_of(collection));
        for depth in 1..=words.len() {
            let below = words[..depth].join("/");
            let dotted = format!("{root}.{}", words[..depth].join("."));
            let start = format!("{}/__init__.py", dotted.replace('.', "/"));
            if self.files.contains_key(&file_of(&dotted)) {
                break;
            } else if self.files.contains_key(&start) {
                continue;
            }
            let forms = |folder: &PathBuf| {
                ["/__init__.py", ".py"].map(|end| folder.join(format!("{below}{end}")))
            };
            match folders.iter().flat_map(forms).find(|path| path.is_file()) {
                Some(path) if path.ends_with("__init__.py") => self.add(start, path, &dotted)?,
                Some(path) => {
                    let package = dotted.rsplit_once('.').unwrap_or_default().0;
                    return self.add(file_of(&dotted), path, package);
                }
                None if folders.iter().any(|it| it.join(&below).is_dir()) => {}
                // What has left ansible-core took its whole top package along.
                None if collection == CORE && depth > 1 => break,
                None => return self.redirect(collection, &words, depth),
            }
        }
        Ok(())
    }

    fn folders_of(&mut self, collection: &str) -> Vec<PathBuf> {
        if collection == CORE {
            return self.folders.clone();
        }
        let known = self.collections.entry(collection.to_owned());
        let folder = || self.places.collection(collection);
        let find = || Vec::from_iter(folder().map(|it| it.join("plugins/module_utils")));
        known.or_insert_with(find).clone()
    }

    fn add(&mut self, name: String, path: PathBuf, package: &str) -> Result<(), ModuleError> {
        let bytes = read_file(&path)?;
        self.pending.append(&mut imports(&bytes, package));
        self.size += bytes.len();
        self.files.insert(name, bytes);
        self.read.push(path);
        Ok(())
    }

    /// Leaves a file at the old name that puts the new one in its place.
    fn redirect(
        &mut self,
        collection: &str,
        words: &[&str],
        from: usize,
    ) -> Result<(), ModuleError> {
        let runtime = self.places.runtime(collection)?;
        let routes = &runtime["plugin_routing"]["module_utils"];
        for depth in (from..=words.len()).rev() {
            let old = words[..depth].join(".");
            let Some(new) = routes[&old]["redirect"].as_str().filter(|it| is_plain(it)) else {
                continue;
            };
            let new = match split(new) {
                Some((collection, rest)) if !new.starts_with("ansible_collections.") => {
                    format!("{}.{rest}", root_of(collection))
                }
                _ => new.to_owned(),
            };
            let text = format!(
                "import importlib\nimport sys\n\nsys.modules[__name__] = importlib.import_module(\"{new}\")\n"
            );
            let folder = format!("{}.{old}", root_of(collection)).replace('.', "/");
            self.files
                .insert(format!("{folder}/__init__.py"), text.into());
            self.pending.push(new);
            break;
        }
        Ok(())
    }
}
