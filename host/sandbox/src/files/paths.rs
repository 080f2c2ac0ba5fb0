//! The path grants of one call, and the only way from a module's path to a [`Place`].

use std::collections::{HashMap, HashSet};
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, LazyLock};

use rustix::fs::FileType;
use rustix::io::Errno;
use wexec_manifest::Bound;

use super::tree;
use super::walk::{Names, Place, Reached, is_same_file, kind_of, names};
use crate::Control;
use crate::bindings::types::{Error, ErrorKind};
use crate::fault::{Fault, Result};
use crate::rehearsal::{HOME, Rehearsal};

/// As Linux's `PATH_MAX`.
const MAX_PATH_BYTES: usize = 4096;

#[derive(Clone, Copy, PartialEq, PartialOrd, Debug)]
pub enum Need {
    Read,
    Write,
}

/// A place that a grant covers.
#[derive(Clone, Debug)]
pub struct Granted {
    pub place: Place,
    pub in_scratch: bool,
}

impl std::ops::Deref for Granted {
    type Target = Place;

    fn deref(&self) -> &Place {
        &self.place
    }
}

/// One granted path, as it was when the call began.
struct Root {
    allows: Need,
    is_scratch: bool,
    place: std::result::Result<Place, Error>,
    /// If the path was a link: its text, and where that finally led.
    link: Option<(PathBuf, std::result::Result<Place, Error>)>,
}

/// How a root is known by a path.
#[derive(Clone)]
struct Name {
    root: Arc<Root>,
    /// The path is that of the link's final target, which only other links may use.
    is_target: bool,
}

#[derive(Default)]
pub struct Paths {
    roots: HashMap<PathBuf, Vec<Name>>,
    top: Option<Place>,
    cwd: PathBuf,
    declared_links: Vec<PathBuf>,
    link_anywhere: bool,
    /// A link below a granted path is followed wherever it leads. Only built-in modules have this.
    pub follows_links_out: bool,
    /// The missing folders that a writable path enters and leaves again by `..`. The path leads
    /// nowhere until they are made.
    missing_on_the_way: HashMap<PathBuf, Vec<Place>>,
    /// The call has moved or removed a folder, which a grant below it may hold open.
    pub has_displaced_folder: bool,
    /// For denials: what the call does have.
    grants: Arc<Bound>,
}

impl Paths {
    pub fn bind(grants: &Arc<Bound>, rehearsal: Option<&Rehearsal>) -> Paths {
        let mut paths = Paths {
            declared_links: grants.link.iter().map(PathBuf::from).collect(),
            link_anywhere: grants.link_anywhere,
            grants: grants.clone(),
            ..Paths::default()
        };
        if grants.read.is_empty() && grants.write.is_empty() {
            return paths;
        }
        static TOP: LazyLock<Option<Place>> = LazyLock::new(|| Place::top("/".as_ref()).ok());
        (paths.cwd, paths.top) = match rehearsal {
            Some(rehearsal) => (HOME.into(), Some(rehearsal.stage.top.clone())),
            None => (
                std::env::current_dir().unwrap_or_default(),
                TOP.clone().or_else(|| Place::top("/".as_ref()).ok()),
            ),
        };
        // Many granted files share a few folders, and handles are scarce.
        let mut folders = HashMap::new();
        let reads = grants.read.iter().map(|path| (path, Need::Read));
        for (path, allows) in grants
            .write
            .iter()
            .map(|path| (path, Need::Write))
            .chain(reads)
        {
            let spelled = paths.cwd.join(path);
            let (mut direct, mut place) = (None, paths.ambient(&spelled, false));
            if allows == Need::Write
                && place.as_ref().is_err_and(|it| it.is(ErrorKind::NotFound))
                && let Ok((path, missing)) = paths.past_missing_folders(&spelled)
            {
                paths.missing_on_the_way.insert(spelled.clone(), missing);
                place = paths.ambient(direct.insert(path), false);
            }
            let direct = direct.as_ref().unwrap_or(&spelled);
            let place = place.map(|mut place| {
                place.folder = folders
                    .entry(place.folder_path.clone())
                    .or_insert(place.folder)
                    .clone();
                place
            });
            let text = place.as_ref().ok().and_then(|place| place.link_text().ok());
            let link = text.map(|text| (text, paths.ambient(direct, true).map_err(keep)));
            let place = place.map_err(keep);
            paths.add(
                spelled,
                Root {
                    allows,
                    is_scratch: false,
                    place,
                    link,
                },
            );
        }
        paths
    }

