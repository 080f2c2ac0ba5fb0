//! The arguments and result keys that all file modules share.

pub mod flags;
mod report;

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

pub use file_mode::Mode;
pub use report::{describe, state_name, text};
use wexec_sdk::files::{self, Algorithm, Attributes, Metadata};
use wexec_sdk::{Error, ErrorKind, Result, Value, bail, system};

#[derive(wexec_sdk::Args)]
pub struct FileArgs {
    /// Permissions, in octal (`"0644"`) or symbolic form (`u=rw,g=r`).
    pub mode: Option<Value>,
    /// The owner's name or id.
    owner: Option<String>,
    /// The group's name or id.
    group: Option<String>,
    /// The user part of the SELinux context.
    seuser: Option<String>,
    /// The role part of the SELinux context.
    serole: Option<String>,
    /// The type part of the SELinux context.
    setype: Option<String>,
    /// The level part of the SELinux context.
    selevel: Option<String>,
    /// Flags as `chattr` takes them, such as `+i`.
    #[arg(alias = "attr")]
    attributes: Option<String>,
    /// Overwrite a file in place where it cannot be replaced atomically.
    pub unsafe_writes: bool,
}

/// The attributes that the operator wants a file to have, with names looked up.
#[derive(Clone, Default, PartialEq)]
pub struct Wanted {
    pub mode: Option<Mode>,
    owner: Option<u32>,
    group: Option<u32>,
    /// Whether the owner or group does not exist yet, so that no file has it. Only check mode
    /// allows that.
    lacks_account: bool,
    context: [Option<String>; 4],
    flags: Option<flags::Change>,
}

impl FileArgs {
    pub fn resolve(&self) -> Result<Wanted> {
        let user = |name: &str| Ok(system::user_by_name(name)?.map(|user| user.id));
        let group = |name: &str| Ok(system::group_by_name(name)?.map(|group| group.id));
        let owner = id(&self.owner, "chown failed: failed to look up user", user)?;
        let group = id(&self.group, "chgrp failed: failed to look up group", group)?;
        Ok(Wanted {
            mode: self.mode.as_ref().map(parse_mode).transpose()?,
            owner,
            group,
            lacks_account: owner.is_some() != self.owner.is_some()
                || group.is_some() != self.group.is_some(),
            context: [&self.seuser, &self.serole, &self.setype, &self.selevel].map(Clone::clone),
            flags: self
                .attributes
                .as_deref()
                .map(flags::Change::parse)
                .transpose()?,
        })
    }
}

/// Returns whether the path ends in a slash, and so can only name a folder.
pub fn ends_in_slash(path: &Path) -> bool {
    path.as_os_str().as_encoded_bytes().ends_with(b"/")
}

/// Passes over an entry of a tree that has the name of wexec's own folder, as in a copy of a home.
/// Nothing else below its grant is denied to a built-in module.
pub fn unless_private<T: Default>(result: Result<T>) -> Result<T> {
    static HAS_WARNED: AtomicBool = AtomicBool::new(false);
    match result {
        Err(error) if error.kind() == ErrorKind::Denied => {
            if !HAS_WARNED.swap(true, Ordering::Relaxed) {
                wexec_sdk::task::warn(
                    "a `.wexec` folder was left out, as that name is wexec's own",
                );
            }
            Ok(T::default())
        }
        other => other,
    }
}

/// The bit by which a folder hands its group down.
pub const SET_GROUP_ID: u32 = 0o2000;

/// Returns the mode that a file has after a change of owner.
pub fn without_set_id(mode: u32) -> u32 {
    mode & if mode & 0o010 == 0 { !0o4000 } else { !0o6000 }
}

pub fn parse_mode(value: &Value) -> Result<Mode> {
    let mode = match value {
        Value::String(text) => Mode::parse(text),
        other => other.as_u64().and_then(Mode::exact),
    };
    mode.ok_or_else(|| {
        Error::new(format!(
            "mode must be in octal or symbolic form, such as \"0644\" or u=rw, not {value}"
        ))
    })
}

fn id(
    name: &Option<String>,
    failure: &str,
    find: fn(&str) -> Result<Option<u32>>,
) -> Result<Option<u32>> {
    let Some(name) = name else {
        return Ok(None);
    };
    match name
        .parse()
        .map_or_else(|_| find(name), |id| Ok(Some(id)))?
    {
        // A task that check mode did not carry out may be the one that adds the account.
        None if wexec_sdk::task::check_mode() => {
            wexec_sdk::task::warn(format!(
                "{failure} {name}; it must exist by this point in a real run"
            ));
            Ok(None)
        }
        None => bail!("{failure} {name}"),
        found => Ok(found),
    }
}

impl Wanted {
    pub fn is_empty(&self) -> bool {
        *self == Wanted::default()
    }

    /// The same owner, group and context, with another mode and no flags.
    pub fn with_mode(&self, mode: Option<Mode>) -> Wanted {
        Wanted {
            mode,
            flags: None,
            ..self.clone()
        }
    }

    pub fn only_owners(&self) -> Wanted {
        Wanted {
            context: Default::default(),
            ..self.with_mode(None)
        }
    }

