//! `group_vars/` and `host_vars/`.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::panic::resume_unwind;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;

use file_cache::Stamps;
use wexec_vars::{HashBehaviour, Loader, Map, Value};

use crate::model::{ALL, LOCAL_NAMES};
use crate::source::sorted_entries;
use crate::{HostId, Inventory, LoadError, VarsSource};

/// The reason why a file could not be opened, such as a vault without its password.
pub(crate) type OpenError = Arc<wexec_vars::LoadError>;
/// The variables of a host or a group, with their file or folder.
pub(crate) type FileVars = Result<(Arc<Path>, Arc<Map>), OpenError>;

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
    /// The endings to try after a host's or group's name. Only the first file that exists is read.
    endings: Vec<String>,
    hash_behaviour: HashBehaviour,
    entries: Arc<HashSet<String>>,
    /// The folder's stamps from when it was listed. As in Ansible, a folder that was missing at
    /// first is never read.
    listed: Option<Stamps>,
    loaded: HashMap<Arc<str>, (FileVars, Stamps)>,
    /// The names that a play has used. As in Ansible, they keep their variables from then on.
    used: HashSet<Arc<str>>,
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
        self.forget_layers();
        Ok(())
    }

    /// Has `source` decide from now on what each folder gives.
    pub fn set_vars_source(&mut self, source: Arc<dyn VarsSource>) {
        self.vars_source = Some(source);
        self.forget_layers();
    }

    fn forget_layers(&mut self) {
        for host in self.hosts.values_mut() {
            host.layers.take();
        }
    }

    /// Reads the files that earlier plays have written for hosts and groups that no play has used
    /// yet. `hosts` and their groups then count as used.
    pub fn begin_play(&mut self, hosts: &[HostId], loader: &Loader) -> Result<(), LoadError> {
        let listing = hosts.iter().flat_map(|host| &self.hosts[host.0].groups);
        let mut groups = self.walk(listing.copied().collect(), |group| &group.parents);
        groups.insert(ALL);
        let groups = Vec::from_iter(groups.iter().map(|it| self.group_name(*it).clone()));
        let hosts = Vec::from_iter(hosts.iter().map(|it| self.name(*it).clone()));
        let mut has_changed = false;
        for folders in self.folders.iter_mut().chain(&mut self.playbook_folders) {
            has_changed |= (folders.groups).refresh(self.groups.keys(), &groups, loader)?;
            has_changed |= folders.hosts.refresh(self.hosts.keys(), &hosts, loader)?;
        }
        if has_changed {
            self.forget_layers();
        }
        Ok(())
    }

    pub(crate) fn read_vars_folders(
        &self,
        beside: &Path,
        loader: &Loader,
    ) -> Result<VarsFolders, LoadError> {
        let endings = [&[String::new()], &self.config.vars_endings[..]].concat();
        let mut groups = VarsFolder::open(
            beside.join("group_vars"),
            endings.clone(),
            self.config.hash_behaviour,
        )?;
        let mut hosts = VarsFolder::open(
            beside.join("host_vars"),
            endings,
            self.config.hash_behaviour,
        )?;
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
    fn open(
        path: PathBuf,
        endings: Vec<String>,
        hash_behaviour: HashBehaviour,
    ) -> Result<Self, LoadError> {
        let mut folder = Self {
            path,
            endings,
            hash_behaviour,
            entries: Arc::default(),
            listed: None,
            loaded: HashMap::new(),
            used: HashSet::new(),
        };
        if folder.path.is_dir() {
            folder.list()?;
        }
        Ok(folder)
    }

    fn list(&mut self) -> Result<(), LoadError> {
        self.listed.insert(Stamps::default()).add(&self.path);
        let entries = self.path.is_dir().then(|| sorted_entries(&self.path));
        let entries = entries.transpose()?.into_iter().flatten();
        self.entries = Arc::new(entries.map(|(name, _)| name).collect());
        Ok(())
    }

    /// Lists the folder again if it has changed.
    fn relist(&mut self) -> Result<(), LoadError> {
        if self.listed.as_ref().is_some_and(|it| !it.are_current()) {
            self.list()?;
        }
        Ok(())
    }

    pub fn get(&self, name: &str) -> Option<&FileVars> {
        self.loaded.get(name).map(|(vars, _)| vars)
    }

    /// Reads the files of one host or group, unless that is done.
    pub fn load(&mut self, name: &str, loader: &Loader) -> Result<(), LoadError> {
        self.relist()?;
        self.load_all([name].into_iter(), loader)
    }

    /// Reads the changed files of names that are not yet used, and returns whether any variables
    /// may differ.
    fn refresh<'a>(
        &mut self,
        all: impl Iterator<Item = &'a Arc<str>>,
        in_play: &[Arc<str>],
        loader: &Loader,
    ) -> Result<bool, LoadError> {
        if self.listed.is_none() {
            return Ok(false);
        }
        self.relist()?;
        let before = self.loaded.len();
        (self.loaded).retain(|name, (_, read)| self.used.contains(name) || read.are_current());
        let kept = self.loaded.len();
        self.load_all(all.map(|name| &**name), loader)?;
        self.used.extend(in_play.iter().cloned());
        Ok(kept != before || kept != self.loaded.len())
    }

    /// Reads the files of the names that are still unread. Many are read on all cores, since each
    /// vault takes milliseconds to open.
    fn load_all<'a>(
        &mut self,
        names: impl Iterator<Item = &'a str>,
        loader: &Loader,
    ) -> Result<(), LoadError> {
        if self.entries.is_empty() {
            return Ok(());
        }
        let found = |name: &'a str| {
            let mut candidates = self.endings.iter().map(|ending| format!("{name}{ending}"));
            let entry = candidates.find(|entry| self.entries.contains(entry))?;
            Some((name, self.path.join(entry)))
        };
        let unread = names.filter(|it| !self.loaded.contains_key(*it) && !self.used.contains(*it));
        let unread: Vec<_> = unread.filter_map(found).collect();
        let all = parallel_map(&unread, |(_, path)| {
            let (mut vars, mut stamps) = (Map::new(), Stamps::default());
            let done = read(path, self, loader, &mut vars, &mut stamps);
            (done.map(|()| vars), stamps)
        });
        for ((name, path), (vars, stamps)) in unread.into_iter().zip(all) {
            let vars = match vars {
                Ok(vars) => Ok((path.into(), Arc::new(vars))),
                Err(LoadError::File(error)) if !error.is_syntax() => Err(error),
                Err(error) => return Err(error),
            };
            self.loaded.insert(name.into(), (vars, stamps));
        }
        Ok(())
    }
}