    /// Where `path` will lead once the folders that it leaves by `..` exist, and those that do not.
    fn past_missing_folders(&self, path: &Path) -> Result<(PathBuf, Vec<Place>)> {
        let (mut direct, mut missing) = (PathBuf::from("/"), Vec::new());
        for name in names(path) {
            if name != ".." {
                direct.push(name);
                continue;
            }
            let folder = self.ambient(&direct, true)?;
            direct = folder.path();
            direct.pop();
            match folder.stat()?.as_ref().map(kind_of) {
                None => missing.push(folder),
                Some(FileType::Directory) => {}
                Some(_) => return Err(Errno::NOTDIR.into()),
            }
        }
        Ok((direct, missing))
    }

    /// The folders that the caller must make before it resolves `path`.
    pub fn take_missing_on_the_way(&mut self, path: &Path) -> Vec<Granted> {
        let cwd = &self.cwd;
        let above = |granted: &PathBuf, _: &mut _| cwd.join(path).starts_with(granted);
        let missing = self.missing_on_the_way.extract_if(above);
        let granted = |place| Granted {
            place,
            in_scratch: false,
        };
        missing.flat_map(|(_, all)| all).map(granted).collect()
    }

    pub fn add_scratch(&mut self, place: Place) {
        let (allows, spelled) = (Need::Write, place.path());
        self.add(
            spelled,
            Root {
                allows,
                is_scratch: true,
                place: Ok(place),
                link: None,
            },
        );
    }

    fn add(&mut self, spelled: PathBuf, root: Root) {
        let real = root
            .place
            .as_ref()
            .ok()
            .map(Place::path)
            .filter(|real| *real != spelled);
        let target = root
            .link
            .as_ref()
            .and_then(|(_, target)| target.as_ref().ok().map(Place::path));
        let root = Arc::new(root);
        for (path, is_target) in [(Some(spelled), false), (real, false), (target, true)] {
            if let Some(path) = path {
                let root = root.clone();
                self.roots
                    .entry(path)
                    .or_default()
                    .push(Name { root, is_target });
            }
        }
    }

    fn ambient(&self, path: &Path, follow: bool) -> Result<Place> {
        match &self.top {
            Some(top) if path.is_absolute() => Place::ambient(top, path, follow),
            _ => Err(Errno::NOENT.into()),
        }
    }

    /// `follow` says whether a link at the end of the path is followed.
    pub fn resolve(&self, path: &Path, need: Need, follow: bool) -> Result<Granted> {
        let is_above = |granted: &PathBuf| self.cwd.join(path).starts_with(granted);
        match path.as_os_str().len() {
            0 => Err(Errno::NOENT.into()),
            _ if self.missing_on_the_way.keys().any(is_above) => Err(Errno::NOENT.into()),
            MAX_PATH_BYTES.. => Err(Errno::NAMETOOLONG.into()),
            _ => self.resolve_from(path, self.cwd.join(path), need, follow, 0),
        }
    }

