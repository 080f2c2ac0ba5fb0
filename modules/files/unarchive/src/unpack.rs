//! Putting entries in place.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::path::{Path, PathBuf};

use file_attributes::{SET_GROUP_ID, Wanted, without_set_id};
use wexec_sdk::files::{self, Attributes, Metadata, Replace, Time};
use wexec_sdk::{Result, bail, system, task};

use crate::archive::{Account, Entry, Kind};
use crate::options::{Options, path_of};
use crate::{Args, compare};

/// A larger file goes through scratch, a piece of this size at a time.
const MAX_HELD_BYTES: u64 = 4 << 20;

pub struct Unpacker<'a> {
    args: &'a Args,
    archive: &'a Path,
    /// The destination, with links resolved. If it is itself a link it stays one, since its grant
    /// reaches the folder only through it.
    dest: PathBuf,
    set_group_id: u32,
    wanted: Wanted,
    /// The effective user and group.
    me: (u32, u32),
    umask: u32,
    /// The ids of the users and of the groups that were looked up.
    ids: [BTreeMap<String, Option<u32>>; 2],
    present: BTreeSet<PathBuf>,
    /// A folder gets its attributes and time once it is filled.
    folders: BTreeMap<PathBuf, Folder>,
    /// The first folder of each name. As in Ansible, it gets the operator's attributes, listed or not.
    first_folders: BTreeSet<PathBuf>,
    /// Whether anything of the archive was missing or altered, once that is known.
    differs: Option<bool>,
    changed: bool,
}

struct Folder {
    identity: Identity,
    /// The attributes and time of its entry. Without one, it gets only what the operator asked for.
    listed: Option<(Attributes, Option<Time>)>,
}

/// The device and inode of the folder that a path leads to. A link that is made later may give the
/// path another meaning.
type Identity = Option<(u64, u64)>;

fn identity(folder: &Path) -> Identity {
    let found = files::stat(folder).ok()??;
    Some((found.device, found.inode))
}

