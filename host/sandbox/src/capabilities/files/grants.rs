//! The path grants of one call, and the only way from a module's path to a [`Location`].

use std::collections::{HashMap, HashSet};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use rustix::fs::FileType;
use rustix::io::Errno;
use wexec_manifest::Bound;

use crate::bindings::{ErrorKind, HostError, Result, denied};
use crate::call::Control;
use crate::disk::tree;
use crate::disk::walk::{Location, Names, Reached, is_same_file, kind_of, names};
use crate::targets::Target;

/// The length of the longest path, as Linux's `PATH_MAX`.
const MAX_PATH_BYTES: usize = 4096;

/// The access that an operation needs, or that a grant allows.
#[derive(Clone, Copy, PartialEq, PartialOrd, Debug)]
pub enum Need {
    Read,
    Write,
}

/// A location that a grant covers.
#[derive(Clone, Debug)]
pub struct Granted {
    pub location: Location,
    pub in_scratch: bool,
}

impl Granted {
    fn outside_scratch(location: Location) -> Granted {
        Granted {
            location,
            in_scratch: false,
        }
    }
}

impl std::ops::Deref for Granted {
    type Target = Location;

    fn deref(&self) -> &Location {
        &self.location
    }
}

/// A location, or the error that a module gets if it uses a path that could not be opened.
type Opened = Result<Location>;

/// One granted path, as it was when the call began.
struct Root {
    allows: Need,
    is_scratch: bool,
    location: Opened,
    /// The text of the link at the path, if it was one, and where that finally led.
    link: Option<(PathBuf, Opened)>,
}

/// One of the paths by which a root is known.
struct Name {
    root: Arc<Root>,
    /// Whether the path is that of the link's final target, which only other links may use.
    is_target: bool,
}

impl Name {
    fn location(&self) -> &Opened {
        match &self.root.link {
            Some((_, target)) if self.is_target => target,
            _ => &self.root.location,
        }
    }
}

/// The granted paths of a call, opened when it began.
#[derive(Default)]
pub struct Paths {
    roots: HashMap<PathBuf, Vec<Name>>,
    top: Option<Location>,
    cwd: PathBuf,
    /// Whether a link below a granted path is followed wherever it leads. Only built-in modules
    /// have this.
    follows_links_out: bool,
    /// The missing folders that a writable path enters and leaves again by `..`. The path leads
    /// nowhere until they are made.
    missing_on_the_way: HashMap<PathBuf, Vec<Location>>,
    /// Whether the call has moved or removed a folder, which a grant below it may hold open.
    pub has_displaced_folder: bool,
    /// The grants on paths and links, as the manifest's were bound.
    grants: Bound,
}

impl Paths {
    /// Opens the granted paths. `follows_links_out` is for built-in modules alone.
    pub fn bind(grants: Bound, target: &dyn Target, follows_links_out: bool) -> Paths {
        let mut paths = Paths {
            follows_links_out,
            ..Paths::default()
        };
        if !grants.read.is_empty() || !grants.write.is_empty() {
            (paths.cwd, paths.top) = target.open_root();
        }
        // Many granted files share a few folders, and handles are scarce.
        let mut folders = HashMap::new();
        let reads = grants.read.iter().map(|path| (path, Need::Read));
        let writes = grants.write.iter().map(|path| (path, Need::Write));
        for (path, allows) in writes.chain(reads) {
            let spelled = paths.cwd.join(path);
            let (mut direct, mut location) = (None, paths.ambient(&spelled, false));
            if allows == Need::Write
                && matches!(&location, Err(error) if error.is(ErrorKind::NotFound))
                && let Ok((path, missing)) = paths.past_missing_folders(&spelled)
            {
                paths.missing_on_the_way.insert(spelled.clone(), missing);
                location = paths.ambient(direct.insert(path), false);
            }
            let mut link = None;
            if let Ok(at) = &mut location {
                let shared = folders.entry(at.folder_path.clone());
                at.folder = shared.or_insert_with(|| at.folder.clone()).clone();
                let follow = || paths.ambient(direct.as_ref().unwrap_or(&spelled), true);
                link = at.link_text().ok().map(|text| (text, follow()));
            }
            let root = Root {
                allows,
                is_scratch: false,
                location,
                link,
            };
            paths.add(spelled, root);
        }
        Paths { grants, ..paths }
    }