    /// Whatever leads out of a grant must lead into another, unless it is a link that may be followed.
    fn resolve_from(
        &self,
        asked: &Path,
        mut path: PathBuf,
        need: Need,
        follow: bool,
        mut links: u32,
    ) -> Result<Granted> {
        loop {
            let through_link = links > 0;
            let (name, mut below) = self
                .covering(&path, need, through_link)
                .ok_or_else(|| self.denial(asked, need, through_link))?;
            let root = &name.root;
            let may_leave = self.follows_links_out && !root.is_scratch;
            let mut start = match &root.link {
                Some((_, target)) if name.is_target => revive(target)?,
                _ => revive(&root.place)?,
            };
            path = loop {
                match start.walk(below, follow, &mut links)? {
                    Reached::Place(place) => {
                        return Ok(Granted {
                            place,
                            in_scratch: root.is_scratch,
                        });
                    }
                    Reached::Above(path) => break path,
                    Reached::Link { at, text, then } => {
                        let is_root = root.place.as_ref().is_ok_and(|own| own.path() == at.path());
                        start = match &root.link {
                            Some((bound, target)) if is_root && *bound == text => revive(target)?,
                            _ if !root.is_scratch && self.is_declared(&at, &text) => {
                                self.ambient(&at.link_destination(&text, Names::new()), true)?
                            }
                            _ => break at.link_destination(&text, then),
                        };
                        below = then;
                    }
                }
            };
            if may_leave && links > 0 {
                return Ok(Granted {
                    place: self.ambient(&path, follow)?,
                    in_scratch: false,
                });
            }
        }
    }

    /// The deepest grant at or above `path`, and the names below it.
    fn covering(&self, path: &Path, need: Need, through_link: bool) -> Option<(&Name, Names)> {
        path.ancestors().find_map(|ancestor| {
            let fits = |name: &&Name| {
                name.root.allows >= need
                    && (through_link || !name.is_target)
                    && !self.is_displaced(name)
            };
            let name = self.roots.get(ancestor)?.iter().find(fits)?;
            Some((name, names(path.strip_prefix(ancestor).ok()?)))
        })
    }

    fn is_displaced(&self, name: &Name) -> bool {
        let place = match &name.root.link {
            Some((_, target)) if name.is_target => target,
            _ => &name.root.place,
        };
        self.has_displaced_folder
            && !name.root.is_scratch
            && place.as_ref().is_ok_and(|place| !self.is_in_place(place))
    }

    /// Whether the folder that `place` holds open is still where its path says.
    fn is_in_place(&self, place: &Place) -> bool {
        let Ok(now) = self.ambient(&place.folder_path, false) else {
            return false;
        };
        match (now.stat(), rustix::fs::fstat(&place.folder)) {
            (Ok(Some(found)), Ok(held)) => {
                now.path() == place.folder_path && is_same_file(&found, &held)
            }
            _ => false,
        }
    }

    /// A relative text means what the operator meant only at a path that the operator gave.
    fn is_declared(&self, at: &Place, text: &Path) -> bool {
        let is_granted_path = || {
            let known = self.roots.get(&at.path());
            known.is_some_and(|names| names.iter().any(|name| !name.is_target))
        };
        self.declared_links.iter().any(|declared| declared == text)
            && (text.is_absolute() || is_granted_path())
    }

    /// Where a new link at `at` would lead, if the call may make it. A link outlives the call, and
    /// the next one to be granted its path follows it, so it must not lead anywhere new.
    pub fn permit_link(
        &self,
        at: &Granted,
        text: &Path,
        control: &Control,
    ) -> Result<Option<Place>> {
        if !at.in_scratch && (self.link_anywhere || self.is_declared(at, text)) {
            return match self.ambient(&at.link_destination(text, Names::new()), true) {
                Err(fault) if fault.is(ErrorKind::Denied) => Err(fault),
                other => Ok(other.ok()),
            };
        }
        let why = match self.link_target(at, text) {
            _ if !at.in_scratch && !self.is_in_place(at) => "its folder has moved".to_owned(),
            Ok(target) if target.in_scratch == at.in_scratch => {
                match self.way_out_below(&target, control)? {
                    None => return Ok(Some(target.place)),
                    Some(link) => format!("the link {} does", link.display()),
                }
            }
            _ => format!("it needs the grant link = [{text:?}]"),
        };
        let (at, text) = (at.path(), text.display());
        let message = format!(
            "denied: a link at {} to {text} would lead out of the grant; {why}",
            at.display()
        );
        Err(Fault::new(ErrorKind::Denied, message))
    }

