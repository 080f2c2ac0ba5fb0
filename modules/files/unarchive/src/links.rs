//! Keeping an archive's entries from climbing out through its own links.
//!
//! There is one rule, and it is checked before anything is written: no folder that an entry needs may be
//! at or below a name that the archive lists as a link that may lead out. The order of the entries does
//! not count, nor whether the link will be made, so the rule also holds on a later run.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};

use wexec_sdk::{Result, bail, files};

use crate::Args;
use crate::archive::{Archive, Kind};
use crate::options::{Options, path_of};

/// The longest path, which is Linux's `PATH_MAX`.
const MAX_PATH_BYTES: usize = 4096;
/// How many ways the links may give to one folder.
const MAX_WAYS: usize = 256;
/// How deep links may lie behind one another. Linux follows as many.
const MAX_LINK_DEPTH: usize = 40;

/// The target of one of the archive's links.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Target {
    /// A relative target without `..`.
    Below(PathBuf),
    /// Any other text. A hard link counts too, since its source may be any link.
    Anywhere,
}

impl Target {
    fn of(text: PathBuf) -> Target {
        let climbs = |part| matches!(part, Component::RootDir | Component::ParentDir);
        if text.components().any(climbs) {
            Target::Anywhere
        } else {
            Target::Below(text)
        }
    }
}

/// Fails if an entry could be written, or a hard link's source found, through a link of the archive's
/// own that may lead out.
pub fn require_confined(args: &Args, archive: &mut Archive) -> Result<()> {
    let mut options = Options::new(args)?;
    let (mut listed, mut folders) = (Vec::new(), BTreeSet::new());
    archive.read(&mut |mut entry| {
        let target = match &entry.kind {
            Kind::Link(text) => Some(Target::of(path_of(text))),
            Kind::HardLink(_) => Some(Target::Anywhere),
            _ => None,
        };
        // A link that this task leaves out may have been made by another.
        if let Some(target) = target
            && let Ok(Some(name)) = options.path(&entry)
        {
            listed.push((name, target));
        }
        let Some(name) = options.choose(&mut entry)? else {
            return Ok(());
        };
        folders.extend(name.parent().map(Path::to_owned));
        match &entry.kind {
            Kind::Folder => folders.extend([name]),
            Kind::HardLink(source) if !entry.name.is_empty() => {
                let source = options.linked_path(source)?;
                folders.extend(source.parent().map(Path::to_owned));
            }
            _ => {}
        }
        Ok(())
    })?;
    if listed.is_empty() {
        return Ok(());
    }
    let mut links = Links::new(&args.dest, &listed)?;
    for folder in folders {
        if let Some(link) = links.follow(&folder)?.outward_link {
            bail!(
                "it needs the folder {}, but lists {} as a link that may lead out; \
                 pack the entries under their real names, or leave them out with `exclude`",
                folder.display(),
                link.display()
            );
        }
    }
    Ok(())
}

/// The links that `dest` may hold at any time of the run. They give a folder several names, so each is
/// known by its absolute path.
struct Links<'a> {
    dest: &'a Path,
    real_dest: PathBuf,
    own: BTreeMap<PathBuf, BTreeSet<Target>>,
    /// The links on disk: for each path that was looked at, the text and the end of the link there,
    /// if any.
    on_disk: BTreeMap<PathBuf, Vec<PathBuf>>,
}

#[derive(Default)]
struct Followed {
    /// The absolute paths that the folder may have.
    places: BTreeSet<PathBuf>,
    /// A link of the archive's own that is on the way, and may lead out.
    outward_link: Option<PathBuf>,
}

impl<'a> Links<'a> {
    fn new(dest: &'a Path, listed: &[(PathBuf, Target)]) -> Result<Links<'a>> {
        let mut links = Links {
            dest,
            real_dest: files::canonicalize(dest)?,
            own: BTreeMap::new(),
            on_disk: BTreeMap::new(),
        };
        // Each link that is placed may give the folder of another a further place.
        for _ in 0..MAX_LINK_DEPTH {
            let mut has_grown = false;
            for (path, target) in listed {
                let Some((folder, name)) = path.parent().zip(path.file_name()) else {
                    continue;
                };
                for place in links.follow(folder)?.places {
                    let targets = links.own.entry(place.join(name)).or_default();
                    has_grown |= targets.insert(target.clone());
                }
            }
            if !has_grown {
                return Ok(links);
            }
        }
        bail!("its links lie more than {MAX_LINK_DEPTH} deep behind one another")
    }

    /// Goes every way to a folder below `dest`. A link may be there or not when an entry is written, so
    /// each is both followed and taken for a folder.
    fn follow(&mut self, folder: &Path) -> Result<Followed> {
        let mut followed = Followed::default();
        let mut pending = vec![self.real_dest.join(folder)];
        let mut seen = BTreeSet::new();
        while let Some(way) = pending.pop() {
            if !seen.insert(way.clone()) {
                continue;
            }
            if seen.len() > MAX_WAYS || way.as_os_str().len() > MAX_PATH_BYTES {
                let folder = folder.display();
                bail!("the way to {folder} is too long, or has too many links");
            }
            let (mut at, mut rest) = (PathBuf::new(), way.components());
            while let Some(part) = rest.next() {
                if part == Component::ParentDir {
                    at.pop();
                    continue;
                }
                at.push(part);
                let mut texts = self.texts_on_disk(&at);
                for target in self.own.get(&at).into_iter().flatten() {
                    match target {
                        Target::Below(text) => texts.push(text.clone()),
                        Target::Anywhere => followed.outward_link = Some(at.clone()),
                    }
                }
                let onward = |text| at.with_file_name(text).join(rest.as_path());
                pending.extend(texts.iter().map(onward));
            }
            followed.places.insert(at);
        }
        Ok(followed)
    }

    /// The link's end is given too, because the links outside `dest` that its text passes cannot be read.
    fn texts_on_disk(&mut self, at: &Path) -> Vec<PathBuf> {
        let name = match at.strip_prefix(&self.real_dest) {
            Ok(name) if at != self.real_dest => name,
            _ => return Vec::new(),
        };
        let look = || {
            let path = self.dest.join(name);
            match files::read_link(&path) {
                Ok(text) => [text]
                    .into_iter()
                    .chain(files::canonicalize(&path))
                    .collect(),
                Err(_) => Vec::new(),
            }
        };
        self.on_disk
            .entry(at.to_owned())
            .or_insert_with(look)
            .clone()
    }
}