    /// Returns where `path` will lead once the folders that it leaves by `..` exist, and those that
    /// do not.
    fn past_missing_folders(&self, path: &Path) -> Result<(PathBuf, Vec<Location>)> {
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

    /// Takes the folders that the caller must make before it resolves `path`.
    pub fn take_missing_on_the_way(&mut self, path: &Path) -> Vec<Granted> {
        let cwd = &self.cwd;
        let above = |granted: &PathBuf, _: &mut _| cwd.join(path).starts_with(granted);
        let missing = self.missing_on_the_way.extract_if(above);
        let folders = missing.flat_map(|(_, all)| all);
        folders.map(Granted::outside_scratch).collect()
    }

    pub fn add_scratch(&mut self, location: Location) {
        let spelled = location.path();
        let root = Root {
            allows: Need::Write,
            is_scratch: true,
            location: Ok(location),
            link: None,
        };
        self.add(spelled, root);
    }

    fn add(&mut self, spelled: PathBuf, root: Root) {
        let path_of = |opened: &Opened| opened.as_ref().ok().map(Location::path);
        let real = path_of(&root.location).filter(|real| *real != spelled);
        let target = root.link.as_ref().and_then(|(_, target)| path_of(target));
        let root = Arc::new(root);
        for (path, is_target) in [(Some(spelled), false), (real, false), (target, true)] {
            if let Some(path) = path {
                let (names, root) = (self.roots.entry(path).or_default(), root.clone());
                names.push(Name { root, is_target });
            }
        }
    }

    fn ambient(&self, path: &Path, follow: bool) -> Result<Location> {
        match &self.top {
            Some(top) if path.is_absolute() => Location::ambient(top, path, follow),
            _ => Err(Errno::NOENT.into()),
        }
    }

    /// Returns where a module's path leads, if a grant allows that. `follow` says whether a link at
    /// its end is followed.
    pub fn resolve(&self, path: &Path, need: Need, follow: bool) -> Result<Granted> {
        let is_above = |granted: &PathBuf| self.cwd.join(path).starts_with(granted);
        match path.as_os_str().len() {
            0 => Err(Errno::NOENT.into()),
            _ if self.missing_on_the_way.keys().any(is_above) => Err(Errno::NOENT.into()),
            MAX_PATH_BYTES.. => Err(Errno::NAMETOOLONG.into()),
            _ => self.resolve_from(path, self.cwd.join(path), need, follow, 0),
        }
    }

    /// Walks a path. Whatever leads out of a grant must lead into another, unless it is a link that
    /// may be followed.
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
            let mut start = name.location().clone()?;
            path = loop {
                match start.walk(below, follow, &mut links)? {
                    Reached::Location(location) => {
                        return Ok(Granted {
                            location,
                            in_scratch: root.is_scratch,
                        });
                    }
                    Reached::Above(path) => break path,
                    Reached::Link { at, text, then } => {
                        let is_root = matches!(&root.location, Ok(own) if own.path() == at.path());
                        start = match &root.link {
                            Some((bound, target)) if is_root && *bound == text => target.clone()?,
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
                return self.ambient(&path, follow).map(Granted::outside_scratch);
            }
        }
    }

    /// Returns the deepest grant at or above `path`, and the names below it.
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
        self.has_displaced_folder
            && !name.root.is_scratch
            && (name.location().as_ref()).is_ok_and(|it| !self.is_in_place(it))
    }

    /// Whether the folder that `location` holds open is still where its path says.
    fn is_in_place(&self, location: &Location) -> bool {
        let Ok(now) = self.ambient(&location.folder_path, false) else {
            return false;
        };
        match (now.stat(), rustix::fs::fstat(&location.folder)) {
            (Ok(Some(found)), Ok(held)) => {
                now.path() == location.folder_path && is_same_file(&found, &held)
            }
            _ => false,
        }
    }

    fn is_link_grant(&self, text: &Path) -> bool {
        self.grants.link.iter().any(|it| Path::new(it) == text)
    }

    /// Whether a `link` grant names this text. A relative one means what the operator meant only at
    /// a path that the operator gave.
    fn is_declared(&self, at: &Location, text: &Path) -> bool {
        let is_granted_path = || {
            let known = self.roots.get(&at.path());
            known.is_some_and(|names| names.iter().any(|name| !name.is_target))
        };
        self.is_link_grant(text) && (text.is_absolute() || is_granted_path())
    }

    /// Returns where a new link at `at` would lead, if the call may make it. A link outlives the
    /// call, and the next one to be granted its path follows it, so it must not lead anywhere new.
    pub fn permit_link(
        &self,
        at: &Granted,
        text: &Path,
        control: &Control,
    ) -> Result<Option<Location>> {
        if !at.in_scratch && (self.grants.link_anywhere || self.is_declared(at, text)) {
            return match self.ambient(&at.link_destination(text, Names::new()), true) {
                Err(error) if error.is(ErrorKind::Denied) => Err(error),
                other => Ok(other.ok()),
            };
        }
        let why = match self.link_target(at, text) {
            _ if !at.in_scratch && !self.is_in_place(at) => "its folder has moved".to_owned(),
            Ok(target) if target.in_scratch == at.in_scratch => {
                match self.way_out_below(&target, control)? {
                    None => return Ok(Some(target.location)),
                    Some(link) => format!("the link {} does", link.display()),
                }
            }
            _ => format!("it needs the grant link = [{text:?}]"),
        };
        let (at, text) = (at.path(), text.display());
        Err(denied!(
            "a link at {} to {text} would lead out of the grant; {why}",
            at.display()
        ))
    }

    /// Returns where a link at `at` leads, if the call may write there.
    fn link_target(&self, at: &Location, text: &Path) -> Result<Granted> {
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

    /// Finds a link that leads out of the grants from the folder `target`. A link to that folder
    /// would give it a second path, and complete any dangling link that was aimed at that path.
    fn way_out_below(&self, target: &Granted, control: &Control) -> Result<Option<PathBuf>> {
        if target.in_scratch || self.covering("/".as_ref(), Need::Write, false).is_some() {
            return Ok(None);
        }
        let (mut pending, mut seen) = (vec![target.path()], HashSet::new());
        let mut way_out = None;
        while way_out.is_none()
            && let Some(path) = pending.pop()
        {
            let folder = self.ambient(&path, false)?;
            if folder.stat()?.as_ref().map(kind_of) != Some(FileType::Directory)
                || path.ancestors().any(|above| seen.contains(above))
            {
                continue;
            }
            seen.insert(path);
            tree::descend(&folder, 0, &mut |location, kind, _| {
                control.proceed()?;
                if kind == FileType::Symlink {
                    match self.link_target(location, &location.link_text()?) {
                        Ok(next) => pending.push(next.path()),
                        Err(error) if error.is(ErrorKind::Denied) => {
                            way_out = Some(location.path())
                        }
                        // It leads nowhere.
                        Err(_) => {}
                    }
                }
                Ok(())
            })?;
        }
        Ok(way_out)
    }

    /// Resolves the file that a hard link is to share. That gives full access to it, so a grant to
    /// read is not enough.
    pub fn resolve_link_source(&self, path: &Path) -> Result<Granted> {
        if self.grants.link_anywhere || self.is_link_grant(path) {
            let location = self.ambient(&self.cwd.join(path), true)?;
            return Ok(Granted::outside_scratch(location));
        }
        self.resolve(path, Need::Write, true)
    }

    fn denial(&self, asked: &Path, need: Need, through_link: bool) -> HostError {
        let (doing, key) = match need {
            Need::Read => ("reading", "read"),
            Need::Write => ("changing", "write"),
        };
        let (path, has) = (asked.to_string_lossy(), summarise(&self.grants));
        let why = if through_link {
            format!("{path} passes through a link that leads outside every `{key}` grant")
        } else {
            format!("{doing} {path} needs the grant {key} = [{path:?}]")
        };
        denied!("{why}; {has}")
    }
}

fn summarise(grants: &Bound) -> String {
    const MAX_LISTED: usize = 5;
    let mut held = Vec::new();
    for (key, paths) in [("read", &grants.read), ("write", &grants.write)] {
        match paths.len() {
            0 => {}
            1..=MAX_LISTED => held.push(format!("{key} = {paths:?}")),
            _ => held.push(format!("{key} = {:?} and more", &paths[..MAX_LISTED])),
        }
    }
    let has = match &held[..] {
        [] => "this call has no path grant".to_owned(),
        _ => format!("this call has {}", held.join(" and ")),
    };
    [&[has], &grants.refusals[..]].concat().join("; ")
}