    /// Where a link at `at` leads, if the call may write there.
    fn link_target(&self, at: &Place, text: &Path) -> Result<Granted> {
        // What `name/..` means changes when `name` does.
        let mut after_leading = text
            .components()
            .skip_while(|part| !matches!(part, Component::Normal(_)));
        if after_leading.any(|part| part == Component::ParentDir) {
            return Err(self.denial(text, Need::Write, true));
        }
        let destination = at.link_destination(text, Names::new());
        self.resolve_from(text, destination, Need::Write, true, 1)
    }

    /// A link that leads out of the grants from the folder `target`. A link to that folder would
    /// give it a second path, and complete any dangling link that was aimed at that path.
    fn way_out_below(&self, target: &Granted, control: &Control) -> Result<Option<PathBuf>> {
        if target.in_scratch || self.covering("/".as_ref(), Need::Write, false).is_some() {
            return Ok(None);
        }
        let (mut pending, mut seen) = (vec![target.path()], HashSet::new());
        let mut way_out = None;
        while let Some(path) = pending.pop().filter(|_| way_out.is_none()) {
            let folder = self.ambient(&path, false)?;
            if folder.stat()?.as_ref().map(kind_of) != Some(FileType::Directory)
                || path.ancestors().any(|above| seen.contains(above))
            {
                continue;
            }
            seen.insert(path);
            tree::descend(&folder, 0, &mut |place, kind, _| {
                control.proceed()?;
                if kind == FileType::Symlink {
                    match self.link_target(place, &place.link_text()?) {
                        Ok(next) => pending.push(next.path()),
                        Err(fault) if fault.is(ErrorKind::Denied) => way_out = Some(place.path()),
                        // It leads nowhere.
                        Err(_) => {}
                    }
                }
                Ok(())
            })?;
        }
        Ok(way_out)
    }

    /// A hard link gives full access to the file, so reading it is not enough.
    pub fn resolve_link_source(&self, path: &Path) -> Result<Granted> {
        if self.link_anywhere || self.declared_links.iter().any(|declared| declared == path) {
            let place = self.ambient(&self.cwd.join(path), true)?;
            return Ok(Granted {
                place,
                in_scratch: false,
            });
        }
        self.resolve(path, Need::Write, true)
    }

    fn denial(&self, asked: &Path, need: Need, through_link: bool) -> Fault {
        let (doing, key) = match need {
            Need::Read => ("reading", "read"),
            Need::Write => ("changing", "write"),
        };
        let (path, has) = (asked.to_string_lossy(), summarise(&self.grants));
        let message = if !through_link {
            format!("denied: {doing} {path} needs the grant {key} = [{path:?}]; {has}")
        } else {
            format!(
                "denied: {path} passes through a link that leads outside every `{key}` grant; {has}"
            )
        };
        Fault::new(ErrorKind::Denied, message)
    }
}

/// A granted path that cannot be reached is an error only if the module uses it.
fn keep(fault: Fault) -> Error {
    match fault {
        Fault::Error(error) => error,
        Fault::Stop(stop) => Error {
            kind: ErrorKind::Other,
            message: stop.to_string(),
        },
    }
}

fn revive(kept: &std::result::Result<Place, Error>) -> Result<Place> {
    kept.clone().map_err(Fault::Error)
}

fn summarise(grants: &Bound) -> String {
    const MAX_LISTED: usize = 5;
    let list = |(key, paths): (&str, &Vec<String>)| {
        let more = if paths.len() > MAX_LISTED {
            " and more"
        } else {
            ""
        };
        format!("{key} = {:?}{more}", &paths[..paths.len().min(MAX_LISTED)])
    };
    let held = [("read", &grants.read), ("write", &grants.write)].into_iter();
    let held: Vec<_> = held
        .filter(|(_, paths)| !paths.is_empty())
        .map(list)
        .collect();
    let has = if held.is_empty() {
        "this call has no path grant".to_owned()
    } else {
        format!("this call has {}", held.join(" and "))
    };
    [&[has], &grants.refusals[..]].concat().join("; ")
}