    /// Returns the attributes of a file that takes after `model` in all that the operator has not
    /// given.
    pub fn for_copy_of(&self, model: &Metadata) -> Attributes {
        let mode = self.once_owned(model);
        let given = self.attributes(Some(mode), false);
        Attributes {
            mode: given.mode.or(Some(mode)),
            owner: given.owner.or(Some(model.owner)),
            group: given.group.or(Some(model.group)),
            label: None,
        }
    }

    /// Returns the attributes of a file that replaces a link to `old`, and takes after `old`. Only
    /// root can give a file away.
    pub fn in_place_of(&self, old: &Metadata) -> Attributes {
        let inherited = self.for_copy_of(old);
        if system::whoami().effective_user == 0 {
            return inherited;
        }
        Attributes {
            owner: self.owner,
            group: self.group,
            ..inherited
        }
    }

    /// Returns the attributes of a copy of `new` at `path`, and whether to follow a link there. As
    /// in Ansible, the link stays only while its file has that content. Otherwise it is replaced,
    /// and never written through.
    pub fn for_file_or_link(&self, path: &Path, new: &Path) -> Result<(Attributes, bool)> {
        let is_link = files::lstat(path)?.is_some_and(|found| found.is_symlink());
        let behind = if is_link { files::stat(path)? } else { None };
        let digest = |path| files::digest(path, Algorithm::Sha1);
        Ok(match behind.filter(Metadata::is_file) {
            Some(_) if digest(path)? == digest(new)? => (self.for_file(path, true)?, true),
            Some(old) => (self.in_place_of(&old), false),
            None => (self.for_file(path, false)?, false),
        })
    }

    /// Returns the attributes of a folder that is about to be made.
    pub fn for_new_dir(&self) -> Attributes {
        self.attributes(None, true)
    }

    /// Returns the attributes of a file that is about to be written. Call [`Wanted::finish`]
    /// afterwards.
    pub fn for_file(&self, path: &Path, follow: bool) -> Result<Attributes> {
        let current = match self.mode {
            Some(Mode::Symbolic(_)) => files::metadata(path, follow)?.filter(Metadata::is_file),
            _ => None,
        };
        Ok(self.attributes(current.map(|current| self.once_owned(&current)), false))
    }

    /// Brings something that exists into line. Returns whether that changed it.
    pub fn apply(&self, path: &Path, follow: bool, current: &Metadata) -> Result<bool> {
        let wanted = self.attributes(Some(self.once_owned(current)), current.is_dir());
        let mut differing = Attributes {
            mode: if current.is_symlink() {
                None
            } else {
                wanted.mode
            },
            owner: wanted.owner.filter(|owner| *owner != current.owner),
            group: wanted.group.filter(|group| *group != current.group),
            label: None,
        };
        // A change of owner clears the set-id bits, so then even an equal mode must be set.
        if differing.owner.or(differing.group).is_none() {
            differing.mode = differing.mode.filter(|mode| *mode != current.mode);
        }
        let changed =
            differing != Attributes::default() && files::set_attributes(path, follow, &differing)?;
        Ok(self.finish(path, follow)? || changed)
    }

    /// Sets the SELinux context and the flags, which depend on what a new file was given.
    pub fn finish(&self, path: &Path, follow: bool) -> Result<bool> {
        if self.lacks_account {
            return Ok(true);
        }
        let wants_context = self.context.iter().any(Option::is_some);
        if !wants_context && self.flags.is_none() {
            return Ok(false);
        }
        let Some(current) = files::metadata(path, follow)? else {
            return Ok(false);
        };
        let mut changed = wants_context && self.set_context(path, follow)?;
        if let Some(flags) = self.flags
            && !current.is_symlink()
        {
            changed |= flags.apply(path)?;
        }
        Ok(changed)
    }

    /// The mode that a symbolic one starts from: a change of owner clears a file's set-id bits.
    fn once_owned(&self, current: &Metadata) -> u32 {
        let changes_hands = self.owner.is_some_and(|owner| owner != current.owner)
            || self.group.is_some_and(|group| group != current.group);
        if changes_hands && !current.is_dir() {
            without_set_id(current.mode)
        } else {
            current.mode
        }
    }

    fn attributes(&self, current: Option<u32>, is_dir: bool) -> Attributes {
        let mode = self.mode.as_ref().map(|mode| {
            let umask = files::umask();
            let fresh = if is_dir { 0o777 } else { 0o666 } & !umask;
            mode.apply(current.unwrap_or(fresh), is_dir, umask)
        });
        Attributes {
            mode,
            owner: self.owner,
            group: self.group,
            label: None,
        }
    }

    /// Sets the SELinux context. Without SELinux there is nothing to do.
    fn set_context(&self, path: &Path, follow: bool) -> Result<bool> {
        let Some(current) = files::label(path, follow)? else {
            return Ok(false);
        };
        if self.context.iter().flatten().any(|part| part == "_default") {
            bail!(
                "`_default` is not supported in an SELinux context; name the value, or run restorecon"
            );
        }
        let parts = current.splitn(4, ':').zip(&self.context);
        let parts: Vec<_> = parts
            .map(|(current, wanted)| wanted.as_deref().unwrap_or(current))
            .collect();
        let attributes = Attributes {
            label: Some(parts.join(":")),
            ..Attributes::default()
        };
        files::set_attributes(path, follow, &attributes)
    }
}