impl<'a> Unpacker<'a> {
    pub fn new(args: &'a Args, archive: &'a Path) -> Result<Unpacker<'a>> {
        let dest = if files::lstat(&args.dest)?.is_some_and(|found| found.is_symlink()) {
            args.dest.clone()
        } else {
            files::canonicalize(&args.dest)?
        };
        let me = system::whoami();
        Ok(Unpacker {
            args,
            archive,
            present: [dest.clone()].into(),
            set_group_id: files::stat(&dest)?.map_or(0, |found| found.mode & SET_GROUP_ID),
            dest,
            wanted: args.file.resolve()?,
            me: (me.effective_user, me.effective_group),
            umask: files::umask(),
            ids: Default::default(),
            folders: BTreeMap::new(),
            first_folders: BTreeSet::new(),
            differs: None,
            changed: false,
        })
    }

    pub fn put(&mut self, name: &Path, entry: Entry, options: &Options) -> Result<()> {
        // What was stripped away stands for `dest`.
        if entry.name.is_empty() {
            self.note_unlisted(self.dest.clone());
            return Ok(());
        }
        let path = PathBuf::from_iter(self.dest.iter().chain(name));
        if path != self.dest {
            self.make_parents(&path)?;
        } else if !matches!(entry.kind, Kind::Folder) {
            bail!("an entry that is no folder has no name");
        }
        if entry.name.starts_with(b"./") {
            self.note_unlisted(self.dest.clone());
        } else if !self.wanted.is_empty() {
            let first = name.parent().and_then(|above| above.iter().next());
            self.first_folders
                .extend(first.map(|first| self.dest.join(first)));
        }
        let attributes = self.attributes(&entry, options)?;
        let modified = Some(Time {
            seconds: entry.modified,
            nanoseconds: 0,
        });
        let mut old = files::metadata(&path, path == self.dest)?;
        if let Some(found) = old {
            if self.stays(&path, &found, &entry, options)? {
                if matches!(entry.kind, Kind::Folder) {
                    self.note_unlisted(path);
                }
                return Ok(());
            }
            if found.is_dir() != matches!(entry.kind, Kind::Folder) {
                // A folder goes only if it is empty.
                self.changed |= files::remove(&path)?;
                self.present.remove(&path);
                self.folders.remove(&path);
                old = None;
            }
        }
        match &entry.kind {
            Kind::Folder => {
                self.make_folder(&path, &attributes)?;
                let (identity, listed) = (identity(&path), Some((attributes, modified)));
                self.folders.insert(path, Folder { identity, listed });
                Ok(())
            }
            Kind::Link(text) => self.put_link(&path, &path_of(text), attributes, modified),
            Kind::HardLink(target) => {
                let source = self.dest.join(options.linked_path(target)?);
                // The host would follow a symbolic link, to wherever it leads.
                if let Ok(text) = files::read_link(&source) {
                    return self.put_link(&path, &text, attributes, modified);
                }
                self.changed |= files::hard_link(source, &path)?;
                Ok(())
            }
            Kind::File => self.put_file(&path, entry, attributes, modified, old),
            Kind::Special => bail!(
                "{} is a device or a pipe, which cannot be made; leave it out with `exclude`",
                name.display()
            ),
        }
    }

    /// Whether what is at an entry's path is left as it is.
    fn stays(
        &mut self,
        path: &Path,
        old: &Metadata,
        entry: &Entry,
        options: &Options,
    ) -> Result<bool> {
        let is_tar = entry.accounts.is_some();
        let is_folder = matches!(entry.kind, Kind::Folder);
        if is_folder && old.is_dir() {
            // unzip gives the archive's mode and time only to a folder that it makes.
            return Ok(!is_tar);
        }
        let leads_to_folder = || matches!(files::stat(path), Ok(Some(found)) if found.is_dir());
        if options.skip_old_files
            || self.args.keep_newer && old.modified.seconds > entry.modified
            || is_folder && (!is_tar || options.keep_directory_symlink) && leads_to_folder()
        {
            return Ok(true);
        }
        let is_swapped = match entry.kind {
            Kind::Link(_) => !old.is_symlink(),
            Kind::HardLink(_) => false,
            _ => old.is_symlink(),
        };
        if !is_tar || !is_swapped {
            return Ok(false);
        }
        // tar would replace it, but Ansible runs tar only if something else differs.
        let differs = match self.differs {
            Some(known) => known,
            None => compare::differs(self.args, self.archive)?,
        };
        Ok(!*self.differs.insert(differs))
    }

    fn put_file(
        &mut self,
        path: &Path,
        entry: Entry,
        attributes: Attributes,
        modified: Option<Time>,
        old: Option<Metadata>,
    ) -> Result<()> {
        let is_due =
            old.is_none_or(|old| (old.size, old.modified.seconds) != (entry.size, entry.modified));
        let replace = Replace::new(path).follow(false).attributes(attributes);
        let replace = replace.in_place_fallback(self.args.file.unsafe_writes);
        let is_new = write(&replace, entry)?;
        self.changed |= is_new;
        if is_due {
            self.differs = Some(true);
        }
        if is_new && task::check_mode() {
            return Ok(());
        }
        if is_new || is_due {
            self.changed |= files::set_times(path, false, None, modified)?;
        }
        self.changed |= self.wanted.finish(path, false)?;
        Ok(())
    }

    fn put_link(
        &mut self,
        path: &Path,
        text: &Path,
        attributes: Attributes,
        modified: Option<Time>,
    ) -> Result<()> {
        self.folders.remove(path);
        let is_new = files::symlink(text, path)?;
        if is_new {
            (self.changed, self.differs) = (true, Some(true));
            if task::check_mode() {
                return Ok(());
            }
            files::set_times(path, false, None, modified)?;
        }
        let owners = Attributes {
            mode: None,
            ..attributes
        };
        self.changed |= files::set_attributes(path, false, &owners)?;
        self.changed |= self.wanted.finish(path, false)?;
        Ok(())
    }

    /// Returns whether anything changed.
    pub fn finish(mut self) -> Result<bool> {
        // Work in a folder moves its time, so that alone is no reason to report a change.
        let sets_times = self.changed && !task::check_mode();
        for (path, folder) in self.folders.iter().rev() {
            let is_same = |found: &Metadata| folder.identity == Some((found.device, found.inode));
            let Some(found) = files::stat(path).ok().flatten().filter(is_same) else {
                continue;
            };
            let Some((attributes, time)) = &folder.listed else {
                if found.is_dir() {
                    self.changed |= self.wanted.apply(path, true, &found)?;
                }
                continue;
            };
            self.changed |= files::set_attributes(path, true, attributes)?;
            if sets_times {
                files::set_times(path, true, None, *time)?;
            }
            self.changed |= self.wanted.finish(path, true)?;
        }
        for path in &self.first_folders {
            if let Some(found) = files::lstat(path)?
                && (found.is_symlink() || !self.folders.contains_key(path))
            {
                self.changed |= self.wanted.apply(path, false, &found)?;
            }
        }
        Ok(self.changed)
    }

    fn note_unlisted(&mut self, path: PathBuf) {
        if !self.wanted.is_empty() && !self.folders.contains_key(&path) {
            let (identity, listed) = (identity(&path), None);
            self.folders.insert(path, Folder { identity, listed });
        }
    }

    fn make_parents(&mut self, path: &Path) -> Result<()> {
        match path.parent() {
            Some(parent) => self.make_folder(parent, &Attributes::default()),
            None => Ok(()),
        }
    }

    fn make_folder(&mut self, path: &Path, attributes: &Attributes) -> Result<()> {
        if self.present.contains(path) {
            return Ok(());
        }
        let writable = Attributes {
            mode: attributes.mode.map(|mode| mode | 0o700 | self.set_group_id),
            ..attributes.clone()
        };
        if files::create_dir_all(path, &writable)? {
            (self.changed, self.differs) = (true, Some(true));
        }
        self.present.insert(path.to_owned());
        Ok(())
    }

    /// Returns an entry's attributes. As with tar, only root gets the archive's owners, and its
    /// modes whatever the umask.
    fn attributes(&mut self, entry: &Entry, options: &Options) -> Result<Attributes> {
        let mut attributes = self.wanted.for_new_dir();
        let is_root = self.me.0 == 0;
        let is_masked = entry.accounts.is_some() && (!is_root || options.no_same_permissions);
        let mode = if is_masked {
            entry.mode & 0o777 & !self.umask
        } else {
            entry.mode
        };
        let is_folder = matches!(entry.kind, Kind::Folder);
        // unzip leaves a folder the bit that it has inherited.
        let inherits = is_folder && entry.accounts.is_none();
        let mode = mode | if inherits { self.set_group_id } else { 0 };
        let mut unpacked = self.me;
        if let Some([user, group]) = entry.accounts.as_ref()
            && is_root
            && !options.no_same_owner
        {
            let [users, groups] = &mut self.ids;
            let user = id(users, user, |name| {
                Ok(system::user_by_name(name)?.map(|user| user.id))
            })?;
            let group = id(groups, group, |name| {
                Ok(system::group_by_name(name)?.map(|group| group.id))
            })?;
            attributes.owner.get_or_insert(user);
            attributes.group.get_or_insert(group);
            unpacked = (user, group);
        }
        // Ansible gives the file away afterwards, which clears its set-id bits.
        let changes_hands = attributes.owner.is_some_and(|user| user != unpacked.0)
            || attributes.group.is_some_and(|group| group != unpacked.1);
        let mode = if changes_hands && !is_folder {
            without_set_id(mode)
        } else {
            mode
        };
        attributes.mode = Some(
            self.wanted
                .mode
                .as_ref()
                .map_or(mode, |wanted| wanted.apply(mode, is_folder, self.umask)),
        );
        Ok(attributes)
    }
}