/// Applies `work` on all cores, and returns the results in the order of the items.
fn parallel_map<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    const MIN_CHUNK: usize = 16;
    const STACK_BYTES: usize = 8 << 20;
    let each = |chunk: &[T]| chunk.iter().map(&work).collect::<Vec<_>>();
    if items.len() <= MIN_CHUNK {
        return each(items);
    }
    let cores = thread::available_parallelism().map_or(1, usize::from);
    thread::scope(|scope| {
        let start = |chunk| {
            let thread = thread::Builder::new().stack_size(STACK_BYTES);
            (chunk, thread.spawn_scoped(scope, move || each(chunk)))
        };
        let chunks = items.chunks(items.len().div_ceil(cores).max(MIN_CHUNK));
        let started: Vec<_> = chunks.map(start).collect();
        (started.into_iter())
            .flat_map(|(chunk, thread)| match thread {
                Ok(thread) => thread.join().unwrap_or_else(|panic| resume_unwind(panic)),
                Err(_) => each(chunk),
            })
            .collect()
    })
}

fn read(
    path: &Path,
    folder: &VarsFolder,
    loader: &Loader,
    vars: &mut Map,
    stamps: &mut Stamps,
) -> Result<(), LoadError> {
    stamps.add(path);
    if !path.is_dir() {
        match loader.value(path)? {
            Value::Null => {}
            Value::List(items) if items.is_empty() => {}
            Value::Map(map) => folder
                .hash_behaviour
                .combine(vars, Arc::unwrap_or_clone(map)),
            _ => {
                let problem = "a file of variables must hold `name: value` lines";
                return Err(LoadError::at_node(&loader.node(path)?.place, problem));
            }
        }
        return Ok(());
    }
    for (name, path) in sorted_entries(path)? {
        let ending = name.rfind('.').map_or("", |dot| &name[dot..]);
        let is_wanted =
            ending.is_empty() || (folder.endings.iter().any(|it| it == ending) && !path.is_dir());
        if is_wanted && !name.starts_with('.') && !name.ends_with('~') {
            read(&path, folder, loader, vars, stamps)?;
        }
    }
    Ok(())
}
