//! Putting entries in place. The grant of `dest` stops a write that a link would lead out of it.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::path::{Path, PathBuf};

use file_attributes::{SET_GROUP_ID, Wanted};
use wexec_sdk::files::{self, Attributes, Metadata, Replace, Time};
use wexec_sdk::{Result, bail, system, task};

use crate::Args;
use crate::archive::{Account, Entry, Kind};
use crate::options::{Options, confined, path_of};

/// A larger file goes through scratch, a piece of this size at a time.
const MOST_HELD_BYTES: u64 = 4 << 20;

pub struct Unpacker<'a> {
    args: &'a Args,
    /// With no link in it, unless it is one: its grant reaches the folder only through it.
    dest: PathBuf,
    real_dest: PathBuf,
    set_group_id: u32,
    wanted: Wanted,
    is_root: bool,
    umask: u32,
    /// The ids of the users and of the groups that were looked up.
    ids: [BTreeMap<String, Option<u32>>; 2],
    present: BTreeSet<PathBuf>,
    /// A folder gets its attributes and time once it is filled.
    folders: BTreeMap<PathBuf, (Attributes, Option<Time>)>,
    changed: bool,
}

impl Unpacker<'_> {
    pub fn new(args: &Args) -> Result<Unpacker<'_>> {
        let real_dest = files::canonicalize(&args.dest)?;
        let dest = match files::lstat(&args.dest)?.is_some_and(|found| found.is_symlink()) {
            true => args.dest.clone(),
            false => real_dest.clone(),
        };
        Ok(Unpacker {
            args,
            present: [dest.clone()].into(),
            set_group_id: files::stat(&dest)?.map_or(0, |found| found.mode & SET_GROUP_ID),
            dest,
            real_dest,
            wanted: args.file.resolve()?,
            is_root: system::whoami().effective_user == 0,
            umask: files::umask(),
            ids: Default::default(),
            folders: BTreeMap::new(),
            changed: false,
        })
    }

    pub fn put(&mut self, name: &Path, entry: Entry, options: &Options) -> Result<()> {
        let path = PathBuf::from_iter(self.dest.iter().chain(name));
        let attributes = self.attributes(&entry, options)?;
        let time = Some(Time {
            seconds: entry.modified,
            nanoseconds: 0,
        });
        if matches!(entry.kind, Kind::Folder) {
            self.make_folder(&path, &attributes)?;
            self.folders.insert(path, (attributes, time));
            return Ok(());
        }
        let Some(parent) = path.parent().filter(|_| path != self.dest) else {
            bail!("an entry that is no folder has no name");
        };
        self.make_parent(parent)?;
        if (options.skip_old_files || self.args.keep_newer)
            && let Some(old) = files::lstat(&path)?
            && (options.skip_old_files || old.modified.seconds > entry.modified)
        {
            return Ok(());
        }
        let is_link = matches!(entry.kind, Kind::Link(_));
        let (changed, follow) = (&mut self.changed, false);
        let is_new = match &entry.kind {
            Kind::HardLink(target) => {
                let source = self.dest.join(confined(options.stripped(target))?);
                // The grant that lets a symbolic link point anywhere would allow this too.
                if !files::canonicalize(&source)?.starts_with(&self.real_dest) {
                    bail!("the hard link {} leads out of it", name.display());
                }
                *changed |= files::hard_link(source, &path)?;
                return Ok(());
            }
            Kind::Link(target) => files::symlink(path_of(target), &path)?,
            Kind::File => {
                let replace = Replace::new(&path)
                    .follow(follow)
                    .attributes(attributes.clone());
                write(
                    &replace.in_place_fallback(self.args.file.unsafe_writes),
                    entry,
                )?
            }
            _ => bail!(
                "{} is a device or a pipe, which cannot be made; leave it out with `exclude`",
                name.display()
            ),
        };
        *changed |= is_new;
        if is_new && task::check_mode() {
            return Ok(());
        }
        if is_link {
            *changed |= files::set_attributes(
                &path,
                follow,
                &Attributes {
                    mode: None,
                    ..attributes
                },
            )?;
        }
        let is_off = |now: Metadata| time.is_some_and(|time| time.seconds != now.modified.seconds);
        if is_new || !is_link && files::lstat(&path)?.is_some_and(is_off) {
            *changed |= files::set_times(&path, follow, None, time)?;
        }
        *changed |= self.wanted.finish(&path, follow)?;
        Ok(())
    }

    /// Returns whether anything changed.
    pub fn finish(mut self) -> Result<bool> {
        // Work in a folder moves its time, so that alone is no reason to report a change.
        let sets_times = self.changed && !task::check_mode();
        for (path, (attributes, time)) in self.folders.iter().rev() {
            if !files::lstat(path)?.is_some_and(|found| found.is_dir()) {
                continue;
            }
            self.changed |= files::set_attributes(path, false, attributes)?;
            if sets_times && time.is_some() {
                files::set_times(path, false, None, *time)?;
            }
            self.changed |= self.wanted.finish(path, false)?;
        }
        Ok(self.changed)
    }

    /// A folder that the archive does not list gets what the operator asked for, if it is new.
    fn make_parent(&mut self, path: &Path) -> Result<()> {
        let attributes = self.wanted.for_new_dir();
        if self.make_folder(path, &attributes)? {
            self.folders.insert(path.to_owned(), (attributes, None));
        }
        Ok(())
    }

    fn make_folder(&mut self, path: &Path, attributes: &Attributes) -> Result<bool> {
        if !self.present.insert(path.to_owned()) {
            return Ok(false);
        }
        if let Some(parent) = path.parent() {
            self.make_parent(parent)?;
        }
        let writable = Attributes {
            mode: attributes.mode.map(|mode| mode | 0o700 | self.set_group_id),
            ..attributes.clone()
        };
        let is_new = files::create_dir_all(path, &writable)?;
        self.changed |= is_new;
        Ok(is_new)
    }

    /// As with tar, only root gets the archive's owners, and its modes whatever the umask.
    fn attributes(&mut self, entry: &Entry, options: &Options) -> Result<Attributes> {
        let mut attributes = self.wanted.for_new_dir();
        let is_masked = entry.accounts.is_some() && (!self.is_root || options.no_same_permissions);
        let mode = if is_masked {
            entry.mode & 0o777 & !self.umask
        } else {
            entry.mode
        };
        let is_folder = matches!(entry.kind, Kind::Folder);
        // unzip leaves a folder the bit that it has inherited.
        let mode = match is_folder && entry.accounts.is_none() {
            true => mode | self.set_group_id,
            false => mode,
        };
        attributes.mode = Some(
            self.wanted
                .mode
                .as_ref()
                .map_or(mode, |wanted| wanted.apply(mode, is_folder, self.umask)),
        );
        if let Some([user, group]) = entry
            .accounts
            .as_ref()
            .filter(|_| self.is_root && !options.no_same_owner)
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
        }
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
    let spill = (entry.size > MOST_HELD_BYTES)
        .then(files::scratch)
        .transpose()?
        .map(|folder| folder.join("entry"));
    let (mut piece, mut size) = (
        Vec::with_capacity(entry.size.min(MOST_HELD_BYTES) as usize),
        0,
    );
    while size <= entry.size {
        match (&mut *entry.content)
            .take(MOST_HELD_BYTES)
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