/// The name counts if the target knows it, and otherwise the number.
fn id(
    known: &mut BTreeMap<String, Option<u32>>,
    account: &Account,
    find: fn(&str) -> Result<Option<u32>>,
) -> Result<u32> {
    if !account.name.is_empty() && !known.contains_key(&account.name) {
        known.insert(account.name.clone(), find(&account.name)?);
    }
    Ok(known
        .get(&account.name)
        .copied()
        .flatten()
        .unwrap_or(account.id))
}

fn write(to: &Replace, entry: Entry) -> Result<bool> {
    let spill = (entry.size > MAX_HELD_BYTES)
        .then(files::scratch)
        .transpose()?
        .map(|folder| folder.join("entry"));
    let (mut piece, mut size) = (
        Vec::with_capacity(entry.size.min(MAX_HELD_BYTES) as usize),
        0,
    );
    while size <= entry.size {
        match (&mut *entry.content)
            .take(MAX_HELD_BYTES)
            .read_to_end(&mut piece)?
        {
            0 => break,
            length => size += length as u64,
        }
        if let Some(spill) = &spill {
            files::append(spill, &piece)?;
            piece.clear();
        }
    }
    if size != entry.size {
        bail!(
            "it is cut short or damaged at {}",
            String::from_utf8_lossy(&entry.name)
        );
    }
    let Some(spill) = spill else {
        return Ok(to.write(piece)?.changed());
    };
    let replaced = to.copy(&spill)?;
    files::remove(spill)?;
    Ok(replaced.changed())
}
