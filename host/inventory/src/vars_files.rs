//! `group_vars/` and `host_vars/`.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::panic::resume_unwind;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;

use wexec_vars::{Loader, Map, Value};

use crate::model::LOCAL_NAMES;
use crate::source::sorted_entries;
use crate::{Inventory, LoadError};

/// Only the first that exists is read.
const ENDINGS: [&str; 4] = ["", ".yml", ".yaml", ".json"];

/// Why a file could not be opened.
pub(crate) type Locked = Arc<wexec_vars::LoadError>;
pub(crate) type FileVars = Result<Arc<Map>, Locked>;

/// The two folders beside one inventory or playbook.
#[derive(Debug, Clone)]
pub(crate) struct VarsFolders {
    pub beside: PathBuf,
    pub groups: VarsFolder,
    pub hosts: VarsFolder,
}

#[derive(Debug, Clone)]
pub(crate) struct VarsFolder {
    path: PathBuf,
    entries: Arc<HashSet<String>>,
    loaded: HashMap<Arc<str>, FileVars>,
}

impl Inventory {
    /// Uses the `group_vars` and `host_vars` in a playbook's folder, in place of the last one's.
    pub fn set_playbook_folder(&mut self, folder: &Path, loader: &Loader) -> Result<(), LoadError> {
        if (self.playbook_folders.as_ref()).is_some_and(|known| known.beside == folder) {
            return Ok(());
        }
        // Playbooks often lie beside their inventory, whose files are already read.
        let real =
            fs::canonicalize(Path::new(".").join(folder)).map_err(LoadError::unreadable(folder))?;
        let is_same =
            |known: &&VarsFolders| fs::canonicalize(&known.beside).is_ok_and(|path| path == real);
        let mut folders = match self.folders.iter().find(is_same) {
            Some(known) => known.clone(),
            None => self.read_vars_folders(folder, loader)?,
        };
        folders.beside = folder.into();
        self.playbook_folders = Some(folders);
        for host in self.hosts.values_mut() {
            host.layers.take();
        }
        Ok(())
    }

    pub(crate) fn read_vars_folders(
        &self,
        beside: &Path,
        loader: &Loader,
    ) -> Result<VarsFolders, LoadError> {
        let mut groups = VarsFolder::open(beside.join("group_vars"))?;
        let mut hosts = VarsFolder::open(beside.join("host_vars"))?;
        groups.load_all(self.groups.keys().map(|name| &**name), loader)?;
        let names = self.hosts.keys().map(|name| &**name).chain(LOCAL_NAMES);
        hosts.load_all(names, loader)?;
        Ok(VarsFolders {
            beside: beside.into(),
            groups,
            hosts,
        })
    }
}

impl VarsFolder {
    fn open(path: PathBuf) -> Result<Self, LoadError> {
        let entries = match path.is_dir() {
            true => sorted_entries(&path)?,
            false => Vec::new(),
        };
        Ok(Self {
            path,
            entries: Arc::new(entries.into_iter().map(|(name, _)| name).collect()),
            loaded: HashMap::new(),
        })
    }

    pub fn get(&self, name: &str) -> Option<&FileVars> {
        self.loaded.get(name)
    }

    /// Reads the files of one host or group, unless that is done.
    pub fn load(&mut self, name: &str, loader: &Loader) -> Result<(), LoadError> {
        self.load_all([name].into_iter(), loader)
    }

    /// Many files are read on all cores, since each vault takes milliseconds to open.
    fn load_all<'a>(
        &mut self,
        names: impl Iterator<Item = &'a str>,
        loader: &Loader,
    ) -> Result<(), LoadError> {
        if self.entries.is_empty() {
            return Ok(());
        }
        let found = |name: &'a str| {
            let mut candidates = ENDINGS.iter().map(|ending| format!("{name}{ending}"));
            let entry = candidates.find(|entry| self.entries.contains(entry))?;
            Some((name, self.path.join(entry)))
        };
        let unread = names.filter(|name| !self.loaded.contains_key(*name));
        let unread: Vec<_> = unread.filter_map(found).collect();
        let all = side_by_side(&unread, |(_, path)| {
            let mut vars = Map::new();
            read(path, loader, &mut vars).map(|()| vars)
        });
        for ((name, _), vars) in unread.into_iter().zip(all) {
            let vars = match vars {
                Ok(vars) => Ok(Arc::new(vars)),
                Err(LoadError::File(error)) if !error.is_syntax() => Err(error),
                Err(error) => return Err(error),
            };
            self.loaded.insert(name.into(), vars);
        }
        Ok(())
    }
}

/// The results are in the order of the items.
fn side_by_side<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    const LEAST_SHARE: usize = 16;
    const STACK_BYTES: usize = 8 << 20;
    let each = |share: &[T]| share.iter().map(&work).collect::<Vec<_>>();
    if items.len() <= LEAST_SHARE {
        return each(items);
    }
    let cores = thread::available_parallelism().map_or(1, usize::from);
    thread::scope(|scope| {
        let start = |share| {
            let thread = thread::Builder::new().stack_size(STACK_BYTES);
            (share, thread.spawn_scoped(scope, move || each(share)))
        };
        let shares = items.chunks(items.len().div_ceil(cores).max(LEAST_SHARE));
        let started: Vec<_> = shares.map(start).collect();
        (started.into_iter())
            .flat_map(|(share, thread)| match thread {
                Ok(thread) => thread.join().unwrap_or_else(|panic| resume_unwind(panic)),
                Err(_) => each(share),
            })
            .collect()
    })
}

fn read(path: &Path, loader: &Loader, vars: &mut Map) -> Result<(), LoadError> {
    if !path.is_dir() {
        match loader.value(path)? {
            Value::Null => {}
            Value::List(items) if items.is_empty() => {}
            Value::Map(map) => vars.extend(Arc::unwrap_or_clone(map)),
            _ => {
                let problem = "a file of variables must hold `name: value` lines";
                return Err(LoadError::syntax(&loader.node(path)?.place, problem));
            }
        }
        return Ok(());
    }
    for (name, path) in sorted_entries(path)? {
        let ending = name.rfind('.').map_or("", |dot| &name[dot..]);
        let is_wanted = ending.is_empty() || (ENDINGS.contains(&ending) && !path.is_dir());
        if is_wanted && !name.starts_with('.') && !name.ends_with('~') {
            read(&path, loader, vars)?;
        }
    }
    Ok(())
}
